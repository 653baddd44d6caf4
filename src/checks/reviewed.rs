//! Matching reviewers' signed acceptances to findings.
//!
//! An acceptance names a finding by its basis: a digest of its code, its tool and the chain's hash at each entry
//! that it rests on. Extending or redacting a bundle changes none of those, and whatever happens later has others.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::case::ENTRIES_NAMED;
use super::in_scope;
use super::records::{signed_by_approver, signers_of};
use super::state::{CHANGED_ACROSS_DENIAL, CHANGED_BY_OTHER_TOOL};
use crate::acceptance::Acceptance;
use crate::finding::{Check, Finding, Judgement};
use crate::json::Digest;
use crate::policy::{Policy, SignedAcceptance};
use crate::trail::{Attempt, StepId, StepKind, Trail};
use crate::trust::{PublicKey, Trust};

/// Gives each finding its basis. `chain` is the hash of each entry of the bundle that they are about.
pub fn bind(chain: &[Digest], judgement: &mut Judgement) {
    if let Some(head) = chain.last() {
        judgement.bind(|finding| basis(chain, *head, finding));
    }
}

fn basis(chain: &[Digest], head: Digest, finding: &Finding) -> Option<Digest> {
    // A live server can go on changing with nothing new in the bundle.
    if finding.code.check == Check::Live && finding.entries.is_empty() {
        return None;
    }
    let hashes: Vec<_> = finding.entries.iter().map(|entry| chain.get(*entry as usize)).collect::<Option<_>>()?;
    // With no entries, or a list that may have been cut short, it is about the bundle as it now stands.
    let whole = (hashes.is_empty() || hashes.len() >= ENTRIES_NAMED).then_some((head, &finding.message));
    let identity = (finding.code.name, &finding.tool, hashes, whole, finding.basis());
    serde_json::to_string(&identity).ok().map(Digest::of)
}

/// The signed acceptances, held against one judgement's findings.
pub struct Reviews<'r> {
    policy: &'r Policy,
    trail: Option<&'r Trail>,
    now: Timestamp,
    /// How many findings have each basis.
    counts: HashMap<Digest, usize>,
    /// Why an acceptance that names one of these findings does not count.
    pub refusals: Vec<String>,
}

impl<'r> Reviews<'r> {
    pub fn new(policy: &'r Policy, trail: Option<&'r Trail>, now: Timestamp, judgement: &Judgement) -> Self {
        let mut counts = HashMap::default();
        judgement.findings().iter().filter_map(Finding::basis).for_each(|basis| *counts.entry(basis).or_default() += 1);
        Self { policy, trail, now, counts, refusals: Vec::new() }
    }

    pub fn acceptance_of(&mut self, finding: &Finding) -> Option<Arc<Acceptance>> {
        let (reviewers, basis) = (&self.policy.reviewers, finding.basis()?);
        // The wording may change between releases, so it is compared only to tell two findings apart.
        let has_twin = self.counts.get(&basis) > Some(&1);
        let names_it = |signed: &&SignedAcceptance| {
            signed.statement.code == finding.code.name
                && (!has_twin || Digest::of(&finding.message).is_spelt(&signed.statement.message_sha256))
        };
        for signed in reviewers.of_basis(basis).filter(names_it) {
            match reviewers.refusal(signed, self.now).or_else(|| self.conflict_of_interest(finding, signed)) {
                Some(why) => self.refusals.push(format!("An acceptance of {} {why}.", finding.code.name)),
                None => return Some(Arc::clone(&signed.acceptance)),
            }
        }
        None
    }

    /// Under `independent`, why the reviewer is not shown to differ from whoever decided on the finding's calls.
    fn conflict_of_interest(&self, finding: &Finding, signed: &SignedAcceptance) -> Option<String> {
        if !self.policy.reviewers.independent {
            return None;
        }
        let reviewer = signed.acceptance.reviewer.as_deref().unwrap_or_default();
        let Some(trail) = self.trail else {
            let is_about_decision = [&CHANGED_ACROSS_DENIAL, &CHANGED_BY_OTHER_TOOL].contains(&finding.code);
            return is_about_decision.then(|| {
                format!("does not count: a set's finding does not show whose decision it is about, so it may have been {reviewer}'s")
            });
        };
        let unknown =
            || Some(format!("does not count: no named approver signed the decision, so it may have been {reviewer}'s"));
        // Nobody signs for a standing approval, under which a script's write has no attempt of its own.
        let mut by_script = trail.sightings.hidden.iter().filter(|call| call.standing.is_some());
        if by_script.any(|call| call.cause.call().is_some_and(|command| may_rest_on(finding, trail, command))) {
            return unknown();
        }
        let mut signed_decisions = HashSet::default();
        in_scope::each_policy(trail, self.policy, &mut Judgement::default(), |policy, _| {
            signed_decisions.extend(signed_by_approver(trail, policy, self.now));
        });
        for attempt in trail.attempts.iter().filter(|attempt| is_about(finding, trail, attempt)) {
            let is_decided = attempt.decision.is_some_and(|step| matches!(trail[step].kind, StepKind::Decision { .. }));
            if !is_decided && attempt.standing.is_none() {
                continue;
            }
            let Some(signers) = signers_of(trail, self.policy, attempt) else { return unknown() };
            if signers.iter().any(|key| *key == signed.key || self.is_listed_for(*key, reviewer)) {
                return Some(format!("does not count: {reviewer} decided on that call"));
            }
            // A signature that says otherwise, or came later, does not show who decided.
            if !attempt.decision.is_some_and(|decision| signed_decisions.contains(&decision)) {
                return unknown();
            }
        }
        None
    }

    /// Whether an approver's line gives `key` one of the reviewer's principals. A key that has retired is still theirs.
    fn is_listed_for(&self, key: PublicKey, reviewer: &str) -> bool {
        let mut lines = self.policy.layers().filter_map(|layer| layer.approvers.keys()).flat_map(Trust::keys);
        let is_theirs = |principal| reviewer.split(',').any(|own| own == principal);
        lines.any(|(principals, listed)| listed == key && principals.split(',').any(is_theirs))
    }
}

fn is_about(finding: &Finding, trail: &Trail, attempt: &Attempt) -> bool {
    std::iter::once(attempt.call).chain(attempt.response).any(|step| may_rest_on(finding, trail, step))
}

/// A full list of entries may have been cut short.
fn may_rest_on(finding: &Finding, trail: &Trail, step: StepId) -> bool {
    let named = finding.entries.len();
    finding.entries.binary_search(&trail[step].entry).map_or_else(|at| at == named && named >= ENTRIES_NAMED, |_| true)
}
