//! The judgment session: the model could read the clock once, and otherwise only answer.

use serde_json::{Value, json};

use super::canonical;
use super::codes::JUDGMENT;
use super::inputs::PriorRun;
use crate::finding::Finding;
use crate::json::{Json, Kind};
use crate::receipts::shape::{Hex, has_exactly, says, sole, unless};

const ALLOWED: [&str; 4] = ["turn.created", "model.message", "tool.response", "turn.done"];
const CLOCK: &str = "get_current_datetime";
const TOOL_HASHES: [&str; 3] =
    ["caller_tool_descriptions_sha256", "runtime_tool_surface_sha256", "runtime_tool_surface_manifest_sha256"];

/// Applies the harness's gate to the events again, and holds its records to the result.
pub fn check([preflight, events, record]: [Json<'_>; 3], answer: &[u8], prior: &PriorRun) -> Vec<Finding> {
    let of_type = |name| events.items().filter(move |event| says(*event, "/type", name));
    let calls: Vec<_> = events.items().flat_map(|event| event.list("tool_calls")).collect();
    let responses: Vec<_> = of_type("tool.response").collect();
    let done = sole(of_type("turn.done")).filter(|done| says(*done, "/state/status", "done"));
    let is_allowed = |event: Json<'_>| {
        ALLOWED.iter().any(|name| says(event, "/type", name))
            && event.get("tool_calls").is_none_or(|calls| calls.kind() == Kind::Array)
    };
    let answered =
        calls.iter().map(|call| call.text("id")).eq(responses.iter().map(|response| response.text("tool_call_id")));
    let output = done.and_then(|done| done.pointer("/state/output/content")?.as_str());

    let content = responses.first().and_then(|response| response.get("content"));
    let content =
        content.map(|content| Hex::of(content.as_str().map_or_else(|| canonical::text(content), String::from)));
    let surface = prior.gives("runtime_tool_surface_sha256").map(Json::to_value);
    let derived: [(&str, Value); 10] = [
        ("/schema", "judgment_execution_evidence/v1".into()),
        ("/persisted_events_sha256", json!(Hex::of(canonical::text(events)))),
        ("/event_count", events.items().count().into()),
        ("/terminal_status", "done".into()),
        ("/availability", json!({"runtime_tool_surface_sha256": surface, "available_tool_count": 1})),
        ("/exercise/tool_call_count", calls.len().into()),
        ("/exercise/tool_response_count", responses.len().into()),
        ("/exercise/response_content_sha256", json!(content)),
        ("/status", "ESTABLISHED".into()),
        ("/failure_reasons", json!([])),
    ];
    let untrue =
        derived.iter().find(|(pointer, value)| record.pointer(pointer).map(Json::to_value).as_ref() != Some(value));
    let same_tools = TOOL_HASHES
        .iter()
        .all(|key| preflight.get(key).is_none_or(|own| prior.gives(key).map(Json::raw) == Some(own.raw())));
    unless(
        &JUDGMENT,
        "the judgment session",
        [
            (
                says(preflight, "/status", "VERIFIED_BEFORE_TURN") && same_tools,
                "was not checked beforehand for the tools that the prior gives",
            ),
            (events.items().all(is_allowed), "has an event that is forbidden or malformed"),
            (done.is_some(), "does not have exactly one turn that ended as done"),
            (calls.len() <= 1 && calls.iter().copied().all(reads_clock), "made some other call than one to the clock"),
            (answered, "has responses that do not answer its calls"),
            (
                output.is_none_or(|output| output.as_bytes() == answer),
                "gave another answer than the one that was judged",
            ),
            (untrue.is_none(), &format!("has a record whose {} is wrong", untrue.map_or("", |(pointer, _)| pointer))),
        ],
    )
}

fn reads_clock(call: Json<'_>) -> bool {
    let functions = [json!(""), json!({})].map(|arguments| json!({"name": CLOCK, "arguments": arguments}));
    has_exactly(call, &["id", "type", "function", "tool_info"])
        && call.text("id").is_some_and(|id| (1..=256).contains(&id.len()))
        && says(call, "/type", "function")
        && call.get("function").is_some_and(|function| functions.contains(&function.to_value()))
        && call.get("tool_info").map(Json::to_value) == Some(json!({"type": "truefoundry-system", "name": CLOCK}))
}
