//! Made-up Integration Maintainer runs: a directory with its proposal, and the receipt of a failure.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::receipts::{Edit, list, report, sha256, summary};
use crate::support::home::Home;
use crate::support::http::Routes;
use crate::support::session::{Session, message, tool_call};

const SOURCE: &str = "const a = 1;\nexport const b = a - 1;\n";
const REPAIRED: &str = "const a = 1;\nexport const b = a + 1;\n";
const COMMAND: &str = "node /opt/tf/uploads/candidate-verifier.cjs /opt/tf/uploads/candidate-payload.json /opt/tf/uploads/candidate-command-manifest.json";
const SANDBOX: &str = "v1:daytona:box";

/// The project's canonical text, for values with ASCII keys.
fn text(value: &Value) -> String {
    proofmark::internals::json::canonical(value).unwrap() + "\n"
}

/// A run in the making. One file may be edited before it is hashed, so that every link still holds.
struct Run {
    home: Home,
    edit: (&'static str, Edit),
}

impl Run {
    fn edited(&self, name: &str, mut value: Value) -> Value {
        if name == self.edit.0 {
            self.edit.1(&mut value);
        }
        value
    }

    /// Writes a file, and gives its hash.
    fn put(&self, name: &str, value: Value) -> String {
        let text = text(&self.edited(name, value));
        self.home.write(&format!("run/{name}.json"), &text);
        sha256(text)
    }

    /// The hashes of the manifest and the prior, and the model's answer.
    fn inputs(&self) -> (String, String, Value) {
        self.home.write("run/corpus/b.mjs", SOURCE);
        let file = json!({"path": "b.mjs", "sha256": sha256(SOURCE), "size_bytes": SOURCE.len()});
        let manifest =
            json!({"schema": "judgment_corpus/v1", "corpus_id": "c", "files": [file], "verification": verification()});
        let manifest = self.put("corpus_manifest", manifest);
        let given = json!({
            "corpus_manifest_sha256": manifest, "instructions_sha256": sha256("i"), "caller_tool_descriptions_sha256": sha256("[]\n"),
            "runtime_tool_surface_sha256": sha256("s"), "runtime_tool_surface_manifest_sha256": sha256("m"),
        });
        let prior = json!({
            "schema": "prior_knowledge/v2", "known_conditions": [{"id": "K1", "name": "sign", "description": "A wrong sign."}],
            "what_the_agent_is_given": given, "run_identity": "Run 004", "frozen_at_utc": "2026-08-01T00:00:00Z",
        });
        let finding = json!({
            "condition": "sign", "why_it_matters": "b is 0", "confidence_basis": "read", "path": "b.mjs", "exact_bytes": "a - 1",
            "evidence": ["line 2"], "not_established": ["intent"], "novelty": "CONFIRMS_KNOWN", "known_condition_id": "K1",
            "repair": {"before_exact": "a - 1", "after_exact": "a + 1"},
        });
        let answer = self.edited("answer", json!({"schema": "judgment_response/v1", "findings": [finding]}));
        (manifest, self.put("PRIOR_KNOWLEDGE", prior), answer)
    }

