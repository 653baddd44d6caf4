//! One MCP server that the witness stands in front of.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use hyper::header::{HeaderMap, HeaderValue};
use hyper::{Method, header};
use reqwest::Url;

use super::last_answers::LastAnswers;
use super::{Config, locked};
use crate::bundle::Content;
use crate::bundle::witness::ServedConnector;
use crate::error::{Context, Error, Result};
use crate::json::Doc;
use crate::policy::{Access, Policy};
use crate::probe::Probes;
use crate::replay::{self, Endpoint};
use crate::trail::{Hints, ToolName};
use crate::trueforge::{causes, http_client};

/// The path that says whether the witness can log.
pub const HEALTH: &str = "healthz";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Shorter than any common server keeps an idle connection. A write sent as one closes could not be shown not to have run.
const IDLE_CONNECTION: Duration = Duration::from_millis(1500);

/// The most tools whose annotations are kept. Any other counts as a write.
const TOOLS: usize = 20_000;

pub struct Upstream {
    pub name: String,
    url: Url,
    client: reqwest::Client,
    /// Headers that the witness adds.
    credentials: HeaderMap,
    /// What no reply may carry into the log.
    pub secrets: Vec<String>,
    /// Whether each tool is a read: only if it has been annotated as one every time that it was listed.
    reads: Mutex<HashMap<String, bool>>,
    pub probes: Option<Probing>,
    pub last_answers: LastAnswers,
}

/// The probes that are read around a connector's writes.
pub struct Probing {
    pub probes: Arc<Probes>,
    /// Held from the reading before a write to the reading after it.
    pub one_at_a_time: Arc<tokio::sync::Mutex<()>>,
}

impl Upstream {
    pub fn all(config: &Config) -> Result<Vec<Self>> {
        let names = config.targets.iter().map(|target| name_in(target)).collect::<Result<BTreeSet<_>>>()?;
        if names.len() < config.targets.len() {
            return Err(Error::new("two --to options have the same name"));
        }
        // A probe that is named after a connector reads that one's state. Any other may read them all.
        let is_shared = |probe: &str| !names.contains(probe);
        let shared_turn = (!config.probes.only(is_shared).is_empty()).then(Arc::default);
        let connector = |(name, endpoint): (&str, Endpoint)| {
            let probes = Some(config.probes.only(|probe| probe == name || is_shared(probe)))
                .filter(|probes| !probes.is_empty())
                .map(|probes| Probing {
                    probes: probes.into(),
                    one_at_a_time: shared_turn.clone().unwrap_or_default(),
                });
            Self::new(name, &endpoint, probes)
        };
        replay::route(&config.targets, &names, config.environment)?.into_iter().map(connector).collect()
    }

    fn new(name: &str, endpoint: &Endpoint, probes: Option<Probing>) -> Result<Self> {
        let (url, credentials) = endpoint.http().ok_or_else(|| {
            Error::new(format_args!("{name} is not an http or https URL")).hint("the witness speaks Streamable HTTP")
        })?;
        let client = http_client(url)
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_CONNECTION)
            .build()
            .map_err(|error| causes(&error))
            .context("cannot set up HTTP")?;
        // The builder turns a user and password in the address into a header.
        let prepared = client.post(url.clone()).headers(credentials.clone()).build();
        let prepared =
            prepared.map_err(reqwest::Error::without_url).context(format_args!("cannot use {name}'s address"))?;
        Ok(Self {
            name: name.to_owned(),
            url: prepared.url().clone(),
            client,
            credentials: prepared.headers().clone(),
            secrets: endpoint.secrets().to_vec(),
            reads: Mutex::default(),
            probes,
            last_answers: LastAnswers::default(),
        })
    }

    /// A query counts too: that is where some hosts want their key.
    pub fn holds_credential(&self) -> bool {
        !self.credentials.is_empty() || self.url.query().is_some()
    }

    pub fn served(&self) -> ServedConnector {
        let upstream = Content::Present(self.url.origin().ascii_serialization());
        ServedConnector { name: self.name.clone(), upstream, holds_credential: self.holds_credential() }
    }

    /// Sends a request once, and gives the response with its body unread.
    pub async fn send(
        &self,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> reqwest::Result<reqwest::Response> {
        for (name, value) in &self.credentials {
            headers.insert(name, value.clone());
        }
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let mut request = reqwest::Request::new(method, self.url.clone());
        *request.headers_mut() = headers;
        *request.body_mut() = (!body.is_empty()).then(|| body.into());
        self.client.execute(request).await
    }

    /// What the policy says of the tool now, or else its annotations. A request names no agent, so a tool on which
    /// the agents' sections differ counts as a write, and the gate decides once it has found the session.
    pub fn access(&self, tool: &str, policy: &Policy) -> Access {
        let annotated = match locked(&self.reads).get(tool) {
            Some(true) => Access::Read,
            Some(false) | None => Access::Undeclared,
        };
        let (tool, now) = (ToolName::on(&self.name, tool), jiff::Timestamp::now().as_millisecond());
        let (mildest, strictest) = policy.access_for_any_agent(&tool, now, annotated).into_inner();
        if mildest == strictest { strictest } else { Access::Write }
    }

    /// Takes note of a list of tools, as JSON text, that has just passed through.
    pub fn learn(&self, tools: &str) {
        let mut reads = locked(&self.reads);
        for (name, is_read) in reads_in(tools) {
            if reads.len() < TOOLS || reads.contains_key(&name) {
                *reads.entry(name).or_insert(true) &= is_read;
            }
        }
    }

    /// As [`Upstream::learn`], for a list from an earlier run. The latest counts, so that a restart
    /// takes up annotations that were put right.
    pub fn recall(&self, tools: &str) {
        for (name, _) in reads_in(tools) {
            locked(&self.reads).remove(&name);
        }
        self.learn(tools);
    }
}

fn reads_in(tools: &str) -> Vec<(String, bool)> {
    let Ok(tools) = Doc::parse(tools) else { return Vec::new() };
    let read = |tool: crate::json::Json<'_>| {
        Some((tool.text("name")?.into_owned(), Hints::read(tool).writes() == Some(false)))
    };
    tools.root().items().filter_map(read).collect()
}

fn name_in(target: &str) -> Result<&str> {
    let is_name = |name: &&str| {
        name.starts_with(|char: char| char.is_ascii_alphanumeric())
            && name.chars().all(|char| char.is_ascii_alphanumeric() || "._-".contains(char))
    };
    // The address may hold a password, so it is not repeated.
    match target.split_once('=').map(|(name, _)| name.trim()).filter(is_name) {
        Some(HEALTH) => {
            Err(Error::new(format_args!("/{HEALTH} is the witness's own route")).hint("choose another name"))
        }
        Some(name) => Ok(name),
        None => Err(Error::new("--to needs a name of letters, digits, dots and dashes, and then the MCP server's URL")
            .hint("write it like --to inventory=http://localhost:9000/mcp, with the connector's name in TrueForge")),
    }
}
