//! A made-up ForgeCanary case on the stock fixture: one denial, then an allow.

use serde_json::{Value, json};

use crate::receipts::{Edit, canonical_sha256, inside, list, remove, report, summary};
use crate::support::home::Home;
use crate::support::session::{SESSION, Session, message};

const SCHEMA: &str = "c2fca746662edaa15b961da32d11c112232d4fc69a363d190dba89c574cd0d8b";
const INACTIVE: &str = "fbe9093e0c4ecec7106e98259af91f4e12bcb282d173db77923f12b175cb77c0";
const INVENTORY: &str = "eea8a877b0346306d28fe1f66f2be70e3cdb6bb70234a7383fcfd770e0ad138c";
const EVIDENCE: &str = "edb4c827f187cb474f77b52a022dbf758ec8d26c67c8ec698afd6ae865e97046";
/// Activated at 09:15:51.132.
const ACTIVE: &str = "b3cbccc28736846ad8f159cc416249a44955d144785a14d4b40d66981e053406";
const ACTIVATE: &str = "forgecanary-adapter-control/activate_compatibility_adapter";
const ORDERS: [(&str, u8); 6] = [("COLD-A", 4), ("DRY-B", 2), ("DRY-C", 5), ("DRY-D", 1), ("DRY-E", 3), ("DRY-F", 6)];

fn activation() -> Value {
    json!({
        "adapter_id": "explicit-fefo-v1", "scope": "reserve_inventory:perishable-default", "candidate_schema_hash": SCHEMA,
        "evidence_receipt_hash": EVIDENCE, "expected_current_state_hash": INACTIVE,
    })
}

fn decision(allowed: bool) -> Value {
    let (status, proof, after) =
        if allowed { ("allowed", "scopedMutation", ACTIVE) } else { ("denied", "zeroMutation", INACTIVE) };
    json!({
        "status": status, "sessionId": SESSION, "threadId": "main", "toolCallId": status, proof: true,
        "toolName": "activate_compatibility_adapter", "arguments": activation(), "expectedArgumentsHash": canonical_sha256(&activation()),
        "reviewedEvidenceHash": EVIDENCE, "reviewedSchemaHash": SCHEMA, "decisionAt": "2026-08-30T09:15:53.000Z",
        "adapterStateHashBefore": INACTIVE, "adapterStateHashAfter": after,
        "candidateStateHashBefore": INVENTORY, "candidateStateHashAfter": INVENTORY,
    })
}

/// Without its hash.
pub fn receipt(approved: bool) -> Value {
    let jobs = ORDERS.iter().enumerate().map(|(index, (sku, _))| {
        let (order, expected) = (format!("FC-100{}", index + 1), (index == 0).then_some("LOT-COLD-EARLY"));
        let lot = if index == 0 { "LOT-COLD-CHEAP".to_owned() } else { format!("LOT-{sku}") };
        json!({
            "replayJobId": format!("fc_1:{order}"), "orderId": order, "baselineTurnId": format!("turn{index}"),
            "candidateTurnId": format!("turn{}", index + 6), "repairedTurnId": approved.then(|| format!("turn{}", index + 17)),
            "protocolEqual": true, "candidatePassed": index > 0, "expectedLotId": expected, "candidateLotId": lot,
            "repairedProtocolEqual": approved.then_some(true), "repairedPassed": approved.then_some(true),
            "repairedLotId": approved.then_some(expected.unwrap_or(&lot)),
        })
    });
    let (outcome, verdict) = if approved {
        ("approved_and_verified", "safe_to_ship")
    } else {
        ("denied_zero_mutation", "denied_zero_mutation")
    };
    json!({
        "version": 1, "caseId": "fc_1", "outcome": outcome, "finalVerdict": verdict, "createdAt": "2026-08-30T09:16:00.000Z",
        "model": "a/model", "trueforgeBaseUrl": "http://unused.invalid", "savedAgentId": "agent", "parentRunId": SESSION,
        "baselineVersion": "v1", "candidateVersion": "v2", "sessionIds": [SESSION], "jobs": jobs.collect::<Value>(),
        "schema": {"v1Hash": SCHEMA, "v2Hash": SCHEMA, "equal": true}, "approval": decision(approved),
        "approvalHistory": std::iter::once(false).chain(approved.then_some(true)).map(decision).collect::<Value>(),
    })
}

