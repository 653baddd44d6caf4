//! Answering what a turn waits for, in either approval protocol.

use serde_json::{Value, json};

use super::client::{RequestError, Server};
use super::pages::each_page;
use super::session::{EVENTS_A_PAGE, ListedTurn};
use crate::json::Json;

/// What one waiting call is told.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallResponse {
    pub thread: String,
    pub call: String,
    pub response: Response,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Response {
    Allow,
    /// With the reason that the model is given.
    Deny(Option<String>),
    /// The answer to a question.
    Text(String),
}

impl CallResponse {
    fn item(&self) -> Value {
        let (kind, key, value) = match &self.response {
            Response::Allow => ("user.tool_approval", "approval", json!({"status": "allow"})),
            Response::Deny(None) => ("user.tool_approval", "approval", json!({"status": "deny"})),
            Response::Deny(Some(reason)) => {
                ("user.tool_approval", "approval", json!({"status": "deny", "reason": reason}))
            }
            Response::Text(text) => ("user.tool_response", "content", json!(text)),
        };
        json!({"type": kind, "thread_id": self.thread, "tool_call_id": self.call, key: value})
    }
}

/// The one post that a waiting turn gets, and the signs that it arrived.
///
/// Before 0.185 a waiting turn has ended, and the answers start the next. From then on it is paused,
/// and they become events in it.
pub struct Posting<'s> {
    server: &'s Server,
    session: &'s str,
    turn: &'s ListedTurn,
    /// How many `turn.update` events a paused turn had.
    updates: usize,
}

impl<'s> Posting<'s> {
    /// Sends nothing yet.
    pub fn to(server: &'s Server, session: &'s str, turn: &'s ListedTurn) -> Result<Self, RequestError> {
        let mut posting = Self { server, session, turn, updates: 0 };
        if turn.is_paused() {
            posting.updates = posting.updates()?.0;
        }
        Ok(posting)
    }

    /// Never tries again: a second post would cancel the turn that the first one started.
    pub fn send(&self, answers: &[CallResponse]) -> Result<(), RequestError> {
        let items: Vec<_> = answers.iter().map(CallResponse::item).collect();
        let (url, body) = if self.turn.is_paused() {
            (self.events_url()?, json!({"events": items}))
        } else {
            let body = json!({"input": items, "previous_turn_id": self.turn.id, "stream": false});
            (self.server.api(&["sessions", self.session, "turns"])?, body)
        };
        self.server.post(&url, body.to_string()).map(drop)
    }

    /// `None` until the server shows that it has answers; then whether the agent has come to rest.
    pub fn progress(&self) -> Result<Option<bool>, RequestError> {
        let turns = self.server.turns(self.session)?;
        if !self.turn.is_paused() {
            let mut children = turns.iter().filter(|turn| turn.parent.as_ref() == Some(&self.turn.id)).peekable();
            return Ok(children.peek().is_some().then(|| children.all(|turn| !turn.is_running())));
        }
        match turns.iter().find(|turn| turn.id == self.turn.id) {
            Some(turn) if turn.is_paused() => {
                let (updates, paused) = self.updates()?;
                Ok((updates > self.updates).then_some(paused))
            }
            turn => Ok(turn.map(ListedTurn::has_ended)),
        }
    }

    /// With whether the last is a pause.
    fn updates(&self) -> Result<(usize, bool), RequestError> {
        let mut updates = (0, false);
        each_page(self.server, &self.events_url()?, EVENTS_A_PAGE, |events| {
            let is = |value: Option<Json<'_>>, text| value.is_some_and(|value| value.is(text));
            for update in events.iter().filter(|event| is(event.get("type"), "turn.update")) {
                updates = (updates.0 + 1, is(update.pointer("/state/status"), "paused"));
            }
            Ok(())
        })?;
        Ok(updates)
    }

    fn events_url(&self) -> crate::Result<url::Url> {
        self.server.api(&["sessions", self.session, "turns", &self.turn.id, "events"])
    }
}
