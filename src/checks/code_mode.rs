//! The sandbox's blind spot: a command run by `exec` can call any ungated MCP tool, with no event.

use std::collections::BTreeSet;

use super::approvals::about;
use super::catalog::Catalog;
use crate::finding::Finding;
use crate::policy::Access;
use crate::trail::{Attempt, Connector, Fate, Setup, StepKind, ToolName, Trail};

crate::finding::codes! {
    EXEC_MAY_HAVE_WRITTEN = "exec-may-have-written", Approvals, Unproven,
        "A sandbox command ran while it could have called a write, which would leave no event.",
        "In a policy, pin the command, add a [[state]] rule whose readings surround it, or list the ungated tools under read if they are reads.";
}

pub fn check(trail: &Trail, catalog: &Catalog<'_>) -> Vec<Finding> {
    let is_exec = |attempt: &&Attempt| attempt.fate.may_have_run() && trail[attempt.tool].is_exec();
    let mut commands = trail.attempts.iter().filter(is_exec).peekable();
    let Some(why) = commands.peek().and_then(|_| exposure(trail, catalog)) else { return Vec::new() };
    commands
        .map(|attempt| {
            about(trail, attempt, &EXEC_MAY_HAVE_WRITTEN, &format!("could have called a write unseen: {why}"))
        })
        .collect()
}

/// Why a command could have reached a write; `None` if it is shown that it could not.
fn exposure(trail: &Trail, catalog: &Catalog<'_>) -> Option<String> {
    let Some(setup) = trail.setups.last().filter(|setup| setup.legible) else {
        return Some("the agent's spec is not in the evidence".to_owned());
    };
    let mut ungated = BTreeSet::new();
    for connector in &setup.connectors {
        let mut lists = trail.tool_lists.iter().filter(|list| list.server == connector.name).peekable();
        if lists.peek().is_none() || lists.clone().any(|list| list.tools.is_none()) {
            return Some(format!("the tools of {} are not in the evidence", connector.name));
        }
        for (name, hints) in lists.flat_map(|list| list.tools.iter().flatten()) {
            let tool = ToolName::on(&connector.name, name);
            if connector.offers(name, *hints)
                && !connector.gates(name, *hints)
                && catalog.access_of(&tool) != Access::Read
            {
                ungated.insert(tool.to_string());
            }
        }
    }
    if !ungated.is_empty() {
        let shown = ungated.iter().take(5).map(String::as_str).collect::<Vec<_>>().join(", ");
        let more = if ungated.len() > 5 { format!(" and {} more", ungated.len() - 5) } else { String::new() };
        return Some(format!("nothing gates {shown}{more}"));
    }
    if !trail.grants.is_empty() {
        return Some("a standing approval may open the gate to scripts too".to_owned());
    }
    sign_of_change(trail, catalog, setup)
        .map(|sign| format!("the recorded spec may not be the one that was in force, as {sign}"))
}

fn sign_of_change(trail: &Trail, catalog: &Catalog<'_>, setup: &Setup) -> Option<String> {
    if trail.setups.iter().any(|other| other.connectors != setup.connectors) {
        return Some("it changed while the session was being recorded".to_owned());
    }
    // Only a new turn or a patch moves this time, and a new turn moves it to just before its own.
    if trail.updated > trail.turns.iter().filter_map(|turn| turn.created).max() {
        return Some("the session was edited after its last turn began".to_owned());
    }
    if setup.sandbox == Some(false) {
        return Some("it has the sandbox off".to_owned());
    }
    let mount = |server: &str| setup.connectors.iter().find(|connector| connector.name == server);
    let unmounted = trail.steps.iter().find_map(|step| match step.kind {
        StepKind::Connected { server, .. } if mount(trail.name(server)).is_none() => Some(trail.name(server)),
        _ => None,
    });
    if let Some(server) = unmounted {
        return Some(format!("it lacks the connector {server}, which the session used"));
    }
    trail.attempts.iter().find_map(|attempt| {
        let tool = &trail[attempt.tool];
        let explained =
            mount(tool.server.as_deref()?).is_some_and(|connector| explains(connector, catalog, tool, attempt));
        (!explained && attempt.fate != Fate::Rejected).then(|| format!("it does not explain how {tool} was gated"))
    })
}

/// Whether the attempt was gated, or not, just as the connector's selectors would have it.
fn explains(connector: &Connector, catalog: &Catalog<'_>, tool: &ToolName, attempt: &Attempt) -> bool {
    let gate_seen = match (attempt.request, attempt.fate) {
        (Some(_), _) => true,
        (None, Fate::Ran) => false,
        (None, _) => return true,
    };
    let hints = catalog.hints(tool);
    !hints.is_empty()
        && hints
            .iter()
            .all(|hints| connector.offers(&tool.name, *hints) && connector.gates(&tool.name, *hints) == gate_seen)
}
