//! Keeping a folder of bundles up to date with every session on a server, once or until stopped.
//!
//! All that lasts is in the bundles and the folder's signed list, so a restart needs nothing else.

mod look;
mod plan;
mod streams;
mod summary;

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use look::{Looked, Looker};
pub use plan::Filter;
use plan::{Plan, Slot};
use streams::Streams;

use super::folder::Folder;
use super::{Recorded, Recorder, file_name};
use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::policy::Policy;
use crate::probe::Probes;
use crate::trueforge::{RequestError, Server};
use crate::trust::{SigningKey, Trust};

/// Sessions that are read at once.
const WORKERS: usize = 4;

/// How soon a signal or a streamed event is acted on.
const TICK: Duration = Duration::from_millis(200);

/// How long the list may lag behind the bundles during a long round.
const SEAL_LAG: Duration = Duration::from_secs(1);

/// Rounds for which the credentials may be refused, as while a server starts, before giving up.
const REFUSED_ROUNDS: u32 = 30;

/// Something for the operator to know.
pub enum Event<'e> {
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
pub struct Duty<'d> {
    pub server: &'d Server,
    pub key: &'d SigningKey,
    pub trust: &'d Trust,
    pub probes: &'d Probes,
    /// For the findings.
    pub policy: &'d Policy,
    pub filter: Filter,
    pub folder: &'d Path,
    /// Start by comparing every recorded event with the server's.
    pub recheck: bool,
    /// Once set, the bundles being written are finished, the folder is sealed, and no more is done.
    pub stop: &'d AtomicBool,
    pub tell: &'d dyn Fn(Event<'_>),
}

/// How a folder stands.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub bundles: usize,
    /// Times that one was written or extended.
    pub written: usize,
    /// Sessions whose last look failed, and probes that did.
    pub failures: usize,
}

pub struct Follower<'d> {
    duty: &'d Duty<'d>,
    folder: Folder,
    plan: Plan,
    tally: Tally,
}

impl<'d> Follower<'d> {
    /// Locks the folder and verifies the bundles in it. Contacts nothing yet.
    pub fn start(duty: &'d Duty<'d>) -> Result<Self> {
        let folder = Folder::open(duty.folder, duty.trust)?;
        let contents = folder.contents()?;
        if let Some(name) = contents.strangers.first() {
            let (folder, count) = (duty.folder.display(), contents.strangers.len());
            (duty.tell)(Event::Warning(&format!(
                "{folder} holds other files ({count}, such as {name}), which are not signed, so it will not verify as a set"
            )));
        }
        let mut follower = Self { duty, folder, plan: Plan::default(), tally: Tally::default() };
        follower.verify_files()?;
        Ok(follower)
    }

    /// One round, and no more.
    pub fn catch_up(&mut self) -> Result<Tally> {
        self.round()?;
        self.close()
    }

    fn round(&mut self) -> Result<(), RequestError> {
        for session in self.changed_files()? {
            self.plan.slots.entry(session).and_modify(|slot| slot.due |= slot.trouble.is_none());
        }
        let due = self.plan.next_round(self.duty.server, &self.duty.filter);
        let looked = due.and_then(|due| self.look_at(&due, true));
        self.folder.seal(self.duty.key)?;
        looked
    }

    /// A `decide` beside the recorder leaves the list to it, so what that wrote last must not be missed.
    fn close(&mut self) -> Result<Tally> {
        self.verify_files()?;
        self.folder.seal(self.duty.key).map(|()| self.tally())
    }

    fn verify_files(&mut self) -> Result<()> {
        let mut changed = self.changed_files()?;
        changed.retain(|session| self.plan.slots.get(session).is_some_and(|slot| slot.has_file));
        Ok(self.look_at(&changed, false)?)
    }

    /// The sessions whose file is not the one last verified: it is new, rewritten or gone.
    fn changed_files(&mut self) -> Result<Vec<String>> {
        for session in self.folder.contents()?.sessions {
            self.plan.slots.entry(session).or_insert_with(|| Slot::new(self.duty.recheck));
        }
        let changed = self.plan.slots.iter_mut().filter_map(|(session, slot)| {
            let stamp = file_name(session).ok().and_then(|name| summary::stamp_of(&self.duty.folder.join(name)));
            slot.has_file = stamp.is_some();
            (slot.summary.as_ref().and_then(|summary| summary.stamp) != stamp).then(|| session.clone())
        });
        Ok(changed.collect())
    }

