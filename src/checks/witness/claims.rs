//! What a session's events say went to its connectors, and when. Small enough to keep for every session of a set.

use foldhash::HashSet;

use super::clock::Window;
use super::content::{StoredAnswer, arguments_digest};
use crate::json::Digest;
use crate::trail::{Attempt, Fate, StepId, StepKind, ToolName, Trail, Turn, TurnStatus};

/// How long a call may still be on its way after TrueForge gave up on it.
pub(super) const IN_FLIGHT: i64 = 1000;

/// How long a turn whose end is not recorded is taken to have been able to call.
pub const LONGEST_TURN: i64 = 60 * 60 * 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claims {
    pub(super) session: Option<String>,
    /// As in the trail.
    pub(super) turns: Vec<TurnClaim>,
    pub(super) tools: Vec<ToolName>,
    /// One for each attempt at a connector's tool.
    pub(super) calls: Vec<CallClaim>,
    /// When each sandbox command ran, with its attempt.
    pub(super) commands: Vec<(Window, usize)>,
    pub(super) stored_ids: Vec<StoredId>,
    /// The time of the last event.
    pub(super) ends: i64,
    pub(super) has_grants: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct TurnClaim {
    /// When its calls can have arrived.
    pub window: Window,
    /// From the start of its first sandbox command, which may leave a process behind.
    pub commands: Option<Window>,
    /// It may have called a connector.
    pub is_active: bool,
    /// The stored ids that it had: the last of each connector on its branch, and its own.
    pub ids: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct CallClaim {
    pub attempt: usize,
    /// The entry that holds the call.
    pub entry: u32,
    pub turn: usize,
    pub tool: usize,
    /// `None` if they were withheld, or are not JSON.
    pub arguments: Option<Digest>,
    /// The digest is surely that of what was sent.
    pub is_exact: bool,
    pub may_have_run: bool,
    /// What the events hold for a call that they say ran.
    pub answer: Option<StoredAnswer>,
    pub window: Window,
}

/// An MCP session id in an `mcp.initialize` event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct StoredId {
    pub connector: String,
    /// `None` for a server that issued none, which a witness always does.
    pub id: Option<String>,
    /// When it was issued.
    pub window: Window,
}

impl Claims {
    /// `None` if an event has no time, so that nothing in a log can be placed in the session.
    pub fn of(trail: &Trail) -> Option<Self> {
        let mut claims = Self {
            session: trail.session.clone(),
            turns: Vec::with_capacity(trail.turns.len()),
            tools: trail.tools.clone(),
            calls: Vec::new(),
            commands: Vec::new(),
            stored_ids: Vec::new(),
            ends: 0,
            has_grants: !trail.grants.is_empty(),
        };
        trail.turns.iter().try_for_each(|turn| claims.add_turn(trail, turn))?;
        let turn_ends: Vec<_> = claims.turns.iter().map(|turn| turn.window.end).collect();
        for (index, attempt) in trail.attempts.iter().enumerate() {
            let unanswered = Some(turn_ends[attempt.turn.index()] + IN_FLIGHT);
            let end = attempt.response.map_or(unanswered, |response| time(trail, response))?;
            claims.add_attempt(trail, index, Window::new(time(trail, attempt.released)?, end));
        }
        Some(claims)
    }

    fn add_turn(&mut self, trail: &Trail, turn: &Turn) -> Option<()> {
        let created = turn.created?.millis();
        let mut window = Window::new(created, created);
        let mut ids = turn.parent.and_then(|parent| self.turns.get(parent.index())).map_or(Vec::new(), |parent| {
            let mut connectors = HashSet::default();
            parent.ids.iter().rev().copied().filter(|&id| connectors.insert(&self.stored_ids[id].connector)).collect()
        });
        for step in turn.steps() {
            let time = time(trail, step)?;
            window = window.hull(Window::new(time, time));
            if let StepKind::Connected { server, session } = trail[step].kind {
                ids.push(self.stored_ids.len());
                let (connector, id) = (trail.name(server).to_owned(), session.map(|id| trail.name(id).to_owned()));
                self.stored_ids.push(StoredId { connector, id, window: Window::new(window.start, time) });
            }
        }
        self.ends = self.ends.max(window.end);
        window.end += if turn.status == TurnStatus::Open { LONGEST_TURN } else { 0 };
        self.turns.push(TurnClaim { window, commands: None, is_active: false, ids });
        Some(())
    }

    fn add_attempt(&mut self, trail: &Trail, index: usize, window: Window) {
        let attempt = &trail.attempts[index];
        let (tool, turn) = (&trail[attempt.tool], &mut self.turns[attempt.turn.index()]);
        if tool.server.is_some() {
            self.calls.push(CallClaim::new(trail, index, attempt, window));
        }
        if attempt.fate.may_have_run() && (tool.server.is_some() || tool.is_exec()) {
            (turn.window.end, turn.is_active) = (turn.window.end.max(window.end), true);
            if tool.is_exec() {
                self.commands.push((window, index));
                let running = Window::new(window.start, turn.window.end);
                turn.commands = Some(turn.commands.map_or(running, |earlier| earlier.hull(running)));
            }
        }
    }

    /// Whether it lacks the arguments or the result of a call that may have run.
    pub(super) fn withholds_content(&self) -> bool {
        let lacks = |call: &CallClaim| call.arguments.is_none() || call.answer == Some(StoredAnswer::Withheld);
        self.calls.iter().any(|call| call.may_have_run && lacks(call))
    }

    /// The session's name for the connector that a call goes to.
    pub(super) fn connector_of(&self, call: &CallClaim) -> &str {
        self.tools[call.tool].server.as_deref().unwrap_or_default()
    }
}

impl CallClaim {
    fn new(trail: &Trail, index: usize, attempt: &Attempt, window: Window) -> Self {
        let sent = trail.sent(attempt).present();
        let answer = StoredAnswer::stored(trail, attempt).filter(|_| attempt.fate == Fate::Ran);
        Self {
            attempt: index,
            entry: trail[attempt.call].entry,
            turn: attempt.turn.index(),
            tool: attempt.tool.index(),
            arguments: sent.as_ref().map(arguments_digest),
            is_exact: sent.is_none_or(|sent| sent.is_exact()),
            may_have_run: attempt.fate.may_have_run(),
            answer,
            window,
        }
    }

    /// TrueForge does not take back a call that it gives up on, which may be waiting in the witness for a ping or a probe.
    pub fn window_if_late(&self) -> Window {
        Window::new(self.window.start, self.window.end + if self.has_result() { 0 } else { LONGEST_TURN })
    }

    /// The events say that the connector gave a result.
    pub fn has_result(&self) -> bool {
        self.answer.is_some_and(|answer| answer != StoredAnswer::Error)
    }
}

fn time(trail: &Trail, step: StepId) -> Option<i64> {
    trail[step].time.map(|time| time.millis())
}
