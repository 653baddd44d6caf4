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

use jiff::Timestamp;
use proofmark::bundle::{self, Class, Draft, EntryKind, Header, MadeBy, Writer};
use serde_json::{Value, json};

use crate::support;
use crate::support::session::{SESSION, Session, message};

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

/// From 0.185 a turn is paused and resumed in place.
fn update(status: &str) -> Value {
    json!({"type": "turn.update", "thread_id": null, "state": {"status": status}})
}

/// A bundle from a server of this version. Each entry comes with the time that the recorder saw it.
fn bundle_from(version: Option<&str>, entries: &[(EntryKind, Value, Option<Timestamp>)]) -> Vec<u8> {
    let header = Header::new(MadeBy::Record, Some(SESSION.to_owned()), version.map(String::from));
    let mut writer = Writer::start(Vec::new(), &header).unwrap();
    for (kind, value, seen) in entries {
        writer.push(&Draft::of(*kind, value, *seen).unwrap()).unwrap();
    }
    writer.seal(&support::KEY, Timestamp::now()).unwrap()
}

/// A copy without the parts whose class `is_withheld` accepts.
fn withholding(whole: &[u8], is_withheld: impl Fn(Class) -> bool + Sync) -> Vec<u8> {
    let mut copy = Vec::new();
    bundle::redact::redact(whole, &mut copy, &[], |entry| {
        let mut kept = Vec::new();
        entry.each_part(|pointer, class, _| kept.extend((!is_withheld(class)).then_some(pointer)));
        kept
    })
    .unwrap();
    copy
}
