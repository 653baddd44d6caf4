//! Deciding on waiting calls: record, probe, sign, post once, wait, probe, record.

mod waiting;

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
pub use waiting::{Waiting, WaitingCall};

use super::folder::open_latest;
use super::recorder::{Earlier, OwnEntries, Recorder, SessionState, Update};
use super::session::explain;
use crate::bundle::{self, Draft, EntryKind};
use crate::checks::records::{Decision, Statement};
use crate::error::{Error, Result};
use crate::probe::{ProbeReading, Probes};
use crate::trail::{Builder, Fate, Keep, Trail};
use crate::trueforge::{Answer, ListedTurn, Posting, RequestError, Response};
use crate::trust::SigningKey;

/// How long a post that got no clear reply is given to show on the server.
const GRACE: Duration = Duration::from_secs(5);

/// One session, and the bundle that its decisions go into.
pub struct Deciding<'d> {
    pub recorder: &'d Recorder<'d>,
    pub session: &'d str,
    pub path: &'d Path,
    pub probes: &'d Probes,
    /// The longest to wait for the agent to come to rest.
    pub patience: Duration,
    /// Called once in each wait that is long enough to notice.
    pub on_delay: &'d dyn Fn(),
}

/// What was shown to the approver, and so all that their decisions may apply to.
pub struct Shown {
    pub waiting: Waiting,
    trail: Trail,
    turn: Option<ListedTurn>,
    approvals: usize,
}

/// What came of the decisions.
pub struct Aftermath {
    /// For each of [`Waiting::gated`].
    pub fates: Vec<Fate>,
    /// Each probe's reading before and after.
    pub readings: Vec<(ProbeReading, ProbeReading)>,
    /// How many calls wait for a decision now.
    pub waiting: usize,
    /// What is missing from the bundle, although the decisions were posted.
    pub shortfall: Option<Error>,
}

impl Deciding<'_> {
    /// Brings the bundle up to date, and finds what waits in `turn`, or else in the newest turn.
    pub fn look(&self, turn: Option<&str>) -> Result<Shown> {
        let server = self.recorder.server;
        // A request is stored a moment before its turn ends, and a post in that moment would cancel the turn.
        let at_rest = || Ok(turn.is_some() || !server.turns(self.session)?.last().is_some_and(ListedTurn::is_running));
        if !wait(self.patience, false, self.on_delay, at_rest)
            .map_err(|failure| explain(failure, server, self.session))?
        {
            return Err(Error::new("the agent is still running").hint("try again when it waits, or raise --wait"));
        }
        let (mut turns, mut approvals) = (None, 0);
        // The calls are shown from the bundle, so its copy of them must still be the server's.
        self.update(Earlier::Recheck, &mut |state| {
            (turns, approvals) = (Some(state.turns.to_vec()), state.approvals);
            Ok(Vec::new())
        })?;
        let turns = turns.ok_or_else(vanished)?;
        let trail = self.trail()?;
        let waiting = Waiting::find(&trail, turn)?;
        if was_rewritten(&trail, &waiting.turn) {
            return Err(Error::new(format_args!("turn {} changed on the server after it was recorded", waiting.turn))
                .hint("keep this bundle, and find out who has access to the server's database; to see and decide what the server holds now, give another -o"));
        }
        let turn = turns.into_iter().find(|turn| turn.id == waiting.turn);
        Ok(Shown { waiting, trail, turn, approvals })
    }

    /// Signs and posts one response for each gated call and then for each question, in their order.
    pub fn settle(&self, shown: &Shown, responses: Vec<Response>, approver: &SigningKey) -> Result<Aftermath> {
        let unposted = |error: Error| error.within("nothing was posted");
        let turn = shown.turn.as_ref().filter(|turn| !turn.is_running()).ok_or_else(moved).map_err(unposted)?;
        let posting =
            Posting::to(self.recorder.server, self.session, turn).map_err(|failure| unposted(failure.error))?;
        let before = self.sign(shown, &responses, approver).map_err(unposted)?;
        let calls = shown.waiting.gated.iter().chain(&shown.waiting.questions);
        let answer = |(call, response): (&WaitingCall, _)| Answer {
            thread: call.thread.clone(),
            call: call.id.clone(),
            response,
        };
        post(&posting, &calls.zip(responses).map(answer).collect::<Vec<_>>())?;
        let rested = wait(self.patience, true, self.on_delay, || Ok(posting.progress()? == Some(true)));
        self.aftermath(shown, before, rested).map_err(|error| {
            error.within("the decisions were posted, but what followed is not recorded").hint(CATCH_UP)
        })
    }

    /// The signatures are on disk before the post, so that no crash can leave a write without them.
    fn sign(&self, shown: &Shown, responses: &[Response], approver: &SigningKey) -> Result<Vec<ProbeReading>> {
        let mut before = None;
        self.update(Earlier::Extend, &mut |state: &SessionState<'_>| {
            // Another `decide` may have signed, or a recorder may have taken down another client's post.
            let is_answer = |turn: &ListedTurn| turn.parent.as_ref() == Some(&shown.waiting.turn);
            let still_waits = shown.turn.as_ref().is_some_and(|turn| state.turns.contains(turn))
                && !state.turns.iter().any(is_answer);
            if state.grew || state.approvals != shown.approvals || !still_waits {
                return Err(moved());
            }
            let readings = before.insert(state.probe(self.probes)?);
            let mut drafts = readings.iter().map(ProbeReading::draft).collect::<Result<Vec<_>>>()?;
            for (call, response) in shown.waiting.gated.iter().zip(responses) {
                let decision = if *response == Response::Allow { Decision::Allow } else { Decision::Deny };
                let statement = Statement {
                    state: readings.iter().map(|read| (read.name.clone(), read.sha256.to_string())).collect(),
                    ..Statement::on(&shown.trail, &call.attempt, decision, Timestamp::now())
                };
                drafts.push(Draft::of(EntryKind::Approval, &statement.sign(approver)?, Some(Timestamp::now()))?);
            }
            Ok(drafts)
        })?;
        before.ok_or_else(vanished)
    }

    fn aftermath(
        &self,
        shown: &Shown,
        before: Vec<ProbeReading>,
        rested: Result<bool, RequestError>,
    ) -> Result<Aftermath> {
        let mut after = Err(vanished());
        self.update(Earlier::Extend, &mut |state| {
            after = match &rested {
                Ok(true) => state.probe(self.probes),
                Ok(false) => Err(Error::new("the agent is still running").hint(CATCH_UP)),
                Err(failure) => Err(failure.error.clone()),
            };
            after.iter().flatten().map(ProbeReading::draft).collect()
        })?;
        let trail = self.trail()?;
        // Steps are numbered in entry order, and the bundle has only grown.
        let fates: foldhash::HashMap<_, _> =
            trail.attempts.iter().map(|attempt| (attempt.call, attempt.fate)).collect();
        let fate = |call: &WaitingCall| fates.get(&call.attempt.call).copied().unwrap_or(Fate::Unknown);
        Ok(Aftermath {
            fates: shown.waiting.gated.iter().map(fate).collect(),
            waiting: Waiting::find(&trail, None).map_or(0, |waiting| waiting.gated.len()),
            shortfall: after.as_ref().err().cloned(),
            readings: before.into_iter().zip(after.unwrap_or_default()).collect(),
        })
    }

    fn update(&self, earlier: Earlier, own_entries: OwnEntries<'_>) -> Result<()> {
        let update = Update { session: self.session, path: self.path, earlier };
        self.recorder.update(update, own_entries, &mut |_, _| {}).map(drop)
    }

    fn trail(&self) -> Result<Trail> {
        let mut builder = Builder::new(Keep { messages: false, ..Keep::everything() });
        let intact = bundle::read(open_latest(self.path)?, |entry| builder.push(entry))?;
        self.recorder.admit(&intact, self.session).map(|()| builder.finish())
    }
}

