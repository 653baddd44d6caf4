//! The allows that have been spent. The log is their only record: each is in the entry of the write that spent it.

use foldhash::{HashMap, HashSet};

use crate::bundle::witness::{Ending, LoggedAllow, Position, WitnessRecord};
use crate::json::Digest;

#[derive(Default)]
pub struct Spent {
    calls: HashSet<Digest>,
    /// While an earlier run's log is read: the writes in it that have not ended yet.
    under_way: HashMap<Position, Digest>,
}

impl Spent {
    /// Takes in the next record of an earlier run.
    pub fn recall(&mut self, position: Position, record: &WitnessRecord) {
        match record {
            WitnessRecord::Call(call) if call.refused.is_none() => {
                if let Some(key) = call.allow.as_ref().map(key) {
                    self.calls.insert(key);
                    self.under_way.insert(position, key);
                }
            }
            WitnessRecord::Result(result) => {
                if let (Some(key), Ending::Unsent) = (self.under_way.remove(&result.call), result.ending) {
                    self.calls.remove(&key);
                }
            }
            _ => {}
        }
    }

    pub fn contains(&self, allow: &LoggedAllow) -> bool {
        self.calls.contains(&key(allow))
    }

    pub fn insert(&mut self, allow: &LoggedAllow) {
        self.calls.insert(key(allow));
    }

    pub fn remove(&mut self, allow: &LoggedAllow) {
        self.calls.remove(&key(allow));
    }
}

/// The call and not the decision: one call that is allowed on two branches still runs once.
fn key(allow: &LoggedAllow) -> Digest {
    Digest::of(serde_json::json!([allow.session, allow.event, allow.call]).to_string())
}
