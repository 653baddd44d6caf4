//! From entries to typed records.

use jiff::Timestamp;

use super::record::{
    CallResult, Ending, Logged, LoggedAllow, McpSession, Opening, Position, Refusal, RunEnd, ServedConnector,
    StateReading, ToolCall, ToolPage, WitnessRecord, WitnessRun,
};
use crate::bundle::line::time_of;
use crate::bundle::{Content, Entry, EntryKind, WitnessKind};
use crate::json::{Digest, Doc, Json};

impl Logged {
    /// `None` for an entry of any other kind than a witness's, and for one that lacks a member that it needs.
    pub fn read(entry: &Entry<'_>) -> Option<Self> {
        let Some(EntryKind::Witness(kind)) = entry.kind else { return None };
        // What a connector says of its tools may have any form, and is judged where it is used.
        if !entry.legible && kind != WitnessKind::Tools {
            return None;
        }
        let body = entry.body;
        let record = match kind {
            WitnessKind::Segment => WitnessRecord::Opening(opening(entry)?),
            WitnessKind::Session => {
                WitnessRecord::Session(McpSession { server: text(body, "server")?, session: text(body, "session")? })
            }
            WitnessKind::Tools => WitnessRecord::Tools(tool_page(entry)?),
            WitnessKind::Call => WitnessRecord::Call(call(entry)?),
            WitnessKind::Result => WitnessRecord::Result(result(entry)?),
            WitnessKind::Stop => {
                WitnessRecord::Stop(RunEnd { killed: flag(body, "killed")?, until: time(body, "until")? })
            }
        };
        Some(Self { entry: entry.seq, at: entry.seen?, record })
    }
}

fn opening(entry: &Entry<'_>) -> Option<Opening> {
    let body = entry.body;
    let mut upstream_of = entry.parts_in_list("/connectors/", "/upstream");
    let served = |(index, connector)| {
        let upstream = upstream_of(index).and_then(|part| part.text().map(String::from));
        Some(ServedConnector {
            name: text(connector, "name")?,
            upstream,
            holds_credential: is_set(connector, "holds_credential"),
        })
    };
    let connectors = body.list("connectors").enumerate().map(served).collect::<Option<_>>()?;
    let number = count(body, "number")?;
    let previous = match (number, body.text("previous")) {
        (1, None) => None,
        (2.., Some(head)) => Some(Digest::parse(&head)?),
        _ => return None,
    };
    let run = WitnessRun { started: time(body, "started")?, connectors, enforce: is_set(body, "enforce") };
    Some(Opening { log: text(body, "log")?, number, previous, run })
}

fn tool_page(entry: &Entry<'_>) -> Option<ToolPage> {
    let body = entry.body;
    let rebuilt = Doc::parse(entry.rebuild().json).ok()?;
    let tools = rebuilt.root().get("tools").map_or("[]", Json::raw).to_owned();
    Some(ToolPage {
        server: text(body, "server")?,
        session: text(body, "session"),
        partial: is_set(body, "partial"),
        tools,
    })
}

fn call(entry: &Entry<'_>) -> Option<ToolCall> {
    let body = entry.body;
    let allow = match body.get("allow") {
        Some(allow) => Some(LoggedAllow {
            session: text(allow, "session")?,
            event: text(allow, "event")?,
            call: text(allow, "call")?,
            standing: is_set(allow, "standing"),
        }),
        None => None,
    };
    Some(ToolCall {
        server: text(body, "server")?,
        session: text(body, "session"),
        tool: text(body, "tool")?,
        arguments: json_part(entry, "/arguments"),
        params: json_part(entry, "/params"),
        write: flag(body, "write")?,
        refused: body.text("refused").map(|why| Refusal::named(&why)),
        allow,
        before: readings(entry, "/before/")?,
    })
}

fn result(entry: &Entry<'_>) -> Option<CallResult> {
    let (body, call) = (entry.body, entry.body.get("call")?);
    Some(CallResult {
        call: Position { segment: count(call, "segment")?, entry: count(call, "entry")? },
        ending: Ending::named(&body.text("ending")?),
        status: count(body, "status"),
        reply: json_part(entry, "/reply"),
        after: readings(entry, "/after/")?,
    })
}

/// `list` is the pointer of the list, and then a slash.
fn readings(entry: &Entry<'_>, list: &'static str) -> Option<Vec<StateReading>> {
    let (mut sha256_of, mut content_of) = (entry.parts_in_list(list, "/sha256"), entry.parts_in_list(list, "/content"));
    let read = |(index, reading)| {
        Some(StateReading {
            name: text(reading, "name")?,
            started: time(reading, "started")?,
            ended: time(reading, "ended")?,
            sha256: sha256_of(index).and_then(|part| Digest::parse(&part.text()?)),
            content: content_of(index).and_then(|part| part.text().map(String::from)),
        })
    };
    entry.body.list(list.trim_matches('/')).enumerate().map(read).collect()
}

/// A `null` is no part, but stays in the skeleton.
fn json_part(entry: &Entry<'_>, pointer: &str) -> Content<String> {
    match entry.body.pointer(pointer) {
        Some(null) => Content::Present(null.raw().to_owned()),
        None => entry.part(pointer).and_then(|part| Some(part.json().into_owned())),
    }
}

fn text(object: Json<'_>, key: &str) -> Option<String> {
    object.text(key).map(String::from)
}

fn flag(object: Json<'_>, key: &str) -> Option<bool> {
    object.get(key)?.as_bool()
}

fn is_set(object: Json<'_>, key: &str) -> bool {
    flag(object, key) == Some(true)
}

fn count<T: TryFrom<u64>>(object: Json<'_>, key: &str) -> Option<T> {
    object.get(key)?.as_u64()?.try_into().ok()
}

fn time(object: Json<'_>, key: &str) -> Option<Timestamp> {
    time_of(object.get(key)?)
}
