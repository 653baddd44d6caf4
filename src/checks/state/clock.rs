//! Putting one session's readings and calls on a clock that other sessions share.
//!
//! Calls carry the server's time, and probes the recorder's. The two are taken to agree, except where the
//! session's own order shows that they do not: what was recorded before a probe had happened before it.

use super::readings::is_independent;
use crate::bundle::Content;
use crate::checks::case::Case;
use crate::policy::{State, Value};
use crate::trail::{Moment, Record, RecordBody, Span};

/// How far apart the server's clock and the recorder's may be, in milliseconds, without anyone being accused.
pub const SKEW: i64 = 60_000;

pub enum StateClock {
    /// The session is judged alone, by its own order.
    Own,
    /// With the session's probes of the state, in entry order. There are none if a tool reads it.
    Shared(Vec<ProbeTime>),
}

pub struct ProbeTime {
    entry: u32,
    span: Span,
    value: Content<String>,
}

/// When a call happened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CallTime {
    /// By the clocks.
    pub span: Span,
    /// At the widest, should the clocks disagree.
    pub limits: Span,
}

impl CallTime {
    pub fn exactly(span: Span) -> Self {
        Self { span, limits: span }
    }

    /// Whether it would be within `window` if the clocks were a little apart.
    pub fn may_overlap(self, window: Span) -> bool {
        self.limits.overlaps(window) && self.span.overlaps(with_skew(window))
    }
}

pub fn with_skew(span: Span) -> Span {
    Span { start: span.start.later_by(-SKEW), end: span.end.later_by(SKEW) }
}

/// From the start of a probe to its end, by the clock of whoever took it.
pub fn span_of_probe(record: &Record) -> Option<Span> {
    let RecordBody::Probe(probe) = &record.body else { return None };
    let ended = record.seen?;
    let [start, end] =
        [probe.started.unwrap_or(ended).min(ended), ended].map(|time| Moment::new(time.as_millisecond(), record.entry));
    Some(Span { start, end })
}

/// When the session can have done anything.
pub fn extent(case: &Case<'_>) -> Span {
    timed_span(case).filter(|_| are_calls_timed(case)).unwrap_or(Span::ALWAYS)
}

/// When the session or its recorder can have read anything.
pub fn reading_extent(case: &Case<'_>) -> Span {
    let probes = case.timeline().probes.iter().map(|(record, _)| span_of_probe(record).unwrap_or(Span::ALWAYS));
    with_skew(probes.fold(extent(case), |all, one| Span { start: all.start.min(one.start), end: all.end.max(one.end) }))
}

/// From the first event that has a time to a little after the last.
fn timed_span(case: &Case<'_>) -> Option<Span> {
    let times = || case.trail.steps.iter().filter_map(|step| Some(Moment::new(step.time?.millis(), 0)));
    Some(Span { start: times().min()?, end: times().max()?.later_by(SKEW) })
}

fn are_calls_timed(case: &Case<'_>) -> bool {
    case.trail.attempts.iter().all(|attempt| case.trail[attempt.call].time.is_some())
}

impl StateClock {
    /// `None` if a call or a probe has no time.
    pub fn shared(case: &Case<'_>, state: &State) -> Option<Self> {
        if !are_calls_timed(case) {
            return None;
        }
        let probes = case.timeline().probes.iter().filter(|_| is_independent(state));
        let own = probes.filter_map(|(record, _)| Some((record, state.hash.probed(record)?)));
        let timed = own.map(|(record, value)| {
            let value = value.and_then(|value: Value| Some(value.spelling()));
            Some(ProbeTime { entry: record.entry, span: span_of_probe(record)?, value })
        });
        let probes: Vec<_> = timed.collect::<Option<_>>()?;
        // A recorder whose clock stepped back has lost the order of its own readings.
        probes.is_sorted_by(|one, next| one.span.end <= next.span.start).then_some(Self::Shared(probes))
    }

    /// A reading, given by its span in the session's timeline.
    pub fn reading(&self, span: Span) -> Span {
        let Self::Shared(probes) = self else { return span };
        probes.binary_search_by_key(&span.start.entry(), |probe| probe.entry).map_or(span, |index| probes[index].span)
    }

    /// A call, given by its span in the session's timeline.
    pub fn place(&self, span: Span) -> CallTime {
        let Self::Shared(probes) = self else { return CallTime::exactly(span) };
        let before = probes[..probes.partition_point(|probe| probe.entry < span.start.entry())].last();
        let after = probes.get(probes.partition_point(|probe| probe.entry < span.end.entry()));
        let latest = after.map(|probe| span.end.at_time(probe.span.start.millis()));
        // A call can run between the recorder's last look and its probe, and is then recorded after that probe.
        // It surely came after it only if its times say so, or the state went on to change.
        let has_changed = before.zip(after).is_some_and(|(before, after)| before.value != after.value);
        let earliest = before.map(|probe| span.start.at_time(probe.span.end.millis()));
        let earliest = earliest.filter(|earliest| has_changed || *earliest <= span.start);

        let (soonest, slowest) = (span.start.later_by(-SKEW), span.end.later_by(SKEW));
        let limits = match (earliest, latest) {
            (Some(start), Some(end)) => Span { start, end },
            (Some(start), None) => Span { start, end: slowest },
            (None, Some(end)) => Span { start: soonest.min(end.later_by(-SKEW)), end },
            (None, None) => Span { start: soonest, end: slowest },
        };
        let within = Span { start: span.start.max(limits.start), end: span.end.min(limits.end) };
        CallTime { span: if within.start <= within.end { within } else { limits }, limits }
    }

    /// When the session may have done things that its events lack.
    pub fn gap(&self, case: &Case<'_>) -> Option<Span> {
        let has_gaps = match self {
            Self::Own => !case.is_whole,
            // A turn that was running when it was last recorded may have written since.
            Self::Shared(_) => !case.trail.gaps.is_empty(),
        };
        match self {
            _ if !has_gaps => None,
            Self::Own => Some(Span::ALWAYS),
            Self::Shared(_) => timed_span(case),
        }
    }
}
