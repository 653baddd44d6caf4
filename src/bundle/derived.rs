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

/// Why TrueForge says that it never sent a call. Any tool can say the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unsent {
    NoConnector,
    /// The connector wants the user to sign in first.
    SignIn,
}

/// Each form that a response can have, with its `derived` member.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ReplyForm {
    reply: Reply,
    unsent: Option<Unsent>,
    derived: Option<&'static str>,
}

const RESULT: ReplyForm = ReplyForm { reply: Reply::Result, unsent: None, derived: None };
const ERROR: ReplyForm = ReplyForm { reply: Reply::Error, unsent: None, derived: Some(r#"{"reply":"error"}"#) };
const DENIAL: ReplyForm = ReplyForm { reply: Reply::Denial, unsent: None, derived: Some(r#"{"reply":"denial"}"#) };
const NO_CONNECTOR: ReplyForm =
    ReplyForm { reply: Reply::Error, unsent: Some(Unsent::NoConnector), derived: Some(r#"{"reply":"no-connector"}"#) };
const SIGN_IN: ReplyForm =
    ReplyForm { reply: Reply::Error, unsent: Some(Unsent::SignIn), derived: Some(r#"{"reply":"sign-in"}"#) };

impl Reply {
    /// What a `tool.response` entry says of itself.
    pub fn stated(entry: &Entry<'_>) -> Self {
        stated_form(entry).reply
    }
}

impl Unsent {
    /// What a `tool.response` entry says of itself.
    pub fn stated(entry: &Entry<'_>) -> Option<Self> {
        stated_form(entry).unsent
    }
}

fn stated_form(entry: &Entry<'_>) -> ReplyForm {
    let stated = entry.derived.map(Json::raw);
    [ERROR, DENIAL, NO_CONNECTOR, SIGN_IN].into_iter().find(|form| form.derived == stated).unwrap_or(RESULT)
}

fn form_of(content: Json<'_>) -> ReplyForm {
    // Most results show in their first bytes that they are just that, and need no unescaping.
    let may_be_more = |spelling: &str| {
        [r#"{\"error\":"#, "User", "Waiting", "Content"].iter().any(|start| spelling.starts_with(start))
    };
    let worth_reading = !content.is_canonical() || content.spelling().is_some_and(may_be_more);
    worth_reading.then(|| content.as_str()).flatten().map_or(RESULT, |text| form_of_text(&text))
}

fn form_of_text(content: &str) -> ReplyForm {
    // A long reply, even a denial with a long reason, is stored as a notice and a preview.
    let preview = content.strip_prefix("Content too ").and_then(|notice| notice.split_once(" chars):\n"));
    let content = preview.map_or(content, |(_, preview)| preview);
    let wrappers = [r#"{"error":[{"type":"text","text":"{\"error\":\""#, r#"{"error":""#];
    let message = wrappers.iter().find_map(|wrapper| content.strip_prefix(wrapper));
    match message {
        _ if message.unwrap_or(content).starts_with("User denied tool call") => DENIAL,
        Some(message) if message.starts_with("MCP server '") => NO_CONNECTOR,
        _ if content.starts_with("Waiting for user to authenticate") => SIGN_IN,
        _ if content.strip_prefix(r#"{"error":"#).is_some_and(|error| error.starts_with(['[', '"', '{'])) => ERROR,
        _ => RESULT,
    }
}

/// What a tool call's arguments say about where it goes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CallTarget<'a> {
    /// TrueForge cannot dispatch a call with these arguments.
    pub malformed: bool,
    /// For the system tool `call_tool`: the connector and the tool really called.
    pub inner: Option<(Cow<'a, str>, Cow<'a, str>)>,
}

impl<'a> CallTarget<'a> {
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
        "tool.response" => form_of(event.get("content")?).derived.map(Cow::Borrowed),
        "model.message" => {
            let target = |call: Json<'_>| {
                // An object that repeats a key is kept whole as a part, so nothing is derived from it.
                let readable = |key| call.get(key).filter(|inner| !call.repeats_key() && !inner.repeats_key());
                let arguments =
                    readable("tool_info").and(readable("function")).and_then(|function| function.text("arguments"));
                CallTarget::of(call, arguments)
            };
            let targets: Vec<_> = event.list("tool_calls").map(target).collect();
            spell(&targets).map(Cow::Owned)
        }
        _ => None,
    }
}

/// `None` if there is nothing to say of any call.
fn spell(targets: &[CallTarget<'_>]) -> Option<String> {
    targets.iter().find(|target| **target != CallTarget::default())?;
    let mut out = String::from(r#"{"calls":["#);
    for (index, target) in targets.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        target.write(&mut out);
    }
    Some(out + "]}")
}

/// Whether an event's `derived` member is well formed and agrees with the parts that are present.
pub(super) fn agrees(entry: &Entry<'_>) -> bool {
    match entry.event_type() {
        "tool.response" => {
            let stated = stated_form(entry);
            let found = match entry.part("/content") {
                Content::Present(content) => content.with_value(form_of),
                Content::Withheld => Some(stated),
                Content::Absent => Some(RESULT),
            };
            found == Some(stated) && stated.derived == entry.derived.map(Json::raw)
        }
        "model.message" => {
            let mut arguments = entry.parts_in_list("/tool_calls/", "/function/arguments");
            let all_agree = CallTarget::stated(entry).enumerate().all(|(index, (call, stated))| {
                let part = arguments(index);
                // Saying nothing of a direct call can excuse nothing, so its arguments need no parsing.
                if !CallTarget::is_wrapper(call) && stated == CallTarget::default() {
                    return true;
                }
                match part {
                    Content::Present(part) => stated == CallTarget::of(call, part.text()),
                    Content::Withheld => stated.inner.is_none() || CallTarget::is_wrapper(call),
                    Content::Absent => stated == CallTarget::default(),
                }
            });
            let well_formed = |derived: Json<'_>| {
                spell(&CallTarget::stated(entry).map(|(_, stated)| stated).collect::<Vec<_>>()).as_deref()
                    == Some(derived.raw())
            };
            all_agree && entry.derived.is_none_or(well_formed)
        }
        _ => entry.derived.is_none(),
    }
}
