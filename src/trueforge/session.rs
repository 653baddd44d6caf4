//! Reading one whole session: every turn of every branch, and how its agent is set up.

use std::collections::BTreeSet;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;

use super::client::{RequestError, Server};
use super::pages::each_page;
use crate::bundle::EntryKind;
use crate::error::{Error, Result};
use crate::json::{self, Doc, Json, Kind};

/// The largest pages that the server gives.
const TURNS_A_PAGE: u32 = 25;
const EVENTS_A_PAGE: u32 = 100;

/// Requests in flight at once.
const CONNECTIONS: usize = 16;

/// How often a session is read before giving up on its holding still.
const READS: u32 = 5;

/// A row of the turn list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedTurn {
    pub id: String,
    pub parent: Option<String>,
    pub status: String,
    pub created_at: String,
    /// The turn object, as sent.
    pub json: String,
}

/// Something to record other than a turn or an event.
#[derive(Debug, Clone)]
pub struct Item {
    pub kind: EntryKind,
    pub value: Doc<'static>,
    pub seen: Timestamp,
}

impl Item {
    fn now(kind: EntryKind, json: String) -> Result<Self> {
        Ok(Self { kind, value: Doc::parse(json).map_err(Error::new)?, seen: Timestamp::now() })
    }
}

/// The session, its saved agent and its connectors' tools, as they are now.
#[derive(Debug, Clone, Default)]
pub struct Setting {
    pub items: Vec<Item>,
    /// What could not be read, in words for the user.
    pub unavailable: Vec<String>,
    listed_servers: BTreeSet<String>,
}

impl Setting {
    pub fn read(server: &Server, session: &str) -> Result<Self, RequestError> {
        let mut setting = Self::default();
        let own = Item::now(EntryKind::Session, object_at(server, &["sessions", session])?)?;
        if !own.value.root().get("id").is_some_and(|id| id.is(session)) {
            return Err(Error::new("the server answered with another session than the one asked for").into());
        }
        let agent = own.value.root().get("agent").filter(|agent| agent.get("spec").is_none());
        let saved_id = agent.and_then(|agent| agent.text("id")).map(String::from);
        setting.items.push(own);
        if let Some(id) = saved_id
            && let Some(agent) = setting.optional("the saved agent", object_at(server, &["agents", &id]))?
        {
            setting.items.push(Item::now(EntryKind::Agent, agent)?);
        }
        let specs = setting
            .items
            .iter()
            .filter_map(|item| item.value.root().pointer("/agent/spec").or(item.value.root().get("manifest")));
        let mounted = specs.flat_map(connector_names).collect();
        setting.add_tools(server, mounted)?;
        Ok(setting)
    }

    /// Adds the tools of those of `connectors` that it lacks.
    pub fn add_tools(&mut self, server: &Server, connectors: BTreeSet<String>) -> Result<(), RequestError> {
        for name in connectors {
            if !self.listed_servers.insert(name.clone()) {
                continue;
            }
            let reply = self.optional(
                &format!("the tools of {name}"),
                server.get(&server.api(&["mcp-servers", &name, "tools"])?),
            )?;
            let tools =
                reply.as_ref().and_then(|reply| reply.root().get("data")).filter(|tools| tools.kind() == Kind::Array);
            let mut json = String::from("{\"server\":");
            json::write_string(&mut json, &name);
            json.extend([",\"tools\":", tools.map_or("null", Json::raw), "}"]);
            self.items.push(Item::now(EntryKind::Tools, json)?);
        }
        Ok(())
    }

