//! One state over time, from one session or many: its readings, and the calls between them.

use std::sync::Arc;

use super::observed::{SoundReading, StateCall, StateCallKind};
use crate::trail::{Span, Spans};

/// Whose evidence something is in: a place among the sessions that are judged together.
pub type SessionNumber = u32;

/// A call, with its session.
pub type SessionAct = (SessionNumber, StateCall);

/// Why a time may hold writes that a ledger lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GapKind {
    /// This session's events have a gap, or no usable times.
    Events(SessionNumber),
    /// By the recorder's statement, the evidence may lack sessions or turns.
    Unrecorded,
    /// The session is judged apart from others that wrote.
    OtherSessions,
}

/// The calls that bear on a state, in lists by kind, so that any window is one binary search in each.
pub struct StateCalls {
    /// Every write. The next four lists hold some of them again.
    pub writes: Spans<SessionAct>,
    pub approved: Spans<usize>,
    pub unapproved: Spans<usize>,
    pub doubted: Spans<usize>,
    /// Approved, and gave an error or no answer, so it may take effect later.
    pub lingering: Spans<usize>,
    pub denials: Spans<SessionAct>,
    pub others: Spans<SessionAct>,
    pub gaps: Spans<GapKind>,
}

impl StateCalls {
    pub fn new(acts: impl Iterator<Item = SessionAct>, gaps: impl Iterator<Item = (Span, GapKind)>) -> Self {
        let (mut writes, mut denials, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (session, act) in acts {
            let list = match act.kind {
                StateCallKind::Write { .. } => &mut writes,
                StateCallKind::Denial => &mut denials,
                StateCallKind::Other { .. } => &mut others,
            };
            list.push((act.placed.span, (session, act)));
        }
        let writes: Spans<SessionAct> = writes.into_iter().collect();
        let those = |is_wanted: fn(StateCallKind) -> bool| {
            let wanted = writes.items.iter().enumerate().filter(|(_, (_, (_, act)))| is_wanted(act.kind));
            wanted.map(|(index, (span, _))| (*span, index)).collect()
        };
        Self {
            approved: those(|kind| matches!(kind, StateCallKind::Write { approved: true, .. })),
            unapproved: those(|kind| matches!(kind, StateCallKind::Write { approved: false, .. })),
            doubted: those(|kind| matches!(kind, StateCallKind::Write { doubt: Some(_), .. })),
            lingering: those(|kind| matches!(kind, StateCallKind::Write { approved: true, has_result: false, .. })),
            denials: denials.into_iter().collect(),
            others: others.into_iter().collect(),
            gaps: gaps.collect(),
            writes,
        }
    }

    /// The write that an item of one of the four lists stands for.
    pub fn write(&self, (_, index): &(Span, usize)) -> SessionAct {
        self.writes.items[*index].1
    }
}

pub struct Ledger {
    pub acts: Arc<StateCalls>,
    /// None of them overlaps a write.
    pub readings: Spans<(SessionNumber, SoundReading)>,
    /// For each of those, how many changes came before it.
    changes: Vec<u32>,
}

impl Ledger {
    pub fn new(acts: Arc<StateCalls>, readings: impl Iterator<Item = (Span, (SessionNumber, SoundReading))>) -> Self {
        let readings: Spans<_> = readings.filter(|(span, _)| acts.writes.around(*span).is_empty()).collect();
        let differs = (readings.items.array_windows())
            .map(|[(_, (_, old)), (_, (_, new))]| old.value != new.value || old.question != new.question);
        let changes = std::iter::once(false).chain(differs).scan(0, |count, differs| {
            *count += u32::from(differs);
            Some(*count)
        });
        Self { changes: changes.collect(), acts, readings }
    }

    pub fn len(&self) -> usize {
        self.readings.items.len()
    }

    /// The last reading before `span` and the first after it.
    pub fn bounds(&self, span: Span) -> (Option<usize>, Option<usize>) {
        let after = Some(self.readings.started_after(span.end)).filter(|index| *index < self.len());
        (self.readings.ended_before(span.start).checked_sub(1), after)
    }

    /// The items of `list` that began between these two readings.
    pub fn between<'l, T>(&self, list: &'l Spans<T>, before: usize, after: usize) -> &'l [(Span, T)] {
        let [from, to] = [before, after].map(|index| list.started_after(self.readings.items[index].0.start));
        &list.items[from..to]
    }

    /// From the start of the one reading to the end of the other.
    pub fn window(&self, before: usize, after: usize) -> Span {
        Span { start: self.readings.items[before].0.start, end: self.readings.items[after].0.end }
    }

    /// Whether these two readings, and all between them, are equal.
    pub fn is_steady(&self, before: usize, after: usize) -> bool {
        self.changes[before] == self.changes[after]
    }

    /// The readings around `span`, if it has one on each side and the state changed between them.
    pub fn change_across(&self, span: Span) -> Option<(usize, usize)> {
        let (before, after) = self.bounds(span);
        before.zip(after).filter(|&(before, after)| !self.is_steady(before, after))
    }
}
