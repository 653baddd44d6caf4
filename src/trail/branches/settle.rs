//! Recording what became of a call, once it is answered, its turn ends, or the evidence does.

use super::fate::{AnsweredCall, Unanswered, UnansweredCall};
use super::state::{ClosedCall, Mark, OpenCall, ThreadCall};
use super::walker::Walker;
use crate::bundle::{Reply, Unsent};
use crate::trail::{
    Attempt, Call, Cover, Doubt, Expiry, Fate, GapKind, Hole, MAIN_THREAD, Name, RetrySign, StepId, StepKind, Time,
    ToolName, TurnId, TurnStatus,
};

impl Walker<'_> {
    pub(super) fn answer(&mut self, key: ThreadCall, id: StepId) {
        let Some(open) = self.branch.open.remove(key) else { return self.gap(GapKind::Stray("answer"), id) };
        self.attempts.push(Attempt { response: Some(id), ..self.attempt(open, self.trail[id].turn, Fate::Supplied) });
        self.close(key, open, false);
    }

    pub(super) fn response(&mut self, key: ThreadCall, id: StepId, reply: Reply) {
        let closed = self.branch.closed.get(key);
        let step = &self.trail[id];
        let waiting = self.branch.open.remove(key);
        let Some(open) = waiting.or_else(|| self.answered_again(closed?, id)) else {
            return self.gap(GapKind::Stray("response"), id);
        };
        let unsent = self.trail.unsent.get(&step.entry).copied();
        let own_may_be_lost = self.hole(open, step.turn) == Some(Hole::AfterCall);
        let answered = AnsweredCall {
            open,
            reply,
            undispatchable: self.cannot_be_dispatched(open.call, reply, unsent),
            asks_for_sign_in: unsent == Some(Unsent::SignIn),
            inherited_denial: closed.and_then(|closed| closed.denial),
            has_hole: own_may_be_lost
                || self.branch.marks.get(Mark::Hole).is_some()
                || closed.is_some_and(|closed| closed.denial_may_be_lost),
            may_answer_another: self.holes.may_answer_another(&self.branch, key, open, step.turn),
            dropped: match waiting {
                Some(open) => self.is_held(open) && self.trail[step.turn].status != TurnStatus::Done,
                None => closed.is_some_and(|closed| closed.abandoned),
            },
            repeat: self.sign_of_repeat(open, id, reply),
        };
        let ((fate, doubt), standing) = (answered.fate(), self.standing(open, step.time));
        let attempt = Attempt { response: Some(id), doubt, standing, ..self.attempt(open, step.turn, fate) };
        self.holes.settled(&mut self.branch, &attempt);
        self.attempts.push(attempt);
        // Nearly every id serves one call, and then nothing will ask about it again.
        if self.is_reused(key.1) {
            let mut closed = self.as_closed(key, open, false);
            closed.denial_may_be_lost |= own_may_be_lost && open.decision.is_none() && reply != Reply::Result;
            self.branch.closed.insert(key, closed);
        }
    }

    /// A further response to a call that was already settled: an execution with no decision of its own.
    fn answered_again(&self, closed: ClosedCall, id: StepId) -> Option<OpenCall> {
        let StepKind::Call(call) = self.trail[closed.step].kind else { return None };
        // It may as well answer a later call that is missing, so evidence with gaps shows nothing.
        let earlier = OpenCall::new(closed.step, call, closed.at);
        let hole = self.hole(earlier, self.trail[id].turn);
        (!self.trail.imported && hole != Some(Hole::AfterCall)).then_some(OpenCall::new(closed.step, call, self.now))
    }

    pub(super) fn close(&mut self, key: ThreadCall, open: OpenCall, abandoned: bool) {
        let closed = self.as_closed(key, open, abandoned);
        self.branch.closed.insert(key, closed);
    }

    fn as_closed(&self, key: ThreadCall, open: OpenCall, abandoned: bool) -> ClosedCall {
        let before = self.branch.closed.get(key);
        let (denial, denial_may_be_lost) = match open.decision {
            Some((decision, allow)) => ((!allow).then_some(decision), false),
            None => {
                let skipped = self.holes.skips_decision(&self.branch, key, open) && self.standing(open, None).is_none();
                let inherited = before.is_some_and(|before| before.denial_may_be_lost);
                (before.and_then(|before| before.denial), skipped || inherited)
            }
        };
        ClosedCall { step: open.step, at: self.now, denial, denial_may_be_lost, abandoned }
    }

    /// A new message abandons whatever was waiting: a later decision has nothing to allow.
    pub(super) fn abandon_waiting(&mut self) {
        for (key, _) in std::mem::take(&mut self.waiting) {
            if let Some(open) = self.branch.open.remove(key) {
                self.close(key, open, true);
            }
        }
    }

    /// Accounts for the calls that are still open as `turn` ends, and keeps those that a later turn could run.
    pub(super) fn end_turn(&mut self, turn: TurnId) {
        let still_open = |(key, step)| Some((key, self.branch.open.get(key).filter(|open| open.step == step)?));
        let open: Vec<_> = std::mem::take(&mut self.waiting).into_iter().filter_map(still_open).collect();
        if open.is_empty() {
            return;
        }
        let trail = self.trail;
        let paused: foldhash::HashSet<_> =
            open.iter().filter(|(_, open)| self.is_held(*open)).map(|((thread, _), _)| *thread).collect();
        let done = trail[turn].status == TurnStatus::Done;
        let wants_sign_in = trail[turn].steps().any(
            |step| matches!(trail[step].kind, StepKind::Other { event_type } if trail.name(event_type) == "mcp.auth_required"),
        );
        for (key @ (thread, _), mut open) in open {
            // A subagent can fail in the middle of its calls, and the turn still end as done.
            let failed = done && trail.name(thread) != MAIN_THREAD && !paused.contains(&thread);
            let never_sent = open.call.malformed || (open.call.cut_off && trail[open.step].turn == turn);
            let call = Unanswered {
                open,
                decided_in_this_turn: open.decision.is_some_and(|(decision, _)| trail[decision].turn == turn),
                passed_over: self.branch.latest_message.get(thread).is_some_and(|message| message > open.made),
                held: never_sent || self.is_held(open),
                neighbour_held: paused.contains(&thread),
                finished: done && !failed,
                awaits_subagent: trail[open.call.tool].is_system(ToolName::SUBAGENT),
            };
            match call.left() {
                UnansweredCall::Denied if call.decided_in_this_turn => {
                    self.attempts.push(self.attempt(open, turn, Fate::Denied))
                }
                UnansweredCall::Denied | UnansweredCall::Waiting => {}
                UnansweredCall::PassedOver | UnansweredCall::InFlight => {
                    let (doubt, standing) =
                        (open.interrupted.replace(turn).map(Doubt::Resumed), self.standing(open, None));
                    let attempt = Attempt { doubt, standing, ..self.attempt(open, turn, Fate::Unknown) };
                    // A log that lacks a call's response may lack its request too.
                    let hole = if trail.imported { Some(Hole::AfterCall) } else { attempt.hole };
                    self.attempts.push(Attempt { hole, ..attempt });
                    self.branch.open.insert(key, open);
                }
                // It gets no attempt here: if a later turn answers it, it was its request that went missing.
                UnansweredCall::Unexplained => {
                    if self.unexplained.insert(open.step) && !wants_sign_in {
                        self.gap(GapKind::LeftUnanswered, open.step);
                    }
                }
            }
            if call.passed_over {
                self.gap(GapKind::ResponseMissing, open.step);
            }
            if call.passed_over || failed {
                self.branch.open.remove(key);
                self.close(key, open, failed);
            } else {
                self.waiting.push((key, open.step));
            }
        }
    }

    /// Whether the call waits for a person.
    fn is_held(&self, open: OpenCall) -> bool {
        open.awaits_answer || (open.request.is_some() && open.decision.is_none() && self.standing(open, None).is_none())
    }

    fn hole(&self, open: OpenCall, turn: TurnId) -> Option<Hole> {
        self.holes.around(&self.branch, open, turn, self.standing(open, None).is_some())
    }

    fn attempt(&self, open: OpenCall, turn: TurnId, fate: Fate) -> Attempt {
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
            hole: self.hole(open, turn),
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

    fn sign_of_repeat(&self, open: OpenCall, response: StepId, reply: Reply) -> Option<Doubt> {
        let reconnected = || {
            let (step, tick) = self.branch.connections.get(self.server_of(open.call)?)?.reopened?;
            (tick > open.released.1).then_some(Doubt::Reconnected(step))
        };
        let retried = || {
            // Only calls to a connector are retried.
            self.trail[open.call.tool].server.as_ref().filter(|_| reply != Reply::Result)?;
            let sign = *self.trail.retry_signs.get(&self.trail[response].entry)?;
            (sign != RetrySign::Overloaded || !self.trail.server_is_before(179)).then_some(Doubt::Retried(sign))
        };
        open.interrupted.map(Doubt::Resumed).or_else(reconnected).or_else(retried)
    }

    /// The standing approval over a call that had ended by `ended`.
    fn standing(&self, open: OpenCall, ended: Option<Time>) -> Option<(StepId, Cover)> {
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

    /// Gives an attempt to each call that got none on any branch. That it did not run is a claim, which holds
    /// only where nothing after it is missing.
    pub(super) fn calls_never_settled(&mut self) {
        let trail = self.trail;
        let mut settled = vec![false; trail.steps.len()];
        self.attempts.iter().for_each(|attempt| settled[attempt.call.index()] = true);
        let losses = trail.gaps.iter().chain(&self.gaps).filter(|gap| gap.kind.may_hide_events());
        let last_loss = losses.map(|gap| gap.entry).max();
        self.branch = Default::default();
        for (index, step) in trail.steps.iter().enumerate().filter(|(index, _)| !settled[*index]) {
            let (id, StepKind::Call(call)) = (StepId::at(index), step.kind) else { continue };
            // A log may lack a later turn, or another branch, that ran it.
            let may_lack_more = trail.imported || last_loss >= Some(step.entry.min(trail[step.turn].entry));
            let is_cut_short = (may_lack_more || self.unexplained.contains(&id)) && !call.malformed;
            let request = self.requests.get(&id).copied();
            let fate = match request {
                Some(_) => Fate::Pending,
                None if is_cut_short => Fate::Unknown,
                None => Fate::NotRun,
            };
            self.attempts.push(Attempt {
                doubt: is_cut_short.then_some(Doubt::CutShort),
                hole: is_cut_short.then_some(Hole::AfterCall),
                ..self.attempt(OpenCall { request, ..OpenCall::new(id, call, 0) }, step.turn, fate)
            });
        }
    }
}
