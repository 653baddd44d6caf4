//! The sandbox's blind spot: a command run by `exec` can call any ungated MCP tool, with no event.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::approvals::about;
use super::case::Case;
use super::drift::sign_of_change;
use super::sandbox::is_pinned;
use super::state::History;
use crate::finding::Finding;
use crate::policy::{Access, ToolPattern};
use crate::trail::{Attempt, Connector, Hints, StepKind, ToolList, ToolName};

crate::finding::codes! {
    EXEC_MAY_HAVE_WRITTEN = "exec-may-have-written", Approvals, Unproven,
        "A sandbox command ran while it could have called a write, which would leave no event.",
        "In a policy, pin the command, add a [[state]] rule whose readings surround it, or list the ungated tools under read if they are reads.";
}

/// The writes that a command could have reached.
#[derive(Default)]
struct Exposure<'t> {
    /// By connector.
    lists: HashMap<&'t str, Vec<&'t ToolList>>,
    why: String,
    tools: BTreeSet<ToolName>,
    /// The connectors whose tools are not in the evidence.
    unlisted: BTreeSet<String>,
}

pub fn check(case: &Case<'_>, states: &[History<'_>]) -> Vec<Finding> {
    let trail = case.trail;
    let mut commands = case.commands().peekable();
    let Some(exposure) = commands.peek().and_then(|_| exposure(case)) else { return Vec::new() };
    let mut covered = HashMap::default();
    let mut is_settled = |attempt: &Attempt| {
        let steady: Vec<_> = states.iter().map(|state| state.is_steady_across(case.timeline().span(attempt))).collect();
        *covered.entry(steady).or_insert_with_key(|steady| {
            let watched = states.iter().zip(steady).filter(|(_, steady)| **steady);
            exposure.is_covered_by(&watched.flat_map(|(history, _)| &history.state.changed_by).collect::<Vec<_>>())
        })
    };
    let doubted =
        commands.filter(|attempt| is_pinned(trail, case.policy, attempt) != Some(true) && !is_settled(attempt));
    let what = format!("could have called a write unseen: {}", exposure.why);
    doubted.map(|attempt| about(trail, attempt, &EXEC_MAY_HAVE_WRITTEN, &what)).collect()
}

impl Exposure<'_> {
    fn is_covered_by(&self, watched: &[&ToolPattern]) -> bool {
        !watched.is_empty()
            && self.tools.iter().all(|tool| watched.iter().any(|pattern| pattern.matches(tool)))
            && self.unlisted.iter().all(|server| watched.iter().any(|pattern| pattern.covers_server(server)))
    }

    /// Adds the tools of `server` that are not reads and that `is_open` accepts.
    fn add(&mut self, case: &Case<'_>, server: &str, is_open: impl Fn(&str, Hints) -> bool) {
        let mut lists = self.lists.get(server).into_iter().flatten().peekable();
        if lists.peek().is_none() || lists.clone().any(|list| list.tools.is_none()) {
            self.unlisted.insert(server.to_owned());
        }
        let open = lists.flat_map(|list| list.tools.iter().flatten()).filter(|(name, hints)| is_open(name, *hints));
        let tools = open.map(|(name, _)| ToolName::on(server, name));
        self.tools.extend(tools.filter(|tool| case.catalog.access_of(tool) != Access::Read));
    }
}

/// `None` if it is shown that a command could reach no write.
fn exposure<'t>(case: &Case<'t>) -> Option<Exposure<'t>> {
    let trail = case.trail;
    let setup = trail.setups.last().filter(|setup| setup.legible);
    let mut exposure = Exposure::default();
    trail.tool_lists.iter().for_each(|list| exposure.lists.entry(&list.server).or_default().push(list));
    for connector in setup.iter().flat_map(|setup| &setup.connectors) {
        exposure
            .add(case, &connector.name, |name, hints| connector.offers(name, hints) && !connector.gates(name, hints));
    }
    let ungated = match (exposure.unlisted.first(), exposure.tools.len()) {
        (Some(server), _) => Some(format!("the tools of {server} are not in the evidence")),
        (None, 0) => None,
        (None, count) => {
            let shown = exposure.tools.iter().take(5).map(ToolName::to_string).collect::<Vec<_>>().join(", ");
            let more = if count > 5 { format!(" and {} more", count - 5) } else { String::new() };
            Some(format!("nothing gates {shown}{more}"))
        }
    };
    let unreliable = match setup {
        None => Some("the agent's spec is not in the evidence".to_owned()),
        Some(_) if !trail.grants.is_empty() => Some("a standing approval may open the gate to scripts too".to_owned()),
        Some(setup) => sign_of_change(trail, &case.catalog, setup)
            .map(|sign| format!("the recorded spec may not be the one that was in force, as {sign}")),
    };
    // Where the spec's gates cannot be relied on, any write of any connector may have been open.
    if unreliable.is_some() {
        servers(case).into_iter().for_each(|server| exposure.add(case, server, |_, _| true));
    }
    Some(Exposure { why: ungated.or(unreliable)?, ..exposure })
}

/// Every connector that the session is known to have had.
fn servers<'t>(case: &Case<'t>) -> BTreeSet<&'t str> {
    let trail = case.trail;
    let mounted = trail.setups.iter().flat_map(|setup| &setup.connectors).map(|Connector { name, .. }| name.as_str());
    let connected = trail.steps.iter().filter_map(|step| match step.kind {
        StepKind::Connected { server, .. } => Some(trail.name(server)),
        _ => None,
    });
    let ran = trail.attempts.iter().filter(|attempt| attempt.fate.may_have_run());
    mounted.chain(connected).chain(ran.filter_map(|attempt| trail[attempt.tool].server.as_deref())).collect()
}
