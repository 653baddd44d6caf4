//! What is known of a state's history from outside the sessions: a witness's readings, the writes as they reached it,
//! and what the record lacks.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::observed::{SoundReading, digest_of};
use crate::bundle::Content;
use crate::policy::{Policy, State};
use crate::trail::{ProbeRecord, Span, ToolName};

/// Readings and writes from outside any session's events.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outside {
    /// Each with the number of its state.
    pub(super) readings: Vec<(usize, (Span, SoundReading))>,
    pub(super) writes: Vec<(usize, OutsideWrite)>,
    /// The states of which a reading is withheld.
    pub(super) withheld: BTreeSet<usize>,
    /// The time that the sessions are stated to be the record of, in milliseconds.
    record: Option<RangeInclusive<i64>>,
    pub(super) unrecorded: Unrecorded,
}

/// When sessions that the record lacks may have written, in milliseconds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Unrecorded {
    pub times: Vec<RangeInclusive<i64>>,
    /// When the recorder last read the server's list of sessions.
    pub listed_at: Option<i64>,
}

impl Unrecorded {
    /// `readings` are the sessions' own. A round takes its first as soon as it has read the list. Between that one and
    /// any later, a turn may have run that only the next round will record.
    pub(super) fn spans(&self, readings: impl Iterator<Item = Span>) -> impl Iterator<Item = Span> {
        let since_listing =
            readings.filter(|reading| self.listed_at.is_some_and(|time| time <= reading.start.millis()));
        let unlisted =
            since_listing.map(|reading| reading.end.later_by(1).millis()).min().map(|start| start..=i64::MAX);
        let Span { start, end } = Span::ALWAYS;
        let times = self.times.iter().cloned().chain(unlisted);
        times.map(move |time| Span { start: start.at_time(*time.start()), end: end.at_time(*time.end()) })
    }
}

/// One arrival of a write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutsideWrite {
    /// By the clock that the probes were timed with.
    pub span: Span,
    /// Its entry in the log.
    pub entry: u32,
    /// The place of each recording whose events account for this very arrival, and the number of its attempt there.
    /// Any other write may be that of a session that is not here, so it neither explains a change nor accuses.
    pub made_by: Vec<(u32, u32)>,
    /// It is a known write by one of the sessions, whose `witness` check says whether it had an allow.
    pub is_judged_in_session: bool,
}

impl Outside {
    pub fn beside(record: Option<RangeInclusive<i64>>) -> Self {
        Self { record, ..Self::default() }
    }

    pub fn with_unrecorded(self, unrecorded: Unrecorded) -> Self {
        Self { unrecorded, ..self }
    }

    /// Whether all of `window` lies before or after the time of the record. A witness's log usually goes on longer.
    pub(super) fn is_beyond_record(&self, window: Span) -> bool {
        let (start, end) = (window.start.millis(), window.end.millis());
        self.record.as_ref().is_some_and(|record| end < *record.start() || *record.end() < start)
    }

    /// Takes in what a probe gave, for each state that reads it.
    pub fn add_probe(&mut self, policy: &Policy, probe: &ProbeRecord, entry: u32, span: Span) {
        let is_withheld = |state: &&State| matches!(state.hash.value_in_probe(probe), Some(Content::Withheld));
        self.withheld.extend(policy.every_state().filter(is_withheld).map(|state| state.number));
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
}
