//! A made-up release, with its events at the same positions as in the published bundles.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::receipts::{canonical_sha256, remove};
use crate::support::session::{SESSION, Session, allow, message};

pub const PROMPT: &str = "Release only aggregates.";

fn card(template: &str, values: &[(&str, &str)]) -> String {
    let template = template.lines().collect::<Vec<_>>().join("\n");
    values.iter().fold(template, |card, (name, value)| card.replace(&format!("{{{name}}}"), value))
}

/// The bundle's receipt and candidate, and its session.
pub fn release() -> (Value, Session) {
    release_of("avg_resolution_hours", [("EU", json!(12.5)), ("NA", json!(4))])
}

pub fn release_of(metric: &str, cells: [(&str, Value); 2]) -> (Value, Session) {
    let (purpose, audience) = ("weekly support trend", "support leadership");
    let [(first, one), (second, other)] = cells;
    let (labels, figures) = (format!("{first:?}, {second:?}"), format!("{one}, {other}"));
    let rows = json!([{"region": first, metric: one}, {"region": second, metric: other}]);
    let candidate = json!({
        "purpose": purpose, "audience": audience, "datasetVersion": "support-tickets-v1", "policyVersion": "policy-v1",
        "columns": ["region", metric], "minGroupSize": 3,
        "rows": [{"region": first, metric: one, "group_size": 7}, {"region": second, metric: other.as_f64(), "group_size": 4}],
        "queryPlan": {"sourceDataset": "support", "dimensions": ["region"], "metric": metric, "filters": [], "joins": []},
        "provenance": {"sourceDataset": "support", "datasetVersion": "support-tickets-v1", "queryId": "q-1"},
    });
    let mut contract = candidate.clone();
    remove(&mut contract, "rows");
    contract["groupSizes"] = json!([7, 4]);
    let (contract, output) = (canonical_sha256(&contract), canonical_sha256(&rows));
    let receipt = json!({
        "receiptId": "r-1", "queryId": "q-1", "contractHash": contract, "outputHash": output,
        "datasetVersion": "support-tickets-v1", "policyVersion": "policy-v1",
    });
    let values = [
        ("purpose", purpose),
        ("audience", audience),
        ("id", "r-1"),
        ("query", "q-1"),
        ("contract_hash", &contract),
        ("output_hash", &output),
        ("suppressed", "0"),
        ("dataset_version", "support-tickets-v1"),
        ("policy_version", "policy-v1"),
        ("metric", metric),
        ("dimensions", "region"),
        ("labels", &labels),
        ("values", &figures),
        ("note", ""),
        ("note_name", ""),
    ];
    let cards = [
        include_str!("../../../src/receipts/need_to_know/cards/clearance.txt"),
        include_str!("../../../src/receipts/need_to_know/cards/receipt.txt"),
        include_str!("../../../src/receipts/need_to_know/cards/chart.txt"),
    ]
    .map(|template| card(template, &values));
    let payload = BASE64_STANDARD.encode(rows.to_string());
    let connected = json!({"type": "mcp.initialize", "mcp_servers": [{"name": "vault", "id": "vault"}]});
    let (query, chosen) = (json!({"queryId": "q-1"}), "support leadership (Recommended)");

    let mut session = Session::new();
    session.spec = json!({
        "model": {"name": "zai/glm-5.2"}, "instructions": PROMPT,
        "mcp_servers": [{"name": "vault", "require_approval_for_tools": ["release_result"]}],
        "config": {"dynamic_sub_agents": {"enabled": false}, "sandbox": {"enabled": true}},
    });
    session.turn([message("Release the trend.")]).event(connected.clone());
    session.call(
        "ask",
        "ask_user_question",
        json!({"question": "Which audience?", "options": [chosen, "Cancel — no release"]}),
    );
    let asked = session.turns[0].1[2]["id"].clone();
    session
        .event(json!({"type": "tool.response_required", "tool_calls": [{"id": "ask", "source_event_id": asked}]}))
        .done();
    session
        .turn([json!({"type": "user.tool_response", "thread_id": "main", "tool_call_id": "ask", "content": chosen})]);
    session.event(connected.clone()).ungated(
        "describe",
        "vault/describe_dataset",
        json!({}),
        r#"{"columns":[{"name":"email"}]}"#,
    );
    let plan = json!({"purpose": purpose, "audience": audience, "dimensions": ["region"], "metric": metric});
    let prepared = json!({"queryId": "q-1", "candidate": candidate, "suppressedCells": 0});
    session.ungated("prepare", "vault/prepare_analysis", plan, &prepared.to_string());
    let validated = json!({
        "queryId": "q-1", "status": "approved", "contractHash": contract, "outputHash": output, "findingCodes": "", "openui": cards[0],
    });
    session.ungated("validate", "vault/validate_release", query.clone(), &validated.to_string());
    session.ungated("how", "get_openui_instructions", json!({}), "<openui>Input(\"you@example.com\")</openui>");
    let asked_for = json!({
        "queryId": "q-1", "purpose": purpose, "audience": audience, "columns": candidate["columns"], "suppressedCells": 0,
        "contractHash": contract, "outputHash": output,
    });
    session.call("release", "vault/release_result", asked_for).request("release").done().turn([allow("release")]);
    let released = json!({"receipt": receipt, "columns": candidate["columns"], "rows": rows, "openui": cards[1]});
    session.event(connected).respond("release", &released.to_string());
    let drawn = json!({"sandboxProof": {"canonicalPayloadBase64": payload}, "openui": cards[2]});
    session.ungated("chart", "vault/render_safe_chart", query, &drawn.to_string());
    session.call(
        "exec",
        "exec",
        json!({"command": format!("printf '%s' '{payload}' | base64 --decode | sha256sum"), "intent": "Hash"}),
    );
    session.event(
        json!({"type": "sandbox.created", "thread_id": null, "sandbox_id": "v1:local:/home/me/boxes/01session/1"}),
    );
    session.respond(
        "exec",
        &json!({"success": true, "response": {"exitCode": 0, "result": format!("{output}  -\n")}}).to_string(),
    );
    session.say(&format!("The sandbox-computed sha256 digest {output} equals the receipt outputHash.")).done();
    for ((turn, event), card) in [(1, 10), (2, 3), (2, 5)].into_iter().zip(cards) {
        session.turns[turn].1[event]["content"] = card.into();
    }
    (json!({"receipt": receipt, "candidate": candidate}), session)
}

pub fn bundle_of(mut bundle: Value, session: &Session) -> Value {
    let turns: Value = session.turns.iter().map(|(turn, _)| turn["id"].clone()).collect();
    bundle["evidence"] = json!({"sessionId": SESSION, "agentType": "inline", "turnIds": turns});
    bundle["events"] = session.turns.iter().flat_map(|(_, events)| events.clone()).collect();
    bundle
}

pub fn bundle() -> Value {
    let (bundle, session) = release();
    bundle_of(bundle, &session)
}
