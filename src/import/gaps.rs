//! What only the log itself shows to be missing. The words go into the bundle's skeleton, which
//! redaction leaves public, so they quote nothing from the log.

use std::collections::BTreeMap;

use crate::json::Digest;

/// One file of a log.
#[derive(Debug)]
pub(super) struct File {
    pub sha256: Digest,
    /// Lines are numbered on from one file to the next.
    pub last_line: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LogGap {
    Unreadable,
    Overwritten,
    Misplaced,
    NoId,
    Sequence,
    PageBefore,
    PageAfter,
    LastPage,
    ListedTurn,
    OutsideTurn,
    Order,
    Deltas,
    Sessions,
}

impl LogGap {
    fn words(self) -> &'static str {
        match self {
            Self::Unreadable => "text that looks like an event is cut off or is not JSON",
            Self::Overwritten => "some bytes were zeroed or are not text, and could have been events",
            Self::Misplaced => "a tool's response is wrapped in a way that does not show it to be part of the log",
            Self::NoId => "an event has no id",
            Self::Sequence => "the stream's sequence numbers skip or go back",
            Self::PageBefore => "the page before this one is missing",
            Self::PageAfter => "a page names a next page that does not follow it",
            Self::LastPage => "the last page names a next page, which is not in the log",
            Self::ListedTurn => "the log describes a turn but has none of its events",
            Self::OutsideTurn => "an event stands outside any turn",
            Self::Order => "events are out of order",
            Self::Deltas => "a streamed message lacks some of its deltas, or they do not add up",
            Self::Sessions => "the log names more than one session",
        }
    }
}

/// For each kind, the first line that shows it and how often it occurs.
#[derive(Debug, Clone, Default)]
pub(super) struct Gaps(BTreeMap<LogGap, (u64, u64)>);

impl Gaps {
    pub fn note(&mut self, gap: LogGap, line: u64) {
        self.add(gap, line, 1);
    }

    pub fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|(gap, (line, count))| self.add(*gap, *line, *count));
    }

    fn add(&mut self, gap: LogGap, line: u64, times: u64) {
        let (first, count) = self.0.entry(gap).or_insert((line, 0));
        (*first, *count) = (line.min(*first), *count + times);
    }

    pub fn first_line(&self, gap: LogGap) -> Option<u64> {
        self.0.get(&gap).map(|(line, _)| *line)
    }

    pub fn words(&self, files: &[File]) -> Vec<String> {
        let describe = |(gap, (line, count)): (&LogGap, &(u64, u64))| {
            let earlier = &files[..files.partition_point(|file| file.last_line < *line)];
            let line = line - earlier.last().map_or(0, |file| file.last_line);
            let file = if files.len() > 1 { format!("file {}, ", earlier.len() + 1) } else { String::new() };
            let more = if *count > 1 { format!(", and {} more", count - 1) } else { String::new() };
            format!("{} ({file}line {line}{more})", gap.words())
        };
        self.0.iter().map(describe).collect()
    }
}
