//! Turns, pauses, decisions and edits.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::Played;
use super::recording::{Look, Recording};
use super::truth::Truth;
use crate::support::session::{Session, decision, message};

pub(super) const WRITES: [&str; 3] = ["set_stock", "delete_item", "append_note"];

/// How often each trouble happens.
pub(super) struct Rates {
    /// That a spec leaves a write ungated.
    pub loose: f64,
    pub reuse: f64,
    pub interrupt: f64,
    pub retry: f64,
    pub sandbox: f64,
    pub standing: f64,
    pub edit: f64,
}

/// What the server remembers at the end of one turn.
#[derive(Clone, Default)]
pub(super) struct Tip {
    pub open: Vec<Call>,
    /// Whether each thread's call id was allowed.
    pub decided: BTreeMap<(String, String), bool>,
    /// When each tool's standing approval ends, if it does.
    pub grants: BTreeMap<&'static str, Option<Timestamp>>,
    pub mcp_session: Option<String>,
}

#[derive(Clone)]
pub(super) struct Call {
    pub thread: String,
    pub id: String,
    pub tool: &'static str,
    pub proposal: usize,
    pub waits: bool,
    /// A standing approval kept it from being asked about, and must still be in force when it is sent.
    pub counts_on_grant: bool,
    /// A standing approval for its tool was in force when the model made it.
    pub made_under_grant: bool,
    /// A standing approval found it waiting, and allowed it.
    pub cleared: bool,
    /// The number of its own decision.
    pub own_decision: Option<usize>,
    pub interrupted: bool,
}

impl Call {
    pub fn key(&self) -> (String, String) {
        (self.thread.clone(), self.id.clone())
    }

    pub fn writes(&self) -> bool {
        WRITES.contains(&self.tool)
    }
}

pub(super) struct Server {
    pub rng: Xoshiro256PlusPlus,
    pub rates: Rates,
    pub session: Session,
    pub truth: Truth,
    /// For each decision ever made, whether an execution has used it up.
    pub used_allows: Vec<bool>,
    pub stateless: bool,
    /// The turn has paused since it last connected, so that connecting again looks like being rebuilt.
    pub paused_since_connecting: bool,
    /// When the calls in hand passed the gate.
    pub released_at: Timestamp,
    /// When they went out: TrueForge sends a batch all at once, and again only after reconnecting.
    pub sent_at: Timestamp,
    /// The turns in which a command was given, each with whether a write was within its reach.
    pub commands: Vec<(usize, bool)>,
    /// It is 0.185, and not 0.1.4.
    is_late: bool,
    recording: Recording,
    updated_at: Timestamp,
    /// The first turn since which nothing but that turn has moved `updated_at`.
    unedited_turn: Option<usize>,
    tips: Vec<Tip>,
    names: usize,
}

impl Server {
    pub fn new(seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        // Most sessions have few troubles or none, so that one cannot hide behind another.
        let mut rate = |often| if rng.random_bool(0.25) { often } else { 0.0 };
        let rates = Rates {
            loose: rate(0.6),
            reuse: rate(0.3),
            interrupt: rate(0.2),
            retry: rate(0.1),
            sandbox: rate(0.3),
            standing: rate(0.4),
            edit: rate(0.4),
        };
        let [is_late, stateless, saved_agent, follows] = [0.5, 0.3, 0.4, 0.5].map(|odds| rng.random_bool(odds));
        let version = if is_late { "0.185.1" } else { "0.1.4" };
        let session = Session::new();
        Self {
            rng,
            rates,
            updated_at: session.now,
            released_at: session.now,
            sent_at: session.now,
            session,
            truth: Truth::default(),
            used_allows: Vec::new(),
            stateless,
            paused_since_connecting: false,
            commands: Vec::new(),
            is_late,
            recording: Recording { version, saved_agent, follows, looks: Vec::new() },
            unedited_turn: None,
            tips: Vec::new(),
            names: 0,
        }
    }

    pub fn play(mut self) -> Played {
        self.edit();
        self.look_if_following();
        for _ in 0..self.rng.random_range(1..=8) {
            self.turn();
            self.look_if_following();
            if self.chance(self.rates.edit) {
                self.edit();
                self.look_if_following();
            }
        }
        self.look();
        let Recording { follows, saved_agent, .. } = self.recording;
        let is_shown = |turn| follows || (!saved_agent && self.unedited_turn == Some(turn));
        let is_doubtful = self.truth.gate_bypassed || self.truth.edited_in_pause;
        self.truth.murky |= self.commands.iter().any(|&(turn, exposed)| exposed || is_doubtful || !is_shown(turn));
        Played { session: self.session, recording: self.recording, truth: self.truth }
    }

    pub fn chance(&mut self, rate: f64) -> bool {
        self.rng.random_bool(rate)
    }

    pub fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn gates(&self, tool: &str) -> bool {
        self.session.spec["mcp_servers"][0]["require_approval_for_tools"].as_array().unwrap().contains(&json!(tool))
    }

    /// No edit restores an earlier spec, which nothing could show.
    fn edit(&mut self) {
        let gated: Vec<_> = WRITES.into_iter().filter(|_| !self.chance(self.rates.loose / 2.0)).collect();
        self.session.spec["mcp_servers"][0]["require_approval_for_tools"] = json!(gated);
        self.session.spec["instructions"] = self.fresh("Version ").into();
        self.session.now += SignedDuration::from_secs(1);
        if !self.recording.saved_agent {
            (self.updated_at, self.unedited_turn) = (self.session.now, None);
        }
    }

    fn look_if_following(&mut self) {
        if self.recording.follows {
            self.look();
        }
    }

