//! What a witness adds to a state's history: readings of its own, and the writes as they reached it.

use super::observed::{SoundReading, digest_of};
use crate::policy::{Policy, State};
use crate::trail::{ProbeRecord, Span, ToolName};

/// Readings and writes from outside any session's events.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outside {
    /// Each with the number of its state.
    pub(super) readings: Vec<(usize, (Span, SoundReading))>,
    pub(super) writes: Vec<(usize, OutsideWrite)>,
}

/// One arrival of a write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutsideWrite {
    /// By the clock that the probes were timed with.
    pub span: Span,
    /// Its entry in the log.
    pub entry: u32,
    /// The session's id and the entry of the call, where that session's events account for this very arrival.
    /// Any other write counts as unapproved.
    pub made_by: Option<(String, u32)>,
}

impl Outside {
    /// Takes in what a probe gave, for each state that reads it. A withheld one is left out.
    pub fn add_probe(&mut self, policy: &Policy, probe: &ProbeRecord, entry: u32, span: Span) {
        let read = |state: &State| {
            let value = state.hash.value_in_probe(probe)?.present().filter(|value| !value.is_blank())?;
            Some((state.number, (span, SoundReading { entry, value: digest_of(&value.spelling()), question: 0 })))
        };
        self.readings.extend(policy.every_state().filter_map(read));
    }

    /// Takes in a write, for each state that its tool may change.
    pub fn add_write(&mut self, policy: &Policy, tool: &ToolName, write: &OutsideWrite) {
        let changed = policy.every_state().filter(|state| state.changed_by.iter().any(|pattern| pattern.matches(tool)));
        self.writes.extend(changed.map(|state| (state.number, write.clone())));
    }

    pub fn extend(&mut self, more: Self) {
        self.readings.extend(more.readings);
        self.writes.extend(more.writes);
    }
}
