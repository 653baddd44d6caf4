//! Skeletons of the entries that say where a bundle came from and how its agent was set up.

use crate::bundle::shape::Class::{Instructions, Messages, Other, Tools};
use crate::bundle::shape::Shape::{self, Count, Flag, List, Object, Part, Text};

pub(super) const HEADER: Shape = Object(
    &[("format", Count), ("made_by", Text), ("recorder", Text), ("server_version", Text), ("session", Text)],
    Other,
);

pub(super) const SOURCE: Shape =
    Object(&[("gaps", List(&Text)), ("sha256", Text), ("skipped", Count), ("streamed", Flag)], Other);

const CONNECTOR: Shape = Object(
    &[
        ("disable_tools", List(&Text)),
        ("enable_tools", List(&Text)),
        ("name", Text),
        ("require_approval_for_tools", List(&Text)),
    ],
    Other,
);

const SPEC: Shape = Object(
    &[
        ("config", Object(&[("sandbox", Object(&[("enabled", Flag)], Other))], Other)),
        ("instructions", Part(Instructions)),
        ("mcp_servers", List(&CONNECTOR)),
        ("messages", Part(Instructions)),
    ],
    Other,
);

pub(super) const SESSION: Shape = Object(
    &[
        ("agent", Object(&[("id", Text), ("name", Text), ("spec", SPEC), ("type", Text)], Other)),
        ("created_at", Text),
        ("id", Text),
        ("title", Part(Messages)),
        ("updated_at", Text),
    ],
    Other,
);

pub(super) const AGENT: Shape = Object(&[("id", Text), ("manifest", SPEC), ("name", Text)], Other);

pub(super) const TOOL: Shape = Object(
    &[("annotations", Object(&[("destructiveHint", Flag), ("readOnlyHint", Flag)], Tools)), ("name", Text)],
    Tools,
);

pub(super) const TOOLS: Shape = Object(&[("server", Text), ("tools", List(&TOOL))], Other);
