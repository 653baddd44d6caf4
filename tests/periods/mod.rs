//! Many sessions at once: the report that fits a screen, the filters, and the list of writes.

mod brief;
mod filters;
mod writes;

use proofmark::MadeBy;
use proofmark::internals::bundle::{EntryKind, Header};
use serde_json::{Value, json};

use crate::support::home::Home;
use crate::support::session::{SESSION, Session, bundle_under, message};

/// The bundle of `session` under this id, as one of a saved agent (or none) on this day.
fn bundle(session: &Session, id: &str, agent: Option<&str>, day: &str) -> Vec<u8> {
    let entries = session.entries().into_iter().map(|(kind, mut value)| {
        if let (EntryKind::Session, Some(name)) = (kind, agent) {
            value["agent"] = json!({"type": "reference", "id": "a1", "name": name});
        }
        let text = value.to_string().replace("2027-01-01", day).replace(SESSION, id);
        (kind, serde_json::from_str::<Value>(&text).unwrap())
    });
    bundle_under(&Header::new(MadeBy::Record, Some(id.to_owned()), None), &entries.collect::<Vec<_>>())
}

/// A sealed folder `ev`. The clerk wrote unapproved in April, and the buyer was denied in May.
fn quarter() -> Home {
    let (home, mut denied) = (Home::new(), Session::new());
    denied.turn([message("Drop it.")]).denied("c", "inventory/delete_item", json!({})).done();
    home.write("ev/april.jsonl", bundle(&Session::with_one_write(false), "april", Some("clerk"), "2026-04-30"));
    home.write("ev/may.jsonl", bundle(&Session::with_one_write(true), "may", Some("clerk"), "2026-05-01"));
    home.write("ev/buyer.jsonl", bundle(&denied, "buyer", Some("buyer"), "2026-05-02"));
    home.write("ev/inline.jsonl", bundle(&Session::with_one_write(true), "inline", None, "2026-06-01"));
    home.run(&["seal", "ev", "--private"]).exits(0);
    home
}
