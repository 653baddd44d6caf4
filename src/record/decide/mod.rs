//! Deciding on waiting calls. With a bundle that is: record, probe, sign, post once, wait, probe, record.

mod flags;
mod remote;
mod shown;
mod waiting;

use std::path::Path;

pub use flags::{EVERY, Flags};
use jiff::Timestamp;
pub use remote::{Remote, fetch};
pub use shown::{DecisionResults, ShownCalls};
pub use waiting::{Waiting, WaitingCall};

use super::folder::open_latest;
use super::recorder::{IfExists, OwnEntries, Recorder, SessionState, Update};
use crate::bundle::{self, Draft, EntryKind};
use crate::checks::records::Statement;
use crate::error::{Error, Result};
use crate::probe::{ProbeReading, Probes};
use crate::trail::Trail;
use crate::trueforge::{RequestError, Response};
use crate::trust::SigningKey;

/// One session, and the bundle that its decisions go into.
pub struct Deciding<'d> {
    pub remote: Remote<'d>,
    pub recorder: &'d Recorder<'d>,
    pub path: &'d Path,
    pub probes: &'d Probes,
}

impl Deciding<'_> {
    /// Brings the bundle up to date, and finds what waits in `turn`, or else in the newest turn.
    pub fn look(&self, turn: Option<&str>) -> Result<ShownCalls> {
        self.remote.await_rest(turn)?;
        let mut turns = None;
        // The calls are shown from the bundle, so its copy of them must still be the server's.
        self.update(IfExists::Recheck, &mut |state| {
            turns = Some(state.turns.to_vec());
            Ok(Vec::new())
        })?;
        let turns = turns.ok_or_else(vanished)?;
        let shown = ShownCalls::of(self.trail()?, turns, turn)?;
        if was_rewritten(&shown.trail, &shown.waiting.turn) {
            return Err(Error::new(format_args!("turn {} changed on the server after it was recorded", shown.waiting.turn))
                .hint("keep this bundle, and find out who has access to the server's database; to see and decide what the server holds now, give another -o"));
        }
        Ok(shown)
    }

    /// Signs and posts one response for each gated call and then for each question, in their order.
    pub fn settle(&self, shown: &ShownCalls, responses: &[Response], approver: &SigningKey) -> Result<DecisionResults> {
        let mut before = Vec::new();
        let rested =
            self.remote.post(shown, responses, || self.sign(shown, responses, approver).map(|read| before = read))?;
        self.aftermath(shown, responses, before, rested).map_err(|error| {
            error.within("the decisions were posted, but what followed is not recorded").hint(CATCH_UP)
        })
    }

    /// The signatures are on disk before the post, so that no crash can leave a write without them.
    fn sign(&self, shown: &ShownCalls, responses: &[Response], approver: &SigningKey) -> Result<Vec<ProbeReading>> {
        let mut before = None;
        self.update(IfExists::Extend, &mut |state: &SessionState<'_>| {
            // Another `decide` may have signed, or a recorder may have taken down another client's post.
            let is_signed_anew = state.approvals != shown.trail.signed_decisions().count();
            if state.grew || is_signed_anew || !shown.waits_in(state.turns) {
                return Err(remote::moved());
            }
            let readings = before.insert(state.probe(self.probes)?);
            let mut drafts = readings.iter().map(ProbeReading::draft).collect::<Result<Vec<_>>>()?;
            for statement in shown.statements(responses, Timestamp::now()) {
                let state = readings.iter().map(|read| (read.name.clone(), read.sha256.to_string())).collect();
                let signed = Statement { state, ..statement }.sign(approver)?;
                drafts.push(Draft::of(EntryKind::Approval, &signed, Some(Timestamp::now()))?);
            }
            Ok(drafts)
        })?;
        before.ok_or_else(vanished)
    }

    fn aftermath(
        &self,
        shown: &ShownCalls,
        responses: &[Response],
        before: Vec<ProbeReading>,
        rested: Result<bool, RequestError>,
    ) -> Result<DecisionResults> {
        let mut after = Err(vanished());
        self.update(IfExists::Extend, &mut |state| {
            after = match &rested {
                Ok(true) => state.probe(self.probes),
                Ok(false) => Err(Error::new("the agent is still running").hint(CATCH_UP)),
                Err(failure) => Err(failure.error.clone()),
            };
            after.iter().flatten().map(ProbeReading::draft).collect()
        })?;
        let aftermath = DecisionResults::of(shown, responses, &self.trail()?, after.as_ref().err().cloned());
        Ok(DecisionResults { readings: before.into_iter().zip(after.unwrap_or_default()).collect(), ..aftermath })
    }

    fn update(&self, earlier: IfExists, own_entries: OwnEntries<'_>) -> Result<()> {
        let update = Update { session: self.remote.session, path: self.path, earlier };
        self.recorder.update(update, own_entries, &mut |_, _| {}).map(drop)
    }

    fn trail(&self) -> Result<Trail> {
        let mut builder = remote::trail_builder();
        let intact = bundle::read(open_latest(self.path)?, |entry| builder.push(entry))?;
        self.recorder.admit(&intact, self.remote.session).map(|()| builder.finish())
    }
}

const CATCH_UP: &str = "bring the bundle up to date with `proofmark record --extend` and the same probes";

fn was_rewritten(trail: &Trail, turn: &str) -> bool {
    let mut notices = trail.notices().filter_map(|(_, notice)| notice);
    notices.any(|notice| notice.what.is_rewrite() && notice.turn.as_deref() == Some(turn))
}

fn vanished() -> Error {
    Error::new("the session has vanished from the server")
}
