//! One state over time: its sound readings, and the writes between them.

use super::readings::{self, Unread};
use crate::checks::case::Case;
use crate::json::Digest;
use crate::policy::State;
use crate::trail::{Attempt, Span, Spans};

pub struct History<'t> {
    pub state: &'t State,
    /// None of them overlaps a write.
    sound: Spans<Sound>,
    /// For each of those, the changes before it.
    changes: Vec<u32>,
    /// The entries that look like readings and are none.
    pub(super) unread: Spans<(u32, Unread)>,
    pub(super) writes: Spans<&'t Attempt>,
}

pub(super) struct Sound {
    pub entry: u32,
    pub value: String,
    pub question: u64,
}

impl Sound {
    /// What a finding calls it. A value that is no digest may be a secret.
    pub fn digest(&self) -> Digest {
        Digest::parse(&self.value).unwrap_or_else(|| Digest::of(&self.value))
    }
}

impl<'t> History<'t> {
    pub(super) fn new(case: &Case<'t>, state: &'t State) -> Self {
        let writes = readings::writes(case, state);
        let (mut sound, mut unread) = (Vec::new(), Vec::new());
        for (span, reading) in readings::readings(case, state, &writes).items {
            match reading.value {
                Ok(value) => sound.push((span, Sound { entry: reading.entry, value, question: reading.question })),
                Err(why) => unread.push((span, (reading.entry, why))),
            }
        }
        let differs =
            sound.array_windows().map(|[(_, old), (_, new)]| old.value != new.value || old.question != new.question);
        let changes = std::iter::once(false).chain(differs).scan(0, |count, differs| {
            *count += u32::from(differs);
            Some(*count)
        });
        Self {
            state,
            changes: changes.collect(),
            sound: sound.into_iter().collect(),
            unread: unread.into_iter().collect(),
            writes,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.sound.items.len()
    }

    pub(super) fn reading(&self, index: usize) -> &(Span, Sound) {
        &self.sound.items[index]
    }

    /// The last reading before `span` and the first after it.
    pub(super) fn bounds(&self, span: Span) -> (Option<usize>, Option<usize>) {
        let after = Some(self.sound.started_after(span.end)).filter(|index| *index < self.len());
        (self.sound.ended_before(span.start).checked_sub(1), after)
    }

    /// The writes between a reading and the one before it.
    pub(super) fn writes_before(&self, index: usize) -> &[(Span, &'t Attempt)] {
        &self.writes.items
            [index.checked_sub(1).map_or(0, |before| self.writes_so_far(before))..self.writes_so_far(index)]
    }

    fn writes_so_far(&self, index: usize) -> usize {
        self.sound.items.get(index).map_or(self.writes.items.len(), |(span, _)| self.writes.started_after(span.start))
    }

    pub(super) fn has_write_between(&self, before: usize, after: usize) -> bool {
        self.writes_so_far(before) < self.writes_so_far(after)
    }

    /// Whether these two readings, and all between them, are equal.
    pub(super) fn is_steady(&self, before: usize, after: usize) -> bool {
        self.changes[before] == self.changes[after]
    }

    /// Whether equal readings surround `span`.
    pub fn is_steady_across(&self, span: Span) -> bool {
        matches!(self.bounds(span), (Some(before), Some(after)) if self.is_steady(before, after))
    }
}
