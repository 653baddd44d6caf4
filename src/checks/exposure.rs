//! The writes that a sandbox command could have reached.

use std::collections::BTreeSet;
use std::fmt;

use foldhash::HashMap;

use super::case::Case;
use crate::phrases::first_few;
use crate::policy::{Access, ToolPattern};
use crate::trail::{Hints, ShownSpec, ToolList, ToolName, TurnId};

#[derive(Default)]
pub struct Exposure {
    /// No spec counts, so the agent may have had any connector at all, with nothing gated.
    unbounded: bool,
    /// The connectors whose tools are not in the evidence.
    unlisted: BTreeSet<String>,
    /// The open tools that are not reads.
    writes: BTreeSet<ToolName>,
    /// Whether any of those is known to write.
    has_declared_write: bool,
    /// The open tools that the policy calls reads, against their annotations.
    disputed: BTreeSet<ToolName>,
    /// Those of them that no finding has named yet.
    pub disputed_unreported: BTreeSet<ToolName>,
    /// A standing approval opened some of `writes`.
    by_grant: bool,
    /// The tools that a standing approval is for are withheld.
    pub grant_withheld: bool,
}

impl Exposure {
    pub fn under(case: &Case<'_>, spec: Option<ShownSpec<'_>>) -> Self {
        let Some(spec) = spec else { return Self { unbounded: true, ..Self::default() } };
        let (trail, mut exposure) = (case.trail, Self::default());
        let mut lists = HashMap::<_, Vec<_>>::default();
        trail.tool_lists.iter().for_each(|list| lists.entry(list.server.as_str()).or_default().push(list));
        let lists_of = |server: &str| lists.get(server).map_or(&[][..], Vec::as_slice);
        // Only `@all` selects a tool with no name and no annotations, and it needs no list to be understood.
        for connector in spec.setup.connectors.iter().filter(|connector| !connector.gates("", Hints::default())) {
            let is_open = |name: &str, hints| connector.offers(name, hints) && !connector.gates(name, hints);
            exposure.add_connector(case, &connector.name, lists_of(&connector.name), is_open);
        }
        for server in &case.in_force().mounted_outside {
            exposure.add_connector(case, server, lists_of(server), |_, _| true);
        }
        // A standing approval may open the gate to scripts too.
        let (ungated, mut opened) = (exposure.writes.len(), BTreeSet::new());
        for grant in trail.grants.iter().filter(|grant| opened.insert((grant.server, grant.tool))) {
            let server = trail.name(grant.server);
            match grant.tool {
                Some(tool) => exposure.add_tool(case, ToolName::on(server, trail.name(tool))),
                None => exposure.add_connector(case, server, lists_of(server), |_, _| true),
            }
            exposure.grant_withheld |= grant.tool.is_none() && ungated == 0;
        }
        exposure.by_grant = exposure.writes.len() > ungated;
        exposure.disputed_unreported = exposure.disputed.clone();
        exposure
    }

    fn add_connector(
        &mut self,
        case: &Case<'_>,
        server: &str,
        lists: &[&ToolList],
        is_open: impl Fn(&str, Hints) -> bool,
    ) {
        // A connector that is down, or wants a sign-in, may list nothing.
        if lists.is_empty() || lists.iter().any(|list| list.tools.as_ref().is_none_or(Vec::is_empty)) {
            self.unlisted.insert(server.to_owned());
        }
        let tools = lists.iter().flat_map(|list| list.tools.iter().flatten());
        for (name, _) in tools.filter(|(name, hints)| is_open(name, *hints)) {
            self.add_tool(case, ToolName::on(server, name));
        }
    }

    fn add_tool(&mut self, case: &Case<'_>, tool: ToolName) {
        match case.catalog.access_of(&tool) {
            Access::Read if case.catalog.is_disputed(&tool) => drop(self.disputed.insert(tool)),
            Access::Read => {}
            access => {
                self.has_declared_write |= access != Access::Undeclared;
                self.writes.insert(tool);
            }
        }
    }

    pub fn reaches_a_write(&self) -> bool {
        self.unbounded || !self.unlisted.is_empty() || !self.writes.is_empty()
    }

    /// The open tools, if declaring them as reads would leave no write.
    pub fn undeclared_alone(&self) -> Option<&BTreeSet<ToolName>> {
        (!self.unbounded && self.unlisted.is_empty() && !self.has_declared_write).then_some(&self.writes)
    }

    /// Whether a witness saw every call that this turn made to a tool within reach.
    pub fn is_watched(&self, case: &Case<'_>, turn: TurnId) -> bool {
        let is_watched = |connector: &str| case.trail.sightings.watched(turn, connector);
        let is_seen = |tool: &ToolName| tool.server.as_deref().is_some_and(is_watched);
        let mut tools = self.writes.iter().chain(&self.disputed);
        match &case.policy.witness {
            // The policy says that no other connector can write. A tool that is known to write says otherwise.
            Some(table) => {
                table.connectors.iter().all(|connector| is_watched(connector))
                    && tools.all(|tool| is_seen(tool) || case.catalog.access_of(tool) < Access::Write)
            }
            None => !self.unbounded && tools.all(is_seen) && self.unlisted.iter().all(|server| is_watched(server)),
        }
    }

    /// Whether these patterns name every tool that was within reach.
    pub fn is_covered_by(&self, watched: &[&ToolPattern]) -> bool {
        let any = |holds: &dyn Fn(&ToolPattern) -> bool| watched.iter().any(|pattern| holds(pattern));
        (!self.unbounded || any(&|pattern| pattern.as_str() == "*/*"))
            && self.writes.iter().chain(&self.disputed).all(|tool| any(&|pattern| pattern.matches(tool)))
            && self.unlisted.iter().all(|server| any(&|pattern| pattern.covers_server(server)))
    }
}

/// Why a write was within reach, under a spec that counts.
impl fmt::Display for Exposure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(server) = self.unlisted.first() {
            return write!(out, "the tools of {server} are not in the evidence");
        }
        write!(out, "nothing gates {}", first_few(&self.writes, 5))?;
        out.write_str(if self.by_grant { ", counting standing approvals" } else { "" })
    }
}
