//! A witness's log, taken alone: its segments form one chain, and it covers certain times.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::bundle::witness::{self, Segment, WitnessRun};
use crate::finding::{Check, Finding, Judgement};
use crate::phrases::counted;
use crate::policy::{Access, Policy, Standing};

crate::finding::codes! {
    CHAIN_BROKEN = "witness-chain-broken", Integrity, Fail,
        "Two segments of a witness's log contradict each other: one does not follow the other, or has another signer.",
        "Get the log again from the witness. A segment was replaced, or two witnesses ran on copies of one folder.";
    SEGMENT_MISSING = "witness-segment-missing", Completeness, Unproven,
        "A witness's log lacks a segment before its last, holds one under another's name, or holds two versions of one.",
        "Get the witness's whole folder, with the names that it gave its files.";
    SEGMENT_ILLEGIBLE = "witness-segment-illegible", Completeness, Unproven,
        "A segment of a witness's log has an entry that this version does not understand, so it covers no time.",
        "Upgrade Proofmark.";
    LOG_ALONE = "witness-log-alone", Completeness, Unproven,
        "The policy has rules about sessions, and the only evidence is a witness's log.",
        "Verify the sessions under this policy, with --witness. To check the log alone, give no policy.";
}

/// A stretch of time in which every call that the witness forwarded is in the segments at hand.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Covered {
    pub from: Timestamp,
    pub until: Timestamp,
    pub end: CoverEnd,
    /// The connectors that it served then.
    pub run: WitnessRun,
}

/// Why a stretch ends where it does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoverEnd {
    /// The witness stopped by itself.
    Stopped,
    /// It was killed. Its later writes are in the log, but later reads and results may be lost.
    Killed,
    /// It was still running, or the next segment is not at hand.
    Open,
}

/// The segments of one log, held against each other.
#[derive(Debug, Clone)]
pub struct Chain {
    pub log: String,
    /// In the order of the segments. Empty if the chain is broken.
    pub covered: Vec<Covered>,
    pub judgement: Judgement,
}

/// Sorts segments into their logs, and checks each log. A segment comes with the path of its file.
pub fn chains<'a>(segments: impl IntoIterator<Item = (&'a str, &'a Segment)>) -> Vec<Chain> {
    let mut logs = BTreeMap::<_, Vec<_>>::new();
    for (path, segment) in segments {
        logs.entry(segment.opening.log.as_str()).or_default().push((path, segment));
    }
    logs.into_iter().map(|(log, segments)| chain(log, segments)).collect()
}

/// The finding for a segment that [`witness::SegmentReader`] did not understand.
pub fn illegible(entry: u32) -> Finding {
    Finding::new(&SEGMENT_ILLEGIBLE, "the entry is of an unknown kind, out of place, or lacks a field").at([entry])
}

/// The finding for a log that is all the evidence there is. A pass would read as if the policy had been met.
pub fn alone(policy: &Policy) -> Option<Finding> {
    let limits_writes = |layer: &Policy| {
        let forbids = layer.tools.patterns().any(|(_, access)| access == Access::Forbidden);
        let limits_approvals = layer.approvals.max_age.is_some() || layer.approvals.standing == Some(Standing::Refuse);
        forbids || limits_approvals || layer.approvers.keys().is_some()
    };
    let has_rules =
        !policy.session_checks().is_empty() || policy.scope.is_required() || policy.layers().any(limits_writes);
    has_rules.then(|| Finding::new(&LOG_ALONE, "the policy's rules were not checked, since there is no session here"))
}

