//! The receipt's members, in both of the shapes that call themselves version 1.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::codes::MALFORMED;
use crate::json::Json;
use crate::receipts::shape::{Checked, Hex, require, typed};

/// The members that may be null but not absent, and those that the earlier shape lacks.
const NULLABLE_IN_JOB: [&str; 4] = ["repairedPassed", "expectedLotId", "candidateLotId", "repairedLotId"];
const LATER: [&str; 5] = ["savedAgentId", "parentRunId", "baselineVersion", "candidateVersion", "finalVerdict"];
const LATER_IN_JOB: [&str; 5] =
    ["replayJobId", "baselineTurnId", "candidateTurnId", "repairedTurnId", "repairedProtocolEqual"];
const LATER_IN_DECISION: [&str; 3] = ["reviewedEvidenceHash", "reviewedSchemaHash", "expectedArgumentsHash"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "labels are read only to check their types")]
pub struct CanaryReceipt {
    version: u64,
    pub case_id: String,
    pub outcome: String,
    pub created_at: Timestamp,
    pub model: String,
    trueforge_base_url: String,
    saved_agent_id: Option<String>,
    /// The session. `None` in the earlier shape.
    pub parent_run_id: Option<String>,
    baseline_version: Option<String>,
    candidate_version: Option<String>,
    pub final_verdict: Option<String>,
    pub session_ids: Vec<String>,
    pub schema: SchemaHashes,
    pub jobs: Vec<CanaryJob>,
    pub approval: CanaryDecision,
    pub approval_history: Vec<CanaryDecision>,
    receipt_hash: Hex,
}

#[derive(Deserialize, serde::Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SchemaHashes {
    pub v1_hash: Hex,
    pub v2_hash: Hex,
    pub equal: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CanaryJob {
    pub replay_job_id: Option<String>,
    pub order_id: String,
    pub baseline_turn_id: Option<String>,
    pub candidate_turn_id: Option<String>,
    pub repaired_turn_id: Option<String>,
    pub protocol_equal: bool,
    pub repaired_protocol_equal: Option<bool>,
    pub candidate_passed: bool,
    pub repaired_passed: Option<bool>,
    pub expected_lot_id: Option<String>,
    pub candidate_lot_id: Option<String>,
    pub repaired_lot_id: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CanaryDecision {
    pub status: DecisionStatus,
    pub session_id: String,
    pub thread_id: String,
    pub tool_call_id: String,
    pub tool_name: String,
    pub arguments: Value,
    pub adapter_state_hash_before: Hex,
    pub candidate_state_hash_before: Hex,
    pub reviewed_evidence_hash: Option<Hex>,
    pub reviewed_schema_hash: Option<Hex>,
    pub expected_arguments_hash: Option<Hex>,
    pub adapter_state_hash_after: Hex,
    pub candidate_state_hash_after: Hex,
    pub zero_mutation: Option<bool>,
    pub scoped_mutation: Option<bool>,
    pub decision_at: Timestamp,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum DecisionStatus {
    Denied,
    Allowed,
}

impl CanaryReceipt {
    pub fn read(root: Json<'_>) -> Checked<Self> {
        let receipt: Self = typed(root, &MALFORMED, "the receipt")?;
        require(receipt.version == 1, &MALFORMED, "its version is not 1")?;
        let later = root.get("parentRunId").is_some();
        let members = |holder: Json<'_>, keys: &[&str], wanted: bool, nullable: bool| {
            keys.iter().try_for_each(|key| {
                let present = holder.get(key).is_some_and(|value| nullable || !wanted || !value.is_null());
                let problem = if wanted { "is missing" } else { "is present, but parentRunId is missing" };
                require(present == wanted, &MALFORMED, format_args!("{key} {problem}"))
            })
        };
        members(root, &LATER, later, false)?;
        for job in root.list("jobs") {
            members(job, &NULLABLE_IN_JOB, true, true)?;
            members(job, &LATER_IN_JOB, later, true)?;
        }
        root.list("approvalHistory").try_for_each(|decision| members(decision, &LATER_IN_DECISION, later, false))?;
        Ok(receipt)
    }

    pub fn is_approved(&self) -> bool {
        self.approval.status == DecisionStatus::Allowed
    }
}

impl CanaryJob {
    /// The baseline's, the candidate's and the repaired candidate's.
    pub fn turns(&self) -> [Option<&str>; 3] {
        [&self.baseline_turn_id, &self.candidate_turn_id, &self.repaired_turn_id].map(Option::as_deref)
    }
}

impl CanaryDecision {
    /// The hash of the replays' results that the call was made for.
    pub fn evidence_hash(&self) -> &str {
        self.arguments["evidence_receipt_hash"].as_str().unwrap_or_default()
    }
}
