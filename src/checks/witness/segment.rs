//! Boiling one segment of a witness's log down to what the check needs, as its entries stream past.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::arrival::{Arrival, LogPlace, Reach};
use super::content::{StoredAnswer, value_digest};
use crate::bundle::Content;
use crate::bundle::witness::{
    CallResult, Ending, Logged, Position, Refusal, StateReading, ToolCall, ToolPage, WitnessRecord,
};
use crate::checks::Catalog;
use crate::json::Doc;
use crate::phrases::shortened;
use crate::policy::Access;
use crate::trail::{Hints, Payload, ToolName};

/// As much of a call's arguments as a timeline shows of one that left no event.
const EXCERPT_CHARS: usize = 200;

/// What is kept of one segment while its seal is not yet checked.
#[derive(Default)]
pub struct SegmentRecords {
    pub(super) number: u32,
    /// In the order logged, each with its time.
    pub(super) items: Vec<(i64, SegmentItem)>,
    /// One for each [`SegmentItem::Call`], with its end if that is in this segment.
    pub(super) arrivals: Vec<Arrival>,
    /// The ends of calls in earlier segments.
    pub(super) late_ends: Vec<CallEnd>,
    /// Many calls share each of these.
    tools: HashSet<Arc<ToolName>>,
    ids: HashSet<Arc<str>>,
    /// Each connector's latest list of tools. Every turn lists them again, and the same list adds nothing.
    last_listed: HashMap<String, String>,
    keeps_text: bool,
}

/// A use of a connector. `id` is that of its MCP session.
pub(super) enum SegmentItem {
    Issued { connector: Box<str>, id: Arc<str> },
    Listed { connector: Box<str>, id: Option<Arc<str>>, tools: Box<[(String, Access)]>, is_partial: bool },
    Call { id: Option<Arc<str>> },
}

/// What a call's end adds to its [`Arrival`].
pub(super) struct CallEnd {
    call: Position,
    time: i64,
    reach: Reach,
    answer: Option<StoredAnswer>,
    failed: bool,
    returned: Payload,
    after: Box<[StateReading]>,
}

impl SegmentRecords {
    /// `keeps_text` keeps each call's arguments and answer whole, for a rule that searches them.
    pub fn new(keeps_text: bool) -> Self {
        Self { keeps_text, ..Self::default() }
    }

    pub fn push(&mut self, Logged { entry, at, record }: Logged) {
        let time = at.as_millisecond();
        let item = match record {
            WitnessRecord::Opening(opening) => return self.number = opening.number,
            WitnessRecord::Stop(_) => return,
            WitnessRecord::Result(result) => return self.end(CallEnd::new(result, time, self.keeps_text)),
            WitnessRecord::Session(issued) => {
                SegmentItem::Issued { connector: issued.server.into(), id: self.id(&issued.session) }
            }
            WitnessRecord::Tools(page) => self.listed(page),
            WitnessRecord::Call(call) => self.call(entry, time, call),
        };
        self.items.push((time, item));
    }

    fn listed(&mut self, page: ToolPage) -> SegmentItem {
        let read = |tools: Doc<'_>| {
            let named = tools.root().items().filter_map(|tool| Some((tool.text("name")?, tool)));
            named.map(|(name, tool)| (name.into_owned(), Catalog::annotated(Hints::read(tool)))).collect()
        };
        let (connector, id) = (page.server.as_str().into(), page.session.map(|id| self.id(&id)));
        if self.last_listed.get(&page.server) == Some(&page.tools) {
            return SegmentItem::Listed { connector, id, tools: Box::default(), is_partial: page.partial };
        }
        let tools = Doc::parse(&page.tools).map(read).unwrap_or_default();
        self.last_listed.insert(page.server, page.tools);
        SegmentItem::Listed { connector, id, tools, is_partial: page.partial }
    }

    fn call(&mut self, entry: u32, time: i64, call: ToolCall) -> SegmentItem {
        let is_refused = call.refused.is_some();
        let returned = if is_refused { Payload::Empty } else { Payload::NotKept };
        let arguments = match &call.arguments {
            Content::Present(text) => Doc::parse(text).ok(),
            Content::Absent => Doc::parse("{}").ok(),
            Content::Withheld => None,
        };
        let arguments = arguments.as_ref().map(Doc::root);
        let tool = self.tool(ToolName::on(&call.server, &call.tool));
        self.arrivals.push(Arrival {
            place: LogPlace(Position { segment: self.number, entry }),
            tool,
            arguments: arguments.map(value_digest),
            excerpt: arguments.map(|arguments| shortened(arguments.raw(), EXCERPT_CHARS).into()),
            payloads: self.keeps_text.then(|| Box::new([payload(&call.arguments), returned])),
            time,
            ended: None,
            reach: if is_refused { Reach::Stopped } else { Reach::Forwarded },
            answer: is_refused.then_some(StoredAnswer::Error),
            // Every other refusal is a result, on which TrueForge does not connect anew.
            failed: matches!(call.refused, None | Some(Refusal::UnknownSession)),
            connection: 0,
            number: 0,
            before: call.before.into(),
            after: Box::default(),
        });
        SegmentItem::Call { id: call.session.map(|id| self.id(&id)) }
    }

    fn end(&mut self, end: CallEnd) {
        if end.call.segment < self.number {
            self.late_ends.push(end);
        } else {
            end.add_to_call_in(&mut self.arrivals);
        }
    }

    fn tool(&mut self, name: ToolName) -> Arc<ToolName> {
        self.tools.get(&name).cloned().unwrap_or_else(|| kept_in(&mut self.tools, name.into()))
    }

    fn id(&mut self, id: &str) -> Arc<str> {
        self.ids.get(id).cloned().unwrap_or_else(|| kept_in(&mut self.ids, id.into()))
    }
}

impl CallEnd {
    fn new(result: CallResult, time: i64, keeps_text: bool) -> Self {
        let reach = match (result.ending, result.status) {
            (Ending::Unsent, _) => Reach::Stopped,
            (Ending::Unfinished, _) | (_, Some(400 | 404)) => Reach::Declined,
            _ => Reach::Forwarded,
        };
        let is_kept = keeps_text && !matches!(result.ending, Ending::Unreadable | Ending::Unknown);
        Self {
            call: result.call,
            time,
            reach,
            answer: StoredAnswer::witnessed(&result),
            failed: !matches!(result.ending, Ending::Result | Ending::ToolError),
            returned: if is_kept { payload(&result.reply) } else { Payload::NotKept },
            after: result.after.into(),
        }
    }

    /// `arrivals` are of one log, in the order logged. The call is not among them if its segment is missing.
    pub(super) fn add_to_call_in(self, arrivals: &mut [Arrival]) {
        let Ok(index) = arrivals.binary_search_by_key(&self.call, |arrival| arrival.place.0) else { return };
        let arrival = &mut arrivals[index];
        (arrival.ended, arrival.reach, arrival.answer) = (Some(self.time), self.reach, self.answer);
        (arrival.failed, arrival.after) = (self.failed, self.after);
        if let Some([_, answer]) = arrival.payloads.as_deref_mut() {
            *answer = self.returned;
        }
    }
}

fn kept_in<T: Eq + std::hash::Hash + ?Sized>(known: &mut HashSet<Arc<T>>, new: Arc<T>) -> Arc<T> {
    known.insert(new.clone());
    new
}

fn payload(content: &Content<String>) -> Payload {
    match content {
        Content::Present(text) => Payload::Text(text.as_str().into()),
        Content::Withheld => Payload::Withheld,
        Content::Absent => Payload::Empty,
    }
}
