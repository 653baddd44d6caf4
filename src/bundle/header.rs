//! The first entry of every bundle.

use serde::{Deserialize, Serialize};

use super::FORMAT;

/// The command that made a bundle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MadeBy {
    Record,
    Import,
    Replay,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub format: u64,
    pub made_by: MadeBy,
    /// The program and its version.
    pub recorder: String,
    /// `None` where the server or the log did not say.
    pub server_version: Option<String>,
    /// `None` for a replay, and for a log that does not name its session.
    pub session: Option<String>,
}

impl Header {
    pub fn new(made_by: MadeBy, session: Option<String>, server_version: Option<String>) -> Self {
        let recorder = concat!("proofmark ", env!("CARGO_PKG_VERSION")).to_owned();
        Self { format: FORMAT, made_by, recorder, server_version, session }
    }
}
