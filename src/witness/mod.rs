//! The witness: a reverse proxy in front of MCP servers, which keeps its own account of what reached them.
//!
//! `proxy` reads a request, `exchange` sends it on, and `call` adds what a `tools/call` needs. `http` knows the wire,
//! `log` puts records on disk, `ping` asks the server whether a write's session still exists, and `gate` asks
//! TrueForge whether the write was allowed. One thread serves every connection, a second writes the log, and probes
//! and the gate block on threads of their own.

mod call;
mod connector;
mod exchange;
mod gate;
mod http;
mod last_answers;
mod log;
mod ping;
mod proxy;
mod serve;
mod session_ids;

use std::fmt::Display;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use self::connector::Upstream;
use self::gate::{Gate, Spent};
use self::http::Callers;
pub use self::http::{Method, RpcMessage};
use self::log::{LogFolder, LogThread};
use self::proxy::Proxy;
use self::session_ids::SessionIds;
use crate::bundle::witness::{WitnessRecord, WitnessRun};
use crate::error::{Context, Result};
use crate::policy::Policy;
use crate::probe::Probes;
use crate::trueforge::Server;
use crate::trust::SigningKey;

/// Everything that the operator chose.
pub struct Config {
    /// `NAME=URL` for each connector.
    pub targets: Vec<String>,
    pub folder: PathBuf,
    pub listen: String,
    pub key: SigningKey,
    pub policy: Policy,
    pub probes: Probes,
    /// The TrueForge to ask before each write, under `--enforce`.
    pub enforce: Option<Server>,
    /// Web origins that may call, besides those on loopback.
    pub origins: Vec<String>,
    /// The longest wait for an MCP server's answer.
    pub timeout: Duration,
    /// Gives the value of an environment variable.
    pub environment: fn(&str) -> Option<String>,
    /// Tells the operator something.
    pub tell: fn(&str),
}

/// A witness that has its address and has opened its log, but serves nobody yet.
pub struct Witness {
    listener: TcpListener,
    proxy: Arc<Proxy>,
    log_thread: LogThread,
}

impl Witness {
    /// Whatever can be wrong with the options is found before the log is touched.
    pub fn start(config: Config) -> Result<Self> {
        let connectors = Upstream::all(&config)?;
        let callers = Callers::new(&config, &connectors)?;
        let listener = serve::bind(&config.listen)?;
        let (key, operator) = (Arc::new(config.key), Arc::new(Operator::new(config.tell)));
        let folder = LogFolder::open(&config.folder)?;
        let last = folder.seal_what_was_left(&key, &operator)?;
        let gate = match config.enforce {
            Some(server) => {
                let mut spent = Spent::default();
                // Any other run logged no allow for a write that it passed on, or that went round it.
                let marked_spent_allows = |run: &WitnessRun| {
                    run.enforce && connectors.iter().all(|own| run.connectors.iter().any(|then| then.name == own.name))
                };
                let since = folder.read_all(&key, marked_spent_allows, |position, record| {
                    spent.recall(position, record);
                    if let WitnessRecord::Tools(page) = record {
                        connectors.iter().filter(|own| own.name == page.server).for_each(|own| own.recall(&page.tools));
                    }
                })?;
                Some(Gate::new(server, spent, since))
            }
            None => None,
        };
        let served = connectors.iter().map(Upstream::served).collect();
        let (log, log_thread) = log::start(folder, last, key.clone(), served, gate.is_some(), operator.clone())?;
        let ids = SessionIds::new(&key, log.id())?;
        let (connectors, policy, timeout) =
            (connectors.into_iter().map(Arc::new).collect(), config.policy, config.timeout);
        let stopping = tokio::sync::watch::Sender::new(false);
        let proxy = Proxy { connectors, callers, ids, log, gate, policy, timeout, operator, stopping };
        Ok(Self { listener, proxy: Arc::new(proxy), log_thread })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        self.listener.local_addr().context("cannot tell which address it listens on")
    }

    pub fn connectors(&self) -> impl Iterator<Item = &str> {
        self.proxy.connectors.iter().map(|connector| connector.name.as_str())
    }

    /// Serves until `stop` is set, waits a little for the calls under way, and seals the log.
    pub fn run(self, stop: &AtomicBool) -> Result<()> {
        let served = serve::until_stopped(self.listener, &self.proxy, stop);
        served.and(self.log_thread.stop())
    }
}

/// Whoever reads standard error.
struct Operator {
    tell: fn(&str),
    /// When each kind of message was last told.
    told: Mutex<foldhash::HashMap<&'static str, std::time::Instant>>,
}

impl Operator {
    fn new(tell: fn(&str)) -> Self {
        Self { tell, told: Mutex::default() }
    }

    fn tell(&self, message: impl Display) {
        (self.tell)(&format!("{:.0} {message}", jiff::Timestamp::now()));
    }

    /// For what callers can cause as often as they like: each `kind` is told once in ten seconds at most.
    fn warn(&self, kind: &'static str, message: impl Display) {
        let mut told = locked(&self.told);
        if told.get(kind).is_none_or(|last| last.elapsed() >= Duration::from_secs(10)) {
            told.insert(kind, std::time::Instant::now());
            drop(told);
            self.tell(format_args!("warning: {message}"));
        }
    }
}

/// Nothing here panics while it holds a lock, and nothing that a lock guards can be left half changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Adds to a table that callers can grow, and that may be forgotten once it is full.
fn remember<T>(table: &mut foldhash::HashMap<String, T>, key: &str, value: T) {
    const MOST: usize = 10_000;
    if table.len() >= MOST && !table.contains_key(key) {
        table.clear();
    }
    table.insert(key.to_owned(), value);
}