fn chain(log: &str, mut files: Vec<(&str, &Segment)>) -> Chain {
    files.sort_by_key(|(_, segment)| segment.opening.number);
    let mut findings: Vec<_> = files.iter().filter_map(|(path, segment)| misnamed(path, segment)).collect();
    let mut segments: Vec<_> = files.into_iter().map(|(_, segment)| segment).collect();
    // The same segment may be at hand twice, as in a folder and its redacted copy.
    segments.dedup_by_key(|segment| (segment.head, segment.sealed, segment.signer));
    findings.extend(segments.first().and_then(|first| missing(0, first.opening.number)));
    let versions: Vec<_> = segments.chunk_by(|one, other| one.opening.number == other.opening.number).collect();
    findings.extend(segments.array_windows().filter_map(|[earlier, later]| other_signer(earlier, later)));
    findings.extend(versions.iter().filter_map(|versions| rival_versions(versions)));
    findings.extend(versions.array_windows().filter_map(|[earlier, later]| link(earlier, later.first()?)));

    let is_broken = findings.iter().any(|finding| finding.code == &CHAIN_BROKEN);
    let covered = if is_broken { Vec::new() } else { covered(&segments) };
    let mut judgement = Judgement::default();
    judgement.ran(Check::Integrity, []);
    judgement.ran(Check::Completeness, findings);
    let sum = |count: fn(&Segment) -> usize| segments.iter().copied().map(count).sum::<usize>();
    judgement.note(format_args!(
        "The log has {} in {}: {} forwarded as possible writes, and {} refused.",
        counted(sum(|segment| segment.counts.calls), "call"),
        counted(segments.len(), "segment"),
        sum(|segment| segment.counts.writes),
        sum(|segment| segment.counts.refused),
    ));
    judgement.note("A witness's log shows what reached the tools. Only the sessions show what was approved.");
    covered.iter().for_each(|stretch| judgement.note(describe(stretch)));
    Chain { log: log.to_owned(), covered, judgement }
}

fn misnamed(path: &str, segment: &Segment) -> Option<Finding> {
    let (name, number) = (path.rsplit(['/', '\\']).next()?, segment.opening.number);
    let is_misnamed = witness::number_in(name)? != number;
    is_misnamed.then(|| Finding::new(&SEGMENT_MISSING, format_args!("{name} holds segment {number}")))
}

/// The finding for the numbers strictly between these two, if there are any.
fn missing(after: u32, before: u32) -> Option<Finding> {
    let message = match before - after {
        0 | 1 => return None,
        2 => format!("segment {} is missing or cannot be believed", after + 1),
        _ => format!("segments {} to {} are missing or cannot be believed", after + 1, before - 1),
    };
    Some(Finding::new(&SEGMENT_MISSING, message))
}

fn other_signer(earlier: &Segment, later: &Segment) -> Option<Finding> {
    let by = |segment: &Segment| format!("segment {} by {}", segment.opening.number, segment.signer);
    let finding =
        || Finding::new(&CHAIN_BROKEN, format_args!("two keys signed it: {}, and {}", by(earlier), by(later)));
    (earlier.signer != later.signer).then(finding)
}

/// The newest segment is sealed again as it grows, so two copies of a folder may honestly differ in it.
fn rival_versions(versions: &[&Segment]) -> Option<Finding> {
    let [_, second, ..] = versions else { return None };
    let message = format!("there are {} versions of segment {}", versions.len(), second.opening.number);
    Some(Finding::new(&SEGMENT_MISSING, message).advise("Verify one copy of the witness's folder: the newest."))
}

/// `earlier` holds each version of the last segment at hand before `later`.
fn link(earlier: &[&Segment], later: &Segment) -> Option<Finding> {
    let (before, number) = (earlier.first()?.opening.number, later.opening.number);
    if number - before > 1 {
        return missing(before, number);
    }
    let follows = earlier.iter().any(|version| later.opening.previous == Some(version.head));
    let message = || format!("segment {number} follows another segment {before} than the one that is here");
    (!follows).then(|| Finding::new(&CHAIN_BROKEN, message()))
}

fn covered(segments: &[&Segment]) -> Vec<Covered> {
    let continues = |earlier: &&Segment, later: &&Segment| {
        let is_same_run = earlier.stop.is_none() && earlier.opening.run.started == later.opening.run.started;
        is_same_run && later.opening.previous == Some(earlier.head)
    };
    let stretch = |run: &[&Segment]| {
        let (first, last) = (run.first()?, run.last()?);
        let end = match last.stop {
            Some(stop) if stop.killed => CoverEnd::Killed,
            Some(_) => CoverEnd::Stopped,
            None => CoverEnd::Open,
        };
        Some(Covered { from: first.opened, until: last.until(), end, run: first.opening.run.clone() })
    };
    segments.chunk_by(continues).filter_map(stretch).collect()
}

fn describe(Covered { from, until, end, .. }: &Covered) -> String {
    let then = match end {
        CoverEnd::Stopped => "Then the witness stopped.",
        CoverEnd::Killed => "Then the witness was killed, which may have lost reads and results, but no write.",
        CoverEnd::Open => "The witness was still running then: what came next is not here.",
    };
    format!("It covers {from:.3} to {until:.3}. {then}")
}
