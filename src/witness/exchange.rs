//! One request that has been read, on its way to the MCP server and back.

use std::sync::Arc;

use bytes::Bytes;
use hyper::StatusCode;
use hyper::header::{HeaderMap, HeaderValue, LOCATION, WWW_AUTHENTICATE};
use tokio::time::{Instant, timeout_at};

use super::connector::Upstream;
use super::http::{self, ConnectorAnswer, Method, Rejection, Relay, Responder, SESSION_HEADER};
use super::log::Durability;
use super::proxy::Proxy;
use super::session_ids::SessionId;
use crate::bundle::Content;
use crate::bundle::witness::{Ending, McpSession, ToolCall, ToolPage, WitnessRecord};
use crate::json::{Doc, Kind};
use crate::trueforge::causes;

pub struct Exchange {
    pub proxy: Arc<Proxy>,
    pub connector: Arc<Upstream>,
    pub verb: hyper::Method,
    /// As the MCP server is to get them.
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The JSON text of the request's id.
    pub id: Option<String>,
    pub session: Option<SessionId>,
    /// It has an MCP session id that this witness did not issue.
    pub is_foreign: bool,
}

/// A request that has been sent and waited for. The caller does not have the answer yet.
pub struct AnsweredRequest {
    pub answer: ConnectorAnswer,
    pub status: Option<StatusCode>,
    pub release: PendingReply,
}

/// What the caller is still to get.
pub enum PendingReply {
    Rest(Relay),
    /// The response broke off, or came too slowly.
    Broken(Relay, Rejection),
    Nothing(Responder, Rejection),
}

/// Why there is no response to relay.
struct RelayFailure {
    ending: Ending,
    status: Option<StatusCode>,
    rejection: Rejection,
}

impl Exchange {
    pub async fn run(mut self, method: Method, responder: Responder) {
        match method {
            Method::CallTool { tool, arguments, params } => {
                let content = |text: Option<String>| text.map_or(Content::Absent, Content::Present);
                let call = ToolCall::new(&self.connector.name, self.own_session(), &tool, "", true);
                self.call(ToolCall { arguments: content(arguments), params: content(params), ..call }, responder).await;
            }
            _ if self.is_foreign => self.reject(responder, &Rejection::unknown_session()),
            Method::ListTools { later_page } if self.id.is_some() => {
                let AnsweredRequest { answer, release, .. } = self.ask(responder).await;
                if let (Ending::Result, Some(result)) = (answer.ending, answer.reply) {
                    self.log_tools(&result, later_page).await;
                }
                self.release(release).await;
            }
            method => match self.send(method == Method::Initialize, Instant::now() + self.proxy.timeout).await {
                Ok(response) if method == Method::Listen => self.listen(Relay::new(response, responder)).await,
                Ok(response) => Relay::new(response, responder).finish().await,
                Err(failure) => self.reject(responder, &failure.rejection),
            },
        }
    }

    pub fn own_session(&self) -> Option<&str> {
        self.session.as_ref().map(|session| session.own.as_str())
    }

    /// The MCP server's own id for the session, unless it keeps none.
    pub fn upstream_session(&self) -> Option<&HeaderValue> {
        self.session.as_ref()?.upstream.as_ref()
    }

    pub fn reject(&self, responder: Responder, rejection: &Rejection) {
        // A caller that has left needs no answer.
        drop(responder.send(rejection.response(self.id.as_deref())));
    }

    /// Sends the request, and waits for its answer.
    pub async fn ask(&mut self, responder: Responder) -> AnsweredRequest {
        let (deadline, credentials) = (Instant::now() + self.proxy.timeout, http::credentials_in(&self.headers));
        let mut relay = match self.send(false, deadline).await {
            Ok(response) => Relay::new(response, responder),
            Err(RelayFailure { ending, status, rejection }) => {
                return AnsweredRequest {
                    answer: ending.into(),
                    status,
                    release: PendingReply::Nothing(responder, rejection),
                };
            }
        };
        let status = Some(relay.status());
        let (answer, release) =
            match timeout_at(deadline, relay.until_answer(self.id.as_deref().unwrap_or_default())).await {
                Ok(Some(answer)) => (answer, PendingReply::Rest(relay)),
                Ok(None) => (Ending::Unanswered.into(), PendingReply::Broken(relay, broke_off())),
                Err(_) => (Ending::Unanswered.into(), PendingReply::Broken(relay, too_slow())),
            };
        // A server may echo a credential, which no log may hold.
        let mut secrets =
            credentials.iter().map(Vec::as_slice).chain(self.connector.secrets.iter().map(String::as_bytes));
        let has_secret =
            |reply: &String| secrets.any(|secret| memchr::memmem::find(reply.as_bytes(), secret).is_some());
        let answer = if answer.reply.as_ref().is_some_and(has_secret) { Ending::Unreadable.into() } else { answer };
        AnsweredRequest { answer, status, release }
    }

    pub async fn release(&self, release: PendingReply) {
        match release {
            PendingReply::Rest(relay) => relay.finish().await,
            PendingReply::Broken(relay, rejection) => relay.fail(&rejection, self.id.as_deref()),
            PendingReply::Nothing(responder, rejection) => self.reject(responder, &rejection),
        }
    }

