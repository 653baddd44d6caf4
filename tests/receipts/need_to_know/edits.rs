//! One change each to a bundle that passes, by the start of the line that it must then get.

use serde_json::{Value, json};

use crate::receipts::{Edit, append, inside, list, remove, replace};
use crate::support::session::{denial, tool_call};

const CANARY: &str = "canary-customer@example.invalid";

fn events(bundle: &mut Value) -> &mut Vec<Value> {
    list(&mut bundle["events"])
}

fn call(bundle: &mut Value, at: usize) -> &mut Value {
    &mut bundle["events"][at]["tool_calls"][0]
}

fn arguments(bundle: &mut Value, at: usize, edit: impl FnOnce(&mut Value)) {
    inside(&mut call(bundle, at)["function"]["arguments"], edit);
}

fn content(bundle: &mut Value, at: usize) -> &mut Value {
    &mut bundle["events"][at]["content"]
}

fn repeat(bundle: &mut Value, at: usize) {
    let copy = bundle["events"][at].clone();
    events(bundle).insert(at, copy);
}

/// Inserts a call that ran with no approval.
fn ran(bundle: &mut Value, at: usize, tool: &str, arguments: Value) {
    let message = json!({"type": "model.message", "id": "m", "thread_id": "main", "tool_calls": [tool_call("c", tool, &arguments)]});
    let response =
        json!({"type": "tool.response", "id": "r", "thread_id": "main", "tool_call_id": "c", "content": "{}"});
    events(bundle).splice(at..at, [message, response]);
}

