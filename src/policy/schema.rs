//! A JSON Schema that a value must meet.

use std::sync::Arc;

use jsonschema::error::ValidationErrorKind as Breach;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "serde_json::Value", inline)]
pub struct Schema(Arc<jsonschema::Validator>);

impl TryFrom<serde_json::Value> for Schema {
    type Error = String;

    fn try_from(written: serde_json::Value) -> Result<Self, String> {
        let schema = match written {
            serde_json::Value::String(text) => serde_json::from_str(&text).map_err(|error| {
                format!("the schema is not JSON: {error}\nwrite the schema itself here, not a file's name")
            })?,
            table => table,
        };
        let built = jsonschema::options().offline().should_validate_formats(true).build(&schema);
        built.map(|validator| Self(Arc::new(validator))).map_err(|error| {
            format!("the schema is not valid: {error}\ncorrect it; it cannot refer to another file or an address")
        })
    }
}

impl Schema {
    /// How `value` breaks this schema, if it does.
    pub fn breach(&self, value: &serde_json::Value) -> Option<String> {
        if self.0.is_valid(value) { None } else { self.0.validate(value).err().as_ref().map(describe) }
    }
}

/// Says where and how, with no key that the schema does not name: a key can be a secret too.
fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    const LONGEST_INDEX: usize = 6;
    let is_public = |token: &str| {
        (token.len() <= LONGEST_INDEX && token.parse::<usize>().is_ok())
            || error.evaluation_path().as_str().split('/').any(|named| named == token)
    };
    let tokens = error.instance_path().as_str().split('/').map(|token| if is_public(token) { token } else { "*" });
    let place = tokens.collect::<Vec<_>>().join("/");
    let place = if place.is_empty() { place } else { format!(" at {place:.100}") };
    let how = match error.kind() {
        Breach::AdditionalProperties { .. } | Breach::UnevaluatedProperties { .. } | Breach::PropertyNames { .. } => {
            "it has a key that is not allowed".to_owned()
        }
        _ => error.masked().to_string(),
    };
    format!("breaks its schema{place}: {how:.200}")
}
