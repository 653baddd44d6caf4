//! The list that an auditor reads first: each write, with its approval.

use serde::Serialize;

use crate::checks::Catalog;
use crate::policy::{Access, Policy};
use crate::trail::{Attempt, Fate, Trail};

/// One call to a tool that is not known to be read-only, on one branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Write {
    /// `server/tool`.
    pub tool: String,
    /// False if neither the policy nor the annotations say that the tool writes.
    pub declared: bool,
    /// The id of the turn in which it ran or was settled.
    pub turn: String,
    /// The entry that holds the call.
    pub entry: u32,
    /// Whether it ran.
    pub fate: WriteFate,
    /// What was decided.
    pub approval: Approval,
    /// The entry that holds the decision or the standing approval.
    pub approval_entry: Option<u32>,
    /// From request to decision. Scripts answer within milliseconds; TrueForge does not say who answered.
    pub delay_ms: Option<i64>,
}

/// Whether a write reached its tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WriteFate {
    /// It did.
    Ran,
    /// The events do not show.
    MayHaveRun,
    /// It did not.
    DidNotRun,
}

/// What was decided about a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    /// This very call was allowed.
    Approved,
    /// This very call was denied.
    Denied,
    /// A standing approval for its tool was in force.
    Standing,
    /// It was requested and not decided.
    Pending,
    /// Nobody was asked.
    None,
}

impl Write {
    pub(crate) fn all(trail: &Trail, policy: &Policy) -> Vec<Self> {
        let catalog = Catalog::new(trail, policy);
        let writes = trail
            .attempts
            .iter()
            .map(|attempt| (attempt, catalog.access(attempt)))
            .filter(|(_, access)| *access != Access::Read);
        writes.map(|(attempt, access)| Self::of(trail, attempt, access)).collect()
    }

    pub(crate) fn of(trail: &Trail, attempt: &Attempt, access: Access) -> Self {
        let millis =
            |step: Option<_>| step.and_then(|step: crate::trail::StepId| trail[step].time).map(|time| time.millis());
        Self {
            tool: trail[attempt.tool].to_string(),
            declared: access != Access::Undeclared,
            turn: trail.turn_name(attempt.turn).to_owned(),
            entry: trail[attempt.call].entry,
            fate: match attempt.fate {
                Fate::Ran => WriteFate::Ran,
                Fate::Unknown => WriteFate::MayHaveRun,
                _ => WriteFate::DidNotRun,
            },
            approval: match attempt {
                Attempt { allowed: true, .. } => Approval::Approved,
                Attempt { decision: Some(_), .. } => Approval::Denied,
                Attempt { standing: Some(_), .. } => Approval::Standing,
                Attempt { request: Some(_), .. } => Approval::Pending,
                _ => Approval::None,
            },
            approval_entry: attempt.decision.or(attempt.standing.map(|(grant, _)| grant)).map(|step| trail[step].entry),
            delay_ms: millis(attempt.decision).zip(millis(attempt.request)).map(|(decided, asked)| decided - asked),
        }
    }
}
