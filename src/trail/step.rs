//! The things that happen in a turn, small enough to keep a million of.

use std::fmt;
use std::num::NonZeroI64;

use super::event_ids::EventId;
use super::index::Index;
pub use super::index::{StepId, ToolId, TurnId};
use crate::bundle::{Content, Reply};
use crate::json::Json;

/// An id or other short text, stored once. [`super::Trail::name`] spells it.
pub type Name = string_interner::symbol::SymbolU32;

/// Milliseconds since 1970, by the server's clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(4))] // So that a step needs no padding.
pub struct Time(NonZeroI64);

impl Time {
    pub fn parse(text: &str) -> Option<Self> {
        Self::of(text.parse().ok()?)
    }

    /// The time in a member of `object`.
    pub(super) fn at(object: Json<'_>, key: &str) -> Option<Self> {
        Self::parse(object.get(key)?.spelling()?)
    }

    pub fn of(time: jiff::Timestamp) -> Option<Self> {
        NonZeroI64::new(time.as_millisecond()).map(Self)
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        // It was made from one, so it is in range.
        jiff::Timestamp::from_millisecond(self.millis()).unwrap_or_default()
    }

    pub fn millis(self) -> i64 {
        self.0.get()
    }
}

/// A connector's tool, shown as `server/tool`, or one of TrueForge's own, shown by its bare name.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ToolName {
    pub server: Option<Box<str>>,
    pub name: Box<str>,
}

impl ToolName {
    /// The system tool that runs a command in the sandbox.
    pub const EXEC: &str = "exec";

    /// The system tool whose result a person supplies.
    pub const QUESTION: &str = "ask_user_question";

    /// The system tool that returns TrueForge's fixed help text, with made-up examples in it.
    pub const UI_HELP: &str = "get_openui_instructions";

    /// The system tool that starts a subagent.
    pub const SUBAGENT: &str = "create_sub_agent";

    /// The system tools that look outside the conversation, and change nothing.
    pub const SYSTEM_READS: [&str; 3] = ["memory_search", "web_fetch", "web_search"];

    /// The system tools that write. No selector can gate them.
    pub const SYSTEM_WRITES: [&str; 2] = ["memory_add", "push_artifact"];

    /// The system tools that reach nothing outside the conversation.
    pub const HARMLESS: [&str; 7] = [
        Self::QUESTION,
        Self::SUBAGENT,
        "get_current_datetime",
        Self::UI_HELP,
        "get_tool_info",
        "get_tool_output_schema",
        "list_tools",
    ];

    pub fn on(server: &str, name: &str) -> Self {
        Self { server: Some(server.into()), name: name.into() }
    }

    pub fn is_exec(&self) -> bool {
        self.is_system(Self::EXEC)
    }

    pub fn is_system_write(&self) -> bool {
        self.server.is_none() && Self::SYSTEM_WRITES.contains(&&*self.name)
    }

    pub fn is_system(&self, name: &str) -> bool {
        self.server.is_none() && &*self.name == name
    }
}

impl fmt::Display for ToolName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.server {
            Some(server) => write!(out, "{server}/{}", self.name),
            None => out.write_str(&self.name),
        }
    }
}

/// A handle on content. [`super::Trail::content`] gives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kept(Index);

impl Kept {
    pub(super) const ABSENT: Self = Self(Index::new(Index::LAST));
    pub(super) const WITHHELD: Self = Self(Index::new(Index::LAST - 1));

    pub(super) fn at(index: usize) -> Self {
        Self(Index::new(index)).min(Self::WITHHELD)
    }

    pub(super) fn index(self) -> Content<usize> {
        match self {
            Self::ABSENT => Content::Absent,
            Self::WITHHELD => Content::Withheld,
            Self(index) => Content::Present(index.get()),
        }
    }
}

/// Every event gives one step at least.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub entry: u32,
    pub turn: TurnId,
    /// Empty for what belongs to the whole turn.
    pub thread: Name,
    /// When a message or a call ended. Nothing records when one began.
    pub time: Option<Time>,
    pub kind: StepKind,
}

// A session's memory is mostly its steps.
const _: () = assert!(size_of::<Step>() <= 36);

#[derive(Debug, Clone, Copy)]
pub enum StepKind {
    /// What a person typed to start the turn.
    UserMessage {
        content: Kept,
    },
    /// A `model.message`. Its calls follow it.
    Message {
        content: Kept,
    },
    Call(Call),
    /// The call waits for a decision.
    Request {
        call: Name,
        message: Option<EventId>,
    },
    /// The call waits for the client to supply its result.
    Question {
        call: Name,
    },
    Decision {
        call: Name,
        allow: bool,
    },
    /// The client supplied the call's result.
    Answer {
        call: Name,
        content: Kept,
    },
    Response {
        call: Name,
        reply: Reply,
        content: Kept,
    },
    /// A standing approval, by its place in [`super::Trail::grants`].
    Grant(u32),
    /// TrueForge opened a connection to a connector.
    Connected {
        server: Name,
        session: Option<Name>,
    },
    /// An event of this type that means nothing more than that it happened.
    Other {
        event_type: Name,
    },
}

#[derive(Debug, Clone, Copy)]
pub struct Call {
    /// Whatever the model chose: not unique.
    pub id: Name,
    /// The tool really called, looking through `call_tool`.
    pub tool: ToolId,
    /// The id of its `model.message`.
    pub message: Option<EventId>,
    /// The model's own text; for a wrapped call, that of the whole wrapper.
    pub arguments: Kept,
    /// It went through `call_tool`, so the tool's arguments are the wrapper's `input`.
    pub wrapped: bool,
    /// TrueForge cannot dispatch these arguments.
    pub malformed: bool,
    /// The model ran out of tokens in this message, which ends the turn before any call is made.
    pub cut_off: bool,
}

/// A standing approval.
#[derive(Debug, Clone, Copy)]
pub struct Grant {
    pub server: Name,
    /// `None` where the list of tools was withheld.
    pub tool: Option<Name>,
    pub expiry: Expiry,
    /// It was only listed as being in force; the event that granted it was not seen here.
    pub listed_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expiry {
    Never,
    At(Time),
    /// Withheld, unreadable, or a type of grant that this version does not know.
    Unknown,
}
