//! Verifying sessions together, which takes a second reading where a rule looks across them.

use std::path::Path;
use std::sync::Arc;

use super::{is_set, witness};
use crate::checks::{Period, witness_log};
use crate::error::Error;
use crate::files;
use crate::finding::{Check, Verdict};
use crate::json::Digest;
use crate::verify::{EvidenceKind, Outcome, Terms, Write};

/// What the report calls files that are in no one folder.
const TOGETHER: &str = "(these files together)";

/// `verify` reads and judges all the evidence.
pub fn together(terms: &Terms, verify: impl Fn(&Terms) -> Vec<Outcome>) -> Vec<Outcome> {
    let first_reading = verify(terms);
    let own_logs =
        witness::inside(terms, &first_reading).map(|logs| Terms { witness: Some(Arc::new(logs)), ..terms.clone() });
    let mut outcomes = match &own_logs {
        Some(terms) => {
            drop(first_reading);
            judge_sessions(terms, verify(terms), &verify)
        }
        None => judge_sessions(terms, first_reading, &verify),
    };
    let added = witness::add_segments(own_logs.as_ref().unwrap_or(terms), &mut outcomes);
    add_witness_logs(terms, &mut outcomes);
    // Unless an attestation is to name each file, the log's own outcome speaks for the segments that pass.
    outcomes.retain(|outcome| terms.digests || outcome.verdict() != Verdict::Pass || !added.contains(&outcome.path));
    outcomes
}

/// Adds an outcome for each witness's log, after that of its last segment.
fn add_witness_logs(terms: &Terms, outcomes: &mut Vec<Outcome>) {
    let is_alone = outcomes.iter().all(|outcome| outcome.segment.is_some() || is_set(outcome));
    let believed = outcomes.iter().filter(|outcome| is_believed(outcome));
    let chains =
        witness_log::chains(believed.filter_map(|outcome| Some((&*outcome.path, outcome.segment.as_deref()?))));
    for chain in chains {
        let is_part = |outcome: &Outcome| outcome.segment.as_ref().is_some_and(|own| own.opening.log == chain.log);
        if let Some(last) = outcomes.iter().rposition(is_part) {
            let folder = files::folder_of(Path::new(&outcomes[last].path)).display().to_string();
            let (ids, mut judgement) = (vec![("log", chain.log)], chain.judgement);
            judgement.ran(Check::Completeness, witness_log::alone(&terms.policy).filter(|_| is_alone));
            outcomes.insert(last + 1, Outcome { ids, judgement, ..Outcome::of(&folder, EvidenceKind::WitnessLog) });
        }
    }
}

/// `outcomes` are those of the sessions judged alone.
fn judge_sessions(terms: &Terms, mut outcomes: Vec<Outcome>, verify: impl Fn(&Terms) -> Vec<Outcome>) -> Vec<Outcome> {
    let log = terms.grounds().witness;
    let record = log.and_then(|_| witness::server_record(&outcomes));
    let believed = outcomes.iter_mut().filter(|outcome| is_believed(outcome));
    let summaries: Vec<_> = believed
        .filter_map(|outcome| Some(outcome.summary.take()?.redacted(outcome.judgement.is_redacted())))
        .collect();
    // A witness's probes bear on a shared state even where there is only one session.
    let has_probes = log.is_some() && terms.policy.every_state().any(|state| state.shared);
    if summaries.len() < if has_probes { 1 } else { 2 } && record.is_none() {
        return outcomes;
    }
    let first_reading = identities(&outcomes);
    drop(outcomes);
    let period = Arc::new(Period::new(summaries, &terms.policy, log, record));
    let mut outcomes = verify(&Terms { period: Some(period.clone()), ..terms.clone() });
    // Else a pass could rest on a file that the report does not show.
    let has_changed = identities(&outcomes) != first_reading;
    if period.judgement.checks().is_empty() && !has_changed {
        return outcomes;
    }
    let is_one_set = outcomes.iter().position(is_set).is_some_and(|first| first + 1 == outcomes.len());
    if !is_one_set {
        outcomes.push(Outcome::of(TOGETHER, EvidenceKind::Set));
    }
    if let Some(set) = outcomes.last_mut() {
        let changed = || Error::new("the evidence changed while it was being verified").hint("verify it again");
        set.error = set.error.take().or(has_changed.then(changed));
        set.judgement.merge(period.judgement.clone());
        set.writes.extend(period.strays.iter().map(|call| Write::hidden(None, call)));
    }
    outcomes
}

/// The head or the digest of all that is believed, but for a witness's segments, which are read once and may grow.
fn identities(outcomes: &[Outcome]) -> Vec<Option<Digest>> {
    let believed = outcomes.iter().filter(|outcome| is_believed(outcome) && outcome.segment.is_none());
    believed.map(|outcome| outcome.sha256.or(outcome.bundle.as_ref().map(|facts| facts.head))).collect()
}

/// Evidence that nobody vouches for may neither excuse nor accuse another session.
pub(super) fn is_believed(outcome: &Outcome) -> bool {
    outcome.origin.is_some() && outcome.judgement.checks().get(&Check::Integrity) == Some(&Verdict::Pass)
}
