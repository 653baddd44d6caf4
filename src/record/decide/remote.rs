//! The server's side of deciding: seeing what waits, posting once, and noticing another client's post.
//!
//! From 0.185 the server refuses a second answer to a call. Before that it takes one as a new branch, and runs
//! the call again. No request can rule that out, so runs on one machine take turns, and any other is found out afterwards.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::waiting::WaitingCall;
use super::{DecisionResults, ShownCalls};
use crate::bundle;
use crate::checks::records::SignedStatement;
use crate::error::{Error, Result};
use crate::json::Digest;
use crate::record::session::{explain, record};
use crate::trail::{Builder, Keep, Trail};
use crate::trueforge::{CallResponse, ListedTurn, Posting, RequestError, Response, Server};
use crate::trust::SigningKey;

/// How long a post that got no clear reply is given to show on the server.
const GRACE: Duration = Duration::from_secs(5);

/// One session on its server.
#[derive(Clone, Copy)]
pub struct Remote<'r> {
    pub server: &'r Server,
    pub session: &'r str,
    /// The longest to wait for the agent to come to rest.
    pub patience: Duration,
    /// Called once in each wait that is long enough to notice.
    pub on_delay: &'r dyn Fn(),
    /// A folder that every run of this user's shares.
    pub locks: Option<&'r Path>,
}

/// The session as it stands, with every call's arguments. Nothing is stored.
pub fn fetch(server: &Server, session: &str) -> Result<Trail> {
    let (bundle, _) = record(server, session, &SigningKey::generate("unused")?, || Ok(Vec::new()), |_, _| {})?;
    let mut builder = trail_builder();
    bundle::read(bundle.as_slice(), |entry| builder.push(entry))?;
    Ok(builder.finish())
}

pub(super) fn trail_builder() -> Builder<'static> {
    Builder::new(Keep { messages: false, ..Keep::everything() })
}

impl Remote<'_> {
    /// Finds what waits in `turn`, or else in the newest turn, without a bundle.
    pub fn look(&self, turn: Option<&str>) -> Result<ShownCalls> {
        self.await_rest(turn)?;
        let turns = self.turns()?;
        ShownCalls::of(fetch(self.server, self.session)?, turns, turn)
    }

    /// Signs for a file. Its time is what places a signature before the post, so it is never ahead of the server's.
    pub fn sign(
        &self,
        shown: &ShownCalls,
        responses: &[Response],
        approver: &SigningKey,
    ) -> Result<Vec<SignedStatement>> {
        self.still_waits(shown)?;
        let stated = self.server.clock(&self.server.api(&["sessions", self.session])?)?;
        let now = stated.unwrap_or(Timestamp::MAX).min(Timestamp::now());
        shown.statements(responses, now).into_iter().map(|statement| statement.sign(approver)).collect()
    }

    /// Posts, after `prepare` has made the signatures last, and sees what follows.
    pub fn settle(
        &self,
        shown: &ShownCalls,
        responses: &[Response],
        prepare: impl FnOnce() -> Result<()>,
    ) -> Result<DecisionResults> {
        let rested = self.post(shown, responses, prepare)?;
        let trail = fetch(self.server, self.session)
            .map_err(|error| error.within("the decisions were posted, but what followed is not known"))?;
        let shortfall = match rested {
            Ok(rested) => (!rested).then(|| Error::new("the agent is still running")),
            Err(failure) => Some(failure.error),
        };
        Ok(DecisionResults::of(shown, responses, &trail, shortfall))
    }

    /// A request is stored a moment before its turn ends, and a post in that moment would cancel the turn.
    pub(super) fn await_rest(&self, turn: Option<&str>) -> Result<()> {
        let at_rest =
            || Ok(turn.is_some() || !self.server.turns(self.session)?.last().is_some_and(ListedTurn::is_running));
        match wait(self.patience, false, self.on_delay, at_rest) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::new("the agent is still running").hint("try again when it waits, or raise --wait")),
            Err(failure) => Err(explain(failure, self.server, self.session)),
        }
    }

    /// `Ok` if the responses were posted, with whether the agent then came to rest.
    pub(super) fn post(
        &self,
        shown: &ShownCalls,
        responses: &[Response],
        prepare: impl FnOnce() -> Result<()>,
    ) -> Result<Result<bool, RequestError>> {
        let unposted = |error: Error| error.within("nothing was posted");
        let lock = self.take_turn();
        let turn = shown.turn.as_ref().filter(|turn| !turn.is_running()).ok_or_else(moved).map_err(unposted)?;
        let posting = Posting::to(self.server, self.session, turn).map_err(|failure| unposted(failure.error))?;
        // Signing can take long, as with a probe or a security key, so the server is asked once more.
        prepare().and_then(|()| self.still_waits(shown)).map_err(unposted)?;
        let calls = shown.waiting.gated.iter().chain(&shown.waiting.questions);
        let answer = |(call, response): (&WaitingCall, &Response)| CallResponse {
            thread: call.thread.clone(),
            call: call.id.clone(),
            response: response.clone(),
        };
        send(&posting, &calls.zip(responses).map(answer).collect::<Vec<_>>())?;
        // From 0.185 the answers are only queued by now.
        drop(wait(GRACE.min(self.patience), true, &|| {}, || Ok(posting.progress()?.is_some())));
        drop(lock);
        Ok(wait(self.patience, true, self.on_delay, || Ok(posting.progress()? == Some(true))))
    }

    /// `None` where the folder cannot be written, as in a read-only container. A clash is then still reported.
    fn take_turn(&self) -> Option<File> {
        // Sessions share 256 files, so that the folder does not grow.
        let path = self.locks?.join(format!("decide-{:.2}", Digest::of(self.session)));
        crate::files::make_private_folder(self.locks?).ok()?;
        File::create(path).ok().filter(|file| file.lock().is_ok())
    }

    fn still_waits(&self, shown: &ShownCalls) -> Result<()> {
        if shown.waits_in(&self.turns()?) { Ok(()) } else { Err(moved()) }
    }

    fn turns(&self) -> Result<Vec<ListedTurn>> {
        self.server.turns(self.session).map_err(|failure| explain(failure, self.server, self.session))
    }
}

pub(super) fn moved() -> Error {
    Error::new("the session moved on after its calls were shown").hint("run decide again to see what waits now")
}

/// A post that got no clear refusal may have arrived. Only the server can say, so it is asked.
fn send(posting: &Posting<'_>, answers: &[CallResponse]) -> Result<()> {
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
