//! Reading one whole session: every turn of every branch.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use url::Url;

use super::client::{RequestError, Server};
use super::pages::{each_page, pages_while};
use super::setting::{connector_names, object_at};
use super::window::{CONNECTIONS, FetchWindow};
use crate::error::{Error, Result};
use crate::json::{self, Digest, Json};
use crate::limits;

/// The largest pages that the server gives.
const TURNS_A_PAGE: u32 = 25;
pub(super) const EVENTS_A_PAGE: u32 = 100;

/// Turn objects hold their input, uploads included. Past this much of them, each is fetched when it is needed.
const TURN_BYTES_HELD: usize = 8 * limits::MIB;

/// How often a session is read before giving up on its holding still.
const READS: u32 = 5;

/// A row of the turn list.
#[derive(Debug, Clone)]
pub struct ListedTurn {
    pub id: String,
    pub parent: Option<String>,
    pub status: String,
    pub created_at: String,
    /// The turn object, [`json::abridged`]. [`SessionReading::object`] gives all of it.
    pub abridged: Arc<str>,
    whole: Option<Arc<str>>,
}

impl PartialEq for ListedTurn {
    fn eq(&self, other: &Self) -> bool {
        self.abridged == other.abridged
    }
}

impl ListedTurn {
    /// Whether it is over, so that its events are all there will be.
    pub fn has_ended(&self) -> bool {
        matches!(self.status.as_str(), "done" | "cancelled" | "error")
    }

    /// From 0.185, it waits for a decision.
    pub fn is_paused(&self) -> bool {
        self.status == "paused"
    }

    /// Whether it could be calling a tool right now.
    pub fn is_running(&self) -> bool {
        !self.has_ended() && !self.is_paused()
    }

    /// A paused turn can run and pause again between two looks, which only its metrics show.
    fn stands_as(&self, other: &Self) -> bool {
        (&self.id, &self.status) == (&other.id, &other.status) && (!self.is_paused() || self == other)
    }
}

/// The address and the digest of each page of a list.
type PageDigests = Vec<(Url, Digest)>;

impl Server {
    /// Every turn of every branch, oldest first, and never before its parent.
    pub(crate) fn turns(&self, session: &str) -> Result<Vec<ListedTurn>, RequestError> {
        Ok(self.paged_turns(session)?.0)
    }

    fn paged_turns(&self, session: &str) -> Result<(Vec<ListedTurn>, PageDigests), RequestError> {
        let (mut turns, mut pages) = (Vec::new(), Vec::new());
        let mut held_bytes = 0;
        pages_while(self, &self.api(&["sessions", session, "turns"])?, TURNS_A_PAGE, |page| {
            pages.push((page.url.clone(), Digest::of(page.reply.raw())));
            for row in page.rows {
                let text = |pointer| row.pointer(pointer).and_then(Json::as_str).map(String::from);
                let abridged: Arc<str> = json::abridged(*row).into();
                // One that abridging hardly shortens is no burden.
                let is_small = row.raw().len() <= 2 * abridged.len();
                let is_held = is_small || held_bytes + row.raw().len() <= TURN_BYTES_HELD;
                held_bytes += if is_held && !is_small { row.raw().len() } else { 0 };
                turns.push(ListedTurn {
                    id: text("/id").ok_or_else(|| Error::new("the server lists a turn with no id"))?,
                    parent: text("/previous_turn_id"),
                    status: text("/state/status").unwrap_or_default(),
                    created_at: text("/created_at").unwrap_or_default(),
                    abridged,
                    whole: is_held.then(|| row.raw().into()),
                });
            }
            Ok(true)
        })?;
        Ok((parents_first(turns), pages))
    }

    pub(crate) fn has_turns(&self, session: &str) -> Result<bool, RequestError> {
        let mut has_turns = false;
        pages_while(self, &self.api(&["sessions", session, "turns"])?, TURNS_A_PAGE, |page| {
            has_turns = !page.rows.is_empty() || !page.last;
            Ok(false)
        })?;
        Ok(has_turns)
    }

    pub(crate) fn event_count(&self, session: &str, turn: &str) -> Result<usize, RequestError> {
        let mut count = 0;
        each_page(self, &self.api(&["sessions", session, "turns", turn, "events"])?, EVENTS_A_PAGE, |events| {
            count += events.len();
            Ok(())
        })?;
        Ok(count)
    }

