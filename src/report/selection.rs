//! Narrowing a report to some agents and some time.
//!
//! Every file is verified first. A session is then left out only where it is shown to lie outside:
//!
//! | The evidence | Is |
//! |---|---|
//! | Could not be judged, or fails or leaves in doubt `integrity` or `origin` | Kept |
//! | Is a set's own result, a receipt or a witness's log | Kept |
//! | Shows another agent | Left out |
//! | Is not shown to match the live server, which may have events at other times | Kept |
//! | Shows that the session began after `until` | Left out |
//! | Shows that the session was over before `since` | Left out |
//! | Shows less, or a session that reaches into the time | Kept, with all its findings |

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use jiff::Timestamp;
use serde::Serialize;

use super::Report;
use crate::checks::origin::Origin;
use crate::finding::{Check, Finding, Verdict};
use crate::phrases::{counted, listed};
use crate::sets::{self, NOTHING_SELECTED};
use crate::verify::scope::{Scope, reach};
use crate::verify::{Agent, EvidenceKind, Outcome, Terms};

/// What the report calls the result that says that nothing was selected, where no folder's can.
const FILTER: &str = "(the filter)";

/// The sessions that a report is about. The default is all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Selection {
    /// The names of saved agents; none means any agent.
    pub agents: Vec<String>,
    /// The first moment that counts.
    pub since: Option<Timestamp>,
    /// The last moment that counts.
    pub until: Option<Timestamp>,
}

/// A selection, with what it did to a report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Narrowed {
    /// What was asked for.
    #[serde(flatten)]
    pub selection: Selection,
    /// The sessions that lie outside it. The integrity and origin of each hold.
    pub left_out: usize,
}

impl Selection {
    /// Whether it selects everything.
    pub fn is_everything(&self) -> bool {
        *self == Self::default()
    }

    /// Whether something that happened at `time` may lie within it.
    pub(crate) fn may_cover(&self, time: Option<Timestamp>) -> bool {
        self.may_overlap(time, time)
    }

    fn may_overlap(&self, first: Option<Timestamp>, last: Option<Timestamp>) -> bool {
        let is_after = first.zip(self.until).is_some_and(|(first, until)| first > until);
        let is_before = last.zip(self.since).is_some_and(|(last, since)| last < since);
        !is_after && !is_before
    }

    fn excludes(&self, outcome: &Outcome) -> bool {
        let holds = |check| outcome.judgement.checks().get(&check) == Some(&Verdict::Pass);
        let is_believed = outcome.error.is_none() && outcome.origin.is_some() && holds(Check::Integrity);
        let Some(activity) = outcome.activity.as_ref().filter(|_| is_believed) else { return false };
        let is_of_another = match &activity.agent {
            // The server confirms the events, and not the agent's name beside them.
            _ if self.agents.is_empty() || outcome.origin == Some(Origin::Server) => false,
            Agent::Saved(name) => !self.agents.contains(name),
            Agent::Inline => true,
            Agent::Unknown => false,
        };
        // A session that is unfinished may have gone on, and a witness can see a call after its last event.
        let last = activity.last.filter(|_| holds(Check::Completeness));
        let server_differs = outcome.judgement.checks().contains_key(&Check::Live) && !holds(Check::Live);
        let unrecorded = outcome.sightings.iter().flat_map(|sightings| sightings.unrecorded());
        let mut call_times = outcome.writes.iter().map(|write| write.time).chain(unrecorded.map(|(call, _)| call.time));
        let has_call_within = call_times.any(|time| self.may_cover(time));
        is_of_another || !(self.may_overlap(activity.first, last) || has_call_within || server_differs)
    }

    /// A time that is not yet over is judged as far as the record goes, and `--live` shows what came after that.
    fn unrecorded_time(&self, terms: &Terms, scope: &Scope) -> Option<Finding> {
        let until = self.until.filter(|until| *until <= terms.now && terms.live.is_none());
        reach::check(scope, self.since.or(self.until)?, until, "so it does not hold all of the filter's time")
    }

    /// A misspelt name must not take an agent out of a gate.
    fn unknown_agents(&self, results: &[Outcome]) -> Vec<Finding> {
        let known: BTreeSet<_> = results.iter().filter_map(|outcome| outcome.activity.as_ref()?.agent_name()).collect();
        let advice = match known.is_empty() {
            true => "The evidence names no saved agent, so leave out --agent.".to_owned(),
            false => format!("Check the name. The evidence has sessions of {}.", listed(&known)),
        };
        let unknown = self.agents.iter().filter(|name| !known.contains(name.as_str()));
        unknown
            .map(|name| {
                Finding::new(&NOTHING_SELECTED, format_args!("no session is of the agent {name}")).advise(&advice)
            })
            .collect()
    }
}

impl Report {
    /// Leaves out the sessions that are shown to lie outside `selection`. It is unproven if none is left, or if the
    /// recorder's statement does not reach over that time.
    pub fn narrowed(mut self, terms: &Terms, selection: Selection) -> Self {
        if selection.is_everything() {
            return self;
        }
        let (mut findings, before) = (selection.unknown_agents(&self.results), self.results.len());
        self.results.retain(|outcome| !selection.excludes(outcome));
        let left_out = before - self.results.len();
        if left_out > 0 && findings.is_empty() && self.results.iter().all(|outcome| outcome.activity.is_none()) {
            findings.push(Finding::new(&NOTHING_SELECTED, format_args!("the filter selects no session: {selection}")));
        }
        for set in &mut self.results {
            let lacking: Vec<_> =
                set.scopes.iter().filter_map(|scope| selection.unrecorded_time(terms, scope)).collect();
            if !lacking.is_empty() {
                set.judgement.ran(Check::Completeness, lacking);
                terms.accept(set);
            }
        }
        if !findings.is_empty() && !self.results.last().is_some_and(sets::is_set) {
            self.results.push(Outcome::of(FILTER, EvidenceKind::Set));
        }
        if let Some(set) = self.results.last_mut() {
            findings.into_iter().for_each(|finding| set.judgement.add(finding.because_withheld(false)));
            terms.accept(set);
        }
        Self { filter: Some(Narrowed { selection, left_out }), ..self }
    }
}

impl Display for Selection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agents = (!self.agents.is_empty()).then(|| format!("agent {}", self.agents.join(" or ")));
        let times = [("since", self.since), ("until", self.until)].into_iter();
        let times = times.filter_map(|(word, time)| Some(format!("{word} {}", time?.strftime("%F %T UTC"))));
        out.write_str(&agents.into_iter().chain(times).collect::<Vec<_>>().join(", "))
    }
}

impl Display for Narrowed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Filter: {}.", self.selection)?;
        match self.left_out {
            0 => write!(out, " It leaves out no session."),
            count => write!(out, " It leaves out {}, whose integrity and origin hold.", counted(count, "session")),
        }
    }
}
