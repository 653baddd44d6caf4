//! Sending proven calls to an MCP server again.

mod carry;
mod inputs;
mod journal;
mod mcp;
mod plan;
mod routes;
mod send;
mod witnessed;

pub use inputs::ReplayInputs;
pub use journal::ReplayJournal;
pub use mcp::Endpoint;
pub use plan::{Plan, Planned};
pub use routes::route;
pub use send::Replay;
