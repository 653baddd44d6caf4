//! What an approver was shown, and what came of their decisions.

use jiff::Timestamp;

use super::waiting::{Waiting, WaitingCall};
use crate::checks::in_scope;
use crate::checks::records::{self, Decision, Statement};
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::probe::ProbeReading;
use crate::trail::{Attempt, Fate, Trail};
use crate::trueforge::{ListedTurn, Response};
use crate::trust::PublicKey;

/// What was shown to the approver, and so all that their decisions may apply to.
pub struct ShownCalls {
    pub waiting: Waiting,
    pub(super) trail: Trail,
    pub(super) turn: Option<ListedTurn>,
}

impl ShownCalls {
    pub(super) fn of(trail: Trail, turns: Vec<ListedTurn>, named: Option<&str>) -> Result<Self> {
        let waiting = Waiting::find(&trail, named)?;
        let turn = turns.into_iter().find(|turn| turn.id == waiting.turn);
        Ok(Self { waiting, trail, turn })
    }

    /// Whether its turn stands as it did, and has no answer.
    pub(super) fn waits_in(&self, turns: &[ListedTurn]) -> bool {
        let is_answer = |turn: &ListedTurn| turn.parent.as_ref() == Some(&self.waiting.turn);
        self.turn.as_ref().is_some_and(|turn| turns.contains(turn)) && !turns.iter().any(is_answer)
    }

    /// One for each gated call.
    pub(super) fn statements(&self, responses: &[Response], time: Timestamp) -> Vec<Statement> {
        let statement = |(call, response): (&WaitingCall, &Response)| {
            let decision = if *response == Response::Allow { Decision::Allow } else { Decision::Deny };
            Statement::on(&self.trail, &call.attempt, decision, time)
        };
        self.waiting.gated.iter().zip(responses).map(statement).collect()
    }

    /// Refuses an allow that would lack a signature which the policy asks for, once `approver` has added theirs.
    pub fn meets(&self, policy: &Policy, responses: &[Response], approver: PublicKey) -> Result<()> {
        let calls = self.waiting.gated.iter().zip(responses);
        let allowed: Vec<_> =
            calls.filter(|(_, response)| **response == Response::Allow).map(|(call, _)| call.attempt).collect();
        let in_force = in_scope::latest(&self.trail, policy);
        let policy = in_force.as_deref().unwrap_or(policy);
        match records::still_needed(&self.trail, policy, &allowed, approver, Timestamp::now()) {
            Some(needed) => Err(Error::new(needed)
                .hint("sign with --sign-only, and let the last approver post with everyone's --decisions")),
            None => Ok(()),
        }
    }
}

/// What came of the decisions.
pub struct DecisionResults {
    /// For each of [`Waiting::gated`].
    pub fates: Vec<Fate>,
    /// Each probe's reading before and after.
    pub readings: Vec<(ProbeReading, ProbeReading)>,
    /// How many calls wait for a decision now.
    pub waiting: usize,
    /// What went wrong, although the decisions were posted.
    pub shortfall: Option<Error>,
}

impl DecisionResults {
    /// `trail` is the session after the post.
    pub(super) fn of(shown: &ShownCalls, responses: &[Response], trail: &Trail, shortfall: Option<Error>) -> Self {
        let (mut fates, mut clash) = (Vec::new(), None);
        for (call, response) in shown.waiting.gated.iter().zip(responses) {
            let earlier = call.decided_in(&shown.trail, &shown.trail).len();
            let decided = call.decided_in(&shown.trail, trail);
            let decided = decided.get(earlier..).unwrap_or_default();
            let ran = decided.iter().find(|attempt| attempt.fate == Fate::Ran);
            fates.push(ran.or(decided.last()).map_or(Fate::Unknown, |attempt| attempt.fate));
            clash = clash.or_else(|| clash_on(call, decided, *response == Response::Allow));
        }
        let waiting = Waiting::in_newest_turn(trail).gated.len();
        Self { fates, readings: Vec::new(), waiting, shortfall: clash.or(shortfall) }
    }
}

/// `decided` has an attempt for each decision on the call since it was shown.
fn clash_on(call: &WaitingCall, decided: &[&Attempt], allowed: bool) -> Option<Error> {
    if decided.len() < 2 && decided.iter().all(|attempt| attempt.allowed == allowed) {
        return None;
    }
    let outcome = match decided.iter().filter(|attempt| attempt.fate.may_have_run()).count() {
        0 => "it did not run".to_owned(),
        1 => "it was sent once".to_owned(),
        times => format!("it was sent {times} times"),
    };
    let error = Error::new(format_args!("another client decided on {} at the same moment, and {outcome}", call.tool));
    Some(
        error
            .hint("check what the call changed, and let one person post for a session: the others can use --sign-only"),
    )
}
