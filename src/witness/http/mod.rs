//! Streamable HTTP: who may call, reading a request in just one way, and relaying a response while watching it.

mod answer;
mod body;
mod callers;
mod events;
mod message;
mod own_replies;
mod relay;

use std::time::Duration;

pub use answer::ConnectorAnswer;
pub use body::ResponseBody;
pub use callers::{Callers, credentials_in};
use hyper::header::{self, HeaderMap, HeaderName};
pub use message::{Method, RpcMessage, read_body};
pub use own_replies::{Rejection, health, tool_error};
pub use relay::{Relay, Responder};

use crate::limits::MIB;

pub type HttpResponse = hyper::Response<ResponseBody>;

pub const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");

/// A larger request is refused.
const REQUEST_BYTES: usize = 16 * MIB;

/// A larger answer is passed on, and logged without its content.
const ANSWER_BYTES: usize = 16 * MIB;

/// For a request's head to arrive, and again for its body.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Removes the headers that are about one connection (RFC 9110, section 7.6.1), or that the next one sets for itself.
pub fn remove_hop_headers(headers: &mut HeaderMap) {
    let listed =
        headers.get_all(header::CONNECTION).iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    // A request's type was checked, so it must reach the server.
    let listed: Vec<_> = listed
        .filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok())
        .filter(|name| name != header::CONTENT_TYPE)
        .collect();
    let is_hop = |name: &&HeaderName| {
        listed.contains(name)
            || name.as_str().starts_with("proxy-")
            || matches!(
                name.as_str(),
                "connection"
                    | "keep-alive"
                    | "te"
                    | "trailer"
                    | "transfer-encoding"
                    | "upgrade"
                    | "expect"
                    | "host"
                    | "alt-svc"
            )
    };
    for name in headers.keys().filter(is_hop).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// The type of the content, without its parameters.
fn has_type(headers: &HeaderMap, wanted: &str) -> bool {
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    content_type.and_then(|value| value.split(';').next()).is_some_and(|own| own.trim().eq_ignore_ascii_case(wanted))
}
