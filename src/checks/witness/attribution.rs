//! Which session made each connection to the witness. The first rule that applies decides:
//!
//! | The connection | Belongs to |
//! |---|---|
//! | A session stored its id | That session |
//! | Only one session has a call with the content of one of its calls, at that time, and could have made the rest | That session |
//! | Only one session of a server's whole record could have made its calls then, by a clock that is bounded | That session |
//! | Some sessions could have made them | Possibly each, which neither accuses nor acquits |
//! | None could | A session that is not here |

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::claims::Claims;
use super::clock::{ClockOffset, Window};
use super::log::Witnessed;
use super::share::{ConnectionFit, FitBasis, Share, fails_within};
use super::strays;
use crate::finding::Judgement;
use crate::policy::Policy;
use crate::trail::HiddenCall;

/// Sessions held against the witness's log together.
#[derive(Debug, Default)]
pub struct Attribution {
    /// In the order that the sessions were given.
    pub shares: Vec<Share>,
    /// The writes, in a server's record, that are reported for the sessions as a whole.
    pub strays: Vec<HiddenCall>,
    pub judgement: Judgement,
}

/// What recorders have stated of the sessions that are verified together.
#[derive(Debug, Clone, Copy)]
pub struct ServerRecord {
    /// When every write should be that of a session here.
    pub times: Window,
    /// They are exactly the sessions of one server, so a call that no other made is shown to be the remaining one's.
    pub is_whole: bool,
}

pub(super) struct CandidateSessions<'a> {
    pub log: &'a Witnessed,
    pub claims: &'a [&'a Claims],
    /// For each, the first of the same session. Two recordings of one session are no rivals.
    identities: Vec<usize>,
    pub shares: Vec<Share>,
    pub taken: HashSet<usize>,
    /// The clock of a session that has no anchor of its own.
    fallback: ClockOffset,
}

/// By connection, each session that could have made it, with its best sign.
pub(super) type Candidates = HashMap<usize, BTreeMap<usize, FitBasis>>;

impl Attribution {
    pub fn new(log: &Witnessed, claims: &[&Claims], policy: &Policy, record: Option<ServerRecord>) -> Self {
        let whole = record.filter(|record| record.is_whole);
        let mut sessions = CandidateSessions::by_ids(log, claims, policy, whole.is_some());
        let unstored = sessions.infer(|fit| fit.sign > FitBasis::Time, |_, fit| fit.is_timely);
        let mut judgement = Judgement::default();
        if let Some(finding) = strays::withheld_owners(&sessions, &unstored, policy) {
            judgement.rests_on_redacted(true);
            judgement.add(finding);
        }
        if let Some(record) = whole {
            let is_in_record = |fit: &ConnectionFit| record.times.holds(log.connections[fit.connection].opened);
            let is_enough =
                |share: &Share, fit: &ConnectionFit| share.clock != ClockOffset::Unknown && is_in_record(fit);
            sessions.infer(|fit| fit.sign > FitBasis::Loose, is_enough);
        }
        let (fits, candidates) = sessions.fits();
        for (share, fits) in sessions.shares.iter_mut().zip(fits) {
            let connections: std::collections::BTreeSet<_> = fits.iter().map(|fit| fit.connection).collect();
            share.possible.extend(connections.into_iter().map(|number| (number, candidates[&number].len() - 1)));
        }
        let strays = record.map(|record| strays::judge(&sessions, &candidates, policy, record, &mut judgement));
        Self { shares: sessions.shares, strays: strays.unwrap_or_default(), judgement }
    }

    /// The share of a session that is verified with no other.
    pub fn alone(log: &Witnessed, claims: &Claims, policy: &Policy) -> Option<Share> {
        Self::new(log, &[claims], policy, None).shares.pop()
    }
}

