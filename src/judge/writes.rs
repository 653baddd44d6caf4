//! The list that an auditor reads first: each write, with its approval.
//!
//! Every output takes its words for a write from here. Each is a claim, made only where the evidence shows it.

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use crate::bundle::Reply;
use crate::checks::{Catalog, in_scope};
use crate::policy::{Access, Policy};
use crate::trail::{Attempt, Cause, Doubt, Fate, HiddenCall, Hole, StepId, StepKind, Time, Trail};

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
    /// When it was decided on or, if nobody decided, when it was called.
    pub time: Option<Timestamp>,
    /// The entry that holds its reply.
    pub reply_entry: Option<u32>,
    /// Whether it ran.
    pub fate: WriteFate,
    /// It was answered with an error, which does not show that it changed nothing.
    pub errored: bool,
    /// What was decided.
    pub approval: Approval,
    /// The entry that holds the decision or the standing approval.
    pub approval_entry: Option<u32>,
    /// Who signed the decision: each by their name in the policy, or else by their key.
    pub approvers: Vec<String>,
    /// From request to decision. Scripts answer within milliseconds; TrueForge does not say who answered.
    pub delay_ms: Option<i64>,
    /// For a call that left no event, where it is in the witness's log. `entry` is then that of the call that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witnessed: Option<String>,
    /// For such a call, its number among those of all the logs at hand.
    #[serde(skip)]
    pub(crate) arrival: Option<u32>,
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
    /// It was requested, and had not been decided when the session was recorded.
    Pending,
    /// Nobody was asked.
    None,
    /// The evidence has no decision, and ends or has a gap where one could be.
    Unknown,
}

impl WriteFate {
    /// As reports put it.
    pub fn words(self) -> &'static str {
        match self {
            Self::Ran => "ran",
            Self::MayHaveRun => "may have run",
            Self::DidNotRun => "did not run",
        }
    }

    pub(crate) fn of(attempt: &Attempt) -> Self {
        match attempt.fate {
            Fate::Ran => Self::Ran,
            _ if attempt.did_not_run() => Self::DidNotRun,
            _ => Self::MayHaveRun,
        }
    }
}

impl Approval {
    /// As reports put it.
    pub fn words(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Denied => "denied",
            Self::Standing => "under a standing approval",
            Self::Pending => "not decided",
            Self::None => "no approval asked",
            Self::Unknown => "no decision in the evidence",
        }
    }

    pub(crate) fn of(attempt: &Attempt) -> Self {
        let may_be_missing = attempt.hole == Some(Hole::AfterCall) || attempt.doubt == Some(Doubt::DecisionMissing);
        match attempt {
            Attempt { allowed: true, .. } => Self::Approved,
            Attempt { decision: Some(_), .. } => Self::Denied,
            Attempt { standing: Some(_), .. } => Self::Standing,
            _ if may_be_missing => Self::Unknown,
            Attempt { request: Some(_), .. } => Self::Pending,
            _ => Self::None,
        }
    }
}

impl Write {
    /// What reports say in place of an empty list. A sandbox command or a gap can hide a call, so it claims no more.
    pub const NONE_FOUND: &str = "none among the recorded calls";

