//! Verifying sessions together, which takes a second reading where a rule looks across them.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use rayon::prelude::*;

use super::witness::{self, is_believed};
use super::{is_set, scope};
use crate::checks::{Period, Unrecorded, witness_log};
use crate::error::Error;
use crate::files;
use crate::finding::Check;
use crate::json::Digest;
use crate::verify::{EvidenceKind, Outcome, Terms, Write};

/// What the report calls files that are in no one folder.
const TOGETHER: &str = "(these files together)";

/// `verify` reads and judges all the evidence, which is at `paths`. Also gives the paths of the witness's segments
/// that have an outcome and are not among that evidence.
pub fn together(
    terms: &Terms,
    paths: &[PathBuf],
    verify: impl Fn(&Terms) -> Vec<Outcome>,
) -> (Vec<Outcome>, HashSet<String>) {
    let (with_logs, alone) = judge_alone(terms, paths, &verify);
    let mut outcomes = judge_sessions(&with_logs, alone, &verify);
    let added = witness::add_segments(&with_logs, &mut outcomes);
    add_witness_logs(terms, &mut outcomes);
    (outcomes, added)
}

/// Judges each session alone, against the witness's logs in the terms and those among the evidence.
///
/// Only reading shows which files are such logs. Their names nearly always tell, and if not, all is read again.
fn judge_alone<'t>(
    terms: &'t Terms,
    paths: &[PathBuf],
    verify: impl Fn(&Terms) -> Vec<Outcome>,
) -> (Cow<'t, Terms>, Vec<Outcome>) {
    let judge_with = |segments: &[PathBuf]| {
        let mut terms = witness::with_segments(terms, segments);
        // A shared state bears on every session, and the server's copy of one has no summary here.
        if terms.witness.is_some() && terms.live.is_none() && !shares_state(&terms) {
            terms.to_mut().first_reading = Some(Arc::default());
        }
        let outcomes = verify(&terms);
        (terms, outcomes)
    };
    let expected = witness::expected_inside(terms, paths);
    let judged = judge_with(&expected);
    let found = witness::inside(terms, &judged.1);
    if found == expected {
        return judged;
    }
    drop(judged);
    judge_with(&found)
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
    let unrecorded = if shares_state(terms) { scope::unrecorded(&outcomes) } else { Unrecorded::default() };
    let believed = outcomes.iter_mut().enumerate().filter(|(_, outcome)| is_believed(outcome));
    let (summarised, summaries): (Vec<_>, Vec<_>) = believed
        .filter_map(|(index, outcome)| Some((index, outcome.summary.take()?.redacted(outcome.judgement.is_redacted()))))
        .unzip();
    // A witness's probes and the sessions that a record lacks bear on a shared state even where there is only one session.
    let bears_on_one = (log.is_some() && shares_state(terms)) || unrecorded != Unrecorded::default();
    if summaries.len() < if bears_on_one { 1 } else { 2 } && record.is_none() {
        return outcomes;
    }
    let first_reading = identities(&outcomes);
    // A session that nobody vouches for is in no summary of the period's, and may still be a copy of one that is.
    let unbelieved = outcomes.iter().filter(|outcome| outcome.summary.is_some());
    terms.first_reading.iter().for_each(|kept| unbelieved.clone().for_each(|outcome| kept.forget(&outcome.path)));
    let paths: Vec<_> = summarised.into_iter().map(|index| std::mem::take(&mut outcomes[index].path)).collect();
    drop(outcomes);
    let period = Arc::new(Period::new(summaries, &terms.policy, log, record, unrecorded));
    if let Some((kept, log)) = terms.first_reading.as_deref().zip(log) {
        let affected = paths.par_iter().enumerate().filter(|(given, _)| period.bears_on(*given, &terms.policy, log));
        affected.for_each(|(_, path)| kept.forget(path));
    }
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

fn shares_state(terms: &Terms) -> bool {
    terms.policy.every_state().any(|state| state.shared)
}

/// The head or the digest of all that is believed, but for a witness's segments, which are read once and may grow.
fn identities(outcomes: &[Outcome]) -> Vec<Option<Digest>> {
    let believed = outcomes.iter().filter(|outcome| is_believed(outcome) && outcome.segment.is_none());
    believed.map(|outcome| outcome.sha256.or(outcome.bundle.as_ref().map(|facts| facts.head))).collect()
}
