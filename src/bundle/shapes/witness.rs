//! Skeletons of a witness's log. With every part withheld, they still show which tool was called, on which
//! connector and MCP session, when, in what order, and whether the call may write or was refused.

use super::session::TOOL;
use crate::bundle::shape::Class::{Arguments, Other, Results};
use crate::bundle::shape::Shape::{self, Count, Flag, List, Object, Part, Text};

/// The kinds of entry that only a witness writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum WitnessKind {
    /// The segment's place in its log. Always the second entry.
    Segment,
    /// An MCP session id that the witness issued.
    Session,
    /// One page of a connector's tools, as it passed through.
    Tools,
    /// A `tools/call`, forwarded or refused.
    Call,
    /// How a forwarded call ended.
    Result,
    /// The end of a run. Always the last entry.
    Stop,
}

impl WitnessKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Segment => "witness.segment",
            Self::Session => "witness.session",
            Self::Tools => "witness.tools",
            Self::Call => "witness.call",
            Self::Result => "witness.result",
            Self::Stop => "witness.stop",
        }
    }

    pub(super) fn shape(self) -> &'static Shape {
        match self {
            Self::Segment => &SEGMENT,
            Self::Session => &SESSION,
            Self::Tools => &TOOLS,
            Self::Call => &CALL,
            Self::Result => &RESULT,
            Self::Stop => &STOP,
        }
    }
}

const CONNECTOR: Shape = Object(&[("holds_credential", Flag), ("name", Text), ("upstream", Part(Other))], Other);

const SEGMENT: Shape = Object(
    &[
        ("connectors", List(&CONNECTOR)),
        ("enforce", Flag),
        ("log", Text),
        ("number", Count),
        ("previous", Text),
        ("started", Text),
    ],
    Other,
);

const SESSION: Shape = Object(&[("server", Text), ("session", Text)], Other);

const TOOLS: Shape = Object(&[("partial", Flag), ("server", Text), ("session", Text), ("tools", List(&TOOL))], Other);

/// The digest is a part too: a small state could be guessed from it.
const READING: Shape = Object(
    &[("content", Part(Results)), ("ended", Text), ("name", Text), ("sha256", Part(Results)), ("started", Text)],
    Other,
);

const ALLOW: Shape = Object(&[("call", Text), ("event", Text), ("session", Text), ("standing", Flag)], Other);

const CALL: Shape = Object(
    &[
        ("allow", ALLOW),
        ("arguments", Part(Arguments)),
        ("before", List(&READING)),
        ("params", Part(Other)),
        ("refused", Text),
        ("server", Text),
        ("session", Text),
        ("tool", Text),
        ("write", Flag),
    ],
    Other,
);

const RESULT: Shape = Object(
    &[
        ("after", List(&READING)),
        ("call", Object(&[("entry", Count), ("segment", Count)], Other)),
        ("ending", Text),
        ("reply", Part(Results)),
        ("status", Count),
    ],
    Other,
);

const STOP: Shape = Object(&[("killed", Flag), ("until", Text)], Other);