    /// A digest of all that the server holds of a session, which tells without its bundle that nothing has changed.
    pub(crate) fn fingerprint(&self, session: &str) -> Result<Digest, RequestError> {
        let mut digest = Digest::of(object_at(self, &["sessions", session])?);
        let mut add = |next: Digest| digest = Digest::of([digest.0, next.0].as_flattened());
        let reading = SessionReading { server: self, session, turns: self.turns(session)? };
        let digests = |_: &_, events: &[Json<'_>]| events.iter().map(|event| Digest::of(event.raw())).collect();
        reading.each_page(&reading.turns, digests, |turn, first_page, events: Vec<_>| {
            first_page.then(|| Digest::of(&*turn.abridged)).into_iter().chain(events).for_each(&mut add);
            Ok(())
        })?;
        Ok(digest)
    }

    /// Whether each page is as it was. Their tokens are known by now, so all can be asked for at once.
    fn still_gives(&self, pages: &PageDigests) -> bool {
        let same =
            |(url, digest): &(Url, Digest)| self.get(url).is_ok_and(|page| Digest::of(page.root().raw()) == *digest);
        std::thread::scope(|scope| {
            let shares = pages.chunks(pages.len().div_ceil(CONNECTIONS).max(1));
            let workers: Vec<_> = shares.map(|share| scope.spawn(move || share.iter().all(same))).collect();
            workers.into_iter().all(|worker| worker.join().unwrap_or(false))
        })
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
pub struct SessionReading<'s> {
    pub server: &'s Server,
    pub session: &'s str,
    pub turns: Vec<ListedTurn>,
}

/// Calls `read` until the turn list is the same after it as before it.
pub fn until_settled<T>(
    server: &Server,
    session: &str,
    mut read: impl FnMut(&SessionReading<'_>) -> Result<T, RequestError>,
) -> Result<T, RequestError> {
    let (turns, mut pages) = server.paged_turns(session)?;
    let mut reading = SessionReading { server, session, turns };
    for attempt in 0..READS {
        let result = read(&reading)?;
        // Large pages are read one by one.
        let is_small = reading.turns.iter().all(|turn| turn.whole.is_some());
        if pages.len() > 1 && is_small && server.still_gives(&pages) {
            return Ok(result);
        }
        let after;
        (after, pages) = server.paged_turns(session)?;
        if after.len() == reading.turns.len() && after.iter().zip(&reading.turns).all(|(now, was)| now.stands_as(was)) {
            return Ok(result);
        }
        reading.turns = after;
        std::thread::sleep(Duration::from_millis(50) * attempt);
    }
    Err(Error::new(format_args!("session {session} changed during each of {READS} reads"))
        .hint("try again when the agent is idle")
        .into())
}

/// One page of a turn's events, prepared, with the connectors that it shows in use.
type EventPage<T> = Result<(T, Vec<String>), RequestError>;

impl SessionReading<'_> {
    /// The text of the turn's object, as the server sends it.
    pub fn object<'t>(&self, turn: &'t ListedTurn) -> Result<Cow<'t, str>> {
        match &turn.whole {
            Some(whole) => Ok(Cow::Borrowed(whole)),
            None => Ok(object_at(self.server, &["sessions", self.session, "turns", &turn.id])?.into()),
        }
    }

    /// Fetches the events of `turns` concurrently and in bounded memory. `prepare` gets each page on
    /// the thread that fetched it; `take` gets the results in order, with whether the page is its
    /// turn's first. Returns the connectors that the events show in use.
    pub fn each_page<T: Send>(
        &self,
        turns: &[ListedTurn],
        prepare: impl Fn(&ListedTurn, &[Json<'_>]) -> T + Sync,
        take: impl FnMut(&ListedTurn, bool, T) -> Result<()>,
    ) -> Result<BTreeSet<String>, RequestError> {
        let window = FetchWindow::new();
        let (announce, in_order) = sync_channel(CONNECTIONS);
        let queue = Mutex::new((turns.iter().enumerate(), Some(announce)));
        let claim = |worker| {
            window.wait_for_work(worker);
            let (turns, announce) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            let (pages, received) = sync_channel(1);
            let turn = turns
                .next()
                .filter(|(_, turn)| announce.as_ref().is_some_and(|announce| announce.send((*turn, received)).is_ok()));
            if turn.is_none() {
                *announce = None;
            }
            Some((turn?, pages))
        };
        std::thread::scope(|scope| {
            for worker in 0..CONNECTIONS.min(turns.len()) {
                let (window, prepare) = (&window, &prepare);
                scope.spawn(move || {
                    for ((place, turn), pages) in std::iter::from_fn(|| claim(worker)) {
                        window.wait_for(place);
                        self.fetch_turn(turn, prepare, window, &pages);
                    }
                });
            }
            // Leaving early drops the receivers, which stops the workers once they no longer wait.
            let taken = take_in_order(in_order.into_iter().take(turns.len()), &window, take);
            window.advance_to(usize::MAX);
            taken
        })
    }

    fn fetch_turn<T>(
        &self,
        turn: &ListedTurn,
        prepare: &impl Fn(&ListedTurn, &[Json<'_>]) -> T,
        window: &FetchWindow,
        pages: &SyncSender<EventPage<T>>,
    ) {
        let fetch = || {
            pages_while(
                self.server,
                &self.server.api(&["sessions", self.session, "turns", &turn.id, "events"])?,
                EVENTS_A_PAGE,
                |page| {
                    // Past a missed event, a running turn would show effects without their causes.
                    if page.shifted && !turn.has_ended() {
                        return Ok(false);
                    }
                    window.saw_page(page.reply.raw().len());
                    let events = page.rows;
                    let connections =
                        events.iter().filter(|event| event.get("type").is_some_and(|kind| kind.is("mcp.initialize")));
                    let used = connections.copied().flat_map(connector_names).collect();
                    Ok(pages.send(Ok((prepare(turn, events), used))).is_ok())
                },
            )
        };
        if let Err(failure) = fetch() {
            drop(pages.send(Err(failure)));
        }
    }
}

fn take_in_order<'t, T>(
    turns: impl Iterator<Item = (&'t ListedTurn, Receiver<EventPage<T>>)>,
    window: &FetchWindow,
    mut take: impl FnMut(&ListedTurn, bool, T) -> Result<()>,
) -> Result<BTreeSet<String>, RequestError> {
    let mut connectors = BTreeSet::new();
    for (place, (turn, pages)) in turns.enumerate() {
        window.advance_to(place);
        for (number, page) in pages.into_iter().enumerate() {
            let (prepared, used) = page?;
            connectors.extend(used);
            take(turn, number == 0, prepared)?;
        }
    }
    Ok(connectors)
}
