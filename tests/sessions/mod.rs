//! Approval before write and completeness, on made-up sessions: the newer protocol, and whatever no capture shows.

mod code_mode;
mod gaps;
mod generated;
mod holes;
mod in_force;
mod in_turn;
mod pairing;
mod retries;
mod simulator;
mod tool_lists;
mod witnessed;
mod wording;

use serde_json::{Value, json};

use crate::support;
use crate::support::session::Session;

const SET: &str = "inventory/set_stock";
const GET: &str = "inventory/get_stock";
const NOTE: &str = "inventory/append_note";

/// The codes found; none means a pass.
#[track_caller]
fn found(session: &Session, policy: &str) -> Vec<&'static str> {
    support::found(&session.bundle(), policy)
}

const PASS: [&str; 0] = [];

/// From 0.185 a turn is paused and resumed in place.
fn update(status: &str) -> Value {
    json!({"type": "turn.update", "thread_id": null, "state": {"status": status}})
}
