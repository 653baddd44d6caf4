//! A real witness, between a test and an MCP server on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use proofmark::internals::witness::{self, CallResult, Ending, Logged, Refusal, Segment, ToolCall, WitnessRecord};
use reqwest::blocking::{Client, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::read_segment;
use crate::support::home::{Home, Ran};
use crate::support::http::{Request, Response, Stub};
use crate::support::session::Session;

/// The id that the MCP server gives its sessions.
pub const SERVER_SESSION: &str = "the-servers-own-id";

/// An MCP server with the tools of [`Session`]. Each call is answered with its own arguments.
pub struct McpServer {
    pub stub: Stub,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl McpServer {
    pub fn start() -> Self {
        Self::with(|_, _| None)
    }

    /// `hook` sees each request and its body first, and may answer it.
    pub fn with(hook: impl Fn(&Request, &Value) -> Option<Response> + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = requests.clone();
        let stub = Stub::start(move |request| {
            seen.lock().unwrap().push(request.clone());
            let body = serde_json::from_slice(&request.body).unwrap_or_default();
            hook(request, &body).unwrap_or_else(|| answer(&body))
        });
        Self { stub, requests }
    }

    pub fn target(&self) -> String {
        format!("inventory={}/mcp", self.stub.url())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The parameters of each call that arrived.
    pub fn calls(&self) -> Vec<Value> {
        let bodies =
            self.requests().into_iter().filter_map(|request| serde_json::from_slice::<Value>(&request.body).ok());
        bodies.filter(|body| body["method"] == "tools/call").map(|body| body["params"].clone()).collect()
    }
}

fn answer(body: &Value) -> Response {
    let with = |result: Value| json!({"jsonrpc": "2.0", "id": body["id"], "result": result}).to_string();
    match body["method"].as_str() {
        Some("initialize") => raw(200, &format!("mcp-session-id: {SERVER_SESSION}\r\n"), &with(json!({}))),
        Some("tools/list") => Response::Json(200, with(json!({"tools": Session::new().tools}))),
        Some("tools/call") => Response::Json(
            200,
            with(json!({"content": [{"type": "text", "text": body["params"]["arguments"].to_string()}]})),
        ),
        _ => Response::Json(200, with(json!({}))),
    }
}

/// A JSON response with further header lines.
pub fn raw(status: u16, headers: &str, body: &str) -> Response {
    let length = body.len();
    Response::bytes(format!(
        "HTTP/1.1 {status} Status\r\nconnection: close\r\ncontent-type: application/json\r\n{headers}content-length: {length}\r\n\r\n{body}"
    ))
}

pub fn call(tool: &str, arguments: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
        .to_string()
}

pub fn request(method: &str) -> String {
    json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": {}}).to_string()
}

/// The arguments that start a witness on a free port, with its log in `log`.
pub fn arguments<'a>(target: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["witness", "--to", target, "-o", "log", "--listen", "127.0.0.1:0"], more].concat()
}

/// It is killed when dropped.
pub struct Running {
    child: Option<Child>,
    /// That of its first connector.
    pub url: String,
    pub client: Client,
}

impl Running {
    pub fn start(home: &Home, server: &McpServer, more: &[&str]) -> Self {
        Self::of(&mut home.command(&arguments(&server.target(), more)))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
        let Some(Ok(url)) = url else { panic!("it did not start: {:?}", Ran::from(child.wait_with_output().unwrap())) };
        let client = Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        Self { child: Some(child), url, client: client.timeout(Duration::from_secs(60)).build().unwrap() }
    }

    /// Another path on the same witness.
    pub fn at(&self, path: &str) -> String {
        format!("{}/{path}", self.url.rsplit_once('/').unwrap().0)
    }

    pub fn post(&self, body: impl Into<reqwest::blocking::Body>) -> RequestBuilder {
        self.client.post(&self.url).header("content-type", "application/json").body(body)
    }

    /// Opens an MCP session and lists its tools, as TrueForge does.
    pub fn connect(&self) -> String {
        let response = self.post(request("initialize")).send().unwrap();
        let session = response.headers()["mcp-session-id"].to_str().unwrap().to_owned();
        assert_eq!(reply(self.post(request("tools/list")).header("mcp-session-id", &session)).0, 200);
        session
    }

    pub fn call(&self, tool: &str, arguments: Value) -> (u16, String) {
        reply(self.post(call(tool, arguments)))
    }

    pub fn health(&self) -> u16 {
        let response = self.client.get(self.at("healthz")).send().unwrap();
        assert_eq!(response.headers()["server"], "proofmark-witness");
        response.status().as_u16()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(self.child.as_ref().unwrap())
    }

    /// Sends SIGTERM, and waits.
    pub fn stop(mut self) -> Ran {
        kill_process(self.pid(), Signal::TERM).unwrap();
        self.child.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            drop(child.kill().and_then(|()| child.wait()));
        }
    }
}

pub fn reply(request: RequestBuilder) -> (u16, String) {
    let response = request.send().unwrap();
    (response.status().as_u16(), response.text().unwrap())
}

/// The sealed segments in `log`, and all their records.
pub struct Log {
    pub segments: Vec<Segment>,
    pub records: Vec<Logged>,
}

impl Log {
    pub fn of(home: &Home) -> Self {
        let names = home.list("log").into_iter().filter(|name| witness::number_in(name).is_some());
        let (segments, records): (_, Vec<_>) =
            names.map(|name| read_segment(&home.read(&format!("log/{name}")))).unzip();
        Self { segments, records: records.concat() }
    }

    pub fn calls(&self) -> Vec<&ToolCall> {
        self.records
            .iter()
            .filter_map(|logged| if let WitnessRecord::Call(call) = &logged.record { Some(call) } else { None })
            .collect()
    }

    pub fn results(&self) -> Vec<&CallResult> {
        self.records
            .iter()
            .filter_map(|logged| if let WitnessRecord::Result(end) = &logged.record { Some(end) } else { None })
            .collect()
    }

    pub fn endings(&self) -> Vec<Ending> {
        self.results().iter().map(|result| result.ending).collect()
    }

    pub fn refusals(&self) -> Vec<Option<Refusal>> {
        self.calls().iter().map(|call| call.refused).collect()
    }
}

#[track_caller]
pub fn until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Holds up the threads that wait at it, until it is opened.
#[derive(Clone, Default)]
pub struct Latch(Arc<std::sync::OnceLock<()>>);

impl Latch {
    pub fn wait(&self) {
        self.0.wait();
    }

    pub fn open(&self) {
        self.0.get_or_init(|| ());
    }
}
