//! The acceptances that accepted nothing in a whole run: stale, mistyped or expired.

use std::fmt;
use std::sync::Arc;

use foldhash::HashSet;
use serde::Serialize;

use crate::acceptance::Acceptance;
use crate::finding::Finding;
use crate::verify::{Outcome, Terms};

/// An acceptance that accepted nothing. It changes no verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnusedAcceptance {
    /// Which one it is.
    pub acceptance: String,
    /// Why, as the rest of a sentence.
    pub why: String,
}

impl fmt::Display for UnusedAcceptance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "The {} {}.", self.acceptance, self.why)
    }
}

pub(super) fn unused(terms: &Terms, results: &[Outcome]) -> Vec<UnusedAcceptance> {
    let findings = results.iter().flat_map(|outcome| outcome.judgement.findings());
    let used: HashSet<*const Acceptance> = findings.filter_map(Finding::acceptance).map(std::ptr::from_ref).collect();
    let is_idle = |acceptance: &Arc<Acceptance>| !used.contains(&Arc::as_ptr(acceptance));
    let unmatched = || "matched nothing that it could accept".to_owned();
    let tables = terms.policy.accept.iter().filter(|rule| is_idle(&rule.acceptance)).map(|rule| UnusedAcceptance {
        acceptance: format!("policy's {rule}"),
        why: rule.acceptance.expiry(terms.now).unwrap_or_else(unmatched),
    });
    let reviewers = &terms.policy.reviewers;
    let files = reviewers.files().iter().filter_map(|file| {
        let why = match &file.signed {
            Ok(signed) if !is_idle(&signed.acceptance) => return None,
            Ok(signed) => reviewers.refusal(signed, terms.now).unwrap_or_else(unmatched),
            Err(why) => why.clone(),
        };
        Some(UnusedAcceptance { acceptance: format!("acceptance in {}", file.name), why })
    });
    tables.chain(files).collect()
}
