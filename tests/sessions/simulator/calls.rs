//! Making calls, and carrying them out.

use jiff::Timestamp;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::json;

use super::server::{Call, Server, Tip, WRITES};
use super::truth::{Arrival, Authority, Proposal};
use crate::support::session::{denial, refusal, tool_call};

const EXEC: &str = "exec";

fn is_granted(tip: &Tip, tool: &str, at: Timestamp) -> bool {
    tip.grants.get(tool).is_some_and(|ends| ends.is_none_or(|ends| at < ends))
}

impl Server {
    pub(super) fn connect(&mut self, tip: &mut Tip) {
        self.open_session(tip);
        let connection = json!({"name": "inventory", "session_id": tip.mcp_session});
        self.session.event(json!({"type": "mcp.initialize", "mcp_servers": [connection]}));
        self.paused_since_connecting = false;
    }

    fn open_session(&mut self, tip: &mut Tip) {
        tip.mcp_session = (!self.stateless).then(|| self.fresh("mcp-"));
    }

    pub(super) fn ask_model(&mut self, thread: &str, tip: &mut Tip) {
        let mut tools = [&["get_stock", "state_hash"][..], &WRITES].concat();
        tools.shuffle(&mut self.rng);
        tools.truncate(self.rng.random_range(1..=3));
        if self.chance(self.rates.sandbox) {
            tools[0] = EXEC;
        }
        let (mut wire, mut ids) = (Vec::new(), Vec::new());
        for (place, tool) in tools.iter().enumerate() {
            let id = if self.chance(self.rates.reuse) { format!("call_{place}") } else { self.fresh("call-") };
            let input = json!({"n": self.truth.proposals.len() + place});
            wire.push(match *tool {
                EXEC => tool_call(&id, EXEC, &json!({"command": "python job.py"})),
                _ if self.chance(0.5) => tool_call(&id, &format!("inventory/{tool}"), &input),
                _ => {
                    tool_call(&id, "call_tool", &json!({"mcp_server": "inventory", "tool_name": tool, "input": input}))
                }
            });
            ids.push(id);
        }
        self.session.on_thread(thread).calls(wire);
        let message = self.session.turns.last().unwrap().1.last().unwrap()["id"].as_str().unwrap().to_owned();
        let made = self.session.now;
        for (tool, id) in tools.into_iter().zip(ids) {
            let made_under_grant = is_granted(tip, tool, made);
            let is_gated = self.gates(tool) && !made_under_grant;
            let waits = is_gated && !tip.decided.contains_key(&(thread.to_owned(), id.clone()));
            let counts_on_grant = self.gates(tool) && !is_gated;
            self.truth.gate_bypassed |= is_gated && !waits;
            if waits {
                self.session.request(&id);
            }
            let (thread, proposal) = (thread.to_owned(), self.truth.proposals.len());
            tip.open.push(Call {
                thread,
                id,
                tool,
                proposal,
                waits,
                counts_on_grant,
                made_under_grant,
                cleared: false,
                own_decision: None,
                interrupted: false,
            });
            self.truth.proposals.push(Proposal {
                message: message.clone(),
                tool,
                requested: waits,
                released: false,
                decisions: Vec::new(),
            });
        }
    }

    /// The gate is asked again as a call is sent. If it now wants a decision, the call stays back and the turn fails.
    pub(super) fn has_lapsed(&self, call: &Call, tip: &Tip) -> bool {
        let is_open = !self.gates(call.tool) || is_granted(tip, call.tool, self.released_at);
        call.counts_on_grant && !is_open && !tip.decided.contains_key(&call.key())
    }

    pub(super) fn interrupt(&mut self, tip: &mut Tip) {
        for call in tip.open.clone() {
            let denied = tip.decided.get(&call.key()) == Some(&false);
            self.truth.murky |= call.writes() && (call.own_decision.is_none() || (call.interrupted && !denied));
            self.note_release(&call);
            if !denied && !self.has_lapsed(&call, tip) && self.chance(0.5) {
                self.truth.repeat_shows |= self.execute(&call, tip, "ok") == Authority::UsedAllow;
            }
        }
        tip.open.iter_mut().for_each(|call| call.interrupted = true);
    }