    fn look(&mut self) {
        self.session.now += SignedDuration::from_secs(1);
        let Session { now, spec, turns, .. } = &self.session;
        let look = Look { turns: turns.len(), at: *now, spec: spec.clone(), updated_at: self.updated_at };
        self.recording.looks.push(look);
    }

    fn turn(&mut self) {
        let parent = match (self.tips.len(), self.rng.random_range(0..10)) {
            (0, _) | (_, 0) => None,
            (turns, 1 | 2) => Some(self.rng.random_range(0..turns)),
            (turns, _) => Some(turns - 1),
        };
        let mut tip = parent.map(|parent| self.tips[parent].clone()).unwrap_or_default();
        // From 0.185 a new turn takes nothing but a message.
        let input = if self.is_late || tip.open.is_empty() || self.chance(0.15) {
            tip.open.clear();
            vec![message("Go on.")]
        } else {
            self.decide(&mut tip)
        };
        self.session.turn_after(parent, input);
        (self.updated_at, self.unedited_turn) = (self.session.now, Some(self.tips.len()));
        self.truth.instructions.push(self.session.spec["instructions"].as_str().unwrap().to_owned());
        let status = self.run(&mut tip);
        self.session.end(status);
        if self.is_late {
            self.updated_at = self.session.now;
        }
        self.tips.push(tip);
    }

    fn decide(&mut self, tip: &mut Tip) -> Vec<Value> {
        let mut decisions = Vec::new();
        for call in tip.open.iter_mut().filter(|call| call.waits) {
            let allow = self.chance(0.7);
            (call.waits, call.own_decision) = (false, Some(self.used_allows.len()));
            self.used_allows.push(false);
            self.truth.proposals[call.proposal].decisions.push(allow);
            tip.decided.insert(call.key(), allow);
            decisions.push(decision(&call.thread, &call.id, if allow { "allow" } else { "deny" }));
        }
        decisions.shuffle(&mut self.rng);
        decisions
    }

    /// Returns the status that the turn ends with.
    fn run(&mut self, tip: &mut Tip) -> &'static str {
        if self.stateless || tip.mcp_session.is_none() {
            self.connect(tip);
        }
        loop {
            if tip.open.iter().any(|call| call.waits) {
                // Threads that wait for nobody keep working.
                let paused: Vec<_> =
                    tip.open.iter().filter(|call| call.waits).map(|call| call.thread.clone()).collect();
                let free: Vec<_> = tip.open.extract_if(.., |call| !paused.contains(&call.thread)).collect();
                self.release_batch();
                if free.iter().any(|call| self.has_lapsed(call, tip)) {
                    tip.open = free;
                    self.interrupt(tip);
                    return "error";
                }
                free.iter().for_each(|call| self.dispatch(call, tip));
                if !self.is_late {
                    return "done";
                }
                if !self.pause(tip) {
                    return "cancelled";
                }
            }
            self.release_batch();
            if tip.open.iter().any(|call| self.has_lapsed(call, tip)) {
                self.interrupt(tip);
                return "error";
            }
            if self.chance(self.rates.interrupt) {
                self.interrupt(tip);
                return ["cancelled", "error"].choose(&mut self.rng).unwrap();
            }
            let mut batch = std::mem::take(&mut tip.open);
            batch.shuffle(&mut self.rng);
            batch.iter().for_each(|call| self.dispatch(call, tip));
            if self.chance(0.35) {
                self.session.on_thread("main").say("Done.");
                return "done";
            }
            let threads: &[&str] = if self.chance(0.25) { &["first", "second"] } else { &["main"] };
            threads.iter().for_each(|thread| self.ask_model(thread, tip));
        }
    }

    fn release_batch(&mut self) {
        (self.released_at, self.sent_at) = (self.session.now, self.session.now);
    }

    /// Pauses the turn in place, and says whether it resumes. A new message would cancel it.
    fn pause(&mut self, tip: &mut Tip) -> bool {
        let update = |status| json!({"type": "turn.update", "thread_id": null, "state": {"status": status}});
        self.session.event(update("paused"));
        (self.paused_since_connecting, self.unedited_turn) = (true, None);
        if self.chance(0.1) {
            return false;
        }
        if self.chance(self.rates.edit / 2.0) {
            self.edit();
            self.truth.edited_in_pause = true;
        }
        if self.chance(self.rates.standing) {
            self.grant(tip);
        }
        self.decide(tip).into_iter().for_each(|decision| _ = self.session.event(decision));
        self.session.event(update("running"));
        // A turn that waited long was unloaded, and is rebuilt.
        if self.stateless && self.chance(0.5) {
            self.connect(tip);
        }
        true
    }

    fn grant(&mut self, tip: &mut Tip) {
        let tool = tip.open.iter().find(|call| call.waits).unwrap().tool;
        let lasts = SignedDuration::from_millis(self.rng.random_range(2..20) * 1000 + 500);
        let ends = self.chance(0.3).then_some(self.session.now + lasts);
        let terms = json!({"type": "allow_session", "expire_at": ends});
        let policy = json!({"server_name": "inventory", "name": tool, "policy": terms});
        self.session.event(json!({"type": "user.tool_approval_policy", "thread_id": null, "policies": [policy]}));
        tip.grants.insert(tool, ends);
        tip.open
            .iter_mut()
            .filter(|call| call.tool == tool)
            .for_each(|call| call.cleared |= std::mem::take(&mut call.waits));
        // The verifier takes a grant to be open to every command of the session, on any branch.
        self.truth.murky |= ends.is_some() || self.rates.sandbox > 0.0;
    }
}
