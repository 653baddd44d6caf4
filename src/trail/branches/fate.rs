//! Settling what became of a call, once it is answered or its turn ends.

use super::Walker;
use super::state::{Closed, Key, Open};
use crate::bundle::{Reply, Unsent};
use crate::trail::{Attempt, Call, Cover, Doubt, Expiry, Fate, GapKind, Name, Status, StepId, StepKind, Time, TurnId};

impl Walker<'_> {
    pub(super) fn answer(&mut self, key: Key, id: StepId) {
        let Some(open) = self.branch.open.remove(key) else { return self.gap(GapKind::Stray("answer"), id) };
        self.attempts.push(Attempt { response: Some(id), ..self.attempt(open, self.trail[id].turn, Fate::Supplied) });
        self.close(key, open, false);
    }

    pub(super) fn response(&mut self, key: Key, id: StepId, reply: Reply) {
        let closed = self.branch.closed.get(key);
        let step = &self.trail[id];
        let waiting = self.branch.open.remove(key);
        let Some(open) = waiting.or_else(|| self.answered_again(closed?, id)) else {
            return self.gap(GapKind::Stray("response"), id);
        };
        let inherited = closed.and_then(|closed| closed.denial);
        let standing = self.standing(open, step.time);
        let dropped = match waiting {
            Some(open) => self.is_held(open) && self.trail[step.turn].status != Status::Done,
            None => closed.is_some_and(|closed| closed.abandoned),
        };
        let unsent = self.trail.unsent.get(&step.entry).copied();
        let (fate, doubt) = match (open.decision, reply) {
            _ if self.cannot_be_dispatched(open.call, reply, unsent) => (Fate::Rejected, None),
            _ if unsent == Some(Unsent::SignIn) && open.interrupted.is_none() => (Fate::Unknown, Some(Doubt::SignIn)),
            (Some((_, false)), Reply::Denial) => (Fate::Denied, None),
            (Some((_, false)), Reply::Error) => (Fate::Unknown, Some(Doubt::DenialUnconfirmed)),
            (None, Reply::Denial) if open.request.is_some() => (Fate::Unknown, Some(Doubt::DecisionMissing)),
            (None, Reply::Denial) if inherited.is_some() => (Fate::Unknown, inherited.map(Doubt::InheritedDenial)),
            (None, Reply::Error | Reply::Denial) if dropped => (Fate::Unknown, None),
            _ => (Fate::Ran, open.interrupted.map(Doubt::Resumed).or_else(|| self.reconnection(open))),
        };
        self.attempts.push(Attempt { response: Some(id), doubt, standing, ..self.attempt(open, step.turn, fate) });
        self.close(key, open, false);
    }

    /// A further response to a call that was already settled: an execution with no decision of its own.
    fn answered_again(&self, closed: Closed, id: StepId) -> Option<Open> {
        let StepKind::Call(call) = self.trail[closed.step].kind else { return None };
        // It may as well answer a later call that is missing, so a turn with gaps shows nothing.
        let whole = !self.trail[self.trail[id].turn].partial;
        whole.then_some(Open::new(closed.step, call, self.now))
    }

    pub(super) fn close(&mut self, key: Key, open: Open, abandoned: bool) {
        let denial = match open.decision {
            Some((decision, allow)) => (!allow).then_some(decision),
            None => self.branch.closed.get(key).and_then(|before| before.denial),
        };
        self.branch.closed.insert(key, Closed { step: open.step, denial, abandoned });
    }

    /// Accounts for a call that is still open as `turn` ends, and says whether a later turn could run it.
    pub(super) fn outlives(&mut self, key: Key, mut open: Open, turn: TurnId, finished: bool) -> bool {
        let decided_here = open.decision.is_some_and(|(decision, _)| self.trail[decision].turn == turn);
        let standing = self.standing(open, None);
        let never_sent = open.call.malformed || (open.call.cut_off && self.trail[open.step].turn == turn);
        let passed_over = self.branch.latest_message.get(key.0).is_some_and(|message| message > open.made);
        if matches!(open.decision, Some((_, false))) {
            if decided_here {
                self.attempts.push(self.attempt(open, turn, Fate::Denied));
            }
        } else if passed_over || (!self.is_held(open) && !never_sent && (!finished || decided_here)) {
            let doubt = open.interrupted.replace(turn).map(Doubt::Resumed);
            self.attempts.push(Attempt { doubt, standing, ..self.attempt(open, turn, Fate::Unknown) });
            self.branch.open.insert(key, open);
        }
        if passed_over {
            self.gap(GapKind::ResponseMissing, open.step);
        }
        !passed_over
    }

    /// Whether the call waits for a person.
    pub(super) fn is_held(&self, open: Open) -> bool {
        open.awaits_answer || (open.request.is_some() && open.decision.is_none() && self.standing(open, None).is_none())
    }

    fn attempt(&self, open: Open, turn: TurnId, fate: Fate) -> Attempt {
        // An ungated call waits for the decisions on its neighbours, which start the next turn.
        let carried_over = self.trail[open.released.0].turn != turn;
        let released = self.trail[turn].steps().next().filter(|_| carried_over).unwrap_or(open.released.0);
        Attempt {
            call: open.step,
            tool: open.call.tool,
            turn,
            released,
            request: open.request,
            decision: open.decision.map(|(decision, _)| decision),
            allowed: open.decision.is_some_and(|(_, allow)| allow),
            standing: None,
            response: None,
            fate,
            doubt: None,
        }
    }

    fn cannot_be_dispatched(&self, call: Call, reply: Reply, unsent: Option<Unsent>) -> bool {
        let server = self.trail[call.tool].server.as_deref().filter(|server| !self.real_servers.contains(server));
        let no_such_tool = !call.wrapped && server == Some("unknown");
        // A connector can leave the spec and a tool can imitate the reply, so it takes both to show this.
        let not_mounted = call.wrapped && server.is_some() && !self.trail.setups.is_empty();
        no_such_tool
            || (not_mounted && unsent == Some(Unsent::NoConnector))
            || (call.malformed && reply == Reply::Error)
    }

    fn server_of(&self, call: Call) -> Option<Name> {
        self.trail.names.get(self.trail[call.tool].server.as_deref()?)
    }

    fn reconnection(&self, open: Open) -> Option<Doubt> {
        let (step, tick) = self.branch.connections.get(self.server_of(open.call)?)?.reopened?;
        (tick > open.released.1).then_some(Doubt::Reconnected(step))
    }

    /// The standing approval over a call that had ended by `ended`.
    fn standing(&self, open: Open, ended: Option<Time>) -> Option<(StepId, Cover)> {
        if self.trail.grants.is_empty() || open.decision.is_some() {
            return None;
        }
        let (server, tool) = (self.server_of(open.call)?, self.trail.names.get(&self.trail[open.call.tool].name));
        [(tool, false), (tool, true), (None, true)].into_iter().find_map(|(tool, listed_only)| {
            let (grant, expiry) = self.branch.grants.get((server, tool, listed_only))?;
            // A call that was already waiting is cleared by the grant, and cannot start before it.
            let earliest = self.trail[open.step].time.max(self.trail[grant].time.filter(|_| !listed_only));
            let certain = match expiry {
                Expiry::At(end) if earliest.is_some_and(|earliest| earliest > end) => return None,
                Expiry::At(end) => ended.is_some_and(|ended| ended < end),
                Expiry::Never => true,
                Expiry::Unknown => false,
            };
            Some((grant, if certain && !listed_only { Cover::Certain } else { Cover::Uncertain }))
        })
    }

    pub(super) fn calls_never_settled(&mut self) {
        let mut settled = vec![false; self.trail.steps.len()];
        self.attempts.iter().for_each(|attempt| settled[attempt.call.index()] = true);
        for (index, step) in self.trail.steps.iter().enumerate().filter(|(index, _)| !settled[*index]) {
            if let StepKind::Call(call) = step.kind {
                let request = self.requests.get(&StepId::at(index)).copied();
                let open = Open { request, ..Open::new(StepId::at(index), call, 0) };
                self.attempts.push(self.attempt(
                    open,
                    step.turn,
                    if request.is_some() { Fate::Pending } else { Fate::NotRun },
                ));
            }
        }
    }
}
