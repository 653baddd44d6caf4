//! What an approver signs: the RFC 8785 text of a [`Statement`], in the namespace `proofmark-approval`.
//!
//! This is version 1, which states no `version`. A later one may add members or decisions, and any of
//! those may narrow what was allowed, so a statement that has one counts for nothing here.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::json::{self, Digest, Doc, Json};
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
pub struct SignedStatement {
    statement: Statement,
    signature: String,
}

/// Turn, thread, message and call id.
pub type CallKey<'a> = [&'a str; 4];

pub fn call_key<'t>(trail: &'t Trail, attempt: &Attempt) -> CallKey<'t> {
    let step = &trail[attempt.call];
    let (message, call) = match step.kind {
        StepKind::Call(call) => (call.message.map_or("", |id| trail.message_id(id)), trail.name(call.id)),
        _ => ("", ""),
    };
    [trail.turn_name(step.turn), trail.name(step.thread), message, call]
}

/// `None` if the arguments are withheld.
pub(super) fn arguments_digest(trail: &Trail, attempt: &Attempt) -> Option<String> {
    let arguments = trail.arguments(attempt);
    (arguments != crate::bundle::Content::Withheld)
        .then(|| Digest::of(arguments.present().unwrap_or_default()).to_string())
}

/// Why a signed text is not a [`Statement`].
#[derive(Debug)]
pub enum Unreadable {
    /// A later release wrote it. This names the first thing in it that is new.
    Later(String),
    Malformed(String),
}

const MEMBERS: [&str; 10] =
    ["arguments", "call", "decision", "message", "session", "state", "thread", "time", "tool", "turn"];

fn novelty(statement: Json<'_>) -> Option<String> {
    if let Some(version) = statement.get("version").filter(|version| version.raw() != "1") {
        return Some(format!("is of version {}", version.raw()));
    }
    if let Some((name, _)) = statement.members().find(|(name, _)| name != "version" && !MEMBERS.contains(&&**name)) {
        return Some(format!("has the member {name:?}"));
    }
    let decision = statement.text("decision").filter(|decision| !matches!(&**decision, "allow" | "deny"));
    decision.map(|decision| format!("decides {decision:?}"))
}

impl Statement {
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        match Doc::parse(text).ok().and_then(|doc| novelty(doc.root())) {
            Some(novelty) => Err(Unreadable::Later(novelty)),
            None => serde_json::from_str(text).map_err(|why| Unreadable::Malformed(why.to_string())),
        }
    }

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

    pub fn sign(self, key: &SigningKey) -> Result<SignedStatement> {
        let signature = key.sign(Purpose::Approval, json::canonical(&self)?.as_bytes())?;
        Ok(SignedStatement { statement: self, signature })
    }

    pub(super) fn call_key(&self) -> CallKey<'_> {
        [&self.turn, &self.thread, &self.message, &self.call]
    }
}