const CATCH_UP: &str = "bring the bundle up to date with `proofmark record --extend` and the same probes";

fn was_rewritten(trail: &Trail, turn: &str) -> bool {
    let mut notices = trail.notices().filter_map(|(_, notice)| notice);
    notices.any(|notice| notice.what.is_rewrite() && notice.turn.as_deref() == Some(turn))
}

fn moved() -> Error {
    Error::new("the session moved on after its calls were shown").hint("run decide again to see what waits now")
}

fn vanished() -> Error {
    Error::new("the session has vanished from the server")
}

/// A post that got no clear refusal may have arrived. Only the server can say, so it is asked.
fn post(posting: &Posting<'_>, answers: &[Answer]) -> Result<()> {
    match posting.send(answers) {
        Ok(()) => Ok(()),
        Err(failure) if failure.status.is_some_and(|status| status.is_client_error()) => {
            Err(failure.error.within("the server refused the decisions"))
        }
        Err(_) if wait(GRACE, true, &|| {}, || Ok(posting.progress()?.is_some())).unwrap_or(false) => Ok(()),
        Err(failure) => Err(failure
            .error
            .within("the decisions were sent once, and the server shows no sign of them")
            .hint("run decide again: it asks the server what still waits before it posts anything")),
    }
}

/// Polls until `is_so`, and says whether that came in time. A `hardy` wait sits out an outage.
fn wait(
    longest: Duration,
    hardy: bool,
    on_delay: &dyn Fn(),
    is_so: impl Fn() -> Result<bool, RequestError>,
) -> Result<bool, RequestError> {
    let (start, mut on_delay) = (Instant::now(), Some(on_delay));
    loop {
        match is_so() {
            Ok(false) if start.elapsed() < longest => {}
            Err(failure) if hardy && !failure.is_gone() && start.elapsed() < longest => {}
            last => return last,
        }
        on_delay.take_if(|_| start.elapsed() > GRACE).into_iter().for_each(|tell| tell());
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(25), Duration::from_secs(2)));
    }
}