    /// A stream with no end must not hold up a stop.
    async fn listen(&self, relay: Relay) {
        let mut stopping = self.proxy.stopping.subscribe();
        tokio::select! {
            () = relay.finish() => {}
            _ = stopping.wait_for(|is_stopping| *is_stopping) => {}
        }
    }

    /// The response, with the witness's own session id in place of the server's.
    async fn send(&mut self, initializes: bool, deadline: Instant) -> Result<reqwest::Response, RelayFailure> {
        let (headers, body) = (std::mem::take(&mut self.headers), std::mem::take(&mut self.body));
        let mut response = match timeout_at(deadline, self.connector.send(self.verb.clone(), headers, body)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return Err(self.unreachable(error)),
            Err(_) => return Err(RelayFailure { ending: Ending::Unanswered, status: None, rejection: too_slow() }),
        };
        let status = response.status();
        let failure = |ending, rejection| RelayFailure { ending, status: Some(status), rejection };
        self.explain(&response, initializes);
        // The caller would follow it, round the witness.
        if status.is_redirection() {
            return Err(failure(
                Ending::HttpError,
                Rejection::new(StatusCode::BAD_GATEWAY, "the MCP server redirects"),
            ));
        }
        let stated = response.headers_mut().remove(SESSION_HEADER).filter(|stated| !stated.is_empty());
        // A `DELETE` that succeeds has ended the session.
        let is_alive = status.is_success() && self.verb == hyper::Method::POST;
        if let Some(session) = self.upstream_session().filter(|_| is_alive) {
            self.connector.last_answers.note(session, std::time::Instant::now());
        }
        let own = match (self.own_session(), stated) {
            (Some(own), Some(stated)) => {
                if status.is_success() && Some(&stated) != self.upstream_session() {
                    self.proxy.ids.change_upstream(own, stated);
                }
                Some(own.to_owned())
            }
            (None, stated) if status.is_success() && (initializes || stated.is_some()) => {
                self.open_session(stated).await
            }
            _ => None,
        };
        match own.and_then(|own| HeaderValue::try_from(own).ok()) {
            Some(own) => drop(response.headers_mut().insert(SESSION_HEADER, own)),
            None if initializes && status.is_success() => {
                return Err(failure(Ending::Unanswered, Rejection::cannot_log()));
            }
            None => {}
        }
        Ok(response)
    }

    /// `None` if the id could not be logged.
    async fn open_session(&self, upstream: Option<HeaderValue>) -> Option<String> {
        let session = self.proxy.ids.issue(&self.connector.name, upstream).ok()?.own;
        let record =
            WitnessRecord::Session(McpSession { server: self.connector.name.clone(), session: session.clone() });
        self.proxy.log.put(&record, Durability::Synced).await.map(|_| session)
    }

    async fn log_tools(&self, result: &str, later_page: bool) {
        let Ok(result) = Doc::parse(result) else { return };
        let Some(tools) = result.root().get("tools").filter(|tools| tools.kind() == Kind::Array) else { return };
        self.connector.learn(tools.raw());
        let page = ToolPage {
            server: self.connector.name.clone(),
            session: self.own_session().map(str::to_owned),
            partial: later_page || result.root().get("nextCursor").is_some_and(|cursor| !cursor.is_null()),
            tools: tools.raw().to_owned(),
        };
        // A list that could not be logged is passed on all the same: it changes nothing, and its absence acquits nobody.
        self.proxy.log.put(&WitnessRecord::Tools(page), Durability::Written).await;
    }

    /// The cause goes to the operator alone: it may name the server, or have a word that makes TrueForge try again.
    fn unreachable(&self, error: reqwest::Error) -> RelayFailure {
        let (ending, rejection) = match error.is_connect() {
            true => (
                Ending::Unsent,
                Rejection::new(StatusCode::BAD_GATEWAY, "the MCP server is not reachable; nothing was sent"),
            ),
            false => (Ending::Unanswered, broke_off()),
        };
        let (name, cause) = (&self.connector.name, causes(&error.without_url()));
        self.proxy.operator.warn("upstream", format_args!("no answer from {name}: {cause}"));
        RelayFailure { ending, status: None, rejection }
    }

    /// Tells the operator the likely cause of a response that shows a mistake in the setup.
    fn explain(&self, response: &reqwest::Response, initializes: bool) {
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let cause = match response.status().as_u16() {
            300..=399 => {
                format!(
                    "it redirects to {}. Give --to that address",
                    header(LOCATION).split('?').next().unwrap_or_default()
                )
            }
            401 if header(WWW_AUTHENTICATE).contains("resource_metadata") => {
                "it wants an OAuth token, which the witness cannot get. Give the connector or the witness a token"
                    .to_owned()
            }
            400 | 404 | 405 if initializes => {
                "it may speak only legacy HTTP+SSE. Give --to its Streamable HTTP address, which often ends in /mcp"
                    .to_owned()
            }
            _ => return,
        };
        self.proxy
            .operator
            .warn("setup", format_args!("{} answered {}: {cause}.", self.connector.name, response.status()));
    }
}

fn broke_off() -> Rejection {
    Rejection::new(StatusCode::BAD_GATEWAY, "the MCP server broke off; the request may have run")
}

fn too_slow() -> Rejection {
    Rejection::new(StatusCode::GATEWAY_TIMEOUT, "the MCP server did not answer in time; the request may have run")
}
