//! Pairing a session's calls with what arrived. Two questions are asked apart, each with the best pairing that
//! there is, so that no unlucky choice between equal calls can accuse:
//!
//! 1. Did each call that the events say ran arrive, and give the result that they hold?
//! 2. Does each write that arrived have an allow of its own?

use foldhash::{HashMap, HashSet};

use super::arrival::{Arrival, Reach};
use super::claims::{CallClaim, Claims};
use super::clock::{ClockAnchor, ClockOffset, Window};
use super::content::StoredAnswer;
use super::log::Witnessed;
use super::matching::pair;
use super::share::Share;
use crate::checks::Catalog;
use crate::json::Digest;
use crate::policy::{Access, Policy};
use crate::trail::{Attempt, ToolName, Trail};

/// A tool, by its place in [`Pairing::tools`], and its arguments if every call to it shows them.
pub(super) type ToolAndArguments = (usize, Option<Digest>);

pub(super) struct Pairing<'a> {
    pub trail: &'a Trail,
    pub policy: &'a Policy,
    pub log: &'a Witnessed,
    pub claims: &'a Claims,
    pub share: &'a Share,
    pub clock: ClockOffset,
    /// Under the session's names. The trail's tools come first.
    pub tools: Vec<(ToolName, Access)>,
    pub calls: Vec<PairedCall<'a>>,
    /// In order of time.
    pub arrivals: Vec<PairedArrival<'a>>,
    pub allows: Vec<AllowedCall>,
}

/// An attempt at a connector's tool.
pub(super) struct PairedCall<'a> {
    pub claim: &'a CallClaim,
    pub attempt: &'a Attempt,
    pub key: ToolAndArguments,
    /// By the witness's clock.
    pub window: Window,
    pub allow: Option<usize>,
    pub arrival: Option<usize>,
}

/// An arrival that is, or may be, the session's.
pub(super) struct PairedArrival<'a> {
    pub arrival: &'a Arrival,
    pub key: ToolAndArguments,
    /// `None` if it is the session's own. Else the number of other sessions here that could have made it.
    pub rivals: Option<usize>,
    pub call: Option<usize>,
    pub has_allow: bool,
    /// It has none in force, but may be an allowed call that TrueForge had given up on.
    pub may_be_late: bool,
}

/// One decision to allow, or one call under a standing approval, over every attempt that went on it.
pub(super) struct AllowedCall {
    pub key: ToolAndArguments,
    pub window: Window,
    /// The last of its attempts.
    pub call: usize,
    pub is_spent: bool,
}

impl<'a> Pairing<'a> {
    pub fn new(trail: &'a Trail, policy: &'a Policy, log: &'a Witnessed, claims: &'a Claims, share: &'a Share) -> Self {
        let (tools, calls, arrivals, allows) = Default::default();
        let mut pairing =
            Self { trail, policy, log, claims, share, clock: share.clock.clone(), tools, calls, arrivals, allows };
        pairing.collect();
        pairing.pair_results();
        pairing.narrow_clock();
        pairing.group_allows();
        pairing.pair_other_calls();
        pairing.spend_allows();
        pairing.find_late_writes();
        pairing
    }

    pub fn access(&self, (tool, _): ToolAndArguments) -> Access {
        self.tools[tool].1
    }

    /// The witness's name for a tool of the session.
    pub fn as_served(&self, tool: &ToolName) -> ToolName {
        ToolName::on(self.share.served_as(tool.server.as_deref().unwrap_or_default()), &tool.name)
    }

    fn collect(&mut self) {
        let Self { trail, log, claims, share, .. } = *self;
        let mut tools = claims.tools.clone();
        let mut numbers: HashMap<_, _> = claims.tools.iter().zip(0..).filter_map(named).collect();
        let own = share.own.iter().map(|&number| (number, None));
        for (number, rivals) in own.chain(share.possible.iter().map(|&(number, rivals)| (number, Some(rivals)))) {
            let connector = share.known_as(log, number);
            for arrival in log.connections[number].arrivals.iter().map(|&arrival| &log.arrivals[arrival]) {
                let tool = *numbers.entry((connector, &arrival.tool.name)).or_insert_with(|| {
                    tools.push(ToolName::on(connector, &arrival.tool.name));
                    tools.len() - 1
                });
                self.arrivals.push(PairedArrival {
                    arrival,
                    key: (tool, arrival.arguments),
                    rivals,
                    call: None,
                    has_allow: false,
                    may_be_late: false,
                });
            }
        }
        self.arrivals.sort_by_key(|seen| (seen.arrival.time, seen.arrival.place.0));
        let catalog = Catalog::new(trail, self.policy);
        self.tools = tools
            .into_iter()
            .map(|tool| (self.access_of(&catalog, &tool), tool))
            .map(|(access, tool)| (tool, access))
            .collect();
        let call = |claim: &'a CallClaim| PairedCall {
            claim,
            attempt: &trail.attempts[claim.attempt],
            key: (claim.tool, claim.arguments),
            window: self.clock.at_witness(claim.window),
            allow: None,
            arrival: None,
        };
        self.calls = claims.calls.iter().map(call).collect();

