//! HTTP to one TrueForge server: its address, time-outs, retries, and errors that name the fix.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{CONTENT_TYPE, DATE, HeaderMap, RETRY_AFTER};
use reqwest::{Method, StatusCode, Url};

use super::credentials::Credentials;
use super::proxy;
use crate::error::{Context, Error, Result};
use crate::json::Doc;
use crate::{files, limits};

const TRIES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A TrueForge server that the caller named. Cloning it is cheap.
#[derive(Clone)]
pub struct Server {
    base: Url,
    client: Client,
    credentials: Credentials,
    timeout: Duration,
}

/// A request that gave no usable reply.
#[derive(Debug, Clone)]
pub struct RequestError {
    pub error: Error,
    /// `None` if no whole reply came.
    pub status: Option<StatusCode>,
    /// The reply was TrueForge's own error, and not some page from a proxy or another program.
    pub from_trueforge: bool,
    retry: Retry,
}

#[derive(Debug, Clone, Copy)]
enum Retry {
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

/// A client for one address. It follows no redirect, so that nothing sent can reach another host.
pub fn http_client(address: &Url) -> reqwest::ClientBuilder {
    // TrueForge may listen on IPv6 alone, which some systems leave out of `localhost`.
    let loopback = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].map(|ip| SocketAddr::new(ip, 0));
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("proofmark/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .resolve_to_addrs("localhost", &loopback);
    if is_loopback(address) {
        builder = builder.no_proxy();
    }
    // Loading the system's certificates is slow, and fails where there are none.
    if address.scheme() == "https" { builder } else { builder.tls_certs_only([]) }
}

fn is_loopback(address: &Url) -> bool {
    let host = address.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Server {
    /// Where a standalone server listens.
    pub const DEFAULT_ADDRESS: &str = "http://localhost:8790";

    /// Contacts nothing yet. `address` may have a path prefix, and `user:password@` for a gateway.
    /// `timeout` bounds each request.
    pub fn new(address: &str, mut credentials: Credentials, timeout: Duration) -> Result<Self> {
        // The address may hold a password, so it is not repeated.
        let unusable = || {
            Error::new("the server's address is not an http or https URL")
                .hint(format_args!("write it like {}", Self::DEFAULT_ADDRESS))
        };
        let mut base = Url::parse(address.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(unusable)?;
        if !base.username().is_empty() || base.password().is_some() {
            let pair = format!("{}:{}", base.username(), base.password().unwrap_or_default());
            credentials.basic = Some(percent_encoding::percent_decode_str(&pair).decode_utf8_lossy().into_owned());
            base.set_username("").and_then(|()| base.set_password(None)).map_err(|()| unusable())?;
        }
        let prefix = base.path().trim_end_matches('/').trim_end_matches("/api/v1").to_owned();
        base.set_path(&prefix);
        base.set_query(None);
        base.set_fragment(None);
        let builder =
            reqwest::blocking::ClientBuilder::from(http_client(&base).default_headers(credentials.headers()?));
        let client = builder.timeout(timeout).build().map_err(|error| causes(&error)).context("cannot set up HTTP")?;
        Ok(Self { base, client, credentials, timeout })
    }

    /// The address, without credentials.
    pub fn address(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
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
        self.json(url, self.exchange(Method::GET, url, limits::REPLY_BYTES, |request| request)?)
    }

    /// Reads any reply, trying again after a passing fault.
    pub(super) fn get_text(&self, url: &Url, limit: usize) -> Result<String, RequestError> {
        let mut tries = 0;
        loop {
            let failure = match self.exchange(Method::GET, url, limit, |request| request) {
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

    /// Sends JSON exactly once: TrueForge cancels a running turn when its input is posted again.
    pub fn post(&self, url: &Url, body: String) -> Result<Doc<'static>, RequestError> {
        self.json(
            url,
            self.exchange(Method::POST, url, limits::REPLY_BYTES, |request| {
                request.header(CONTENT_TYPE, "application/json").body(body)
            })?,
        )
    }

    fn json(&self, url: &Url, text: String) -> Result<Doc<'static>, RequestError> {
        let is_page = text.trim_start().starts_with('<');
        Doc::parse(text).map_err(|error| {
            let what = if is_page { "an HTML page".to_owned() } else { error.to_string() };
            Error::new(format_args!("the reply from {url} is {what}")).hint(CHECK_ADDRESS).into()
        })
    }

    fn exchange(
        &self,
        method: Method,
        url: &Url,
        limit: usize,
        shape: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<String, RequestError> {
        // Set on the request, the time-out covers the whole reply, however slowly it drips.
        let response = self.send(method, url, |request| shape(request).timeout(self.timeout))?;
        let announced = response.content_length().and_then(|bytes| usize::try_from(bytes).ok()).unwrap_or_default();
        let bytes = files::read_limited(response, limit).map_err(|error| {
            let timed_out =
                error.get_ref().and_then(|inner| inner.downcast_ref()).is_some_and(reqwest::Error::is_timeout);
            let retry = match error.kind() {
                std::io::ErrorKind::FileTooLarge => Retry::Smaller(announced.max(limit)),
                _ if timed_out => Retry::Once,
                _ => Retry::Soon,
            };
            RequestError {
                retry,
                ..Error::new(format_args!("cannot read the reply from {url}: {}", causes(&error))).into()
            }
        })?;
        Ok(String::from_utf8(bytes).context(format_args!("the reply from {url} is not text"))?)
    }

    /// Sends one request, and gives the reply with its body unread if its status is a success.
    pub(crate) fn send(
        &self,
        method: Method,
        url: &Url,
        shape: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, RequestError> {
        let response =
            shape(self.client.request(method, url.clone())).send().map_err(|error| self.unreachable(error))?;
        if response.status().is_success() { Ok(response) } else { Err(self.refusal(url, response)) }
    }

    fn unreachable(&self, error: reqwest::Error) -> RequestError {
        let (retry, hint) = match &error {
            error if error.is_timeout() => (Retry::Once, "if the server is only slow, raise --timeout"),
            error if causes(error).contains("certificate") => {
                (Retry::Never, "for a private certificate authority, set SSL_CERT_FILE to its PEM file")
            }
            error if error.is_connect() => {
                (Retry::Once, "is TrueForge running? Give its address with --server or TRUEFORGE_BASE_URL")
            }
            _ => (Retry::Soon, CHECK_ADDRESS),
        };
        let by_proxy = proxy::unsupported_setting(&self.base, |name| std::env::var(name).ok());
        let hint = by_proxy.as_deref().filter(|_| error.is_connect() && !is_loopback(&self.base)).unwrap_or(hint);
        let message = format!("cannot reach {}: {}", self.address(), causes(&error.without_url()));
        RequestError { retry, ..Error::new(message).hint(hint).into() }
    }

    fn refusal(&self, url: &Url, response: Response) -> RequestError {
        let status = response.status();
        let asked_pause = asked_pause(response.headers());
        let body = files::read_limited(response, limits::MIB)
            .ok()
            .and_then(|bytes| Doc::parse(String::from_utf8(bytes).ok()?).ok());
        let words = body.as_ref().and_then(|body| body.root().pointer("/error/message")?.as_str());
        let said = words.as_ref().map(|words| format!(": {:.300}", self.credentials.scrub(words))).unwrap_or_default();
        let error = Error::new(format_args!("{url} answered {status}{said}"));
        let error = match status.as_u16() {
            300..=399 => error.hint("redirects are not followed, so that credentials stay with one host: give the final address"),
            401 => error.hint("set TRUEFORGE_TOKEN to a user's ID token (TRUEFORGE_API_KEY cannot read events), or TRUEFORGE_BASIC_AUTH=user:password for a gateway"),
            403 => error.hint("only a session's creator, or someone it is shared with, may read it"),
            404 if words.is_none() => error.hint(CHECK_ADDRESS),
            _ => error,
        };
        let passing = status == StatusCode::TOO_MANY_REQUESTS
            || status == StatusCode::REQUEST_TIMEOUT
            || status.is_server_error();
        let retry = if passing { asked_pause.map_or(Retry::Soon, Retry::After) } else { Retry::Never };
        RequestError { error, status: Some(status), from_trueforge: words.is_some(), retry }
    }
}

/// `Retry-After` is a number of seconds or a date, which is by the server's own clock.
fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |text| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let asked = text(RETRY_AFTER)?;
    asked.parse().ok().map(Duration::from_secs).or_else(|| {
        let now = text(DATE).and_then(date).unwrap_or_else(Timestamp::now);
        Some(date(asked)?.duration_since(now).try_into().unwrap_or_default())
    })
}

const CHECK_ADDRESS: &str = "check that --server is TrueForge's own address, with its path prefix if it has one";

/// The innermost cause, which is the one that says something.
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
