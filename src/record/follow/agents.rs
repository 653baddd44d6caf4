//! Watching the saved agents, so that a session's first turn already has a sighting before it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::phrases::listed;
use crate::record::sightings::AgentSightings;
use crate::trueforge::{AGENTS_A_PAGE, Server};

#[derive(Default)]
pub struct Agents {
    pub sightings: AgentSightings,
    /// It has a version that is not on disk yet.
    pub is_unsaved: bool,
    /// The names in the last list that could be read.
    names: Option<BTreeSet<String>>,
    /// Rounds until the next reading, which keeps a long list to about one request a round.
    rest: usize,
}

impl Agents {
    /// Reads the list, of which it keeps the agents that are `wanted` or known. Gives the names of those that changed.
    /// A caller who may not list them still has the sightings in its bundles.
    pub fn read(&mut self, server: &Server, wanted: Option<&str>) -> Vec<String> {
        if self.rest > 0 {
            self.rest -= 1;
            return Vec::new();
        }
        let Ok(agents) = server.saved_agents() else { return Vec::new() };
        let (seen, mut names, mut changed) = (Timestamp::now(), BTreeSet::new(), Vec::new());
        for agent in agents.iter().map(|agent| agent.root()) {
            let name = agent.text("name").unwrap_or_default().into_owned();
            let is_known = !self.sightings.of(&agent.text("id").unwrap_or_default()).is_empty();
            if (is_known || wanted.is_none_or(|wanted| wanted == name)) && self.sightings.add(agent, seen) {
                self.is_unsaved = true;
                changed.extend(is_known.then(|| name.clone()));
            }
            names.insert(name);
        }
        (self.names, self.rest) = (Some(names), agents.len() / AGENTS_A_PAGE as usize);
        changed
    }

    /// `of_sessions` are the agents that sessions name, which may have been deleted since.
    pub fn confirm<'n>(&'n self, name: &str, of_sessions: impl Iterator<Item = &'n String>) -> Result<()> {
        let names: BTreeSet<_> = self.names.iter().flatten().chain(of_sessions).collect();
        if names.iter().any(|own| *own == name) {
            return Ok(());
        }
        let hint = match names.is_empty() {
            true => "it shows no saved agent at all; leave out --agent".to_owned(),
            false => format!("its agents are {}", listed(names)),
        };
        Err(Error::new(format_args!("the server has no saved agent named \"{name}\"")).hint(hint))
    }
}
