//! Statements of scope that no recorder would write at this time, or at all.

use proofmark::SigningKey;
use proofmark::internals::trust::Purpose;
use serde_json::{Value, json};

/// The text of `SCOPE` for this `scope` object.
pub fn signed(mut scope: Value, key: &SigningKey) -> String {
    let format = scope.as_object_mut().unwrap().remove("format").unwrap();
    let text = format!(r#"{{"format":{format},{}"#, &scope.to_string()[1..]);
    let signature = json!(key.sign(Purpose::Seal, text.as_bytes()).unwrap());
    format!("{{\"scope\":{text},\"signature\":{signature}}}\n")
}
