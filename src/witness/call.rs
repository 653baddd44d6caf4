//! One `tools/call`, from its arrival to its end.
//!
//! A write waits its turn, is cleared by the gate, has its session checked and the state read, and is on disk before it
//! is forwarded. When its answer has come, the state is read again and the end is logged. Only then does the caller get
//! the answer.

use std::time::Instant;

use hyper::StatusCode;
use tokio::sync::OwnedMutexGuard;

use super::exchange::{AnsweredRequest, Exchange};
use super::gate::GateDecision;
use super::http::{self, Rejection, Responder};
use super::log::{Durability, Log};
use super::ping;
use crate::bundle::Content;
use crate::bundle::witness::{CallResult, Ending, Position, Refusal, StateReading, ToolCall, WitnessRecord};
use crate::error::{Context, Result};
use crate::policy::Access;
use crate::probe::ProbeReading;
use crate::trail::{SentCall, ToolName};

/// A call that is in the log. However its task ends, the log gets an end for it.
struct Forwarded(std::sync::Arc<Log>, Option<Position>);

impl Drop for Forwarded {
    fn drop(&mut self) {
        if let Some(call) = self.1 {
            self.0.end(CallResult::new(call, Ending::Unanswered, None));
        }
    }
}

impl Exchange {
    pub async fn call(mut self, mut call: ToolCall, mut responder: Responder) {
        let proxy = self.proxy.clone();
        let access = self.connector.access(&call.tool, &proxy.policy);
        call.write = access != Access::Read;
        call.refused = self.is_foreign.then_some(Refusal::UnknownSession);

        let needs_clearing = proxy.gate.is_some() || self.connector.probes.is_some() || self.is_session_in_doubt();
        let must_wait = call.write && !self.is_foreign && needs_clearing;
        let (waiting, mut turn) = (must_wait.then(|| proxy.log.waiting()), None);
        if must_wait {
            tokio::select! {
                own_turn = self.clear(&mut call, access) => turn = own_turn,
                () = responder.closed() => call.refused = Some(Refusal::Abandoned),
            }
        }
        let (refused, write) = (call.refused, call.write);
        let reserved = call.allow.clone().filter(|_| refused != Some(Refusal::AlreadyRan));
        let stored = if write && refused.is_none() { Durability::Synced } else { Durability::Written };
        let logged = proxy.log.put(&WitnessRecord::Call(call), stored).await;
        drop(waiting);
        let give_back = || proxy.gate.iter().zip(&reserved).for_each(|(gate, allow)| gate.give_back(allow));
        let Some(position) = logged.filter(|_| refused.is_none()) else {
            give_back();
            return self.refuse(responder, refused);
        };

        let mut forwarded = Forwarded(proxy.log.clone(), Some(position));
        let AnsweredRequest { answer, status, release } = self.ask(responder).await;
        if answer.ending == Ending::Unsent {
            give_back();
        }
        let after = if write { self.read_state().await.unwrap_or_default() } else { Vec::new() };
        let status = status.filter(|status| *status != StatusCode::OK).map(|status| status.as_u16());
        let reply = answer.reply.map_or(Content::Absent, Content::Present);
        proxy.log.end(CallResult { call: position, ending: answer.ending, status, reply, after });
        forwarded.1 = None;
        drop(turn);
        self.release(release).await;
    }

    /// All that comes before a write is logged. It fills in `call`, and gives the write's turn at the probes.
    async fn clear(&self, call: &mut ToolCall, access: Access) -> Option<OwnedMutexGuard<()>> {
        let turn = match &self.connector.probes {
            Some(probing) => Some(probing.one_at_a_time.clone().lock_owned().await),
            None => None,
        };
        if self.proxy.gate.is_some() {
            match self.decide(call, access).await {
                GateDecision::Allowed(allow) => call.allow = Some(allow),
                GateDecision::Refused(why, allow) => (call.refused, call.allow) = (Some(why), allow),
            }
        } else if self.is_session_in_doubt() && self.has_lost_session().await {
            call.refused = Some(Refusal::UnknownSession);
        }
        if call.refused.is_none() {
            match self.read_state().await {
                Some(readings) => call.before = readings,
                None => call.refused = Some(Refusal::ProbeFailed),
            }
        }
        if let Some(why) = call.refused {
            self.proxy.operator.tell(format_args!("Refused {}/{}: {}.", call.server, call.tool, why.name()));
        }
        turn
    }

