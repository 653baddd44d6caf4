//! Whether each tool reads or writes: as the policy says, else as its annotations said at the time.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::policy::{Access, Policy};
use crate::trail::{Attempt, Hints, ToolName, Trail, TurnId, TurnStatus};

pub struct Catalog<'t> {
    policy: &'t Policy,
    listed: HashMap<(&'t str, &'t str), ListedTool>,
    /// For each tool that was called.
    called: Vec<AccessHistory>,
    disputed: Vec<bool>,
    /// For each turn; empty unless some tool's access changed.
    spans: Vec<RangeInclusive<u32>>,
}

/// One tool, over all recorded lists.
#[derive(Default)]
struct ListedTool {
    /// Every set of annotations that it was seen with.
    hints: Vec<Hints>,
    sightings: Vec<AccessSighting>,
}

#[derive(Clone, Copy)]
struct AccessSighting {
    entry: u32,
    access: Access,
    /// How often the access had changed by then.
    changes: usize,
}

enum AccessHistory {
    Always(Access),
    Changed(Vec<AccessSighting>),
}

impl<'t> Catalog<'t> {
    pub fn new(trail: &'t Trail, policy: &'t Policy) -> Self {
        let mut listed = HashMap::<_, ListedTool>::default();
        for list in trail.tool_lists.iter().chain(&trail.later_tool_lists) {
            for (name, hints) in list.tools.iter().flatten() {
                listed.entry((list.server.as_str(), name.as_str())).or_default().add(list.entry, *hints);
            }
        }
        let mut catalog = Self { policy, listed, called: Vec::new(), disputed: Vec::new(), spans: Vec::new() };
        catalog.called = trail.tools.iter().map(|tool| catalog.history(tool)).collect();
        catalog.disputed = trail.tools.iter().map(|tool| catalog.is_disputed(tool)).collect();
        if catalog.called.iter().any(|called| matches!(called, AccessHistory::Changed(_))) {
            catalog.spans = (0..trail.turns.len()).map(|turn| span(trail, TurnId::at(turn))).collect();
        }
        catalog
    }

    /// What the attempt's tool did when it was called. Nothing says, if its annotations may have
    /// changed just then, or called it a read only for a time: that is how a write slips past the gate.
    pub fn access(&self, attempt: &Attempt) -> Access {
        match &self.called[attempt.tool.index()] {
            AccessHistory::Always(access) => *access,
            AccessHistory::Changed(sightings) => {
                let around = around(&self.spans[attempt.turn.index()], sightings);
                let ends = around.first().zip(around.last());
                let steady = ends.filter(|(first, last)| first.changes == last.changes && first.access != Access::Read);
                steady.map_or(Access::Undeclared, |(first, _)| first.access)
            }
        }
    }

    /// The most that the tool could do at any time.
    pub fn access_of(&self, tool: &ToolName) -> Access {
        self.policy.tools.access(tool).unwrap_or_else(|| match tool.server {
            Some(_) => self.hints(tool).iter().copied().map(Self::annotated).max().unwrap_or(Access::Undeclared),
            // What `exec` can reach is judged apart, whatever it is called here.
            None if tool.is_exec() || ToolName::HARMLESS.contains(&&*tool.name) => Access::Read,
            None if ToolName::SYSTEM_READS.contains(&&*tool.name) => Access::Read,
            None if tool.is_system_write() => Access::Write,
            None => Access::Undeclared,
        })
    }

    /// Whether the policy calls the tool a read, and it has said itself that it writes.
    pub fn is_disputed(&self, tool: &ToolName) -> bool {
        self.says_it_writes(tool) && self.policy.tools.disputes(tool)
    }

    pub fn says_it_writes(&self, tool: &ToolName) -> bool {
        tool.is_system_write() || self.hints(tool).iter().any(|hints| hints.writes() == Some(true))
    }

    /// Whether the attempt's tool is a read, and nothing says otherwise.
    pub fn is_plain_read(&self, attempt: &Attempt) -> bool {
        self.access(attempt) == Access::Read && !self.disputed[attempt.tool.index()]
    }

    /// What annotations alone make of a tool.
    pub fn annotated(hints: Hints) -> Access {
        hints.writes().map_or(Access::Undeclared, |writes| if writes { Access::Write } else { Access::Read })
    }

    /// Empty for a tool that no recorded list has.
    pub fn hints<'a>(&'a self, tool: &'a ToolName) -> &'a [Hints] {
        self.listed(tool).map_or(&[], |listed| &listed.hints)
    }

    /// The entries at which the annotations of a tool that was called made it out to be something else.
    pub fn changes<'a>(&'a self, trail: &'a Trail) -> impl Iterator<Item = (&'a ToolName, u32)> {
        trail.tools.iter().zip(&self.called).flat_map(|(tool, called)| {
            let sightings = if let AccessHistory::Changed(sightings) = called { sightings.as_slice() } else { &[] };
            sightings.windows(2).filter(|pair| pair[0].access != pair[1].access).map(move |pair| (tool, pair[1].entry))
        })
    }

    fn listed<'a>(&'a self, tool: &'a ToolName) -> Option<&'a ListedTool> {
        let listed: &HashMap<(&str, &str), _> = &self.listed;
        listed.get(&(tool.server.as_deref()?, &*tool.name))
    }

    fn history(&self, tool: &ToolName) -> AccessHistory {
        let changed = |listed: &&ListedTool| listed.sightings.last().is_some_and(|last| last.changes > 0);
        match self.listed(tool).filter(changed) {
            Some(listed) if self.policy.tools.access(tool).is_none() => {
                AccessHistory::Changed(listed.sightings.clone())
            }
            _ => AccessHistory::Always(self.access_of(tool)),
        }
    }
}

impl ListedTool {
    fn add(&mut self, entry: u32, hints: Hints) {
        if !self.hints.contains(&hints) {
            self.hints.push(hints);
        }
        // A tool that one list has twice counts as the stricter of the two.
        let twin = self.sightings.pop_if(|last| last.entry == entry);
        let access = Catalog::annotated(hints).max(twin.map_or(Access::Read, |twin| twin.access));
        let changes = self.sightings.last().map_or(0, |last| last.changes + usize::from(last.access != access));
        self.sightings.push(AccessSighting { entry, access, changes });
    }
}

/// The sightings that may have been in force during `span`: the last before it, any inside it, and
/// the first after it.
///
/// A recorder that sees a change restates the old list before the turns that are new to it, and puts
/// the new list after them. So only those turns lie between two different lists.
fn around<'s>(span: &RangeInclusive<u32>, sightings: &'s [AccessSighting]) -> &'s [AccessSighting] {
    let before = sightings.partition_point(|sighting| sighting.entry < *span.start());
    let inside = sightings.partition_point(|sighting| sighting.entry <= *span.end());
    &sightings[before.saturating_sub(1)..sightings.len().min(inside + 1)]
}

/// The entries that a turn covers. One that has not ended may yet cover any later one.
fn span(trail: &Trail, turn: TurnId) -> RangeInclusive<u32> {
    let turn = &trail[turn];
    let entries = || turn.steps().map(|step| trail[step].entry).chain([turn.entry]);
    let end = entries().max().filter(|_| turn.status != TurnStatus::Open);
    entries().min().unwrap_or_default()..=end.unwrap_or(u32::MAX)
}
