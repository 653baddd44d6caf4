//! The few facts that the approval check needs from inside parts. They are copied into the skeleton
//! so that the parts can be withheld, and every reader checks them against the parts it has.

use std::borrow::Cow;

use super::entry::{Content, Entry};
use crate::json::{self, Doc, Json, Kind, Problem};

/// The form of a `tool.response`. Any tool can return any text, so this alone proves nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    Result,
    Error,
    /// It reads as TrueForge's answer to a denied call.
    Denial,
}

impl Reply {
    fn of(content: &str) -> Self {
        const DENIED: &str = "User denied tool call";
        const BEFORE_DENIED: [&str; 3] = [r#"{"error":[{"type":"text","text":"{\"error\":\""#, r#"{"error":""#, ""];
        if BEFORE_DENIED.iter().filter_map(|start| content.strip_prefix(start)).any(|rest| rest.starts_with(DENIED)) {
            Self::Denial
        } else if content.starts_with(r#"{"error":"#) {
            Self::Error
        } else {
            Self::Result
        }
    }

    /// Reads the start of a string without unescaping megabytes of result.
    fn of_literal(content: Json<'_>) -> Self {
        let plainly_a_result =
            |spelling: &str| !spelling.starts_with(r#"{\"error\":"#) && !spelling.starts_with("User");
        if content.is_canonical() && content.spelling().is_none_or(plainly_a_result) {
            return Self::Result;
        }
        content.as_str().map_or(Self::Result, |text| Self::of(&text))
    }

    fn derived(self) -> Option<&'static str> {
        match self {
            Self::Result => None,
            Self::Error => Some(r#"{"reply":"error"}"#),
            Self::Denial => Some(r#"{"reply":"denial"}"#),
        }
    }

    /// What a `tool.response` entry says of itself.
    pub fn stated(entry: &Entry<'_>) -> Self {
        let stated = entry.derived.map(Json::raw);
        [Self::Error, Self::Denial].into_iter().find(|reply| reply.derived() == stated).unwrap_or(Self::Result)
    }
}

/// What a tool call's arguments say about where it goes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Target<'a> {
    /// TrueForge cannot dispatch a call with these arguments.
    pub malformed: bool,
    /// For the system tool `call_tool`: the connector and the tool really called.
    pub inner: Option<(Cow<'a, str>, Cow<'a, str>)>,
}

impl<'a> Target<'a> {
    fn is_wrapper(call: Json<'_>) -> bool {
        call.get("tool_info").is_some_and(|info| {
            info.get("name").is_some_and(|name| name.is("call_tool"))
                && info.get("type").is_some_and(|kind| kind.is("truefoundry-system"))
        })
    }

    fn of(call: Json<'_>, arguments: Option<Cow<'_, str>>) -> Self {
        let Some(arguments) = arguments else { return Self::default() };
        let parsed = match Doc::parse(if arguments.is_empty() { "{}" } else { &arguments }) {
            Ok(parsed) => parsed,
            // Arguments that are only past our limits may well have run.
            Err(error) => return Self { malformed: error.problem == Problem::Grammar, inner: None },
        };
        if !Self::is_wrapper(call) {
            return Self::default();
        }
        let name = |key| parsed.root().text(key).map(|name| Cow::Owned(name.into_owned()));
        let inner = name("mcp_server").zip(name("tool_name"));
        let bad_input = parsed.root().get("input").is_some_and(|input| input.kind() != Kind::Object);
        Self { malformed: inner.is_none() || bad_input, inner }
    }

    fn read(stated: Json<'a>) -> Self {
        let malformed = stated.get("malformed").and_then(Json::as_bool) == Some(true);
        Self { malformed, inner: stated.text("server").zip(stated.text("tool")) }
    }

    fn write(&self, out: &mut String) {
        out.push('{');
        if self.malformed {
            out.push_str(if self.inner.is_some() { r#""malformed":true,"# } else { r#""malformed":true"# });
        }
        if let Some((server, tool)) = &self.inner {
            out.push_str(r#""server":"#);
            json::write_string(out, server);
            out.push_str(r#","tool":"#);
            json::write_string(out, tool);
        }
        out.push('}');
    }

    /// Each call of a `model.message` entry, with what the entry says of it.
    pub fn stated(entry: &Entry<'a>) -> impl Iterator<Item = (Json<'a>, Self)> + use<'a> {
        let mut stated = entry.derived.into_iter().flat_map(|derived| derived.list("calls"));
        entry.body.list("tool_calls").map(move |call| (call, stated.next().map(Self::read).unwrap_or_default()))
    }
}

/// The `derived` member of a whole event's entry.
pub(super) fn derive(event: Json<'_>) -> Option<Cow<'static, str>> {
    match event.get("type").filter(|_| !event.repeats_key())?.as_str()?.as_ref() {
        "tool.response" => Reply::of_literal(event.get("content")?).derived().map(Cow::Borrowed),
        "model.message" => {
            let target = |call: Json<'_>| {
                // An object that repeats a key is kept whole as a part, so nothing is derived from it.
                let readable = |key| call.get(key).filter(|inner| !call.repeats_key() && !inner.repeats_key());
                let arguments =
                    readable("tool_info").and(readable("function")).and_then(|function| function.text("arguments"));
                Target::of(call, arguments)
            };
            let targets: Vec<_> = event.list("tool_calls").map(target).collect();
            targets.iter().any(|target| *target != Target::default()).then(|| Cow::Owned(spell(&targets)))
        }
        _ => None,
    }
}

fn spell(targets: &[Target<'_>]) -> String {
    let mut out = String::from(r#"{"calls":["#);
    for (index, target) in targets.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        target.write(&mut out);
    }
    out + "]}"
}

/// Whether an event's `derived` member is well formed and agrees with the parts that are present.
pub(super) fn agrees(entry: &Entry<'_>) -> bool {
    match entry.event_type() {
        "tool.response" => {
            let stated = Reply::stated(entry);
            let found = match entry.part("/content") {
                Content::Present(content) => content.with_value(Reply::of_literal),
                Content::Withheld => Some(stated),
                Content::Absent => Some(Reply::Result),
            };
            found == Some(stated) && stated.derived() == entry.derived.map(Json::raw)
        }
        "model.message" => {
            let mut arguments = entry.parts_in_list("/tool_calls/", "/function/arguments");
            let all_agree = Target::stated(entry).enumerate().all(|(index, (call, stated))| {
                let part = arguments(index);
                // Saying nothing of a direct call can excuse nothing, so its arguments need no parsing.
                if !Target::is_wrapper(call) && stated == Target::default() {
                    return true;
                }
                match part {
                    Content::Present(part) => stated == Target::of(call, part.text()),
                    Content::Withheld => stated.inner.is_none() || Target::is_wrapper(call),
                    Content::Absent => stated == Target::default(),
                }
            });
            let well_formed = |derived: Json<'_>| {
                derived.raw() == spell(&Target::stated(entry).map(|(_, stated)| stated).collect::<Vec<_>>())
            };
            all_agree && entry.derived.is_none_or(well_formed)
        }
        _ => entry.derived.is_none(),
    }
}
