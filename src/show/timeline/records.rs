//! Putting into words the entries that are not events.

use super::asides::Asides;
use super::row::{Row, RowKind, RowText, WriteTag};
use crate::bundle::{Content, EntryKind};
use crate::json::{Doc, Json};
use crate::trail::{NoticeKind, Record, RecordBody, ReplayedCall, Time, Trail};

/// The value at `pointer`: a string's text, or else its JSON.
pub(super) fn field(record: &Record, root: Json<'_>, pointer: &str) -> Content<String> {
    match root.pointer(pointer).filter(|value| !value.is_null()) {
        Some(value) => Content::Present(value.as_str().map_or_else(|| value.raw().to_owned(), String::from)),
        None if record.value.may_hide(pointer) => Content::Withheld,
        None => Content::Absent,
    }
}

pub(super) fn rows<'t>(trail: &Trail, record: &Record, asides: &'t Asides) -> Vec<Row<'t>> {
    let row = Row { time: record.seen.and_then(Time::of), ..Row::new(record.entry, RowKind::Routine, "Recorded") };
    if let RecordBody::Call(call) = &record.body {
        return replayed(trail, record, call, Row { tool: asides.replayed.get(&record.entry), ..row });
    }
    let Ok(doc) = Doc::parse(&record.value.json) else { return vec![row.noting(record.kind.name())] };
    let field = |pointer| field(record, doc.root(), pointer);
    let text = |pointer| field(pointer).present().unwrap_or_default();
    vec![match record.kind {
        EntryKind::Probe => {
            row.called(RowKind::Reading, "Probe reading").noting(text("/name")).saying(field("/sha256"))
        }
        // Whose signature it is, and whether it is sound, is for the checks to say.
        EntryKind::Approval => {
            let claim = field("/statement/decision")
                .and_then(|decision| Some(format!("{decision} {}", text("/statement/call"))));
            row.called(RowKind::Request, "Signed decision").noting("the checks say whether it counts").saying(claim)
        }
        EntryKind::Notice => {
            let row = row.called(RowKind::Notice, "Notice");
            match &record.body {
                RecordBody::Notice(Some(notice)) if notice.what == NoticeKind::ReplayStopped => {
                    row.noting(notice.describe()).saying(field("/why"))
                }
                RecordBody::Notice(Some(notice)) if notice.what == NoticeKind::ReplayFinished => {
                    row.noting(notice.describe())
                }
                RecordBody::Notice(Some(notice)) => row.noting(notice.describe()).saying(field("/detail")),
                _ => row.noting(text("/what")).saying(field("/detail")),
            }
        }
        EntryKind::Tools => row.noting(format!("the tools of {}", text("/server"))),
        EntryKind::Source => row.noting("a file that this bundle was made from"),
        EntryKind::Session => row.noting("the session and its settings"),
        EntryKind::Agent => row.noting("the saved agent’s settings"),
        EntryKind::Call | EntryKind::Header | EntryKind::Turn | EntryKind::Event | EntryKind::Witness(_) => {
            row.noting(record.kind.name())
        }
    }]
}

/// The call, and then its answer.
fn replayed<'t>(trail: &Trail, record: &Record, call: &ReplayedCall, row: Row<'t>) -> Vec<Row<'t>> {
    let said = |json: &RowText, pointer| match json.clone().present().filter(|json| *json != "null".into()) {
        Some(json) => {
            let text = Doc::parse(json.load()).ok().and_then(|doc| Some(trail.store(&doc.root().as_str()?)));
            Content::Present(text.unwrap_or(json))
        }
        None if record.value.may_hide(pointer) => Content::Withheld,
        None => Content::Absent,
    };
    let (label, answer) = match (said(&call.result, "/result"), said(&call.error, "/error")) {
        (Content::Absent, Content::Absent) => ("No answer", Content::Absent),
        (Content::Absent, error) | (_, error @ Content::Present(_)) => ("Error", error),
        (result, _) => ("Result", result),
    };
    let row = Row { write: call.write.then_some(WriteTag::Declared), ..row };
    let sent = row.clone().called(RowKind::Call, "Replayed call").saying(said(&call.arguments, "/arguments"));
    vec![sent, row.called(RowKind::Reply, label).saying(answer)]
}
