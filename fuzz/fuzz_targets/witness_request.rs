//! The witness's reading of a request: no other reader takes it for another call, and the log keeps what was sent.
//!
//! The input is some lines of headers, a blank line, and the body.
#![no_main]

use http::{HeaderMap, HeaderName, HeaderValue};
use proofmark::internals::bundle::Content;
use proofmark::internals::json::{Doc, differences};
use proofmark::internals::witness::{Logged, Method, RpcMessage, ToolCall, WitnessRecord};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let blank_line = bytes.windows(2).position(|pair| pair == b"\n\n");
    let Some((head, body)) = blank_line.map(|at| (&bytes[..at], &bytes[at + 2..])) else { return };
    let headers = headers_in(head);
    let Ok(RpcMessage { id, method }) = RpcMessage::read(&headers, body) else { return };
    // It refuses lone surrogates and deep values, which the witness takes.
    let other_reading = serde_json::from_slice::<Value>(body).ok();
    let Method::CallTool { tool, arguments, .. } = method else {
        let named = other_reading.as_ref().and_then(|message| member(message, "method")?.as_str());
        return assert!(!named.is_some_and(|named| named.trim().eq_ignore_ascii_case("tools/call")));
    };
    assert!(id.is_some());
    let is_plain = |value: &&HeaderValue| !value.as_bytes().starts_with(b"=?base64?");
    assert!(headers.get_all("mcp-name").iter().filter(is_plain).all(|name| name == &tool));
    if let Some(message) = other_reading {
        let params = member(&message, "params").unwrap();
        assert_eq!(member(params, "name").unwrap(), &tool);
        let own = arguments.as_deref().map(|text| serde_json::from_str::<Value>(text).unwrap());
        assert_eq!(member(params, "arguments"), own.as_ref());
    }
    arguments.inspect(|arguments| assert_logged_whole(&tool, arguments));
});

fn headers_in(head: &[u8]) -> HeaderMap {
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(value[1..].trim_ascii()).ok())
    };
    head.split(|byte| *byte == b'\n').take(100).filter_map(header).collect()
}

/// The member of this name in any case, as Go reads it. There must not be two.
fn member<'v>(object: &'v Value, name: &str) -> Option<&'v Value> {
    let mut found = object.as_object().unwrap().iter().filter(|(key, _)| key.to_uppercase() == name.to_uppercase());
    let (first, second) = (found.next(), found.next());
    assert_eq!(second, None);
    first.map(|(_, value)| value)
}

fn assert_logged_whole(tool: &str, arguments: &str) {
    let record = WitnessRecord::Call(ToolCall::new("connector", None, tool, arguments, true));
    // A call that cannot be logged is not forwarded.
    let Ok(draft) = record.draft(jiff::Timestamp::UNIX_EPOCH) else { return };
    let WitnessRecord::Call(logged) = draft.as_entry(2, Logged::read).unwrap().unwrap().record else {
        panic!("no call")
    };
    let Content::Present(kept) = logged.arguments else { panic!("no arguments") };
    assert_eq!(logged.tool, tool);
    assert_eq!(differences(Doc::parse(arguments).unwrap().root(), Doc::parse(kept).unwrap().root()), []);
}