    async fn decide(&self, call: &ToolCall, access: Access) -> GateDecision {
        let refused = |why| GateDecision::Refused(why, None);
        let (tool, arguments) = (ToolName::on(&call.server, &call.tool), call.arguments.clone().present());
        let sent = arguments.and_then(|arguments| SentCall::on_the_wire(tool, arguments));
        let Some((gate, sent)) = self.proxy.gate.as_ref().zip(sent) else { return refused(Refusal::NotApproved) };
        if access == Access::Forbidden {
            return refused(Refusal::Forbidden);
        }
        let (proxy, session) = (self.proxy.clone(), call.session.clone());
        let search = move || proxy.gate.as_ref().map(|gate| gate.search(&sent, session.as_deref(), &proxy.policy));
        let found = match blocking(move || search().transpose()).await {
            Ok(found) => found.unwrap_or_default(),
            Err(error) => {
                self.proxy.operator.warn("gate", format_args!("cannot ask TrueForge: {error}"));
                return refused(Refusal::CannotAsk);
            }
        };
        // Here a lost session would cost the allow, so the server is asked even if it has just answered.
        if !found.is_empty() && self.has_lost_session().await {
            return refused(Refusal::UnknownSession);
        }
        gate.spend(found)
    }

    fn is_session_in_doubt(&self) -> bool {
        self.upstream_session().is_some_and(|session| !self.connector.last_answers.is_recent(session, Instant::now()))
    }

    async fn has_lost_session(&self) -> bool {
        self.upstream_session().is_some() && ping::has_ended(&self.connector, &self.headers).await
    }

    /// `None` if a probe failed.
    async fn read_state(&self) -> Option<Vec<StateReading>> {
        let Some(probes) = self.connector.probes.as_ref().map(|probing| probing.probes.clone()) else {
            return Some(Vec::new());
        };
        let logged = |ProbeReading { name, started, ended, sha256, content }| {
            let content = content.map_or(Content::Absent, Content::Present);
            StateReading { name, started, ended, sha256: Content::Present(sha256), content }
        };
        let readings = blocking(move || probes.read()).await;
        Some(
            readings
                .inspect_err(|error| self.proxy.operator.warn("probe", error))
                .ok()?
                .into_iter()
                .map(logged)
                .collect(),
        )
    }

    /// `None` is for a call that could not be logged.
    fn refuse(&self, responder: Responder, why: Option<Refusal>) {
        let text = match why {
            None => return self.reject(responder, &Rejection::cannot_log()),
            Some(Refusal::UnknownSession) => return self.reject(responder, &Rejection::unknown_session()),
            Some(Refusal::AlreadyRan) => {
                "This call already ran, or may have: it was sent once on its approval, and is not sent again. \
                 Check the current state before you ask for another."
            }
            Some(Refusal::NotApproved) => {
                "This call may write, and nobody has approved it with these arguments, so it was not run. \
                 Call the tool directly, not from a script, so that a person can approve it."
            }
            Some(Refusal::Forbidden) => "The policy forbids this tool, so it was not run.",
            Some(Refusal::CannotAsk) => "The approval of this call could not be checked, so it was not run.",
            Some(Refusal::ProbeFailed) => "The state could not be read before this call, so it was not run.",
            Some(Refusal::Abandoned | Refusal::Unknown) => "This call was not run.",
        };
        let is_typed =
            self.headers.get("mcp-protocol-version").is_some_and(|version| version.as_bytes() >= b"2026".as_slice());
        drop(responder.send(http::tool_error(
            self.id.as_deref(),
            &format!("Refused by the Proofmark witness. {text}"),
            is_typed,
        )));
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context("its thread ended early")?
}
