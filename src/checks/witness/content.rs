//! Arguments and results in a form in which the two accounts can be compared.

use std::borrow::Cow;

use crate::bundle::witness::{CallResult, Ending};
use crate::bundle::{Content, Reply};
use crate::json::{self, Digest, Doc, Json};
use crate::trail::{Attempt, SentCall, StepKind, Trail};

/// What a call gave back, as TrueForge stores it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum StoredAnswer {
    /// A result, by the digest of its text.
    Text(Digest),
    /// A result that TrueForge does not store whole, or may respell: a preview, or one with no text.
    Opaque,
    /// A result whose content was redacted.
    Withheld,
    /// An error. TrueForge also stores one for a call that it gave up on, so their texts are not compared.
    Error,
}

impl StoredAnswer {
    /// `None` if the attempt has no `tool.response`.
    pub fn stored(trail: &Trail, attempt: &Attempt) -> Option<Self> {
        let StepKind::Response { reply, .. } = trail[attempt.response?].kind else { return None };
        Some(match (reply, trail.result(attempt), trail.whole_result(attempt)) {
            (Reply::Error | Reply::Denial, ..) => Self::Error,
            (_, Content::Withheld, _) => Self::Withheld,
            (_, _, Content::Present(text)) => Self::text(text),
            _ => Self::Opaque,
        })
    }

    /// What TrueForge would store for this end of a call. `None` if the witness did not see an answer.
    pub fn witnessed(result: &CallResult) -> Option<Self> {
        match (result.ending, &result.reply) {
            (Ending::Result, Content::Present(reply)) => {
                Some(Doc::parse(reply.as_str()).ok().and_then(|reply| Self::of(reply.root())).unwrap_or(Self::Opaque))
            }
            (Ending::Result, Content::Withheld) => Some(Self::Withheld),
            (Ending::ToolError | Ending::RpcError | Ending::HttpError | Ending::Unsent, _) => Some(Self::Error),
            _ => None,
        }
    }

    fn of(result: Json<'_>) -> Option<Self> {
        match structured(result) {
            // TrueForge's MCP client copies the object, which may lose this key.
            Some(structured) => Self::json(structured).filter(|_| structured.get("__proto__").is_none()),
            None => joined_text(result).map(|text| Self::text(&text)),
        }
    }

    /// JSON is compared as JavaScript reads it, since TrueForge writes structured content anew.
    fn text(text: &str) -> Self {
        Doc::parse(text).ok().and_then(|doc| Self::json(doc.root())).unwrap_or_else(|| Self::Text(Digest::of(text)))
    }

    fn json(value: Json<'_>) -> Option<Self> {
        // JavaScript changes no other value.
        if value.is_lossy() {
            return Some(Self::Text(value_digest(Doc::parse(json::restringified(value)).ok()?.root())));
        }
        Some(Self::Text(value_digest(value)))
    }

    /// Whether the events hold `self` where the connector is shown to have given something else.
    pub fn contradicts(self, witnessed: Self) -> bool {
        match (self, witnessed) {
            (Self::Text(stored), Self::Text(witnessed)) => stored != witnessed,
            (Self::Error, _) => false,
            (_, witnessed) => witnessed == Self::Error,
        }
    }
}

/// The text that TrueForge stores for a JSON-RPC result: its `structuredContent`, or else its text parts joined.
pub fn stored_text(reply: &str) -> Option<String> {
    let reply = Doc::parse(reply).ok()?;
    structured(reply.root()).map(json::restringified).or_else(|| joined_text(reply.root()).map(String::from))
}

fn structured(result: Json<'_>) -> Option<Json<'_>> {
    result.get("structuredContent").filter(|structured| !structured.is_null())
}

fn joined_text(result: Json<'_>) -> Option<Cow<'_, str>> {
    let texts = result.list("content").filter(|part| part.get("type").is_some_and(|kind| kind.is("text")));
    let joined = match <[_; 1]>::try_from(texts.map(|part| part.text("text")).collect::<Option<Vec<_>>>()?) {
        Ok([only]) => only,
        Err(texts) => texts.join("\n").into(),
    };
    Some(joined).filter(|joined| !joined.is_empty())
}

/// The tool is left out, since the witness may know its connector by another name.
pub fn arguments_digest(call: &SentCall) -> Digest {
    value_digest(call.arguments())
}

/// Equal values have the same digest, however they are spelt.
pub(super) fn value_digest(value: Json<'_>) -> Digest {
    if value.is_canonical() {
        return Digest::of(value.raw());
    }
    let mut text = String::with_capacity(value.raw().len());
    json::write_canonical(&mut text, value);
    Digest::of(text)
}
