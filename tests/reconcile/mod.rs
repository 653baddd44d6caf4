//! `verify --witness`: sessions held against a witness's log.

mod advice;
mod calls;
mod command;
mod connections;
mod coverage;
mod doubts;
mod inputs;
mod keys;
mod listed;
mod record;
mod recordings;
mod rules;
mod several;
mod standing;
mod unrecorded;

use jiff::{SignedDuration, Timestamp};
use proofmark::{Check, Outcome, Verdict};
use serde_json::{Value, json};

use crate::support::session::{Session, allow, message};
use crate::support::wire::{Answer, Files, Wire, text};
use crate::support::{self, codes};

/// `append_note` has no annotations.
const DECLARED: &str = "[tools]\nwrite = [\"inventory/append_note\"]\n";
const REQUIRED: &str = "[tools]\nwrite = [\"inventory/append_note\"]\n[witness]\nconnectors = [\"inventory\"]\n";

const SET_STOCK: &str = "inventory/set_stock";
const APPEND_NOTE: &str = "inventory/append_note";

/// One session, and what its connector was sent.
struct Scene {
    session: Session,
    wire: Wire,
    /// The MCP session id in use.
    id: String,
    /// How long after the latest event the next thing goes over the wire.
    pause: SignedDuration,
    began: Timestamp,
}

impl Scene {
    /// In its first turn, and not yet connected.
    fn deferred() -> Self {
        let mut session = Session::new();
        let began = session.now;
        session.turn([message("Go.")]);
        Self { session, wire: Wire::default(), id: String::new(), pause: SignedDuration::ZERO, began }
    }

    fn preloaded() -> Self {
        let mut scene = Self::deferred();
        scene.connect().store_id();
        scene
    }

    /// The time of the next thing on the wire, between the latest event and the next.
    fn tick(&mut self) -> Timestamp {
        self.pause += SignedDuration::from_millis(7);
        self.session.now + SignedDuration::from_millis(400) + self.pause
    }

    fn connect(&mut self) -> &mut Self {
        let at = self.tick();
        self.id = self.wire.open(at, "inventory");
        self.list_tools()
    }

    fn list_tools(&mut self) -> &mut Self {
        let at = self.tick();
        self.wire.list(at, "inventory", &self.id, &self.session.tools);
        self
    }

    fn store_id(&mut self) -> &mut Self {
        self.session
            .event(json!({"type": "mcp.initialize", "mcp_servers": [{"name": "inventory", "session_id": self.id}]}));
        self
    }

    fn arrives(&mut self, tool: &str, arguments: Value, answer: Answer) -> &mut Self {
        let at = self.tick();
        self.wire.call(at, &self.id, tool, &arguments.to_string(), answer);
        self
    }

    /// Asks for a call, and starts the turn that allows it.
    fn allowed(&mut self, id: &str, tool: &str, arguments: Value) -> &mut Self {
        self.session.call(id, tool, arguments).request(id).done().turn([allow(id)]);
        self
    }

    /// A write that is allowed, arrives once and is answered.
    fn write(&mut self, id: &str, quantity: u32) -> &mut Self {
        self.allowed(id, SET_STOCK, stock(quantity)).arrives(SET_STOCK, stock(quantity), text("ok")).respond(id, "ok")
    }

    /// A sandbox command, during which `calls` goes over the wire.
    fn command(&mut self, calls: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        self.session.call("run", "exec", json!({"intent": "Work", "command": "python job.py"}));
        calls(self).respond("run", r#"{"success":true,"response":{"exitCode":0,"result":""}}"#)
    }

    fn hidden_write(&mut self) -> &mut Self {
        self.arrives(APPEND_NOTE, json!({"text": "from a script"}), text("noted"))
    }

    fn respond(&mut self, id: &str, content: &str) -> &mut Self {
        self.session.respond(id, content);
        self
    }

    fn with(&mut self, events: impl FnOnce(&mut Session) -> &mut Session) -> &mut Self {
        events(&mut self.session);
        self
    }

    fn done(&mut self) -> &mut Self {
        self.with(|session| session.say("Done.").done())
    }

    /// The log from an hour before the session until an hour after it.
    fn log(&self) -> Files {
        let hour = SignedDuration::from_hours(1);
        self.wire.files(&["inventory"], self.began - hour, self.session.now + hour)
    }

    fn verify(&self, policy: &str) -> Outcome {
        support::verify_witnessed(&self.session.bundle(), &self.log(), policy)
    }
}

fn stock(quantity: u32) -> Value {
    json!({"sku": "bolt", "quantity": quantity})
}

#[track_caller]
fn assert_acquitted(outcome: &Outcome) {
    assert_eq!(codes(outcome), [""; 0], "{:#?}", outcome.judgement);
    assert_eq!(outcome.judgement.checks().get(&Check::Witness), Some(&Verdict::Pass), "{:#?}", outcome.judgement);
}

#[track_caller]
fn assert_found(outcome: &Outcome, verdict: Verdict, expected: &[&str]) {
    assert_eq!((outcome.verdict(), codes(outcome).as_slice()), (verdict, expected), "{:#?}", outcome.judgement);
}
