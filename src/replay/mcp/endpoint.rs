//! Where an MCP server is, how to sign in, and keeping those credentials out of what is recorded.

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::compare::leaves;
use crate::error::{Context, Error, Result};
use crate::json::Doc;

/// Anything shorter would be found by chance in what a server says.
const SHORTEST_SECRET: usize = 8;

/// Where a server is, and how to sign in. It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub struct Endpoint {
    pub(super) target: EndpointAddress,
    secrets: Vec<String>,
}

#[derive(Clone)]
pub(super) enum EndpointAddress {
    Http(Url, HeaderMap),
    /// A shell command that starts a server on its standard streams.
    Command(String),
}

impl Endpoint {
    /// `token` is a bearer token, and `header` is any one header, as `Name: value`.
    pub fn new(address: &str, token: Option<&str>, header: Option<&str>) -> Result<Self> {
        let (scheme, command) = address.trim().split_once(':').unwrap_or_default();
        if scheme.eq_ignore_ascii_case("command") && !command.trim().is_empty() {
            return Ok(Self { target: EndpointAddress::Command(command.to_owned()), secrets: Vec::new() });
        }
        // The address may hold a password, so it is not repeated.
        let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(
            || {
                Error::new("the MCP server's address is not an http or https URL, or a command")
                    .hint("write it like http://localhost:9000/mcp, or 'command:node server.js'")
            },
        )?;
        let in_url =
            url.password().map(String::from).into_iter().chain(url.query_pairs().map(|(_, value)| value.into_owned()));
        let (mut secrets, mut headers): (Vec<_>, _) = (in_url.collect(), HeaderMap::new());
        let bearer = token.map(|token| format!("Bearer {}", last_word(token)));
        let header =
            header.map(|header| header.split_once(':').ok_or_else(|| Error::new("write the header as Name: value")));
        for (name, text) in
            bearer.as_deref().map(|bearer| (AUTHORIZATION.as_str(), bearer)).into_iter().chain(header.transpose()?)
        {
            let (name, value) = sensitive_header(name.trim(), text.trim())?;
            headers.insert(name, value);
            secrets.push(last_word(text).to_owned());
        }
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        Ok(Self { target: EndpointAddress::Http(url, headers), secrets })
    }

    /// For the operator's eyes: the address without its password and query. A command may hold a secret anywhere.
    pub fn address(&self) -> String {
        match &self.target {
            EndpointAddress::Http(url, _) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
            EndpointAddress::Command(_) => "the server that the command starts".to_owned(),
        }
    }

    /// The URL, and the headers that sign in. `None` for a command.
    pub fn http(&self) -> Option<(&Url, &HeaderMap)> {
        match &self.target {
            EndpointAddress::Http(url, headers) => Some((url, headers)),
            EndpointAddress::Command(_) => None,
        }
    }

    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// What to try when nothing there speaks MCP.
    pub fn advice(&self) -> &'static str {
        match self.target {
            EndpointAddress::Http(..) => {
                "give the server's whole Streamable HTTP address, which often ends in /mcp; --help says how to sign in"
            }
            EndpointAddress::Command(_) => "give a command that serves MCP on its standard input and output",
        }
    }

    /// Takes the credentials out of words that came from the server, which may echo them.
    pub(super) fn scrub(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    pub(super) fn scrub_json(&self, said: Doc<'static>) -> Result<Doc<'static>> {
        if self.secrets.is_empty() {
            return Ok(said);
        }
        let scrubbed = leaves::replaced(said.root(), |leaf| {
            let text = leaf.text();
            Some(self.scrub(&text)).filter(|scrubbed| *scrubbed != text)
        });
        Doc::parse(scrubbed).context("cannot record the reply")
    }
}

fn sensitive_header(name: &str, text: &str) -> Result<(HeaderName, HeaderValue)> {
    let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::from_str(text)) else {
        return Err(Error::new("the MCP credentials have a character that a header cannot carry"));
    };
    value.set_sensitive(true);
    Ok((name, value))
}

fn last_word(text: &str) -> &str {
    text.split_whitespace().last().unwrap_or_default()
}
