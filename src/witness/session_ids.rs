//! The MCP session ids that the witness issues: `pmw-LOG-` and then, in base64, a nonce and the MCP server's own
//! id under AES-GCM.
//!
//! So an id outlives a restart, and a published log gives away no id of the server's.

use std::sync::Mutex;

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use foldhash::HashMap;
use hyper::header::HeaderValue;

use super::{locked, remember};
use crate::bundle::witness::session_prefix;
use crate::error::{Context, Result};
use crate::json::Digest;
use crate::trust::SigningKey;

const NONCE_BYTES: usize = 12;

pub struct SessionIds {
    prefix: String,
    cipher: Aes256Gcm,
    /// By own id, the server's latest id for a session, if it has changed it. Forgetting one may cost a 404.
    changed: Mutex<HashMap<String, HeaderValue>>,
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
        Ok(Self { prefix: session_prefix(log), cipher: Aes256Gcm::new(&secret.0.into()), changed: Mutex::default() })
    }

    pub fn issue(&self, connector: &str, upstream: Option<HeaderValue>) -> Result<SessionId> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: upstream.as_ref().map_or(&[], HeaderValue::as_bytes), aad: connector.as_bytes() };
        let sealed = self.cipher.encrypt(&nonce.into(), payload).context("cannot make an id")?;
        Ok(SessionId { own: format!("{}{}", self.prefix, BASE64.encode([&nonce, &sealed[..]].concat())), upstream })
    }

    /// The caller keeps its id. TrueForge would never store a new one, so nothing would tie later calls to their session.
    pub fn change_upstream(&self, own: &str, upstream: HeaderValue) {
        remember(&mut locked(&self.changed), own, upstream);
    }

    /// `None` unless this log's witness issued exactly this id, for this connector.
    pub fn open(&self, connector: &str, id: &HeaderValue) -> Option<SessionId> {
        let own = id.to_str().ok()?;
        let bytes = BASE64.decode(own.strip_prefix(&self.prefix)?).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let upstream = self.cipher.decrypt(nonce.into(), Payload { msg: sealed, aad: connector.as_bytes() }).ok()?;
        let first = || HeaderValue::from_bytes(&upstream).ok().filter(|upstream| !upstream.is_empty());
        let upstream = locked(&self.changed).get(own).cloned().or_else(first);
        Some(SessionId { own: own.to_owned(), upstream })
    }
}
