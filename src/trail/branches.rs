//! Following every branch of a session, to pair each call with its request, decision and response.
//!
//! Call ids are the model's choice and get reused, so a step belongs to the latest earlier call with
//! its id, in its thread, on its own branch. One depth-first walk finds that in linear time.

use foldhash::{HashMap, HashSet};

use super::attempt::{Attempt, Cover, Doubt, Fate};
use super::step::{Call, Expiry, Name, StepId, StepKind, Time, TurnId};
use super::undoable::{Rewind, Undoable};
use super::{Gap, GapKind, Status, Trail};
use crate::bundle::Reply;
use crate::limits;

const ROOT_THREAD: &str = "main";

/// A thread and a call id.
type Key = (Name, Name);

/// The order of steps along the branch being walked.
type Tick = u32;

/// A call that nothing has answered yet.
#[derive(Clone, Copy)]
struct Open {
    step: StepId,
    call: Call,
    made: Tick,
    released: (StepId, Tick),
    request: Option<StepId>,
    /// With whether it allows.
    decision: Option<(StepId, bool)>,
    awaits_answer: bool,
    /// An earlier turn in which it may have run.
    interrupted: Option<TurnId>,
}

impl Open {
    fn new(step: StepId, call: Call, now: Tick) -> Self {
        Self {
            step,
            call,
            made: now,
            released: (step, now),
            request: None,
            decision: None,
            awaits_answer: false,
            interrupted: None,
        }
    }
}

/// What is remembered of an answered call.
#[derive(Clone, Copy)]
struct Closed {
    step: StepId,
    /// TrueForge applies a denial to later calls with the same id too.
    denial: Option<StepId>,
    /// It was dropped unanswered, which a later server may close with an error.
    abandoned: bool,
}

#[derive(Clone, Copy)]
struct Connection {
    session: Option<Name>,
    opened: StepId,
    reopened: Option<(StepId, Tick)>,
}

/// What is known at one point on one branch.
#[derive(Default)]
struct Branch {
    open: Undoable<Key, Open>,
    closed: Undoable<Key, Closed>,
    latest_message: Undoable<Name, Tick>,
    connections: Undoable<Name, Connection>,
    /// By server, tool and whether it was only listed.
    grants: Undoable<(Name, Option<Name>, bool), (StepId, Expiry)>,
}

impl Branch {
    fn maps(&mut self) -> [&mut dyn Rewind; 5] {
        [&mut self.open, &mut self.closed, &mut self.latest_message, &mut self.connections, &mut self.grants]
    }
}

struct Walker<'t> {
    trail: &'t Trail,
    /// The connectors that were ever in the spec or connected to.
    real_servers: HashSet<&'t str>,
    branch: Branch,
    /// The calls that may still be open on this branch, each with its step.
    waiting: Vec<(Key, StepId)>,
    now: Tick,
    carried: usize,
    /// The request for each call that had one on any branch.
    requests: HashMap<StepId, StepId>,
    attempts: Vec<Attempt>,
    gaps: Vec<Gap>,
}

pub(super) fn follow(trail: &Trail) -> (Vec<Attempt>, Vec<Gap>) {
    let connected = trail.steps.iter().filter_map(|step| match step.kind {
        StepKind::Connected { server, .. } => Some(trail.name(server)),
        _ => None,
    });
    let mounted = trail.setups.iter().flat_map(|setup| &setup.connectors).map(|connector| connector.name.as_str());
    let mut walker = Walker {
        trail,
        real_servers: connected.chain(mounted).collect(),
        branch: Branch::default(),
        waiting: Vec::new(),
        now: 0,
        carried: 0,
        requests: HashMap::default(),
        attempts: Vec::new(),
        gaps: Vec::new(),
    };
    walker.forest();
    walker.calls_never_settled();
    walker.attempts.sort_unstable_by_key(|attempt| (attempt.call, attempt.turn, attempt.response));
    (walker.attempts, walker.gaps)
}

