//! One session's part of the witness's log: the connections that are its own, and those that could be.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::arrival::Arrival;
use super::claims::{Claims, IN_FLIGHT};
use super::clock::{ClockAnchor, ClockOffset, Window};
use super::log::{LoggedConnection, Witnessed};
use super::matching::Windows;
use crate::json::Digest;

/// Where nothing bounds the clocks, a call's content counts only if the clocks agree on its time this closely.
const FACE_VALUE: ClockOffset = ClockOffset::Stated(1000);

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
    /// A sandbox command was running.
    Time,
    /// The turn has a call with the same arguments.
    Arguments,
    /// And with the same result.
    Result,
}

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
        let calls = std::cell::LazyCell::new(|| CallIndex::new(claims, self));
        let mut fits = Vec::new();
        for (turn, claim) in claims.turns.iter().enumerate().filter(|(_, claim)| claim.is_active) {
            let during = self.clock.at_witness(claim.window);
            // One call that is late would otherwise make its whole connection nobody's, with every write on it.
            let commands = claim.commands.map(|running| Window::new(running.start, running.end + IN_FLIGHT));
            let commands = commands.map(|running| self.clock.at_witness(running));
            let opened_then = log.in_use.values().flat_map(|all| during.among(all, |&one| log.connections[one].opened));
            for &number in opened_then.filter(|&&number| is_free(number)) {
                let connection = &log.connections[number];
                let mut others = self.in_use(log, turn, during, &connection.connector);
                if !others.all(|(own, first_used)| may_share_turn(own, first_used, connection, during)) {
                    continue;
                }
                let explain = |arrival: &Arrival| {
                    let by_time = commands.is_some_and(|running| running.holds(arrival.time));
                    calls.explain(turn, arrival).or(by_time.then_some((FitBasis::Time, false)))
                };
                let mut signs = connection.arrivals.iter().map(|&arrival| explain(&log.arrivals[arrival]));
                let best = signs.try_fold((FitBasis::Time, false), |best, sign| Some(best.max(sign?)));
                fits.extend(best.map(|(sign, is_timely)| ConnectionFit { connection: number, turn, sign, is_timely }));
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

/// A turn, the witness's name for a connector, a tool, and the arguments unless any will do.
type TurnCallKey<'a> = (usize, &'a str, &'a str, Option<Digest>);

/// The calls that may have run, by the witness's clock.
struct CallIndex<'a> {
    claims: &'a Claims,
    by_clock: Windows<TurnCallKey<'a>>,
    by_tool: Windows<TurnCallKey<'a>>,
    at_face_value: Option<Windows<TurnCallKey<'a>>>,
}

impl<'a> CallIndex<'a> {
    fn new(claims: &'a Claims, share: &'a Share) -> Self {
        let index = |clock: &ClockOffset, with_arguments: bool| {
            let ran = claims.calls.iter().enumerate().filter(|(_, call)| call.may_have_run);
            Windows::new(ran.map(|(number, call)| {
                let (connector, tool) = (share.served_as(claims.connector_of(call)), &*claims.tools[call.tool].name);
                let key = (call.turn, connector, tool, call.arguments.filter(|_| with_arguments));
                (key, clock.at_witness(call.window), number)
            }))
        };
        Self {
            claims,
            by_clock: index(&share.clock, true),
            by_tool: index(&share.clock, false),
            at_face_value: (share.clock == ClockOffset::Unknown).then(|| index(&FACE_VALUE, true)),
        }
    }

    /// What says that the turn made this call, and whether that is timely.
    fn explain(&self, turn: usize, arrival: &Arrival) -> Option<(FitBasis, bool)> {
        let key =
            |arguments| (turn, arrival.tool.server.as_deref().unwrap_or_default(), &*arrival.tool.name, arguments);
        let holding = |calls: &Windows<TurnCallKey<'_>>, arguments| calls.holding(&key(arguments), arrival.time);
        // Where either side has withheld the arguments, the tool's name says no more than the time does.
        let Some(arguments) = arrival.arguments else {
            return holding(&self.by_tool, None).map(|_| (FitBasis::Time, false));
        };
        let Some(call) = holding(&self.by_clock, Some(arguments)).map(|number| &self.claims.calls[number]) else {
            return holding(&self.by_clock, None).map(|_| (FitBasis::Time, false));
        };
        let sign =
            if call.has_result() && call.answer == arrival.answer { FitBasis::Result } else { FitBasis::Arguments };
        Some((sign, self.at_face_value.as_ref().is_none_or(|calls| holding(calls, Some(arguments)).is_some())))
    }
}
