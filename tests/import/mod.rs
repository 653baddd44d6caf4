//! Saved logs, imported and then verified.

mod captures;
mod command;
mod damage;
mod repeats;
mod several;
mod shapes;
mod specs;
mod wild;

use crate::support;
use crate::support::session::{self, Session};
use proofmark::internals::bundle::{self, EntryKind};
use proofmark::internals::import::{self, Imported};
use proofmark::{Anchor, Outcome, Terms};
use serde_json::{Value, json};

const POLICY: &str = "[tools]\nread = ['inventory/get_stock']\nwrite = ['inventory/set_stock']";

/// A read, then a write that is approved in a second turn.
fn clean() -> Session {
    let mut session = Session::new();
    session.turn([session::message("Set the bolts.")]).ungated("c1", "inventory/get_stock", json!({}), "4");
    session.approved("c2", "inventory/set_stock", json!({"toolCallId": 5}), "ok").say("Done.").done();
    session
}

fn events(session: &Session) -> Vec<Value> {
    session.turns.iter().flat_map(|(_, events)| events.clone()).collect()
}

fn json_lines<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

#[track_caller]
fn outcome(log: impl AsRef<[u8]>) -> Outcome {
    verify(&import(log).0, POLICY)
}

/// On terms that take the log to be the whole session.
#[track_caller]
fn verify(bundle: &[u8], policy: &str) -> Outcome {
    let terms = support::terms(policy);
    let anchor = Anchor::Waived(terms.anchor.trust().clone());
    proofmark::verify(&Terms { anchor, ..terms }, "bundle", bundle)
}

#[track_caller]
fn import(log: impl AsRef<[u8]>) -> (Vec<u8>, Imported) {
    import::import(log.as_ref(), None, &support::KEY, Vec::new()).unwrap()
}

/// The JSON text of each entry of one kind.
fn entries(bundle: &[u8], kind: EntryKind) -> Vec<String> {
    let mut found = Vec::new();
    let keep = |entry: &bundle::Entry<'_>| {
        found.extend((entry.kind == Some(kind)).then(|| entry.rebuild().json));
        Ok(())
    };
    bundle::read(bundle, keep).unwrap();
    found
}
