//! What a recorder saw happen to things that it had already recorded, and how a replay ended.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoticeKind {
    /// The server says that it has no such session.
    SessionGone,
    /// It has it after all, as after a restore, or a run against the wrong server.
    SessionBack,
    /// The session's saved agent was deleted.
    AgentGone,
    Altered,
    /// Altered, on a server whose version is no longer the one recorded.
    Migrated,
    Moved,
    Vanished,
    /// A finished turn gained events.
    Inserted,
    StreamDiffers,
    /// Ends a replay in which every call was answered and every reading taken.
    ReplayFinished,
    /// Ends any other replay.
    ReplayStopped,
}

impl NoticeKind {
    /// Whether recorded history changed, with no upgrade to explain it.
    pub fn is_rewrite(self) -> bool {
        matches!(self, Self::Altered | Self::Moved | Self::Vanished | Self::Inserted)
    }
}

/// The value of a `notice` entry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub what: NoticeKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<String>,
    /// The earlier entries concerned.
    #[serde(default)]
    pub entries: Vec<u32>,
    /// The JSON text that the server gave instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Why a replay stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

impl Notice {
    /// A notice about the session as a whole.
    pub fn of(what: NoticeKind) -> Self {
        Self { what, turn: None, entries: Vec::new(), detail: None, why: None }
    }

    /// What happened, in words.
    pub fn describe(&self) -> &'static str {
        match self.what {
            NoticeKind::SessionGone => "the session vanished from the server",
            NoticeKind::SessionBack => "the session is on the server again",
            NoticeKind::AgentGone => "the session's saved agent was deleted",
            NoticeKind::Altered => "the server's copy of a recorded turn or event changed",
            NoticeKind::Migrated => "the server was upgraded, and its copy of a recorded turn or event changed",
            NoticeKind::Moved => "a recorded event moved to another place on the server",
            NoticeKind::Vanished => "a recorded turn or event vanished from the server",
            NoticeKind::Inserted => "a finished turn gained events on the server",
            NoticeKind::StreamDiffers => "the stored turn does not hold an event as it was streamed",
            NoticeKind::ReplayFinished => "the replay finished",
            NoticeKind::ReplayStopped => "the replay stopped early",
        }
    }
}
