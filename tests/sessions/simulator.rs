//! A seeded model of TrueForge that plays random sessions and knows what really ran in them.
//!
//! It keeps the server's quirks: a decision sticks to its call id, ungated calls wait for gated
//! neighbours, an interrupted batch stores no response and runs again on resuming, and a lost
//! connector session repeats a call. It shares no logic with the verifier.

use std::collections::BTreeMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::session::{Session, decision, denial, message, refusal, tool_call};

#[derive(Debug, Clone, Copy, Default)]
pub struct Truth {
    /// Executions of a write that had an allow of their own.
    pub approved: usize,
    /// Executions of a write that had none.
    pub unapproved: usize,
    /// An unapproved execution left a response that shows it.
    pub evident: bool,
    /// Something happened that the events cannot tell apart from an unapproved write.
    pub murky: bool,
}

pub fn play(seed: u64) -> (Session, Truth) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    // Most sessions have few troubles or none, so that one cannot hide behind another.
    let mut rate = |often| if rng.random_bool(0.3) { often } else { 0.0 };
    let rates =
        Rates { ungated: rate(0.1), reuse: rate(0.3), interrupt: rate(0.2), retry: rate(0.1), in_turn: rate(0.9) };
    let mut server = Simulator {
        rng,
        rates,
        session: Session::new(),
        truth: Truth::default(),
        tips: Vec::new(),
        names: 0,
        used_allows: Vec::new(),
    };
    for _ in 0..server.rng.random_range(1..=8) {
        server.turn();
    }
    (server.session, server.truth)
}

struct Rates {
    ungated: f64,
    reuse: f64,
    interrupt: f64,
    retry: f64,
    in_turn: f64,
}

/// What the server remembers at the end of one turn.
#[derive(Clone, Default)]
struct Tip {
    open: Vec<Call>,
    /// Whether each thread's call id was allowed.
    decided: BTreeMap<(String, String), bool>,
    connected: bool,
}

#[derive(Clone)]
struct Call {
    thread: String,
    id: String,
    writes: bool,
    requested: bool,
    /// The number of its own decision.
    own_decision: Option<usize>,
    interrupted: bool,
}

impl Call {
    fn key(&self) -> (String, String) {
        (self.thread.clone(), self.id.clone())
    }

    fn waits(&self) -> bool {
        self.requested && self.own_decision.is_none()
    }
}

struct Simulator {
    rng: Xoshiro256PlusPlus,
    rates: Rates,
    session: Session,
    truth: Truth,
    tips: Vec<Tip>,
    names: usize,
    /// For each decision ever made, whether an execution has used it up.
    used_allows: Vec<bool>,
}

impl Simulator {
    fn chance(&mut self, rate: f64) -> bool {
        self.rng.random_bool(rate)
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn turn(&mut self) {
        let parent = match (self.tips.len(), self.rng.random_range(0..10)) {
            (0, _) | (_, 0) => None,
            (turns, 1 | 2) => Some(self.rng.random_range(0..turns)),
            (turns, _) => Some(turns - 1),
        };
        let mut tip = parent.map(|parent| self.tips[parent].clone()).unwrap_or_default();
        let input = if tip.open.is_empty() || self.chance(0.15) {
            tip.open.clear();
            vec![message("Go on.")]
        } else {
            self.decide(&mut tip)
        };
        self.session.turn_after(parent, input);
        let status = self.run(&mut tip);
        self.session.end(status);
        self.tips.push(tip);
    }

    fn decide(&mut self, tip: &mut Tip) -> Vec<Value> {
        let mut decisions = Vec::new();
        for call in tip.open.iter_mut().filter(|call| call.waits()) {
            let allow = self.chance(0.7);
            call.own_decision = Some(self.used_allows.len());
            self.used_allows.push(false);
            tip.decided.insert(call.key(), allow);
            decisions.push(decision(&call.thread, &call.id, if allow { "allow" } else { "deny" }));
        }
        decisions.shuffle(&mut self.rng);
        decisions
    }

    /// Returns the status that the turn ends with.
    fn run(&mut self, tip: &mut Tip) -> &'static str {
        if !std::mem::replace(&mut tip.connected, true) {
            self.connect();
        }
        loop {
            if tip.open.iter().any(Call::waits) {
                // Threads that wait for nobody keep working.
                let paused: Vec<_> =
                    tip.open.iter().filter(|call| call.waits()).map(|call| call.thread.clone()).collect();
                for call in tip.open.extract_if(.., |call| !paused.contains(&call.thread)) {
                    self.dispatch(&call, tip.decided.get(&call.key()).copied());
                }
                if !self.chance(self.rates.in_turn) {
                    return "done";
                }
                self.session.event(json!({"type": "turn.update", "thread_id": null, "state": {"status": "paused"}}));
                self.decide(tip).into_iter().for_each(|decision| _ = self.session.event(decision));
            }
            if self.chance(self.rates.interrupt) {
                self.interrupt(tip);
                return ["cancelled", "error"].choose(&mut self.rng).unwrap();
            }
            let mut batch = std::mem::take(&mut tip.open);
            batch.shuffle(&mut self.rng);
            batch.iter().for_each(|call| self.dispatch(call, tip.decided.get(&call.key()).copied()));
            if self.chance(0.35) {
                self.session.on_thread("main").say("Done.");
                return "done";
            }
            let threads: &[&str] = if self.chance(0.25) { &["first", "second"] } else { &["main"] };
            threads.iter().for_each(|thread| self.ask_model(thread, tip));
        }
    }