impl<'a> CandidateSessions<'a> {
    fn by_ids(log: &'a Witnessed, claims: &'a [&'a Claims], policy: &Policy, is_one_server: bool) -> Self {
        let mut first_with = HashMap::default();
        let identity = |(place, claims): (usize, &&'a Claims)| {
            claims.session.as_deref().map_or(place, |id| *first_with.entry(id).or_insert(place))
        };
        let mut identities: Vec<_> = claims.iter().enumerate().map(identity).collect();
        let (mut holders, mut shared) = (HashMap::default(), HashSet::default());
        let mut named_first: Vec<_> = claims.iter().zip(&mut identities).collect();
        named_first.sort_by_key(|(claims, _)| claims.session.is_none());
        for (claims, identity) in named_first {
            let stored = || claims.stored_ids.iter().filter_map(|stored| log.connection_with(stored.id.as_ref()?));
            // A saved log may name no session. It is then of the one that stored the same MCP session id.
            if claims.session.is_none() {
                *identity = stored().find_map(|number| holders.get(&number).copied()).unwrap_or(*identity);
            }
            for number in stored() {
                shared.extend((*holders.entry(number).or_insert(*identity) != *identity).then_some(number));
            }
        }
        let shares: Vec<_> =
            claims.iter().map(|claims| Share::by_ids(claims, log, |number| shared.contains(&number))).collect();
        let pooled = || ClockOffset::anchored(shares.iter().flat_map(|share| &share.anchors).copied().collect());
        let stated = || policy.witness.as_ref()?.clock_difference_millis().map(ClockOffset::Stated);
        let fallback = is_one_server.then(pooled).flatten().or_else(stated).unwrap_or(ClockOffset::Unknown);
        let mut sessions = Self { log, claims, identities, shares, taken: holders.into_keys().collect(), fallback };
        sessions.set_clocks();
        sessions
    }

    fn set_clocks(&mut self) {
        for share in &mut self.shares {
            share.clock = ClockOffset::anchored(share.anchors.clone()).unwrap_or_else(|| self.fallback.clone());
        }
    }

    fn fits(&self) -> (Vec<Vec<ConnectionFit>>, Candidates) {
        let of_session =
            |(share, claims): (&Share, &&Claims)| share.fits(claims, self.log, |one| !self.taken.contains(&one));
        let fits: Vec<_> = self.shares.iter().zip(self.claims).map(of_session).collect();
        let mut candidates = Candidates::default();
        for (fits, &identity) in fits.iter().zip(&self.identities) {
            for fit in fits {
                let best = candidates.entry(fit.connection).or_default().entry(identity).or_insert(fit.sign);
                *best = fit.sign.max(*best);
            }
        }
        (fits, candidates)
    }

    /// Gives a session the connections that fit one of its turns, where nothing else that `counts` fits that turn
    /// in their place, no other session could have made them, and the fit `is_enough`.
    /// Returns the candidates that it chose among.
    fn infer(
        &mut self,
        counts: impl Fn(&ConnectionFit) -> bool,
        is_enough: impl Fn(&Share, &ConnectionFit) -> bool,
    ) -> Candidates {
        let (log, (fits, candidates)) = (self.log, self.fits());
        let connection = |fit: &ConnectionFit| &log.connections[fit.connection];
        // A call with the very result that the events hold outweighs a command that was merely running.
        let has_no_rival = |fit: &ConnectionFit| {
            let rivals = candidates[&fit.connection].values();
            rivals.filter(|sign| fit.sign < FitBasis::Result || **sign > FitBasis::Time).nth(1).is_none()
        };
        for ((share, claims), mut fits) in self.shares.iter_mut().zip(self.claims).zip(fits) {
            fits.retain(&counts);
            fits.sort_by_key(|fit| (fit.turn, &connection(fit).connector, connection(fit).opened));
            let mut own = HashSet::default();
            let is_same_use = |one: &ConnectionFit, next: &ConnectionFit| {
                one.turn == next.turn && connection(one).connector == connection(next).connector
            };
            for group in fits.chunk_by(is_same_use) {
                let follow_each_other = group.array_windows().all(|[earlier, later]| {
                    fails_within(connection(earlier), Window::new(connection(earlier).opened, connection(later).opened))
                });
                for fit in group.iter().filter(|fit| follow_each_other && has_no_rival(fit)) {
                    if is_enough(share, fit) && own.insert(fit.connection) {
                        share.take(claims, log, *fit);
                    }
                }
            }
            self.taken.extend(own);
        }
        self.set_clocks();
        candidates
    }
}
