//! The first entry of every bundle.

use serde::{Deserialize, Serialize};

use super::FORMAT;
use crate::trust::Purpose;

/// The command that made a bundle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MadeBy {
    /// A session, recorded from a server.
    Record,
    /// A session, read from a saved log.
    Import,
    /// Recorded calls, sent again.
    Replay,
    /// One segment of a witness's log.
    Witness,
    /// A command of some later release.
    #[serde(other)]
    Unknown,
}

impl MadeBy {
    /// What a key must be trusted for, for its seal on such a bundle to count.
    pub(crate) fn purpose(self) -> Purpose {
        if self == Self::Witness { Purpose::Witness } else { Purpose::Seal }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub format: u64,
    pub made_by: MadeBy,
    /// The program and its version.
    pub recorder: String,
    /// `None` where the server or the log did not say.
    pub server_version: Option<String>,
    /// `None` for a replay or a witness, and for a log that does not name its session.
    pub session: Option<String>,
}

impl Header {
    pub fn new(made_by: MadeBy, session: Option<String>, server_version: Option<String>) -> Self {
        let recorder = concat!("proofmark ", env!("CARGO_PKG_VERSION")).to_owned();
        Self { format: FORMAT, made_by, recorder, server_version, session }
    }
}
