//! Where a chain of entries ends.

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use crate::json::Digest;

/// A bundle's last entry, which redaction does not change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    #[serde(rename = "head")]
    pub hash: Digest,
    pub entries: u32,
}

impl Head {
    /// That of the bundle which ends with `entry`.
    pub fn at(entry: &Entry<'_>) -> Self {
        Self { hash: entry.hash, entries: entry.seq.saturating_add(1) }
    }
}
