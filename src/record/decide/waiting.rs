//! What a turn waits for, read from the same trail that the checks read.

use std::collections::{BTreeMap, BTreeSet};

use crate::checks::records::call_key;
use crate::error::{Error, Result};
use crate::json::Doc;
use crate::trail::{Attempt, Fate, StepKind, ToolName, Trail, TurnId};

/// A call as it will really run.
#[derive(Debug, Clone)]
pub struct WaitingCall {
    pub thread: String,
    pub id: String,
    /// `server/tool`, looking through `call_tool`.
    pub tool: String,
    /// What the tool will be sent: JavaScript's reading of the model's text. `None` if that is not JSON.
    pub arguments: Option<serde_json::Value>,
    /// The model's text, where it has repeated keys or digits that this reading loses.
    pub written: Option<String>,
    pub(super) attempt: Attempt,
}

impl WaitingCall {
    fn of(trail: &Trail, attempt: &Attempt) -> Option<Self> {
        let step = &trail[attempt.call];
        let StepKind::Call(call) = step.kind else { return None };
        let text = trail.arguments(attempt).present().filter(|text| !text.is_empty()).unwrap_or("{}");
        let parsed = Doc::parse(text).ok();
        Some(Self {
            thread: trail.name(step.thread).to_owned(),
            id: trail.name(call.id).to_owned(),
            tool: trail[attempt.tool].to_string(),
            arguments: trail.sent(attempt).present().map(|sent| sent.arguments().to_value()),
            written: parsed.is_none_or(|parsed| parsed.root().is_lossy()).then(|| text.to_owned()),
            attempt: *attempt,
        })
    }

    /// An attempt in `later` for each decision on this call, which is one of `own`.
    pub(super) fn decided_in<'t>(&self, own: &Trail, later: &'t Trail) -> Vec<&'t Attempt> {
        let key = call_key(own, &self.attempt);
        let attempts = later.attempts.iter().filter(|attempt| call_key(later, attempt) == key);
        let by_decision: BTreeMap<_, _> = attempts.filter_map(|attempt| Some((attempt.decision?, attempt))).collect();
        by_decision.into_values().collect()
    }
}

/// All that one post must settle, and what that post sets off.
#[derive(Debug, Clone, Default)]
pub struct Waiting {
    pub turn: String,
    /// The calls that need a decision.
    pub gated: Vec<WaitingCall>,
    /// The calls that need an answer.
    pub questions: Vec<WaitingCall>,
    /// Calls that nobody is asked about, and that run with the post, whatever it decides.
    pub ungated: Vec<WaitingCall>,
}

impl Waiting {
    /// Nothing, if calls wait only on an older branch.
    pub fn in_newest_turn(trail: &Trail) -> Self {
        Self::find(trail, None).unwrap_or_default()
    }

    /// What waits in the turn named, or else in the newest one.
    pub(super) fn find(trail: &Trail, named: Option<&str>) -> Result<Self> {
        let parents: BTreeSet<_> = trail.turns.iter().filter_map(|turn| turn.parent).collect();
        let pending = trail.attempts.iter().filter(|attempt| attempt.fate == Fate::Pending);
        // A turn that has a child was answered or abandoned. Posting to it again would fork the session.
        let waiting: BTreeSet<_> = pending.map(|attempt| attempt.turn).filter(|turn| !parents.contains(turn)).collect();
        let chosen = waiting.iter().copied().find(|turn| match named {
            Some(name) => trail.turn_name(*turn) == name,
            None => turn.index() + 1 == trail.turns.len(),
        });
        match (chosen, named) {
            (Some(turn), _) => Ok(Self::in_turn(trail, turn)),
            (None, _) if waiting.is_empty() => Ok(Self::default()),
            (None, named) => {
                let others: Vec<_> = waiting.iter().take(5).map(|turn| trail.turn_name(*turn)).collect();
                let turn = named.map_or("the newest turn".to_owned(), |name| format!("turn {name}"));
                Err(Error::new(format_args!("no call waits for a decision in {turn}"))
                    .hint(format_args!("some do on another branch: pass --turn with {}", others.join(" or "))))
            }
        }
    }

    fn in_turn(trail: &Trail, turn: TurnId) -> Self {
        let asked = trail[turn].steps().filter_map(|step| match trail[step].kind {
            StepKind::Question { call } => Some((trail.name(trail[step].thread), trail.name(call))),
            _ => None,
        });
        let asked: BTreeSet<_> = asked.collect();
        let mut waiting = Self { turn: trail.turn_name(turn).to_owned(), ..Self::default() };
        let unsettled =
            |attempt: &&Attempt| attempt.turn == turn && attempt.response.is_none() && attempt.decision.is_none();
        for call in trail.attempts.iter().filter(unsettled).filter_map(|attempt| WaitingCall::of(trail, attempt)) {
            match call.attempt.fate {
                Fate::Pending => waiting.gated.push(call),
                _ if asked.contains(&(&call.thread, &call.id)) => waiting.questions.push(call),
                // Such as the `create_sub_agent` that waits for the thread which is asking.
                _ if ToolName::HARMLESS.contains(&&*call.tool) => {}
                _ => waiting.ungated.push(call),
            }
        }
        waiting
    }
}
