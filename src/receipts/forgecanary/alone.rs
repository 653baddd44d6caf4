//! What a receipt can show by itself. Every stored boolean is derived again and must agree.

use std::collections::HashSet;

use serde_json::json;

use super::codes::{ARGUMENTS, CONTRADICTION, STATE};
use super::receipt::{CanaryDecision, CanaryJob, CanaryReceipt, DecisionStatus};
use super::stock::{ACTIVATE, ADAPTER, SCOPE};
use crate::finding::{Check, Finding, Judgement};
use crate::receipts::shape::{Hex, all_differ, time_in_id, unless};

const TEST_MODEL: &str = "forgecanary-local/forgecanary-deterministic";

pub fn check(receipt: &CanaryReceipt, judgement: &mut Judgement) {
    judgement.ran(Check::Integrity, contradictions(receipt));
    judgement.ran(Check::Integrity, receipt.jobs.iter().flat_map(|job| job_contradictions(receipt, job)));
    let mut previous = None;
    for (number, decision) in (1..).zip(&receipt.approval_history) {
        let subject = format!("decision {number}");
        judgement.ran(Check::Values, arguments(receipt, decision, &subject));
        judgement.ran(Check::State, state(decision, previous, &subject));
        previous = Some(decision);
    }
    warn(receipt, judgement);
}

fn contradictions(receipt: &CanaryReceipt) -> Vec<Finding> {
    let CanaryReceipt { schema, jobs, approval_history: history, .. } = receipt;
    let (outcome, verdict) = match receipt.approval.status {
        DecisionStatus::Allowed => ("approved_and_verified", "safe_to_ship"),
        DecisionStatus::Denied => ("denied_zero_mutation", "denied_zero_mutation"),
    };
    let times = history.iter().map(|decision| decision.decision_at).chain([receipt.created_at]);
    let sessions: HashSet<_> = receipt.session_ids.iter().collect();
    let in_its_session = |decision: &CanaryDecision| {
        sessions.contains(&decision.session_id)
            && receipt.parent_run_id.as_ref().is_none_or(|session| *session == decision.session_id)
    };
    unless(
        &CONTRADICTION,
        "the receipt",
        [
            (receipt.outcome == outcome, "has an outcome that its decision does not lead to"),
            (
                receipt.final_verdict.as_ref().is_none_or(|own| own == verdict),
                "has a finalVerdict that its decision does not lead to",
            ),
            (schema.equal == (schema.v1_hash == schema.v2_hash), "has a schema.equal that the two hashes contradict"),
            (history.last() == Some(&receipt.approval), "has a history that does not end with its approval"),
            (
                history.iter().rev().skip(1).all(|earlier| earlier.status == DecisionStatus::Denied),
                "has a decision after an allow",
            ),
            (all_differ(history.iter().map(|decision| &decision.tool_call_id)), "has two decisions on one call"),
            (times.is_sorted(), "has decisions out of order, or after createdAt"),
            (history.iter().all(in_its_session), "has a decision outside its session"),
            (
                jobs.iter().any(|job| !job.candidate_passed),
                "has no job that the candidate failed, so nothing called for a repair",
            ),
            (all_differ(jobs.iter().map(|job| &job.order_id)), "has two jobs for one order"),
            (all_differ(jobs.iter().flat_map(CanaryJob::turns).flatten()), "gives one turn to two replays"),
        ],
    )
}

fn job_contradictions(receipt: &CanaryReceipt, job: &CanaryJob) -> Vec<Finding> {
    let later = receipt.parent_run_id.is_some();
    let right_lot =
        |lot: &Option<String>| lot.is_some() && (job.expected_lot_id.is_none() || *lot == job.expected_lot_id);
    let repaired = job.repaired_passed == Some(true)
        && right_lot(&job.repaired_lot_id)
        && (!later || job.repaired_protocol_equal == Some(true) && job.repaired_turn_id.is_some());
    let untouched = job.repaired_passed.or(job.repaired_protocol_equal).is_none()
        && job.repaired_lot_id.is_none()
        && job.repaired_turn_id.is_none();
    let id = later.then(|| format!("{}:{}", receipt.case_id, job.order_id));
    unless(
        &CONTRADICTION,
        &format!("job {:.64}", job.order_id),
        [
            (job.replay_job_id == id, "has a replayJobId that is not its case and order"),
            (!job.candidate_passed || right_lot(&job.candidate_lot_id), "passes without the expected lot"),
            (!receipt.is_approved() || repaired, "was not shown to be repaired, yet the receipt is approved"),
            (receipt.is_approved() || untouched, "has a repaired result, yet the repair was denied"),
        ],
    )
}

