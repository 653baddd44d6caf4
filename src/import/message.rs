//! Putting a streamed `model.message` together from its deltas, by the rules of the SDK's
//! `mergeEventDelta`. Text is joined as it was spelt, so a surrogate pair split over two deltas heals.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::event::has_substance;
use super::repeats::fingerprint;
use super::spelling::separate;
use crate::json::{Doc, Json, Kind};

/// Calls in one streamed message. Any more count as missing.
const MOST_CALLS: usize = 10_000;

/// A string that deltas add to. Both halves are as spelt, without quotes.
#[derive(Debug, Default)]
struct StreamedText {
    /// What the opening message held. Some streams give the whole text there, and then again in deltas.
    announced: String,
    streamed: String,
}

impl StreamedText {
    fn whole(&self) -> Cow<'_, str> {
        let Self { announced, streamed } = self;
        if announced.starts_with(streamed) {
            announced.into()
        } else if streamed.starts_with(announced) || self.two_values().is_some() {
            streamed.into()
        } else {
            format!("{announced}{streamed}").into()
        }
    }

    /// The fingerprints of both halves, if each is a whole JSON object.
    fn two_values(&self) -> Option<(u64, u64)> {
        let of_object = |text: &str| text.trim_start().starts_with('{').then(|| value_spelt(text)).flatten();
        Some((of_object(&self.announced)?, of_object(&self.streamed)?))
    }
}

/// The fingerprint of the JSON value that a string holds, if it holds one.
fn value_spelt(spelling: &str) -> Option<u64> {
    let string = Doc::parse(format!("\"{spelling}\"")).ok()?;
    Some(fingerprint(Doc::parse(string.root().as_str()?).ok()?.root(), None))
}

/// An object's members, by the spelling of their keys.
#[derive(Debug, Default)]
struct StreamedMembers {
    /// The JSON text of each.
    values: BTreeMap<String, String>,
    /// These take the place of a value with the same key.
    texts: BTreeMap<String, StreamedText>,
}

impl StreamedMembers {
    fn set(&mut self, key: &str, value: Json<'_>) {
        if !value.is_null() || !self.values.contains_key(key) {
            self.values.insert(key.to_owned(), value.raw().to_owned());
        }
    }

    fn append(&mut self, key: &str, piece: Json<'_>) {
        let Some(spelling) = piece.spelling() else { return self.set(key, piece) };
        if let Some(text) = self.texts.get_mut(key) {
            return text.streamed.push_str(spelling);
        }
        let announced = self.values.get(key).and_then(|value| value.strip_prefix('"')?.strip_suffix('"'));
        let text = StreamedText { announced: announced.unwrap_or_default().to_owned(), streamed: spelling.to_owned() };
        self.texts.insert(key.to_owned(), text);
    }

    /// Writes all but the closing brace.
    fn open(&self, out: &mut String) {
        out.push('{');
        for (key, value) in self.values.iter().filter(|(key, _)| !self.texts.contains_key(*key)) {
            separate(out);
            out.extend(["\"", key, "\":", value]);
        }
        for (key, text) in &self.texts {
            separate(out);
            out.extend(["\"", key, "\":\"", &text.whole(), "\""]);
        }
    }
}

fn spelt(object: Json<'_>) -> impl Iterator<Item = (&str, Json<'_>)> {
    object.pairs().map(|(key, value)| (key.spelling().unwrap_or_default(), value))
}

#[derive(Debug, Default)]
struct StreamedCall {
    members: StreamedMembers,
    function: StreamedMembers,
}

impl StreamedCall {
    fn id(&self) -> Option<&str> {
        self.members.values.get("id").map(String::as_str)
    }

    /// `streamed` is false for a call in the opening message.
    fn merge(&mut self, piece: Json<'_>, streamed: bool) {
        for (key, value) in spelt(piece) {
            match key {
                "index" => {}
                "function" => spelt(value).for_each(|(key, value)| match key {
                    "arguments" if streamed => self.function.append(key, value),
                    _ => self.function.set(key, value),
                }),
                _ => self.members.set(key, value),
            }
        }
    }
}

/// One message that is being streamed. Events are given in the wire's spelling.
#[derive(Debug, Default)]
pub struct StreamedMessage {
    members: StreamedMembers,
    calls: Vec<StreamedCall>,
}

impl StreamedMessage {
    /// From the `model.message` that announces it.
    pub fn start(stub: Json<'_>) -> Self {
        let mut message = Self::default();
        for (key, value) in spelt(stub).filter(|(key, _)| *key != "tool_calls") {
            message.members.set(key, value);
        }
        for whole in stub.list("tool_calls") {
            let mut call = StreamedCall::default();
            call.merge(whole, false);
            message.calls.push(call);
        }
        message.members.values.insert("type".to_owned(), r#""model.message""#.to_owned());
        message
    }

    /// False if the delta shows that an earlier one is missing.
    pub fn merge(&mut self, delta: Json<'_>) -> bool {
        let mut whole = true;
        for (key, value) in spelt(delta) {
            match key {
                "type" | "id" | "thread_id" => {}
                "created_at" if self.members.values.contains_key(key) => {}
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
            call.merge(piece, true);
            return same;
        }
        let starts = id.is_some() && next < MOST_CALLS;
        if starts {
            let mut call = StreamedCall::default();
            call.merge(piece, true);
            self.calls.push(call);
        }
        starts && index == Some(next)
    }

    /// Whether some call's arguments are not JSON, as a lost or a repeated delta would leave them.
    pub(super) fn has_garbled_call(&self) -> bool {
        let is_garbled = |StreamedCall { function, .. }: &StreamedCall| {
            let Some(arguments) = function.texts.get("arguments").map(StreamedText::whole) else { return false };
            // Only the arguments say which tool a `call_tool` goes to.
            let may_be_empty = function.values.get("name").is_none_or(|name| name != r#""call_tool""#);
            if arguments.is_empty() { !may_be_empty } else { value_spelt(&arguments).is_none() }
        };
        let ran_out = self.members.values.get("finish_reason").is_some_and(|reason| reason == r#""length""#);
        !ran_out && self.calls.iter().any(is_garbled)
    }

    /// Whether the opening message and the deltas give one call different arguments.
    pub(super) fn contradicts_itself(&self) -> bool {
        let arguments = self.calls.iter().filter_map(|call| call.function.texts.get("arguments"));
        arguments.filter_map(StreamedText::two_values).any(|(announced, streamed)| announced != streamed)
    }

    /// About how much memory it takes beyond its text.
    pub(super) fn overhead(&self) -> usize {
        128 * self.members.values.len() + 2048 * self.calls.len()
    }

    /// Whether the last delta has come.
    pub fn is_finished(&self) -> bool {
        ["finish_reason", "usage"].iter().any(|key| self.members.values.get(*key).is_some_and(|value| value != "null"))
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
            let last: HashMap<_, _> = self.calls.iter().map(StreamedCall::id).zip(0..).collect();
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
