//! Whether each tool reads or writes: as the policy says, else as its recorded annotations say.

use foldhash::HashMap;

use crate::policy::{Access, Policy};
use crate::trail::{Attempt, Hints, ToolName, Trail};

pub struct Catalog<'t> {
    policy: &'t Policy,
    /// Every set of annotations that each listed tool was seen with.
    hints: HashMap<(&'t str, &'t str), Vec<Hints>>,
    /// For each tool that was called.
    called: Vec<Access>,
}

impl<'t> Catalog<'t> {
    pub fn new(trail: &'t Trail, policy: &'t Policy) -> Self {
        let mut hints = HashMap::<_, Vec<_>>::default();
        for list in &trail.tool_lists {
            for (name, listed) in list.tools.iter().flatten() {
                let seen = hints.entry((list.server.as_str(), name.as_str())).or_default();
                if !seen.contains(listed) {
                    seen.push(*listed);
                }
            }
        }
        let mut catalog = Self { policy, hints, called: Vec::new() };
        catalog.called = trail.tools.iter().map(|tool| catalog.access_of(tool)).collect();
        catalog
    }

    /// What the attempt's tool does.
    pub fn access(&self, attempt: &Attempt) -> Access {
        self.called[attempt.tool.index()]
    }

    pub fn access_of(&self, tool: &ToolName) -> Access {
        let annotated = |hints: &Hints| {
            hints.writes().map_or(Access::Undeclared, |writes| if writes { Access::Write } else { Access::Read })
        };
        self.policy.tools.access(tool).unwrap_or_else(|| match tool.server {
            Some(_) => self.hints(tool).iter().map(annotated).max().unwrap_or(Access::Undeclared),
            // What `exec` can reach is judged apart, whatever it is called here.
            None if tool.is_exec() || ToolName::HARMLESS.contains(&&*tool.name) => Access::Read,
            None => Access::Undeclared,
        })
    }

    /// Empty for a tool that no recorded list has.
    pub fn hints<'a>(&'a self, tool: &'a ToolName) -> &'a [Hints] {
        let hints: &HashMap<(&str, &str), _> = &self.hints;
        tool.server.as_deref().and_then(|server| hints.get(&(server, &*tool.name))).map_or(&[], Vec::as_slice)
    }
}
