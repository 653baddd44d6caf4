//! Other projects' receipts and saved logs, through `proofmark verify` and `verify-receipt`.

mod forgecanary;
mod maintainer;
mod need_to_know;
mod recognition;
mod samples;

use crate::support::home::Home;
use proofmark::Digest;
use proofmark::internals::json;
use serde_json::Value;

type Edit<T = Value> = fn(&mut T);

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Digest::of(bytes).to_string()
}

fn canonical_sha256(value: &Value) -> String {
    sha256(json::canonical(value).unwrap())
}

fn remove(object: &mut Value, key: &str) {
    object.as_object_mut().unwrap().remove(key).unwrap();
}

fn list(value: &mut Value) -> &mut Vec<Value> {
    value.as_array_mut().unwrap()
}

/// Edits the JSON that a string holds.
fn inside(text: &mut Value, edit: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_str(text.as_str().unwrap()).unwrap();
    edit(&mut value);
    *text = value.to_string().into();
}

fn replace(text: &mut Value, from: &str, to: &str) {
    assert!(text.as_str().unwrap().contains(from), "no {from} in {text}");
    *text = text.as_str().unwrap().replace(from, to).into();
}

fn append(text: &mut Value, more: &str) {
    *text = format!("{}{more}", text.as_str().unwrap()).into();
}

/// The first result of `proofmark verify`.
fn report(home: &Home, args: &[&str]) -> Value {
    home.run(&[&["verify", "--format", "json"], args].concat()).json()["results"][0].take()
}

/// The verdict, and then each code found, once.
fn summary(result: &Value) -> String {
    let codes: std::collections::BTreeSet<_> = crate::support::codes_of(result).collect();
    [result["verdict"].as_str().unwrap()].into_iter().chain(codes).collect::<Vec<_>>().join(" ")
}
