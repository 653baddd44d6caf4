//! One session's part of the witness's log: the connections that are its own, and those that could be.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::arrival::Arrival;
use super::call_index::CallIndex;
use super::claims::{Claims, IN_FLIGHT};
use super::clock::{ClockAnchor, ClockOffset, Window};
use super::log::{LoggedConnection, Witnessed};

/// How long a client may take from an answer to a new connection, in milliseconds.
const RECONNECTING: i64 = 5000;

/// How many calls one connection is taken to carry at a time.
const CALLS_AT_ONCE: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Share {
    pub(super) own: Vec<usize>,
    /// Each with the number of other sessions that could have made it too.
    pub(super) possible: Vec<(usize, usize)>,
    /// By turn, the own connections that it could use.
    pub(super) by_turn: Vec<Vec<usize>>,
    pub(super) anchors: Vec<ClockAnchor>,
    pub(super) clock: ClockOffset,
    /// The session's name for the connector of each connection whose id it stored.
    names: HashMap<usize, String>,
    /// From the session's names for connectors to the witness's, where they differ.
    aliases: BTreeMap<String, String>,
}

/// A connection whose id no session stored, and a turn that could have opened it and made all its calls.
#[derive(Debug, Clone, Copy)]
pub(super) struct ConnectionFit {
    pub connection: usize,
    pub turn: usize,
    pub sign: FitBasis,
    /// The content also fits by the clocks as they read, or the clocks are bounded.
    pub is_timely: bool,
}

/// What a fit rests on, from the weakest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FitBasis {
    /// Nothing rules it out. That keeps a session from being cleared, and never makes the connection its own.
    Loose,
    /// A sandbox command was running.
    Time,
    /// The turn has a call with the same arguments.
    Arguments,
    /// And with the same result.
    Result,
}

const LOOSE: (FitBasis, bool) = (FitBasis::Loose, false);

impl Share {
    /// The connections whose ids the session stored. `is_shared` accepts those that another session stored too.
    pub(super) fn by_ids(claims: &Claims, log: &Witnessed, is_shared: impl Fn(usize) -> bool) -> Self {
        let (own, possible, anchors, names, aliases) = Default::default();
        let mut share =
            Self { own, possible, by_turn: Vec::new(), anchors, clock: ClockOffset::Unknown, names, aliases };
        let connections: Vec<_> =
            claims.stored_ids.iter().map(|stored| log.connection_with(stored.id.as_ref()?)).collect();
        for (stored, number) in claims.stored_ids.iter().zip(&connections) {
            let Some(number) = number.filter(|number| !share.names.contains_key(number)) else { continue };
            let connection = &log.connections[number];
            share.names.insert(number, stored.connector.clone());
            if *connection.connector != stored.connector {
                share.aliases.insert(stored.connector.clone(), connection.connector.to_string());
            }
            if is_shared(number) {
                share.possible.push((number, 1));
            } else {
                share.own.push(number);
                share.anchors.extend(connection.is_issued.then(|| opening(connection, stored.window)));
            }
        }
        let own_in =
            |ids: &[usize]| ids.iter().filter_map(|&id| connections[id]).filter(|&id| !is_shared(id)).collect();
        share.by_turn = claims.turns.iter().map(|turn| own_in(&turn.ids)).collect();
        share
    }

    pub(super) fn take(&mut self, claims: &Claims, log: &Witnessed, fit: ConnectionFit) {
        self.own.push(fit.connection);
        self.by_turn[fit.turn].push(fit.connection);
        // A whole turn is a loose anchor, of use only where there is no other bound.
        let anchor = opening(&log.connections[fit.connection], claims.turns[fit.turn].window);
        self.anchors.extend((self.clock == ClockOffset::Unknown).then_some(anchor));
    }

    /// The witness's name for a connector of the session.
    pub(super) fn served_as<'a>(&'a self, connector: &'a str) -> &'a str {
        self.aliases.get(connector).map_or(connector, String::as_str)
    }

    /// The session's name for the connector of a connection.
    pub(super) fn known_as<'a>(&'a self, log: &'a Witnessed, connection: usize) -> &'a str {
        let served = &*log.connections[connection].connector;
        let alias = || self.aliases.iter().find(|(_, alias)| *alias == served).map(|(name, _)| name);
        self.names.get(&connection).or_else(alias).map_or(served, String::as_str)
    }

