//! Asking one TrueForge server: its routes, and when to try again.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use url::Url;

use crate::error::{Error, Result};
use crate::json::Doc;
use crate::limits;

const TRIES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A TrueForge server that the caller named. Cloning it is cheap.
#[derive(Clone)]
pub struct Server {
    base: Url,
    pub(super) transport: Arc<dyn Transport>,
}

/// All that reaches the network. A build without the `cli` feature has none, and so can make no [`Server`].
pub(super) trait Transport: Send + Sync {
    /// One request, which is a POST if it has a body, and its reply of at most `limit` bytes.
    fn exchange(&self, url: &Url, body: Option<String>, limit: usize) -> Result<String, RequestError>;

    /// The time by the server's clock, if its reply to a GET states one.
    fn clock(&self, url: &Url) -> Result<Option<Timestamp>, RequestError>;

    /// A stream of server-sent events, unread.
    fn subscribe(&self, url: &Url) -> Result<Box<dyn Read>, RequestError>;
}

/// A request that gave no usable reply.
#[derive(Debug, Clone)]
pub struct RequestError {
    pub error: Error,
    /// `None` if no whole reply came.
    pub status: Option<StatusCode>,
    /// The reply was TrueForge's own error, and not some page from a proxy or another program.
    pub from_trueforge: bool,
    pub(super) retry: Retry,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Retry {
    Never,
    /// Each try has already cost a whole time-out.
    Once,
    Soon,
    After(Duration),
    /// The reply was over its limit, at this many bytes or more.
    Smaller(usize),
}

impl RequestError {
    /// TrueForge itself says that there is no such thing.
    pub fn is_gone(&self) -> bool {
        self.from_trueforge && self.status == Some(StatusCode::NOT_FOUND)
    }

    /// The least size of a reply that was too large.
    pub(super) fn oversize(&self) -> Option<usize> {
        if let Retry::Smaller(bytes) = self.retry { Some(bytes) } else { None }
    }

    /// The credentials are missing, wrong or not enough.
    pub fn is_refused(&self) -> bool {
        matches!(self.status, Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN))
    }
}

impl From<Error> for RequestError {
    fn from(error: Error) -> Self {
        Self { error, status: None, from_trueforge: false, retry: Retry::Never }
    }
}

impl From<RequestError> for Error {
    fn from(failure: RequestError) -> Self {
        failure.error
    }
}

impl Server {
    /// Where a standalone server listens.
    pub const DEFAULT_ADDRESS: &str = "http://localhost:8790";

    pub(super) fn over(base: Url, transport: impl Transport + 'static) -> Self {
        Self { base, transport: Arc::new(transport) }
    }

    /// The address, without credentials.
    pub fn address(&self) -> &str {
        address_of(&self.base)
    }

    /// The URL of a path under `/api/v1`. Each segment is escaped, so no id can change the route.
    pub(crate) fn api(&self, segments: &[&str]) -> Result<Url> {
        if let Some(odd) = segments.iter().find(|segment| matches!(**segment, "" | "." | "..")) {
            return Err(Error::new(format_args!("\"{odd}\" cannot be an id or a name")));
        }
        Ok(self.url(["api", "v1"].iter().chain(segments).copied()))
    }

    pub(crate) fn url<'s>(&self, segments: impl IntoIterator<Item = &'s str>) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    /// Reads a JSON reply, trying again after a passing fault.
    pub(crate) fn get(&self, url: &Url) -> Result<Doc<'static>, RequestError> {
        self.get_within(url, limits::REPLY_BYTES)
    }

    /// As [`Server::get`], for a reply of at most `limit` bytes.
    pub(super) fn get_within(&self, url: &Url, limit: usize) -> Result<Doc<'static>, RequestError> {
        self.json(url, self.get_text(url, limit)?)
    }

    /// Reads a JSON reply, with no second try.
    pub fn get_once(&self, url: &Url) -> Result<Doc<'static>, RequestError> {
        self.json(url, self.transport.exchange(url, None, limits::REPLY_BYTES)?)
    }

    /// Reads any reply, trying again after a passing fault.
    pub(super) fn get_text(&self, url: &Url, limit: usize) -> Result<String, RequestError> {
        let mut tries = 0;
        loop {
            let failure = match self.transport.exchange(url, None, limit) {
                Ok(text) => return Ok(text),
                Err(failure) => failure,
            };
            tries += 1;
            let backoff = (FIRST_PAUSE * (1 << (tries - 1))).mul_f64(rand::random_range(0.75..1.25));
            std::thread::sleep(match failure.retry {
                Retry::Soon if tries < TRIES => backoff,
                Retry::Once if tries < 2 => backoff,
                Retry::After(asked) if tries < TRIES && asked <= LONGEST_PAUSE => asked.max(backoff),
                _ => return Err(failure),
            });
        }
    }

    /// The time by the server's own clock, if its reply states one.
    pub(crate) fn clock(&self, url: &Url) -> Result<Option<Timestamp>, RequestError> {
        self.transport.clock(url)
    }

    /// Sends JSON exactly once: TrueForge cancels a running turn when its input is posted again.
    pub fn post(&self, url: &Url, body: String) -> Result<Doc<'static>, RequestError> {
        self.json(url, self.transport.exchange(url, Some(body), limits::REPLY_BYTES)?)
    }

    fn json(&self, url: &Url, text: String) -> Result<Doc<'static>, RequestError> {
        let is_page = text.trim_start().starts_with('<');
        Doc::parse(text).map_err(|error| {
            let what = if is_page { "an HTML page".to_owned() } else { error.to_string() };
            Error::new(format_args!("the reply from {url} is {what}")).hint(CHECK_ADDRESS).into()
        })
    }
}

pub(super) fn address_of(base: &Url) -> &str {
    base.as_str().trim_end_matches('/')
}

pub(super) const CHECK_ADDRESS: &str =
    "check that --server is TrueForge's own address, with its path prefix if it has one";
