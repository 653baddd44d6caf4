//! Putting into words the entries of a witness's log.

use foldhash::HashMap;

use super::row::{Row, RowKind, WriteTag};
use crate::bundle::witness::{CallResult, Ending, Logged, StateReading, ToolCall, WitnessRecord};
use crate::bundle::{Content, Entry};
use crate::trail::{Time, ToolName};

/// The records of one segment.
#[derive(Debug, Default)]
pub struct SegmentRows {
    number: u32,
    records: Vec<Logged>,
    /// The tool of each call, and whether it may write, by its entry.
    calls: HashMap<u32, (ToolName, bool)>,
}

impl SegmentRows {
    /// Says whether the entry was understood.
    pub(super) fn add(&mut self, entry: &Entry<'_>) -> bool {
        let Some(logged) = Logged::read(entry) else { return false };
        // Anywhere but after a segment's opening, such an entry means nothing.
        if self.number == 0 && !matches!(logged.record, WitnessRecord::Opening(_)) {
            return false;
        }
        match &logged.record {
            WitnessRecord::Opening(opening) => self.number = opening.number,
            WitnessRecord::Call(call) => {
                drop(self.calls.insert(entry.seq, (ToolName::on(&call.server, &call.tool), call.write)))
            }
            _ => {}
        }
        self.records.push(logged);
        true
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.records.iter().flat_map(|logged| {
            let row = Row { time: Time::of(logged.at), ..Row::new(logged.entry, RowKind::Routine, "Recorded") };
            match &logged.record {
                WitnessRecord::Call(call) => self.call(row, call),
                WitnessRecord::Result(result) => self.result(row, result),
                WitnessRecord::Session(issued) => {
                    vec![row.noting(format!("a new MCP session of {}, {}", issued.server, issued.session))]
                }
                WitnessRecord::Tools(page) => vec![row.noting(format!("the tools of {}", page.server))],
                WitnessRecord::Opening(opening) if opening.run.started == logged.at => {
                    let names: Vec<_> = opening.run.connectors.iter().map(|served| served.name.as_str()).collect();
                    let how = if opening.run.enforce { "enforcing approvals for" } else { "in front of" };
                    vec![row.called(RowKind::Notice, "Started").noting(format!("{how} {}", names.join(", ")))]
                }
                WitnessRecord::Opening(_) => vec![row.noting("the segment’s place in its log")],
                WitnessRecord::Stop(stop) if stop.killed => {
                    let row = Row { time: Time::of(stop.until), ..row.called(RowKind::Notice, "Killed") };
                    vec![row.noting("after this time, reads and results may be missing")]
                }
                WitnessRecord::Stop(_) => vec![row.called(RowKind::Notice, "Stopped")],
            }
        })
    }

    fn call<'w>(&'w self, row: Row<'w>, call: &'w ToolCall) -> Vec<Row<'w>> {
        let own = self.about(row.clone(), row.entry).saying(borrowed(&call.arguments));
        let own = match (call.refused, &call.allow) {
            (Some(why), _) => own.called(RowKind::Deny, "Refused").noting(why.name()),
            (None, Some(allow)) => {
                own.called(RowKind::Call, "Call").noting(format!("allowed in session {}", allow.session))
            }
            (None, None) => own.called(RowKind::Call, "Call"),
        };
        readings(&row, &call.before).chain([own]).collect()
    }

    fn result<'w>(&'w self, row: Row<'w>, result: &'w CallResult) -> Vec<Row<'w>> {
        let label = match result.ending {
            Ending::Result => "Result",
            Ending::ToolError | Ending::RpcError | Ending::HttpError => "Error",
            Ending::Unfinished => "Not finished",
            Ending::Unreadable => "Not logged",
            Ending::Unanswered => "No answer",
            Ending::Unsent => "Not sent",
            Ending::Unknown => "Ended",
        };
        let (own, call) = (row.clone().called(RowKind::Reply, label).saying(borrowed(&result.reply)), result.call);
        let status = result.status.map(|status| format!(", HTTP {status}")).unwrap_or_default();
        let own = match call.segment == self.number {
            true => self.about(own, call.entry).noting(format!("of entry {}{status}", call.entry)),
            false => own.noting(format!("of entry {} in segment {}{status}", call.entry, call.segment)),
        };
        [own].into_iter().chain(readings(&row, &result.after)).collect()
    }

    /// Marks a row as being about the call at this entry.
    fn about<'w>(&'w self, row: Row<'w>, call: u32) -> Row<'w> {
        let Some((tool, may_write)) = self.calls.get(&call) else { return row };
        Row { tool: Some(tool), write: may_write.then_some(WriteTag::Declared), ..row }
    }
}

fn readings<'w>(row: &Row<'w>, readings: &'w [StateReading]) -> impl Iterator<Item = Row<'w>> {
    readings.iter().map(|reading| {
        let row = Row { time: Time::of(reading.ended), ..row.clone().called(RowKind::Reading, "Probe reading") };
        row.noting(&*reading.name).saying(reading.sha256.and_then(|digest| Some(digest.to_string())))
    })
}

fn borrowed(content: &Content<String>) -> Content<&str> {
    match content {
        Content::Present(text) => Content::Present(text),
        Content::Withheld => Content::Withheld,
        Content::Absent => Content::Absent,
    }
}
