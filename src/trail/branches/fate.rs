//! What a reply, or the lack of one, shows about a call. The walk collects the facts; these tables decide.

use super::state::OpenCall;
use crate::bundle::Reply;
use crate::trail::{Doubt, Fate, StepId};

/// What is known of a call as its response arrives.
pub(super) struct AnsweredCall {
    pub open: OpenCall,
    pub reply: Reply,
    /// TrueForge had no such tool or connector, or could not parse the arguments.
    pub undispatchable: bool,
    pub asks_for_sign_in: bool,
    /// The denial of an earlier call with the same id, which TrueForge applies to this one too.
    pub inherited_denial: Option<StepId>,
    /// Events may be missing before the response, and with them a denial.
    pub has_hole: bool,
    /// The response may belong to a call with the same id on another branch.
    pub may_answer_another: bool,
    /// It was still waiting when its turn was cut short, or a new message abandoned it.
    pub dropped: bool,
    /// A sign that it was sent more than once.
    pub repeat: Option<Doubt>,
}

impl AnsweredCall {
    /// Any tool can return any text, so a reply excuses a call only where a decision bears it out.
    ///
    /// | Decision | Reply | Also | Fate |
    /// |---|---|---|---|
    /// | any | any | it could not be dispatched | rejected |
    /// | any | asks for a sign-in | not tried before | unknown |
    /// | deny | a denial | | denied |
    /// | deny | another error | | unknown |
    /// | none | a denial | a request was raised, its id was denied before, or events are missing | unknown |
    /// | none | an error or a denial | it was dropped | unknown |
    /// | any | any | the reply may be another call's | unknown |
    /// | otherwise | | | ran |
    pub fn fate(&self) -> (Fate, Option<Doubt>) {
        if self.undispatchable {
            return (Fate::Rejected, None);
        }
        if self.asks_for_sign_in && self.open.interrupted.is_none() {
            return (Fate::Unknown, Some(Doubt::SignIn));
        }
        let excused = match self.open.decision {
            Some((_, true)) => None,
            Some((_, false)) => self.after_denial(),
            None => self.with_no_decision(),
        };
        let unpaired = self.may_answer_another.then_some((Fate::Unknown, Some(Doubt::ReplyMayBeAnothers)));
        excused.or(unpaired).unwrap_or((Fate::Ran, self.repeat))
    }

    fn after_denial(&self) -> Option<(Fate, Option<Doubt>)> {
        match self.reply {
            Reply::Denial => Some((Fate::Denied, None)),
            Reply::Error => Some((Fate::Unknown, Some(Doubt::DenialUnconfirmed))),
            Reply::Result => None,
        }
    }

    fn with_no_decision(&self) -> Option<(Fate, Option<Doubt>)> {
        let doubt = match self.reply {
            Reply::Denial if self.open.request.is_some() => Some(Doubt::DecisionMissing),
            Reply::Denial if self.inherited_denial.is_some() => self.inherited_denial.map(Doubt::InheritedDenial),
            Reply::Denial if self.has_hole => Some(Doubt::DecisionMissing),
            Reply::Denial | Reply::Error if self.dropped => None,
            _ => return None,
        };
        Some((Fate::Unknown, doubt))
    }
}

/// What is known of a call that has no response as its turn ends.
pub(super) struct Unanswered {
    pub open: OpenCall,
    pub decided_in_this_turn: bool,
    /// Its thread has sent a later message.
    pub passed_over: bool,
    /// It waits for a person, or TrueForge did not get as far as sending it.
    pub held: bool,
    /// Another call in its thread waits for a person. None of a message's calls is sent until all may be.
    pub neighbour_held: bool,
    /// Its thread ran to its end: it was not cancelled, and did not fail.
    pub finished: bool,
    /// It is answered only when the subagent that it started ends.
    pub awaits_subagent: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum UnansweredCall {
    Denied,
    /// Its response is missing from the evidence.
    PassedOver,
    /// It was not sent, and a later turn may send it.
    Waiting,
    /// It may have been sent, and a later turn may send it again.
    InFlight,
    /// TrueForge does not end a turn like this, so its request or its response is missing.
    Unexplained,
}

impl Unanswered {
    /// The first row that fits:
    ///
    /// | The call | Is left |
    /// |---|---|
    /// | was denied | denied |
    /// | was passed over | passed over |
    /// | is held | waiting |
    /// | was allowed in this turn | in flight |
    /// | has a neighbour that is held | waiting |
    /// | is in a thread that did not finish | in flight |
    /// | awaits a subagent, or was in flight in an earlier turn | waiting |
    /// | otherwise | unexplained |
    pub fn left(&self) -> UnansweredCall {
        if matches!(self.open.decision, Some((_, false))) {
            UnansweredCall::Denied
        } else if self.passed_over {
            UnansweredCall::PassedOver
        } else if self.held {
            UnansweredCall::Waiting
        } else if self.decided_in_this_turn {
            UnansweredCall::InFlight
        } else if self.neighbour_held {
            UnansweredCall::Waiting
        } else if !self.finished {
            UnansweredCall::InFlight
        } else if self.awaits_subagent || self.open.interrupted.is_some() {
            UnansweredCall::Waiting
        } else {
            UnansweredCall::Unexplained
        }
    }
}
