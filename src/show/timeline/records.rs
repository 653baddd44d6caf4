//! Putting into words the entries that are not events.

use super::row::{Kind, Row};
use crate::bundle::{Content, EntryKind};
use crate::json::{Doc, Json};
use crate::trail::{Record, Time};

/// The value at `pointer`: a string's text, or else its JSON.
pub(super) fn field(record: &Record, root: Json<'_>, pointer: &str) -> Content<String> {
    match root.pointer(pointer).filter(|value| !value.is_null()) {
        Some(value) => Content::Present(value.as_str().map_or_else(|| value.raw().to_owned(), String::from)),
        None if record.value.may_hide(pointer) => Content::Withheld,
        None => Content::Absent,
    }
}

pub(super) fn rows<'t>(record: &Record) -> Vec<Row<'t>> {
    let row = Row { time: record.seen.and_then(Time::of), ..Row::new(record.entry, Kind::Routine, "Recorded") };
    let Ok(doc) = Doc::parse(&record.value.json) else { return vec![row.noting(record.kind.name())] };
    let field = |pointer| field(record, doc.root(), pointer);
    let text = |pointer| field(pointer).present().unwrap_or_default();
    vec![match record.kind {
        EntryKind::Probe => row.called(Kind::Reading, "Probe reading").noting(text("/name")).saying(field("/sha256")),
        // Whose signature it is, and whether it is sound, is for the checks to say.
        EntryKind::Approval => {
            let claim = match text("/statement/decision").as_str() {
                "" => "is in the record".to_owned(),
                decision => format!("that says “{decision}” for {} is in the record", text("/statement/call")),
            };
            row.called(Kind::Request, "Signed statement").noting(format!("{claim}; the verdict says whether it counts"))
        }
        EntryKind::Notice => row.called(Kind::Notice, "Notice").noting(notice(&text("/what"))).saying(field("/detail")),
        EntryKind::Call => {
            let tool = format!("{}/{}", text("/server"), text("/tool"));
            let call = row.clone().called(Kind::Call, "Replayed call").noting(tool.clone()).saying(field("/arguments"));
            let (label, answer) = match (field("/result"), field("/error")) {
                (Content::Absent, Content::Absent) => ("No answer", Content::Absent),
                (Content::Absent, error) | (_, error @ Content::Present(_)) => ("Error", error),
                (result, _) => ("Result", result),
            };
            return vec![call, row.called(Kind::Reply, label).noting(tool).saying(answer)];
        }
        EntryKind::Tools => row.noting(format!("the tools of {}", text("/server"))),
        EntryKind::Source => row.noting("the file that this bundle was made from"),
        EntryKind::Session => row.noting("the session and its settings"),
        EntryKind::Agent => row.noting("the saved agent’s settings"),
        EntryKind::Header | EntryKind::Turn | EntryKind::Event => row.noting(record.kind.name()),
    }]
}

fn notice(what: &str) -> String {
    match what {
        "session-gone" => "the session is no longer on the server",
        "agent-gone" => "the saved agent is no longer on the server",
        "altered" => "something already recorded has changed on the server",
        "vanished" => "something already recorded has gone from the server",
        "inserted" => "the server has something new among what was already recorded",
        "moved" => "the server has recorded events in another order",
        "stream-differs" => "the server stored something other than what it streamed",
        "unchanged" => "the server still held what was recorded",
        "replay-finished" => "the replay sent every call",
        "replay-stopped" => "the replay stopped early",
        other => other,
    }
    .to_owned()
}