    /// An agent can be deleted and a connector can be down; the session is still worth recording.
    fn optional<T>(&mut self, what: &str, reply: Result<T, RequestError>) -> Result<Option<T>, RequestError> {
        match reply {
            Err(failure) if failure.status.is_some() => {
                self.unavailable.push(format!("cannot read {what}: {}", failure.error));
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

fn connector_names(holder: Json<'_>) -> impl Iterator<Item = String> {
    holder.list("mcp_servers").filter_map(|connector| connector.text("name")).map(String::from)
}

fn object_at(server: &Server, path: &[&str]) -> Result<String, RequestError> {
    let url = server.api(path)?;
    let reply = server.get(&url)?;
    let object = reply.root().get("data").filter(|data| data.kind() == Kind::Object);
    Ok(object.ok_or_else(|| Error::new(format_args!("the reply from {url} is not TrueForge's")))?.raw().to_owned())
}

impl Server {
    /// The server's version, if it will say: 0.1.4 names it only in its API description.
    pub(crate) fn version(&self) -> Option<String> {
        let stated = |url, pointer| Some(self.get(&url).ok()?.root().pointer(pointer)?.as_str()?.into_owned());
        stated(self.url(["healthz"]), "/version").or_else(|| stated(self.api(&["openapi.json"]).ok()?, "/info/version"))
    }

    /// Every turn of every branch, oldest first, and never before its parent.
    pub(crate) fn turns(&self, session: &str) -> Result<Vec<ListedTurn>, RequestError> {
        let mut turns = Vec::new();
        each_page(self, &self.api(&["sessions", session, "turns"])?, TURNS_A_PAGE, |rows| {
            rows.iter().try_for_each(|row| {
                let text = |pointer| row.pointer(pointer).and_then(Json::as_str).map(String::from);
                turns.push(ListedTurn {
                    id: text("/id").ok_or_else(|| Error::new("the server lists a turn with no id"))?,
                    parent: text("/previous_turn_id"),
                    status: text("/state/status").unwrap_or_default(),
                    created_at: text("/created_at").unwrap_or_default(),
                    json: row.raw().to_owned(),
                });
                Ok(())
            })
        })?;
        Ok(parents_first(turns))
    }
}

/// Neither the list's order nor the clocks of several executors can be relied on for this.
fn parents_first(mut turns: Vec<ListedTurn>) -> Vec<ListedTurn> {
    turns.sort_by(|one, other| one.created_at.cmp(&other.created_at));
    let places: HashMap<_, _> = turns.iter().enumerate().map(|(place, turn)| (turn.id.clone(), place)).collect();
    let mut unplaced: Vec<_> = turns.into_iter().map(Some).collect();
    let mut ordered = Vec::with_capacity(unplaced.len());
    for place in 0..unplaced.len() {
        let start = ordered.len();
        let mut next = unplaced[place].take();
        while let Some(turn) = next {
            next = turn.parent.as_ref().and_then(|parent| unplaced[*places.get(parent)?].take());
            ordered.push(turn);
        }
        ordered[start..].reverse();
    }
    ordered
}

/// One attempt at reading a session.
pub struct Reading<'s> {
    pub server: &'s Server,
    pub session: &'s str,
    pub turns: Vec<ListedTurn>,
}

/// Calls `read` until the turn list is the same after it as before it.
pub fn until_settled<T>(
    server: &Server,
    session: &str,
    mut read: impl FnMut(&Reading<'_>) -> Result<T, RequestError>,
) -> Result<T, RequestError> {
    let mut reading = Reading { server, session, turns: server.turns(session)? };
    for attempt in 0..READS {
        let result = read(&reading)?;
        let after = server.turns(session)?;
        if after
            .iter()
            .map(|turn| (&turn.id, &turn.status))
            .eq(reading.turns.iter().map(|turn| (&turn.id, &turn.status)))
        {
            return Ok(result);
        }
        reading.turns = after;
        std::thread::sleep(Duration::from_millis(50) * attempt);
    }
    Err(Error::new(format_args!("the session changed during each of {READS} reads"))
        .hint("try again when the agent is idle")
        .into())
}

/// One page of a turn's events, prepared, with the connectors that it shows in use.
type Page<T> = Result<(T, Vec<String>), RequestError>;

impl Reading<'_> {
    /// Fetches the events of `turns` concurrently and in bounded memory. `prepare` gets each page on
    /// the thread that fetched it; `take` gets the results in order, with whether the page is its
    /// turn's first. Returns the connectors that the events show in use.
    pub fn each_page<T: Send>(
        &self,
        turns: &[ListedTurn],
        prepare: impl Fn(&ListedTurn, &[Json<'_>]) -> T + Sync,
        mut take: impl FnMut(&ListedTurn, bool, T) -> Result<()>,
    ) -> Result<BTreeSet<String>, RequestError> {
        let (announce, in_order) = sync_channel(2 * CONNECTIONS);
        let queue = Mutex::new((turns.iter(), Some(announce)));
        let claim = || {
            let (turns, announce) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            let (pages, received) = sync_channel(2);
            let turn = turns
                .next()
                .filter(|turn| announce.as_ref().is_some_and(|announce| announce.send((*turn, received)).is_ok()));
            if turn.is_none() {
                *announce = None;
            }
            Some((turn?, pages))
        };
        std::thread::scope(|scope| {
            for _ in 0..CONNECTIONS.min(turns.len()) {
                scope.spawn(|| {
                    std::iter::from_fn(claim).for_each(|(turn, pages)| self.fetch_turn(turn, &prepare, &pages))
                });
            }
            let mut connectors = BTreeSet::new();
            // Leaving early drops the receivers, which stops the workers.
            for (turn, pages) in in_order.into_iter().take(turns.len()) {
                for (number, page) in pages.into_iter().enumerate() {
                    let (prepared, used) = page?;
                    connectors.extend(used);
                    take(turn, number == 0, prepared)?;
                }
            }
            Ok(connectors)
        })
    }

    fn fetch_turn<T>(
        &self,
        turn: &ListedTurn,
        prepare: &impl Fn(&ListedTurn, &[Json<'_>]) -> T,
        pages: &SyncSender<Page<T>>,
    ) {
        let fetch = || {
            each_page(
                self.server,
                &self.server.api(&["sessions", self.session, "turns", &turn.id, "events"])?,
                EVENTS_A_PAGE,
                |events| {
                    let connections =
                        events.iter().filter(|event| event.get("type").is_some_and(|kind| kind.is("mcp.initialize")));
                    let used = connections.copied().flat_map(connector_names).collect();
                    pages.send(Ok((prepare(turn, events), used))).map_err(|_| Error::new("the reader has stopped"))
                },
            )
        };
        if let Err(failure) = fetch() {
            drop(pages.send(Err(failure)));
        }
    }
}
