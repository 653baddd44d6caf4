//! What became of one call on one branch.

use super::retry::RetrySign;
use super::step::{StepId, ToolId, TurnId};

#[derive(Debug, Clone, Copy)]
pub struct Attempt {
    pub call: StepId,
    pub tool: ToolId,
    /// The turn in which it ran or was settled; for a call that never was, its own.
    pub turn: TurnId,
    /// The last step that it had to wait for: it cannot have started before this.
    pub released: StepId,
    /// The request raised for this very call.
    pub request: Option<StepId>,
    /// The decision on that request, on this branch.
    pub decision: Option<StepId>,
    /// The decision is an allow that no earlier response has used up.
    pub allowed: bool,
    /// The standing approval in force, where there was no decision.
    pub standing: Option<(StepId, Cover)>,
    /// The `tool.response`, or the client's answer.
    pub response: Option<StepId>,
    pub fate: Fate,
    pub doubt: Option<Doubt>,
    /// Where the evidence may lack an approval for it.
    pub hole: Option<Hole>,
}

impl Attempt {
    /// Whether an earlier attempt at the same call was interrupted.
    pub fn is_resumed(&self) -> bool {
        matches!(self.doubt, Some(Doubt::Resumed(_)))
    }

    /// Whether the evidence shows that it did not reach its tool.
    pub fn did_not_run(&self) -> bool {
        !self.fate.may_have_run() && self.doubt != Some(Doubt::CutShort)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It was dispatched and answered. An error is no proof that it had no effect.
    Ran,
    /// It may have been dispatched.
    Unknown,
    Denied,
    /// The client supplied a result, so the tool was not called.
    Supplied,
    /// TrueForge refused it: an unknown tool or connector, or malformed arguments.
    Rejected,
    /// It was waiting for a decision, and no branch in the evidence gave one.
    Pending,
    /// No turn came to dispatch it.
    NotRun,
    /// A witness stood before its connector, and refused it or saw nothing of it.
    NeverArrived,
}

impl Fate {
    pub fn may_have_run(self) -> bool {
        matches!(self, Self::Ran | Self::Unknown)
    }
}

/// Where events may be missing, as seen from one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hole {
    /// Earlier on its branch, where only a standing approval could be.
    BeforeCall,
    /// Where its own request and decision would be.
    AfterCall,
}

/// How far a standing approval covers a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cover {
    Certain,
    /// It may have expired first, or its terms or its origin are not in the evidence.
    Uncertain,
}

/// Why the events leave open how often, or whether, a call ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// It may already have run in this earlier turn, which was interrupted.
    Resumed(TurnId),
    /// The connection was opened anew at this step, which is how TrueForge retries a call.
    Reconnected(StepId),
    /// It returned an error that TrueForge retries, or one that cannot be read.
    Retried(RetrySign),
    /// The evidence ends, or has a gap, where its response would be.
    CutShort,
    /// The reply reads as a denial, and this decision denied an earlier call with the same id.
    InheritedDenial(StepId),
    /// A request was raised and the reply reads as a denial, but the decision is not here.
    DecisionMissing,
    /// It was denied, but the reply is some other error.
    DenialUnconfirmed,
    /// A log has lost where its turns begin, and the reply may answer another call with the same id.
    ReplyMayBeAnothers,
    /// The reply says that the connector wanted a sign-in first.
    SignIn,
}
