//! From a caller's request to the exchange that it becomes.

use std::convert::Infallible;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{CONTENT_LENGTH, HeaderMap};
use hyper::{Request, StatusCode};
use tokio::sync::{oneshot, watch};

use super::Operator;
use super::connector::{HEALTH, Upstream};
use super::exchange::Exchange;
use super::gate::Gate;
use super::http::{self, Callers, HttpResponse, Method, Rejection, RpcMessage, SESSION_HEADER};
use super::log::Log;
use super::session_ids::SessionIds;
use crate::policy::Policy;

const OAUTH: &str = "an OAuth sign-in was looked for. Its token would be for the witness and not the MCP server, so there \
    is none: give the connector a header with a token, or give that token to the witness";

const LEGACY_SSE: &str = "a stream was asked for before any initialize had succeeded, as in legacy HTTP+SSE. The witness \
    speaks only Streamable HTTP: check that the MCP server is up, and that --to has its Streamable HTTP address";

/// All that requests share.
pub struct Proxy {
    pub connectors: Vec<Arc<Upstream>>,
    pub callers: Callers,
    pub ids: SessionIds,
    pub log: Arc<Log>,
    pub gate: Option<Gate>,
    pub policy: Policy,
    /// The longest wait for an MCP server's answer.
    pub timeout: std::time::Duration,
    pub operator: Arc<Operator>,
    pub stopping: watch::Sender<bool>,
}

/// A request that is turned away, with its id where that could be read.
type Rejected = (Option<String>, Rejection);

impl Proxy {
    pub async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Result<HttpResponse, Infallible> {
        if request.uri().path().trim_matches('/') == HEALTH {
            return Ok(http::health(self.log.is_sound()));
        }
        let (responder, response) = oneshot::channel();
        match self.clone().read(request).await {
            // A task of its own goes on if the caller leaves, so that the end of a call is still logged.
            Ok((exchange, method)) => drop(tokio::spawn(exchange.run(method, responder))),
            Err((id, rejection)) => {
                let kind = if rejection.why == OAUTH { "oauth" } else { "rejected" };
                self.operator.warn(kind, format_args!("turned a request away: {}", rejection.why));
                return Ok(rejection.response(id.as_deref()));
            }
        }
        let stopped = |_| Rejection::new(StatusCode::BAD_GATEWAY, "the witness stopped").response(None);
        Ok(response.await.unwrap_or_else(stopped))
    }

    async fn read(self: Arc<Self>, request: Request<Incoming>) -> Result<(Exchange, Method), Rejected> {
        let (mut head, body) = request.into_parts();
        let nameless = |rejection| (None, rejection);
        let connector = self.route(&head.uri, &mut head.headers).map_err(nameless)?;
        let body = http::read_body(body).await.map_err(nameless)?;
        let RpcMessage { id, method } = match head.method {
            hyper::Method::POST => RpcMessage::read(&head.headers, &body)?,
            hyper::Method::GET if !head.headers.contains_key(SESSION_HEADER) => {
                return Err(nameless(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, LEGACY_SSE)));
            }
            hyper::Method::GET if body.is_empty() => RpcMessage { id: None, method: Method::Listen },
            hyper::Method::DELETE if body.is_empty() => RpcMessage { id: None, method: Method::Harmless },
            _ => {
                return Err(nameless(Rejection::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "only a POST may carry a message",
                )));
            }
        };
        if method == Method::Unknown && self.gate.is_some() {
            let why = "MCP has no such method, so it could be a write that nobody allowed";
            return Err((id, Rejection::new(StatusCode::FORBIDDEN, why)));
        }
        let mut headers = head.headers;
        if headers.get_all(SESSION_HEADER).iter().count() > 1 {
            return Err((id, Rejection::malformed("the request has two MCP ids in its headers")));
        }
        let stated = headers.remove(SESSION_HEADER).filter(|_| method != Method::Initialize);
        let session = stated.as_ref().and_then(|stated| self.ids.open(&connector.name, stated));
        http::remove_hop_headers(&mut headers);
        headers.remove(CONTENT_LENGTH);
        headers.extend(session.iter().filter_map(|session| Some((SESSION_HEADER, session.upstream.clone()?))));
        let is_foreign = stated.is_some() && session.is_none();
        Ok((Exchange { proxy: self, connector, verb: head.method, headers, body, id, session, is_foreign }, method))
    }

    fn route(&self, uri: &hyper::Uri, headers: &mut HeaderMap) -> Result<Arc<Upstream>, Rejection> {
        if uri.path().contains("/.well-known/") {
            return Err(Rejection::new(StatusCode::NOT_FOUND, OAUTH));
        }
        self.callers.admit(headers)?;
        let name = uri.path().trim_matches('/');
        let connector = self.connectors.iter().find(|connector| connector.name == name).ok_or_else(|| {
            let paths: Vec<_> = self.connectors.iter().map(|connector| format!("/{}", connector.name)).collect();
            Rejection::new(
                StatusCode::NOT_FOUND,
                format_args!("there is no such connector; it serves {}", paths.join(", ")),
            )
        })?;
        // It could change what a call does, and the log would not show it.
        if uri.query().is_some_and(|query| !query.is_empty()) {
            return Err(Rejection::malformed("a query is not passed on; put it in the witness's --to"));
        }
        Ok(connector.clone())
    }
}