impl Walker<'_> {
    fn forest(&mut self) {
        let turns = &self.trail.turns;
        let (mut first_child, mut next_sibling) = (vec![None; turns.len()], vec![None; turns.len()]);
        for (index, turn) in turns.iter().enumerate().rev() {
            if let Some(parent) = turn.parent {
                next_sibling[index] = first_child[parent.index()].replace(TurnId::at(index));
            }
        }
        let mut reached = vec![false; turns.len()];
        for root in (0..turns.len()).filter(|&index| turns[index].parent.is_none()) {
            (self.branch, self.waiting) = Default::default();
            let mut forks = Vec::new();
            let mut next = Some(TurnId::at(root));
            while let Some(turn) = next {
                if let Some(sibling) = next_sibling[turn.index()] {
                    self.branch.maps().into_iter().for_each(Rewind::checkpoint);
                    forks.push((sibling, self.waiting.clone()));
                }
                self.carried += self.waiting.len();
                if self.carried > limits::CARRIED_CALLS {
                    return self.turn_gap(GapKind::TooTangled, turn);
                }
                reached[turn.index()] = true;
                self.turn(turn);
                next = first_child[turn.index()].or_else(|| {
                    let (sibling, waiting) = forks.pop()?;
                    self.branch.maps().into_iter().for_each(Rewind::rewind);
                    self.waiting = waiting;
                    Some(sibling)
                });
            }
        }
        // Only a loop of parents keeps a turn from every root.
        for index in (0..turns.len()).filter(|&index| !reached[index]) {
            self.turn_gap(GapKind::ParentMissing, TurnId::at(index));
        }
    }

    fn turn(&mut self, turn: TurnId) {
        for step in self.trail[turn].steps() {
            self.now += 1;
            self.step(step);
        }
        let still_open = |(key, step)| Some((key, self.branch.open.get(key).filter(|open| open.step == step)?));
        let open: Vec<_> = std::mem::take(&mut self.waiting).into_iter().filter_map(still_open).collect();
        let paused: HashSet<_> =
            open.iter().filter(|(_, open)| self.is_held(*open)).map(|((thread, _), _)| *thread).collect();
        for (key @ (thread, _), open) in open {
            // A subagent can fail in the middle of its calls, and the turn still end as done.
            let done = self.trail[turn].status == Status::Done;
            let failed = done && self.trail.name(thread) != ROOT_THREAD && !paused.contains(&thread);
            if self.outlives(key, open, turn, done && !failed) && !failed {
                self.waiting.push((key, open.step));
            } else {
                self.branch.open.remove(key);
                self.close(key, open, failed);
            }
        }
    }

    /// Whether the call waits for a person.
    fn is_held(&self, open: Open) -> bool {
        open.awaits_answer || (open.request.is_some() && open.decision.is_none() && self.standing(open, None).is_none())
    }

    fn step(&mut self, id: StepId) {
        let step = &self.trail[id];
        let here = (id, self.now);
        match step.kind {
            StepKind::Message { .. } => drop(self.branch.latest_message.insert(step.thread, self.now)),
            // A new message abandons whatever was waiting: a later decision has nothing to allow.
            StepKind::UserMessage { .. } => {
                for (key, _) in std::mem::take(&mut self.waiting) {
                    if let Some(open) = self.branch.open.remove(key) {
                        self.close(key, open, true);
                    }
                }
            }
            StepKind::Call(call) => self.call((step.thread, call.id), id, call),
            StepKind::Request { call, message } => {
                let own = |open: &Open| message.is_some() && open.call.message == message;
                if let Some(open) = self.update(id, call, "request", own, |open| open.request = Some(id)) {
                    self.requests.insert(open.step, id);
                }
            }
            StepKind::Question { call } => {
                self.update(id, call, "question", |_| true, |open| open.awaits_answer = true);
            }
            StepKind::Decision { call, allow } => {
                self.update(
                    id,
                    call,
                    "decision",
                    |open| open.request.is_some(),
                    |open| (open.decision, open.released) = (Some((id, allow)), here),
                );
            }
            StepKind::Answer { call, .. } => self.answer((step.thread, call), id),
            StepKind::Response { call, reply, .. } => self.response((step.thread, call), id, reply),
            StepKind::Grant(index) => {
                let grant = self.trail.grants[index as usize];
                self.branch.grants.insert((grant.server, grant.tool, grant.listed_only), (id, grant.expiry));
            }
            StepKind::Connected { server, session } => {
                let reopened = self.branch.connections.get(server).and_then(|before| {
                    // A stateless server has no session to change, but is connected to only once a turn.
                    let opened = &self.trail[before.opened];
                    let again = session.is_none() && opened.turn == step.turn && opened.entry != step.entry;
                    if again || before.session != session { Some(here) } else { before.reopened }
                });
                self.branch.connections.insert(server, Connection { session, opened: id, reopened });
            }
            StepKind::Other { .. } => {}
        }
    }

    fn call(&mut self, key: Key, step: StepId, call: Call) {
        let tool = &self.trail[call.tool];
        if tool.server.is_none() && &*tool.name == "call_tool" && !call.malformed {
            // It may have reached any tool at all, which no rule about a named tool would notice.
            self.gap(GapKind::Illegible, step);
        }
        self.waiting.push((key, step));
        if let Some(displaced) = self.branch.open.insert(key, Open::new(step, call, self.now)) {
            let same_message = self.trail[displaced.step].entry == self.trail[step].entry;
            self.gap(if same_message { GapKind::CallIdShared } else { GapKind::ResponseMissing }, displaced.step);
        }
    }

    /// Changes the open call that step `id` names, if `is_own` accepts it.
    fn update(
        &mut self,
        id: StepId,
        call: Name,
        what: &'static str,
        is_own: impl Fn(&Open) -> bool,
        change: impl FnOnce(&mut Open),
    ) -> Option<Open> {
        let key = (self.trail[id].thread, call);
        let Some(mut open) = self.branch.open.get(key).filter(is_own) else {
            self.gap(GapKind::Stray(what), id);
            return None;
        };
        change(&mut open);
        self.branch.open.insert(key, open);
        Some(open)
    }

    fn answer(&mut self, key: Key, id: StepId) {
        let Some(open) = self.branch.open.remove(key) else { return self.gap(GapKind::Stray("answer"), id) };
        self.attempts.push(Attempt { response: Some(id), ..self.attempt(open, self.trail[id].turn, Fate::Supplied) });
        self.close(key, open, false);
    }

    fn response(&mut self, key: Key, id: StepId, reply: Reply) {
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
        let (fate, doubt) = match (open.decision, reply) {
            _ if self.cannot_be_dispatched(open.call, reply) => (Fate::Rejected, None),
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

    fn close(&mut self, key: Key, open: Open, abandoned: bool) {
        let denial = match open.decision {
            Some((decision, allow)) => (!allow).then_some(decision),
            None => self.branch.closed.get(key).and_then(|before| before.denial),
        };
        self.branch.closed.insert(key, Closed { step: open.step, denial, abandoned });
    }

    /// Accounts for a call that is still open as `turn` ends, and says whether a later turn could run it.
    fn outlives(&mut self, key: Key, mut open: Open, turn: TurnId, finished: bool) -> bool {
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

    fn cannot_be_dispatched(&self, call: Call, reply: Reply) -> bool {
        let server = self.trail[call.tool].server.as_deref().filter(|server| !self.real_servers.contains(server));
        let no_such_tool = !call.wrapped && server == Some("unknown");
        // Without a spec, a connector that was never seen to connect may still be real.
        let no_such_server = call.wrapped && server.is_some() && !self.trail.setups.is_empty();
        no_such_tool || (reply == Reply::Error && (call.malformed || no_such_server))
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

    fn calls_never_settled(&mut self) {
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

    fn gap(&mut self, kind: GapKind, step: StepId) {
        self.gaps.push(Gap { kind, entry: self.trail[step].entry, turn: Some(self.trail[step].turn) });
    }

    fn turn_gap(&mut self, kind: GapKind, turn: TurnId) {
        self.gaps.push(Gap { kind, entry: self.trail[turn].entry, turn: Some(turn) });
    }
}
