//! From recorded sessions to a public folder, and from there into other people's tools.

mod attestation;
pub mod authority;
mod decisions;
mod guard;
mod laundering;
#[cfg(unix)]
mod limits;
mod lists;
mod manuals;
mod redaction;
mod reports;
mod sets;
mod stamps;
mod unlisted;

use crate::support;
use crate::support::home::{Home, Ran};
use crate::support::results;
use crate::support::session::{Session, message};
use serde_json::{Value, json};

/// A session with one approved write, whose result is `result`.
fn approved(result: &str) -> Session {
    let mut session = Session::new();
    session.turn([message("Raise the bolts.")]);
    session.approved("c1", "inventory/set_stock", json!({"sku": "bolt", "quantity": 55}), result).say("Raised.").done();
    session
}

fn passing() -> Vec<u8> {
    approved("stock is 55").bundle()
}

fn failing() -> Vec<u8> {
    let mut session = Session::new();
    session.turn([message("Lower the nuts.")]).ungated("c1", "inventory/set_stock", json!({}), "ok").done().bundle()
}

/// A publisher with the sealed folder `set`: two bundles that pass, and a text file.
fn with_set() -> Home {
    let home = Home::with_key();
    home.write("set/a.jsonl", passing());
    home.write("set/week 2/données 日本.jsonl", passing());
    home.write("set/README.txt", "Evidence for a release.\n");
    seal(&home).exits(0);
    home
}

fn seal(home: &Home) -> Ran {
    home.run(&["seal", "set", "--key", "key", "--force"])
}

/// `verify` with the publisher's key, as JSON.
fn verify(home: &Home, args: &[&str]) -> Ran {
    home.run(&[&["verify", "--trust", "key.pub", "--format", "json"], args].concat())
}
