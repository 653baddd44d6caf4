//! One line of a timeline.

use std::borrow::Cow;

use crate::bundle::Content;
use crate::trail::{HiddenCall, Stored, Time, ToolName, TurnId};

/// Something that the evidence says, if it says it and it was not withheld.
pub type RowText = Content<Stored>;

#[derive(Debug, Clone)]
pub struct Row<'t> {
    pub entry: u32,
    /// How many notable rows of its entry come before it.
    pub nth: usize,
    pub kind: RowKind,
    /// What happened, in our words.
    pub label: Cow<'static, str>,
    pub turn: Option<TurnId>,
    pub time: Option<Time>,
    /// Empty for what belongs to no thread.
    pub thread: &'t str,
    pub tool: Option<&'t ToolName>,
    /// The call that it stands for, if only a witness saw that. The row is then no part of its entry.
    pub hidden: Option<&'t HiddenCall>,
    /// Set on every row about a tool that is not known to be read-only.
    pub write: Option<WriteTag>,
    /// What qualifies the label. It may quote the evidence.
    pub note: Option<Cow<'t, str>>,
    pub text: RowText,
    /// The gravest finding that rests on this row, by its place in [`crate::show::Shown::findings`].
    pub finding: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    /// The heading of a turn.
    Turn,
    User,
    Agent,
    Call,
    Request,
    Allow,
    Deny,
    Reply,
    Reading,
    /// Something out of the ordinary run of a conversation.
    Notice,
    /// Housekeeping, shown only on demand or where a finding rests on it.
    Routine,
}

impl RowKind {
    /// The row's class in a page.
    pub fn name(self) -> &'static str {
        match self {
            Self::Turn => "turn",
            Self::User => "user",
            Self::Agent => "agent",
            Self::Call => "call",
            Self::Request => "request",
            Self::Allow => "allow",
            Self::Deny => "deny",
            Self::Reply => "reply",
            Self::Reading => "reading",
            Self::Notice => "notice",
            Self::Routine => "routine",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteTag {
    Declared,
    Undeclared,
}

impl<'t> Row<'t> {
    pub(super) fn new(entry: u32, kind: RowKind, label: &'static str) -> Self {
        let text = Content::Absent;
        Self {
            entry,
            nth: 0,
            kind,
            label: label.into(),
            turn: None,
            time: None,
            thread: "",
            tool: None,
            hidden: None,
            write: None,
            note: None,
            text,
            finding: None,
        }
    }

    pub(super) fn called(self, kind: RowKind, label: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, label: label.into(), ..self }
    }

    pub(super) fn noting(self, note: impl Into<Cow<'t, str>>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    pub(super) fn saying(self, text: Content<impl Into<Stored>>) -> Self {
        Self { text: text.and_then(|text| Some(text.into()).filter(|text| !text.is_empty())), ..self }
    }

    /// Its id in a page: `e12` for the first row of its entry, and `e12_1` for the next.
    pub fn anchor(&self) -> String {
        if self.nth == 0 { format!("e{}", self.entry) } else { format!("e{}_{}", self.entry, self.nth) }
    }

    /// Whether it is a command for the sandbox, or what one printed.
    pub fn is_sandbox(&self) -> bool {
        self.tool.is_some_and(ToolName::is_exec)
    }

    /// Whether its text was written for people.
    pub fn is_prose(&self) -> bool {
        matches!(self.kind, RowKind::User | RowKind::Agent | RowKind::Allow | RowKind::Deny)
    }

    pub fn is_decision(&self) -> bool {
        matches!(self.kind, RowKind::Request | RowKind::Allow | RowKind::Deny)
    }

    /// Whether it is shown unless everything is asked for.
    pub fn is_notable(&self) -> bool {
        self.kind != RowKind::Routine || self.finding.is_some()
    }
}
