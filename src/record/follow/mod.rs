//! Keeping a folder of bundles up to date with every session on a server, once or until stopped.

mod agents;
mod findings;
mod look;
mod plan;
mod sealing;
mod slot;
mod streams;
mod workers;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use agents::Agents;
use jiff::Timestamp;
use plan::FollowPlan;
use sealing::{SealMoment, StagedBundle};
use slot::SessionSlot;
use streams::Streams;
use workers::{Judging, PollPurpose};

use super::folder::RecordFolder;
use super::in_folder::Admitted;
use super::{Recorded, RecorderContext};
use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::policy::Policy;
use crate::trueforge::RequestError;
use crate::verify::scope::{SessionFilter, StatedState};

/// How soon a signal or a streamed event is acted on.
const TICK: Duration = Duration::from_millis(200);

/// Rounds for which the credentials may be refused, as while a server starts, before giving up.
const REFUSED_ROUNDS: u32 = 30;

/// Something for the operator to know.
pub enum FollowEvent<'e> {
    Recorded(&'e Path, &'e Recorded),
    /// One that the bundle did not give before.
    Found(&'e Path, &'e Finding),
    /// Told once, however many rounds it lasts.
    Trouble(&'e Error),
    Warning(&'e str),
    /// The sessions looked at in this round, and their total.
    Progress(usize, usize),
}

/// What to keep, where, and on what terms.
pub struct FollowConfig<'c> {
    pub context: &'c RecorderContext,
    /// For the findings. With none, no bundle is judged.
    pub policy: Option<&'c Policy>,
    pub filter: SessionFilter,
    pub folder: &'c Path,
    /// Start by comparing every recorded event with the server's.
    pub recheck: bool,
    /// Once set, the bundles being written are finished, the folder is sealed, and no more is done.
    pub stop: &'c AtomicBool,
    pub tell: &'c dyn Fn(FollowEvent<'_>),
}

/// How a folder stands.
#[derive(Debug, Clone, Copy, Default)]
pub struct FolderTally {
    pub bundles: usize,
    /// Sessions that were opened and never used.
    pub empty: usize,
    /// Times that a bundle was written or extended.
    pub written: usize,
    /// Sessions whose last look failed, and probes that did.
    pub failures: usize,
}

pub struct Follower<'c> {
    config: &'c FollowConfig<'c>,
    folder: RecordFolder,
    plan: FollowPlan,
    agents: Agents,
    /// The bundles that grew last, newest first.
    at_hand: VecDeque<(String, Admitted)>,
    /// Told once they are in the set.
    unannounced: Vec<StagedBundle>,
    /// When the last reading of the session list began.
    listed_at: Option<Timestamp>,
    /// When the memory was last written.
    saved: Instant,
    tally: FolderTally,
}

/// Why a round ended early.
enum RoundError {
    /// The next round may fare better.
    Passing(RequestError),
    Final(Error),
}

impl From<Error> for RoundError {
    fn from(error: Error) -> Self {
        Self::Passing(error.into())
    }
}

impl<'c> Follower<'c> {
    /// Locks the folder and verifies the bundles that have changed since the last run. Contacts nothing yet.
    pub fn start(config: &'c FollowConfig<'c>) -> Result<Self> {
        let folder = RecordFolder::open(config.folder, &config.context.trust)?;
        let strangers = folder.contents()?.strangers;
        if let Some(name) = strangers.first() {
            let (folder, count) = (config.folder.display(), strangers.len());
            (config.tell)(FollowEvent::Warning(&format!(
                "{folder} holds other files ({count}, such as {name}), which are not signed, so it will not verify as a set"
            )));
        }
        let mut follower = Self {
            config,
            folder,
            plan: FollowPlan::default(),
            agents: Agents::default(),
            at_hand: VecDeque::new(),
            unannounced: Vec::new(),
            listed_at: None,
            saved: Instant::now(),
            tally: FolderTally::default(),
        };
        follower.remember();
        follower.verify_files()?;
        // Other writers need a list, to know whose folder this is.
        if follower.folder.signer().is_none() {
            follower.seal(SealMoment::End)?;
        }
        follower.tell_findings(Judging::AtStart);
        Ok(follower)
    }

    /// One round, and no more.
    pub fn catch_up(&mut self) -> Result<FolderTally> {
        match self.round() {
            Err(RoundError::Final(error)) => Err(error),
            Err(RoundError::Passing(failure)) => self.close().and(Err(failure.error)),
            Ok(()) => self.close(),
        }
    }

