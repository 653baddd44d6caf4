//! Finding out, before a write is sent, whether the MCP server still has its session.
//!
//! A server may end a session at any time, and then answers 404, on which the client sends the write again. That 404
//! does not say whether the session ended before the write ran or after. A write that is never sent leaves no such doubt.

use std::time::Duration;

use hyper::header::{HeaderMap, HeaderName};
use hyper::{Method, StatusCode};
use tokio::time::timeout;

use super::connector::Upstream;

/// The longest wait for the rest of a ping's answer, once its status is known.
const BODY_TIMEOUT: Duration = Duration::from_millis(20);

/// A server that takes longer gets the write all the same.
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// The headers that are about a call, and would be false of a ping.
const CALL_HEADERS: [&str; 4] = ["mcp-method", "mcp-name", "mcp-param-", "idempotency-key"];

/// Whether the server says that the session in a call's `headers` has ended.
pub async fn has_ended(connector: &Upstream, headers: &HeaderMap) -> bool {
    let is_about_call = |name: &HeaderName| CALL_HEADERS.iter().any(|start| name.as_str().starts_with(start));
    let kept = headers.iter().filter(|(name, _)| !is_about_call(name));
    let headers: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
    // A server with no `ping` may answer it with 404 too, and must still get its writes.
    let asked = async {
        is_turned_away(connector, &headers, "ping").await && is_turned_away(connector, &headers, "tools/list").await
    };
    timeout(PING_TIMEOUT, asked).await == Ok(true)
}

async fn is_turned_away(connector: &Upstream, headers: &HeaderMap, method: &str) -> bool {
    // Servers tell the requests of a session apart by their ids, and calls may come side by side.
    let id = rand::random::<u64>();
    let body = format!(r#"{{"jsonrpc":"2.0","id":"proofmark-witness-{id:x}","method":"{method}"}}"#);
    let Ok(mut response) = connector.send(Method::POST, headers.clone(), body.into()).await else { return false };
    match response.status() {
        StatusCode::NOT_FOUND => true,
        // Against the specification, but common.
        StatusCode::BAD_REQUEST => {
            let start = response.chunk().await.ok().flatten().unwrap_or_default();
            String::from_utf8_lossy(&start).to_lowercase().contains("session")
        }
        _ => {
            // The write can use the same connection once this answer has been read.
            drop(timeout(BODY_TIMEOUT, async { while let Ok(Some(_)) = response.chunk().await {} }).await);
            false
        }
    }
}
