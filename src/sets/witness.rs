//! A witness's log among the evidence that is verified together.

use std::path::PathBuf;

use foldhash::HashSet;

use super::period::is_believed;
use crate::checks::witness::{LONGEST_TURN, ServerRecord, Window};
use crate::finding::Check;
use crate::verify::scope::{Scope, State};
use crate::verify::{Outcome, Terms, WitnessLogs};

/// The logs that the terms name together with those among the evidence, if those add any and there are sessions.
pub(super) fn inside(terms: &Terms, outcomes: &[Outcome]) -> Option<WitnessLogs> {
    let named = || terms.witness.iter().flat_map(|logs| &logs.outcomes);
    let known: HashSet<_> = named().filter_map(|outcome| Some(outcome.segment.as_ref()?.head)).collect();
    let is_new = |outcome: &&Outcome| outcome.segment.as_ref().is_some_and(|segment| !known.contains(&segment.head));
    outcomes.iter().find(is_new)?;
    outcomes.iter().find(|outcome| outcome.session.is_some() || !outcome.scopes.is_empty())?;
    let paths: Vec<_> =
        named().chain(outcomes.iter().filter(is_new)).map(|outcome| PathBuf::from(&outcome.path)).collect();
    Some(WitnessLogs::read(terms, &paths))
}

/// Puts first the outcomes of the segments that sessions were held against and the report lacks. Gives their paths.
pub(super) fn add_segments(terms: &Terms, outcomes: &mut Vec<Outcome>) -> HashSet<String> {
    let Some(logs) = &terms.witness else { return HashSet::default() };
    let head = |outcome: &Outcome| Some(outcome.segment.as_ref()?.head);
    let reported: HashSet<_> = outcomes.iter().filter_map(head).collect();
    let (among, apart): (Vec<_>, Vec<_>) =
        logs.outcomes.iter().partition(|segment| head(segment).is_some_and(|head| reported.contains(&head)));
    // A list may vouch for a segment as a file, which does not make its signer a witness that the caller trusts.
    let untrusted = among.into_iter().find(|segment| segment.origin.is_none());
    if let Some((segment, listed)) =
        untrusted.and_then(|own| Some((own, outcomes.iter_mut().find(|listed| head(listed) == head(own))?)))
    {
        let findings = segment.judgement.findings().iter().filter(|finding| finding.code.check == Check::Origin);
        findings.filter(|_| listed.origin.is_some()).for_each(|finding| listed.judgement.add(finding.clone()));
    }
    outcomes.splice(0..0, apart.iter().copied().cloned());
    apart.into_iter().map(|segment| segment.path.clone()).collect()
}

/// What the statements of scope with no filter say. A record that lacks a session, or lies beside other evidence, is
/// not whole, and must still account for each write of its time.
pub(super) fn server_record(outcomes: &[Outcome]) -> Option<ServerRecord> {
    let scopes: Vec<_> = outcomes.iter().flat_map(|outcome| &outcome.scopes).collect();
    let times = scopes.iter().copied().filter_map(times_of).reduce(Window::hull)?;
    Some(ServerRecord { times, is_whole: matches!(scopes[..], [only] if states_exactly(only, outcomes)) })
}

/// When every call that the server made is that of a session in the statement.
fn times_of(scope: &Scope) -> Option<Window> {
    let is_unfiltered = scope.filter.agent.is_none() && scope.filter.schedule.is_none();
    // A turn that was already running at the start may be of a session that the record leaves out.
    let start = scope.starts.max(scope.filter.since).map_or(i64::MIN, |start| start.as_millisecond() + LONGEST_TURN);
    is_unfiltered.then_some(Window { start, end: scope.until?.as_millisecond() })
}

/// Whether the believed sessions are all those that the recorder states, up to date, and no others.
fn states_exactly(scope: &Scope, outcomes: &[Outcome]) -> bool {
    let heads: HashSet<_> = (outcomes.iter().filter(|outcome| is_believed(outcome) && outcome.session.is_some()))
        .filter_map(|outcome| outcome.bundle.as_ref().filter(|facts| facts.turns > 0).map(|facts| facts.head))
        .collect();
    let used = scope.sessions.values().filter(|line| line.state != State::Empty);
    let stated = used.map(|line| line.bundle.filter(|_| line.state == State::Recorded).map(|head| head.hash));
    stated.collect::<Option<HashSet<_>>>() == Some(heads)
}