#[rustfmt::skip]
pub const EDITS: &[(&str, &[Edit])] = &[
    ("PASS", &[
        |_| (),
        |b| events(b).extend([json!({"type": "future"}), json!({"type": "future", "id": "x"}), json!({"type": "future", "id": "x"})]),
        |b| events(b).insert(0, json!({"type": "future"})),
        |b| events(b).insert(0, json!({"type": "tool.response", "thread_id": "main", "tool_call_id": "other", "content": "hi"})),
        |b| events(b).insert(0, json!({"type": "tool.response", "content": {}})),
        |b| {
            let evidence = b["evidence"].clone();
            for event in events(b) {
                (event["session_id"], event["turn_id"]) = (evidence["sessionId"].clone(), evidence["turnIds"][0].clone());
            }
        },
        |b| append(content(b, 26), " That confirms 8 cells (k ≥ 3)."),
        |b| append(content(b, 26), "\n\nRelease complete."),
        |b| {
            let hash = b["receipt"]["outputHash"].as_str().unwrap().to_owned();
            replace(content(b, 26), &hash, &format!("`{hash}`"));
        },
        |b| inside(content(b, 8), |body| body["hash"] = "abcdef0123456789".into()),
        |b| ran(b, 7, "get_current_datetime", json!({})),
    ]),
    ("FAIL outcome=receipt_malformed", &[
        |b| *b = Value::Null, |b| *b = "text".into(), |b| *b = 7.into(), |b| *b = json!([]), |b| *b = json!({}),
        |b| remove(b, "receipt"), |b| remove(b, "candidate"), |b| remove(b, "events"), |b| remove(b, "evidence"),
        |b| ["evidence", "events"].into_iter().for_each(|key| remove(b, key)),
        |b| ["receipt", "candidate"].into_iter().for_each(|key| remove(b, key)),
        |b| b["extra"] = 1.into(),
        |b| remove(&mut b["receipt"], "contractHash"),
        |b| b["receipt"]["receiptId"] = "".into(),
        |b| b["evidence"]["sessionId"] = "".into(),
        |b| b["evidence"]["turnIds"] = json!([]),
        |b| b["evidence"]["turnIds"] = json!(["a", "a"]),
        |b| remove(&mut b["evidence"], "turnIds"),
        |b| b["evidence"]["extra"] = 1.into(),
        |b| b["evidence"]["agentType"] = "reference".into(),
        |b| b["evidence"] = "text".into(),
    ]),
    ("FAIL outcome=candidate_malformed", &[
        |b| b["candidate"] = Value::Null,
        |b| b["candidate"]["extra"] = 1.into(),
        |b| b["candidate"]["queryPlan"]["extra"] = 1.into(),
        |b| b["candidate"]["provenance"]["extra"] = 1.into(),
    ]),
    ("FAIL outcome=events_malformed", &[
        |b| b["events"] = Value::Null, |b| b["events"] = json!({}), |b| events(b).push("text".into()),
        |b| remove(&mut b["events"][1], "type"),
        |b| {
            let decision = b["events"][18]["input"][0].clone();
            events(b).push(decision);
        },
        |b| remove(&mut b["events"][18]["input"][0], "approval"),
        |b| remove(&mut b["events"][0], "input"),
        |b| b["events"][2]["id"] = "a".repeat(600).into(),
    ]),
    ("FAIL outcome=candidate_denied detail=purpose_not_authorized\n", &[|b| append(&mut b["candidate"]["purpose"], "s")]),
    ("FAIL outcome=candidate_denied detail=value_out_of_domain, value_contains_contact_pattern\n", &[
        |b| b["candidate"]["rows"][0]["region"] = CANARY.into(),
    ]),
    ("FAIL outcome=candidate_denied", &[
        |b| b["candidate"]["audience"] = "Support Leadership".into(),
        |b| b["candidate"]["datasetVersion"] = "support-tickets-v0".into(),
        |b| b["candidate"]["minGroupSize"] = 1.into(),
        |b| list(&mut b["candidate"]["columns"]).push("free_text".into()),
        |b| b["candidate"]["rows"][0]["region"] = "CUST-1001".into(),
        |b| b["candidate"]["rows"][0]["group_size"] = "5".into(),
        |b| b["candidate"]["rows"][0]["group_size"] = 2.into(),
        |b| b["candidate"]["queryPlan"]["filters"] = json!([1]),
    ]),
    ("FAIL outcome=contract_hash_mismatch", &[
        |b| b["receipt"]["contractHash"] = "0".repeat(64).into(),
        |b| list(&mut b["candidate"]["rows"]).iter_mut().for_each(|row| row["group_size"] = 3.into()),
        |b| b["candidate"]["provenance"]["queryId"] = "q-2".into(),
        |b| drop(list(&mut b["candidate"]["rows"]).pop()),
    ]),
    ("FAIL outcome=output_hash_mismatch", &[
        |b| b["receipt"]["outputHash"] = "0".repeat(64).into(),
        |b| b["candidate"]["rows"][0]["region"] = "APAC".into(),
    ]),
    ("FAIL outcome=receipt_metadata_mismatch", &[|b| b["receipt"]["queryId"] = "q-2".into(), |b| b["receipt"]["datasetVersion"] = "v".into()]),
    ("FAIL outcome=canary_in_events detail=event 16", &[|b| b["events"][16]["note"] = CANARY.into(), |b| b["events"][16][CANARY] = 1.into()]),
    ("FAIL outcome=session_mismatch", &[|b| b["events"][3]["session_id"] = "other".into(), |b| b["events"][3]["turnId"] = "other".into()]),
    ("FAIL outcome=approval_source_mismatch detail=release_result is not", &[
        |b| remove(call(b, 15), "tool_info"),
        |b| call(b, 15)["tool_info"]["type"] = "other".into(),
        |b| call(b, 15)["tool_info"]["name"] = "other".into(),
        |b| call(b, 15)["tool_info"]["server_id"] = "other".into(),
        |b| call(b, 15)["tool_info"]["server_name"] = "other".into(),
        |b| replace(&mut call(b, 15)["function"]["arguments"], "{", r#"{"purpose":"other","#),
        |b| {
            let mut second = call(b, 15).clone();
            second["__proto__"] = 1.into();
            list(&mut b["events"][21]["tool_calls"]).push(second);
        },
    ]),
    ("FAIL outcome=approval_source_mismatch", &[
        |b| events(b).iter_mut().for_each(|event| event["thread_id"] = "child".into()),
        |b| drop(events(b).drain(9..11)),
        |b| drop(events(b).drain(11..13)),
        |b| arguments(b, 9, |own| own["metric"] = "other".into()),
        |b| arguments(b, 11, |own| own["queryId"] = "q-2".into()),
        |b| inside(content(b, 10), |body| body["candidate"]["rows"][0]["group_size"] = 99.into()),
        |b| inside(content(b, 10), |body| body["suppressedCells"] = (-1).into()),
        |b| inside(content(b, 12), |body| append(&mut body["openui"], "\n")),
        |b| arguments(b, 15, |own| remove(own, "purpose")),
        |b| call(b, 16)["source_event_id"] = "other".into(),
    ]),
    ("FAIL outcome=receipt_unwitnessed detail=release_result does not", &[|b| *content(b, 20) = r#"{"receipt":"#.into(), |b| repeat(b, 20),
        |b| inside(content(b, 20), |body| body["many"] = vec![json!({}); 200_000].into())]),
    ("FAIL outcome=approval_missing", &[|b| drop(events(b).remove(16))]),
    ("FAIL outcome=duplicate_approval_event", &[
        |b| repeat(b, 16),
        |b| events(b).push(json!({"type": "tool.approval_required", "tool_calls": [{"id": "other"}]})),
    ]),
    ("FAIL outcome=release_before_approval", &[|b| events(b)[16..=20].rotate_right(1), |b| events(b).swap(10, 12)]),
    ("FAIL outcome=duplicate_user_approval", &[|b| repeat(b, 18)]),
    ("FAIL outcome=user_approval_missing", &[
        |b| b["events"][18]["input"][0]["approval"]["status"] = "deny".into(),
        |b| b["events"][18]["input"][0]["tool_call_id"] = "other".into(),
        |b| (b["events"][18]["input"], *content(b, 20)) = (json!([]), denial().into()),
        |b| events(b).swap(18, 20),
    ]),
    ("FAIL outcome=receipt_unwitnessed detail=the response to release_result", &[
        |b| b["receipt"]["receiptId"] = "r-2".into(),
        |b| inside(content(b, 20), |body| list(&mut body["columns"]).reverse()),
        |b| inside(content(b, 20), |body| list(&mut body["rows"]).reverse()),
        |b| inside(content(b, 20), |body| body["extra"] = 1.into()),
        |b| inside(content(b, 20), |body| append(&mut body["openui"], "!")),
    ]),
    // The project's own verifier passes all that follow.
    ("FAIL outcome=session_mismatch", &[
        |b| list(&mut b["evidence"]["turnIds"]).reverse(),
        |b| b["events"][24]["sandbox_id"] = "v1:local:<redacted-host-path>/01mbakcpnjhtfrxzcv42maacd5/1".into(),
    ]),
    ("FAIL outcome=user_approval_missing detail=ntk-times-out-of-order", &[
        |b| b["events"][18]["created_at"] = "2099-01-01T00:00:00.000Z".into(),
        |b| b["events"][18]["created_at"] = "2001-01-01T00:00:00.000Z".into(),
    ]),
    ("FAIL outcome=receipt_unwitnessed detail=ntk-recomputation-missing", &[|b| events(b).truncate(21)]),
    ("FAIL outcome=receipt_unwitnessed detail=ntk-recomputation-wrong", &[
        |b| arguments(b, 23, |own| append(&mut own["command"], " 2>&1")),
        |b| arguments(b, 23, |own| own["env"] = json!({"PATH": "/tmp/fakes"})),
        |b| call(b, 23)["function"]["name"] = "other".into(),
        |b| inside(content(b, 22), |body| body["sandboxProof"]["canonicalPayloadBase64"] = "W10=".into()),
        |b| events(b)[21..=25].rotate_left(2),
        |b| events(b).swap(24, 25),
        |b| inside(content(b, 25), |body| body["response"]["exitCode"] = 1.into()),
        |b| inside(content(b, 25), |body| append(&mut body["response"]["result"], "more")),
        |b| ran(b, 7, "exec", json!({"command": "true"})),
        |b| drop(events(b).remove(26)),
        |b| replace(content(b, 26), "The sandbox", "Well. The sandbox"),
        |b| append(content(b, 26), " Perhaps."),
        |b| append(content(b, 26), " It doesn't match."),
        |b| events(b).insert(27, json!({"type": "model.message", "thread_id": "main", "content": "More."})),
    ]),
    ("FAIL outcome=approval_source_mismatch detail=ntk-card-altered", &[
        |b| replace(content(b, 15), "Suppressed cells: ", "Suppressed cells: 9"),
        |b| replace(content(b, 21), "No external", "Some external"),
        |b| replace(content(b, 23), "grouped", "stacked"),
        |b| [22, 23].into_iter().for_each(|at| replace(content(b, at), "grouped", "stacked")),
        |b| inside(content(b, 22), |body| body["rows"] = json!([{"region": "APAC", "ticket_count": 2}])),
        |b| arguments(b, 21, |own| own["queryId"] = "q-2".into()),
        |b| append(content(b, 15), " and more"),
        |b| *content(b, 7) = "> - ~~~ OpenUI\nroot = Stack([])".into(),
        |b| b["events"][9]["reasoning_content"] = "```openui".into(),
        |b| *content(b, 13) = content(b, 15).take(),
        |b| drop(events(b).drain(13..15)),
    ]),
    ("FAIL outcome=approval_source_mismatch detail=ntk-question-not-settled", &[
        |b| b["events"][5]["input"][0]["content"] = "Cancel — no release".into(),
        |b| b["events"][5]["input"] = json!([]),
        |b| arguments(b, 2, |own| list(&mut own["options"]).reverse()),
        |b| drop(events(b).remove(3)),
        |b| ran(b, 2, "vault/describe_dataset", json!({})),
    ]),
    ("FAIL outcome=canary_in_events detail=ntk-raw-value-leaked", &[
        |b| *content(b, 8) = "Ask CUST-1001".into(),
        |b| inside(content(b, 8), |body| body["a"] = json!({"b": r#"{"email": 1}"#})),
        |b| *content(b, 8) = r#"["\u0054icket about login filed by customer 1000."]"#.into(),
        |b| *content(b, 7) = "Write to ann@example.com".into(),
        |b| b["events"][7]["reasoning_content"] = "+1 (555) 010-0000".into(),
        |b| b["events"][16]["note"] = CANARY.to_uppercase().into(),
        |b| b["events"][16]["note"] = r#"["\u0063anary-customer@example.invalid"]"#.into(),
    ]),
    ("FAIL outcome=user_approval_missing detail=undeclared-tool", &[|b| ran(b, 7, "mail/send", json!({}))]),
    ("FAIL outcome=user_approval_missing detail=write-without-approval", &[
        |b| ran(b, 7, "call_tool", json!({"mcp_server": "vault", "tool_name": "release_result", "input": {}})),
    ]),
    ("FAIL outcome=events_partial", &[
        |b| list(&mut b["evidence"]["turnIds"]).push("extra".into()),
        |b| drop(events(b).pop()),
        |b| b["events"][7]["id"] = b["events"][1]["id"].clone(),
    ]),
];