fn arguments(receipt: &CanaryReceipt, decision: &CanaryDecision, subject: &str) -> Vec<Finding> {
    let (schema, evidence) = (&receipt.schema.v2_hash, decision.evidence_hash());
    let expected = json!({
        "adapter_id": ADAPTER, "scope": SCOPE, "candidate_schema_hash": schema, "evidence_receipt_hash": evidence,
        "expected_current_state_hash": decision.adapter_state_hash_before,
    });
    let agrees = |stated: &Option<Hex>, derived: &str| stated.as_ref().is_none_or(|stated| **stated == *derived);
    unless(
        &ARGUMENTS,
        subject,
        [
            (decision.tool_name == ACTIVATE, "is on another tool"),
            (
                decision.arguments == expected,
                "is on other arguments than the adapter, its scope, and the receipt's schema and state",
            ),
            (
                agrees(&decision.expected_arguments_hash, &Hex::of_canonical(&decision.arguments)),
                "has an expectedArgumentsHash that is not its arguments'",
            ),
            (agrees(&decision.reviewed_schema_hash, schema), "reviewed another schema than the candidate's"),
            (agrees(&decision.reviewed_evidence_hash, evidence), "reviewed other evidence than its call names"),
        ],
    )
}

fn state(decision: &CanaryDecision, previous: Option<&CanaryDecision>, subject: &str) -> Vec<Finding> {
    let allowed = decision.status == DecisionStatus::Allowed;
    let adapter_changed = decision.adapter_state_hash_before != decision.adapter_state_hash_after;
    let continues = previous.is_none_or(|previous| {
        previous.adapter_state_hash_after == decision.adapter_state_hash_before
            && previous.candidate_state_hash_after == decision.candidate_state_hash_before
    });
    let stored = (decision.zero_mutation, decision.scoped_mutation);
    unless(
        &STATE,
        subject,
        [
            (allowed || !adapter_changed, "is a denial, yet the adapter's state changed"),
            (!allowed || adapter_changed, "is an allow, yet the adapter's state did not change"),
            (
                decision.candidate_state_hash_before == decision.candidate_state_hash_after,
                "changed the candidate's state",
            ),
            (
                stored == ((!allowed).then_some(true), allowed.then_some(true)),
                "does not claim the one proof that its status needs",
            ),
            (continues, "does not start from the state that the one before it left"),
        ],
    )
}

/// What ForgeCanary allows and a reader should still know.
fn warn(receipt: &CanaryReceipt, judgement: &mut Judgement) {
    if receipt.is_approved() && !receipt.schema.equal {
        judgement.note("Warning: it is safe_to_ship although the two servers' schemas differ.");
    }
    if receipt.is_approved() && receipt.jobs.iter().any(|job| !job.protocol_equal) {
        judgement.note("Warning: it is safe_to_ship although protocolEqual is false for some job.");
    }
    let turns = |phase: usize| receipt.jobs.iter().filter_map(move |job| time_in_id(job.turns()[phase]?));
    let decisions = receipt.approval_history.iter().map(|decision| decision.decision_at);
    if !turns(0).chain(turns(1)).chain(decisions).chain(turns(2)).chain([receipt.created_at]).is_sorted() {
        judgement
            .note("Warning: the times in its turn ids are out of order with its own. Two clocks may explain that.");
    }
    if receipt.model == TEST_MODEL {
        judgement.note("Warning: it was made with ForgeCanary's scripted test model.");
    }
}