    /// Runs a round every `interval`, and sooner when a stream stirs, until it is told to stop.
    pub fn follow(&mut self, interval: Duration) -> Result<Tally> {
        let (mut streams, mut trouble, mut refusals) = (Streams::new(), None, None);
        while !self.is_stopped() {
            let start = Instant::now();
            match self.round() {
                Ok(()) => {
                    trouble.take().into_iter().for_each(|_| (self.duty.tell)(Event::Warning("recording has resumed")));
                    refusals = Some(0);
                    streams.join(self.duty.server, &self.plan);
                }
                Err(failure) => {
                    let error = &failure.error;
                    // Credentials come from the environment, so only a new start can bring better ones.
                    if failure.is_refused() {
                        refusals =
                            Some(refusals.filter(|count| *count < REFUSED_ROUNDS).ok_or_else(|| error.clone())? + 1);
                    }
                    if trouble.replace(error.clone()).as_ref() != Some(error) {
                        (self.duty.tell)(Event::Trouble(error));
                    }
                }
            }
            // However busy the streams are, it rests for as long as it has worked.
            let (took, resting) = (start.elapsed(), Instant::now());
            let mut pause = interval;
            while let Some(left) = pause.checked_sub(resting.elapsed()).filter(|_| !self.is_stopped()) {
                if streams.hear(&mut self.plan, left.min(TICK)) {
                    pause = pause.min(took.max(TICK));
                }
            }
        }
        self.close()
    }

    fn is_stopped(&self) -> bool {
        self.duty.stop.load(Ordering::Relaxed)
    }

    fn tally(&self) -> Tally {
        let count = |counts: fn(&Slot) -> bool| self.plan.slots.values().filter(|slot| counts(slot)).count();
        let failures = self.tally.failures + count(|slot| slot.trouble.is_some());
        Tally { bundles: count(|slot| slot.summary.is_some()), failures, ..self.tally }
    }

    /// Gives up early only if the server as a whole has stopped answering.
    fn look_at(&mut self, sessions: &[String], fetch: bool) -> Result<(), RequestError> {
        let Duty { server, key, trust, probes, policy, folder, stop, .. } = *self.duty;
        let looker = Looker { recorder: &Recorder::new(server, key, trust), policy, probes, folder };
        let jobs: Vec<_> = sessions.iter().filter_map(|id| Some((id, self.plan.slots.get(id)?.clone()))).collect();
        let (next, mut outage, mut sealed) = (AtomicUsize::new(0), Ok(()), Instant::now());
        std::thread::scope(|scope| {
            let (send, receive) = std::sync::mpsc::sync_channel(WORKERS);
            for send in vec![send; WORKERS.min(jobs.len())] {
                let claim = || {
                    jobs.get(next.fetch_add(1, Ordering::Relaxed)).filter(|_| !(fetch && stop.load(Ordering::Relaxed)))
                };
                let look = |(id, slot): &(&String, Slot)| ((*id).clone(), looker.look(id, slot, fetch));
                scope.spawn(move || std::iter::from_fn(claim).map(look).try_for_each(|looked| send.send(looked).ok()));
            }
            let mut done = 0;
            loop {
                if sealed.elapsed() > SEAL_LAG && fetch {
                    // A failure shows again in the seal that ends the round.
                    drop(self.folder.seal(key));
                    sealed = Instant::now();
                }
                let (session, mut looked) = match receive.recv_timeout(TICK) {
                    Ok(looked) => looked,
                    Err(RecvTimeoutError::Timeout) => continue,
                    Err(RecvTimeoutError::Disconnected) => break,
                };
                done += 1;
                if fetch && looked.failure.is_some() {
                    outage = outage.clone().and_then(|()| server.recent_sessions(|_, _| true).map(drop));
                }
                if outage.is_err() {
                    next.store(jobs.len(), Ordering::Relaxed);
                }
                // The session is not to blame for an outage, and stays due.
                let finished = fetch && (outage.is_ok() || looked.failure.take().is_none());
                self.take(&session, looked, finished);
                (self.duty.tell)(Event::Progress(done, jobs.len()));
            }
        });
        outage
    }

    fn take(&mut self, session: &str, Looked { verified, recorded, probe_failure, failure }: Looked, finished: bool) {
        let (Some(slot), tell) = (self.plan.slots.get_mut(session), self.duty.tell) else { return };
        let name = file_name(session).unwrap_or_default();
        let path = self.duty.folder.join(&name);
        if let Some(recorded) = &recorded {
            self.tally.written += 1;
            if recorded.is_first && self.folder.lists(&name) {
                tell(Event::Warning(&format!("{} was removed, so its session is recorded anew", path.display())));
            }
            tell(Event::Recorded(&path, recorded));
        }
        if let Some((summary, findings)) = verified {
            // What a bundle gave when the recorder started is no news.
            if finished || slot.summary.is_some() {
                let told: foldhash::HashSet<_> = slot.summary.iter().flat_map(|earlier| &earlier.findings).collect();
                let news = findings.iter().zip(&summary.findings).filter(|(_, identity)| !told.contains(identity));
                news.for_each(|(finding, _)| tell(Event::Found(&path, finding)));
            }
            self.folder.vouch(name, summary.sha256);
            slot.summary = Some(summary);
        }
        self.tally.failures += usize::from(probe_failure.is_some());
        probe_failure.iter().for_each(|error| tell(Event::Trouble(error)));
        failure
            .iter()
            .filter(|error| slot.trouble.as_ref() != Some(&error.message))
            .for_each(|error| tell(Event::Trouble(error)));
        slot.trouble = failure.map(|error| error.message);
        if finished {
            slot.looked(recorded.is_some());
        }
    }
}
