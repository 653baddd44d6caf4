//! The sandbox's run of the repaired corpus: the three artifacts that it is given, and its record.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::canonical;
use super::codes::{MALFORMED, OTHER_CANDIDATE, UNVERIFIED_PROPOSAL};
use super::inputs::{Corpus, Verification};
use crate::finding::Finding;
use crate::json::Json;
use crate::receipts::shape::{Checked, Hex, require, sole, typed, unless};

pub const VERIFIED: &str = "VERIFIED_IN_DAYTONA";
const UPLOADS: &str = "/opt/tf/uploads/";

/// Each role and its file's name, in the order of the command's arguments.
const ARTIFACTS: [(&str, &str); 3] = [
    ("verifier", "candidate-verifier.cjs"),
    ("payload", "candidate-payload.json"),
    ("manifest", "candidate-command-manifest.json"),
];

/// Of the project's `change-proposal-v2.schema.json`, which its harness pins.
const PROPOSAL_SCHEMA_SHA256: &str = "5fd077e8c615c586d6e24db7eb7760ffb147516772108734df6f352560df84b0";

/// Of the newest verifier that the project is known to have published.
pub const VERIFIER_SHA256: &str = "9f6e987983ba55ea64fb4e3fb710ea0303dea75b14232a6427a1e334c19abb8c";

pub fn command() -> String {
    format!("node {}", ARTIFACTS.map(|(_, name)| format!("{UPLOADS}{name}")).join(" "))
}

/// The arguments that `exec` must have: under the rules of Run 004, and under the current ones.
pub fn exec_arguments() -> [Value; 2] {
    [json!({"command": command()}), json!({"command": command(), "intent": "Run candidate verification"})]
}

fn bundle_hash(candidate: &Corpus) -> Hex {
    let mut bytes = b"candidate-bundle/v1\0".to_vec();
    for text in candidate.iter().flat_map(<[_; 2]>::from) {
        bytes.extend((text.len() as u64).to_be_bytes());
        bytes.extend(text.bytes());
    }
    Hex::of(bytes)
}

fn payload(candidate: &Corpus) -> String {
    let files = candidate.iter().map(|(path, text)| json!({"path": path, "data_base64": BASE64_STANDARD.encode(text)}));
    canonical::text_of(&json!({"schema": "candidate_payload/v1", "files": files.collect::<Value>()}))
}

/// The command manifest that binds the other two artifacts, under each version of the rules.
fn command_manifests(
    corpus: &str,
    verification: &Verification,
    verifier: &str,
    bundle: &str,
    payload: &str,
) -> [String; 2] {
    exec_arguments().map(|arguments| {
        let mut transport = json!({
            "type": "trueforge_file_parts/v2", "payload_artifact_sha256": payload,
            "exec_arguments_sha256": Hex::of(canonical::text_of(&arguments)),
        });
        for (role, name) in ARTIFACTS {
            transport[format!("{role}_file_name")] = name.into();
            transport[format!("{role}_path")] = format!("{UPLOADS}{name}").into();
        }
        canonical::text_of(&json!({
            "schema": "candidate_verification_command/v2", "change_proposal_schema_sha256": PROPOSAL_SCHEMA_SHA256,
            "corpus_manifest_sha256": corpus, "verifier_sha256": verifier, "payload_bundle_sha256": bundle,
            "verification": verification, "irreversible_actions_allowed": false, "transport": transport,
        }))
    })
}

/// The harness's record of the run.
#[derive(Deserialize)]
pub struct HarnessRecord {
    schema: String,
    pub session_id: String,
    pub command_manifest_sha256: Hex,
    pub verifier_sha256: Hex,
    payload_bundle_sha256: Hex,
    outbound_artifacts: Vec<SentFile>,
    sandbox_ids: Vec<String>,
    /// The verifier's exit code. The rules of Run 004 do not record it.
    #[serde(default = "unrecorded_success")]
    sandbox_exec_exit_code: Option<i64>,
    pub result: Option<VerifierOutput>,
    cleanup: Cleanup,
    status: String,
    failure_reasons: Vec<String>,
}

fn unrecorded_success() -> Option<i64> {
    Some(0)
}

#[derive(Deserialize)]
struct SentFile {
    role: String,
    intended_sandbox_path: String,
    sha256: Hex,
    size_bytes: usize,
}

/// What the verifier printed.
#[derive(Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub struct VerifierOutput {
    schema: String,
    command_manifest_sha256: Hex,
    verifier_sha256: Hex,
    payload_bundle_sha256: Hex,
    /// The candidate's. The verifier exits 0 even when this is not 0.
    exit_code: i64,
    pub stdout_sha256: Hex,
    stdout_length: u64,
    stderr_sha256: Hex,
    stderr_length: u64,
}

#[derive(Deserialize)]
struct Cleanup {
    attempted_ids: Vec<String>,
    confirmed_absent_ids: Vec<String>,
    unconfirmed_ids: Vec<String>,
}

impl HarnessRecord {
    pub fn read(root: Json<'_>) -> Checked<Self> {
        let record: Self = typed(root, &MALFORMED, "the sandbox's record")?;
        require(
            record.schema == "candidate_verification_evidence/v1",
            &MALFORMED,
            "the sandbox's record has another schema",
        )?;
        Ok(record)
    }

