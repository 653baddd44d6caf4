//! One JSON object under the recorder's signature, on one line.
//!
//! ```text
//! {"NAME":{…},"signature":"-----BEGIN SSH SIGNATURE-----\n…"}
//! ```
//!
//! The signature covers the bytes of the object, in the namespace of a bundle's seal: whoever may seal
//! a server's sessions may say which there are. No seal has such an object's members, so neither can
//! pose as the other.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::error::{Context, Result};
use crate::json;
use crate::trust::{self, PublicKey, Purpose, SignatureError, SigningKey};

pub fn sign(name: &str, value: &impl Serialize, key: &SigningKey) -> Result<String> {
    let text = serde_json::to_string(value).context(format_args!("cannot write the {name}"))?;
    let signature = json::canonical(&key.sign(Purpose::Seal, text.as_bytes())?)?;
    Ok(format!("{{\"{name}\":{text},\"signature\":{signature}}}\n"))
}

/// The object's text, and the key that signed it, trusted or not.
pub fn open<'b>(name: &str, bytes: &'b [u8]) -> Result<(&'b str, PublicKey), SignatureError> {
    let members: BTreeMap<&str, &RawValue> = serde_json::from_slice(bytes).map_err(|_| SignatureError::Malformed)?;
    let signature = members.get("signature").and_then(|text| serde_json::from_str::<String>(text.get()).ok());
    let (text, signature) = members.get(name).zip(signature).ok_or(SignatureError::Malformed)?;
    trust::signer_of(&signature, Purpose::Seal, text.get().as_bytes()).map(|key| (text.get(), key))
}
