//! What a call was answered with, in a form that recordings and replays share.

use crate::json::{self, Doc, Json, Kind};
use crate::trail::Stored;

/// A reply as its bundle has it. It becomes a [`ComparedReply`] only while it is looked at.
pub enum StoredReply {
    /// The content of a `tool.response`.
    Recorded { content: Stored, failed: bool },
    /// An MCP result.
    Result(Stored),
    /// A JSON-RPC error.
    Error(Stored),
}

impl StoredReply {
    /// `None` if the store has failed.
    pub fn load(&self) -> Option<ComparedReply> {
        Some(match self {
            Self::Recorded { content, failed } => ComparedReply::recorded(&content.load(), *failed),
            Self::Result(result) => ComparedReply::of_result(Doc::parse(result.load()).ok()?.root()),
            Self::Error(error) => ComparedReply::of_error(Doc::parse(error.load()).ok()?.root()),
        })
    }

    pub fn failed(&self) -> bool {
        match self {
            Self::Recorded { failed, .. } => *failed,
            Self::Result(result) => Doc::parse(result.load()).is_ok_and(|result| is_error(result.root())),
            Self::Error(_) => true,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct ComparedReply {
    /// The one text that TrueForge stores for a result, and shows the model.
    pub stored: String,
    pub failed: bool,
    /// The same with numbers as JavaScript reads them, where that changes it.
    pub rounded: Option<String>,
    /// What TrueForge drops, which only a replay has.
    pub dropped: DroppedContent,
}

#[derive(Debug, Clone, Default)]
pub struct DroppedContent {
    /// The text that came beside structured content.
    pub text: Option<String>,
    /// As JSON: blocks that are not text, or whatever came beside an error.
    pub extras: Option<String>,
}

impl ComparedReply {
    /// From the content of a `tool.response`.
    pub fn recorded(content: &str, failed: bool) -> Self {
        Self {
            stored: failed.then(|| protocol_error(content)).flatten().unwrap_or_else(|| content.to_owned()),
            failed,
            ..Self::default()
        }
    }

    /// From an MCP result, by TrueForge's own rules.
    pub fn of_result(result: Json<'_>) -> Self {
        let is_text = |block: &Json<'_>| block.get("type").is_some_and(|kind| kind.is("text"));
        let content = result.get("content").map_or("[]", Json::raw);
        let texts: Vec<_> = result.list("content").filter(is_text).filter_map(|block| block.text("text")).collect();
        let others: Vec<_> = result.list("content").filter(|block| !is_text(block)).map(Json::raw).collect();
        let (text, others) = (texts.join("\n"), (!others.is_empty()).then(|| format!("[{}]", others.join(","))));
        let structured = result.get("structuredContent").filter(|value| !value.is_null());
        let failed = is_error(result);
        let (stored, text, extras) = match structured {
            _ if failed => (format!(r#"{{"error":{content}}}"#), None, structured.map(|value| value.raw().to_owned())),
            Some(value) => (value.raw().to_owned(), Some(text), others),
            None if text.is_empty() => (content.to_owned(), None, None),
            None => (text, None, others),
        };
        let rounded = structured
            .filter(|value| !failed && value.is_lossy())
            .and_then(|value| json::canonical(&value.to_value()).ok());
        Self { stored, failed, rounded, dropped: DroppedContent { text, extras } }
    }

    /// From a JSON-RPC error.
    pub fn of_error(error: Json<'_>) -> Self {
        let stored =
            spell_error(error.get("code").map_or("null", Json::raw), &error.text("message").unwrap_or_default());
        let dropped = DroppedContent { text: None, extras: error.get("data").map(|data| data.raw().to_owned()) };
        Self { stored, failed: true, rounded: None, dropped }
    }
}

fn is_error(result: Json<'_>) -> bool {
    result.get("isError").and_then(Json::as_bool) == Some(true)
}

/// A JSON-RPC error, out of the words that TrueForge's client and `call_tool` put around it.
fn protocol_error(content: &str) -> Option<String> {
    let outer = Doc::parse(content).ok()?;
    let inner = Doc::parse(outer.root().pointer("/error/0/text")?.as_str()?).ok()?;
    let words = inner.root().get("error").filter(|error| error.kind() == Kind::String)?.as_str()?;
    let (code, message) =
        words.trim_start_matches("Tool call failed: ").strip_prefix("MCP error ")?.split_once(": ")?;
    Some(spell_error(&code.parse::<i64>().ok()?.to_string(), message))
}

fn spell_error(code: &str, message: &str) -> String {
    let mut out = format!(r#"{{"error":{{"code":{code},"message":"#);
    json::write_string(&mut out, message);
    out + "}}"
}
