//! The entries that are not TrueForge's events, each read once into a type of its own.

use super::{Keep, Notice, Stored, ToolName};
use crate::bundle::{Content, Entry, EntryKind, Rebuilt};
use crate::json::{Doc, Json};

/// An entry kept whole, but for a replayed call.
#[derive(Debug, Clone)]
pub struct Record {
    pub entry: u32,
    pub kind: EntryKind,
    pub seen: Option<jiff::Timestamp>,
    /// For showing it, and for the server's own objects, which a policy reads by pointer.
    /// For a replayed call it is an empty object, with what was withheld.
    pub value: Rebuilt,
    pub body: RecordBody,
}

/// What a record says.
#[derive(Debug, Clone)]
pub enum RecordBody {
    Probe(ProbeRecord),
    /// `None` if any of it is withheld.
    Decision(Option<SignedDecision>),
    /// `None` if it is of a sort that this version does not know.
    Notice(Option<Notice>),
    Call(Box<ReplayedCall>),
    Source(SourceRecord),
    /// One of the server's objects: a session, an agent or a list of tools.
    Other,
}

/// One reading of outside state.
#[derive(Debug, Clone)]
pub struct ProbeRecord {
    pub name: String,
    /// When the reading began. The entry's own time is when it ended.
    pub started: Option<jiff::Timestamp>,
    /// The digest of the exact bytes, as it is spelt.
    pub sha256: Content<String>,
    /// The same bytes, if they were short and UTF-8.
    pub content: Content<String>,
}

/// A decision as it was signed. Neither half has been checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SignedDecision {
    /// The exact text that the signature covers.
    pub statement: String,
    pub signature: String,
    /// It came as a file, and so maybe long after it was signed.
    pub delivered: bool,
    /// When an authority that the verifier trusts had seen the signature.
    pub stamped: Option<jiff::Timestamp>,
}

/// A call that `replay` sent. With neither a result nor an error, it got no answer.
///
/// Its content is held as JSON. What was not kept counts as withheld.
#[derive(Debug, Clone)]
pub struct ReplayedCall {
    pub tool: ToolName,
    pub arguments: Content<Stored>,
    pub result: Content<Stored>,
    /// A JSON-RPC error.
    pub error: Content<Stored>,
    /// It was not known to be read-only.
    pub write: bool,
    /// The call that it repeats was answered with an error.
    pub failed_in_source: bool,
    /// The JSON of its mark, if it was sent with a value that only its source's server had given.
    pub stale: Content<String>,
}

/// A file that the bundle was imported or replayed from.
#[derive(Debug, Clone)]
pub struct SourceRecord {
    pub sha256: Option<String>,
    /// How many of its calls ran, or may have, and were not replayed.
    pub skipped: u64,
    /// The replay had all of its results, and so marked each stale value.
    pub traced: bool,
}

impl Record {
    pub(super) fn read(entry: &Entry<'_>, kind: EntryKind, keep: &Keep<'_>) -> Self {
        let mut value = entry.rebuild();
        let body = RecordBody::read(kind, &value, keep);
        if kind == EntryKind::Call {
            value.json = "{}".to_owned();
        }
        Self { entry: entry.seq, kind, seen: entry.seen, value, body }
    }
}

impl RecordBody {
    fn read(kind: EntryKind, value: &Rebuilt, keep: &Keep<'_>) -> Self {
        let read: &dyn Fn(RecordMembers<'_>) -> Self = match kind {
            EntryKind::Notice => return Self::Notice(serde_json::from_str(&value.json).ok()),
            EntryKind::Approval => &Self::decision,
            EntryKind::Probe => &Self::probe,
            EntryKind::Call => &|members| Self::call(members, keep),
            EntryKind::Source => &Self::source,
            _ => return Self::Other,
        };
        // A part's exact text can be too deep to read as a whole. That hides it as withholding would.
        match Doc::parse(&value.json) {
            Ok(doc) => read(RecordMembers { root: doc.root(), withheld: &value.withheld }),
            Err(_) => Doc::parse("{}").map_or(Self::Other, |nothing| {
                read(RecordMembers { root: nothing.root(), withheld: &[String::new()] })
            }),
        }
    }

    fn decision(members: RecordMembers<'_>) -> Self {
        Self::Decision(members.withheld.is_empty().then(|| SignedDecision::in_entry(members.root)))
    }

    fn probe(members: RecordMembers<'_>) -> Self {
        let text = |key| members.get(key).and_then(|value| value.as_str().map(String::from));
        let name = text("name").present().unwrap_or_default();
        let started = text("started").present().and_then(|time| time.parse().ok());
        Self::Probe(ProbeRecord { name, started, sha256: text("sha256"), content: text("content") })
    }

    fn call(members: RecordMembers<'_>, keep: &Keep<'_>) -> Self {
        let tool = ReplayedCall::tool_in(members.root);
        let wanted = keep.of(&tool);
        let own = |key, is_wanted| match (members.get(key), &keep.rest) {
            (Content::Present(value), Some(store)) => Content::Present(Stored::put(value.raw(), store)),
            (Content::Present(value), None) if is_wanted => Content::Present(value.raw().into()),
            (Content::Absent, _) => Content::Absent,
            _ => Content::Withheld,
        };
        let is_set = |pointer| members.root.pointer(pointer).and_then(Json::as_bool) == Some(true);

        Self::Call(Box::new(ReplayedCall {
            tool,
            arguments: own("arguments", wanted.arguments),
            result: own("result", wanted.result),
            error: own("error", wanted.result),
            stale: match members.root.get("stale") {
                Some(stale) => Content::Present(stale.raw().to_owned()),
                None if members.withheld.iter().any(|part| part == "/*") => Content::Withheld,
                None => Content::Absent,
            },
            write: is_set("/write"),
            failed_in_source: is_set("/from/failed"),
        }))
    }

    fn source(RecordMembers { root, .. }: RecordMembers<'_>) -> Self {
        let skipped = root.get("skipped").and_then(Json::as_u64).unwrap_or_default();
        let traced = root.get("traced").and_then(Json::as_bool) == Some(true);
        Self::Source(SourceRecord { sha256: root.text("sha256").map(String::from), skipped, traced })
    }
}

/// An entry's value, whose members may be withheld.
#[derive(Clone, Copy)]
struct RecordMembers<'a> {
    root: Json<'a>,
    withheld: &'a [String],
}

impl<'a> RecordMembers<'a> {
    /// A member that the skeleton's table names, so that it is never among the rest.
    fn get(self, key: &str) -> Content<Json<'a>> {
        let hides = |part: &String| part.is_empty() || part.strip_prefix('/') == Some(key);
        match self.root.get(key) {
            Some(value) => Content::Present(value),
            None if self.withheld.iter().any(hides) => Content::Withheld,
            None => Content::Absent,
        }
    }
}

impl SignedDecision {
    /// From the value of an `approval` entry.
    pub fn in_entry(value: Json<'_>) -> Self {
        Self {
            statement: value.get("statement").map(Json::raw).unwrap_or_default().to_owned(),
            signature: value.text("signature").unwrap_or_default().into_owned(),
            delivered: value.get("delivered").and_then(Json::as_bool) == Some(true),
            stamped: None,
        }
    }
}

impl ReplayedCall {
    /// The tool that a `call` entry names, which is in its skeleton.
    pub fn tool_in(entry: Json<'_>) -> ToolName {
        ToolName::on(&entry.text("server").unwrap_or_default(), &entry.text("tool").unwrap_or_default())
    }
}
