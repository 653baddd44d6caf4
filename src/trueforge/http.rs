//! HTTP to one TrueForge server: its address, time-outs, and errors that name the fix.

use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use jiff::Timestamp;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{ACCEPT, CONTENT_TYPE, DATE, HeaderMap, HeaderName, RETRY_AFTER};
use reqwest::{StatusCode, Url};

use super::client::{CHECK_ADDRESS, RequestError, Retry, Server, Transport, address_of};
use super::credentials::Credentials;
use super::proxy;
use crate::error::{Context, Error, Result};
use crate::json::Doc;
use crate::{files, limits};

struct Http {
    base: Url,
    client: Client,
    credentials: Credentials,
    timeout: Duration,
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
        Ok(Self::over(base.clone(), Http { base, client, credentials, timeout }))
    }
}

impl Transport for Http {
    fn exchange(&self, url: &Url, body: Option<String>, limit: usize) -> Result<String, RequestError> {
        let request = match body {
            Some(json) => self.client.post(url.clone()).header(CONTENT_TYPE, "application/json").body(json),
            None => self.client.get(url.clone()),
        };
        // Set on the request, the time-out covers the whole reply, however slowly it drips.
        let response = self.send(url, request.timeout(self.timeout))?;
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

    fn clock(&self, url: &Url) -> Result<Option<Timestamp>, RequestError> {
        Ok(date_in(self.send(url, self.client.get(url.clone()))?.headers(), DATE))
    }

    fn subscribe(&self, url: &Url) -> Result<Box<dyn Read>, RequestError> {
        Ok(Box::new(self.send(url, self.client.get(url.clone()).header(ACCEPT, "text/event-stream"))?))
    }
}

impl Http {
    /// Sends one request, and gives the reply with its body unread if its status is a success.
    fn send(&self, url: &Url, request: RequestBuilder) -> Result<Response, RequestError> {
        let response = request.send().map_err(|error| self.unreachable(error))?;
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
        let message = format!("cannot reach {}: {}", address_of(&self.base), causes(&error.without_url()));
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
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.trim().parse();
    seconds.ok().map(Duration::from_secs).or_else(|| {
        let now = date_in(headers, DATE).unwrap_or_else(Timestamp::now);
        Some(date_in(headers, RETRY_AFTER)?.duration_since(now).try_into().unwrap_or_default())
    })
}

fn date_in(headers: &HeaderMap, name: HeaderName) -> Option<Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(headers.get(name)?.to_str().ok()?.trim()).ok()
}

/// The innermost cause, which is the one that says something.
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
