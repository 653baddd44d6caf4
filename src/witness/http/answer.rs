//! Reading an MCP server's answer to one request.

use super::message::canonical;
use crate::bundle::witness::Ending;
use crate::json::{Doc, Json, Kind};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConnectorAnswer {
    pub ending: Ending,
    /// The JSON text of the `result` or the `error`.
    pub reply: Option<String>,
}

impl From<Ending> for ConnectorAnswer {
    fn from(ending: Ending) -> Self {
        Self { ending, reply: None }
    }
}

impl ConnectorAnswer {
    /// What a message from the server says of the request `id`. `None` if it is about something else.
    pub(super) fn read(message: &[u8], id: &str) -> Option<Self> {
        if message.trim_ascii().is_empty() {
            return None;
        }
        let doc = simdutf8::basic::from_utf8(message).ok().and_then(|text| Doc::parse(text).ok());
        let Some(root) = doc.as_ref().map(Doc::root).filter(|root| root.kind() == Kind::Object && !root.repeats_key())
        else {
            return Some(Ending::Unreadable.into());
        };
        let is_own = root.get("id").is_some_and(|own| canonical(own) == id);
        // A server that could not read a request cannot name it.
        let is_nameless = root.get("id").is_none_or(Json::is_null);
        let (ending, reply) = match (root.get("result"), root.get("error")) {
            (Some(_), Some(_)) if is_own => return Some(Ending::Unreadable.into()),
            (Some(result), None) if is_own => (ending_of(result), result),
            (None, Some(error)) if is_own || is_nameless => (Ending::RpcError, error),
            _ => return None,
        };
        Some(Self { ending, reply: Some(reply.raw().to_owned()) })
    }
}

fn ending_of(result: Json<'_>) -> Ending {
    let names_task = result.pointer("/task/taskId").is_some();
    if names_task || result.get("resultType").is_some_and(|kind| !kind.is("complete")) {
        Ending::Unfinished
    } else if result.get("isError").and_then(Json::as_bool) == Some(true) {
        Ending::ToolError
    } else {
        Ending::Result
    }
}
