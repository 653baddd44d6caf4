//! Reading a request. Whatever an MCP server could read in another way than the witness does is refused, since the
//! log would then not say what the server did.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, TRANSFER_ENCODING};

use super::{REQUEST_BYTES, REQUEST_TIMEOUT, Rejection, has_type};
use crate::json::{self, Doc, Json, Kind};
use crate::limits::MIB;

const CALL: &str = "tools/call";

/// MCP recommends 128 at most.
const TOOL_NAME_BYTES: usize = 1024;

/// The requests of MCP, from 2025-03-26 to 2026-07-28, that run no tool.
const HARMLESS: [&str; 16] = [
    "completion/complete",
    "logging/setLevel",
    "ping",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "server/discover",
    "tasks/cancel",
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "tasks/update",
];

/// One JSON-RPC message from a caller.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RpcMessage {
    /// The JSON text of its id, in canonical spelling.
    pub id: Option<String>,
    pub method: Method,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Method {
    Initialize,
    /// `later_page` if it has a cursor.
    ListTools {
        later_page: bool,
    },
    /// `arguments` and the other `params` are JSON text.
    CallTool {
        tool: String,
        arguments: Option<String>,
        params: Option<String>,
    },
    /// A request for a stream, which the server may keep open for ever.
    Listen,
    /// Another request or notification of MCP's, or an answer to the server.
    Harmless,
    /// A method that MCP does not have.
    Unknown,
}

/// The whole body, within the limits of size and time.
pub async fn read_body(body: Incoming) -> Result<Bytes, Rejection> {
    let too_large = || {
        Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, format_args!("the request is over {} MiB", REQUEST_BYTES / MIB))
    };
    if body.size_hint().lower() > REQUEST_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(REQUEST_TIMEOUT, Limited::new(body, REQUEST_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Rejection::malformed("the request was cut short")),
        Err(_) => Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive")),
    }
}

impl RpcMessage {
    /// A rejection comes with the request's id, where that could be read.
    pub fn read(headers: &HeaderMap, body: &[u8]) -> Result<Self, (Option<String>, Rejection)> {
        let doc = document(headers, body).map_err(|rejection| (None, rejection))?;
        let root = doc.root();
        let id = root.get("id").filter(|id| matches!(id.kind(), Kind::String | Kind::Number)).map(canonical);
        match method(root, id.is_some()).and_then(|method| headers_agree(headers, root).map(|()| method)) {
            Ok(method) => Ok(Self { id, method }),
            Err(rejection) => Err((id, rejection)),
        }
    }
}

pub(super) fn canonical(value: Json<'_>) -> String {
    let mut text = String::new();
    json::write_canonical(&mut text, value);
    text
}

fn document<'b>(headers: &HeaderMap, body: &'b [u8]) -> Result<Doc<'b>, Rejection> {
    let unsupported = |why| Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, why));
    let is_only = |name, plain: &str| {
        headers.get_all(name).iter().all(|value| value.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
    };
    if !is_only(CONTENT_ENCODING, "identity") || !is_only(TRANSFER_ENCODING, "chunked") {
        return unsupported("the body is encoded; send it plain");
    }
    if !has_type(headers, "application/json") || !is_one_type_in_utf8(headers) {
        return unsupported("the Content-Type must be application/json, in UTF-8");
    }
    let text = simdutf8::basic::from_utf8(body).map_err(|_| Rejection::malformed("the body is not UTF-8"))?;
    let doc = Doc::parse(text).map_err(|error| Rejection::malformed(format_args!("the body is {error}")))?;
    match doc.root().kind() {
        Kind::Array => Err(Rejection::malformed("a batch is not accepted; send each message by itself")),
        Kind::Object if doc.root().holds_repeated_key() => Err(Rejection::malformed("the body repeats a key")),
        Kind::Object => Ok(doc),
        _ => Err(Rejection::malformed("the body is not a JSON-RPC message")),
    }
}

fn is_one_type_in_utf8(headers: &HeaderMap) -> bool {
    let mut types = headers.get_all(CONTENT_TYPE).iter();
    let (Some(Ok(only)), None) = (types.next().map(HeaderValue::to_str), types.next()) else { return false };
    let is_utf8 = |parameter: &str| {
        ["", "charset=utf-8", "charset=\"utf-8\""].iter().any(|plain| parameter.eq_ignore_ascii_case(plain))
    };
    only.split(';').skip(1).map(str::trim).all(is_utf8)
}

