//! A witness's log among the evidence that is verified together.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;

use super::signed::read_regular;
use super::{LIST, folder, stamps};
use crate::bundle::witness::number_in;
use crate::checks::witness::{LONGEST_TURN, ServerRecord, Window, history_left_out};
use crate::error::Result;
use crate::finding::{Check, Verdict};
use crate::verify::scope::{Scope, StatedState};
use crate::verify::{Outcome, Terms, WitnessLogs};

impl Terms {
    /// Also holds each session against the witness's logs in these folders, whose keys the anchor must trust.
    ///
    /// Their keys are judged as they are read, so [`Terms::with_tsa`] must come first.
    pub fn with_witness(self, folders: &[PathBuf]) -> Result<Self> {
        if folders.is_empty() {
            return Ok(Self { witness: None, ..self });
        }
        let terms = stamps::dated(&self, folders).unwrap_or(self);
        Ok(Self { witness: Some(Arc::new(WitnessLogs::in_folders(&terms, folders)?)), ..terms })
    }
}

/// The segments that [`inside`] is likely to find at `paths`, going by their names alone.
pub(super) fn expected_inside(terms: &Terms, paths: &[PathBuf]) -> Vec<PathBuf> {
    // Only reading tells which segments the terms already have, and standard input cannot be read again.
    if terms.witness.is_some() || paths.iter().any(|path| path.as_os_str() == "-") {
        return Vec::new();
    }
    let (mut segments, mut has_sessions) = (Vec::new(), false);
    for path in paths {
        let files = if !path.is_dir() {
            vec![path.clone()]
        } else if lists_no_segment(path) {
            has_sessions = true;
            continue;
        } else {
            folder::members(path).unwrap_or_default().into_iter().map(|member| member.path).collect()
        };
        for file in files {
            match file.file_name().and_then(|name| number_in(name.to_str()?)) {
                Some(_) if file.is_file() => segments.push(file),
                _ => has_sessions |= file.extension().is_some_and(|extension| extension == "jsonl"),
            }
        }
    }
    if has_sessions { segments } else { Vec::new() }
}

/// Looking through a list costs far less than walking its folder.
fn lists_no_segment(folder: &Path) -> bool {
    matches!(read_regular(&folder.join(LIST)), Ok(Some(list)) if memchr::memmem::find(&list, b"witness-").is_none())
}

/// The segments among the evidence that the terms do not name, if there are sessions to hold against them.
pub(super) fn inside(terms: &Terms, outcomes: &[Outcome]) -> Vec<PathBuf> {
    // A saved log may name no session.
    let is_of_sessions =
        |outcome: &Outcome| outcome.session.is_some() || outcome.activity.is_some() || !outcome.scopes.is_empty();
    if outcomes.iter().any(is_of_sessions) { unnamed_segments(terms, outcomes) } else { Vec::new() }
}

/// The segments among the evidence that the terms do not name.
pub(super) fn unnamed_segments(terms: &Terms, outcomes: &[Outcome]) -> Vec<PathBuf> {
    let known: HashSet<_> = named(terms).filter_map(|outcome| Some(outcome.segment.as_ref()?.head)).collect();
    let is_new = |outcome: &&Outcome| outcome.segment.as_ref().is_some_and(|segment| !known.contains(&segment.head));
    outcomes.iter().filter(is_new).map(|outcome| PathBuf::from(&outcome.path)).collect()
}

/// The terms with these segments as well as their own.
pub(super) fn with_segments<'t>(terms: &'t Terms, segments: &[PathBuf]) -> Cow<'t, Terms> {
    if segments.is_empty() && !terms.witness.as_ref().is_some_and(|logs| logs.are_outdated_by(terms)) {
        return Cow::Borrowed(terms);
    }
    let paths: Vec<_> = named(terms).map(|outcome| PathBuf::from(&outcome.path)).chain(segments.to_vec()).collect();
    Cow::Owned(Terms { witness: Some(Arc::new(WitnessLogs::read(terms, &paths))), ..terms.clone() })
}

fn named(terms: &Terms) -> impl Iterator<Item = &Outcome> {
    terms.witness.iter().flat_map(|logs| &logs.outcomes)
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

/// A witness's readings of a state are held against a session in a second reading, which a stream does not allow.
pub(super) fn require_file(terms: &Terms, outcome: &mut Outcome) {
    let log = terms.grounds().witness.filter(|_| outcome.summary.is_some());
    log.and_then(|log| history_left_out(log, &terms.policy))
        .into_iter()
        .for_each(|finding| outcome.judgement.add(finding));
}

/// What the statements of scope with no filter say. A record that lacks a session, or lies beside other evidence, is
/// not whole, and must still account for each write of its time.
pub(super) fn server_record(outcomes: &[Outcome]) -> Option<ServerRecord> {
    let scopes: Vec<_> = outcomes.iter().flat_map(|outcome| &outcome.scopes).collect();
    let times = scopes.iter().copied().filter_map(times_of).reduce(Window::hull)?;
    Some(ServerRecord { times, is_whole: matches!(scopes[..], [only] if states_exactly(only, outcomes)) })
}

/// Until when, in milliseconds, a session that is too old for the statement may have had a turn running.
pub(super) fn unrecorded_until(scope: &Scope) -> Option<i64> {
    scope.reach().since.map(|start| start.as_millisecond() + LONGEST_TURN)
}

/// When every call that the server made is that of a session in the statement.
fn times_of(scope: &Scope) -> Option<Window> {
    let start = unrecorded_until(scope).unwrap_or(i64::MIN);
    (!scope.filter.is_selective()).then_some(Window { start, end: scope.until?.as_millisecond() })
}

/// Whether the believed sessions are all those that the recorder states, up to date, and no others.
fn states_exactly(scope: &Scope, outcomes: &[Outcome]) -> bool {
    let heads: HashSet<_> = (outcomes.iter().filter(|outcome| is_believed(outcome) && outcome.session.is_some()))
        .filter_map(|outcome| outcome.bundle.as_ref().filter(|facts| facts.turns > 0).map(|facts| facts.head))
        .collect();
    let used = scope.sessions.values().filter(|line| line.state != StatedState::Empty);
    let stated = used.map(|line| line.bundle.filter(|_| line.state == StatedState::Recorded).map(|head| head.hash));
    stated.collect::<Option<HashSet<_>>>() == Some(heads)
}

/// Evidence that nobody vouches for may neither excuse nor accuse another session.
pub(super) fn is_believed(outcome: &Outcome) -> bool {
    outcome.origin.is_some() && outcome.judgement.checks().get(&Check::Integrity) == Some(&Verdict::Pass)
}
