//! When signatures are known to have existed.

use foldhash::HashMap;
use jiff::Timestamp;

use crate::json::Digest;

/// For each digest, the earliest time at which an authority that the caller trusts had seen it.
#[derive(Debug, Clone, Default)]
pub struct Dates(HashMap<Digest, Timestamp>);

impl Dates {
    pub fn add(&mut self, digest: Digest, time: Timestamp) {
        self.0.entry(digest).and_modify(|earliest| *earliest = time.min(*earliest)).or_insert(time);
    }

    pub fn of(&self, digest: Digest) -> Option<Timestamp> {
        self.0.get(&digest).copied()
    }

    /// The time at which the key behind a signature must be valid: when it was first stamped, or else `now`.
    /// `signature` is the digest of its armour, as `ssh-keygen` spells that.
    pub fn judged_at(&self, signature: Digest, now: Timestamp) -> Timestamp {
        self.of(signature).map_or(now, |stamped| stamped.min(now))
    }
}
