//! The walk itself: the turns depth first, and each step in them.

use foldhash::{HashMap, HashSet};
use string_interner::Symbol;

use super::holes::Holes;
use super::state::{Branch, BranchConnection, Mark, OpenCall, ThreadCall, Tick};
use crate::limits;
use crate::trail::undoable::Rewind;
use crate::trail::{Attempt, Call, Gap, GapKind, Name, StepId, StepKind, Trail, TurnId};

pub(super) struct Walker<'t> {
    pub trail: &'t Trail,
    /// The connectors that were ever in the spec or connected to.
    pub real_servers: HashSet<&'t str>,
    pub holes: Holes<'t>,
    pub branch: Branch,
    /// The calls that may still be open on this branch, each with its step.
    pub waiting: Vec<(ThreadCall, StepId)>,
    pub now: Tick,
    carried: usize,
    /// The request for each call that had one on any branch.
    pub requests: HashMap<StepId, StepId>,
    /// The calls that a finished turn left neither answered nor waiting.
    pub unexplained: HashSet<StepId>,
    /// For each name, how many calls, responses and answers have it for their call's id.
    mentions: Vec<u8>,
    pub attempts: Vec<Attempt>,
    pub gaps: Vec<Gap>,
}

pub fn follow(trail: &Trail) -> (Vec<Attempt>, Vec<Gap>) {
    let connected = trail.steps.iter().filter_map(|step| match step.kind {
        StepKind::Connected { server, .. } => Some(trail.name(server)),
        _ => None,
    });
    let mounted = trail.setups.iter().flat_map(|setup| &setup.connectors).map(|connector| connector.name.as_str());
    let calls = trail.steps.iter().filter(|step| matches!(step.kind, StepKind::Call(_))).count();
    let mut walker = Walker {
        trail,
        real_servers: connected.chain(mounted).collect(),
        holes: Holes::new(trail),
        branch: Branch::default(),
        waiting: Vec::new(),
        now: 0,
        carried: 0,
        requests: HashMap::default(),
        unexplained: HashSet::default(),
        mentions: mentions(trail),
        // Growing it could hold two copies at once.
        attempts: Vec::with_capacity(calls + calls / 8),
        gaps: Vec::new(),
    };
    walker.forest();
    walker.calls_never_settled();
    walker.attempts.sort_unstable_by_key(|attempt| (attempt.call, attempt.turn, attempt.response));
    (walker.attempts, walker.gaps)
}

fn mentions(trail: &Trail) -> Vec<u8> {
    let mut counts = vec![0u8; trail.names.len()];
    for step in &trail.steps {
        if let StepKind::Call(Call { id: call, .. }) | StepKind::Response { call, .. } | StepKind::Answer { call, .. } =
            step.kind
        {
            counts[call.to_usize()] = counts[call.to_usize()].saturating_add(1);
        }
    }
    counts
}