    /// Why the run was not verified, derived from the record's fields whatever its status says.
    pub fn reasons(&self) -> Vec<Finding> {
        let Self { sandbox_ids: ids, cleanup, .. } = self;
        let is_daytona = |id: &String| {
            id.starts_with("v1:daytona:") && id.len() <= 512 && !id.contains(['\0', '\r', '\n', '*', '?'])
        };
        let cleaned =
            cleanup.attempted_ids == *ids && cleanup.confirmed_absent_ids == *ids && cleanup.unconfirmed_ids.is_empty();
        let printed = |holds: &dyn Fn(&VerifierOutput) -> bool| self.result.as_ref().is_none_or(holds);
        let same_artifacts = printed(&|result| {
            result.verifier_sha256 == self.verifier_sha256
                && result.command_manifest_sha256 == self.command_manifest_sha256
                && result.payload_bundle_sha256 == self.payload_bundle_sha256
        });
        unless(
            &UNVERIFIED_PROPOSAL,
            "the sandbox's record",
            [
                (
                    self.status == VERIFIED && self.failure_reasons.is_empty(),
                    "says itself that the run was not verified",
                ),
                (sole(ids).is_some_and(is_daytona), "does not name exactly one Daytona sandbox"),
                (self.sandbox_exec_exit_code == Some(0), "does not show the verifier exiting 0"),
                (
                    self.result.as_ref().is_some_and(|result| result.schema == "candidate_verification_result/v1"),
                    "has no result",
                ),
                (same_artifacts, "has a result for other artifacts than were sent"),
                (printed(&|result| result.exit_code == 0), "does not show the candidate exiting 0"),
                (
                    printed(&|result| result.stderr_length == 0 && result.stderr_sha256 == Hex::of("")),
                    "shows the candidate writing to stderr",
                ),
                (cleaned, "does not confirm that the sandbox was removed"),
            ],
        )
    }

    /// Rebuilds the payload and the command manifest from `candidate`, the corpus with the repair made.
    pub fn other_artifacts(
        &self,
        candidate: &Corpus,
        corpus_manifest: &str,
        verification: &Verification,
    ) -> Vec<Finding> {
        let (bundle, payload) = (bundle_hash(candidate), payload(candidate));
        let manifests =
            command_manifests(corpus_manifest, verification, &self.verifier_sha256, &bundle, &Hex::of(&payload));
        let manifest = manifests.iter().find(|manifest| Hex::of(manifest) == self.command_manifest_sha256);
        let [verifier_sent, payload_sent, manifest_sent] = ARTIFACTS.map(|(role, name)| {
            sole(self.outbound_artifacts.iter().filter(|sent| sent.role == role))
                .filter(|sent| sent.intended_sandbox_path == format!("{UPLOADS}{name}"))
        });
        let is = |sent: Option<&SentFile>, text: &str| {
            sent.is_some_and(|sent| sent.sha256 == Hex::of(text) && sent.size_bytes == text.len())
        };
        unless(
            &OTHER_CANDIDATE,
            "the sandbox",
            [
                (self.outbound_artifacts.len() == ARTIFACTS.len(), "was not given exactly three artifacts"),
                (
                    verifier_sent.is_some_and(|sent| sent.sha256 == self.verifier_sha256),
                    "was not given the verifier that its record names",
                ),
                (
                    self.payload_bundle_sha256 == bundle && is(payload_sent, &payload),
                    "was not given the corpus with this repair",
                ),
                (
                    manifest.is_some_and(|text| is(manifest_sent, text)),
                    "was not given the command manifest for this corpus and repair",
                ),
            ],
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn artifacts_have_the_projects_hashes() {
        let files = Corpus::from([("a.txt".into(), "hi\n".into()), ("d/b.txt".into(), "yo".into())]);
        assert_eq!(&*bundle_hash(&files), "91d8d932d1b6551437bd8a3e524c58033dd5816c5a46225270a2d6752ee3872d");
        assert_eq!(&*Hex::of(payload(&files)), "3839156dfaa8669cfc827dfca028fff09cc8aec9ba99ebd8ef7a592314eaa6b6");
        let manifests = command_manifests(
            "914b22f52a9d7d8ce382458caa3915cc47841ccfd153f72f314107c55be08fb6",
            &serde_json::from_value(json!({"argv": ["node", "release.mjs"], "timeout_ms": 5000})).unwrap(),
            VERIFIER_SHA256,
            "6356076b1e90efbb19e61dbc1d8b4651986371befb205379ccbfdf3533331da2",
            "3a437734b481fd1feb5c2f023b91c6d073f56f38b12198bfdd78593246ed02d8",
        );
        assert_eq!(
            manifests.map(|manifest| Hex::of(manifest).to_string()),
            [
                "f133a648bb1ee15126994b56d0ea7470c763417aac82074822f05beb1de31562",
                "40ccde361c54cce4177360299ec410b5c5ef10e404e66e57d05cd770224dd8ba"
            ]
        );
    }
}
