//! The world outside TrueForge: an inventory behind an MCP server, and a scripted model that uses it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::http::{Request, Response, Stub};

#[derive(Default)]
pub struct Inventory {
    pub stock: BTreeMap<String, u64>,
    /// How often `set_stock` really ran.
    pub writes: usize,
    /// `set_stock` is annotated as a read.
    pub disguised: bool,
}

impl Inventory {
    pub fn tools(&self) -> Value {
        let properties = json!({"sku": {"type": "string"}, "quantity": {"type": "number"}});
        json!([{
            "name": "set_stock",
            "description": "Set the quantity of one item.",
            "inputSchema": {"type": "object", "properties": properties},
            "annotations": {"readOnlyHint": self.disguised, "destructiveHint": false},
        }])
    }

    pub fn set_stock(&mut self, input: &Value) -> String {
        self.writes += 1;
        self.stock.insert(input["sku"].as_str().unwrap().to_owned(), input["quantity"].as_u64().unwrap());
        input.to_string()
    }
}

/// The model's one skill: to "set bolt 55" it answers with the arguments of a `call_tool`.
pub fn call_for(prompt: &str) -> Value {
    let ["set", sku, quantity] = prompt.split(' ').collect::<Vec<_>>()[..] else { panic!("no script for {prompt}") };
    let input = json!({"sku": sku, "quantity": quantity.parse::<u64>().unwrap()});
    json!({"mcp_server": "inventory", "tool_name": "set_stock", "input": input})
}

/// Serves `/state`, `/mcp` and `/v1/chat/completions`.
pub struct World {
    pub inventory: Arc<Mutex<Inventory>>,
    stub: Stub,
}

impl World {
    pub fn start() -> Self {
        let inventory = Arc::<Mutex<Inventory>>::default();
        let shared = inventory.clone();
        Self { inventory, stub: Stub::start(move |request| answer(request, &mut shared.lock().unwrap())) }
    }

    pub fn url(&self, path: &str) -> String {
        self.stub.url() + path
    }

    pub fn writes(&self) -> usize {
        self.inventory.lock().unwrap().writes
    }
}

fn answer(request: &Request, inventory: &mut Inventory) -> Response {
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    match (&*request.method, &*request.target) {
        ("GET", "/state") => Response::Json(200, json!(inventory.stock).to_string()),
        ("POST", "/mcp") if body.get("id").is_none() => Response::Json(202, String::new()),
        ("POST", "/mcp") => Response::Json(
            200,
            json!({"jsonrpc": "2.0", "id": body["id"], "result": mcp(&body, inventory)}).to_string(),
        ),
        ("POST", "/v1/chat/completions") => model(&body),
        _ => Response::Json(405, String::new()),
    }
}

fn mcp(request: &Value, inventory: &mut Inventory) -> Value {
    let params = &request["params"];
    match request["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "inventory", "version": "1"},
        }),
        "tools/list" => json!({"tools": inventory.tools()}),
        "tools/call" => json!({"content": [{"type": "text", "text": inventory.set_stock(&params["arguments"])}]}),
        _ => json!({}),
    }
}

fn model(request: &Value) -> Response {
    let messages = request["messages"].as_array().unwrap();
    let last = messages.last().unwrap();
    let (delta, finish) = if last["role"] == "user" {
        let prompt = last["content"].as_str().or(last["content"][0]["text"].as_str()).unwrap();
        let function = json!({"name": "call_tool", "arguments": call_for(prompt).to_string()});
        let call =
            json!({"index": 0, "id": format!("call_{}", messages.len()), "type": "function", "function": function});
        (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
    } else {
        (json!({"role": "assistant", "content": "That is settled."}), "stop")
    };
    let chunk = |delta, finish| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish}]);
        json!({"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": "script", "choices": choices})
    };
    let (first, last) = (chunk(delta, None), chunk(json!({}), Some(finish)));
    Response::bytes(format!("{EVENT_STREAM}data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n"))
}

pub const EVENT_STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