    fn connect(&mut self) {
        let id = self.fresh("mcp-");
        self.session.event(json!({"type": "mcp.initialize", "mcp_servers": [{"name": "inventory", "session_id": id}]}));
    }

    fn ask_model(&mut self, thread: &str, tip: &mut Tip) {
        let (mut wire, start) = (Vec::new(), tip.open.len());
        for place in 0..self.rng.random_range(1..=3) {
            let id = if self.chance(self.rates.reuse) { format!("call_{place}") } else { self.fresh("call-") };
            let tool = *["get_stock", "state_hash", "set_stock", "delete_item"].choose(&mut self.rng).unwrap();
            wire.push(if self.chance(0.5) {
                tool_call(&id, "call_tool", &json!({"mcp_server": "inventory", "tool_name": tool}))
            } else {
                tool_call(&id, &format!("inventory/{tool}"), &json!({}))
            });
            let writes = matches!(tool, "set_stock" | "delete_item");
            let mut call = Call {
                thread: thread.to_owned(),
                id,
                writes,
                requested: false,
                own_decision: None,
                interrupted: false,
            };
            call.requested = writes && !tip.decided.contains_key(&call.key()) && !self.chance(self.rates.ungated);
            tip.open.push(call);
        }
        self.session.on_thread(thread).calls(wire);
        tip.open[start..].iter().filter(|call| call.requested).for_each(|call| _ = self.session.request(&call.id));
    }

    fn interrupt(&mut self, tip: &mut Tip) {
        for call in tip.open.iter_mut().filter(|call| call.writes) {
            let denied = tip.decided.get(&call.key()) == Some(&false);
            self.truth.murky |= call.own_decision.is_none() || (call.interrupted && !denied);
            call.interrupted = true;
            if !denied && self.chance(0.5) {
                self.execute(call);
            }
        }
    }

    fn dispatch(&mut self, call: &Call, allowed: Option<bool>) {
        self.session.on_thread(&call.thread);
        if allowed == Some(false) {
            self.truth.murky |= call.writes && call.own_decision.is_none();
            self.session.respond(&call.id, &denial());
            return;
        }
        if self.chance(self.rates.retry) {
            // The lost session may or may not have carried the call out.
            if self.chance(0.5) {
                self.execute(call);
            }
            self.truth.murky = true;
            self.connect();
        }
        self.execute(call);
        self.truth.murky |= call.interrupted;
        self.truth.evident |= call.writes && call.own_decision.is_none();
        let reply = match self.rng.random_range(0..10) {
            0 => refusal("failed after commit"),
            1 => denial(),
            _ => "ok".to_owned(),
        };
        self.session.respond(&call.id, &reply);
    }

    fn execute(&mut self, call: &Call) {
        if call.writes {
            let own_allow =
                call.own_decision.is_some_and(|number| !std::mem::replace(&mut self.used_allows[number], true));
            *(if own_allow { &mut self.truth.approved } else { &mut self.truth.unapproved }) += 1;
        }
    }
}
