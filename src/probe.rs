//! Readings of outside state that the recorder takes itself.
//!
//! A probe is named by the operator on the command line, never by evidence or a policy. Its address,
//! path or command may hold a secret, so only its name goes into a bundle or a message.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use reqwest::Url;
use reqwest::blocking::{Client, ClientBuilder};
use serde::Serialize;

use crate::bundle::{Draft, EntryKind};
use crate::error::{Context, Error, Result};
use crate::json::{Digest, Hashing};
use crate::trueforge::{causes, http_client};

/// The most text that a reading keeps beside its digest. State of any size is hashed.
pub const CONTENT_BYTES: usize = 64 << 10;

/// The variables that hold credentials for TrueForge, an MCP server or the witness, which a command does not get.
const SECRET_PREFIXES: [&[u8]; 3] = [b"TRUEFORGE_", b"PROOFMARK_MCP_", b"PROOFMARK_WITNESS_"];

const FORMS: &str = "write NAME=https://..., NAME=file:PATH or NAME=command:COMMAND";

/// One place to read state from. It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub struct Probe {
    name: String,
    source: ProbeSource,
}

#[derive(Clone)]
enum ProbeSource {
    /// With a client of its own, which has none of TrueForge's credentials.
    Http(Url, Client),
    File(PathBuf),
    Command(String),
}

/// What a probe gave.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ProbeReading {
    pub name: String,
    pub started: Timestamp,
    /// The entry's own time.
    #[serde(skip)]
    pub ended: Timestamp,
    /// Of the exact bytes.
    pub sha256: Digest,
    /// The same bytes, if they are short and UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

impl ProbeReading {
    /// Its `probe` entry.
    pub fn draft(&self) -> Result<Draft> {
        Draft::of(EntryKind::Probe, self, Some(self.ended))
    }
}

impl FromStr for Probe {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|char| char.is_ascii_alphanumeric() || "._-".contains(char))
        };
        let (name, source) = text
            .split_once('=')
            .map(|(name, source)| (name.trim(), source.trim_start()))
            .filter(|(name, _)| is_name(name))
            .ok_or_else(|| Error::new("a probe needs a name of letters, digits, dots and dashes").hint(FORMS))?;
        let (scheme, rest) = source.split_once(':').unwrap_or_default();
        let source = match scheme.to_ascii_lowercase().as_str() {
            _ if rest.trim().is_empty() => None,
            "http" | "https" => Url::parse(source).ok().map(ProbeSource::http).transpose()?,
            "file" if rest.starts_with("//") => {
                Url::parse(source).ok().and_then(|url| url.to_file_path().ok()).map(ProbeSource::File)
            }
            "file" => Some(ProbeSource::File(rest.into())),
            "command" => Some(ProbeSource::Command(rest.to_owned())),
            _ => None,
        };
        let unusable = || Error::new(format_args!("the probe {name} is not a URL, a file or a command")).hint(FORMS);
        Ok(Self { name: name.to_owned(), source: source.ok_or_else(unusable)? })
    }
}

/// The probes that the operator gave, each under its own name.
#[derive(Clone, Default)]
pub struct Probes {
    probes: Vec<Probe>,
    timeout: Duration,
}

impl Probes {
    /// `timeout` bounds each reading.
    pub fn new(probes: Vec<Probe>, timeout: Duration) -> Result<Self> {
        let mut names = foldhash::HashSet::default();
        if let Some(repeated) = probes.iter().find(|probe| !names.insert(probe.name.clone())) {
            return Err(Error::new(format_args!("two probes are named {}", repeated.name)));
        }
        Ok(Self { probes, timeout })
    }

    pub fn is_empty(&self) -> bool {
        self.probes.is_empty()
    }

    /// Those whose names `is_wanted` accepts.
    pub fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self { probes: self.probes.iter().filter(|probe| is_wanted(&probe.name)).cloned().collect(), ..*self }
    }

    /// Reads each probe once, in the order given. A failure is never taken for a reading.
    pub fn read(&self) -> Result<Vec<ProbeReading>> {
        let read = |probe: &Probe| {
            let started = now();
            let (sha256, content) =
                probe.source.read(self.timeout).map_err(|error| error.within(format_args!("probe {}", probe.name)))?;
            Ok(ProbeReading { name: probe.name.clone(), started, ended: now(), sha256, content })
        };
        self.probes.iter().map(read).collect()
    }
}

fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

type ProbedState = (Digest, Option<String>);

impl ProbeSource {
    fn http(url: Url) -> Result<Self> {
        let client = ClientBuilder::from(http_client(&url)).build().map_err(|error| causes(&error));
        Ok(Self::Http(url, client.context("cannot set up HTTP")?))
    }

    fn read(&self, timeout: Duration) -> Result<ProbedState> {
        match self {
            Self::Http(url, client) => fetch(client, url, timeout).and_then(not_empty),
            Self::File(path) => {
                let path = path.clone();
                within(timeout, move || state_of(std::fs::File::open(path)?))
            }
            Self::Command(command) => run(command, timeout).and_then(not_empty),
        }
    }
}

/// A pipeline whose first command fails prints nothing and exits with 0, and would never show a change.
fn not_empty(state: ProbedState) -> Result<ProbedState> {
    if state.1.as_ref().is_some_and(|text| text.trim().is_empty()) {
        return Err(Error::new("it gave nothing, which is also what a broken probe gives")
            .hint("if the state can be empty, have the probe say so, as with `command:COMMAND && echo end`"));
    }
    Ok(state)
}

fn state_of(source: impl Read) -> io::Result<ProbedState> {
    let (mut hashing, mut start) = (Hashing::new(source), Vec::new());
    hashing.by_ref().take(CONTENT_BYTES as u64 + 1).read_to_end(&mut start)?;
    Ok((hashing.finish()?, String::from_utf8(start).ok().filter(|text| text.len() <= CONTENT_BYTES)))
}

/// A pipe or a network drive can block for ever, so the reading has a thread that can be left behind.
fn within(timeout: Duration, read: impl FnOnce() -> io::Result<ProbedState> + Send + 'static) -> Result<ProbedState> {
    let (send, receive) = std::sync::mpsc::channel();
    std::thread::spawn(move || send.send(read()));
    receive.recv_timeout(timeout).map_err(|_| too_slow(timeout))?.context("cannot read it")
}

fn too_slow(timeout: Duration) -> Error {
    Error::new(format_args!("it did not end within {} s", timeout.as_secs())).hint("raise --probe-timeout")
}

fn fetch(client: &Client, url: &Url, timeout: Duration) -> Result<ProbedState> {
    let failed = |error: reqwest::Error| match error.is_timeout() {
        true => too_slow(timeout),
        false => Error::new(format_args!("cannot reach it: {}", causes(&error.without_url()))),
    };
    let request = client.get(url.clone()).header(reqwest::header::CACHE_CONTROL, "no-cache");
    let response = request.timeout(timeout).send().map_err(failed)?;
    if !response.status().is_success() {
        return Err(Error::new(format_args!("it answered {}", response.status())));
    }
    state_of(response).map_err(|error| Error::new(format_args!("cannot read its reply: {}", causes(&error))))
}

/// One of the operator's commands, without Proofmark's credentials in its environment.
pub(crate) fn shell(command: &str) -> Command {
    let (program, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut shell = Command::new(program);
    let is_secret = |name: &OsStr| SECRET_PREFIXES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix));
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_secret(name)) {
        shell.env_remove(name);
    }
    shell.args([flag, command]);
    shell
}

fn run(command: &str, timeout: Duration) -> Result<ProbedState> {
    let deadline = Instant::now() + timeout;
    let mut child = shell(command).stdin(Stdio::null()).stdout(Stdio::piped()).spawn().context("cannot start it")?;
    let output = child.stdout.take();
    let state = within(timeout, move || state_of(output.ok_or(io::ErrorKind::BrokenPipe)?));
    // Its output can end before it does.
    while state.is_ok() && Instant::now() < deadline {
        match child.try_wait().context("cannot wait for it")? {
            Some(status) if status.success() => return state,
            Some(status) => return Err(Error::new(format_args!("it ended with {status}"))),
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    drop(child.kill().and_then(|()| child.wait()));
    state.and(Err(too_slow(timeout)))
}
