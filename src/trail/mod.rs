//! A session as the checks see it: turns, the steps in them, and what became of each call.
//!
//! [`Builder`] lowers entries onto steps as they stream past, keeping no content but what it is told
//! to [`Keep`]. It then follows every branch to pair each call with its request, decision and response.

mod attempt;
mod branches;
mod builder;
mod contents;
mod contradiction;
mod event_ids;
mod events;
mod gap;
mod in_force;
mod index;
mod keep;
mod kept_content;
mod lineage;
mod notice;
mod record;
mod record_lookup;
mod retry;
mod sent;
mod setup;
mod sightings;
mod step;
mod stored;
mod timeline;
mod tree;
mod undoable;
mod versions;
mod witnessed;

use std::ops::{Index, Range};

pub use attempt::{Attempt, Cover, Doubt, Fate, Hole};
pub use builder::Builder;
pub use contents::{Exec, Exit};
pub use gap::{Gap, GapKind};
pub use in_force::{InForce, NotShown, ShownSpec};
pub use keep::Keep;
pub use lineage::{Landmarks, Lineage, Place};
pub use notice::{Notice, NoticeKind};
pub use record::{ProbeRecord, Record, RecordBody, ReplayedCall, SignedDecision, SourceRecord};
pub use retry::RetrySign;
pub use sent::SentCall;
pub use setup::{Connector, Hints, Setup, ToolList};
pub use sightings::{Cause, HiddenCall, Payload, Settled, Sightings};
pub use step::{Call, Expiry, Grant, Kept, Name, Step, StepId, StepKind, Time, ToolId, ToolName, TurnId};
pub use stored::{Stored, TextStore};
pub use timeline::{Moment, Span, Spans, StepTimes};
pub use versions::version_of;

use crate::bundle::Content;

/// The root thread. A subagent's has a UUID.
pub const MAIN_THREAD: &str = "main";

type Names = string_interner::DefaultStringInterner;

#[derive(Debug, Default)]
pub struct Trail {
    /// The id in the bundle's header.
    pub session: Option<String>,
    /// In the order first recorded.
    pub turns: Vec<Turn>,
    /// In entry order.
    pub steps: Vec<Step>,
    /// At least one for every call, and one more for each further time it may have run. In call order.
    pub attempts: Vec<Attempt>,
    /// Everything that is missing or does not add up.
    pub gaps: Vec<Gap>,
    /// Every tool that was called.
    pub tools: Vec<ToolName>,
    pub grants: Vec<Grant>,
    /// Each version of the agent's spec that was seen.
    pub setups: Vec<Setup>,
    /// Each version of each connector's tools that was seen.
    pub tool_lists: Vec<ToolList>,
    /// Versions seen too late to have been in force. A tool may still own up in them to being a write.
    pub later_tool_lists: Vec<ToolList>,
    /// It comes from a saved log, which may have lost lines and may stop before the session did.
    pub imported: bool,
    /// The server's major and minor version when the bundle was begun.
    server_version: Option<(u32, u32)>,
    /// Every entry that is not a header, a turn or an event.
    pub records: Vec<Record>,
    pub events: usize,
    /// Empty until the session is held against a witness's log.
    pub sightings: Sightings,
    /// By entry, the few responses that say why the call was never sent.
    unsent: foldhash::HashMap<u32, crate::bundle::Unsent>,
    /// By entry, the few errors that may have been retried.
    retry_signs: foldhash::HashMap<u32, RetrySign>,
    /// The steps at which a turn paused in place, in order.
    pauses: Vec<StepId>,
    tree: tree::TurnTree,
    names: Names,
    /// The ids of the model's messages, and those that requests give for them.
    message_ids: event_ids::EventIds,
    contents: Vec<stored::Held>,
    store: Option<std::sync::Arc<dyn TextStore>>,
}

