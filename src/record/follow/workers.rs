//! Looking at several sessions at once, and taking in what each look came to.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rayon::prelude::*;

use super::look::{PollJob, PollResult, SessionPoller};
use super::sealing::SealMoment;
use super::sealing::StagedBundle;
use super::{FollowEvent, Follower, TICK, findings};
use crate::checks::origin::Anchor;
use crate::record::folder::{BundleSummary, ExpectedBundle};
use crate::record::in_folder::Admitted;
use crate::trueforge::RequestError;
use crate::verify::Terms;
use crate::verify::scope::StatedState;

/// Sessions that are read at once.
const WORKERS: usize = 4;

/// How long the set may lag behind the server during a long round.
const SEAL_LAG: Duration = Duration::from_secs(1);

/// How many of the bundles that grew last are known well enough to extend without reading them.
const KEPT_AT_HAND: usize = 64;

/// What a look is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PollPurpose {
    Verify,
    Fetch,
}

/// When to judge the bundles that have changed, and whether what they give is news.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Judging {
    AtStart,
    WhenCheap,
    AtEnd,
}

impl Follower<'_> {
    /// Gives up early only if the server as a whole has stopped answering.
    pub(super) fn look_at(&mut self, sessions: Vec<String>, errand: PollPurpose) -> Result<(), RequestError> {
        if sessions.is_empty() {
            return Ok(());
        }
        let (config, context, started) = (self.config, self.config.context, Timestamp::now());
        let (store, sightings) = (self.folder.store.clone(), self.agents.sightings.clone());
        let looker = &SessionPoller { recorder: context.recorder(), probes: &context.probes, store, sightings };
        let jobs: Vec<_> = sessions.into_iter().filter_map(|session| self.job(session)).collect();
        let (total, jobs) = (jobs.len(), Mutex::new(jobs.into_iter()));
        let jobs = || jobs.lock().unwrap_or_else(PoisonError::into_inner);
        let (is_fetch, stop, mut outage) = (errand == PollPurpose::Fetch, config.stop, Ok(()));
        std::thread::scope(|scope| {
            let (send, receive) = sync_channel(WORKERS);
            for send in vec![send; WORKERS.min(total)] {
                let claim = move || jobs().next().filter(|_| !(is_fetch && super::is_set(stop)));
                let look = move |job: PollJob| {
                    (job.session.clone(), if is_fetch { looker.fetch(job) } else { looker.verify(job) })
                };
                scope.spawn(move || std::iter::from_fn(claim).map(look).try_for_each(|looked| send.send(looked).ok()));
            }
            let (mut done, mut sealed) = (0, Instant::now());
            loop {
                if is_fetch && sealed.elapsed() > SEAL_LAG {
                    // A failure shows again in the seal that ends the round.
                    drop(self.seal(SealMoment::MidRound));
                    self.tell_findings(Judging::WhenCheap);
                    sealed = Instant::now();
                }
                let (session, mut looked) = match receive.recv_timeout(TICK) {
                    Ok(looked) => looked,
                    Err(RecvTimeoutError::Timeout) => continue,
                    Err(RecvTimeoutError::Disconnected) => break,
                };
                done += 1;
                if is_fetch && looked.failure.is_some() {
                    outage = outage.clone().and_then(|()| context.server.recent_sessions(|_, _| true).map(drop));
                }
                if outage.is_err() {
                    *jobs() = Vec::new().into_iter();
                }
                // The session is not to blame for an outage, and stays due.
                let finished = is_fetch && (outage.is_ok() || looked.failure.take().is_none());
                self.take(session, looked, finished.then_some(started));
                (config.tell)(FollowEvent::Progress(done, total));
            }
        });
        outage
    }

    fn job(&mut self, session: String) -> Option<PollJob> {
        let slot = self.plan.slots.get(&session)?.clone();
        let own = slot.summary.as_ref().map(|summary| ExpectedBundle::Head(summary.bundle.head));
        let at_hand = self.at_hand.iter().position(|(own, _)| *own == session);
        let admitted = at_hand.and_then(|place| self.at_hand.remove(place)).map(|(_, admitted)| admitted);
        Some(PollJob { expected: own.unwrap_or_else(|| self.folder.expected(&session)), session, slot, admitted })
    }

    /// `finished` is when the look began, if it heard the server out.
    fn take(&mut self, session: String, looked: PollResult, finished: Option<Timestamp>) {
        let PollResult { mut admitted, recorded, fingerprint, probe_failure, failure } = looked;
        let is_first = recorded.as_ref().is_some_and(|recorded| recorded.is_first);
        if let Some(begun) = admitted.as_mut().filter(|admitted| is_first && admitted.is_anew) {
            begun.is_anew = !self.forget_if_pruned(&session);
        }
        let (tell, path) = (self.config.tell, self.folder.store.published_path(&session).unwrap_or_default());
        let is_fruitful = recorded.is_some();
        if let Some(recorded) = recorded {
            self.tally.written += 1;
            let is_anew = is_first && admitted.as_ref().is_some_and(|admitted| admitted.is_anew);
            self.unannounced.push(StagedBundle { path, recorded, is_anew });
        }
        if let Some(admitted) = admitted {
            self.take_bundle(&session, admitted);
        }
        let Some(slot) = self.plan.slots.get_mut(&session) else { return };
        self.tally.failures += usize::from(probe_failure.is_some());
        probe_failure.iter().for_each(|error| tell(FollowEvent::Trouble(error)));
        match (failure, finished) {
            (Some(failure), _) => {
                if slot.trouble.replace(failure.error.message.clone()).as_ref() != Some(&failure.error.message) {
                    tell(FollowEvent::Trouble(&failure.error));
                }
                slot.state = Some(failure.state);
            }
            (None, Some(began)) => {
                let has_turns = slot.summary.as_ref().is_some_and(|summary| summary.turns > 0);
                (slot.state, slot.trouble) =
                    (Some(if has_turns { StatedState::Recorded } else { StatedState::Empty }), None);
                slot.summary.iter_mut().for_each(|summary| summary.found_unchanged(began));
                slot.fingerprint = fingerprint.or(slot.fingerprint);
            }
            (None, None) => {}
        }
        if finished.is_some() {
            slot.looked(is_fruitful);
        }
    }

    /// Whether the session's bundle was missing because a prune took it after this round had read the folder.
    fn forget_if_pruned(&mut self, session: &str) -> bool {
        let is_current = self.folder.refresh(&self.config.context.trust).is_ok();
        let starts = self.folder.scope().and_then(|scope| scope.starts).filter(|_| is_current);
        let Some((slot, starts)) = self.plan.slots.get_mut(session).zip(starts) else { return false };
        let was_old = slot.summary.as_ref().is_none_or(|known| known.bundle.active.is_some_and(|own| own < starts));
        let is_pruned = was_old && self.folder.expected(session) == ExpectedBundle::Nothing;
        if is_pruned {
            slot.summary = None;
        }
        is_pruned
    }

    fn take_bundle(&mut self, session: &str, mut admitted: Admitted) {
        let (Some(slot), Some(mut bundle)) = (self.plan.slots.get_mut(session), admitted.vouched()) else { return };
        self.agents.is_unsaved |= self.agents.sightings.merge(&admitted.held.outline.sightings);
        if slot.summary.as_ref().is_none_or(|known| known.bundle.stamp != bundle.stamp) {
            bundle.is_anew |= slot.summary.as_ref().is_some_and(|known| known.bundle.is_anew);
            (slot.summary, slot.has_file) = (Some(BundleSummary::of(bundle, &admitted.held)), true);
            slot.is_unsealed = self.folder.listed(session) != Some(bundle.sha256);
        } else if slot.recheck.is_some() {
            return;
        }
        admitted.held.session.spare_all();
        self.at_hand.push_front((session.to_owned(), admitted));
        self.at_hand.truncate(KEPT_AT_HAND);
    }

    /// Tells each finding once, if the caller wants any.
    pub(super) fn tell_findings(&mut self, judging: Judging) {
        let Some(policy) = self.config.policy else { return };
        let terms = Terms { policy: policy.clone(), ..Terms::new(Anchor::Given(self.config.context.trust.clone())) };
        let (store, now) = (&self.folder.store, Instant::now());
        let due = self.plan.slots.iter_mut().filter(|(_, slot)| {
            slot.has_untold() && (judging != Judging::WhenCheap || slot.told.not_before.is_none_or(|time| time <= now))
        });
        let judged = due.collect::<Vec<_>>().into_par_iter().filter_map(|(session, slot)| {
            // It is tried again in the next round, and the look that cannot open it says why.
            let (told, new) = findings::judge(&terms, store, session, slot.summary.as_ref()?, &slot.told).ok()?;
            slot.told = told;
            Some((store.published_path(session).ok()?, new))
        });
        for (path, new) in judged.collect::<Vec<_>>().into_iter().filter(|_| judging != Judging::AtStart) {
            new.iter().for_each(|finding| (self.config.tell)(FollowEvent::Found(&path, finding)));
        }
    }
}
