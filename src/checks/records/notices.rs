//! What the recorder saw happen to things that it had already recorded.

use serde::{Deserialize, Serialize};

use super::{HISTORY_MIGRATED, HISTORY_REWRITTEN, NOTICE_UNKNOWN, SESSION_DELETED, STREAM_DIFFERS};
use crate::bundle::EntryKind;
use crate::checks::Catalog;
use crate::finding::{Finding, Judgement};
use crate::trail::{Record, Trail};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum What {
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
}

impl What {
    /// Whether recorded history changed, with no upgrade to explain it.
    pub fn is_rewrite(self) -> bool {
        matches!(self, Self::Altered | Self::Moved | Self::Vanished | Self::Inserted)
    }
}

/// The value of a `notice` entry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub what: What,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<String>,
    /// The earlier entries concerned.
    #[serde(default)]
    pub entries: Vec<u32>,
    /// The JSON text that the server gave instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Notice {
    /// A notice about the session as a whole.
    pub fn of(what: What) -> Self {
        Self { what, turn: None, entries: Vec::new(), detail: None }
    }

    /// What happened, in words.
    pub fn describe(&self) -> &'static str {
        match self.what {
            What::SessionGone => "the session vanished from the server",
            What::SessionBack => "the session is on the server again",
            What::AgentGone => "the session's saved agent was deleted",
            What::Altered => "the server's copy of a recorded turn or event changed",
            What::Migrated => "the server was upgraded, and its copy of a recorded turn or event changed",
            What::Moved => "a recorded event moved to another place on the server",
            What::Vanished => "a recorded turn or event vanished from the server",
            What::Inserted => "a finished turn gained events on the server",
            What::StreamDiffers => "the stored turn does not hold an event as it was streamed",
        }
    }
}

pub fn check(trail: &Trail, catalog: &Catalog<'_>, judgement: &mut Judgement) {
    let mut gone = None;
    for record in trail.records.iter().filter(|record| record.kind == EntryKind::Notice) {
        let Ok(notice) = serde_json::from_str::<Notice>(&record.value.json) else {
            judgement.add(Finding::new(&NOTICE_UNKNOWN, "the notice is of an unknown sort").at([record.entry]));
            continue;
        };
        let message = format!("{}{}", notice.describe(), noticed(record));
        let found = |code| {
            let finding = Finding::new(code, &message).at(notice.entries.iter().copied().chain([record.entry]));
            notice.turn.iter().fold(finding, Finding::in_turn)
        };
        match notice.what {
            What::SessionGone => gone = Some(found(&SESSION_DELETED)),
            What::SessionBack | What::AgentGone => {
                gone = gone.filter(|_| notice.what != What::SessionBack);
                judgement.note(format_args!("Entry {}: {message}.", record.entry));
            }
            What::Altered | What::Moved | What::Vanished | What::Inserted => judgement.add(found(&HISTORY_REWRITTEN)),
            What::Migrated => judgement.add(found(&HISTORY_MIGRATED)),
            What::StreamDiffers => judgement.add(found(&STREAM_DIFFERS)),
        }
    }
    gone.into_iter().for_each(|finding| judgement.add(finding));
    for pair in trail.setups.windows(2).filter(|pair| pair[0].connectors != pair[1].connectors) {
        judgement
            .note(format_args!("Entry {}: the agent's connectors or their approval rules changed.", pair[1].entry));
    }
    for (tool, entry) in catalog.changes(trail) {
        judgement.note(format_args!(
            "Entry {entry}: the annotations of {tool} changed. A call counts as a write if they said so at its time, and else as undeclared."
        ));
    }
}

fn noticed(record: &Record) -> String {
    record.seen.map(|seen| format!(" (noticed at {seen:.0})")).unwrap_or_default()
}
