//! What the walk knows at one point on one branch.

use crate::trail::undoable::{Rewind, Undoable};
use crate::trail::{Call, Expiry, Name, StepId, TurnId};

/// A thread and a call id.
pub(super) type ThreadCall = (Name, Name);

/// The order of steps along the branch being walked.
pub(super) type Tick = u32;

/// A call that nothing has answered yet.
#[derive(Clone, Copy)]
pub(super) struct OpenCall {
    pub step: StepId,
    pub call: Call,
    pub made: Tick,
    pub released: (StepId, Tick),
    pub request: Option<StepId>,
    /// With whether it allows.
    pub decision: Option<(StepId, bool)>,
    pub awaits_answer: bool,
    /// An earlier turn in which it may have run.
    pub interrupted: Option<TurnId>,
}

impl OpenCall {
    pub fn new(step: StepId, call: Call, now: Tick) -> Self {
        Self {
            step,
            call,
            made: now,
            released: (step, now),
            request: None,
            decision: None,
            awaits_answer: false,
            interrupted: None,
        }
    }
}

/// What is remembered of an answered call.
#[derive(Clone, Copy)]
pub(super) struct ClosedCall {
    pub step: StepId,
    pub at: Tick,
    /// TrueForge applies a denial to later calls with the same id too.
    pub denial: Option<StepId>,
    /// A log may have lost such a denial.
    pub denial_may_be_lost: bool,
    /// It was dropped unanswered, which a later server may close with an error.
    pub abandoned: bool,
}

#[derive(Clone, Copy)]
pub(super) struct BranchConnection {
    pub session: Option<Name>,
    pub opened: (StepId, Tick),
    pub reopened: Option<(StepId, Tick)>,
}

/// Something whose latest occurrence on the branch matters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Mark {
    /// Events may be missing here.
    Hole,
    /// A call was answered whose approval may be missing, and may have been a standing one.
    LostApproval,
    /// A turn paused in place.
    Pause,
    /// A paused turn went on.
    Resume,
    /// A turn ended.
    End,
    /// A turn paused or ended.
    Wait,
    /// A person sent something.
    Answer,
}

/// What is known at one point on one branch.
#[derive(Default)]
pub(super) struct Branch {
    pub open: Undoable<ThreadCall, OpenCall>,
    pub closed: Undoable<ThreadCall, ClosedCall>,
    pub latest_message: Undoable<Name, Tick>,
    pub connections: Undoable<Name, BranchConnection>,
    /// By server, tool and whether it was only listed.
    pub grants: Undoable<(Name, Option<Name>, bool), (StepId, Expiry)>,
    pub marks: Undoable<Mark, Tick>,
}

impl Branch {
    pub fn maps(&mut self) -> [&mut dyn Rewind; 6] {
        [
            &mut self.open,
            &mut self.closed,
            &mut self.latest_message,
            &mut self.connections,
            &mut self.grants,
            &mut self.marks,
        ]
    }
}
