//! Verifying sessions together, which takes a second reading where a rule looks across them.

use std::path::Path;
use std::sync::Arc;

use super::is_set;
use crate::checks::{Period, witness_log};
use crate::files;
use crate::finding::{Check, Verdict};
use crate::verify::{EvidenceKind, Outcome, Terms};

/// What the report calls files that are in no one folder.
const TOGETHER: &str = "(these files together)";

/// `verify` reads and judges all the evidence.
pub fn together(terms: &Terms, verify: impl Fn(&Terms) -> Vec<Outcome>) -> Vec<Outcome> {
    let mut outcomes = judge_sessions(terms, verify);
    add_witness_logs(&mut outcomes);
    outcomes
}

/// Adds an outcome for each witness's log, after that of its last segment.
fn add_witness_logs(outcomes: &mut Vec<Outcome>) {
    let believed = outcomes.iter().filter(|outcome| is_believed(outcome));
    let chains =
        witness_log::chains(believed.filter_map(|outcome| Some((&*outcome.path, outcome.segment.as_deref()?))));
    for chain in chains {
        let is_part = |outcome: &Outcome| outcome.segment.as_ref().is_some_and(|own| own.opening.log == chain.log);
        if let Some(last) = outcomes.iter().rposition(is_part) {
            let folder = files::folder_of(Path::new(&outcomes[last].path)).display().to_string();
            let (ids, judgement) = (vec![("log", chain.log)], chain.judgement);
            outcomes.insert(last + 1, Outcome { ids, judgement, ..Outcome::of(&folder, EvidenceKind::WitnessLog) });
        }
    }
}

fn judge_sessions(terms: &Terms, verify: impl Fn(&Terms) -> Vec<Outcome>) -> Vec<Outcome> {
    let mut outcomes = verify(terms);
    let believed = outcomes.iter_mut().filter(|outcome| is_believed(outcome));
    let summaries: Vec<_> = believed.filter_map(|outcome| outcome.summary.take()).collect();
    if summaries.len() < 2 {
        return outcomes;
    }
    drop(outcomes);
    let period = Arc::new(Period::new(summaries, &terms.policy));
    let mut outcomes = verify(&Terms { period: Some(period.clone()), ..terms.clone() });
    if period.judgement.checks().is_empty() {
        return outcomes;
    }
    let is_one_set = outcomes.iter().position(is_set).is_some_and(|first| first + 1 == outcomes.len());
    if !is_one_set {
        outcomes.push(Outcome::of(TOGETHER, EvidenceKind::Set));
    }
    if let Some(set) = outcomes.last_mut() {
        set.judgement.merge(period.judgement.clone());
    }
    outcomes
}

/// Evidence that nobody vouches for may neither excuse nor accuse another session.
fn is_believed(outcome: &Outcome) -> bool {
    outcome.origin.is_some() && outcome.judgement.checks().get(&Check::Integrity) == Some(&Verdict::Pass)
}
