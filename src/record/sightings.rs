//! When the recorder saw each version of each saved agent. The server keeps no such history, and a
//! spec counts for a turn only if it was seen both before and after it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::outline::digest_of;
use crate::json::{Digest, Json};

/// The most that are kept of one agent. Those that are left still differ from each other, so
/// losing the oldest never makes an agent look unchanged.
const MOST: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentSighting {
    pub seen: Timestamp,
    pub manifest: Digest,
    /// The agent, as the server gave it.
    pub json: String,
}

/// By agent, oldest first. Of a run of sightings of one version, only the first and the last are kept.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentSightings(BTreeMap<String, Vec<AgentSighting>>);

impl AgentSightings {
    /// Says whether this is the first sighting of a version.
    pub fn add(&mut self, agent: Json<'_>, seen: Timestamp) -> bool {
        let Some((id, manifest)) = agent.text("id").zip(agent.get("manifest")) else { return false };
        self.insert(&id, AgentSighting { seen, manifest: digest_of(manifest), json: agent.raw().into() })
    }

    /// Says whether `other` had the first sighting of some version.
    pub fn merge(&mut self, other: &Self) -> bool {
        let all = other.0.iter().flat_map(|(id, sightings)| sightings.iter().map(move |sighting| (id, sighting)));
        all.fold(false, |is_new, (id, sighting)| self.insert(id, sighting.clone()) | is_new)
    }

    fn insert(&mut self, id: &str, sighting: AgentSighting) -> bool {
        let own = self.0.entry(id.to_owned()).or_default();
        let place = own.partition_point(|earlier| earlier.seen <= sighting.seen);
        let before = own[..place].last().filter(|before| before.manifest == sighting.manifest);
        let is_new = before.is_none();
        if before.is_none_or(|before| before.seen < sighting.seen) {
            own.insert(place, sighting);
            let ends = ends_of_runs(None, own, None).cloned().collect::<Vec<_>>();
            *own = ends[ends.len().saturating_sub(MOST)..].to_vec();
        }
        is_new
    }

    pub fn of(&self, id: &str) -> &[AgentSighting] {
        self.0.get(id).map_or(&[], Vec::as_slice)
    }

    /// Those that a bundle needs for turns that began in `turns`.
    ///
    /// They run from the last version seen before those turns up to `fresh`, so that an edit which was
    /// undone still shows. `own` is the last sighting that the bundle already holds.
    pub fn to_carry(
        &self,
        id: &str,
        (first_turn, last_turn): (Timestamp, Timestamp),
        own: Option<&AgentSighting>,
        fresh: Option<&AgentSighting>,
    ) -> Vec<&AgentSighting> {
        let all = self.of(id);
        let all = &all[..all.partition_point(|sighting| fresh.is_none_or(|fresh| sighting.seen < fresh.seen))];
        let start = match own {
            Some(own) => all.partition_point(|sighting| sighting.seen <= own.seen),
            None if all.first().is_none_or(|first| first.seen > last_turn) => all.len(),
            None => {
                let latest = all.partition_point(|sighting| sighting.seen <= first_turn).saturating_sub(1);
                // With the start of its run, in case the server's clock is ahead of ours.
                latest - usize::from(latest > 0 && all[latest - 1].manifest == all[latest].manifest)
            }
        };
        ends_of_runs(own, &all[start..], fresh).collect()
    }
}

/// Leaves out each sighting that stands between two others of the same version.
fn ends_of_runs<'s>(
    before: Option<&AgentSighting>,
    sightings: &'s [AgentSighting],
    after: Option<&AgentSighting>,
) -> impl Iterator<Item = &'s AgentSighting> + use<'s> {
    let (before, after) = (before.map(|before| before.manifest), after.map(|after| after.manifest));
    sightings.iter().enumerate().filter_map(move |(place, sighting)| {
        let previous = sightings[..place].last().map(|previous| previous.manifest).or(before);
        let next = sightings.get(place + 1).map(|next| next.manifest).or(after);
        (previous != Some(sighting.manifest) || next != previous).then_some(sighting)
    })
}