    fn sandbox_record(corpus: &str) -> Value {
        let sized = |text: &str| [&(text.len() as u64).to_be_bytes(), text.as_bytes()].concat();
        let bundle = sha256([b"candidate-bundle/v1\0".to_vec(), sized("b.mjs"), sized(REPAIRED)].concat());
        let files = json!([{"path": "b.mjs", "data_base64": BASE64_STANDARD.encode(REPAIRED)}]);
        let payload = text(&json!({"schema": "candidate_payload/v1", "files": files}));
        let names = [
            ("manifest", "candidate-command-manifest.json"),
            ("payload", "candidate-payload.json"),
            ("verifier", "candidate-verifier.cjs"),
        ];
        let mut transport = json!({"type": "trueforge_file_parts/v2", "payload_artifact_sha256": sha256(&payload), "exec_arguments_sha256": sha256(text(&exec()))});
        for (role, name) in names {
            transport[format!("{role}_file_name")] = name.into();
            transport[format!("{role}_path")] = format!("/opt/tf/uploads/{name}").into();
        }
        let manifest = text(&json!({
            "schema": "candidate_verification_command/v2", "corpus_manifest_sha256": corpus, "verifier_sha256": sha256("verifier"),
            "change_proposal_schema_sha256": "5fd077e8c615c586d6e24db7eb7760ffb147516772108734df6f352560df84b0",
            "payload_bundle_sha256": bundle, "verification": verification(), "irreversible_actions_allowed": false, "transport": transport,
        }));
        let sent = names.iter().zip([&*manifest, &payload, "verifier"]).map(|((role, name), text)| {
            json!({"role": role, "intended_sandbox_path": format!("/opt/tf/uploads/{name}"), "sha256": sha256(text), "size_bytes": text.len()})
        });
        let mut record = json!({"command_manifest_sha256": sha256(&manifest), "verifier_sha256": sha256("verifier"), "payload_bundle_sha256": bundle});
        let result = json!({
            "schema": "candidate_verification_result/v1", "exit_code": 0, "stdout_sha256": sha256("ok"), "stdout_length": 2,
            "stderr_sha256": sha256(""), "stderr_length": 0,
        });
        record["result"] = joined(record.clone(), result);
        let rest = json!({
            "schema": "candidate_verification_evidence/v1", "session_id": "relay", "outbound_artifacts": sent.collect::<Value>(),
            "sandbox_ids": [SANDBOX], "sandbox_exec_exit_code": 0, "status": "VERIFIED_IN_DAYTONA", "failure_reasons": [],
            "cleanup": {"attempted_ids": [SANDBOX], "confirmed_absent_ids": [SANDBOX], "unconfirmed_ids": []},
        });
        joined(record, rest)
    }