    /// Whether it ran, and how that ended, as reports put it.
    pub fn outcome_words(&self) -> &'static str {
        match self.fate {
            WriteFate::Ran if self.errored => "ran and returned an error",
            fate => fate.words(),
        }
    }

    /// For a trail that holds no signed decisions.
    pub(crate) fn all(trail: &Trail, policy: &Policy) -> Vec<Self> {
        Self::all_signed_by(trail, policy, |_| HashMap::default())
    }

    /// `signers` gives those of each decision, under the policy of one time. A call that spans several of the
    /// policy's eras is judged under each, and so is listed if it is a write in any.
    pub(crate) fn all_signed_by(
        trail: &Trail,
        policy: &Policy,
        signers: impl Fn(&Policy) -> HashMap<StepId, Vec<String>>,
    ) -> Vec<Self> {
        let eras = in_scope::eras(trail, policy);
        let mut in_force: Vec<_> = eras.iter().map(|era| (Some(era), &*era.policy)).collect();
        in_force.extend(eras.is_empty().then_some((None, policy)));
        let latest_first: Vec<_> = in_force
            .into_iter()
            .rev()
            .map(|(era, policy)| (era, Catalog::new(trail, policy), signers(policy)))
            .collect();
        let is_doubtful = |attempt: &Attempt| trail.sightings.doubtful_reads.contains(&trail[attempt.tool]);
        let recorded = trail.attempts.iter().filter_map(|attempt| {
            let (_, catalog, signers) = latest_first.iter().find(|(era, catalog, _)| {
                (!catalog.is_plain_read(attempt) || is_doubtful(attempt))
                    && era.is_none_or(|era| era.is_concerned(trail, &Vec::from_iter(trail.entries_of(attempt))))
            })?;
            let approvers = attempt.decision.and_then(|decision| signers.get(&decision)).cloned().unwrap_or_default();
            Some(Self { approvers, ..Self::of(trail, attempt, catalog.access(attempt)) })
        });
        let hidden = trail.sightings.hidden.iter().filter(|call| trail.sightings.may_write(call));
        let mut writes: Vec<_> = recorded.chain(hidden.map(|call| Self::hidden(Some(trail), call))).collect();
        writes.sort_by_key(|write| write.entry);
        // The lists of a year's sessions are all in memory together.
        writes.shrink_to_fit();
        writes
    }

    /// A call that only a witness saw. `trail` is the session that made it, if one is shown to have.
    pub(crate) fn hidden(trail: Option<&Trail>, call: &HiddenCall) -> Self {
        let step = trail.and_then(|trail| Some((trail, trail[trail.step_over(call)?])));
        Self {
            tool: call.tool.to_string(),
            declared: call.writes.is_some(),
            turn: step
                .map(|(trail, step)| trail.turn_name(call.turn.unwrap_or(step.turn)).to_owned())
                .unwrap_or_default(),
            entry: step.map_or(0, |(_, step)| step.entry),
            fate: match call.fate {
                Fate::Ran => WriteFate::Ran,
                Fate::Unknown => WriteFate::MayHaveRun,
                _ => WriteFate::DidNotRun,
            },
            errored: call.fate == Fate::Ran && call.succeeded == Some(false),
            approval: match (call.standing, call.cause) {
                (Some(_), _) => Approval::Standing,
                // Where the events do not say what made it, they may lack its decision too.
                (None, Cause::Unknown) => Approval::Unknown,
                (None, _) => Approval::None,
            },
            approval_entry: trail.zip(call.standing).map(|(trail, grant)| trail[grant].entry),
            approvers: Vec::new(),
            time: call.time,
            reply_entry: None,
            delay_ms: None,
            witnessed: Some(call.place.clone()),
            arrival: Some(call.arrival),
        }
    }

    pub(crate) fn of(trail: &Trail, attempt: &Attempt, access: Access) -> Self {
        let millis = |step: Option<_>| step.and_then(|step: StepId| trail[step].time).map(|time| time.millis());
        let reply = attempt.response.and_then(|response| match trail[response].kind {
            StepKind::Response { reply, .. } => Some(reply),
            _ => None,
        });
        Self {
            tool: trail[attempt.tool].to_string(),
            declared: access != Access::Undeclared,
            turn: trail.turn_name(attempt.turn).to_owned(),
            entry: trail[attempt.call].entry,
            fate: WriteFate::of(attempt),
            errored: attempt.fate.may_have_run() && reply.is_some_and(|reply| reply != Reply::Result),
            approval: Approval::of(attempt),
            approval_entry: attempt.decision.or(attempt.standing.map(|(grant, _)| grant)).map(|step| trail[step].entry),
            delay_ms: millis(attempt.decision).zip(millis(attempt.request)).map(|(decided, asked)| decided - asked),
            approvers: Vec::new(),
            time: trail[attempt.decision.unwrap_or(attempt.call)].time.map(Time::timestamp),
            reply_entry: attempt.response.map(|response| trail[response].entry),
            witnessed: None,
            arrival: None,
        }
    }
}
