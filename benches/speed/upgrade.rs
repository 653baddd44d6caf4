//! `replay` and `compare`, against an MCP server that does next to nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use crate::measure::{Row, table};
use crate::support::http::{Response, Stub};
use crate::support::session::{Session, message};
use crate::tables::{Bench, PROOFMARK};

pub fn upgrade(_: &Bench) {
    let server = stock_server();
    std::fs::write("ids.toml", "[compare]\nignore = [{ tool = \"inventory/*\", at = \"/id\" }]\n").unwrap();
    for calls in [10, 10_000] {
        std::fs::write("work.jsonl", work(calls).bundle()).unwrap();
        let to = format!("replay work.jsonl --trust key.pub --key key --yes --to {}/mcp", server.url());
        let probed = format!("{to} --probe stock={}/state", server.url());
        let replay =
            |label, line: &str, output| Row::new(label, PROOFMARK, &format!("{line} -o {output}")).writing(output);
        replay("", &probed, "old.jsonl").run();
        let compare = "compare old.jsonl new.jsonl --trust key.pub --policy ids.toml";
        let rows = [
            replay("`replay`", &to, "bare.jsonl"),
            replay("`replay --probe`", &probed, "new.jsonl"),
            Row::new("`compare`", PROOFMARK, compare),
            Row::new("`compare --html`", PROOFMARK, &format!("{compare} --html page.html")).writing("page.html"),
        ];
        table(&format!("{calls} calls, every other one a write"), 3, &rows);
    }
}

fn work(calls: usize) -> Session {
    let mut session = Session::new();
    session.turn([message("Count the stock.")]);
    for index in 0..calls / 2 {
        let sku = format!("sku-{index}");
        session.ungated(&format!("r{index}"), "inventory/get_stock", json!({"sku": sku}), "{}");
        session.approved(&format!("w{index}"), "inventory/set_stock", json!({"sku": sku, "quantity": index}), "{}");
    }
    session.done();
    session
}

/// Its state is the last quantity set, and starts anew with each MCP session.
fn stock_server() -> Stub {
    let quantity = Arc::new(AtomicU64::new(0));
    let last = Arc::clone(&quantity);
    let call = move |arguments: &Value| {
        arguments["quantity"].as_u64().inspect(|new| quantity.store(*new, Ordering::SeqCst));
        json!({"id": rand::random::<u32>(), "item": arguments, "warehouse": "north", "ok": true}).to_string()
    };
    let start = Arc::clone(&last);
    mcp_server(move || start.store(0, Ordering::SeqCst), call, move || json!({"last": last.load(Ordering::SeqCst)}))
}

/// `start` runs for each MCP session, `call` gives the text for a tool's arguments, and `state` is at `/state`.
pub fn mcp_server(
    start: impl Fn() + Send + Sync + 'static,
    call: impl Fn(&Value) -> String + Send + Sync + 'static,
    state: impl Fn() -> Value + Send + Sync + 'static,
) -> Stub {
    let tools = Session::new().tools;
    Stub::start(move |request| {
        if request.target == "/state" {
            return Response::Json(200, state().to_string());
        }
        let request: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let result = match request["method"].as_str() {
            Some("initialize") => {
                start();
                json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "stock", "version": "1"}})
            }
            Some("tools/list") => json!({"tools": tools}),
            Some("tools/call") => json!({"content": [{"type": "text", "text": call(&request["params"]["arguments"])}]}),
            _ => return Response::Json(202, String::new()),
        };
        Response::Json(200, json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string())
    })
}
