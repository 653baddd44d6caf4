//! Streamable HTTP. A stream that ends before its response is resumed with a GET, which sends nothing again.

use std::io::{BufReader, Read};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, ClientBuilder, RequestBuilder, Response};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode, Url};

use super::headers::REVISION;
use super::{Incoming, McpAnswer, McpFailure, McpTransport, Outgoing, REPLY_BYTES, STATELESS};
use crate::error::{Context, Error, Result};
use crate::import::sse;
use crate::trueforge::{causes, http_client};

const SESSION: &str = "mcp-session-id";

/// How long to wait before resuming, unless the server says.
const PAUSE: Duration = Duration::from_millis(250);

pub struct McpHttp {
    client: Client,
    url: Url,
    session: Option<HeaderValue>,
    revision: Option<String>,
}

/// How far a response's stream has come.
struct ResponseCursor {
    last_event: Option<String>,
    pause: Duration,
}

impl McpHttp {
    pub fn new(url: &Url, credentials: &HeaderMap) -> Result<Self> {
        let client = http_client(url)
            .default_headers(credentials.clone())
            .retry(reqwest::retry::never())
            // A call on a connection that the server is just closing would be lost, and cannot be retried.
            .pool_idle_timeout(Duration::from_secs(1));
        let client =
            ClientBuilder::from(client).build().map_err(|error| causes(&error)).context("cannot set up HTTP")?;
        Ok(Self { client, url: url.clone(), session: None, revision: None })
    }

    fn request(&self, method: Method, deadline: Instant) -> RequestBuilder {
        let mut request =
            self.client.request(method, self.url.clone()).timeout(deadline.saturating_duration_since(Instant::now()));
        if let Some(session) = &self.session {
            request = request.header(SESSION, session);
        }
        self.revision.iter().fold(request, |request, revision| request.header(REVISION, revision))
    }

    fn post(&self, text: &str, deadline: Instant) -> RequestBuilder {
        let request = self.request(Method::POST, deadline).header(CONTENT_TYPE, "application/json");
        request.header(ACCEPT, "application/json, text/event-stream").body(text.to_owned())
    }

    fn follow(&self, mut stream: Response, awaited: u64, deadline: Instant) -> Result<McpAnswer, McpFailure> {
        let mut cursor = ResponseCursor { last_event: None, pause: PAUSE };
        loop {
            if let Some(answer) = self.read_stream(stream, awaited, &mut cursor, deadline)? {
                return Ok(answer);
            }
            if Instant::now() >= deadline {
                return Err(McpFailure::TimedOut);
            }
            let resumable = cursor.last_event.as_ref().filter(|_| self.revision.as_deref() != Some(STATELESS));
            let last_event = resumable.ok_or_else(|| Error::new("its stream ended before the answer"))?;
            if Instant::now().checked_add(cursor.pause).is_none_or(|later| later >= deadline) {
                return Err(McpFailure::TimedOut);
            }
            std::thread::sleep(cursor.pause);
            let request = self.request(Method::GET, deadline).header(ACCEPT, "text/event-stream");
            stream = request.header("last-event-id", last_event).send().map_err(unreachable)?;
            if !stream.status().is_success() || !is_stream(&stream) {
                let status = stream.status();
                return Err(Error::new(format_args!(
                    "its stream ended before the answer, and resuming it gave {status}"
                ))
                .into());
            }
        }
    }

    /// `None` if the stream ends or breaks first.
    fn read_stream(
        &self,
        stream: Response,
        awaited: u64,
        cursor: &mut ResponseCursor,
        deadline: Instant,
    ) -> Result<Option<McpAnswer>, McpFailure> {
        for frame in sse::frames(BufReader::new(stream)).map_while(Result::ok) {
            cursor.last_event = frame.id.or(cursor.last_event.take()).filter(|id| !id.is_empty());
            cursor.pause = frame.retry.map_or(cursor.pause, |millis| Duration::from_millis(millis.max(10)));
            if frame.data.trim().is_empty() {
                continue;
            }
            match Incoming::read(&frame.data, awaited)? {
                Incoming::Response(answer) => return Ok(Some(answer)),
                Incoming::Request(reply) => drop(self.post(&reply, deadline).send().map_err(unreachable)?),
                Incoming::Other => {}
            }
        }
        Ok(None)
    }
}

impl McpTransport for McpHttp {
    fn send(&mut self, message: &Outgoing, deadline: Instant) -> Result<Option<McpAnswer>, McpFailure> {
        let (revision, others): (Vec<_>, Vec<_>) = message.headers.iter().partition(|(name, _)| name == REVISION);
        self.revision = revision.first().map(|(_, revision)| revision.clone());
        let request = self.post(&message.text, deadline);
        let response = others.into_iter().fold(request, |request, (name, value)| request.header(name, value)).send();
        let response = response.map_err(unreachable)?;
        let status = response.status();
        if status.is_success() {
            self.session = response.headers().get(SESSION).cloned().or(self.session.take());
        }
        match (status, message.id) {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                Err(Error::new("it refused the credentials, or needs some").into())
            }
            (StatusCode::ACCEPTED, _) => Ok(None),
            (_, None) if status.is_success() => Ok(None),
            (_, Some(id)) if status.is_success() && is_stream(&response) => {
                self.follow(response, id, deadline).map(Some)
            }
            (_, id) => read_whole(response, id.unwrap_or_default(), deadline).map(Some),
        }
    }
}

fn read_whole(response: Response, awaited: u64, deadline: Instant) -> Result<McpAnswer, McpFailure> {
    let (status, mut body) = (response.status(), String::new());
    if let Err(error) = response.take(REPLY_BYTES as u64 + 1).read_to_string(&mut body) {
        let broken = Error::new(format_args!("cannot read its answer: {}", error.kind()));
        return Err(if Instant::now() >= deadline { McpFailure::TimedOut } else { broken.into() });
    }
    match Incoming::read(&body, awaited) {
        // Revision 2026-07-28 gives some JSON-RPC errors this status.
        Ok(Incoming::Response(answer @ McpAnswer::Error(_))) if status == StatusCode::BAD_REQUEST => Ok(answer),
        _ if !status.is_success() => {
            let error = Error::new(format!("it answered {status} {}", body.trim()).trim_end());
            Err(if status.is_client_error() { McpFailure::Rejected(error) } else { error.into() })
        }
        Ok(Incoming::Response(answer)) => Ok(answer),
        Ok(_) => Err(Error::new("its answer is not for this request").into()),
        Err(error) => Err(error.into()),
    }
}

fn is_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
    media_type.to_ascii_lowercase().starts_with(b"text/event-stream")
}

fn unreachable(error: reqwest::Error) -> McpFailure {
    if error.is_timeout() { McpFailure::TimedOut } else { Error::new(causes(&error.without_url())).into() }
}

impl Drop for McpHttp {
    /// Ends the MCP session. The evidence does not depend on whether that works.
    fn drop(&mut self) {
        if self.session.is_some() {
            drop(self.request(Method::DELETE, Instant::now() + Duration::from_secs(2)).send());
        }
    }
}