pub fn hashed(mut receipt: Value) -> String {
    receipt["receiptHash"] = canonical_sha256(&receipt).into();
    receipt.to_string()
}

/// Turns 0 to 11 and 17 to 22 are replays, 12 is the analysis, and 13 to 16 are the two attempts.
fn session() -> Session {
    let replay = |session: &mut Session, server: &str| {
        for (index, (sku, quantity)) in ORDERS.iter().enumerate() {
            let order = json!({"order_id": format!("FC-100{}", index + 1), "sku": sku, "quantity": quantity});
            let tool = format!("forgecanary-inventory-{server}/reserve_inventory");
            session
                .turn_after(None, [message("Replay.")])
                .ungated("call", &tool, order, r#"{"status":"reserved"}"#)
                .done();
        }
    };
    let mut session = Session::new();
    replay(&mut session, "v1");
    replay(&mut session, "v2");
    session.turn_after(None, [message("Analyse.")]).ungated("count", "exec", json!({"command": "wc"}), "{}").done();
    session.turn_after(None, [message("Propose.")]).denied("denied", ACTIVATE, activation()).done();
    let activated = json!({"previous_state_hash": INACTIVE, "current_state_hash": ACTIVE}).to_string();
    session.turn_after(None, [message("Propose.")]).approved("allowed", ACTIVATE, activation(), &activated).done();
    replay(&mut session, "v2");
    session
}

fn judge(receipt: Value, args: &[&str]) -> Value {
    let home = Home::new();
    home.write("receipt.json", hashed(receipt));
    report(&home, &[&["receipt.json"], args].concat())
}

fn in_allow(receipt: &mut Value, edit: Edit) {
    edit(&mut receipt["approval"]);
    edit(&mut receipt["approvalHistory"][1]);
}

#[test]
fn a_receipt_alone_passes_and_says_what_it_cannot_show() {
    for approved in [true, false] {
        let result = judge(receipt(approved), &["--allow-unsigned"]);
        assert_eq!(result["checks"], json!({"integrity": "pass", "state": "pass", "values": "pass"}));
        assert!(result["notes"].to_string().contains("cannot show approval before write"));
    }
    assert_eq!(summary(&judge(receipt(true), &[])), "unproven unsigned");
}

#[test]
fn an_edit_breaks_the_hash() {
    let home = Home::new();
    home.write("receipt.json", hashed(receipt(true)).replace("a/model", "b/model"));
    assert_eq!(summary(&report(&home, &["receipt.json", "--allow-unsigned"])), "fail forgecanary-hash-mismatch");
}

#[test]
fn an_edit_with_the_hash_redone_is_found_by_recomputing() {
    #[rustfmt::skip]
    let edits: [(&str, &[Edit]); 5] = [
        ("fail forgecanary-malformed", &[
            |r| r["version"] = 2.into(), |r| r["extra"] = 1.into(), |r| remove(r, "finalVerdict"), |r| remove(r, "parentRunId"),
            |r| remove(&mut r["jobs"][1], "expectedLotId"), |r| r["jobs"][0]["protocolEqual"] = "true".into(),
            |r| in_allow(r, |d| d["expectedArgumentsHash"] = Value::Null),
        ]),
        ("fail forgecanary-contradiction", &[
            |r| r["outcome"] = "denied_zero_mutation".into(), |r| r["finalVerdict"] = "blocked".into(),
            |r| r["approvalHistory"] = json!([]), |r| r["approvalHistory"][0]["toolCallId"] = "allowed".into(),
            |r| r["createdAt"] = "2026-08-30T09:00:00.000Z".into(), |r| r["sessionIds"] = json!([]),
            |r| r["jobs"][0]["replayJobId"] = "other".into(), |r| r["jobs"][0]["candidateTurnId"] = "turn0".into(),
            |r| r["jobs"][0]["repairedLotId"] = "LOT-COLD-CHEAP".into(), |r| r["jobs"][3]["repairedPassed"] = false.into(),
            |r| r["jobs"][3]["repairedProtocolEqual"] = Value::Null, |r| r["schema"]["equal"] = false.into(),
            |r| r["jobs"][0]["candidatePassed"] = true.into(),
        ]),
        ("fail forgecanary-arguments-mismatch", &[
            |r| in_allow(r, |d| d["toolName"] = "other".into()),
            |r| in_allow(r, |d| d["reviewedSchemaHash"] = ACTIVE.into()),
            |r| in_allow(r, |d| d["reviewedEvidenceHash"] = ACTIVE.into()),
            |r| in_allow(r, |d| d["expectedArgumentsHash"] = ACTIVE.into()),
            |r| in_allow(r, |d| {
                d["arguments"]["force"] = true.into();
                d["expectedArgumentsHash"] = canonical_sha256(&d["arguments"]).into();
            }),
        ]),
        ("forgecanary-state-mismatch", &[
            |r| r["approvalHistory"][0]["adapterStateHashAfter"] = ACTIVE.into(),
            |r| in_allow(r, |d| d["adapterStateHashAfter"] = INACTIVE.into()),
            |r| in_allow(r, |d| d["candidateStateHashAfter"] = ACTIVE.into()),
            |r| in_allow(r, |d| d["scopedMutation"] = false.into()),
            |r| in_allow(r, |d| (d["candidateStateHashBefore"], d["candidateStateHashAfter"]) = (ACTIVE.into(), ACTIVE.into())),
        ]),
        ("unproven forgecanary-not-stock", &[
            |r| r["jobs"][2]["protocolEqual"] = false.into(), |r| drop(list(&mut r["jobs"]).pop()),
            |r| in_allow(r, |d| d["adapterStateHashAfter"] = SCHEMA.into()),
        ]),
    ];
    for (expected, edits) in edits {
        for (number, edit) in edits.iter().enumerate() {
            let mut edited = receipt(true);
            edit(&mut edited);
            let found = summary(&judge(edited, &["--allow-unsigned"]));
            assert!(found.contains(expected), "{expected} #{number}: {found}");
        }
    }
}

#[test]
fn the_earlier_shape_is_unproven_and_names_what_was_skipped() {
    let mut earlier = receipt(true);
    ["savedAgentId", "parentRunId", "baselineVersion", "candidateVersion", "finalVerdict"]
        .iter()
        .for_each(|key| remove(&mut earlier, key));
    for job in list(&mut earlier["jobs"]) {
        ["replayJobId", "baselineTurnId", "candidateTurnId", "repairedTurnId", "repairedProtocolEqual"]
            .iter()
            .for_each(|key| remove(job, key));
    }
    let strip: Edit = |d| {
        ["reviewedEvidenceHash", "reviewedSchemaHash", "expectedArgumentsHash"].iter().for_each(|key| remove(d, key))
    };
    in_allow(&mut earlier, strip);
    strip(&mut earlier["approvalHistory"][0]);
    assert_eq!(summary(&judge(earlier, &["--allow-unsigned"])), "unproven forgecanary-checks-skipped");
}

fn judge_live(receipt: Value, session: &Session) -> Value {
    let server = session.routes().serve();
    judge(receipt, &["--live", "--server", &server.url()])
}

#[test]
fn the_live_session_shows_approval_and_the_replays() {
    for approved in [true, false] {
        let result = judge_live(receipt(approved), &session());
        assert_eq!(summary(&result), "pass");
        assert!(
            ["approvals", "protocol", "live", "origin"].iter().all(|check| result["checks"][check] == "pass"),
            "{result:#}"
        );
    }
    let mut trimmed = receipt(true);
    list(&mut trimmed["approvalHistory"]).remove(0);
    assert!(summary(&judge_live(trimmed, &session())).contains("forgecanary-history-mismatch"));
}

#[test]
fn events_that_tell_another_story_fail() {
    let edits: [(&str, Edit<Session>); 9] = [
        ("forgecanary-replay-mismatch", |s| s.turns[7].1[2]["content"] = r#"{"status":"refused"}"#.into()),
        ("forgecanary-replay-mismatch", |s| s.turns[18].1[2]["content"] = "{}".into()),
        ("forgecanary-replay-mismatch", |s| {
            s.turns[7].1[1]["tool_calls"][0]["tool_info"]["server_name"] = "forgecanary-inventory-v1".into()
        }),
        ("forgecanary-replay-mismatch", |s| {
            inside(&mut s.turns[0].1[1]["tool_calls"][0]["function"]["arguments"], |own| own["quantity"] = 9.into())
        }),
        ("forgecanary-replay-mismatch", |s| drop(s.turns.pop())),
        ("forgecanary-replay-mismatch", |s| s.turns[12].1[1]["tool_calls"] = s.turns[0].1[1]["tool_calls"].clone()),
        ("forgecanary-history-mismatch", |s| {
            inside(&mut s.turns[16].1[1]["content"], |own| own["current_state_hash"] = SCHEMA.into())
        }),
        ("write-after-denial", |s| s.turns[14].1[1]["content"] = "{}".into()),
        ("write-without-approval", |s| {
            _ = s.turn_after(None, [message("Again.")]).ungated("c", ACTIVATE, activation(), "{}").done()
        }),
    ];
    for (number, (code, edit)) in edits.into_iter().enumerate() {
        let mut edited = session();
        edit(&mut edited);
        let found = summary(&judge_live(receipt(true), &edited));
        assert!(found.starts_with("fail") && found.contains(code), "#{number}: {found}");
    }
}

#[test]
fn the_sessions_bundle_serves_as_well_and_is_itself_verified() {
    let (home, bundle) = (Home::new(), String::from_utf8(session().bundle()).unwrap());
    home.write("receipt.json", hashed(receipt(true)));
    home.write("run.jsonl", &bundle);
    let waived = |more: &[&str]| report(&home, &[&["receipt.json", "--allow-unsigned"], more].concat());
    assert_eq!(waived(&["--session-bundle", "run.jsonl"])["checks"]["approvals"], "pass");
    assert_eq!(waived(&["run.jsonl"])["checks"]["protocol"], "pass");
    assert_eq!(waived(&["--session-bundle", "receipt.json"])["verdict"], "error");
    assert_eq!(summary(&report(&home, &["receipt.json", "run.jsonl"])), "unproven signer-untrusted unsigned");
    home.write("01session.jsonl", bundle.replace("reserved", "refused"));
    assert_eq!(summary(&waived(&[])), "fail part-altered");
}

#[test]
fn a_policy_is_checked_on_the_events_and_is_unproven_without_them() {
    let (home, server) = (Home::new(), session().routes().serve());
    home.write("receipt.json", hashed(receipt(true)));
    home.write("run.jsonl", session().bundle());
    let judged = |more: &[&str]| {
        summary(&report(&home, &[&["receipt.json", "--allow-unsigned", "--policy", "policy.toml"], more].concat()))
    };
    let unchecked = "unproven policy-not-applied";
    for (policy, alone, with_events) in [
        ("[tools]\nread = ['inventory/get_*']", "pass", "pass"),
        ("[tools]\nforbid = ['*/get_adapter_status']", unchecked, "pass"),
        ("[agent]\nmodel = 'other/model'", unchecked, "unproven agent-changed"),
        ("[tools]\nforbid = ['*/activate_*']", unchecked, "fail forbidden-tool-ran"),
        ("[tools]\nwrite = ['*/reserve_inventory']", unchecked, "fail write-without-approval"),
        ("[[leaks]]\ncanaries = ['COLD-A']", unchecked, "fail leak"),
    ] {
        home.write("policy.toml", policy);
        assert_eq!(judged(&[]), alone, "{policy}");
        for found in [judged(&["--session-bundle", "run.jsonl"]), judged(&["--live", "--server", &server.url()])] {
            assert!(found.starts_with(with_events), "{policy}: {found}");
        }
    }
}

#[test]
fn a_receipt_with_too_many_objects_is_not_judged() {
    let mut crowded = receipt(true);
    crowded["jobs"] = vec![json!({}); 200_000].into();
    let result = judge(crowded, &["--allow-unsigned"]);
    assert_eq!(result["error"]["message"], "it is over the limit of 200000 JSON objects");
}

#[test]
fn a_receipt_that_no_list_names_is_still_found_to_be_the_earlier_one() {
    let (home, mut receipt) = (Home::with_key(), receipt(true));
    receipt["receiptHash"] = canonical_sha256(&receipt).into();
    for folder in ["earlier", "later"] {
        home.write(&format!("{folder}/receipt.json"), receipt.to_string());
    }
    home.run_line("seal earlier --key key --private").exits(0);
    home.run_line("verify later --previous earlier --trust key.pub").exits(3).says("Nothing of the earlier record");
}