    fn directory(edit: (&'static str, Edit)) -> Home {
        let run = Self { home: Home::new(), edit };
        let (manifest, prior, answer) = run.inputs();
        run.home.write("run/raw_model_response.json", answer.to_string());
        let done = json!({"type": "turn.done", "state": {"status": "done", "output": {"content": answer.to_string()}}});
        let events =
            run.put("judgment_persisted_events", json!([{"type": "turn.created"}, {"type": "model.message"}, done]));
        let gate = json!({
            "schema": "judgment_execution_evidence/v1", "session_id": "01session", "persisted_events_sha256": events, "event_count": 3,
            "terminal_status": "done", "availability": {"runtime_tool_surface_sha256": sha256("s"), "available_tool_count": 1},
            "exercise": {"tool_call_count": 0, "tool_response_count": 0, "call": null, "response_content_sha256": null},
            "status": "ESTABLISHED", "failure_reasons": [],
        });
        let record = Self::sandbox_record(&manifest);
        let evidence = run.put("candidate_verification_evidence", record.clone());
        let proposal = json!({
            "schema": "change_proposal/v2", "proposal_id": "CP-001", "finding_id": "F-001", "corpus_manifest_sha256": manifest,
            "target": {"path": "b.mjs", "original_sha256": sha256(SOURCE)}, "not_established": ["intent", "approval", "application"],
            "change": {"operation": "REPLACE_EXACT_BYTES", "before_exact": "a - 1", "after_exact": "a + 1", "resulting_file_sha256": sha256(REPAIRED)},
            "verification": {
                "status": "VERIFIED_IN_DAYTONA", "exit_code": 0, "execution_evidence_sha256": evidence,
                "command_manifest_sha256": record["command_manifest_sha256"], "candidate_stdout_sha256": sha256("ok"),
            },
            "authority": {"state": "AWAITING_HUMAN_APPROVAL", "approval_required": true, "apply_capability_exposed_to_agent": false, "applied": false},
        });
        let finding = json!({
            "finding_id": "F-001", "observed": {"file": "b.mjs", "line": 2, "exact_bytes": "a - 1"}, "why_it_matters": "b is 0",
            "novelty": "CONFIRMS_KNOWN", "confidence_basis": "read", "not_established": ["intent"], "prior_knowledge_sha": prior,
            "proposed_action": "CP-001", "recompute_command": "never run",
            "evidence": [
                {"kind": "EXACT_BYTES_PRESENT_ONCE", "path": "b.mjs", "file_sha256": sha256(SOURCE), "exact_bytes_sha256": sha256("a - 1"), "occurrence_count": 1},
                {"kind": "PRIOR_KNOWLEDGE_MATCH", "known_condition_id": "K1", "prior_knowledge_sha256": prior},
            ],
        });
        let index = json!({
            "schema": "judgment_run_artifact/v2", "run_id": "judgment-1", "findings": [finding], "corpus_manifest_sha256": manifest,
            "prior_knowledge_sha256": prior, "raw_model_output_sha256": sha256(answer.to_string()), "candidate_verification_sha256": evidence,
            "judgment_runtime_preflight_sha256": run.put("judgment_runtime_preflight", json!({"status": "VERIFIED_BEFORE_TURN"})),
            "judgment_persisted_events_sha256": events, "judgment_execution_evidence_sha256": run.put("judgment_execution_evidence", gate),
            "change_proposal_sha256": run.put("change_proposal", proposal), "instructions_sha256": sha256("i"),
            "caller_tool_descriptions_sha256": sha256("[]\n"), "runtime_tool_surface_sha256": sha256("s"), "agent_capability_manifest_sha256": sha256("m"),
            "run_completed": true, "findings_admissible": true, "classification_correct": false, "status": "BREAKER_PENDING",
            "authority": {"proposal_state": "AWAITING_HUMAN_APPROVAL", "target_mutated": false},
        });
        run.put("judgment_run_artifact", index);
        run.home
    }

    fn failure(edit: (&'static str, Edit)) -> Home {
        let run = Self { home: Home::new(), edit };
        let (manifest, prior, answer) = run.inputs();
        let response = r#"{"success":true,"response":{"exitCode":127,"result":"no node"}}"#;
        let receipt = json!({
            "schema": "run_004_failed_receipt/v1", "run": "Run 004", "executed_at_utc": "2026-08-29T12:02:41Z", "artifact_written": false,
            "outcome": "SCAN_DID_NOT_COMPLETE: candidate verification blocked: SANDBOX_EXEC_NONZERO", "corpus_manifest_sha256": manifest,
            "governing_prior": "docs/PRIOR_KNOWLEDGE.json", "governing_prior_sha256": prior, "parsed_finding": answer,
            "judgment_session_id": "01m16pd3dp0000000000000000", "relay_session_id": "01m16pdw2b0000000000000000",
            "raw_model_response": answer.to_string(), "raw_model_response_sha256": sha256(answer.to_string()), "sandbox_response": response,
            "relay_events": [{"type": "model.message", "tool_calls": [tool_call("c", "exec", &exec())]}, {"type": "tool.response", "content": response}],
        });
        run.put("receipt", receipt);
        run.home
    }
}

const UNEDITED: (&str, Edit) = ("", |_| ());

fn verification() -> Value {
    json!({"argv": ["node", "b.mjs"], "timeout_ms": 1000})
}

fn exec() -> Value {
    json!({"command": COMMAND, "intent": "Run candidate verification"})
}

fn joined(mut object: Value, mut more: Value) -> Value {
    object.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
    object
}

fn judge(home: &Home, path: &str) -> String {
    summary(&report(home, &[path, "--allow-unsigned"]))
}

#[test]
fn a_run_directory_passes_by_its_folder_its_index_or_its_proposal() {
    let home = Run::directory(UNEDITED);
    for path in ["run", "run/judgment_run_artifact.json", "run/change_proposal.json"] {
        assert_eq!(judge(&home, path), "pass");
    }
    assert_eq!(report(&home, &["run"])["checks"]["recompute"], "pass");
    home.write("change_proposal.json", home.read("run/change_proposal.json"));
    assert_eq!(judge(&home, "change_proposal.json"), "unproven maintainer-file-missing");
}

#[test]
fn every_file_is_bound_by_its_hash() {
    let home = Run::directory(UNEDITED);
    let names = home.list("run").into_iter().filter(|name| name != "judgment_run_artifact.json");
    for name in names.map(|name| format!("run/{}", name.replace("corpus", "corpus/b.mjs").replace("/b.mjs_", "_"))) {
        let bytes = home.read(&name);
        home.write(&name, [&bytes[..], b" "].concat());
        assert_eq!(judge(&home, "run"), "fail maintainer-link-broken", "{name}");
        home.remove(&name);
        assert_eq!(judge(&home, "run"), "unproven maintainer-file-missing", "{name}");
        home.write(&name, bytes);
    }
}

#[test]
#[cfg(unix)]
fn a_link_out_of_the_folder_is_not_followed() {
    let home = Run::directory(UNEDITED);
    std::fs::rename(home.path("run/corpus"), home.path("outside")).unwrap();
    std::os::unix::fs::symlink("../outside", home.path("run/corpus")).unwrap();
    assert_eq!(judge(&home, "run"), "unproven maintainer-file-missing");
}

#[test]
fn an_edit_with_every_hash_redone_is_found_by_deriving_again() {
    const RECORD: &str = "candidate_verification_evidence";
    let edits: [(&str, &str, Edit); 27] = [
        ("proposal-unverified", RECORD, |r| r["result"]["exit_code"] = 1.into()),
        ("proposal-unverified", RECORD, |r| r["sandbox_exec_exit_code"] = 127.into()),
        ("proposal-unverified", RECORD, |r| r["sandbox_exec_exit_code"] = Value::Null),
        ("proposal-unverified", RECORD, |r| r["result"] = Value::Null),
        ("proposal-unverified", RECORD, |r| r["result"]["stderr_length"] = 4.into()),
        ("proposal-unverified", RECORD, |r| r["result"]["verifier_sha256"] = sha256("other").into()),
        ("proposal-unverified", RECORD, |r| r["cleanup"]["confirmed_absent_ids"] = json!([])),
        ("proposal-unverified", RECORD, |r| r["sandbox_ids"] = json!(["v1:local:box"])),
        ("proposal-unverified", RECORD, |r| r["failure_reasons"] = json!(["TURN_NOT_DONE"])),
        ("artifact-mismatch", RECORD, |r| r["outbound_artifacts"][1]["sha256"] = sha256("other").into()),
        ("artifact-mismatch", RECORD, |r| drop(list(&mut r["outbound_artifacts"]).pop())),
        ("artifact-mismatch", "corpus_manifest", |m| m["verification"]["argv"] = json!(["true"])),
        ("artifact-mismatch", "answer", |a| a["findings"][0]["repair"]["after_exact"] = "a * 1".into()),
        ("artifact-mismatch", "change_proposal", |p| p["authority"]["applied"] = true.into()),
        ("finding-inadmissible", "answer", |a| a["findings"][0]["known_condition_id"] = "K9".into()),
        ("finding-inadmissible", "answer", |a| a["findings"][0]["novelty"] = "NEW".into()),
        ("finding-inadmissible", "answer", |a| a["findings"][0]["confidence_basis"] = "90 %".into()),
        ("finding-inadmissible", "answer", |a| a["findings"][0]["path"] = "../b.mjs".into()),
        ("finding-inadmissible", "answer", |a| {
            (a["findings"][0]["exact_bytes"], a["findings"][0]["repair"]["before_exact"]) =
                ("const".into(), "const".into())
        }),
        ("judgment-not-established", "judgment_persisted_events", |e| e[1]["type"] = "sandbox.created".into()),
        ("judgment-not-established", "judgment_persisted_events", |e| {
            e[1]["tool_calls"] = json!([tool_call("c", "exec", &exec())])
        }),
        ("judgment-not-established", "judgment_persisted_events", |e| e[2]["state"]["output"]["content"] = "{}".into()),
        ("contradiction", "judgment_run_artifact", |i| i["findings"][0]["observed"]["line"] = 1.into()),
        ("contradiction", "judgment_run_artifact", |i| drop(list(&mut i["findings"][0]["evidence"]).pop())),
        ("contradiction", "change_proposal", |p| p["not_established"] = json!(["approval"])),
        ("malformed", "corpus_manifest", |m| m["files"][0]["path"] = "../b.mjs".into()),
        ("malformed", "PRIOR_KNOWLEDGE", |p| p["weight"] = 0.5.into()),
    ];
    for (number, (code, file, edit)) in edits.into_iter().enumerate() {
        let found = judge(&Run::directory((file, edit)), "run");
        assert!(found.starts_with("fail") && found.contains(&format!("maintainer-{code}")), "#{number}: {found}");
    }
    let repeated = Run::directory(("change_proposal", |p| list(&mut p["not_established"]).push("intent".into())));
    assert_eq!(judge(&repeated, "run"), "unproven maintainer-proposal-outside-schema");
}

#[test]
fn live_the_relays_own_events_must_show_the_result() {
    let home = Run::directory(UNEDITED);
    let record: Value = serde_json::from_slice(&home.read("run/candidate_verification_evidence.json")).unwrap();
    for (exit_code, expected) in [(0, "pass"), (1, "fail maintainer-live-mismatch")] {
        let answer = home.text("run/raw_model_response.json");
        let judged = Session::new().turn([message("Judge.")]).say(&answer).done().routes();
        let envelope = json!({"success": true, "response": {"exitCode": exit_code, "result": text(&record["result"])}});
        let relayed =
            Session::new().turn([message("Run.")]).ungated("c", "exec", exec(), &envelope.to_string()).done().routes();
        let relayed = relayed.0.into_iter().map(|(target, reply)| (target.replace("01session", "relay"), reply));
        let server = Routes(judged.0.into_iter().chain(relayed).collect()).serve();
        assert_eq!(
            summary(&report(&home, &["run", "--allow-unsigned", "--live", "--server", &server.url()])),
            expected
        );
    }
}

#[test]
fn a_failed_run_is_intact_and_never_passes() {
    let result = report(&Run::failure(UNEDITED), &["run/receipt.json", "--allow-unsigned"]);
    assert_eq!(result["checks"], json!({"integrity": "pass", "recompute": "unproven", "values": "pass"}));
    let edits: [(&str, &str, Edit); 10] = [
        ("link-broken", "receipt", |r| r["raw_model_response"] = "{}".into()),
        ("link-broken", "receipt", |r| r["governing_prior_sha256"] = sha256("other").into()),
        ("contradiction", "receipt", |r| r["parsed_finding"]["findings"][0]["novelty"] = "NEW".into()),
        ("contradiction", "receipt", |r| r["artifact_written"] = true.into()),
        ("contradiction", "receipt", |r| *r = serde_json::from_str(&r.to_string().replace(":127", ":0")).unwrap()),
        ("contradiction", "receipt", |r| r["sandbox_response"] = "{}".into()),
        ("contradiction", "PRIOR_KNOWLEDGE", |p| p["frozen_at_utc"] = "2026-09-01T00:00:00Z".into()),
        ("artifact-mismatch", "receipt", |r| {
            r["relay_events"][0]["tool_calls"][0] = tool_call("c", "exec", &json!({"command": "true"}))
        }),
        ("times-disagree", "receipt", |r| r["executed_at_utc"] = "2026-08-30T00:00:00Z".into()),
        ("file-missing", "receipt", |r| r["governing_prior"] = "../../other.json".into()),
    ];
    for (number, (code, file, edit)) in edits.into_iter().enumerate() {
        let found = judge(&Run::failure((file, edit)), "run/receipt.json");
        assert!(found.contains(&format!("maintainer-{code}")), "#{number}: {found}");
    }
}

#[test]
fn a_policys_rules_leave_a_run_unproven() {
    let home = Run::directory(UNEDITED);
    home.write("policy.toml", "[tools]\nforbid = ['exec']");
    for path in ["run", "run/change_proposal.json"] {
        let result = report(&home, &[path, "--allow-unsigned", "--policy", "policy.toml"]);
        assert_eq!(summary(&result), "unproven policy-not-applied");
    }
}
