//! An MCP server whose answers a test chooses, and a user who replays to it.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::home::{Home, Ran};
use crate::support::http::{Request, Response, Stub};
use crate::support::session::Session;
use crate::support::withhold::withhold;

/// What a server holds and has seen.
pub struct Held {
    pub tools: Value,
    /// Served at `/state`; null makes that fail.
    pub state: Value,
    /// The `params` of each `tools/call`.
    pub calls: Vec<Value>,
    pub requests: Vec<Request>,
}

pub struct Mcp {
    stub: Stub,
    pub held: Arc<Mutex<Held>>,
}

pub fn text(text: impl ToString) -> Value {
    json!({"result": {"content": [{"type": "text", "text": text.to_string()}]}})
}

pub fn failure(text: &str) -> Value {
    json!({"result": {"content": [{"type": "text", "text": text}], "isError": true}})
}

/// Does what the tools of [`Session`] say that they do.
pub fn faithfully(call: &Value, held: &mut Held) -> Value {
    let sku = call["arguments"]["sku"].as_str().unwrap_or_default();
    match call["name"].as_str().unwrap() {
        "set_stock" => {
            held.state[sku] = call["arguments"]["quantity"].clone();
            text(r#"{"ok":true}"#)
        }
        "export_state" => text(&held.state),
        _ => text("fine"),
    }
}

impl Mcp {
    pub fn faithful() -> Self {
        Self::answering(faithfully)
    }

    /// Acts faithfully, but answers every call so.
    pub fn saying(answer: Value) -> Self {
        Self::answering(move |call, held| {
            faithfully(call, held);
            answer.clone()
        })
    }

    /// `answer` gives a call's `result` or `error` member.
    pub fn answering(answer: impl Fn(&Value, &mut Held) -> Value + Send + Sync + 'static) -> Self {
        Self::raw(move |request, held| Response::Json(200, reply(request, answer(&request["params"], held))))
    }

    /// `answer` gets the whole JSON-RPC request of each call.
    pub fn raw(answer: impl Fn(&Value, &mut Held) -> Response + Send + Sync + 'static) -> Self {
        let held =
            Held { tools: Session::new().tools, state: json!({"bolt": 1}), calls: Vec::new(), requests: Vec::new() };
        let held = Arc::new(Mutex::new(held));
        let shared = held.clone();
        let stub = Stub::start(move |request| {
            let held = &mut *shared.lock().unwrap();
            held.requests.push(request.clone());
            if request.target == "/state" {
                return Response::Json(if held.state.is_null() { 500 } else { 200 }, held.state.to_string());
            }
            let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            match message["method"].as_str() {
                Some("initialize") => greet(&message),
                Some("tools/list") => Response::Json(200, reply(&message, json!({"result": {"tools": held.tools}}))),
                Some("tools/call") => {
                    held.calls.push(message["params"].clone());
                    answer(&message, held)
                }
                Some(_) => Response::Json(202, String::new()),
                None => Response::Json(405, String::new()),
            }
        });
        Self { stub, held }
    }

    pub fn with(self, change: impl FnOnce(&mut Held)) -> Self {
        change(&mut self.held.lock().unwrap());
        self
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.stub.url())
    }

    pub fn probe(&self) -> String {
        format!("--probe stock={}/state", self.stub.url())
    }

    /// Each call that arrived, as `tool arguments`.
    pub fn calls(&self) -> Vec<String> {
        let spelt = |call: &Value| format!("{} {}", call["name"].as_str().unwrap(), call["arguments"]);
        self.held.lock().unwrap().calls.iter().map(spelt).collect()
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.held.lock().unwrap().requests.iter().find_map(|request| request.headers.get(name).cloned())
    }
}

pub fn reply(request: &Value, mut answer: Value) -> String {
    (answer["jsonrpc"], answer["id"]) = ("2.0".into(), request["id"].clone());
    answer.to_string()
}

/// Opens an MCP session, so that the client has one to lose.
fn greet(request: &Value) -> Response {
    let about = json!({"name": "stock-server", "version": "7"});
    let result = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about});
    let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nmcp-session-id: one\r\nconnection: close";
    Response::bytes(format!("{head}\r\n\r\n{}", reply(request, json!({"result": result}))))
}

pub fn events(stream: &str) -> Response {
    Response::bytes(format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n{stream}"))
}

pub fn begun() -> Session {
    let mut session = Session::new();
    session.turn([crate::support::session::message("Go.")]);
    session
}

/// A finished session that sets these stocks, each with an approval.
pub fn setting(stocks: &[(&str, u32)]) -> Session {
    let mut session = begun();
    for (index, (sku, quantity)) in stocks.iter().enumerate() {
        let arguments = json!({"sku": sku, "quantity": quantity});
        session.approved(&format!("w{index}"), "inventory/set_stock", arguments, r#"{"ok":true}"#);
    }
    session.done();
    session
}

/// Someone whose own key is [`KEY`], with `work.jsonl` at hand.
pub struct User(pub Home);

impl User {
    pub fn new() -> Self {
        Self::with(&setting(&[("bolt", 5), ("nut", 7)]))
    }

    pub fn with(work: &Session) -> Self {
        let home = Home::new();
        home.write_key(".config/proofmark/key");
        home.write("work.jsonl", work.bundle());
        Self(home)
    }

    /// Runs `proofmark` with these words.
    pub fn run(&self, line: &str) -> Ran {
        self.0.run_line(line)
    }

    pub fn replay(&self, server: &Mcp, options: &str) -> Ran {
        self.run(&format!("replay work.jsonl --to {} --yes {options}", server.url()))
    }

    /// Makes `old.jsonl` and `new.jsonl`, with a probe.
    pub fn replay_both(self, old: &Mcp, new: &Mcp) -> Self {
        self.replay(old, &format!("{} -o old.jsonl", old.probe())).exits(0);
        self.replay(new, &format!("{} -o new.jsonl", new.probe())).exits(0);
        self
    }

    /// The exit code and the codes found, sorted, each once, as in `1 result-differs`.
    pub fn judge(&self, line: &str, policy: &str) -> String {
        self.0.write("policy.toml", policy);
        let options = if policy.is_empty() { "" } else { "--policy policy.toml" };
        let ran = self.run(&format!("{line} {options} --format json"));
        assert!(!ran.stdout.is_empty(), "{}", ran.stderr);
        let codes = std::collections::BTreeSet::from_iter(ran.codes());
        codes.into_iter().fold(ran.code.to_string(), |all, code| format!("{all} {code}"))
    }

    pub fn compare(&self, policy: &str) -> String {
        self.judge("compare old.jsonl new.jsonl", policy)
    }

    /// Withholds every part whose pointer starts so, as redaction does.
    pub fn withhold(&self, bundle: &str, pointer: &str) {
        self.0.write(bundle, withhold(&self.0.read(bundle), |_, own, _| own.starts_with(pointer)));
    }
}

pub fn ignoring(rules: &str) -> String {
    format!("[compare]\nignore = [{rules}]\n")
}
