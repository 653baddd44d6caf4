//! One look at one session of a folder, on a worker's thread.

use jiff::Timestamp;

use super::slot::{Recheck, SessionSlot};
use crate::bundle::{Draft, EntryKind};
use crate::error::{Error, Result};
use crate::json::Digest;
use crate::probe::{ProbeReading, Probes};
use crate::record::Recorded;
use crate::record::folder::{BundleSummary, ExpectedBundle, Store};
use crate::record::in_folder::{Admitted, SessionInFolder, UpdateFailure};
use crate::record::recorder::{Extended, Extension, IfExists, Recorder, SessionState};
use crate::record::sightings::AgentSightings;
use crate::trueforge::RequestError;

pub struct PollJob {
    pub session: String,
    pub slot: SessionSlot,
    pub expected: ExpectedBundle,
    /// What an earlier look left, which saves reading the bundle.
    pub admitted: Option<Admitted>,
}

/// What a look came to. A bundle can have been verified although the server could not be read.
#[derive(Default)]
pub struct PollResult {
    /// `None` if there is no sound bundle, or it did not have to be read.
    pub admitted: Option<Admitted>,
    pub recorded: Option<Recorded>,
    pub fingerprint: Option<Digest>,
    pub probe_failure: Option<Error>,
    pub failure: Option<UpdateFailure>,
}

pub struct SessionPoller<'l> {
    pub recorder: Recorder<'l>,
    pub probes: &'l Probes,
    pub store: Store,
    pub sightings: AgentSightings,
}

impl SessionPoller<'_> {
    /// Verifies the session's bundle, and puts it under the recorder's own seal. Contacts nothing.
    pub fn verify(&self, job: PollJob) -> PollResult {
        let mut looked = self.advance(job, IfExists::Extend, &mut |extension| self.reseal(extension));
        looked.recorded = None;
        looked
    }

    /// Brings the session's bundle up to date.
    pub fn fetch(&self, job: PollJob) -> PollResult {
        let (session, slot) = (&job.session, &job.slot);
        let fingerprint = match slot.recheck {
            Some(Recheck::InRotation) => self.recorder.server.fingerprint(session).ok(),
            Some(Recheck::Asked) | None => None,
        };
        if self.stands_still(&job, fingerprint) {
            return PollResult { admitted: job.admitted, fingerprint, ..PollResult::default() };
        }
        let earlier = if slot.recheck.is_some() { IfExists::Recheck } else { IfExists::Extend };
        let (notices, mut probe_failure) = (slot.notices.clone(), None);
        let mut own_entries = |state: &SessionState<'_>| {
            // A running turn is probed when it comes to rest.
            let probed = (state.grew && state.running().is_none()).then(|| state.probe(self.probes));
            probe_failure = probed.clone().and_then(Result::err);
            let notices = notices.iter().map(|notice| Draft::of(EntryKind::Notice, notice, Some(Timestamp::now())));
            notices.chain(probed.iter().flatten().flatten().map(ProbeReading::draft)).collect()
        };
        let looked = self.advance(job, earlier, &mut |extension| {
            let extended = self.recorder.extend(extension, &mut own_entries, &mut |_, _| {})?;
            extended.map_or_else(|| self.reseal(extension), |extended| Ok(Some(extended)))
        });
        PollResult { fingerprint: fingerprint.filter(|_| looked.failure.is_none()), probe_failure, ..looked }
    }

    fn advance(
        &self,
        PollJob { session, expected, mut admitted, .. }: PollJob,
        earlier: IfExists,
        next: &mut dyn FnMut(&Extension<'_>) -> Result<Option<Extended>>,
    ) -> PollResult {
        let place = SessionInFolder { store: &self.store, session: &session, expected, sightings: &self.sightings };
        // An unused session gets no bundle, unless it had one that was removed.
        let records_empty = expected != ExpectedBundle::Nothing;
        match self.recorder.advance(&place, earlier, records_empty, &mut admitted, next) {
            Ok(recorded) => PollResult { admitted, recorded, ..PollResult::default() },
            Err(failure) => PollResult { admitted, failure: Some(failure), ..PollResult::default() },
        }
    }

    fn reseal(&self, extension: &Extension<'_>) -> Result<Option<Extended>> {
        let is_anothers = extension.held.tip.as_ref().is_some_and(|tip| tip.sealed_by != self.recorder.key.public());
        if is_anothers { self.recorder.reseal(extension) } else { Ok(None) }
    }

    /// Whether the server alone shows that there is nothing to add, so that the bundle need not be read.
    fn stands_still(&self, PollJob { session, slot, admitted, .. }: &PollJob, fingerprint: Option<Digest>) -> bool {
        let Some(summary) = slot.present().filter(|_| !slot.due && slot.trouble.is_none()) else { return false };
        match slot.recheck {
            Some(_) => fingerprint.is_some() && fingerprint == slot.fingerprint,
            // One that has just grown has likely grown again, and is known without reading.
            None if admitted.is_some() && slot.idle_looks == 0 => false,
            None => self.has_same_turns(session, summary).unwrap_or(false),
        }
    }

    fn has_same_turns(&self, session: &str, summary: &BundleSummary) -> Result<bool, RequestError> {
        let server = self.recorder.server;
        let turns = server.turns(session)?;
        if turns.len() != summary.turns {
            return Ok(false);
        }
        for open in &summary.open_turns {
            let has_status = turns.iter().any(|turn| turn.id == open.id && turn.status == open.status);
            if !has_status || server.event_count(session, &open.id)? != open.events {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
