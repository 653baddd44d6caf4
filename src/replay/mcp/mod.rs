//! One MCP server, spoken to directly so that its answers are kept as it gave them. No call is ever sent twice.
//!
//! A connection opens with `initialize`, as TrueForge's does. A server that refuses that is asked with
//! `server/discover` for revision 2026-07-28, in which each request stands alone.

mod endpoint;
mod headers;
mod http;
mod stdio;

use std::time::{Duration, Instant};

pub use endpoint::Endpoint;
use serde_json::json;

use self::endpoint::EndpointAddress;
use crate::compare::ComparedReply;
use crate::error::{Context, Error, Result};
use crate::json::{Doc, Json, Kind};
use crate::limits;

/// One reply from an MCP server. Its entry must fit in a line of a bundle, even once escaped again.
const REPLY_BYTES: usize = 24 * limits::MIB;

/// Pages of one server's tool list.
const TOOL_PAGES: usize = 1000;

/// The revisions that open with `initialize`, newest first.
const WITH_SESSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const STATELESS: &str = "2026-07-28";

/// What a server said to a request: the exact text of one member of its response.
pub(super) enum McpAnswer {
    Result(Doc<'static>),
    /// A JSON-RPC error.
    Error(Doc<'static>),
}

impl McpAnswer {
    /// What TrueForge would have stored of a call's result, unless it is an error.
    pub fn success(&self) -> Option<String> {
        let Self::Result(result) = self else { return None };
        Some(ComparedReply::of_result(result.root())).filter(|reply| !reply.failed).map(|reply| reply.stored)
    }
}

/// One message to a server.
struct Outgoing {
    text: String,
    /// That of a request, whose response is waited for.
    id: Option<u64>,
    /// For HTTP.
    headers: Vec<(String, String)>,
}

enum McpFailure {
    TimedOut,
    /// The server turned the message away for its form, without a JSON-RPC response.
    Rejected(Error),
    Other(Error),
}

impl From<Error> for McpFailure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

trait McpTransport {
    /// Sends a message once. For a request, gives its response.
    fn send(&mut self, message: &Outgoing, deadline: Instant) -> Result<Option<McpAnswer>, McpFailure>;
}

/// What a message from the server is to a client that waits for one response.
enum Incoming {
    Response(McpAnswer),
    /// A request of the server's, with our reply to it.
    Request(String),
    Other,
}

impl Incoming {
    fn read(text: &str, awaited: u64) -> Result<Self> {
        if text.len() > REPLY_BYTES {
            return Err(too_long());
        }
        let doc = Doc::parse(text.trim_start_matches('\u{feff}')).context("its answer is not JSON")?;
        let message = doc.root();
        let own = |member| {
            message
                .get(member)
                .filter(|value| !value.is_null())
                .and_then(|value| Doc::parse(value.raw().to_owned()).ok())
        };
        Ok(match (message.get("id"), message.text("method")) {
            (Some(id), Some(method)) => {
                let reply = if method == "ping" {
                    r#""result":{}"#
                } else {
                    r#""error":{"code":-32601,"message":"Method not found"}"#
                };
                Self::Request(format!(r#"{{"jsonrpc":"2.0","id":{},{reply}}}"#, id.raw()))
            }
            (Some(id), None) if id.as_u64() == Some(awaited) || id.is(&awaited.to_string()) => {
                let answer = own("error").map(McpAnswer::Error).or(own("result").map(McpAnswer::Result));
                Self::Response(answer.ok_or_else(|| Error::new("its answer has neither a result nor an error"))?)
            }
            _ => Self::Other,
        })
    }
}

fn too_long() -> Error {
    Error::new(format_args!("its answer is over the limit of {} MiB", REPLY_BYTES / limits::MIB))
}

pub(super) struct McpConnection {
    transport: Box<dyn McpTransport>,
    endpoint: Endpoint,
    timeout: Duration,
    requests: u64,
    /// The revision, once it is agreed.
    revision: Option<&'static str>,
    mirrored: headers::HeaderArguments,
    /// The name and version that the server gives itself.
    pub implementation: Option<serde_json::Value>,
}

impl McpConnection {
    pub fn open(endpoint: &Endpoint, timeout: Duration) -> Result<Self> {
        let transport: Box<dyn McpTransport> = match &endpoint.target {
            EndpointAddress::Http(url, credentials) => Box::new(http::McpHttp::new(url, credentials)?),
            EndpointAddress::Command(command) => Box::new(stdio::Process::start(command)?),
        };
        let (endpoint, mirrored) = (endpoint.clone(), headers::HeaderArguments::default());
        let mut connection =
            Self { transport, endpoint, timeout, requests: 0, revision: None, mirrored, implementation: None };
        let greeting =
            format!(r#""protocolVersion":"{}","capabilities":{{}},"clientInfo":{}"#, WITH_SESSIONS[0], client());
        let refusal = match connection.request("initialize", &greeting, Vec::new()) {
            Ok(McpAnswer::Result(result)) => return connection.initialized(result.root()).map(|()| connection),
            Ok(McpAnswer::Error(error)) => refusal(error.root()),
            Err(McpFailure::Rejected(error)) => connection.explain(error.into()),
            Err(failure) => return Err(connection.explain(failure)),
        };
        connection.revision = Some(STATELESS);
        match connection.request("server/discover", "", Vec::new()) {
            Ok(McpAnswer::Result(result)) if result.root().list("supportedVersions").any(|own| own.is(STATELESS)) => {
                connection.introduce(result.root().pointer("/_meta/io.modelcontextprotocol~1serverInfo"));
                Ok(connection)
            }
            _ => Err(refusal),
        }
    }

    fn initialized(&mut self, result: Json<'_>) -> Result<()> {
        let offered = result.text("protocolVersion").unwrap_or_default();
        let unknown =
            || Error::new(format_args!("it speaks the unknown revision {offered:.40}")).hint("upgrade Proofmark");
        self.revision = Some(WITH_SESSIONS.into_iter().find(|own| *own == offered).ok_or_else(unknown)?);
        self.introduce(result.get("serverInfo"));
        let text = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.to_owned();
        self.send(text, None, Vec::new()).map(drop).map_err(|failure| self.explain(failure))
    }

    fn introduce(&mut self, about: Option<Json<'_>>) {
        self.implementation = about.map(|about| json!({"name": about.text("name"), "version": about.text("version")}));
    }

    /// The JSON array of its tools.
    pub fn tools(&mut self) -> Result<Doc<'static>> {
        let (mut tools, mut cursor, mut bytes) = (Vec::new(), String::new(), 0);
        for _ in 0..TOOL_PAGES {
            let page = match self.request("tools/list", &cursor, Vec::new()).map_err(|failure| self.explain(failure))? {
                McpAnswer::Result(page) => page,
                McpAnswer::Error(error) => return Err(refusal(error.root())),
            };
            let listed = page.root().get("tools").filter(|tools| tools.kind() == Kind::Array);
            let listed = listed.ok_or_else(|| Error::new("its answer to tools/list holds no list of tools"))?;
            bytes += listed.raw().len();
            if bytes > REPLY_BYTES {
                return Err(too_long());
            }
            tools.extend(listed.items().map(|tool| tool.raw().to_owned()));
            match page.root().get("nextCursor").filter(|next| !next.is_null() && !next.is("")) {
                Some(next) => cursor = format!(r#""cursor":{}"#, next.raw()),
                None => {
                    let tools = Doc::parse(format!("[{}]", tools.join(","))).context("cannot read its tools")?;
                    self.mirrored = headers::HeaderArguments::of(tools.root());
                    return Ok(tools);
                }
            }
        }
        Err(Error::new(format_args!("its list of tools has over {TOOL_PAGES} pages")))
    }

    /// `Err` if no answer came, in which case the call may or may not have run.
    pub fn call(&mut self, tool: &str, arguments: &str) -> Result<McpAnswer> {
        let headers =
            if self.revision == Some(STATELESS) { self.mirrored.for_call(tool, arguments) } else { Vec::new() };
        let params = format!(r#""name":{},"arguments":{arguments}"#, json!(tool));
        let answer = self.request("tools/call", &params, headers).map_err(|failure| self.explain(failure))?;
        let McpAnswer::Result(result) = &answer else { return Ok(answer) };
        let result = result.root();
        let is_task = result.get("task").is_some() && result.get("content").is_none();
        if result.kind() != Kind::Object {
            Err(Error::new("its result is not an object"))
        } else if is_task || result.get("resultType").is_some_and(|kind| !kind.is("complete")) {
            Err(Error::new("it asked for more input, or put the call off as a task"))
        } else {
            Ok(answer)
        }
    }

    /// `members` are those of `params`, as JSON.
    fn request(
        &mut self,
        method: &str,
        members: &str,
        mut headers: Vec<(String, String)>,
    ) -> Result<McpAnswer, McpFailure> {
        let meta = (self.revision == Some(STATELESS)).then(|| {
            headers.push(("mcp-method".to_owned(), method.to_owned()));
            let meta = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientInfo": client(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
            format!(r#""_meta":{meta}"#)
        });
        let params: Vec<_> =
            [members].into_iter().filter(|members| !members.is_empty()).chain(meta.as_deref()).collect();
        self.requests += 1;
        let (id, params) = (self.requests, params.join(","));
        let text = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{{params}}}}}"#);
        Ok(
            match self
                .send(text, Some(id), headers)?
                .ok_or_else(|| Error::new("it took the request, and gave no answer"))?
            {
                McpAnswer::Result(result) => McpAnswer::Result(self.endpoint.scrub_json(result)?),
                McpAnswer::Error(error) => McpAnswer::Error(self.endpoint.scrub_json(error)?),
            },
        )
    }

    fn send(
        &mut self,
        text: String,
        id: Option<u64>,
        mut headers: Vec<(String, String)>,
    ) -> Result<Option<McpAnswer>, McpFailure> {
        headers.extend(self.revision.map(|revision| (headers::REVISION.to_owned(), revision.to_owned())));
        self.transport.send(&Outgoing { text, id, headers }, Instant::now() + self.timeout)
    }

    fn explain(&self, failure: McpFailure) -> Error {
        match failure {
            McpFailure::TimedOut => {
                Error::new(format_args!("it took over {} s", self.timeout.as_secs())).hint("raise --timeout")
            }
            McpFailure::Rejected(error) | McpFailure::Other(error) => {
                Error { message: format!("{:.300}", self.endpoint.scrub(&error.message)), ..error }
            }
        }
    }
}

fn client() -> serde_json::Value {
    json!({"name": "proofmark", "version": env!("CARGO_PKG_VERSION")})
}

fn refusal(error: Json<'_>) -> Error {
    Error::new(format_args!("it answered with the error {:.300}", error.raw()))
}
