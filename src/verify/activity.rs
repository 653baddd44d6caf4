//! Whose session some evidence shows, and when it ran.

use jiff::Timestamp;

use crate::bundle::EntryKind;
use crate::checks::accept::saved_agent;
use crate::trail::{Time, Trail};

/// The agent of a session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Agent {
    /// A saved agent, by its name.
    Saved(String),
    /// The session has a spec of its own.
    Inline,
    /// The evidence does not say.
    #[default]
    Unknown,
}

/// What evidence says of its session. It is as good as the evidence's origin.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Activity {
    pub agent: Agent,
    /// The time of its first event. `None` where an earlier one may be missing, or has no time.
    pub first: Option<Timestamp>,
    /// The time of its last event. `None` where a later one may be missing, or has no time.
    pub last: Option<Timestamp>,
}

impl Activity {
    /// `None` for a trail of no session, such as a replay's.
    pub(crate) fn of(trail: &Trail) -> Option<Self> {
        if trail.session.is_none() && trail.turns.is_empty() {
            return None;
        }
        let is_inline = || {
            let mut sessions = trail.parsed_records(EntryKind::Session);
            sessions.any(|(_, session)| session.root().pointer("/agent/type").is_some_and(|kind| kind.is("inline")))
        };
        let agent = match saved_agent(trail) {
            Some(name) => Agent::Saved(name),
            None if is_inline() => Agent::Inline,
            None => Agent::Unknown,
        };
        let is_whole = !trail.gaps.iter().any(|gap| gap.kind.may_hide_events());
        let is_dated = is_whole && trail.steps.iter().all(|step| step.time.is_some());
        let times = trail.steps.iter().filter_map(|step| step.time).filter(|_| is_dated);
        Some(Self { agent, first: times.clone().min().map(Time::timestamp), last: times.max().map(Time::timestamp) })
    }

    /// The name of its saved agent.
    pub fn agent_name(&self) -> Option<&str> {
        if let Agent::Saved(name) = &self.agent { Some(name) } else { None }
    }
}
