//! What only several sessions together can show.
//!
//! Sessions that are verified together are read twice, so that no trail need stay in memory. The first reading
//! leaves a [`Summary`] of each. The [`Period`] made from those is at hand when each is judged in the second.
//! A session on which the others have no bearing keeps its first outcome.

use foldhash::HashMap;

use super::case::Case;
use super::in_scope;
use super::state::{self, Contribution, Observed, Outside, SharedState, Unrecorded};
use super::witness::{self, Attribution, Claims, ServerRecord, Share, Witnessed};
use crate::finding::Judgement;
use crate::policy::{Policy, Section, State};
use crate::trail::{HiddenCall, Span, Trail};

/// The little of one session that bears on others.
#[derive(Debug, Clone)]
pub struct Summary {
    session: Option<String>,
    /// For each of the policy's states, what the session saw of it, and whether the rule applies to the session.
    states: Vec<(Option<Observed>, bool)>,
    /// What it says went to its connectors, where a witness's log is at hand.
    claims: Option<Claims>,
    /// Takes the place of `states`, where the witness showed what became of some call.
    settled_states: Option<Vec<(Option<Observed>, bool)>>,
    is_redacted: bool,
}

impl Summary {
    /// `None` if no rule looks beyond one session.
    pub fn of(trail: &Trail, policy: &Policy, has_witness: bool) -> Option<Self> {
        let shares_state = policy.every_state().any(|state| state.shared);
        (shares_state || has_witness).then(|| Self {
            session: trail.session.clone(),
            states: if shares_state { states_seen(trail, policy) } else { Vec::new() },
            claims: has_witness.then(|| Claims::of(trail)).flatten(),
            settled_states: None,
            is_redacted: false,
        })
    }

    /// Says whether its evidence has parts withheld.
    pub fn redacted(self, is_redacted: bool) -> Self {
        Self { is_redacted, ..self }
    }

    /// Takes in what a witness has added to the trail since.
    pub fn settled(self, trail: &Trail, policy: &Policy) -> Self {
        let has_changed = !self.states.is_empty() && !trail.sightings.settled.is_empty();
        Self { settled_states: has_changed.then(|| states_seen(trail, policy)), ..self }
    }

    /// What the witness settles may differ between the two readings, so only the session's own account counts.
    fn is_same_account(&self, other: &Self) -> bool {
        (&self.states, &self.claims) == (&other.states, &other.claims)
    }

    pub fn claims(&self) -> Option<&Claims> {
        self.claims.as_ref()
    }
}

fn states_seen(trail: &Trail, policy: &Policy) -> Vec<(Option<Observed>, bool)> {
    let in_force = in_scope::latest(trail, policy);
    let case = Case::new(trail, in_force.as_deref().unwrap_or(policy));
    let applies = |state: &State| case.policy.state.iter().any(|own| own.number == state.number);
    policy.every_state().map(|state| (state::observed(&case, state), applies(state))).collect()
}

/// The sessions that are verified together, as far as their integrity and origin hold.
#[derive(Default)]
pub struct Period {
    summaries: Vec<Summary>,
    /// Places in `summaries`, by session.
    places: HashMap<Option<String>, Vec<u32>>,
    /// The place of each summary, in the order that they were given.
    given: Vec<u32>,
    /// For each of the policy's states, unless it is not shared.
    states: Vec<Option<SharedState>>,
    /// For each summary that has claims, its part of the witness's log.
    shares: Vec<Option<Share>>,
    /// The writes that the witness saw, and no one session is shown to have made.
    pub strays: Vec<HiddenCall>,
    /// What is found of the sessions as a whole, and of none in particular.
    pub judgement: Judgement,
}

impl Period {
    pub fn new(
        summaries: Vec<Summary>,
        policy: &Policy,
        witness: Option<&Witnessed>,
        record: Option<ServerRecord>,
        unrecorded: Unrecorded,
    ) -> Self {
        let mut period = Self::default();
        for summary in summaries {
            // A second copy of a session adds nothing.
            let place = period.place_of(&summary).unwrap_or_else(|| period.add(summary));
            period.given.push(place);
        }
        let outside = witness.map(|log| period.share_log(policy, log, record));
        period.share_states(policy, &outside.unwrap_or_default().with_unrecorded(unrecorded));
        period
    }

    fn add(&mut self, summary: Summary) -> u32 {
        let place = self.summaries.len().try_into().unwrap_or(u32::MAX);
        self.places.entry(summary.session.clone()).or_default().push(place);
        self.summaries.push(summary);
        place
    }

    /// Whether the session of the summary with this index, as given, may be judged otherwise here than alone.
    pub fn bears_on(&self, given: usize, policy: &Policy, log: &Witnessed) -> bool {
        let Some(&place) = self.given.get(given) else { return true };
        let alone = || Attribution::alone(log, self.summaries.get(place as usize)?.claims()?, policy);
        self.states.iter().any(Option::is_some) || self.judgement.is_redacted() || self.share(place) != alone().as_ref()
    }

    /// Gives what the witness adds to the history of shared states.
    fn share_log(&mut self, policy: &Policy, log: &Witnessed, record: Option<ServerRecord>) -> Outside {
        let claims: Vec<_> = self.summaries.iter().filter_map(Summary::claims).collect();
        // A session with no times could have made any call.
        let are_timed = claims.len() == self.summaries.len();
        let record = record.map(|record| ServerRecord { is_whole: record.is_whole && are_timed, ..record });
        let Attribution { shares, strays, judgement } = Attribution::new(log, &claims, policy, record);
        let mut shares = shares.into_iter();
        self.shares = self.summaries.iter().map(|summary| summary.claims().and_then(|_| shares.next())).collect();
        self.strays = strays;
        self.judgement.merge(judgement);
        let sessions = self.summaries.iter().zip(&self.shares).zip(0..);
        let sessions =
            sessions.filter_map(|((summary, share), place)| Some((place, summary.claims()?, share.as_ref()?)));
        witness::history(log, policy, sessions, record)
    }

    pub fn share(&self, place: u32) -> Option<&Share> {
        self.shares.get(place as usize)?.as_ref()
    }

    fn share_states(&mut self, policy: &Policy, outside: &Outside) {
        let sections = std::iter::once(None).chain(policy.sections().iter().map(Some));
        for (layer, section) in policy.layers().zip(sections) {
            let applies = |window: Span| {
                section.is_none_or(|section: &Section| section.covers_time(window.start.millis(), window.end.millis()))
            };
            for state in &layer.state {
                let parts: Vec<_> = self.summaries.iter().map(|summary| contribution(summary, state)).collect();
                self.states
                    .push(state.shared.then(|| SharedState::new(state, &parts, outside, applies, &mut self.judgement)));
            }
        }
    }

    /// `None` for a session that was not believed, or has changed since the first reading. It is judged alone.
    pub fn place_of(&self, summary: &Summary) -> Option<u32> {
        self.places
            .get(&summary.session)?
            .iter()
            .copied()
            .find(|&place| self.summaries[place as usize].is_same_account(summary))
    }

    pub(super) fn state(&self, state: &State) -> Option<&SharedState> {
        self.states.get(state.number)?.as_ref()
    }
}

fn contribution<'s>(summary: &'s Summary, state: &State) -> Contribution<'s> {
    let seen = summary.settled_states.as_ref().unwrap_or(&summary.states).get(state.number);
    Contribution {
        session: summary.session.as_deref(),
        observed: seen.and_then(|(observed, _)| observed.as_ref()),
        is_held_to_it: seen.is_some_and(|(_, applies)| *applies),
        is_redacted: summary.is_redacted,
    }
}
