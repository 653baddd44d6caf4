//! Prepare, validate, request, allow, release: each once, in order, and about this very receipt.
//!
//! Pipelines match on the outcome of the first failure, so the order of the steps is fixed.

use serde_json::{Value, json};

use super::cards::Cards;
use super::codes::{
    ALLOW_MISSING, DECISION_REPEATED, EVENTS_MALFORMED, GATE_MISSING, GATE_REPEATED, OUT_OF_ORDER, SOURCE_MISMATCH,
    UNWITNESSED,
};
use super::contract::{AUDIENCE, PURPOSE, integer};
use super::events::{ReceiptCall, ReceiptEvent, ReceiptEvents, on_root};
use super::parts::{Candidate, Receipt, is_list_of};
use crate::finding::{Code, Finding};
use crate::json::{Doc, Json};
use crate::receipts::shape::{Checked, fault, has_exactly, says, sole};

pub const VAULT: &str = "vault";
pub const PREPARE: &str = "prepare_analysis";
pub const VALIDATE: &str = "validate_release";
pub const RELEASE: &str = "release_result";
pub const CHART: &str = "render_safe_chart";
const DECISION: &str = "user.tool_approval";

/// A release that was approved, for the checks on what surrounds it.
pub struct Release<'a> {
    pub validated: ReceiptEvent<'a>,
    pub call: ReceiptCall<'a>,
    pub gate: ReceiptEvent<'a>,
    pub allow: ReceiptEvent<'a>,
    pub response: ReceiptEvent<'a>,
    pub cards: Cards,
}

/// Fails with a finding about `event`.
pub fn require_of(event: ReceiptEvent<'_>, holds: bool, code: &'static Code, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(Finding::new(code, otherwise).at([event.at]).into()) }
}

pub fn check<'a>(receipt: &Receipt, candidate: &Candidate<'_>, events: &ReceiptEvents<'a>) -> Checked<Release<'a>> {
    let [prepare, validate, release] = the_three_calls(events)?;
    let Receipt { query, contract_hash, output_hash, .. } = receipt;
    let plan = json!({"purpose": PURPOSE, "audience": AUDIENCE, "dimensions": candidate.dimensions, "metric": candidate.metric});
    require_arguments(prepare, &plan)?;
    require_arguments(validate, &json!({"queryId": query}))?;

    let response = |call: ReceiptCall<'a>| {
        events.response_to(call).and_then(|response| Some((response, response.body()?))).ok_or_else(|| {
            let message = format!("{} does not have exactly one readable response on the root thread", call.name());
            Box::new(Finding::new(&UNWITNESSED, message).at([call.message.at]))
        })
    };
    let (prepared, validated, released) = (response(prepare)?, response(validate)?, response(release)?);

    let count = prepared.1.root().get("suppressedCells").filter(|count| integer(*count).is_some_and(|n| n >= 0.0));
    let what = "the response to prepare_analysis";
    require_of(prepared.0, count.is_some(), &SOURCE_MISMATCH, &format!("{what} has no count of suppressed cells"))?;
    let suppressed = count.map(Json::to_value);
    let expected = json!({"queryId": query, "candidate": candidate.json.to_value(), "suppressedCells": suppressed});
    require_same(prepared.0, &prepared.1, &expected, &SOURCE_MISMATCH, what)?;

    let cards = Cards::of(receipt, candidate, count.and_then(integer).unwrap_or_default());
    let expected = json!({
        "queryId": query, "status": "approved", "contractHash": contract_hash, "outputHash": output_hash,
        "findingCodes": "", "openui": cards.clearance,
    });
    require_same(validated.0, &validated.1, &expected, &SOURCE_MISMATCH, "the response to validate_release")?;
    let approved = json!({
        "queryId": query, "purpose": PURPOSE, "audience": AUDIENCE, "columns": candidate.columns,
        "suppressedCells": suppressed, "contractHash": contract_hash, "outputHash": output_hash,
    });
    require_arguments(release, &approved)?;

    let gate = the_gate(events, release)?;
    require_of(
        released.0,
        gate.at < released.0.at,
        &OUT_OF_ORDER,
        "the release was answered before approval was requested",
    )?;
    let allow = the_allow(events, release, gate, released.0)?;
    let order = [prepare.message, prepared.0, validate.message, validated.0, release.message, gate, released.0];
    for pair in order.windows(2) {
        require_of(pair[1], pair[0].at < pair[1].at, &OUT_OF_ORDER, "prepare, validate and release are out of order")?;
    }
    let expected = json!({"receipt": receipt.value, "columns": candidate.columns, "rows": candidate.output(), "openui": cards.receipt});
    require_same(released.0, &released.1, &expected, &UNWITNESSED, "the response to release_result")?;
    Ok(Release { validated: validated.0, call: release, gate, allow, response: released.0, cards })
}

