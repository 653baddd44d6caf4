//! The witness's account, indexed for holding sessions against it.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::arrival::Arrival;
use super::clock::Window;
use super::matching::Windows;
use super::segment::{SegmentItem, SegmentRecords};
use crate::checks::witness_log::{Chain, CoverEnd};
use crate::policy::Access;
use crate::trail::ToolName;

/// What one or more witnesses saw, from segments whose integrity and origin hold.
#[derive(Default)]
pub struct Witnessed {
    /// In the order logged.
    pub(super) arrivals: Vec<Arrival>,
    pub(super) connections: Vec<LoggedConnection>,
    /// Each connector's connections that carried a call, in the order opened.
    pub(super) in_use: HashMap<Arc<str>, Vec<usize>>,
    by_id: HashMap<Arc<str>, usize>,
    covered: Option<Windows<Box<str>>>,
    /// What the connector's own listings made of each tool. Undeclared where they differ.
    listed: HashMap<ToolName, Access>,
    /// The tools that any listing called a write.
    listed_writes: HashSet<ToolName>,
    /// When the first log began, if every log is here from its first segment.
    pub(super) began: Option<i64>,
    /// For each connector, when the latest stretch ends, and whether the witness was still running then.
    ends: HashMap<Box<str>, (i64, bool)>,
}

/// One MCP session, all of whose calls come from one TrueForge session. A call with no id is one by itself.
#[derive(Debug)]
pub(super) struct LoggedConnection {
    pub connector: Arc<str>,
    /// When it was first seen.
    pub opened: i64,
    /// That was when its id was issued.
    pub is_issued: bool,
    pub arrivals: Vec<usize>,
    /// When it was opened, listed tools or carried a call. In order.
    pub signs: Vec<i64>,
    /// When one of its calls failed. In order.
    pub failures: Vec<i64>,
    /// When it got one of several pages of tools. In order.
    pub pages: Vec<i64>,
}

impl Witnessed {
    pub(super) fn connection_with(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    pub(super) fn serves(&self, connector: &str) -> bool {
        self.in_use.contains_key(connector)
    }

    /// Whether every call that was forwarded to the connector in this window is in the log.
    pub(super) fn covers(&self, connector: &str, window: Window) -> bool {
        self.covered.as_ref().is_some_and(|covered| covered.around(&connector.into(), window).is_some())
    }

    /// When the connector's log ends, if the witness was still running then.
    pub(super) fn breaks_off(&self, connector: &str) -> Option<i64> {
        self.ends.get(connector).and_then(|&(end, was_running)| was_running.then_some(end))
    }

    pub(super) fn listed_as(&self, tool: &ToolName) -> Option<Access> {
        self.listed.get(tool).copied()
    }

    pub(super) fn was_listed_as_write(&self, tool: &ToolName) -> bool {
        self.listed_writes.contains(tool)
    }

    /// Each log comes with the records of its segments, one version of each.
    pub fn new<'c>(logs: impl IntoIterator<Item = (&'c Chain, Vec<SegmentRecords>)>) -> Self {
        let (mut witnessed, mut covered, mut beginnings) = (Self::default(), Vec::new(), Vec::new());
        for (chain, mut segments) in logs {
            segments.sort_by_key(|segment| segment.number);
            let has_first = segments.first().is_some_and(|first| first.number == 1);
            beginnings.push(chain.covered.first().filter(|_| has_first).map(|first| first.from.as_millisecond()));
            for stretch in &chain.covered {
                let window = Window::new(stretch.from.as_millisecond(), stretch.until.as_millisecond());
                for served in &stretch.run.connectors {
                    witnessed.in_use.entry(served.name.as_str().into()).or_default();
                    covered.push((served.name.as_str().into(), window, 0));
                    let end = (window.end, stretch.end == CoverEnd::Open);
                    let latest = witnessed.ends.entry(served.name.as_str().into()).or_insert(end);
                    *latest = end.max(*latest);
                }
            }
            let first = witnessed.arrivals.len();
            witnessed.arrivals.reserve(segments.iter().map(|segment| segment.arrivals.len()).sum());
            segments.into_iter().for_each(|segment| witnessed.add(first, segment));
        }
        // `None` is the least, so one log without its start leaves the beginning unknown.
        witnessed.began = beginnings.into_iter().min().flatten();
        witnessed.covered = Some(Windows::new(covered.into_iter()));
        witnessed.index();
        witnessed
    }

    /// `first` is the first arrival of the log that the segment is from.
    fn add(&mut self, first: usize, segment: SegmentRecords) {
        segment.late_ends.into_iter().for_each(|end| end.add_to_call_in(&mut self.arrivals[first..]));
        let mut arrivals = segment.arrivals.into_iter();
        for (time, item) in segment.items {
            match item {
                SegmentItem::Issued { connector, id } => {
                    let connection = self.sign(&connector, Some(id), time);
                    self.connections[connection].is_issued = true;
                }
                SegmentItem::Listed { connector, id, tools, is_partial } => {
                    if id.is_some() {
                        let connection = self.sign(&connector, id, time);
                        self.connections[connection].pages.extend(is_partial.then_some(time));
                    }
                    for (name, access) in tools {
                        let tool = ToolName::on(&connector, &name);
                        self.listed_writes.extend((access == Access::Write).then(|| tool.clone()));
                        let known = self.listed.entry(tool).or_insert(access);
                        *known = if *known == access { access } else { Access::Undeclared };
                    }
                }
                SegmentItem::Call { id } => {
                    let Some(arrival) = arrivals.next() else { return };
                    let connection = self.sign(arrival.tool.server.as_deref().unwrap_or_default(), id, time);
                    self.connections[connection].arrivals.push(self.arrivals.len());
                    let number = self.arrivals.len().try_into().unwrap_or(u32::MAX);
                    self.arrivals.push(Arrival { connection, number, ..arrival });
                }
            }
        }
    }

    /// Notes that a connection was in use, and gives its number.
    fn sign(&mut self, connector: &str, id: Option<Arc<str>>, time: i64) -> usize {
        let next = self.connections.len();
        let number = id.map_or(next, |id| *self.by_id.entry(id).or_insert(next));
        if number == next {
            let connector =
                self.in_use.get_key_value(connector).map_or_else(|| connector.into(), |(name, _)| name.clone());
            let (arrivals, signs, failures, pages) = Default::default();
            self.connections.push(LoggedConnection {
                connector,
                opened: time,
                is_issued: false,
                arrivals,
                signs,
                failures,
                pages,
            });
        }
        self.connections[number].signs.push(time);
        number
    }

    fn index(&mut self) {
        for (number, connection) in self.connections.iter_mut().enumerate() {
            let arrivals = connection.arrivals.iter().map(|&arrival| &self.arrivals[arrival]);
            connection.failures = arrivals.filter(|arrival| arrival.failed).map(|arrival| arrival.time).collect();
            // The clock may have been set back between two runs.
            connection.failures.sort_unstable();
            connection.pages.sort_unstable();
            connection.signs.sort_unstable();
            if !connection.arrivals.is_empty() {
                self.in_use.entry(connection.connector.clone()).or_default().push(number);
            }
        }
        for numbers in self.in_use.values_mut() {
            numbers.sort_by_key(|&number| self.connections[number].opened);
        }
    }
}
