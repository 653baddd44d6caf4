//! What a witness adds to a session's own account.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Fate, StepId, ToolName, TurnId};

#[derive(Debug, Clone, Default)]
pub struct Sightings {
    /// The session's calls that left no event, in order of time.
    pub hidden: Vec<HiddenCall>,
    /// Calls that left no event, and that this session or another could have made.
    pub unattributed: Vec<HiddenCall>,
    /// Each turn and connector for which every call is in the witness's log.
    pub watched: HashSet<(TurnId, String)>,
    pub settled: Vec<Settled>,
    /// Tools that count as reads by the session's own account, though a connector has said otherwise.
    pub doubtful_reads: HashSet<ToolName>,
}

/// What the witness shows of one attempt that the events do not.
#[derive(Debug, Clone, Copy)]
pub struct Settled {
    /// Its place in [`super::Trail::attempts`].
    pub attempt: usize,
    pub fate: Fate,
    /// The witness saw every time that it was sent, so a sign of a repeat means nothing more.
    pub is_counted: bool,
    /// It arrived, or was cleared, before its standing approval expired.
    pub is_granted: bool,
}

impl Sightings {
    /// Every call with no event that the session may have made, each with whether it is shown to be its own.
    pub fn unrecorded(&self) -> impl Iterator<Item = (&HiddenCall, bool)> {
        self.hidden.iter().map(|call| (call, true)).chain(self.unattributed.iter().map(|call| (call, false)))
    }

    pub fn may_write(&self, call: &HiddenCall) -> bool {
        call.writes != Some(false) || self.doubtful_reads.contains(&call.tool)
    }

    pub fn watched(&self, turn: TurnId, connector: &str) -> bool {
        self.watched.contains(&(turn, connector.to_owned()))
    }
}

/// A call that only the witness saw.
#[derive(Debug, Clone)]
pub struct HiddenCall {
    pub tool: ToolName,
    /// `None` if nothing says whether the tool writes.
    pub writes: Option<bool>,
    pub cause: Cause,
    pub turn: Option<TurnId>,
    /// By the server's clock, as nearly as the two accounts show it.
    pub time: Option<jiff::Timestamp>,
    /// The earliest that it can have been, by that clock.
    pub earliest: Option<jiff::Timestamp>,
    /// The standing approval under which a script made it.
    pub standing: Option<StepId>,
    /// The start of its arguments, unless they are withheld.
    pub arguments: Option<Box<str>>,
    /// [`Fate::Unknown`] if the connector answered that it should be asked again.
    pub fate: Fate,
    /// Whether it gave a result that is no error. `None` if its answer was not seen.
    pub succeeded: Option<bool>,
    pub sent: Payload,
    pub returned: Payload,
    /// Where it is in the witness's log.
    pub place: String,
    /// Its number among the calls of all the logs at hand.
    pub arrival: u32,
}

impl HiddenCall {
    /// The way out of a doubt about whose call it was.
    pub const HOW_TO_ATTRIBUTE: &str = "Verify the server's whole record together. Preload one tool of the connector, so that every session stores its MCP session id.";
}

/// A call's arguments or its answer, as the witness logged them.
#[derive(Debug, Clone)]
pub enum Payload {
    Text(Arc<str>),
    /// There were no arguments, or no answer came.
    Empty,
    Withheld,
    /// The witness did not log it, or no rule was to search it.
    NotKept,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// This call to `exec` was running, or was the last to have run in the turn.
    Command(StepId),
    /// This call was sent more than once.
    Repeat(StepId),
    Unknown,
}

impl Cause {
    pub fn call(self) -> Option<StepId> {
        match self {
            Self::Command(call) | Self::Repeat(call) => Some(call),
            Self::Unknown => None,
        }
    }
}
