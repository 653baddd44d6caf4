//! `proofmark show`: the timeline, the JSON Lines and the page.

mod browser;
mod driver;
mod large;
mod lines;
mod page;
mod sessions;
mod timeline;
mod verifier;
mod verifier_page;

use crate::support;
use crate::support::home::{Home, Ran};

/// A home that holds `a.jsonl` and the public key that sealed it.
fn home_with(bundle: &[u8]) -> Home {
    let home = Home::new();
    home.write("a.jsonl", bundle);
    home.write("key.pub", support::KEY.public_line().unwrap());
    home
}

/// Shows `a.jsonl`, trusting its key.
fn show(home: &Home, options: &[&str]) -> Ran {
    home.run(&[&["show", "a.jsonl", "--trust", "key.pub"], options].concat())
}

/// Withholds all content of `a.jsonl`.
fn redact(home: &Home) {
    home.run(&["redact", "a.jsonl", "-o", "redacted.jsonl"]).exits(0);
    home.write("a.jsonl", home.read("redacted.jsonl"));
}

/// Seals these bundles into the folder `set`.
fn home_with_set(bundles: &[(&str, Vec<u8>)]) -> Home {
    let home = home_with(b"");
    bundles.iter().for_each(|(name, bundle)| home.write(&format!("set/{name}"), bundle));
    home.run(&["seal", "set"]).exits(0);
    home.write("key.pub", [home.read("key.pub"), b"\n".to_vec(), home.read(".config/proofmark/key.pub")].concat());
    home
}
