//! Putting a streamed `model.message` together from its deltas, by the rules of the SDK's
//! `mergeEventDelta`. Text is joined as it was spelt, so a surrogate pair split over two deltas heals.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::event::has_substance;
use super::spelling::separate;
use crate::json::{Json, Kind};

/// Calls in one streamed message. Any more count as missing.
const MOST_CALLS: usize = 10_000;

/// The JSON text of each member, by the spelling of its key.
#[derive(Debug, Default)]
struct Members(BTreeMap<String, String>);

impl Members {
    fn set(&mut self, key: &str, value: Json<'_>) {
        if !value.is_null() || !self.0.contains_key(key) {
            self.0.insert(key.to_owned(), value.raw().to_owned());
        }
    }

    fn append(&mut self, key: &str, piece: Json<'_>) {
        match (self.0.get_mut(key).filter(|text| text.starts_with('"')), piece.spelling()) {
            (Some(text), Some(piece)) => {
                text.pop();
                text.extend([piece, "\""]);
            }
            _ => self.set(key, piece),
        }
    }

    /// Writes all but the closing brace.
    fn open(&self, out: &mut String) {
        out.push('{');
        for (key, value) in &self.0 {
            separate(out);
            out.extend(["\"", key, "\":", value]);
        }
    }
}

fn spelt(object: Json<'_>) -> impl Iterator<Item = (&str, Json<'_>)> {
    object.pairs().map(|(key, value)| (key.spelling().unwrap_or_default(), value))
}

#[derive(Debug, Default)]
struct Call {
    members: Members,
    function: Members,
}

impl Call {
    fn id(&self) -> Option<&str> {
        self.members.0.get("id").map(String::as_str)
    }

    fn merge(&mut self, piece: Json<'_>) {
        for (key, value) in spelt(piece) {
            match key {
                "index" => {}
                "function" => spelt(value).for_each(|(key, value)| match key {
                    "arguments" => self.function.append(key, value),
                    _ => self.function.set(key, value),
                }),
                _ => self.members.set(key, value),
            }
        }
    }
}

/// One message that is being streamed. Events are given in the wire's spelling.
#[derive(Debug, Default)]
pub struct Message {
    members: Members,
    calls: Vec<Call>,
}

impl Message {
    /// From the `model.message` that announces it.
    pub fn start(stub: Json<'_>) -> Self {
        let mut message = Self::default();
        for (key, value) in spelt(stub).filter(|(key, _)| *key != "tool_calls") {
            message.members.set(key, value);
        }
        for whole in stub.list("tool_calls") {
            let mut call = Call::default();
            call.merge(whole);
            message.calls.push(call);
        }
        message.members.0.insert("type".to_owned(), r#""model.message""#.to_owned());
        message
    }

    /// False if the delta shows that an earlier one is missing.
    pub fn merge(&mut self, delta: Json<'_>) -> bool {
        let mut whole = true;
        for (key, value) in spelt(delta) {
            match key {
                "type" | "id" | "thread_id" => {}
                "created_at" if self.members.0.contains_key(key) => {}
                "content" | "reasoning_content" if has_substance(value) => self.members.append(key, value),
                "content" | "reasoning_content" => {}
                "tool_calls" => {
                    whole &= matches!(value.kind(), Kind::Array | Kind::Null);
                    value.items().for_each(|piece| whole &= self.merge_call(piece));
                }
                _ => self.members.set(key, value),
            }
        }
        whole
    }

    fn merge_call(&mut self, piece: Json<'_>) -> bool {
        let index = piece.get("index").and_then(Json::as_u64).and_then(|index| usize::try_from(index).ok());
        let next = self.calls.len();
        let id = piece.get("id").filter(|id| has_substance(*id));
        if let Some(call) = index.and_then(|index| self.calls.get_mut(index)) {
            // Another call in this one's place would hide it.
            let same = id.zip(call.id()).is_none_or(|(id, own)| id.raw() == own);
            call.merge(piece);
            return same;
        }
        let starts = id.is_some() && next < MOST_CALLS;
        if starts {
            let mut call = Call::default();
            call.merge(piece);
            self.calls.push(call);
        }
        starts && index == Some(next)
    }

    /// About how much memory it takes beyond its text.
    pub(super) fn overhead(&self) -> usize {
        128 * self.members.0.len() + 2048 * self.calls.len()
    }

    /// Whether the last delta has come.
    pub fn is_finished(&self) -> bool {
        ["finish_reason", "usage"].iter().any(|key| self.members.0.get(*key).is_some_and(|value| value != "null"))
    }

    /// The message as the server stores it, but for its time, and with any reasoning text.
    pub fn json(&self) -> String {
        self.json_with_calls_at("tool_calls")
    }

    pub(super) fn json_with_calls_at(&self, key: &str) -> String {
        let mut out = String::new();
        self.members.open(&mut out);
        if !self.calls.is_empty() {
            out.extend([",\"", key, "\":["]);
            // Of the calls that share an id, TrueForge keeps, gates and runs only the last.
            let last: HashMap<_, _> = self.calls.iter().map(Call::id).zip(0..).collect();
            for (call, _) in self.calls.iter().zip(0..).filter(|(call, index)| last.get(&call.id()) == Some(index)) {
                separate(&mut out);
                call.members.open(&mut out);
                separate(&mut out);
                out.push_str("\"function\":");
                call.function.open(&mut out);
                out.push_str("}}");
            }
            out.push(']');
        }
        out + "}"
    }
}