#[derive(Debug, Clone)]
pub struct Turn {
    /// Empty for events that stand before any turn.
    pub id: Name,
    /// Its latest `turn` entry.
    pub entry: u32,
    pub parent: Option<TurnId>,
    pub created: Option<Time>,
    pub status: TurnStatus,
    /// Events may be missing from anywhere in it, so what it does not show may still have happened.
    pub partial: bool,
    /// Its input, or the turns before it, may be missing.
    start_unknown: bool,
    /// Its steps that were recorded last.
    span: Range<u32>,
    /// Those before, where a bundle was extended while the turn ran.
    earlier_spans: Vec<Range<u32>>,
}

impl Turn {
    pub fn steps(&self) -> impl Iterator<Item = StepId> + '_ {
        self.earlier_spans.iter().chain([&self.span]).cloned().flatten().map(StepId::at)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TurnStatus {
    /// Before 0.185 this includes a turn that stopped to wait for approval.
    Done,
    Cancelled,
    Error,
    /// Running, paused, or not stated.
    Open,
}

impl TurnStatus {
    pub fn named(name: &str) -> Self {
        match name {
            "done" => Self::Done,
            "cancelled" => Self::Cancelled,
            "error" => Self::Error,
            _ => Self::Open,
        }
    }
}

impl Trail {
    pub fn name(&self, name: Name) -> &str {
        self.names.resolve(name).unwrap_or_default()
    }

    pub fn message_id(&self, id: event_ids::EventId) -> &str {
        self.message_ids.text(id)
    }

    /// Whether it shows the protocol of 0.185, in which turns pause in place and approvals can be standing.
    pub fn has_later_protocol(&self) -> bool {
        !self.pauses.is_empty() || !self.grants.is_empty() || self.server_version >= Some((0, 185))
    }

    /// Whether the server is known to be older than 0.`minor`. The events can show that it was upgraded since.
    fn server_is_before(&self, minor: u32) -> bool {
        self.server_version.is_some_and(|version| version < (0, minor)) && !self.has_later_protocol()
    }

    fn is_pause(&self, step: StepId) -> bool {
        self.pauses.binary_search(&step).is_ok()
    }

    /// The connectors whose tools are in the evidence.
    pub fn listed_servers(&self) -> foldhash::HashSet<&str> {
        self.tool_lists.iter().filter(|list| list.tools.is_some()).map(|list| list.server.as_str()).collect()
    }

    /// The id of a turn.
    pub fn turn_name(&self, turn: TurnId) -> &str {
        self.name(self[turn].id)
    }

    pub fn arguments(&self, attempt: &Attempt) -> Content<&str> {
        match self[attempt.call].kind {
            StepKind::Call(call) => self.content(call.arguments),
            _ => Content::Absent,
        }
    }

    /// The text of the attempt's `tool.response`; never what a client supplied in its place.
    pub fn result(&self, attempt: &Attempt) -> Content<&str> {
        match attempt.response.map(|response| self[response].kind) {
            Some(StepKind::Response { content, .. }) => self.content(content),
            _ => Content::Absent,
        }
    }

    /// The entries that an attempt rests on.
    pub fn entries_of(&self, attempt: &Attempt) -> impl Iterator<Item = u32> {
        let grant = attempt.standing.map(|(grant, _)| grant);
        [Some(attempt.call), attempt.request, attempt.decision, grant, attempt.response]
            .into_iter()
            .flatten()
            .map(|step| self[step].entry)
    }
}

impl Index<StepId> for Trail {
    type Output = Step;
    fn index(&self, id: StepId) -> &Step {
        &self.steps[id.index()]
    }
}

impl Index<TurnId> for Trail {
    type Output = Turn;
    fn index(&self, id: TurnId) -> &Turn {
        &self.turns[id.index()]
    }
}

impl Index<ToolId> for Trail {
    type Output = ToolName;
    fn index(&self, id: ToolId) -> &ToolName {
        &self.tools[id.index()]
    }
}
