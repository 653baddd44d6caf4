//! Who may use the witness.

use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, ORIGIN};
use reqwest::Url;

use super::Rejection;
use crate::error::{Error, Result};
use crate::json::Digest;
use crate::witness::Config;
use crate::witness::connector::Upstream;

const TOKEN_VARIABLE: &str = "PROOFMARK_WITNESS_TOKEN";

/// For a caller whose `Authorization` is meant for the MCP server.
const TOKEN_HEADER: HeaderName = HeaderName::from_static("x-proofmark-token");

/// Anything shorter could be guessed, or found by chance in what a server says.
const SHORTEST_SECRET: usize = 8;

pub struct Callers {
    origins: Vec<String>,
    /// Comparing digests takes no longer for a guess that is nearly right.
    token: Option<Digest>,
}

impl Callers {
    pub fn new(config: &Config, connectors: &[Upstream]) -> Result<Self> {
        let token = (config.environment)(TOKEN_VARIABLE);
        let token = token.as_deref().and_then(|token| token.split_whitespace().last());
        if let (None, Some(Upstream { name, .. })) = (token, connectors.iter().find(|own| own.holds_credential())) {
            return Err(Error::new(format_args!(
                "the witness holds a credential or a query for {name}, which anyone who can reach the witness could use"
            ))
            .hint(format_args!(
                "set {TOKEN_VARIABLE}, and give the connector the header `Authorization: Bearer` with it"
            )));
        }
        if token.is_some_and(|token| token.len() < SHORTEST_SECRET) {
            return Err(Error::new(format_args!("{TOKEN_VARIABLE} has fewer than {SHORTEST_SECRET} characters"))
                .hint("make one with `openssl rand -hex 32`"));
        }
        let origin = |text: &String| {
            web_url(text).map(|url| url.origin().ascii_serialization()).ok_or_else(|| {
                Error::new(format_args!("{text} is not a web origin")).hint("write it like https://console.example.com")
            })
        };
        Ok(Self { origins: config.origins.iter().map(origin).collect::<Result<_>>()?, token: token.map(Digest::of) })
    }

    /// Takes the witness's own token out of the headers, since it is no business of the MCP server's.
    pub fn admit(&self, headers: &mut HeaderMap) -> Result<(), Rejection> {
        if !headers.get_all(ORIGIN).iter().all(|origin| self.allows(origin)) {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                "this Origin may not call the witness; see --allow-origin",
            ));
        }
        let given = headers.remove(TOKEN_HEADER);
        let Some(token) = self.token else { return Ok(()) };
        let is_token = |value: &HeaderValue| Digest::of(last_word(value)) == token;
        let is_bearer = headers.get_all(AUTHORIZATION).iter().any(is_token) && headers.remove(AUTHORIZATION).is_some();
        if is_bearer || given.as_ref().is_some_and(is_token) {
            return Ok(());
        }
        let why = "the witness wants its token, as `Authorization: Bearer` or in `X-Proofmark-Token`";
        Err(Rejection::new(StatusCode::UNAUTHORIZED, why))
    }

    fn allows(&self, origin: &HeaderValue) -> bool {
        origin.to_str().ok().and_then(web_url).is_some_and(|url| {
            let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            host == "localhost"
                || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
                || self.origins.contains(&url.origin().ascii_serialization())
        })
    }
}

/// What may be a credential in a caller's headers.
pub fn credentials_in(headers: &HeaderMap) -> Vec<Vec<u8>> {
    let is_credential = |name: &HeaderName| {
        !name.as_str().starts_with("mcp-")
            && ["authorization", "cookie", "key", "password", "secret", "token"]
                .iter()
                .any(|word| name.as_str().ends_with(word))
    };
    let words = headers.iter().filter(|(name, _)| is_credential(name)).map(|(_, value)| last_word(value));
    words.filter(|word| word.len() >= SHORTEST_SECRET).map(<[u8]>::to_vec).collect()
}

fn last_word(value: &HeaderValue) -> &[u8] {
    value.as_bytes().rsplit(u8::is_ascii_whitespace).next().unwrap_or_default()
}

fn web_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
