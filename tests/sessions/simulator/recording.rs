//! What a recorder saw of the agent's spec, and the bundle that it wrote.

use jiff::Timestamp;
use proofmark::internals::bundle::EntryKind;
use serde_json::{Value, json};

use crate::support::session::{SESSION, Session, bundle_from};

#[derive(Debug, Clone)]
pub struct Recording {
    pub version: &'static str,
    pub saved_agent: bool,
    /// It looked before and after every turn, and not only once all were over.
    pub follows: bool,
    pub(super) looks: Vec<Look>,
}

#[derive(Debug, Clone)]
pub(super) struct Look {
    pub turns: usize,
    pub at: Timestamp,
    pub spec: Value,
    pub updated_at: Timestamp,
}

impl Recording {
    pub fn bundle(&self, session: &Session) -> Vec<u8> {
        let mut looks = self.looks.iter().peekable();
        let mut entries = self.sighting(looks.next().unwrap());
        entries.push((EntryKind::Tools, json!({"server": "inventory", "tools": session.tools}), None));
        for (index, (turn, events)) in session.turns.iter().enumerate() {
            while let Some(look) = looks.next_if(|look| look.turns <= index) {
                entries.extend(self.sighting(look));
            }
            entries.push((EntryKind::Turn, turn.clone(), None));
            entries.extend(events.iter().map(|event| (EntryKind::Event, event.clone(), None)));
        }
        entries.extend(looks.flat_map(|look| self.sighting(look)));
        bundle_from(Some(self.version), &entries)
    }

    fn sighting(&self, look: &Look) -> Vec<(EntryKind, Value, Option<Timestamp>)> {
        let agent = match self.saved_agent {
            true => json!({"type": "reference", "id": "a1", "name": "clerk"}),
            false => json!({"type": "inline", "spec": look.spec}),
        };
        let object = json!({"id": SESSION, "agent": agent, "updated_at": format!("{:.3}", look.updated_at)});
        let saved = json!({"id": "a1", "name": "clerk", "manifest": look.spec});
        let saved = self.saved_agent.then_some((EntryKind::Agent, saved, Some(look.at)));
        [(EntryKind::Session, object, Some(look.at))].into_iter().chain(saved).collect()
    }
}