    pub(super) fn dispatch(&mut self, call: &Call, tip: &mut Tip) {
        self.session.on_thread(&call.thread);
        self.note_release(call);
        if tip.decided.get(&call.key()) == Some(&false) {
            self.truth.murky |= call.writes() && call.own_decision.is_none();
            self.session.respond(&call.id, &denial());
            return;
        }
        let mut reply = match self.rng.random_range(0..10) {
            0 => refusal("failed after commit"),
            1 => denial(),
            _ => "ok".to_owned(),
        };
        // A second arrival shows if the call was resumed. Of a retry, only some kinds leave a sign.
        let mut has_sign = call.interrupted;
        if call.tool != EXEC && self.chance(self.rates.retry) {
            has_sign |= self.retry(call, tip, &mut reply);
            self.sent_at = self.session.now;
        }
        let authority = self.execute(call, tip, &reply);
        self.truth.murky |= has_sign;
        self.truth.repeat_shows |= has_sign && authority == Authority::UsedAllow;
        // A call can outlast its grant, and then pass on a reused id or an edited spec. Its events are those of a
        // server that asks the gate only as the call is made.
        self.truth.evident |= call.writes() && authority == Authority::None && !call.made_under_grant;
        self.session.respond(&call.id, &reply);
    }

    /// The attempt that loses its session, and may have carried the call out. Says whether a sign is stored.
    fn retry(&mut self, call: &Call, tip: &mut Tip, reply: &mut String) -> bool {
        let lost = refusal("MCP error -32603: database session closed after commit");
        if self.chance(0.7) {
            self.truth.repeat_shows |= self.execute(call, tip, &lost) == Authority::UsedAllow && call.interrupted;
        }
        match self.rng.random_range(0..3) {
            0 => {
                let looks_rebuilt = self.stateless && self.paused_since_connecting;
                self.connect(tip);
                !looks_rebuilt
            }
            1 => {
                self.open_session(tip);
                *reply = lost;
                true
            }
            _ => {
                self.open_session(tip);
                false
            }
        }
    }

    fn note_release(&mut self, call: &Call) {
        self.truth.proposals[call.proposal].released = true;
        if call.tool == EXEC {
            let exposed = !WRITES.iter().all(|tool| self.gates(tool));
            self.commands.push((self.session.turns.len() - 1, exposed));
        }
    }

    fn execute(&mut self, call: &Call, tip: &Tip, reply: &str) -> Authority {
        if call.tool == EXEC {
            self.run_script(tip);
            return Authority::None;
        }
        let authority = match call.own_decision {
            Some(number) if std::mem::replace(&mut self.used_allows[number], true) => Authority::UsedAllow,
            Some(_) => Authority::Allow,
            None if call.cleared || is_granted(tip, call.tool, self.released_at) => Authority::Standing,
            None => Authority::None,
        };
        self.arrive(call.tool, Some(call.proposal), authority, tip, reply);
        authority
    }

    /// Most scripts try a write. It goes through, with no event, unless a gate stops it.
    fn run_script(&mut self, tip: &Tip) {
        let tool = *WRITES.choose(&mut self.rng).unwrap();
        let is_granted = is_granted(tip, tool, self.session.now);
        if self.chance(0.7) && (!self.gates(tool) || is_granted) {
            let authority = if is_granted { Authority::StandingForScript } else { Authority::None };
            self.arrive(tool, None, authority, tip, "ok");
        }
    }

    fn arrive(&mut self, tool: &'static str, proposal: Option<usize>, authority: Authority, tip: &Tip, reply: &str) {
        self.truth.arrivals.push(Arrival {
            tool,
            arguments: proposal.map_or_else(|| json!({"script": self.truth.arrivals.len()}), |n| json!({"n": n})),
            writes: WRITES.contains(&tool),
            turn: self.session.turns.len() - 1,
            at: if proposal.is_some() { self.sent_at } else { self.session.now },
            mcp_session: tip.mcp_session.clone(),
            proposal,
            authority,
            reply: reply.to_owned(),
        });
    }
}