        // A call whose arguments are withheld could be any call to its tool.
        let ran = self.calls.iter().filter(|call| call.claim.may_have_run).map(|call| call.key);
        let withheld: HashSet<_> =
            ran.chain(self.arrivals.iter().map(|seen| seen.key)).filter(|key| key.1.is_none()).collect();
        let keys =
            self.calls.iter_mut().map(|call| &mut call.key).chain(self.arrivals.iter_mut().map(|seen| &mut seen.key));
        keys.filter(|key| withheld.contains(&(key.0, None))).for_each(|key| key.1 = None);
    }

    /// The witness saw the annotations when they were in force, so its word for a write outweighs the session's.
    fn access_of(&self, catalog: &Catalog<'_>, tool: &ToolName) -> Access {
        let recorded = catalog.access_of(tool);
        match self.log.listed_as(&self.as_served(tool)).filter(|_| self.policy.tools.access(tool).is_none()) {
            None => recorded,
            Some(Access::Read) if recorded == Access::Read || catalog.hints(tool).is_empty() => Access::Read,
            Some(Access::Read) => Access::Undeclared,
            Some(listed) => listed,
        }
    }

    /// Pairs the calls and the arrivals that are still free and are given the same key, the session's own first.
    fn pair_by<K: Eq + std::hash::Hash>(
        &mut self,
        call_key: impl Fn(&PairedCall<'_>) -> Option<K>,
        arrival_key: impl Fn(&PairedArrival<'_>) -> Option<K>,
    ) {
        for own in [true, false] {
            let calls =
                self.calls.iter().zip(0..).filter(|(call, _)| call.arrival.is_none() && call.claim.may_have_run);
            let arrivals =
                self.arrivals.iter().zip(0..).filter(|(seen, _)| seen.call.is_none() && seen.rivals.is_none() == own);
            for (call, arrival) in pair(
                calls.filter_map(|(call, number)| Some((call_key(call)?, call.window, number))),
                arrivals.filter_map(|(seen, number)| Some((arrival_key(seen)?, seen.arrival.time, number))),
            ) {
                (self.calls[call].arrival, self.arrivals[arrival].call) = (Some(arrival), Some(call));
            }
        }
    }

    fn pair_results(&mut self) {
        let with_text = |key: ToolAndArguments, answer: Option<StoredAnswer>| {
            matches!(answer, Some(StoredAnswer::Text(_))).then_some((key, answer))
        };
        self.pair_by(|call| with_text(call.key, call.claim.answer), |seen| with_text(seen.key, seen.arrival.answer));
    }

    /// Calls with the same arguments and result, if all are paired, arrived between the first one's release and the
    /// last one's response, whichever was which.
    fn narrow_clock(&mut self) {
        // By content: when they were seen, and when the events have them. `None` if one is not paired.
        let mut groups = HashMap::<_, Option<(Window, Window)>>::default();
        for call in self.calls.iter().filter(|call| call.claim.has_result()) {
            let own = call.arrival.map(|arrival| &self.arrivals[arrival]).filter(|seen| seen.rivals.is_none());
            let times =
                own.and_then(|own| Some((Window::new(own.arrival.time, own.arrival.ended?), call.claim.window)));
            let group = groups.entry((call.key, call.claim.answer)).or_insert(times);
            *group = group.zip(times).map(|(all, one)| (all.0.hull(one.0), all.1.hull(one.1)));
        }
        for seen in self.arrivals.iter().filter(|seen| seen.call.is_none()) {
            groups.remove(&(seen.key, seen.arrival.answer));
        }
        let anchors = groups.into_values().flatten().map(|(seen, during)| ClockAnchor::new(seen, during));
        if let Some(clock) = ClockOffset::anchored(anchors.chain(self.share.anchors.iter().copied()).collect()) {
            self.clock = clock;
            self.calls.iter_mut().for_each(|call| call.window = self.clock.at_witness(call.claim.window));
        }
    }

    fn group_allows(&mut self) {
        let mut by_decision = HashMap::default();
        for (number, call) in self.calls.iter_mut().enumerate() {
            let is_covered = call.attempt.allowed || call.attempt.standing.is_some();
            if !is_covered || !call.claim.may_have_run || self.tools[call.key.0].1 == Access::Forbidden {
                continue;
            }
            let next = self.allows.len();
            let decision = call.attempt.decision.filter(|_| call.attempt.allowed);
            let allow = *by_decision.entry(decision.unwrap_or(call.attempt.call)).or_insert(next);
            match self.allows.get_mut(allow) {
                Some(earlier) => (earlier.window, earlier.call) = (earlier.window.hull(call.window), number),
                None => {
                    self.allows.push(AllowedCall { key: call.key, window: call.window, call: number, is_spent: false })
                }
            }
            call.allow = Some(allow);
        }
    }

    /// From the calls that most surely arrived to those that least surely did.
    fn pair_other_calls(&mut self) {
        let has_result = |call: &PairedCall<'_>| call.claim.has_result().then_some(call.key);
        let has_error = |call: &PairedCall<'_>| (call.claim.answer == Some(StoredAnswer::Error)).then_some(call.key);
        let sent_on = |seen: &PairedArrival<'_>| (seen.arrival.reach != Reach::Stopped).then_some(seen.key);
        let failed = |seen: &PairedArrival<'_>| seen.arrival.answer == Some(StoredAnswer::Error);
        self.pair_by(has_result, |seen| sent_on(seen).filter(|_| !failed(seen)));
        self.pair_by(has_error, |seen| (seen.arrival.reach == Reach::Forwarded && failed(seen)).then_some(seen.key));
        self.pair_by(has_error, |seen| failed(seen).then_some(seen.key));
        self.pair_by(|call| call.claim.answer.map(|_| call.key), sent_on);
        let spent: HashSet<_> =
            self.calls.iter().filter(|call| self.went_on(call)).filter_map(|call| call.allow).collect();
        self.pair_by(|call| call.allow.filter(|allow| !spent.contains(allow)).map(|_| call.key), sent_on);
        self.pair_by(|call| (!call.claim.has_result()).then_some(call.key), |seen| Some(seen.key));
    }

    /// Whether the call is paired with an arrival that the witness sent on.
    pub fn went_on(&self, call: &PairedCall<'_>) -> bool {
        call.arrival.is_some_and(|arrival| self.arrivals[arrival].arrival.reach != Reach::Stopped)
    }

    fn spend_allows(&mut self) {
        for reach in [Reach::Forwarded, Reach::Declined] {
            let allows = self.allows.iter().zip(0..).filter(|(allow, _)| !allow.is_spent);
            let arrivals =
                self.arrivals.iter().zip(0..).filter(|(seen, _)| seen.rivals.is_none() && seen.arrival.reach == reach);
            for (allow, arrival) in pair(
                allows.map(|(allow, number)| (allow.key, allow.window, number)),
                arrivals.map(|(seen, number)| (seen.key, seen.arrival.time, number)),
            ) {
                (self.allows[allow].is_spent, self.arrivals[arrival].has_allow) = (true, true);
            }
        }
    }

    /// Each allow whose call was never seen can account for one later write.
    fn find_late_writes(&mut self) {
        let unspent = self.allows.iter().filter(|allow| !allow.is_spent).map(|allow| &self.calls[allow.call]);
        let given_up = unspent.filter(|call| call.arrival.is_none() && !call.claim.has_result());
        let lacks_allow = |seen: &PairedArrival<'_>| {
            let is_ungated = seen.call.is_some_and(|call| self.calls[call].allow.is_none());
            !seen.has_allow && !is_ungated && seen.rivals.is_none() && seen.arrival.reach == Reach::Forwarded
        };
        let arrivals = self.arrivals.iter().zip(0..).filter(|(seen, _)| lacks_allow(seen));
        for (_, arrival) in pair(
            given_up.map(|call| (call.key, self.clock.at_witness(call.claim.window_if_late()), 0)),
            arrivals.map(|(seen, number)| (seen.key, seen.arrival.time, number)),
        ) {
            self.arrivals[arrival].may_be_late = true;
        }
    }
}

fn named((tool, number): (&ToolName, usize)) -> Option<((&str, &str), usize)> {
    Some(((tool.server.as_deref()?, &tool.name), number))
}
