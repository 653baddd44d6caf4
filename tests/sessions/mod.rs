//! Approval before write and completeness, on made-up sessions: the newer protocol, and whatever no capture shows.

mod code_mode;
mod gaps;
mod generated;
mod in_turn;
mod pairing;
mod simulator;
mod tool_lists;
mod wording;

use crate::support;
use crate::support::session::{Session, message};

const SET: &str = "inventory/set_stock";
const GET: &str = "inventory/get_stock";
const NOTE: &str = "inventory/append_note";

/// A session in its first turn.
fn started() -> Session {
    let mut session = Session::new();
    session.turn([message("Go.")]);
    session
}

/// The codes found; none means a pass.
fn found(session: &Session, policy: &str) -> Vec<&'static str> {
    let outcome = support::verify(&session.bundle(), policy);
    assert_eq!(outcome.error, None);
    support::codes(&outcome)
}

const PASS: [&str; 0] = [];
