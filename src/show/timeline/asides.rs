//! What a reader wants to know and no check needs, so that the trail leaves it out.

use foldhash::HashMap;

use super::usage::Usage;
use super::witness::SegmentRows;
use crate::bundle::{Content, Entry, EntryKind, Part};
use crate::json::Json;
use crate::trail::{ReplayedCall, ToolName, TurnStatus};

#[derive(Debug, Default)]
pub struct Asides {
    /// Each `turn` entry, with the turn's id.
    pub(super) turn_entries: Vec<(u32, String)>,
    /// By turn id.
    pub(super) usage: HashMap<String, Usage>,
    /// The name of each subagent, by its thread.
    pub(super) subagents: HashMap<String, String>,
    /// Why a call was denied, by the decision's entry, thread and call id.
    pub(super) reasons: HashMap<(u32, String, String), Content<String>>,
    /// The status that an entry gives a turn or a thread, with the reason or the error.
    pub(super) states: HashMap<u32, (String, Content<String>)>,
    /// The tool of each replayed call, by its entry.
    pub(super) replayed: HashMap<u32, ToolName>,
    /// Empty unless this is a segment of a witness's log.
    pub(super) witnessed: SegmentRows,
    /// The entries that the trail does not keep, with their kinds.
    pub(super) unkept: Vec<(u32, String)>,
}

impl Asides {
    pub fn add(&mut self, entry: &Entry<'_>) {
        let body = entry.body;
        match (entry.kind, entry.event_type()) {
            (Some(EntryKind::Witness(_)), _) if self.witnessed.add(entry) => {}
            (None | Some(EntryKind::Header | EntryKind::Witness(_)), _) => {
                self.unkept.push((entry.seq, entry.kind_name.to_owned()))
            }
            (Some(EntryKind::Turn), _) => {
                self.turn_entries.push((entry.seq, text(body, "id")));
                self.metrics(entry);
            }
            (Some(EntryKind::Call), _) => drop(self.replayed.insert(entry.seq, ReplayedCall::tool_in(body))),
            (_, "turn.done" | "turn.update") => {
                self.metrics(entry);
                self.state(entry);
            }
            (_, "thread.done") => self.state(entry),
            (_, "thread.created") => {
                let title = member(entry.part("/*"), "title").present().filter(|title| !title.is_empty());
                self.subagents.extend(title.map(|title| (text(body, "thread_id"), title)));
            }
            (_, "turn.created") => {
                let mut rest = entry.parts_in_list("/input/", "/approval/*");
                body.list("input").enumerate().for_each(|(index, item)| self.reason(entry, item, rest(index)));
            }
            (_, "user.tool_approval") => self.reason(entry, body, entry.part("/approval/*")),
            _ => {}
        }
    }

    /// The id of the turn that the latest event belongs to.
    fn current_turn(&self) -> &str {
        self.turn_entries.last().map_or("", |(_, id)| id)
    }

    fn metrics(&mut self, entry: &Entry<'_>) {
        let Some(rest) = entry.part("/state/*").present() else { return };
        let usage = self.usage.entry(self.current_turn().to_owned()).or_default();
        rest.with_value(|rest| {
            rest.get("metrics").map(|metrics| usage.restate(metrics, TurnStatus::named(&status(entry))))
        });
    }

    fn state(&mut self, entry: &Entry<'_>) {
        let status = status(entry);
        let why = match entry.body.pointer("/state/reason").and_then(Json::as_str) {
            Some(reason) => Content::Present(reason.into_owned()),
            None if status == "error" => member(entry.part("/state/*"), "message"),
            None => Content::Absent,
        };
        self.states.insert(entry.seq, (status, why));
    }

    fn reason(&mut self, entry: &Entry<'_>, decision: Json<'_>, rest: Content<Part<'_>>) {
        let reason = member(rest, "reason");
        if reason != Content::Absent {
            self.reasons.insert((entry.seq, text(decision, "thread_id"), text(decision, "tool_call_id")), reason);
        }
    }
}

fn text(object: Json<'_>, key: &str) -> String {
    object.text(key).unwrap_or_default().into_owned()
}

fn status(entry: &Entry<'_>) -> String {
    entry.body.get("state").map(|state| text(state, "status")).unwrap_or_default()
}

fn member(part: Content<Part<'_>>, key: &str) -> Content<String> {
    part.and_then(|part| part.with_value(|object| object.text(key).map(String::from))?)
}
