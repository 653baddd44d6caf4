//! `replay` and `compare`, run as a user runs them, against MCP servers on loopback.
#![cfg(test)]

mod comparing;
mod fixture;
mod outcomes;
mod receipts;
mod replaying;
mod safety;
#[path = "../support/mod.rs"]
mod support;
