//! The events as the format's rules speak of them: by position, whatever their turns and times.

use std::borrow::Cow;

use super::parts::is_record;
use crate::json::{Doc, Json};
use crate::receipts::shape::{all_differ, is_small, says, sole};

pub struct ReceiptEvents<'a>(Vec<ReceiptEvent<'a>>);

#[derive(Clone, Copy)]
pub struct ReceiptEvent<'a> {
    pub at: u32,
    pub json: Json<'a>,
}

/// An item of a message's `tool_calls`.
#[derive(Clone, Copy)]
pub struct ReceiptCall<'a> {
    pub message: ReceiptEvent<'a>,
    pub json: Json<'a>,
}

pub fn on_root(value: Json<'_>) -> bool {
    says(value, "/thread_id", "main")
}

/// The record that a string holds as JSON. One with a repeated key could be read in two ways.
fn record_in(text: Option<Json<'_>>) -> Option<Doc<'_>> {
    Doc::parse(text?.as_str()?)
        .ok()
        .filter(|doc| is_record(doc.root()) && is_small(doc.root()) && !doc.root().holds_repeated_key())
}

impl<'a> ReceiptEvents<'a> {
    pub fn new(events: impl Iterator<Item = Json<'a>>) -> Self {
        Self((0..).zip(events).map(|(at, json)| ReceiptEvent { at, json }).collect())
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = ReceiptEvent<'a>> + Clone {
        self.0.iter().copied()
    }

    pub fn of_type(&self, event_type: &'static str) -> impl DoubleEndedIterator<Item = ReceiptEvent<'a>> + Clone {
        self.all().filter(move |event| event.is(event_type))
    }

    /// The turns' ids, in order. The format asks only that an event name one of the listed turns,
    /// so they may not tell the turns apart.
    pub fn turn_ids(&self) -> Option<Vec<String>> {
        let ids = self.of_type("turn.created").map(|event| event.json.text("turn_id").map(String::from));
        ids.collect::<Option<Vec<_>>>().filter(|ids| all_differ(ids))
    }

    pub fn calls(&self) -> impl Iterator<Item = ReceiptCall<'a>> + Clone {
        self.of_type("model.message")
            .flat_map(|message| message.json.list("tool_calls").map(move |json| ReceiptCall { message, json }))
    }

    pub fn calls_to(&self, name: &'static str) -> impl Iterator<Item = ReceiptCall<'a>> + Clone {
        self.calls().filter(move |call| call.name() == name)
    }

    /// The call's response, if it has exactly one and that is on the root thread.
    pub fn response_to(&self, call: ReceiptCall<'a>) -> Option<ReceiptEvent<'a>> {
        let id = call.json.text("id")?;
        sole(self.of_type("tool.response").filter(|response| says(response.json, "/tool_call_id", &id)))
            .filter(|response| on_root(response.json))
    }

    /// What people sent of this type, each with the event that began its turn.
    pub fn inputs(&self, item_type: &'static str) -> impl Iterator<Item = (ReceiptEvent<'a>, Json<'a>)> {
        self.of_type("turn.created")
            .flat_map(|turn| turn.json.list("input").map(move |item| (turn, item)))
            .filter(move |(_, item)| says(*item, "/type", item_type))
    }
}

impl<'a> ReceiptEvent<'a> {
    pub fn is(self, event_type: &str) -> bool {
        self.json.get("type").is_some_and(|own| own.is(event_type))
    }

    /// A response's content, parsed.
    pub fn body(self) -> Option<Doc<'a>> {
        record_in(self.json.get("content"))
    }

    /// What a message showed to the person.
    pub fn shown(self) -> String {
        let part = |part: Json<'a>| part.text("text").or_else(|| part.text("refusal"));
        let content = self
            .json
            .text("content")
            .unwrap_or_else(|| self.json.list("content").filter_map(part).map(String::from).collect());
        let texts = [content, self.json.text("refusal").unwrap_or_default()];
        texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

impl<'a> ReceiptCall<'a> {
    pub fn name(self) -> Cow<'a, str> {
        self.json.pointer("/function/name").and_then(Json::as_str).unwrap_or_default()
    }

    pub fn arguments(self) -> Option<Doc<'a>> {
        record_in(self.json.pointer("/function/arguments"))
    }

    pub fn is_system(self, name: &str) -> bool {
        says(self.json, "/tool_info/type", "truefoundry-system") && says(self.json, "/tool_info/name", name)
    }

    /// Whether `value` has this call's id at `pointer`.
    pub fn is_named_by(self, value: Json<'_>, pointer: &str) -> bool {
        self.json.text("id").is_some_and(|id| says(value, pointer, &id))
    }

    /// Whether an item of a pause's `tool_calls` names this call and its message.
    pub fn waits_in(self, item: Json<'_>) -> bool {
        self.is_named_by(item, "/id")
            && self.message.json.text("id").is_some_and(|id| says(item, "/source_event_id", &id))
    }
}