impl Walker<'_> {
    /// Whether anything but one call and its response has this id.
    pub fn is_reused(&self, call: Name) -> bool {
        self.mentions[call.to_usize()] > 2
    }

    fn forest(&mut self) {
        let (turns, tree) = (&self.trail.turns, &self.trail.tree);
        let mut reached = vec![false; turns.len()];
        for root in (0..turns.len()).filter(|&index| turns[index].parent.is_none()) {
            (self.branch, self.waiting) = Default::default();
            let mut forks = Vec::new();
            let mut next = Some(TurnId::at(root));
            while let Some(turn) = next {
                if let Some(sibling) = tree.next_sibling(turn) {
                    self.branch.maps().into_iter().for_each(Rewind::checkpoint);
                    forks.push((sibling, self.waiting.clone()));
                }
                self.carried += self.waiting.len();
                if self.carried > limits::CARRIED_CALLS {
                    return self.turn_gap(GapKind::TooTangled, turn);
                }
                reached[turn.index()] = true;
                self.turn(turn);
                next = tree.first_child(turn).or_else(|| {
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
        self.now += 1;
        self.holes.enter(&mut self.branch, turn, self.now);
        for step in self.trail[turn].steps() {
            self.now += 1;
            self.holes.pass(&mut self.branch, step, &self.trail[step], self.now);
            self.step(step);
        }
        self.end_turn(turn);
    }

    fn step(&mut self, id: StepId) {
        let step = &self.trail[id];
        let here = (id, self.now);
        match step.kind {
            StepKind::Message { .. } => drop(self.branch.latest_message.insert(step.thread, self.now)),
            StepKind::UserMessage { .. } => self.abandon_waiting(),
            StepKind::Call(call) => self.call((step.thread, call.id), id, call),
            StepKind::Request { call, message } => {
                let own = |open: &OpenCall| message.is_some() && open.call.message == message;
                if let Some(open) = self.update(id, call, "request", own, |open| open.request = Some(id)) {
                    self.requests.insert(open.step, id);
                }
            }
            StepKind::Question { call } => {
                self.update(id, call, "question", |_| true, |open| open.awaits_answer = true);
            }
            StepKind::Decision { call, allow } => {
                let decide = |open: &mut OpenCall| (open.decision, open.released) = (Some((id, allow)), here);
                // A message that hit the token limit ends its turn before the request is stored. It can still be answered.
                let decided = self.update(id, call, "decision", |_| true, decide);
                if decided.is_some_and(|open| open.request.is_none() && !open.call.cut_off) {
                    self.gap(GapKind::RequestMissing, id);
                }
            }
            StepKind::Answer { call, .. } => self.answer((step.thread, call), id),
            StepKind::Response { call, reply, .. } => self.response((step.thread, call), id, reply),
            StepKind::Grant(index) => {
                let grant = self.trail.grants[index as usize];
                self.branch.grants.insert((grant.server, grant.tool, grant.listed_only), (id, grant.expiry));
            }
            StepKind::Connected { server, session } => self.connect(id, server, session),
            StepKind::Other { .. } if self.trail.is_pause(id) => drop(self.branch.marks.insert(Mark::Pause, self.now)),
            StepKind::Other { .. } => {}
        }
    }

    fn connect(&mut self, id: StepId, server: Name, session: Option<Name>) {
        let (step, here) = (&self.trail[id], (id, self.now));
        let reopened = self.branch.connections.get(server).and_then(|before| {
            // A stateless server has no session to change. It is connected to once a turn, and once more each
            // time that a paused turn is rebuilt.
            let opened = &self.trail[before.opened.0];
            let rebuilt = self.branch.marks.get(Mark::Pause) > Some(before.opened.1);
            let again = session.is_none() && opened.turn == step.turn && opened.entry != step.entry && !rebuilt;
            if again || before.session != session { Some(here) } else { before.reopened }
        });
        self.branch.connections.insert(server, BranchConnection { session, opened: here, reopened });
    }

    fn call(&mut self, key: ThreadCall, step: StepId, call: Call) {
        let tool = &self.trail[call.tool];
        if tool.server.is_none() && &*tool.name == "call_tool" && !call.malformed {
            // It may have reached any tool at all, which no rule about a named tool would notice.
            self.gap(GapKind::Illegible, step);
        }
        self.waiting.push((key, step));
        if let Some(displaced) = self.branch.open.insert(key, OpenCall::new(step, call, self.now)) {
            let same_message = self.trail[displaced.step].entry == self.trail[step].entry;
            self.gap(if same_message { GapKind::CallIdShared } else { GapKind::ResponseMissing }, displaced.step);
            // Its denial still applies to its id.
            self.close(key, displaced, false);
        }
    }

    /// Changes the open call that step `id` names, if `is_own` accepts it.
    fn update(
        &mut self,
        id: StepId,
        call: Name,
        what: &'static str,
        is_own: impl Fn(&OpenCall) -> bool,
        change: impl FnOnce(&mut OpenCall),
    ) -> Option<OpenCall> {
        let key = (self.trail[id].thread, call);
        let Some(mut open) = self.branch.open.get(key).filter(is_own) else {
            self.holes.stray(&mut self.branch, self.now);
            self.gap(GapKind::Stray(what), id);
            return None;
        };
        change(&mut open);
        self.branch.open.insert(key, open);
        Some(open)
    }

    pub fn gap(&mut self, kind: GapKind, step: StepId) {
        self.gaps.push(Gap { kind, entry: self.trail[step].entry, turn: Some(self.trail[step].turn) });
    }

    fn turn_gap(&mut self, kind: GapKind, turn: TurnId) {
        self.gaps.push(Gap { kind, entry: self.trail[turn].entry, turn: Some(turn) });
    }
}
