//! The acceptances that accepted nothing in a whole run: stale, mistyped or expired.

use std::fmt;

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
    let idle = terms.policy.accept.iter().filter(|rule| !used.contains(&std::sync::Arc::as_ptr(&rule.acceptance)));
    idle.map(|rule| {
        let why = match rule.acceptance.until.filter(|_| rule.acceptance.has_expired(terms.now)) {
            Some(until) => format!("expired on {}", until.strftime("%F")),
            None => "matched nothing that was left to accept".to_owned(),
        };
        UnusedAcceptance { acceptance: format!("policy's {rule}"), why }
    })
    .collect()
}
