//! Who signed, for those who ask: lists of writes, reviews, and `decide` before it posts.

use foldhash::HashMap;
use jiff::Timestamp;

use super::served::{SessionSignatures, SoundSignature};
use super::signatures::{decision_on, last_words, named};
use super::statement::{Decision, Statement, call_key};
use crate::checks::Catalog;
use crate::finding::Judgement;
use crate::policy::{Access, Policy};
use crate::trail::{Attempt, StepId, Trail};
use crate::trust::{self, PublicKey, Purpose};

/// By decision, who signed for it as it was made: their name in the policy, or else their key.
pub fn signers(trail: &Trail, policy: &Policy, now: Timestamp) -> HashMap<StepId, Vec<String>> {
    let served = SessionSignatures::of(trail, policy, now, &mut Judgement::default());
    let names = |attempt: &Attempt| {
        let name =
            |key: PublicKey, time| policy.approvers.name_of(key, time).map_or_else(|| key.to_string(), String::from);
        let names: Vec<_> = agreeing(&served, attempt).map(|word| name(word.key, word.judged_at)).collect();
        attempt.decision.filter(|_| !names.is_empty()).map(|decision| (decision, names))
    };
    trail.attempts.iter().filter_map(names).collect()
}

/// The decisions that one of the policy's approvers signed for as they were made.
pub fn signed_by_approver(trail: &Trail, policy: &Policy, now: Timestamp) -> Vec<StepId> {
    let served = SessionSignatures::of(trail, policy, now, &mut Judgement::default());
    let is_signed = |attempt: &&Attempt| named(agreeing(&served, attempt), &policy.approvers).next().is_some();
    trail.attempts.iter().filter(is_signed).filter_map(|attempt| attempt.decision).collect()
}

fn agreeing<'s>(
    served: &'s SessionSignatures,
    attempt: &Attempt,
) -> impl Iterator<Item = &'s SoundSignature> + use<'s> {
    let decision = decision_on(attempt);
    last_words(served.serving(attempt)).filter(move |word| word.statement.decision == decision)
}

/// Every key that signed a decision on this call. `None` if some signature cannot be read, and so could be anyone's.
pub fn signers_of(trail: &Trail, policy: &Policy, attempt: &Attempt) -> Option<Vec<PublicKey>> {
    let given = policy.approvers.delivered.of(trail.session.as_deref()).iter().map(Some);
    let mut keys = Vec::new();
    for signed in trail.signed_decisions().map(|(_, signed)| signed).chain(given) {
        let signed = signed?;
        let key = trust::signer_of(&signed.signature, Purpose::Approval, signed.statement.as_bytes()).ok()?;
        keys.extend((Statement::parse(&signed.statement).ok()?.call_key() == call_key(trail, attempt)).then_some(key));
    }
    Some(keys)
}

/// What the first of these waiting calls would lack if `approver` allowed them now, in words.
pub fn still_needed(
    trail: &Trail,
    policy: &Policy,
    waiting: &[Attempt],
    approver: PublicKey,
    now: Timestamp,
) -> Option<String> {
    let (approvers, catalog) = (&policy.approvers, Catalog::new(trail, policy));
    let served = SessionSignatures::of(trail, policy, now, &mut Judgement::default());
    waiting.iter().find_map(|attempt| {
        let tool = &trail[attempt.tool];
        let is_required =
            approvers.names(tool) || (approvers.requires(tool) && catalog.access(attempt) != Access::Read);
        let others = named(last_words(served.unserving(attempt)), approvers);
        let others = others.filter(|(word, _)| word.key != approver && word.statement.decision == Decision::Allow);
        let names: Vec<_> = others.map(|(_, name)| name).chain(approvers.name_of(approver, now)).collect();
        let needed = approvers.shortfall(tool, &names).filter(|_| is_required)?;
        let has = if names.is_empty() { "none".to_owned() } else { format!("only that of {}", names.join(", ")) };
        Some(format!("{tool} needs {needed}, and would have {has}"))
    })
}
