//! The findings that a followed bundle has gained.

use std::time::Instant;

use super::slot::ReportedFindings;
use crate::checks::approvals::{MAY_HAVE_REPEATED, MAY_HAVE_RUN};
use crate::checks::code_mode::EXEC_MAY_HAVE_WRITTEN;
use crate::checks::completeness::NO_TURNS;
use crate::checks::witness::codes::NOT_COVERED;
use crate::error::Result;
use crate::finding::{Code, Finding, Verdict};
use crate::json::Digest;
use crate::record::folder::{BundleSummary, Store};
use crate::verify::{self, Examined, Terms};

/// Judging reads the whole bundle, so one that keeps growing is judged for at most this share of the time.
const SHARE_OF_TIME: u32 = 10;

static SETTLED_BY_A_WITNESS: [&Code; 4] = [&EXEC_MAY_HAVE_WRITTEN, &MAY_HAVE_RUN, &MAY_HAVE_REPEATED, &NOT_COVERED];

/// Judges the bundle, and gives what is now told, with the findings that `earlier` lacks.
pub fn judge(
    terms: &Terms,
    store: &Store,
    session: &str,
    summary: &BundleSummary,
    earlier: &ReportedFindings,
) -> Result<(ReportedFindings, Vec<Finding>)> {
    let start = Instant::now();
    // A later version is judged when it has been admitted.
    let Some(latest) = store.open(session)?.filter(|latest| latest.stamp == summary.bundle.stamp) else {
        return Ok((earlier.clone(), Vec::new()));
    };
    let Examined { mut outcome, intact } = verify::examine(terms, "", &latest.file, None, None, |_| Ok(()));
    let is_witnessed = intact.is_some_and(|(_, trail)| trail.names_a_witness());
    terms.accept(&mut outcome);
    // What a turn under way leaves unproven is no news yet.
    let is_under_way = |id: &String| summary.open_turns.iter().any(|turn| turn.id == *id && !turn.may_reopen);
    let is_settled = |finding: &&Finding| {
        finding.code.status == Verdict::Fail || !(finding.turn.iter().any(is_under_way) || finding.code == &NO_TURNS)
    };
    let standing = outcome.judgement.findings().iter().filter(|finding| finding.acceptance().is_none());
    let found: Vec<_> = standing.filter(is_settled).collect();
    let findings = identities(&found);
    let known: foldhash::HashSet<_> = earlier.findings.iter().collect();
    let new = found.into_iter().zip(&findings).filter(|(_, identity)| !known.contains(identity));
    let new = new.map(|(finding, _)| as_told(finding, is_witnessed)).collect();
    let not_before = Some(start + start.elapsed() * SHARE_OF_TIME);
    Ok((ReportedFindings { findings, sha256: Some(summary.bundle.sha256), not_before }, new))
}

/// A recorder does not read the witness's log, so it says where that log has the last word.
fn as_told(finding: &Finding, is_witnessed: bool) -> Finding {
    let mut told = finding.clone();
    if is_witnessed && SETTLED_BY_A_WITNESS.contains(&finding.code) {
        told.message += " (the session went through a witness, so `proofmark verify --witness DIR` can settle this)";
    }
    told
}

/// Entry numbers are left out, since a turn that is restated gets a new one.
fn identities(findings: &[&Finding]) -> Vec<Digest> {
    let mut alike = foldhash::HashMap::<_, usize>::default();
    let identity = |finding: &&Finding| {
        let words = format!("{:?}", (finding.code.name, &finding.turn, &finding.tool, &finding.message));
        let count = alike.entry(Digest::of(&words)).or_default();
        *count += 1;
        Digest::of(format!("{count}{words}"))
    };
    findings.iter().map(identity).collect()
}
