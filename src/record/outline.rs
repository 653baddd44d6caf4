//! What a recorder must know of a bundle to carry it on. All of it comes from the bundle itself.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::bundle::{Entry, EntryKind};
use crate::checks::records::{Notice, What};
use crate::json::{self, Digest, Doc, Json};
use crate::trail::Status;

/// Something that the server changes in place, and that a bundle holds each version of.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Session,
    /// By id.
    Agent(String),
    /// By connector.
    Tools(String),
}

impl Subject {
    pub fn of(kind: EntryKind, value: Json<'_>) -> Option<Self> {
        let text = |key| value.text(key).unwrap_or_default().into_owned();
        match kind {
            EntryKind::Session => Some(Self::Session),
            EntryKind::Agent => Some(Self::Agent(text("id"))),
            EntryKind::Tools => Some(Self::Tools(text("server"))),
            _ => None,
        }
    }
}

/// The latest version of a [`Subject`].
#[derive(Debug, Clone)]
pub struct Version {
    pub entry: u32,
    pub value: Doc<'static>,
}

#[derive(Debug, Clone, Default)]
pub struct HeldTurn {
    /// Of its latest turn object.
    pub digest: Option<Digest>,
    status: String,
    has_done_event: bool,
    /// How many readings it was recorded in.
    pub readings: usize,
}

impl HeldTurn {
    pub fn has_ended(&self) -> bool {
        Status::named(&self.status) != Status::Open
    }

    /// The server sets a turn's status and stores its last event in two steps.
    pub fn is_closed(&self) -> bool {
        self.has_done_event && self.has_ended()
    }
}

#[derive(Debug, Default)]
pub struct Outline {
    pub versions: BTreeMap<Subject, Version>,
    pub turns: HashMap<String, HeldTurn>,
    /// When the newest turn began.
    pub newest_turn: Option<Timestamp>,
    pub last_event: u32,
    pub approvals: usize,
    /// The last word on the session is that it vanished.
    pub gone: bool,
    noticed: HashSet<(What, Option<String>, Vec<u32>)>,
    current: String,
}

impl Outline {
    pub fn add(&mut self, entry: &Entry<'_>) {
        let value = || Doc::parse(entry.rebuild().json).ok();
        match entry.kind {
            Some(EntryKind::Event) => {
                self.last_event = entry.seq;
                if let Some(turn) =
                    (entry.event_type() == "turn.done").then(|| self.turns.get_mut(&self.current)).flatten()
                {
                    turn.has_done_event = true;
                }
            }
            Some(EntryKind::Turn) => {
                let text = |pointer| entry.body.pointer(pointer).and_then(Json::as_str).unwrap_or_default();
                self.current = text("/id").into_owned();
                self.newest_turn = self.newest_turn.max(text("/created_at").parse().ok());
                let turn = self.turns.entry(self.current.clone()).or_default();
                turn.readings += 1;
                (turn.digest, turn.status) =
                    (value().map(|value| digest_of(value.root())), text("/state/status").into());
            }
            Some(EntryKind::Approval) => self.approvals += 1,
            Some(EntryKind::Notice) => {
                if let Ok(notice) = serde_json::from_str::<Notice>(entry.body.raw()) {
                    self.gone = notice.what == What::SessionGone || (self.gone && notice.what != What::SessionBack);
                    self.noticed.insert((notice.what, notice.turn, notice.entries));
                }
            }
            Some(kind) => {
                let version = |subject| Some((subject, Version { entry: entry.seq, value: value()? }));
                self.versions.extend(Subject::of(kind, entry.body).and_then(version));
            }
            None => {}
        }
    }

    pub fn has_noticed(&self, notice: &Notice) -> bool {
        self.noticed.contains(&(notice.what, notice.turn.clone(), notice.entries.clone()))
    }

    pub fn is_closed(&self, turn: &str) -> bool {
        self.turns.get(turn).is_some_and(HeldTurn::is_closed)
    }
}

/// The same for two spellings of one value.
pub fn digest_of(value: Json<'_>) -> Digest {
    let mut text = String::new();
    json::write_canonical(&mut text, value);
    Digest::of(text)
}
