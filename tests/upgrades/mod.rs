//! `replay` and `compare`, run as a user runs them, against MCP servers on loopback.

mod comparing;
mod fixture;
mod generated;
mod outcomes;
mod receipts;
mod replaying;
mod safety;
mod sdks;
mod transports;
mod witnessed;
