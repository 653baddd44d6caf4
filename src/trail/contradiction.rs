//! Events that a spec cannot have allowed. They show an edit that was undone before anyone looked.

use std::collections::BTreeSet;
use std::fmt;

use foldhash::{HashMap, HashSet};

use super::Trail;
use super::attempt::{Attempt, Fate};
use super::setup::{Hints, Setup};
use super::step::{StepKind, ToolName, TurnId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Contradiction {
    SandboxOff,
    ConnectorMissing(String),
    /// A call to this tool was gated and should not have been, or the other way round.
    Gating(ToolName),
}

/// Continues "the recorded spec …".
impl fmt::Display for Contradiction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SandboxOff => out.write_str("has the sandbox off, which the session used"),
            Self::ConnectorMissing(server) => write!(out, "lacks the connector {server}, which the session used"),
            Self::Gating(tool) => write!(out, "does not explain how {tool} was gated"),
        }
    }
}

#[derive(Default)]
pub(super) struct Contradictions<'t> {
    /// The first for each version of the spec.
    pub by_version: HashMap<usize, Contradiction>,
    pub mounted_outside: BTreeSet<&'t str>,
}

/// `spec_of` gives the version and the spec that would count for a turn.
pub(super) fn find<'t>(trail: &'t Trail, spec_of: impl Fn(TurnId) -> Option<(usize, &'t Setup)>) -> Contradictions<'t> {
    let mut found = Contradictions::default();
    let mounts_outside = trail.server_version.is_some() && !trail.server_is_before(180);
    let connections = trail.steps.iter().filter_map(|step| match step.kind {
        StepKind::Connected { server, .. } => Some((step.turn, trail.name(server))),
        _ => None,
    });
    let attempts = || trail.attempts.iter().filter(|attempt| attempt.fate != Fate::Rejected);
    let calls = attempts().filter_map(|attempt| Some((attempt.turn, trail[attempt.tool].server.as_deref()?)));
    let mut asked = HashSet::default();
    for (turn, server) in connections.chain(calls) {
        let Some((version, setup)) = spec_of(turn).filter(|(version, _)| asked.insert((*version, server))) else {
            continue;
        };
        if setup.connector(server).is_some() {
            continue;
        }
        if mounts_outside {
            found.mounted_outside.insert(server);
        } else {
            found.by_version.entry(version).or_insert_with(|| Contradiction::ConnectorMissing(server.to_owned()));
        }
    }
    let (lists, mut asked) = (RecordedLists::new(trail), HashSet::default());
    for attempt in attempts() {
        let Some((version, setup)) = spec_of(trail[attempt.call].turn) else { continue };
        let gated = was_gated(attempt);
        if asked.insert((version, attempt.tool, gated))
            && let Some(contradiction) = lists.contradiction(setup, &trail[attempt.tool], gated)
        {
            found.by_version.entry(version).or_insert(contradiction);
        }
    }
    found
}

/// `None` if the events do not show.
fn was_gated(attempt: &Attempt) -> Option<bool> {
    if attempt.request.is_some() || attempt.decision.is_some() {
        Some(true)
    } else {
        (attempt.fate == Fate::Ran && attempt.standing.is_none()).then_some(false)
    }
}

/// All the recorded lists of tools.
struct RecordedLists<'t> {
    servers: HashSet<&'t str>,
    hints: HashMap<ToolName, HashSet<Hints>>,
}

impl<'t> RecordedLists<'t> {
    fn new(trail: &'t Trail) -> Self {
        let mut hints = HashMap::<_, HashSet<_>>::default();
        for list in trail.tool_lists.iter().chain(&trail.later_tool_lists) {
            for (name, own) in list.tools.iter().flatten() {
                hints.entry(ToolName::on(&list.server, name)).or_default().insert(*own);
            }
        }
        Self { servers: trail.listed_servers(), hints }
    }

    fn contradiction(&self, setup: &Setup, tool: &ToolName, gated: Option<bool>) -> Option<Contradiction> {
        if tool.is_exec() {
            return (setup.sandbox == Some(false)).then_some(Contradiction::SandboxOff);
        }
        let (connector, gated) = (setup.connector(tool.server.as_deref()?)?, gated?);
        let fits = |hints: &Hints| connector.offers(&tool.name, *hints) && connector.gates(&tool.name, *hints) == gated;
        let explained = match self.hints.get(tool) {
            Some(hints) => hints.iter().all(fits),
            // Without a list nothing can be said; with one, a tool that it lacks is a sign.
            None => !self.servers.contains(connector.name.as_str()),
        };
        (!explained).then(|| Contradiction::Gating(tool.clone()))
    }
}
