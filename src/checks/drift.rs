//! Signs that the recorded spec is not the one that was in force. TrueForge keeps no history of it.

use foldhash::HashMap;

use super::catalog::Catalog;
use crate::trail::{Attempt, Connector, Fate, Setup, StepKind, ToolName, Trail};

pub fn sign_of_change(trail: &Trail, catalog: &Catalog<'_>, setup: &Setup) -> Option<String> {
    if trail.setups.iter().any(|other| other.connectors != setup.connectors) {
        return Some("it changed while the session was being recorded".to_owned());
    }
    // Only a new turn or a patch moves this time, and a new turn moves it to just before its own.
    if trail.updated > trail.turns.iter().filter_map(|turn| turn.created).max() {
        return Some("the session was edited after its last turn began".to_owned());
    }
    if setup.sandbox == Some(false) && trail.attempts.iter().any(|attempt| trail[attempt.tool].is_exec()) {
        return Some("it has the sandbox off, which the session used".to_owned());
    }
    let mounts: HashMap<_, _> = setup.connectors.iter().map(|connector| (connector.name.as_str(), connector)).collect();
    let mount = |server: &str| mounts.get(server).copied();
    let unmounted = trail.steps.iter().find_map(|step| match step.kind {
        StepKind::Connected { server, .. } if mount(trail.name(server)).is_none() => Some(trail.name(server)),
        _ => None,
    });
    if let Some(server) = unmounted {
        return Some(format!("it lacks the connector {server}, which the session used"));
    }
    let listed = trail.listed_servers();
    trail.attempts.iter().find_map(|attempt| {
        let tool = &trail[attempt.tool];
        let explained = mount(tool.server.as_deref()?).is_some_and(|connector| {
            explains(connector, listed.contains(connector.name.as_str()), catalog, tool, attempt)
        });
        (!explained && attempt.fate != Fate::Rejected).then(|| format!("it does not explain how {tool} was gated"))
    })
}

/// Whether the attempt was gated, or not, just as the connector's selectors would have it.
fn explains(connector: &Connector, is_listed: bool, catalog: &Catalog<'_>, tool: &ToolName, attempt: &Attempt) -> bool {
    let gate_seen = match (attempt.request, attempt.fate) {
        (Some(_), _) => true,
        (None, Fate::Ran) if attempt.standing.is_none() => false,
        (None, _) => return true,
    };
    let hints = catalog.hints(tool);
    // Without a list nothing can be said; with one, a tool that it lacks is a sign.
    !(hints.is_empty() && is_listed)
        && hints
            .iter()
            .all(|hints| connector.offers(&tool.name, *hints) && connector.gates(&tool.name, *hints) == gate_seen)
}