fn the_three_calls<'a>(events: &ReceiptEvents<'a>) -> Checked<[ReceiptCall<'a>; 3]> {
    for call in events.calls().filter(|call| [PREPARE, VALIDATE, RELEASE].contains(&&*call.name())) {
        let message = format!("{} is not a well-formed call to the vault on the root thread", call.name());
        require_of(call.message, is_vault_call(call), &SOURCE_MISMATCH, &message)?;
    }
    let only = |name| {
        sole(events.calls_to(name)).ok_or_else(|| {
            fault(&SOURCE_MISMATCH, format_args!("{name} was called {} times, not once", events.calls_to(name).count()))
        })
    };
    Ok([only(PREPARE)?, only(VALIDATE)?, only(RELEASE)?])
}

pub fn is_vault_call(call: ReceiptCall<'_>) -> bool {
    let info = json!({"type": "mcp", "name": call.name(), "server_id": VAULT, "server_name": VAULT});
    on_root(call.message.json)
        && call.message.json.text("id").is_some()
        && has_exactly(call.json, &["id", "type", "function", "tool_info"])
        && call.json.text("id").is_some()
        && says(call.json, "/type", "function")
        && call.json.get("function").is_some_and(|function| has_exactly(function, &["name", "arguments"]))
        && call.arguments().is_some()
        && call.json.get("tool_info").map(Json::to_value) == Some(info)
}

fn require_arguments(call: ReceiptCall<'_>, expected: &Value) -> Checked {
    let what = format!("the call to {}", call.name());
    let arguments = call.arguments().ok_or_else(|| fault(&SOURCE_MISMATCH, format_args!("{what} is unreadable")))?;
    require_same(call.message, &arguments, expected, &SOURCE_MISMATCH, &what)
}

/// Names the first member that is wrong, missing or extra.
fn require_same(
    event: ReceiptEvent<'_>,
    found: &Doc<'_>,
    expected: &Value,
    code: &'static Code,
    what: &str,
) -> Checked {
    let found = found.root().to_value();
    let mut keys = [expected, &found].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys());
    keys.find(|key| found.get(key) != expected.get(key)).map_or(Ok(()), |key| {
        require_of(event, false, code, &format!("{what} does not match this release in {key:.64}"))
    })
}

fn the_gate<'a>(events: &ReceiptEvents<'a>, release: ReceiptCall<'a>) -> Checked<ReceiptEvent<'a>> {
    let mut gates = events.of_type("tool.approval_required");
    let gate = gates.next().ok_or_else(|| fault(&GATE_MISSING, "no approval was requested"))?;
    gates.try_for_each(|second| require_of(second, false, &GATE_REPEATED, "approval was requested more than once"))?;
    let names_release = sole(gate.json.list("tool_calls"))
        .is_some_and(|item| has_exactly(item, &["id", "source_event_id"]) && release.waits_in(item));
    let otherwise = "the request for approval is not for the release_result call alone, on the root thread";
    require_of(gate, on_root(gate.json) && names_release, &SOURCE_MISMATCH, otherwise)?;
    Ok(gate)
}

fn the_allow<'a>(
    events: &ReceiptEvents<'a>,
    release: ReceiptCall<'_>,
    gate: ReceiptEvent<'_>,
    response: ReceiptEvent<'_>,
) -> Checked<ReceiptEvent<'a>> {
    for event in events.all() {
        require_of(event, !event.is(DECISION), &EVENTS_MALFORMED, "a decision stands outside any turn's input")?;
        if event.is("turn.created") {
            let input = event.json.get("input");
            require_of(event, is_list_of(input, |_| true), &EVENTS_MALFORMED, "a turn has no input")?;
            let sound = is_list_of(input, |item| !says(item, "/type", DECISION) || is_well_formed_decision(item));
            require_of(event, sound, &EVENTS_MALFORMED, "a decision has the wrong shape")?;
        }
    }
    let mut decisions = events.inputs(DECISION);
    let (turn, decision) = decisions.next().ok_or_else(|| fault(&ALLOW_MISSING, "nobody decided on the release"))?;
    decisions
        .try_for_each(|(second, _)| require_of(second, false, &DECISION_REPEATED, "there is more than one decision"))?;
    [
        (release.is_named_by(decision, "/tool_call_id"), "the only decision is on another call"),
        (says(decision, "/approval/status", "allow"), "the release was denied"),
        (gate.at < turn.at && turn.at < response.at, "the allow is not between the request and the release"),
    ]
    .into_iter()
    .try_for_each(|(holds, otherwise)| require_of(turn, holds, &ALLOW_MISSING, otherwise))?;
    Ok(turn)
}

fn is_well_formed_decision(item: Json<'_>) -> bool {
    has_exactly(item, &["type", "thread_id", "tool_call_id", "approval"])
        && on_root(item)
        && item.text("tool_call_id").is_some()
        && item.get("approval").is_some_and(|approval| has_exactly(approval, &["status"]))
        && ["allow", "deny"].iter().any(|status| says(item, "/approval/status", status))
}
