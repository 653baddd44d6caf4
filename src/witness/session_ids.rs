//! The MCP session ids that the witness issues: `pmw-LOG-` and then, in base64, a nonce and the MCP server's own
//! id under AES-GCM.
//!
//! So the witness keeps no table, an id outlives a restart, and a published log gives away no id of the server's.

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use hyper::header::HeaderValue;

use crate::bundle::witness::session_prefix;
use crate::error::{Context, Result};
use crate::json::Digest;
use crate::trust::SigningKey;

const NONCE_BYTES: usize = 12;

pub struct SessionIds {
    prefix: String,
    cipher: Aes256Gcm,
}

/// An MCP session, by both of its names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SessionId {
    /// The one that the caller and the log have.
    pub own: String,
    /// The MCP server's, unless that keeps no sessions.
    pub upstream: Option<HeaderValue>,
}

impl SessionIds {
    pub fn new(key: &SigningKey, log: &str) -> Result<Self> {
        // An Ed25519 signature is the same every time, and this one is never shown to anyone.
        let secret =
            Digest::of(key.sign_bare(format!("proofmark-witness: the key for the session ids of {log}").as_bytes())?);
        Ok(Self { prefix: session_prefix(log), cipher: Aes256Gcm::new(&secret.0.into()) })
    }

    pub fn issue(&self, connector: &str, upstream: Option<HeaderValue>) -> Result<SessionId> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: upstream.as_ref().map_or(&[], HeaderValue::as_bytes), aad: connector.as_bytes() };
        let sealed = self.cipher.encrypt(&nonce.into(), payload).context("cannot make an id")?;
        Ok(SessionId { own: format!("{}{}", self.prefix, BASE64.encode([&nonce, &sealed[..]].concat())), upstream })
    }

    /// `None` unless this log's witness issued exactly this id, for this connector.
    pub fn open(&self, connector: &str, id: &HeaderValue) -> Option<SessionId> {
        let own = id.to_str().ok()?;
        let bytes = BASE64.decode(own.strip_prefix(&self.prefix)?).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let upstream = self.cipher.decrypt(nonce.into(), Payload { msg: sealed, aad: connector.as_bytes() }).ok()?;
        let upstream = HeaderValue::from_bytes(&upstream).ok().filter(|upstream| !upstream.is_empty());
        Some(SessionId { own: own.to_owned(), upstream })
    }
}
