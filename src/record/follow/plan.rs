//! Choosing which sessions to look at in each round, so that an idle server is hardly asked.
//!
//! A round reads the head of the session list and a few agents and tool lists. The costly reads, the
//! whole list and the events of finished turns, are spread out to about one request a round each.

use std::collections::BTreeMap;
use std::ops::Bound;

use jiff::Timestamp;

use super::summary::Summary;
use crate::checks::records::Notice;
use crate::json::Digest;
use crate::record::outline::{Subject, digest_of};
use crate::trueforge::{Item, ListedSession, RequestError, Server};

/// Saved agents and tool lists that are read in each round but the first.
const SUBJECTS_A_ROUND: usize = 4;

/// The most rounds between two looks at a session that is open and yet does nothing.
const LONGEST_REST: u32 = 15;

/// Which sessions get a bundle. Those that have one are kept up whatever this says.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// The name of a saved agent.
    pub agent: Option<String>,
    pub schedule: Option<String>,
    /// Made, edited or given a new turn at this time or later.
    pub since: Option<Timestamp>,
}

impl Filter {
    fn accepts(&self, session: &ListedSession) -> bool {
        let is = |wanted: &Option<String>, own: &Option<String>| wanted.is_none() || wanted == own;
        let too_old = self
            .since
            .zip(session.updated_at.parse().ok())
            .is_some_and(|(since, updated): (_, Timestamp)| updated < since);
        is(&self.agent, &session.agent) && is(&self.schedule, &session.schedule) && !too_old
    }
}

/// One session that has a bundle or should get one.
#[derive(Debug, Clone, Default)]
pub struct Slot {
    pub summary: Option<Summary>,
    /// There is a file under its name, verified or not.
    pub has_file: bool,
    /// Something says that it has changed.
    pub due: bool,
    pub recheck: bool,
    /// What its streams showed, yet to be written.
    pub notices: Vec<Notice>,
    /// Why the last look failed.
    pub trouble: Option<String>,
    /// Looks in a row that brought nothing.
    idle_looks: u32,
    rest: u32,
}

impl Slot {
    pub fn new(recheck: bool) -> Self {
        Self { recheck, ..Self::default() }
    }

    pub fn looked(&mut self, fruitful: bool) {
        self.idle_looks = if fruitful { 0 } else { self.idle_looks.saturating_add(1) };
        self.rest = (self.idle_looks / 4).min(LONGEST_REST);
        self.due = false;
        if self.trouble.is_none() {
            self.recheck = false;
            self.notices.clear();
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub slots: BTreeMap<String, Slot>,
    listed: BTreeMap<String, ListedSession>,
    /// The latest digest of each; `None` for an agent that is gone.
    subjects: BTreeMap<Subject, Option<Digest>>,
    rounds: usize,
    next_sweep: usize,
    next_recheck: usize,
    last_rechecked: String,
}

impl Plan {
    /// The sessions to look at now.
    pub fn next_round(&mut self, server: &Server, filter: &Filter) -> Result<Vec<String>, RequestError> {
        self.read_list(server, filter)?;
        self.read_subjects(server);
        if self.rounds > 0 && self.rounds >= self.next_recheck {
            self.pick_recheck();
        }
        self.rounds += 1;
        let due = self.slots.iter_mut().filter_map(|(id, slot)| {
            // Whatever keeps it in doubt is looked into again and again, but ever less often.
            let in_doubt = slot.trouble.is_some()
                || slot.summary.as_ref().is_none_or(|summary| match self.listed.contains_key(id) {
                    true => {
                        summary.gone || (summary.unsettled && (!summary.live_turns.is_empty() || slot.idle_looks < 4))
                    }
                    false => !summary.gone,
                });
            let rested = slot.rest == 0;
            slot.rest = slot.rest.saturating_sub(1);
            (slot.due || (rested && (in_doubt || slot.recheck))).then(|| id.clone())
        });
        Ok(due.collect())
    }

    fn read_list(&mut self, server: &Server, filter: &Filter) -> Result<(), RequestError> {
        let listing = if self.rounds >= self.next_sweep {
            server.sessions().inspect(|listing| self.next_sweep = self.rounds + listing.requests)?
        } else {
            server.recent_sessions(|id, session| self.listed.get(id) == Some(session))?
        };
        for (id, session) in &listing.sessions {
            if self.listed.get(id) != Some(session) && (filter.accepts(session) || self.slots.contains_key(id)) {
                let slot = self.slots.entry(id.clone()).or_default();
                slot.due |= slot.summary.as_ref().is_none_or(|summary| summary.updated_at != session.updated_at);
            }
        }
        if listing.whole {
            self.listed.clear();
            // One that came and went between two looks left nothing to keep.
            self.slots.retain(|id, slot| slot.summary.is_some() || slot.has_file || listing.sessions.contains_key(id));
        }
        self.listed.extend(listing.sessions);
        Ok(())
    }

    fn read_subjects(&mut self, server: &Server) {
        let present = |slot: &Slot| slot.summary.as_ref().is_some_and(|summary| !summary.gone);
        let held = self
            .slots
            .values()
            .filter(|slot| present(slot))
            .flat_map(|slot| &slot.summary)
            .flat_map(|summary| &summary.subjects);
        let all: std::collections::BTreeSet<_> = held.map(|(subject, _)| subject).collect();
        let share = if self.rounds == 0 { all.len() } else { SUBJECTS_A_ROUND.min(all.len()) };
        let chosen: Vec<_> = all
            .iter()
            .cycle()
            .skip(self.rounds * share % all.len().max(1))
            .take(share)
            .map(|&own| own.clone())
            .collect();
        for subject in chosen {
            let now = match &subject {
                Subject::Agent(id) => Item::agent(server, id),
                Subject::Tools(connector) => Item::tools(server, connector),
                Subject::Session => continue,
            };
            let now = match now {
                Ok(item) => Some(digest_of(item.value.root())),
                Err(failure) if failure.is_gone() && matches!(subject, Subject::Agent(_)) => None,
                Err(_) => continue,
            };
            if self.subjects.insert(subject.clone(), now) != Some(now) {
                let differs = |(own, held): &(Subject, Digest)| *own == subject && Some(*held) != now;
                for slot in self.slots.values_mut().filter(|slot| present(slot)) {
                    slot.due |= slot.summary.iter().flat_map(|summary| &summary.subjects).any(differs);
                }
            }
        }
    }

    fn pick_recheck(&mut self) {
        let later = self.slots.range::<String, _>((Bound::Excluded(&self.last_rechecked), Bound::Unbounded));
        let cost = |slot: &Slot| slot.summary.as_ref().filter(|summary| !summary.gone).map(|summary| summary.requests);
        let Some((id, requests)) = later.chain(&self.slots).find_map(|(id, slot)| Some((id.clone(), cost(slot)?)))
        else {
            return;
        };
        self.slots.entry(id.clone()).and_modify(|slot| (slot.recheck, slot.due) = (true, true));
        (self.last_rechecked, self.next_recheck) = (id, self.rounds + requests);
    }
}
