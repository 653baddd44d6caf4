//! Following every branch of a session, to pair each call with its request, decision and response.
//!
//! Call ids are the model's choice and get reused, so a step belongs to the latest earlier call with
//! its id, in its thread, on its own branch. One depth-first walk finds that in linear time.

mod fate;
mod state;

use foldhash::{HashMap, HashSet};

use self::state::{Branch, Connection, Key, Open, Tick};
use super::attempt::Attempt;
use super::step::{Call, Name, StepId, StepKind, TurnId};
use super::undoable::Rewind;
use super::{Gap, GapKind, MAIN_THREAD, Status, Trail};
use crate::limits;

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
            let failed = done && self.trail.name(thread) != MAIN_THREAD && !paused.contains(&thread);
            if self.outlives(key, open, turn, done && !failed) && !failed {
                self.waiting.push((key, open.step));
            } else {
                self.branch.open.remove(key);
                self.close(key, open, failed);
            }
        }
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

    fn gap(&mut self, kind: GapKind, step: StepId) {
        self.gaps.push(Gap { kind, entry: self.trail[step].entry, turn: Some(self.trail[step].turn) });
    }

    fn turn_gap(&mut self, kind: GapKind, turn: TurnId) {
        self.gaps.push(Gap { kind, entry: self.trail[turn].entry, turn: Some(turn) });
    }
}
