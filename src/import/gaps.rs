//! What only the log itself shows to be missing. The words go into the bundle's skeleton, which
//! redaction leaves public, so they quote nothing from the log.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    Unreadable,
    Misplaced,
    NoId,
    Sequence,
    PageBefore,
    PageAfter,
    ListedTurn,
    OutsideTurn,
    Order,
    Deltas,
    Sessions,
}

impl Gap {
    fn words(self) -> &'static str {
        match self {
            Self::Unreadable => "text that looks like an event is cut off or is not JSON",
            Self::Misplaced => "a tool's response is wrapped in a way that does not show it to be part of the log",
            Self::NoId => "an event has no id",
            Self::Sequence => "the stream's sequence numbers skip or go back",
            Self::PageBefore => "the page before this one is missing",
            Self::PageAfter => "a page names a next page that does not follow it",
            Self::ListedTurn => "the log describes a turn but has none of its events",
            Self::OutsideTurn => "an event stands outside any turn",
            Self::Order => "events are out of order",
            Self::Deltas => "a streamed message lacks some of its deltas",
            Self::Sessions => "the log names more than one session",
        }
    }
}

/// For each kind, the first line that shows it and how often it occurs.
#[derive(Debug, Default)]
pub(super) struct Gaps(BTreeMap<Gap, (u64, u64)>);

impl Gaps {
    pub fn note(&mut self, gap: Gap, line: u64) {
        let (first, count) = self.0.entry(gap).or_insert((line, 0));
        (*first, *count) = (line.min(*first), *count + 1);
    }

    pub fn first_line(&self, gap: Gap) -> Option<u64> {
        self.0.get(&gap).map(|(line, _)| *line)
    }

    pub fn words(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(gap, (line, count))| match count - 1 {
            0 => format!("{} (line {line})", gap.words()),
            more => format!("{} (line {line}, and {more} more)", gap.words()),
        })
    }
}
