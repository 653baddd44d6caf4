//! The last line of every bundle.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::line::time_of;
use crate::json::Json;
use crate::trust::{self, PublicKey, Purpose};

/// What the signature covers, as the RFC 8785 text of this object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seal {
    pub entries: u32,
    pub format: u64,
    /// The hash of the last entry.
    pub head: String,
    #[serde(deserialize_with = "Option::deserialize")]
    pub session: Option<String>,
    /// When it was sealed, by the signer's own clock.
    pub time: Timestamp,
}

impl Seal {
    pub(super) const LINE_START: &str = r#"{"seal":"#;

    /// The seal on a canonical line and the key that signed it, or why there is none.
    ///
    /// `later` is another namespace that it may be signed in, if a later release made the bundle.
    pub(super) fn open(line: Json<'_>, purpose: Purpose, later: Option<&str>) -> Result<(Self, PublicKey), String> {
        let (Some(statement), Some(signature), 2) = (line.get("seal"), line.text("signature"), line.pairs().count())
        else {
            return Err("the seal is malformed".to_owned());
        };
        let signed_in = |namespace| trust::signer_in(&signature, namespace, statement.raw().as_bytes());
        let signer = trust::signer_of(&signature, purpose, statement.raw().as_bytes())
            .or_else(|why| later.map_or(Err(why), signed_in))
            .map_err(|why| format!("the seal's signature is bad: {why}"))?;
        if statement.get("time").and_then(time_of).is_none() {
            return Err("the seal has no time".to_owned());
        }
        let seal = serde_json::from_str(statement.raw()).map_err(|why| format!("the seal is malformed: {why}"))?;
        Ok((seal, signer))
    }
}
