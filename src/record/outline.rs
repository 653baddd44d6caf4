//! What a recorder must know of a bundle's other entries than turns and events.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;

use super::sightings::AgentSightings;
use crate::bundle::{Entry, EntryKind, Openings};
use crate::json::{self, Digest, Doc, Json};
use crate::trail::{Notice, NoticeKind};

/// Something that the server changes in place, and that a bundle holds each version of.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MutableObject {
    Session,
    /// By id.
    Agent(String),
    /// By connector.
    Tools(String),
}

impl MutableObject {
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

/// The latest version of a [`MutableObject`].
#[derive(Debug)]
pub struct Version {
    pub entry: u32,
    pub seen: Option<Timestamp>,
    pub value: Doc<'static>,
    pub openings: Openings,
}

#[derive(Debug, Clone, Default)]
pub struct Outline {
    pub versions: BTreeMap<MutableObject, Arc<Version>>,
    pub sightings: AgentSightings,
    pub last_event: u32,
    pub approvals: usize,
    /// The digest of each approval's signature.
    pub signatures: HashSet<Digest>,
    /// The last word on the session is that it vanished.
    pub gone: bool,
    noticed: HashSet<(NoticeKind, Option<String>, Vec<u32>)>,
}

impl Outline {
    pub fn add(&mut self, entry: &Entry<'_>) {
        match entry.kind {
            Some(EntryKind::Event) => self.last_event = entry.seq,
            Some(EntryKind::Approval) => {
                self.approvals += 1;
                let signature = entry.part("/signature").present();
                self.signatures.extend(
                    signature.and_then(|part| part.with_value(|text| Digest::of(&*text.as_str().unwrap_or_default()))),
                );
            }
            Some(EntryKind::Notice) => {
                if let Ok(notice) = serde_json::from_str::<Notice>(entry.body.raw()) {
                    self.gone =
                        notice.what == NoticeKind::SessionGone || (self.gone && notice.what != NoticeKind::SessionBack);
                    self.noticed.insert((notice.what, notice.turn, notice.entries));
                }
            }
            Some(kind) => {
                let Some(subject) = MutableObject::of(kind, entry.body) else { return };
                let Ok(value) = Doc::parse(entry.rebuild().json) else { return };
                if let (MutableObject::Agent(_), Some(seen)) = (&subject, entry.seen) {
                    self.sightings.add(value.root(), seen);
                }
                let version = Version { entry: entry.seq, seen: entry.seen, value, openings: Openings::of(entry) };
                self.versions.insert(subject, Arc::new(version));
            }
            None => {}
        }
    }

    pub fn has_noticed(&self, notice: &Notice) -> bool {
        self.noticed.contains(&(notice.what, notice.turn.clone(), notice.entries.clone()))
    }

    /// The session object's own `updated_at`.
    pub fn updated_at(&self) -> Option<Timestamp> {
        self.versions.get(&MutableObject::Session)?.value.root().text("updated_at")?.parse().ok()
    }

    /// The latest list of each connector's tools.
    pub fn tool_lists(&self) -> impl Iterator<Item = (&String, Json<'_>)> {
        self.versions.iter().filter_map(|(subject, version)| match subject {
            MutableObject::Tools(connector) => Some((connector, version.value.root())),
            MutableObject::Session | MutableObject::Agent(_) => None,
        })
    }
}

/// The same for two spellings of one value.
pub fn digest_of(value: Json<'_>) -> Digest {
    let mut text = String::new();
    json::write_canonical(&mut text, value);
    Digest::of(text)
}

/// The same for two `tools` values that list the same tools, in any order. `None` if the server would not list them.
pub fn digest_of_tools(listing: Json<'_>) -> Option<Digest> {
    let tools = listing.get("tools").filter(|tools| !tools.is_null())?;
    let mut digests: Vec<_> = tools.items().map(|tool| digest_of(tool).0).collect();
    digests.sort_unstable();
    Some(Digest::of(digests.as_flattened()))
}
