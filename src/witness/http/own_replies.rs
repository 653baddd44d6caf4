//! What the witness answers itself.
//!
//! TrueForge sends a call again after a 404, or after any error whose text has the word "session". Later versions also
//! do so after 408, 429 and 503. So none of these may answer a call that was forwarded.

use std::fmt::Display;

use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue, SERVER, WWW_AUTHENTICATE};
use serde_json::json;

use super::{HttpResponse, ResponseBody};

const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;
const HEADER_MISMATCH: i32 = -32020;

/// An HTTP error with a JSON-RPC error in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    pub status: StatusCode,
    code: i32,
    pub why: String,
}

impl Rejection {
    pub fn new(status: StatusCode, why: impl Display) -> Self {
        Self {
            status,
            code: if status.is_server_error() { INTERNAL_ERROR } else { INVALID_REQUEST },
            why: why.to_string(),
        }
    }

    pub fn malformed(why: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn header_mismatch(header: &str) -> Self {
        Self { code: HEADER_MISMATCH, ..Self::malformed(format_args!("{header} disagrees with the body")) }
    }

    pub fn cannot_log() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the witness cannot write its log, so it forwards no call")
    }

    pub fn unknown_session() -> Self {
        Self::new(StatusCode::NOT_FOUND, "this MCP session is not known; initialize a new one")
    }

    /// `id` is the JSON text of the request's id, if it has one.
    pub fn response(&self, id: Option<&str>) -> HttpResponse {
        let error = json!({"code": self.code, "message": format!("Proofmark witness: {}", self.why)});
        let mut response = json_rpc(self.status, id, "error", &error);
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// A result with `isError`, which TrueForge shows to the model and never sends again.
///
/// `is_typed` says that the caller's revision of MCP, 2026-07-28 or later, wants each result to state its type.
pub fn tool_error(id: Option<&str>, text: &str, is_typed: bool) -> HttpResponse {
    let mut result = json!({"content": [{"type": "text", "text": text}], "isError": true});
    if is_typed {
        result["resultType"] = "complete".into();
    }
    json_rpc(StatusCode::OK, id, "result", &result)
}

/// `doctor` knows a witness by the `Server` header.
pub fn health(can_log: bool) -> HttpResponse {
    let (status, text) = match can_log {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the log cannot be written\n"),
    };
    let mut response = with_type(status, "text/plain", text.to_owned());
    response.headers_mut().insert(SERVER, HeaderValue::from_static("proofmark-witness"));
    response
}

fn json_rpc(status: StatusCode, id: Option<&str>, member: &str, value: &serde_json::Value) -> HttpResponse {
    with_type(
        status,
        "application/json",
        format!(r#"{{"jsonrpc":"2.0","id":{},"{member}":{value}}}"#, id.unwrap_or("null")),
    )
}

fn with_type(status: StatusCode, content_type: &'static str, text: String) -> HttpResponse {
    let mut response = HttpResponse::new(ResponseBody::whole(text));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
