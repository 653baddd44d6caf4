//! The witness's account, indexed for holding sessions against it.

use std::fmt;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::clock::Window;
use super::content::{Answer, arguments_digest};
use super::matching::Windows;
use crate::bundle::Content;
use crate::bundle::witness::{self, CallResult, Ending, Logged, Position, Record, StateReading, ToolCall, ToolPage};
use crate::checks::Catalog;
use crate::checks::witness_log::{Chain, CoverEnd};
use crate::json::{Digest, Doc};
use crate::phrases::shortened;
use crate::policy::Access;
use crate::trail::{Cause, Fate, HiddenCall, Hints, Payload, SentCall, ToolName};

/// As much of a call's arguments as a timeline shows of one that left no event.
const EXCERPT_CHARS: usize = 200;

/// What one or more witnesses saw, from segments whose integrity and origin hold.
#[derive(Default)]
pub struct Witnessed {
    /// In the order logged.
    pub(super) arrivals: Vec<Arrival>,
    pub(super) connections: Vec<Connection>,
    /// Each connector's connections that carried a call, in the order opened.
    pub(super) in_use: HashMap<Arc<str>, Vec<usize>>,
    by_id: HashMap<Box<str>, usize>,
    covered: Option<Windows<Box<str>>>,
    /// What the connector's own listings made of each tool. Undeclared where they differ.
    listed: HashMap<ToolName, Access>,
    /// When the first log began, if every log is here from its first segment.
    pub(super) began: Option<i64>,
    /// For each connector, when the latest stretch ends, and whether the witness was still running then.
    ends: HashMap<Box<str>, (i64, bool)>,
}

/// One `tools/call` that came to the witness.
#[derive(Debug, Clone)]
pub struct Arrival {
    pub place: Place,
    /// Under the witness's name for the connector.
    pub tool: Arc<ToolName>,
    /// `None` if they were withheld.
    pub(super) arguments: Option<Digest>,
    pub excerpt: Option<Box<str>>,
    /// Its arguments and its answer, where a rule is to search them.
    payloads: Option<Box<[Payload; 2]>>,
    pub time: i64,
    pub(super) ended: Option<i64>,
    pub reach: Reach,
    pub(super) answer: Option<Answer>,
    /// It ended in a way that can make TrueForge connect anew, or its end was not seen.
    pub(super) failed: bool,
    pub(super) connection: usize,
    pub(super) before: Box<[StateReading]>,
    pub(super) after: Box<[StateReading]>,
}

impl Arrival {
    /// As a call of no known turn or cause.
    pub(super) fn as_hidden(&self, access: Access) -> HiddenCall {
        let [sent, returned] = self.payloads.as_deref().cloned().unwrap_or([Payload::NotKept, Payload::NotKept]);
        HiddenCall {
            tool: ToolName::clone(&self.tool),
            writes: (access != Access::Undeclared).then_some(access != Access::Read),
            cause: Cause::Unknown,
            turn: None,
            time: Timestamp::from_millisecond(self.time).ok(),
            earliest: None,
            standing: None,
            arguments: self.excerpt.clone(),
            fate: match self.reach {
                Reach::Forwarded => Fate::Ran,
                Reach::Declined => Fate::Unknown,
                Reach::Stopped => Fate::NeverArrived,
            },
            succeeded: self.answer.map(|answer| answer != Answer::Error),
            sent,
            returned,
            place: self.place.to_string(),
        }
    }
}

/// How far a call got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It was sent on to the MCP server, whatever came of that.
    Forwarded,
    /// The server answered that the client should ask again: with HTTP 404, or with a request for input.
    Declined,
    /// The witness refused it, or could not connect.
    Stopped,
}

/// Where a call is in a witness's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place(pub Position);

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, entry {}", witness::file_name(self.0.segment), self.0.entry)
    }
}

/// One MCP session, all of whose calls come from one TrueForge session. A call with no id is one by itself.
#[derive(Debug)]
pub(super) struct Connection {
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
}

/// What is kept of one segment while its seal is not yet checked.
#[derive(Default)]
pub struct SegmentRecords {
    items: Vec<(i64, Item)>,
    number: u32,
    tools: HashSet<Arc<ToolName>>,
    keeps_text: bool,
}

enum Item {
    Issued {
        connector: String,
        id: String,
    },
    Listed {
        connector: String,
        id: Option<String>,
        tools: Vec<(String, Access)>,
    },
    Call {
        id: Option<String>,
        arrival: Arrival,
    },
    End {
        call: Position,
        reach: Reach,
        answer: Option<Answer>,
        failed: bool,
        returned: Payload,
        after: Box<[StateReading]>,
    },
}

fn payload(content: &Content<String>) -> Payload {
    match content {
        Content::Present(text) => Payload::Text(text.as_str().into()),
        Content::Withheld => Payload::Withheld,
        Content::Absent => Payload::Empty,
    }
}

impl SegmentRecords {
    /// `keeps_text` keeps each call's arguments and answer whole, for a rule that searches them.
    pub fn new(keeps_text: bool) -> Self {
        Self { keeps_text, ..Self::default() }
    }

