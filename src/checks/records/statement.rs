//! What an approver signs: the RFC 8785 text of a [`Statement`], in the namespace `proofmark-approval`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::json::{self, Digest};
use crate::trail::{Attempt, StepKind, Trail};
use crate::trust::{Purpose, SigningKey};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Deny,
}

/// One decision on one call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    pub session: String,
    /// The turn in which the model made the call.
    pub turn: String,
    pub thread: String,
    /// The id of the `model.message`: call ids can repeat, even within a turn.
    pub message: String,
    pub call: String,
    /// `server/tool`.
    pub tool: String,
    /// The SHA-256 of the call's `arguments` text, exactly as the model wrote it.
    pub arguments: String,
    /// The SHA-256 that each probe gave just before.
    pub state: BTreeMap<String, String>,
    pub decision: Decision,
    /// By the approver's clock.
    pub time: Timestamp,
}

/// The value of an `approval` entry.
#[derive(Debug, Clone, Serialize)]
pub struct Signed {
    statement: Statement,
    signature: String,
}

/// Turn, thread, message and call id.
pub(super) type CallKey<'a> = [&'a str; 4];

pub(super) fn call_key<'t>(trail: &'t Trail, attempt: &Attempt) -> CallKey<'t> {
    let step = &trail[attempt.call];
    let ids = if let StepKind::Call(call) = step.kind { [call.message, Some(call.id)] } else { [None; 2] };
    let [message, call] = ids.map(|id| id.map(|id| trail.name(id)).unwrap_or_default());
    [trail.turn_name(step.turn), trail.name(step.thread), message, call]
}

/// `None` if the arguments are withheld.
pub(super) fn arguments_digest(trail: &Trail, attempt: &Attempt) -> Option<String> {
    let arguments = trail.arguments(attempt);
    (arguments != crate::bundle::Content::Withheld)
        .then(|| Digest::of(arguments.present().unwrap_or_default()).to_string())
}

impl Statement {
    /// `trail` must have kept the call's arguments.
    pub fn on(trail: &Trail, attempt: &Attempt, decision: Decision, time: Timestamp) -> Self {
        let [turn, thread, message, call] = call_key(trail, attempt).map(String::from);
        Self {
            session: trail.session.clone().unwrap_or_default(),
            turn,
            thread,
            message,
            call,
            tool: trail[attempt.tool].to_string(),
            arguments: arguments_digest(trail, attempt).unwrap_or_default(),
            state: BTreeMap::new(),
            decision,
            time,
        }
    }

    pub fn sign(self, key: &SigningKey) -> Result<Signed> {
        let signature = key.sign(Purpose::Approval, json::canonical(&self)?.as_bytes())?;
        Ok(Signed { statement: self, signature })
    }

    pub(super) fn call_key(&self) -> CallKey<'_> {
        [&self.turn, &self.thread, &self.message, &self.call]
    }
}
