//! Skeletons of turns and events: just what the approval check needs.

use crate::bundle::shape::Class::{Arguments, Messages, Other, Paths, Results};
use crate::bundle::shape::Shape::{self, List, Object, Part, Text};
use crate::bundle::shape::Slot;

const CREATED_AT: Slot = ("created_at", Text);
const ID: Slot = ("id", Text);
const THREAD_ID: Slot = ("thread_id", Text);
const TOOL_CALL_ID: Slot = ("tool_call_id", Text);
const TYPE: Slot = ("type", Text);

const APPROVAL: Slot = ("approval", Object(&[("status", Text)], Messages));

const GRANT: Shape = Object(&[("expire_at", Text), TYPE], Other);

/// SDKs before 0.185 call the grant `action`, later ones `policy`.
const POLICIES: Slot =
    ("policies", List(&Object(&[("action", GRANT), ("name", Text), ("policy", GRANT), ("server_name", Text)], Other)));

const INPUT: Slot =
    ("input", List(&Object(&[APPROVAL, ("content", Part(Messages)), POLICIES, THREAD_ID, TOOL_CALL_ID, TYPE], Other)));

const STATE: Slot = ("state", Object(&[("output", Part(Messages)), ("reason", Text), ("status", Text)], Other));

const PARENT: Slot = ("parent", Object(&[THREAD_ID, TOOL_CALL_ID], Other));

pub(super) const TURN: Shape =
    Object(&[CREATED_AT, ID, INPUT, ("previous_turn_id", Text), ("session_id", Text), STATE], Other);

const TOOL_CALL: Shape = Object(
    &[
        ("function", Object(&[("arguments", Part(Arguments)), ("name", Text)], Other)),
        ID,
        ("tool_info", Object(&[("name", Text), ("server_id", Text), ("server_name", Text), TYPE], Other)),
        TYPE,
    ],
    Other,
);

const MODEL_MESSAGE: Shape = Object(
    &[
        ("content", Part(Messages)),
        CREATED_AT,
        ("finish_reason", Text),
        ID,
        ("reasoning_content", Part(Messages)),
        ("refusal", Part(Messages)),
        THREAD_ID,
        ("tool_calls", List(&TOOL_CALL)),
        TYPE,
    ],
    Other,
);

const RESPONSE: Shape = Object(&[("content", Part(Results)), CREATED_AT, ID, THREAD_ID, TOOL_CALL_ID, TYPE], Other);

const REQUEST: Shape = Object(
    &[CREATED_AT, ID, THREAD_ID, ("tool_calls", List(&Object(&[ID, ("source_event_id", Text)], Other))), TYPE],
    Other,
);

/// `approval_policies` has tool names for keys, which no closed skeleton can hold.
const CONNECTION: Shape = Object(
    &[("approval_policies", Part(Other)), ID, ("name", Text), ("session_id", Text), ("transport_type", Text)],
    Other,
);

const TURN_CREATED: Shape =
    Object(&[CREATED_AT, ID, INPUT, ("previous_turn_id", Text), STATE, THREAD_ID, ("turn_id", Text), TYPE], Other);

const TURN_STATE: Shape = Object(&[CREATED_AT, ID, STATE, THREAD_ID, TYPE], Other);

const THREAD: Shape = Object(&[CREATED_AT, ID, PARENT, STATE, THREAD_ID, TYPE], Messages);

/// The commonest come first.
pub(super) const BY_TYPE: &[(&str, &Shape)] = &[
    ("model.message", &MODEL_MESSAGE),
    ("tool.response", &RESPONSE),
    ("turn.created", &TURN_CREATED),
    ("turn.done", &TURN_STATE),
    ("turn.update", &TURN_STATE),
    ("tool.approval_required", &REQUEST),
    ("tool.response_required", &REQUEST),
    ("user.tool_approval", &Object(&[APPROVAL, CREATED_AT, ID, THREAD_ID, TOOL_CALL_ID, TYPE], Other)),
    (
        "user.tool_response",
        &Object(&[("content", Part(Messages)), CREATED_AT, ID, THREAD_ID, TOOL_CALL_ID, TYPE], Other),
    ),
    ("user.tool_approval_policy", &Object(&[CREATED_AT, ID, POLICIES, THREAD_ID, TYPE], Other)),
    ("mcp.initialize", &Object(&[CREATED_AT, ID, ("mcp_servers", List(&CONNECTION)), THREAD_ID, TYPE], Other)),
    ("thread.created", &THREAD),
    ("thread.done", &THREAD),
    ("sandbox.created", &Object(&[CREATED_AT, ID, ("sandbox_id", Part(Paths)), THREAD_ID, TYPE], Other)),
];

const ANY_OTHER: Shape = Object(&[CREATED_AT, ID, THREAD_ID, TYPE], Other);

pub(super) fn of_type(event_type: &str) -> &'static Shape {
    BY_TYPE.iter().find(|(name, _)| *name == event_type).map_or(&ANY_OTHER, |(_, shape)| shape)
}
