//! Choosing which sessions to look at in each round, so that an idle server is hardly asked.
//!
//! A round reads the head of the session list and a few tool lists. The costly reads, the whole list
//! and the events of finished turns, are spread out to about one request a round each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use jiff::Timestamp;

use super::slot::{Recheck, SessionSlot};
use crate::json::Digest;
use crate::record::outline::digest_of_tools;
use crate::trueforge::{ListedSession, RequestError, Server, SettingItem};
use crate::verify::scope::{SessionFilter, StatedState};

/// Tool lists that are read in each round but the first.
const TOOL_LISTS_A_ROUND: usize = 3;

/// Rounds between two questions about the server's version.
const VERSION_ROUNDS: usize = 30;

#[derive(Default)]
pub struct FollowPlan {
    pub slots: BTreeMap<String, SessionSlot>,
    pub listed: BTreeMap<String, ListedSession>,
    /// The latest digest of each connector's tools.
    tools: BTreeMap<String, Option<Digest>>,
    server_pauses: bool,
    rounds: usize,
    next_sweep: usize,
    next_version: usize,
    next_recheck: usize,
    last_rechecked: String,
}

impl FollowPlan {
    /// Reads the session list, and gives a slot to each session that `filter` takes.
    /// Those that have one are kept up whatever it says.
    pub fn read_list(&mut self, server: &Server, filter: &SessionFilter) -> Result<(), RequestError> {
        let listing = if self.rounds >= self.next_sweep {
            server.sessions().inspect(|listing| self.next_sweep = self.rounds + listing.requests)?
        } else {
            server.recent_sessions(|id, session| self.listed.get(id) == Some(session))?
        };
        for (id, session) in &listing.sessions {
            if self.listed.get(id) != Some(session) && (filter.accepts(session) || self.slots.contains_key(id)) {
                let slot = self.slots.entry(id.clone()).or_default();
                note_time(slot, session.updated_at.parse().ok());
            }
        }
        if listing.whole {
            self.listed.clear();
            self.slots.retain(|id, slot| listing.sessions.contains_key(id) || keep_unlisted(slot));
        }
        self.listed.extend(listing.sessions);
        Ok(())
    }

    /// The sessions to look at now.
    pub fn next_round(&mut self, server: &Server) -> Vec<String> {
        self.read_tools(server);
        self.read_version(server);
        if self.rounds > 0 && self.rounds >= self.next_recheck {
            self.pick_recheck();
        }
        self.rounds += 1;
        let due = self.slots.iter_mut().filter_map(|(id, slot)| {
            let is_listed = self.listed.contains_key(id);
            let is_lost = !is_listed && slot.state == Some(StatedState::Deleted);
            (!is_lost && slot.takes_turn(is_listed, self.server_pauses)).then(|| id.clone())
        });
        due.collect()
    }

    fn read_tools(&mut self, server: &Server) {
        let held = self.slots.values().filter_map(SessionSlot::present).flat_map(|summary| summary.tools.keys());
        let all: BTreeSet<_> = held.cloned().collect();
        let share = if self.rounds == 0 { all.len() } else { TOOL_LISTS_A_ROUND.min(all.len()) };
        for connector in all.iter().cycle().skip(self.rounds * share % all.len().max(1)).take(share) {
            let Ok(now) = SettingItem::tools(server, connector).map(|item| digest_of_tools(item.value.root())) else {
                continue;
            };
            if self.tools.insert(connector.clone(), now) != Some(now) {
                for slot in self.slots.values_mut() {
                    let held = slot.present().and_then(|summary| summary.tools.get(connector));
                    slot.due |= held.is_some_and(|held| *held != now);
                }
            }
        }
    }

    /// The upgrade to 0.185 reopens the turns that wait, and moves nothing in the session list.
    fn read_version(&mut self, server: &Server) {
        let waits =
            |slot: &SessionSlot| slot.present().is_some_and(|own| own.open_turns.iter().any(|turn| turn.may_reopen));
        if self.rounds < self.next_version || !self.slots.values().any(waits) {
            return;
        }
        // One that will not say may have been upgraded.
        self.server_pauses = server.pauses_in_place().unwrap_or(true);
        self.next_version = self.rounds + VERSION_ROUNDS;
        if self.server_pauses {
            self.slots.values_mut().filter(|slot| waits(slot)).for_each(SessionSlot::look_once_more);
        }
    }

    fn pick_recheck(&mut self) {
        let later = self.slots.range::<String, _>((Bound::Excluded(&self.last_rechecked), Bound::Unbounded));
        let next = later.chain(&self.slots).find_map(|(id, slot)| Some((id.clone(), slot.present()?.requests)));
        let Some((id, requests)) = next else { return };
        if let Some(slot) = self.slots.get_mut(&id) {
            slot.recheck = slot.recheck.or(Some(Recheck::InRotation));
            slot.end_rest();
        }
        (self.last_rechecked, self.next_recheck) = (id, self.rounds + requests);
    }
}

/// A session whose time is not its bundle's is behind until it has been looked at.
fn note_time(slot: &mut SessionSlot, listed: Option<Timestamp>) {
    let known = slot.summary.as_ref().map_or(slot.active, |summary| summary.bundle.active);
    let is_accounted_for = slot.summary.is_some() || slot.state == Some(StatedState::Empty);
    slot.active = listed;
    if listed.is_none() || listed != known || !is_accounted_for {
        slot.due = true;
        slot.state = slot.state.filter(|state| !state.is_up_to_date()).or(Some(StatedState::NotReached));
    }
}

/// Says whether a session that the server no longer lists still needs its slot.
fn keep_unlisted(slot: &mut SessionSlot) -> bool {
    if slot.summary.is_some() || slot.has_file {
        return true;
    }
    // It was listed and never read, which the statement must go on saying.
    let is_lost = slot.state.is_some_and(|state| !state.is_up_to_date());
    (slot.state, slot.trouble) = (is_lost.then_some(StatedState::Deleted), None);
    is_lost
}
