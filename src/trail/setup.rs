//! How the agent was set up when the recorder looked, which need not be how it was when it ran.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::step::Time;
use crate::bundle::{Entry, EntryKind, Rebuilt};
use crate::json::{self, Digest, Doc, Json};

/// Members that upgrades of TrueForge add to stored specs.
const ADDED_BY_UPGRADES: [&str; 2] = ["/model/type", "/config/sandbox/environment_name"];

/// One sighting of the agent's spec, and what it says about the agent's reach.
#[derive(Debug, Clone)]
pub struct Setup {
    pub entry: u32,
    pub seen: Option<Time>,
    /// It is part of the session, and not a saved agent's.
    pub inline: bool,
    /// For an inline spec, when the server had last changed the session.
    pub updated: Option<Time>,
    /// False if some of the spec could not be read.
    pub legible: bool,
    pub connectors: Vec<Connector>,
    pub sandbox: Option<bool>,
    /// The whole spec, unless some of it is withheld.
    whole: Option<Doc<'static>>,
    /// Of its skeleton and its parts' salted digests. Equal ones show equal specs, withheld or not.
    commitment: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Sameness {
    Same,
    Different,
    /// What can be seen of the two is the same.
    Withheld,
}

impl Setup {
    /// Where an entry of this kind holds a spec.
    pub fn place_in(kind: EntryKind) -> Option<&'static str> {
        match kind {
            EntryKind::Session => Some("/agent/spec"),
            EntryKind::Agent => Some("/manifest"),
            _ => None,
        }
    }

    /// `None` if the entry holds no spec. `value` is the entry's, rebuilt.
    pub(super) fn read(entry: &Entry<'_>, value: &Rebuilt) -> Option<Self> {
        let place = Self::place_in(entry.kind?)?;
        let spec = entry.body.pointer(place).filter(|spec| !spec.is_null())?;
        let is_inside = |pointer: &str| pointer.starts_with(place);
        let parts = entry.commitments().filter(|(pointer, _)| is_inside(pointer));
        let committed: String = parts.flat_map(|(pointer, digest)| [pointer, digest]).chain([spec.raw()]).collect();
        let whole = || Doc::parse(Doc::parse(&value.json).ok()?.root().pointer(place)?.raw().to_owned()).ok();
        Some(Self {
            entry: entry.seq,
            seen: entry.seen.and_then(Time::of),
            inline: entry.kind == Some(EntryKind::Session),
            updated: Time::at(entry.body, "updated_at"),
            legible: entry.legible,
            connectors: spec.list("mcp_servers").map(Connector::read).collect(),
            sandbox: spec.pointer("/config/sandbox/enabled").and_then(Json::as_bool),
            whole: if value.withheld.iter().any(|part| is_inside(part)) { None } else { whole() },
            commitment: Digest::of(committed),
        })
    }

    pub fn connector(&self, name: &str) -> Option<&Connector> {
        self.connectors.iter().find(|connector| connector.name == name)
    }

    pub(super) fn compare(&self, later: &Self) -> Sameness {
        if self.commitment == later.commitment {
            return Sameness::Same;
        }
        if self.connectors != later.connectors || self.sandbox != later.sandbox {
            return Sameness::Different;
        }
        let (Some(before), Some(after)) = (&self.whole, &later.whole) else { return Sameness::Withheld };
        let mut sameness = Sameness::Same;
        json::each_difference(before.root(), after.root(), |pointer, [earlier, _]| {
            if earlier.is_some() || !ADDED_BY_UPGRADES.contains(&pointer) {
                sameness = Sameness::Different;
            }
        });
        sameness
    }
}

/// One connector in a spec, with TrueForge's selectors for its tools.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Connector {
    pub name: String,
    enabled: BTreeSet<String>,
    disabled: BTreeSet<String>,
    gated: BTreeSet<String>,
}

impl Connector {
    pub fn read(mount: Json<'_>) -> Self {
        let selectors = |key| mount.list(key).filter_map(Json::as_str).map(String::from).collect::<BTreeSet<_>>();
        let states_enabled = mount.get("enable_tools").is_some_and(|list| !list.is_null());
        Self {
            name: mount.text("name").unwrap_or_default().into_owned(),
            enabled: if states_enabled { selectors("enable_tools") } else { ["@all".to_owned()].into() },
            disabled: selectors("disable_tools"),
            // The default differs between versions, so a spec that states none is taken to gate nothing.
            gated: selectors("require_approval_for_tools"),
        }
    }

    /// Whether the agent may call the tool at all.
    pub fn offers(&self, tool: &str, hints: Hints) -> bool {
        hints.selected_by(&self.enabled, tool) && !hints.selected_by(&self.disabled, tool)
    }

    /// Whether a call to the tool waits for approval.
    pub fn gates(&self, tool: &str, hints: Hints) -> bool {
        hints.selected_by(&self.gated, tool)
    }
}

/// A tool's annotations. TrueForge gives missing ones no default, and neither do we.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Hints {
    read_only: Option<bool>,
    destructive: bool,
}

impl Hints {
    pub fn read(tool: Json<'_>) -> Self {
        let hint = |name| tool.get("annotations")?.get(name)?.as_bool();
        Self { read_only: hint("readOnlyHint"), destructive: hint("destructiveHint") == Some(true) }
    }

    /// `None` if the annotations do not say.
    pub fn writes(self) -> Option<bool> {
        if self.destructive { Some(true) } else { self.read_only.map(|read_only| !read_only) }
    }

    fn selected_by(self, selectors: &BTreeSet<String>, tool: &str) -> bool {
        let applicable = [
            ("@all", true),
            ("@read-only", self.read_only == Some(true)),
            ("@write", self.read_only == Some(false) && !self.destructive),
            ("@destructive", self.destructive),
        ];
        // A tool cannot select itself by being named like a tag.
        let by_name = applicable.iter().all(|(tag, _)| *tag != tool) && selectors.contains(tool);
        by_name || applicable.iter().any(|(tag, applies)| *applies && selectors.contains(*tag))
    }
}

#[derive(Debug, Clone)]
pub struct ToolList {
    pub entry: u32,
    pub seen: Option<Timestamp>,
    pub server: String,
    /// `None` if the server would not list them.
    pub tools: Option<Vec<(String, Hints)>>,
}

impl ToolList {
    pub fn read(entry: &Entry<'_>) -> Self {
        let listed = entry.body.get("tools").filter(|tools| !tools.is_null());
        let tool = |tool: Json<'_>| Some((tool.text("name")?.into_owned(), Hints::read(tool)));
        Self {
            entry: entry.seq,
            seen: entry.seen,
            server: entry.body.text("server").unwrap_or_default().into_owned(),
            tools: listed.and_then(|tools| tools.items().map(tool).collect()),
        }
    }
}