    pub fn push(&mut self, Logged { entry, at, record }: Logged) {
        let item = match record {
            Record::Opening(opening) => return self.number = opening.number,
            Record::Stop(_) => return,
            Record::Session(issued) => Item::Issued { connector: issued.server, id: issued.session },
            Record::Tools(page) => Item::listed(page),
            Record::Call(call) => self.call(entry, at, call),
            Record::Result(result) => Item::end(result, self.keeps_text),
        };
        self.items.push((at.as_millisecond(), item));
    }

    fn call(&mut self, entry: u32, at: Timestamp, call: ToolCall) -> Item {
        let tool = ToolName::on(&call.server, &call.tool);
        let returned = if call.refused.is_some() { Payload::Empty } else { Payload::NotKept };
        let payloads = self.keeps_text.then(|| Box::new([payload(&call.arguments), returned]));
        let sent = match call.arguments {
            Content::Present(text) => SentCall::on_the_wire(tool.clone(), text),
            Content::Absent => SentCall::on_the_wire(tool.clone(), "{}"),
            Content::Withheld => None,
        };
        let tool = self.tools.get(&tool).cloned().unwrap_or_else(|| Arc::new(tool));
        self.tools.insert(tool.clone());
        let is_refused = call.refused.is_some();
        let arrival = Arrival {
            place: Place(Position { segment: self.number, entry }),
            tool,
            arguments: sent.as_ref().map(arguments_digest),
            excerpt: sent.map(|sent| shortened(sent.arguments().raw(), EXCERPT_CHARS).into()),
            payloads,
            time: at.as_millisecond(),
            ended: None,
            reach: if is_refused { Reach::Stopped } else { Reach::Forwarded },
            answer: is_refused.then_some(Answer::Error),
            failed: !is_refused,
            connection: 0,
            before: call.before.into(),
            after: Box::default(),
        };
        Item::Call { id: call.session, arrival }
    }
}

impl Item {
    fn listed(page: ToolPage) -> Self {
        let read = |tools: Doc<'_>| {
            let named = tools.root().items().filter_map(|tool| Some((tool.text("name")?, tool)));
            named.map(|(name, tool)| (name.into_owned(), Catalog::annotated(Hints::read(tool)))).collect()
        };
        Self::Listed {
            connector: page.server,
            id: page.session,
            tools: Doc::parse(page.tools).map_or(Vec::new(), read),
        }
    }

    fn end(result: CallResult, keeps_text: bool) -> Self {
        let reach = match (result.ending, result.status) {
            (Ending::Unsent, _) => Reach::Stopped,
            (Ending::Unfinished, _) | (_, Some(404)) => Reach::Declined,
            _ => Reach::Forwarded,
        };
        let failed = !matches!(result.ending, Ending::Result | Ending::ToolError);
        let is_kept = keeps_text && !matches!(result.ending, Ending::Unreadable | Ending::Unknown);
        let returned = if is_kept { payload(&result.reply) } else { Payload::NotKept };
        Self::End {
            call: result.call,
            reach,
            answer: Answer::witnessed(&result),
            failed,
            returned,
            after: result.after.into(),
        }
    }
}

impl Witnessed {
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
            segments.into_iter().flat_map(|segment| segment.items).for_each(|item| witnessed.add(first, item));
        }
        // `None` is the least, so one log without its start leaves the beginning unknown.
        witnessed.began = beginnings.into_iter().min().flatten();
        witnessed.covered = Some(Windows::new(covered.into_iter()));
        witnessed.index();
        witnessed
    }

    /// `first` is the first arrival of the log that the item is from.
    fn add(&mut self, first: usize, (time, item): (i64, Item)) {
        match item {
            Item::Issued { connector, id } => {
                let connection = self.sign(&connector, Some(id), time);
                self.connections[connection].is_issued = true;
            }
            Item::Listed { connector, id, tools } => {
                id.into_iter().for_each(|id| _ = self.sign(&connector, Some(id), time));
                for (name, access) in tools {
                    let known = self.listed.entry(ToolName::on(&connector, &name)).or_insert(access);
                    *known = if *known == access { access } else { Access::Undeclared };
                }
            }
            Item::Call { id, arrival } => {
                let connection = self.sign(arrival.tool.server.as_deref().unwrap_or_default(), id, time);
                self.connections[connection].arrivals.push(self.arrivals.len());
                self.arrivals.push(Arrival { connection, ..arrival });
            }
            Item::End { call, reach, answer, failed, returned, after } => {
                if let Ok(index) = self.arrivals[first..].binary_search_by_key(&call, |arrival| arrival.place.0) {
                    let arrival = &mut self.arrivals[first + index];
                    (arrival.ended, arrival.reach, arrival.answer) = (Some(time), reach, answer);
                    (arrival.failed, arrival.after) = (failed, after);
                    if let Some([_, answer]) = arrival.payloads.as_deref_mut() {
                        *answer = returned;
                    }
                }
            }
        }
    }

    /// Notes that a connection was in use, and gives its number.
    fn sign(&mut self, connector: &str, id: Option<String>, time: i64) -> usize {
        let next = self.connections.len();
        let number = id.map_or(next, |id| *self.by_id.entry(id.into()).or_insert(next));
        if number == next {
            let connector =
                self.in_use.get_key_value(connector).map_or_else(|| connector.into(), |(name, _)| name.clone());
            let (arrivals, signs, failures) = Default::default();
            self.connections.push(Connection { connector, opened: time, is_issued: false, arrivals, signs, failures });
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