    /// Runs a round every `interval`, and sooner when a stream stirs, until it is told to stop.
    pub fn follow(&mut self, interval: Duration) -> Result<FolderTally> {
        let (mut streams, mut trouble, mut refusals) = (Streams::new(), None, None);
        let FollowConfig { context, stop, tell, .. } = *self.config;
        while !is_set(stop) {
            let start = Instant::now();
            let round = self.round();
            self.tell_findings(Judging::WhenCheap);
            let sealed = self.seal(SealMoment::EndOfRound);
            match round.and(sealed.map_err(RoundError::from)) {
                Ok(()) => {
                    trouble.take().into_iter().for_each(|_| tell(FollowEvent::Warning("recording has resumed")));
                    refusals = Some(0);
                    streams.join(&context.server, &self.plan);
                }
                Err(RoundError::Final(error)) => return Err(error),
                Err(RoundError::Passing(failure)) => {
                    let error = &failure.error;
                    // Credentials come from the environment, so only a new start can bring better ones.
                    if failure.is_refused() {
                        refusals =
                            Some(refusals.filter(|count| *count < REFUSED_ROUNDS).ok_or_else(|| error.clone())? + 1);
                    }
                    if trouble.replace(error.clone()).as_ref() != Some(error) {
                        tell(FollowEvent::Trouble(error));
                    }
                }
            }
            // However busy the streams are, it rests for as long as it has worked.
            let (took, resting) = (start.elapsed(), Instant::now());
            let mut pause = interval;
            while let Some(left) = pause.checked_sub(resting.elapsed()).filter(|_| !is_set(stop)) {
                if streams.hear(&mut self.plan, left.min(TICK)) {
                    pause = pause.min(took.max(TICK));
                }
            }
        }
        self.close()
    }

    fn round(&mut self) -> Result<(), RoundError> {
        let server = &self.config.context.server;
        for session in self.changed_files()? {
            self.plan.slots.entry(session).and_modify(|slot| slot.due |= slot.trouble.is_none());
        }
        let (filter, started) = (self.filter(), Timestamp::now());
        self.plan.read_list(server, &filter).map_err(RoundError::Passing)?;
        for name in self.agents.read(server, filter.agent.as_deref()) {
            (self.config.tell)(FollowEvent::Warning(&format!("the saved agent {name} changed")));
        }
        if let Some(name) = filter.agent.as_ref().filter(|_| self.listed_at.is_none()) {
            let of_sessions = self.plan.listed.values().filter_map(|session| session.agent.as_ref());
            let recorded = self.folder.scope().and_then(|scope| scope.filter.agent.as_ref());
            self.agents.confirm(name, of_sessions.chain(recorded)).map_err(RoundError::Final)?;
        }
        self.listed_at = Some(started);
        let arrivals = self.config.context.inbox.look();
        arrivals.unreadable.iter().for_each(|error| (self.config.tell)(FollowEvent::Trouble(error)));
        self.tally.failures += arrivals.unreadable.len();
        for session in arrivals.sessions {
            self.plan.slots.entry(session).and_modify(|slot| slot.due = true);
        }
        let due = self.plan.next_round(server);
        self.look_at(due, PollPurpose::Fetch).map_err(RoundError::Passing)
    }

    /// What a writer with another key has left for the recorder must not be missed.
    fn close(&mut self) -> Result<FolderTally> {
        self.verify_files()?;
        self.tell_findings(Judging::AtEnd);
        self.seal(SealMoment::End).map(|()| self.tally())
    }

    fn verify_files(&mut self) -> Result<()> {
        let mut changed = self.changed_files()?;
        let needs_reading = |slot: &SessionSlot| slot.has_file && slot.trouble.is_none();
        changed.retain(|session| self.plan.slots.get(session).is_some_and(needs_reading));
        Ok(self.look_at(changed, PollPurpose::Verify)?)
    }

    /// The sessions whose file is not the one last verified: it is new, rewritten or gone.
    fn changed_files(&mut self) -> Result<Vec<String>> {
        self.follow_other_writers()?;
        for session in self.folder.contents()?.sessions {
            self.plan.slots.entry(session).or_insert_with(|| SessionSlot::new(self.config.recheck));
        }
        let changed = self.plan.slots.iter_mut().filter_map(|(session, slot)| {
            let stamp = self.folder.store.latest_stamp(session);
            slot.has_file = stamp.is_some();
            (slot.summary.as_ref().map(|summary| summary.bundle.stamp) != stamp).then(|| session.clone())
        });
        Ok(changed.collect())
    }

    fn tally(&self) -> FolderTally {
        let count = |counts: fn(&SessionSlot) -> bool| self.plan.slots.values().filter(|slot| counts(slot)).count();
        FolderTally {
            bundles: count(|slot| slot.summary.is_some()),
            empty: count(|slot| slot.state == Some(StatedState::Empty)),
            failures: self.tally.failures + count(|slot| slot.trouble.is_some()),
            ..self.tally
        }
    }
}

fn is_set(stop: &AtomicBool) -> bool {
    stop.load(Ordering::Relaxed)
}
