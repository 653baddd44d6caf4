//! An MCP server with a read, a write that fails once after it has taken effect, and a write with no annotations.

use serde_json::{Value, json};

use crate::common::http::Respond;

pub fn tools() -> Value {
    let tool = |name, annotations| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": annotations});
    json!([
        tool("get_stock", json!({"readOnlyHint": true})),
        tool("add_stock", json!({"readOnlyHint": false, "destructiveHint": false})),
        tool("append_note", json!({})),
    ])
}

pub fn server() -> impl Respond {
    let (mut bolts, mut has_failed) = (40, false);
    move |_: &str, _: &str, body: &[u8]| {
        let Ok(request) = serde_json::from_slice::<Value>(body) else { return (405, "{}".to_owned()) };
        let text = |text: String| ("result", json!({"content": [{"type": "text", "text": text}]}));
        let (member, value) = match request["params"]["name"].as_str().or(request["method"].as_str()) {
            Some("initialize") => ("result", json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}})),
            Some("tools/list") => ("result", json!({"tools": tools()})),
            Some("get_stock") => text(format!("{bolts} bolts")),
            Some("append_note") => text("noted".to_owned()),
            Some("add_stock") => {
                bolts += request["params"]["arguments"]["amount"].as_u64().unwrap_or(0);
                match std::mem::replace(&mut has_failed, true) {
                    false => ("error", json!({"code": -32603, "message": "database session closed"})),
                    true => text(format!("{bolts} bolts")),
                }
            }
            _ => ("error", json!({"code": -32601, "message": "Method not found"})),
        };
        (200, json!({"jsonrpc": "2.0", "id": request["id"], member: value}).to_string())
    }
}
