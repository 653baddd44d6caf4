//! When things happened in the outside world, which all branches and threads share.
//!
//! Times come from the server's clock, corrected wherever they are missing or put an effect before
//! its cause. A probe stands where it was recorded, since the recorder has a clock of its own.

use foldhash::HashMap;

use super::{Attempt, Record, StepId, StepKind, Trail};
use crate::bundle::EntryKind;

/// A time, with the entry to break ties.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(i64, u32);

impl Moment {
    pub fn new(millis: i64, entry: u32) -> Self {
        Self(millis, entry)
    }

    /// Since 1970.
    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn entry(self) -> u32 {
        self.1
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or_default()
    }

    /// The same entry at another time.
    pub fn at_time(self, millis: i64) -> Self {
        Self(millis, self.1)
    }

    pub fn later_by(self, millis: i64) -> Self {
        self.at_time(self.0.saturating_add(millis))
    }
}

/// Something happened within these bounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Moment,
    pub end: Moment,
}

impl Span {
    pub const ALWAYS: Self = Self { start: Moment(i64::MIN, 0), end: Moment(i64::MAX, u32::MAX) };

    pub fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }
}

pub struct StepTimes<'t> {
    trail: &'t Trail,
    /// For each step.
    times: Vec<i64>,
    /// For each turn, when its last step was.
    ends: Vec<Moment>,
    pub probes: Vec<(&'t Record, Span)>,
}

#[derive(Clone, Copy)]
struct ThreadClock {
    /// When its calls were let go. Their responses come after that, in no order.
    released: i64,
    latest: i64,
}

impl<'t> StepTimes<'t> {
    pub fn new(trail: &'t Trail) -> Self {
        let mut timeline = Self {
            trail,
            times: Vec::with_capacity(trail.steps.len()),
            ends: vec![Moment(0, 0); trail.turns.len()],
            probes: Vec::new(),
        };
        let mut probes = trail.records.iter().filter(|record| record.kind == EntryKind::Probe).peekable();
        let (mut latest, mut probed) = (0, 0);
        for steps in trail.steps.chunk_by(|one, next| one.turn == next.turn) {
            let turn = steps[0].turn;
            let (mut threads, mut opened) = (HashMap::default(), None);
            let inherited = timeline.ends[trail[turn].parent.unwrap_or(turn).index()].0;
            for step in steps {
                while let Some(probe) = probes.next_if(|probe| probe.entry < step.entry) {
                    timeline.probe(probe, latest);
                    probed = latest;
                }
                let stated = step.time.map_or(latest, |time| time.millis()).max(inherited).max(probed);
                let opened = *opened.get_or_insert(stated);
                let clock = threads.entry(step.thread).or_insert(ThreadClock { released: opened, latest: opened });
                let is_response = matches!(step.kind, StepKind::Response { .. });
                let time = stated.max(if is_response { clock.released } else { clock.latest });
                if matches!(step.kind, StepKind::Message { .. } | StepKind::Decision { .. }) {
                    clock.released = time;
                }
                (clock.latest, latest) = (clock.latest.max(time), latest.max(time));
                timeline.times.push(time);
                timeline.ends[turn.index()] = timeline.ends[turn.index()].max(Moment(time, step.entry));
            }
        }
        probes.for_each(|probe| timeline.probe(probe, latest));
        timeline
    }

    fn probe(&mut self, probe: &'t Record, time: i64) {
        let moment = Moment(time, probe.entry);
        self.probes.push((probe, Span { start: moment, end: moment }));
    }

    fn moment(&self, step: StepId) -> Moment {
        Moment(self.times[step.index()], self.trail[step].entry)
    }

    /// From the earliest that the call can have started, to its response or else the end of its turn.
    pub fn span(&self, attempt: &Attempt) -> Span {
        let start = self.moment(attempt.released);
        let end = attempt.response.map_or(self.ends[attempt.turn.index()], |response| self.moment(response));
        Span { start, end: end.max(start) }
    }
}

/// Things that each took a span of time, in the order that they started.
pub struct Spans<T> {
    pub items: Vec<(Span, T)>,
    /// For each, the latest end so far.
    reach: Vec<Moment>,
}

impl<T> FromIterator<(Span, T)> for Spans<T> {
    fn from_iter<I: IntoIterator<Item = (Span, T)>>(items: I) -> Self {
        let mut items: Vec<_> = items.into_iter().collect();
        items.sort_by_key(|(span, _)| *span);
        let reach = items.iter().scan(Moment(i64::MIN, 0), |reach, (span, _)| {
            *reach = span.end.max(*reach);
            Some(*reach)
        });
        Self { reach: reach.collect(), items }
    }
}

impl<T> Spans<T> {
    /// How many of the first items had all ended before `moment`.
    pub fn ended_before(&self, moment: Moment) -> usize {
        self.reach.partition_point(|reach| *reach < moment)
    }

    /// The index of the first item that started after `moment`.
    pub fn started_after(&self, moment: Moment) -> usize {
        self.items.partition_point(|(span, _)| span.start <= moment)
    }

    /// The items from the first that overlaps `span` to the last; empty if none does.
    pub fn around(&self, span: Span) -> &[(Span, T)] {
        self.items.get(self.ended_before(span.start)..self.started_after(span.end)).unwrap_or_default()
    }
}
