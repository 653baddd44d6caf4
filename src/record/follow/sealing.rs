//! Keeping the slots and the folder's signed files in step.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::slot::SessionSlot;
use super::{FollowEvent, Follower};
use crate::error::Result;
use crate::record::Recorded;
use crate::record::folder::{FolderChange, Memory, WriterRole};
use crate::verify::scope::{SessionFilter, StatedState};

/// How long a round waits for those who are reading the folder. Its bundles are safe meanwhile.
const READER_PATIENCE: Duration = Duration::from_millis(500);

/// How old the statement's time may grow while nothing else changes.
const RENEWAL: SignedDuration = SignedDuration::from_mins(10);

/// How long the summaries on disk may lag. A stale one only costs a reading.
const MEMORY_LAG: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SealMoment {
    /// Sessions are still being looked at, so the statement keeps its time.
    MidRound,
    EndOfRound,
    End,
}

/// A bundle that was written, and is yet to join the set.
pub struct StagedBundle {
    pub path: PathBuf,
    pub recorded: Recorded,
    /// It takes the place of one that was removed.
    pub is_anew: bool,
}

impl Follower<'_> {
    /// Starts from what the last run left, so that a bundle which has not changed is not read.
    pub(super) fn remember(&mut self) {
        let context = self.config.context;
        let Memory { sightings, summaries } = Memory::read(&self.folder.store, &context.key, &context.trust);
        self.agents.sightings = sightings;
        for (session, line) in self.folder.scope().iter().flat_map(|scope| &scope.sessions) {
            let mut slot = SessionSlot::new(self.config.recheck);
            let is_recorded = line.bundle.is_some() && line.state.is_up_to_date();
            (slot.state, slot.active) = ((!is_recorded).then_some(line.state), line.active);
            slot.due = !line.state.is_up_to_date();
            self.plan.slots.insert(session.clone(), slot);
        }
        for (session, summary) in summaries {
            let is_listed = self.folder.listed(&session) == Some(summary.bundle.sha256);
            if let Some(slot) = self.plan.slots.get_mut(&session).filter(|_| is_listed) {
                slot.summary = Some(summary);
            }
        }
    }

    /// Forgets what other writers have overtaken or pruned.
    pub(super) fn follow_other_writers(&mut self) -> Result<()> {
        self.folder.refresh(&self.config.context.trust)?;
        let starts = self.folder.scope().and_then(|scope| scope.starts);
        self.plan.slots.retain(|session, slot| {
            let line = self.folder.line(session);
            let is_overtaken = |head| line.and_then(|line| line.bundle) != Some(head);
            let sealed = slot.summary.as_ref().filter(|_| !slot.is_unsealed && line.is_some());
            if sealed.is_some_and(|summary| is_overtaken(summary.bundle.head)) {
                slot.summary = None;
            }
            let active = slot.active.max(slot.summary.as_ref().and_then(|summary| summary.bundle.active));
            let is_pruned = line.is_none() && active.zip(starts).is_some_and(|(active, starts)| active < starts);
            !is_pruned || self.folder.store.latest_stamp(session).is_some()
        });
        Ok(())
    }

    /// The caller's filter, less what was pruned.
    pub(super) fn filter(&self) -> SessionFilter {
        self.config.filter.starting(self.folder.scope().and_then(|scope| scope.starts))
    }

    /// Puts what has been staged into the set, under a new statement and list.
    pub(super) fn seal(&mut self, moment: SealMoment) -> Result<()> {
        let (context, mut change) = (self.config.context, self.change(moment));
        let stated = self.folder.scope().map(|scope| (&scope.filter, scope.until));
        let is_old = |until: Timestamp| Timestamp::now().duration_since(until) > RENEWAL;
        let is_current =
            stated.is_some_and(|(filter, until)| *filter == self.config.filter && !until.is_none_or(is_old));
        let is_own = self.folder.signer() == Some(context.key.public());
        let has_news = !is_own || !change.bundles.is_empty() || !self.folder.has(&change);
        let is_due = has_news || moment == SealMoment::End || !is_current;
        if moment != SealMoment::MidRound && is_due {
            change.listing = self.listed_at.map(|time| (self.config.filter.clone(), time));
        }
        if has_news || !self.folder.has(&change) {
            let commit = |folder: &mut super::RecordFolder, patience| {
                folder
                    .commit(&change, WriterRole::Recorder(patience), &context.key, &context.trust)
                    .map(|made| made.is_some())
            };
            let mut is_made = commit(&mut self.folder, Some(READER_PATIENCE))?;
            if !is_made && moment == SealMoment::End {
                (self.config.tell)(FollowEvent::Warning("waiting for a program that is reading the folder"));
                is_made = commit(&mut self.folder, None)?;
            }
            if is_made {
                self.note_sealed();
            }
        }
        self.save_memory(moment == SealMoment::End)
    }

    fn change(&self, moment: SealMoment) -> FolderChange {
        let mut change = FolderChange::default();
        let has_scope = self.folder.scope().is_some();
        for (session, slot) in &self.plan.slots {
            let line = self.folder.line(session);
            let is_waiting = moment == SealMoment::MidRound && slot.state == Some(StatedState::NotReached);
            let is_stated =
                |state: &StatedState| line.is_some_and(|line| line.state == *state && line.active >= slot.active);
            if let Some(state) = slot.state.filter(|state| !is_waiting && !is_stated(state)) {
                change.states.insert(session.clone(), (state, slot.active));
            }
            // A set from an earlier release has its heads in no statement yet.
            let lacks_head = (has_scope || self.listed_at.is_some()) && line.is_none_or(|line| line.bundle.is_none());
            if let Some(summary) = slot.summary.as_ref().filter(|_| slot.is_unsealed || lacks_head) {
                change.bundles.insert(session.clone(), summary.bundle);
            }
        }
        change
    }

    fn note_sealed(&mut self) {
        for (session, slot) in &mut self.plan.slots {
            slot.is_unsealed &= slot.summary.as_ref().map(|own| own.bundle.sha256) != self.folder.listed(session);
        }
        // One that was pruned meanwhile has not joined the set.
        for StagedBundle { path, recorded, is_anew } in self.unannounced.drain(..).filter(|own| own.path.exists()) {
            if is_anew {
                let warning = format!("{} was removed, so its session is recorded anew", path.display());
                (self.config.tell)(FollowEvent::Warning(&warning));
            }
            (self.config.tell)(FollowEvent::Recorded(&path, &recorded));
        }
    }

    fn save_memory(&mut self, now: bool) -> Result<()> {
        if !(now || self.agents.is_unsaved || self.saved.elapsed() > MEMORY_LAG) {
            return Ok(());
        }
        let summaries = self.plan.slots.iter().filter_map(|(id, slot)| Some((id.clone(), slot.summary.clone()?)));
        let memory = Memory { sightings: self.agents.sightings.clone(), summaries: summaries.collect() };
        memory.save(&self.folder.store, &self.config.context.key)?;
        (self.agents.is_unsaved, self.saved) = (false, Instant::now());
        Ok(())
    }
}
