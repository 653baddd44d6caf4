//! How the agent was set up when the recorder looked, which need not be how it was when it ran.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::bundle::Entry;
use crate::json::Json;

/// What an agent's spec says about its reach.
#[derive(Debug, Clone)]
pub struct Setup {
    pub entry: u32,
    pub seen: Option<Timestamp>,
    /// False if some of the spec could not be read.
    pub legible: bool,
    pub connectors: Vec<Connector>,
    pub sandbox: Option<bool>,
}

impl Setup {
    pub fn read(entry: &Entry<'_>, spec: Json<'_>) -> Self {
        Self {
            entry: entry.seq,
            seen: entry.seen,
            legible: entry.legible,
            connectors: spec.list("mcp_servers").map(Connector::read).collect(),
            sandbox: spec.pointer("/config/sandbox/enabled").and_then(Json::as_bool),
        }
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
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
