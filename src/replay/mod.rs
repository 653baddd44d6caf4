//! Sending proven calls to an MCP server again, and comparing two runs.

pub mod compare;
mod dispatched;
mod journal;
mod mcp;
mod plan;
pub mod receipt;
mod send;

pub use journal::Journal;
pub use mcp::Endpoint;
pub use plan::{Plan, Planned};
pub use send::{Replay, Sent};

use crate::finding::Code;

/// Every code that a comparison can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    compare::codes().chain(receipt::ALL.iter().copied())
}
