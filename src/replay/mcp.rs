//! One Streamable HTTP MCP server. Nothing here, or in the libraries below, sends a call twice.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion,
};
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::NeverRetry;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::runtime::Runtime;

use crate::error::{Context, Error, Result};
use crate::limits;
use crate::trueforge::{causes, http_client};

/// One reply from an MCP server. Its entry must fit in a line of a bundle, even once escaped again.
const REPLY_BYTES: usize = 24 * limits::MIB;

/// Pages of one server's tool list.
const TOOL_PAGES: usize = 1000;

/// Anything shorter would be found by chance in what a server says.
const SHORTEST_SECRET: usize = 8;

/// Where a server is, and how to sign in. It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    headers: HeaderMap,
    secrets: Vec<String>,
}

impl Endpoint {
    /// `token` is a bearer token, and `header` is any one header, as `Name: value`.
    pub fn new(address: &str, token: Option<&str>, header: Option<&str>) -> Result<Self> {
        // The address may hold a password, so it is not repeated.
        let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(
            || {
                Error::new("the MCP server's address is not an http or https URL")
                    .hint("write it like http://localhost:9000/mcp")
            },
        )?;
        let in_url =
            url.password().map(String::from).into_iter().chain(url.query_pairs().map(|(_, value)| value.into_owned()));
        let mut endpoint = Self { secrets: in_url.collect(), url, headers: HeaderMap::new() };
        if let Some(token) = token {
            endpoint.add_header(AUTHORIZATION.as_str(), &format!("Bearer {}", last_word(token)))?;
        }
        if let Some(header) = header {
            let (name, value) = header.split_once(':').ok_or_else(|| Error::new("write the header as Name: value"))?;
            endpoint.add_header(name.trim(), value.trim())?;
        }
        endpoint.secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        Ok(endpoint)
    }

    fn add_header(&mut self, name: &str, text: &str) -> Result<()> {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::from_str(text)) else {
            return Err(Error::new("the MCP credentials have a character that a header cannot carry"));
        };
        value.set_sensitive(true);
        self.headers.insert(name, value);
        self.secrets.push(last_word(text).to_owned());
        Ok(())
    }

    /// The address without its password and query, for the operator's eyes.
    pub fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    /// Takes the credentials out of words that came from the server, which may echo them.
    fn scrub(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    fn scrub_value(&self, value: &mut Value) {
        match value {
            Value::String(text) if self.secrets.iter().any(|secret| text.contains(secret)) => *text = self.scrub(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_value(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.scrub_value(member)),
            _ => {}
        }
    }

    fn recordable(&self, said: &impl Serialize) -> Result<Value> {
        let mut value = serde_json::to_value(said).context("cannot record the reply")?;
        self.scrub_value(&mut value);
        Ok(value)
    }

    /// What went wrong on the way, without the address.
    fn trouble(&self, error: &(dyn StdError + 'static)) -> Error {
        let said = |words: &dyn std::fmt::Display| Error::new(format_args!("{:.300}", self.scrub(&words.to_string())));
        match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(error)) if error.source().is_some() => said(&causes(error)),
            Some(StreamableHttpError::Client(_)) => Error::new("the request failed"),
            Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
                Error::new("it refused the credentials, or needs some")
            }
            _ => said(&error),
        }
    }
}

fn last_word(text: &str) -> &str {
    text.split_whitespace().last().unwrap_or_default()
}

/// What a server said to a call.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Answer {
    Result(Value),
    /// A JSON-RPC error.
    Error(Value),
}

pub(super) struct Connection {
    // Dropped first, while the runtime is still there.
    service: RunningService<RoleClient, ClientConfig>,
    runtime: Runtime,
    endpoint: Endpoint,
    timeout: Duration,
}

impl Connection {
    pub fn open(endpoint: &Endpoint, timeout: Duration) -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot set up HTTP")?;
        let client = http_client(&endpoint.url)
            .default_headers(endpoint.headers.clone())
            .retry(reqwest::retry::never())
            // A call on a connection that the server is just closing would be lost, and cannot be retried.
            .pool_idle_timeout(Duration::from_secs(1))
            .build()
            .map_err(|error| causes(&error))
            .context("cannot set up HTTP")?;
        let mut config =
            StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str()).reinit_on_expired_session(false);
        config.retry_config = Arc::new(NeverRetry::default());
        (config.max_json_response_size, config.max_sse_event_size) = (REPLY_BYTES, REPLY_BYTES);
        // The handshake that TrueForge makes.
        let greeting = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("proofmark", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let starting = async { greeting.serve(StreamableHttpClientTransport::with_client(client, config)).await };
        let service = wait(&runtime, timeout, starting)?.map_err(|error| match &error {
            ClientInitializeError::TransportError { error, .. } => endpoint.trouble(&*error.error),
            _ => endpoint.trouble(&error),
        })?;
        Ok(Self { service, runtime, endpoint: endpoint.clone(), timeout })
    }

    /// The name and version that the server gives itself.
    pub fn implementation(&self) -> Option<Value> {
        let info = self.service.peer_info()?.server_info.clone()?;
        self.endpoint.recordable(&serde_json::json!({"name": info.name, "version": info.version})).ok()
    }

    pub fn tools(&self) -> Result<Value> {
        let listing = async {
            self.service.clear_response_cache().await;
            self.service.list_all_tools_with_max_pages(TOOL_PAGES).await
        };
        let listed = wait(&self.runtime, self.timeout, listing)?.map_err(|error| self.trouble(&error))?;
        self.endpoint.recordable(&listed.items)
    }

    /// `Err` if no answer came, in which case the call may or may not have run.
    pub fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<Answer> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        // Plain `call_tool` sends the call again when a server asks for more input.
        match wait(&self.runtime, self.timeout, self.service.call_tool_once(request))? {
            Ok(CallToolResponse::Complete(result)) => self.endpoint.recordable(&result).map(Answer::Result),
            Ok(_) => Err(Error::new("it asked for more input, or put the call off as a task")),
            Err(ServiceError::McpError(error)) => self.endpoint.recordable(&error).map(Answer::Error),
            Err(error) => Err(self.trouble(&error)),
        }
    }

    fn trouble(&self, error: &ServiceError) -> Error {
        match error {
            ServiceError::TransportSend(error) => self.endpoint.trouble(&*error.error),
            _ => self.endpoint.trouble(error),
        }
    }
}

impl Drop for Connection {
    /// Ends the MCP session. The evidence does not depend on whether that works.
    fn drop(&mut self) {
        drop(wait(&self.runtime, Duration::from_secs(2), self.service.close()));
    }
}

fn wait<T>(runtime: &Runtime, timeout: Duration, work: impl Future<Output = T>) -> Result<T> {
    let timed = async {
        // The runtime has stood still since the last call, so let it first see connections that closed.
        tokio::task::yield_now().await;
        tokio::time::timeout(timeout, work).await
    };
    runtime
        .block_on(timed)
        .map_err(|_| Error::new(format_args!("it took over {} s", timeout.as_secs())).hint("raise --timeout"))
}
