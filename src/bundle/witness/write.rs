//! From typed records to entries.

use std::fmt::{Display, Write as _};

use jiff::Timestamp;

use super::record::{CallResult, Opening, StateReading, ToolCall, WitnessRecord};
use crate::bundle::{Content, Draft, EntryKind, WitnessKind};
use crate::error::{Context, Result};
use crate::json::{self, Doc};

impl WitnessRecord {
    /// Its entry. Fails if content that should be JSON text is not.
    pub fn draft(&self, at: Timestamp) -> Result<Draft> {
        let mut value = Object::new();
        let kind = match self {
            Self::Opening(opening) => {
                value.opening(opening);
                WitnessKind::Segment
            }
            Self::Session(issued) => {
                value.text("server", &issued.server).text("session", &issued.session);
                WitnessKind::Session
            }
            Self::Tools(page) => {
                value.mark("partial", page.partial).text("server", &page.server);
                value.some_text("session", page.session.as_deref()).json("tools", &page.tools);
                WitnessKind::Tools
            }
            Self::Call(call) => {
                value.call(call);
                WitnessKind::Call
            }
            Self::Result(result) => {
                value.result(result);
                WitnessKind::Result
            }
            Self::Stop(stop) => {
                value.json("killed", stop.killed).time("until", stop.until);
                WitnessKind::Stop
            }
        };
        let value = Doc::parse(value.end()).context("cannot write an entry")?;
        Ok(Draft::new(EntryKind::Witness(kind), value.root(), Some(at)))
    }
}

/// A JSON object in the making. `serde_json` would refuse or change some of the JSON text that goes into it.
struct Object(String);

impl Object {
    fn new() -> Self {
        let mut text = String::with_capacity(384);
        text.push('{');
        Self(text)
    }

    fn end(&mut self) -> String {
        self.0.push('}');
        std::mem::take(&mut self.0)
    }

    fn json(&mut self, key: &str, value: impl Display) -> &mut Self {
        self.0.extend([if self.0.len() > 1 { ",\"" } else { "\"" }, key, "\":"]);
        // Writing to a string cannot fail.
        let _ = write!(self.0, "{value}");
        self
    }

    fn some_json(&mut self, key: &str, value: Option<impl Display>) -> &mut Self {
        value.into_iter().fold(self, |object, value| object.json(key, value))
    }

    fn text(&mut self, key: &str, text: &str) -> &mut Self {
        json::write_string(&mut self.json(key, "").0, text);
        self
    }

    fn some_text(&mut self, key: &str, text: Option<&str>) -> &mut Self {
        text.into_iter().fold(self, |object, text| object.text(key, text))
    }

    /// A flag that is left out unless it is set.
    fn mark(&mut self, key: &str, is_set: bool) -> &mut Self {
        self.some_json(key, is_set.then_some(true))
    }

    fn time(&mut self, key: &str, time: Timestamp) -> &mut Self {
        self.json(key, format_args!("\"{time:.3}\""))
    }

    /// A list that is left out if it is empty.
    fn list<T>(&mut self, key: &str, items: &[T], write: impl Fn(&T) -> String) -> &mut Self {
        let list = || format!("[{}]", items.iter().map(write).collect::<Vec<_>>().join(","));
        self.some_json(key, (!items.is_empty()).then(list))
    }

    fn opening(&mut self, opening: &Opening) {
        self.list("connectors", &opening.run.connectors, |served| {
            let mut object = Self::new();
            object.mark("holds_credential", served.holds_credential).text("name", &served.name);
            object.some_text("upstream", present(&served.upstream)).end()
        });
        self.mark("enforce", opening.run.enforce).text("log", &opening.log).json("number", opening.number);
        self.some_text("previous", opening.previous.map(|head| head.to_string()).as_deref());
        self.time("started", opening.run.started);
    }

    fn call(&mut self, call: &ToolCall) {
        let allow = call.allow.as_ref().map(|allow| {
            let mut object = Self::new();
            object.text("call", &allow.call).text("event", &allow.event).text("session", &allow.session);
            object.mark("standing", allow.standing).end()
        });
        self.some_json("allow", allow).some_json("arguments", present(&call.arguments));
        self.list("before", &call.before, reading).some_json("params", present(&call.params));
        self.some_text("refused", call.refused.map(|why| why.name())).text("server", &call.server);
        self.some_text("session", call.session.as_deref()).text("tool", &call.tool).json("write", call.write);
    }

    fn result(&mut self, result: &CallResult) {
        self.list("after", &result.after, reading);
        self.json("call", format_args!(r#"{{"entry":{},"segment":{}}}"#, result.call.entry, result.call.segment));
        self.text("ending", result.ending.name()).some_json("reply", present(&result.reply));
        self.some_json("status", result.status);
    }
}

fn reading(reading: &StateReading) -> String {
    let sha256 = reading.sha256.present().map(|digest| digest.to_string());
    let mut object = Object::new();
    object.some_text("content", present(&reading.content)).time("ended", reading.ended).text("name", &reading.name);
    object.some_text("sha256", sha256.as_deref()).time("started", reading.started).end()
}

fn present(content: &Content<String>) -> Option<&str> {
    match content {
        Content::Present(text) => Some(text),
        Content::Withheld | Content::Absent => None,
    }
}