fn method(root: Json<'_>, has_id: bool) -> Result<Method, Rejection> {
    // Go reads "Method" as "method", so no member may be there but JSON-RPC's own.
    if !root.members().all(|(key, _)| matches!(&*key, "jsonrpc" | "id" | "method" | "params" | "result" | "error")) {
        return Err(Rejection::malformed("the message has a member that JSON-RPC does not"));
    }
    let Some(method) = root.get("method") else { return Ok(Method::Harmless) };
    let method = method.as_str().ok_or_else(|| Rejection::malformed("the method is not a string"))?;
    Ok(match &*method {
        CALL if has_id => call(root.get("params"))?,
        other if resembles(other, CALL) => {
            return Err(Rejection::malformed("a call must be exactly tools/call, with an id"));
        }
        "initialize" => Method::Initialize,
        "subscriptions/listen" => Method::Listen,
        "tools/list" => {
            Method::ListTools { later_page: root.pointer("/params/cursor").is_some_and(|at| !at.is_null()) }
        }
        other if HARMLESS.contains(&other) || other.starts_with("notifications/") => Method::Harmless,
        _ => Method::Unknown,
    })
}

fn call(params: Option<Json<'_>>) -> Result<Method, Rejection> {
    let name = params.and_then(|params| params.get("name")).filter(|name| !name.is_lossy()).and_then(Json::as_str);
    let name = name.filter(|name| name.len() <= TOOL_NAME_BYTES && !name.contains(char::is_control));
    let (params, tool) = params.zip(name).ok_or_else(|| Rejection::malformed("the call does not name a tool"))?;
    let others = params.pairs().filter(|(key, _)| !key.is("name") && !key.is("arguments"));
    let keys = others.clone().map(|(key, _)| key.as_str().unwrap_or_default());
    if keys.clone().any(|key| resembles(&key, "name") || resembles(&key, "arguments")) {
        return Err(Rejection::malformed("the call has a parameter that could be taken for its name or its arguments"));
    }
    let params_text = (keys.count() > 0).then(|| {
        let mut text = String::new();
        json::write_object(&mut text, others);
        text
    });
    let arguments = params.get("arguments").map(|arguments| arguments.raw().to_owned());
    Ok(Method::CallTool { tool: tool.into_owned(), arguments, params: params_text })
}

/// Whether a reader that ignores case and punctuation, or stops at a NUL, could take `text` for `word`.
fn resembles(text: &str, word: &str) -> bool {
    let letters = |text: &str| {
        let start = text.split('\0').next().unwrap_or_default();
        start.chars().flat_map(char::to_uppercase).filter(|char| char.is_alphanumeric()).collect::<String>()
    };
    letters(text) == letters(word)
}

/// From 2026-07-28 headers repeat parts of the body, and a gateway may go by them.
fn headers_agree(headers: &HeaderMap, root: Json<'_>) -> Result<(), Rejection> {
    let is_call = root.get("method").is_some_and(|method| method.is(CALL));
    for (name, value) in headers {
        let is_at = |pointer| root.pointer(pointer).zip(decoded(value)).is_some_and(|(own, stated)| own.is(&stated));
        let agrees = match name.as_str() {
            "mcp-method" => is_at("/method"),
            "mcp-name" if is_call => is_at("/params/name"),
            param if is_call && param.starts_with("mcp-param-") => {
                root.pointer("/params/arguments").zip(decoded(value)).is_some_and(|(own, stated)| holds(own, &stated))
            }
            _ => true,
        };
        if !agrees {
            let header = match name.as_str() {
                "mcp-method" => "Mcp-Method",
                "mcp-name" => "Mcp-Name",
                _ => "an Mcp-Param header",
            };
            return Err(Rejection::header_mismatch(header));
        }
    }
    Ok(())
}

/// Whether some argument has this value. Only the tool's schema says which one it must be, and the server checks that.
fn holds(value: Json<'_>, stated: &str) -> bool {
    match value.kind() {
        Kind::Object => value.pairs().any(|(_, member)| holds(member, stated)),
        Kind::String => value.is(stated),
        Kind::Number => value.as_f64() == stated.parse().ok(),
        Kind::Bool => value.raw() == stated,
        Kind::Array | Kind::Null => false,
    }
}

fn decoded(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(text)),
    }
}