    /// The own connections to a connector that were in use during a turn, each with when it first was.
    pub(super) fn in_use<'a>(
        &'a self,
        log: &'a Witnessed,
        turn: usize,
        during: Window,
        served: &'a str,
    ) -> impl Iterator<Item = (&'a LoggedConnection, i64)> {
        let connections = self.by_turn[turn].iter().map(|&number| &log.connections[number]);
        let to_connector = connections.filter(move |connection| *connection.connector == *served);
        to_connector.filter_map(move |own| Some((own, *during.among(&own.signs, |time| *time).first()?)))
    }

    /// Every way in which the session could have made a connection that `is_free` accepts.
    pub(super) fn fits(&self, claims: &Claims, log: &Witnessed, is_free: impl Fn(usize) -> bool) -> Vec<ConnectionFit> {
        let calls = std::cell::LazyCell::new(|| CallIndex::new(claims, self, log));
        let mut fits = Vec::new();
        for (turn, claim) in claims.turns.iter().enumerate().filter(|(_, claim)| claim.is_active) {
            let during = self.clock.at_witness(claim.window);
            // One call that is late would otherwise make its whole connection nobody's, with every write on it.
            let commands = claim.commands.map(|running| Window::new(running.start, running.end + IN_FLIGHT));
            let commands = commands.map(|running| self.clock.at_witness(running));
            let opened_then = log.in_use.values().flat_map(|all| during.among(all, |&one| log.connections[one].opened));
            // The connectors for which the turn may have left its own connection, though no call failed there.
            let mut left = Vec::new();
            for &number in opened_then.filter(|&&number| is_free(number)) {
                let connection = &log.connections[number];
                let in_use = || self.in_use(log, turn, during, &connection.connector);
                // Once the turn has taken up a connection, those that it had before say nothing of the next.
                let taken_up = in_use().map(|(_, first_used)| first_used).filter(|at| *at <= connection.opened).max();
                let in_its_place = || {
                    let current = in_use().filter(|&(_, first_used)| Some(first_used) >= taken_up);
                    current.filter(|&(own, first_used)| !may_share_turn(own, first_used, connection, during))
                };
                let is_displaced = in_its_place().next().is_some();
                let is_linked = |own| {
                    may_be_retry(log, own, connection)
                        || may_be_retry(log, connection, own)
                        || follows_page(own, connection)
                };
                if is_displaced
                    && !left.contains(&&connection.connector)
                    && !in_its_place().any(|(own, _)| is_linked(own))
                {
                    continue;
                }
                let explain = |arrival: &Arrival| {
                    let by_time = commands.is_some_and(|running| running.holds(arrival.time));
                    let may_have_waited = commands.is_some_and(|running| running.overlaps(arrival.reached()));
                    (calls.explain(turn, arrival).or(by_time.then_some((FitBasis::Time, false))))
                        .or_else(|| (may_have_waited || calls.may_explain(turn, arrival)).then_some(LOOSE))
                };
                // The best sign counts, unless any is loose.
                let with = |best, sign| if [best, sign].contains(&LOOSE) { LOOSE } else { std::cmp::max(best, sign) };
                let least = if is_displaced { LOOSE } else { (FitBasis::Time, false) };
                let mut signs = connection.arrivals.iter().map(|&arrival| explain(&log.arrivals[arrival]));
                if let Some((sign, is_timely)) = signs.try_fold(least, |best, sign| Some(with(best, sign?))) {
                    fits.push(ConnectionFit { connection: number, turn, sign, is_timely });
                    left.extend(is_displaced.then_some(&connection.connector));
                }
            }
        }
        fits
    }
}

fn opening(connection: &LoggedConnection, during: Window) -> ClockAnchor {
    ClockAnchor::new(Window::new(connection.opened, connection.opened), during)
}

/// A turn has one connection to a connector at a time, and opens another only after a call has failed.
fn may_share_turn(own: &LoggedConnection, first_used: i64, other: &LoggedConnection, turn: Window) -> bool {
    fails_within(other, Window { start: other.opened, end: first_used })
        || fails_within(own, Window { start: turn.start, end: other.opened })
}

pub(super) fn fails_within(connection: &LoggedConnection, window: Window) -> bool {
    !window.among(&connection.failures, |time| *time).is_empty()
}

/// TrueForge's MCP client checks each result itself, and may then connect anew and send the call again. The log has no
/// failure for that, only the same call on both connections.
fn may_be_retry(log: &Witnessed, earlier: &LoggedConnection, later: &LoggedConnection) -> bool {
    let sent_before = earlier.arrivals.partition_point(|&arrival| log.arrivals[arrival].time <= later.opened);
    let last = earlier.arrivals[..sent_before].iter().rev().take(CALLS_AT_ONCE).map(|&arrival| &log.arrivals[arrival]);
    let is_sent_again = |call: &Arrival| {
        let mut first = later.arrivals.iter().take(CALLS_AT_ONCE).map(|&arrival| &log.arrivals[arrival]);
        let may_be_equal =
            |again: &Arrival| call.arguments.zip(again.arguments).is_none_or(|(one, other)| one == other);
        first.any(|again| again.tool == call.tool && may_be_equal(again))
    };
    last.filter(|call| call.ended.is_some_and(|ended| just_before(later).holds(ended))).any(is_sent_again)
}

/// TrueForge also connects anew if its request for the next page of tools fails, and the log does not have that request.
fn follows_page(earlier: &LoggedConnection, later: &LoggedConnection) -> bool {
    !just_before(later).among(&earlier.pages, |time| *time).is_empty()
}

/// When the answer can have come on which a client opened this connection.
fn just_before(connection: &LoggedConnection) -> Window {
    Window::new(connection.opened - RECONNECTING, connection.opened)
}
