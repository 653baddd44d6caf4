//! `--enforce`: a write goes through only on an allow that TrueForge holds and no earlier write has spent.

mod allows;
mod search;
mod spent;

use std::sync::Mutex;

use allows::CallBeingSent;
use jiff::Timestamp;
use search::AllowSearch;
pub use spent::Spent;

use super::locked;
use crate::bundle::witness::{LoggedAllow, Refusal};
use crate::error::Result;
use crate::policy::Policy;
use crate::trail::SentCall;
use crate::trueforge::Server;

pub struct Gate {
    search: AllowSearch,
    spent: Mutex<Spent>,
    /// The log holds every write since then.
    since: Timestamp,
}

pub enum GateDecision {
    /// The allow is spent, unless it is given back.
    Allowed(LoggedAllow),
    /// A repeat comes with the allow that had been spent.
    Refused(Refusal, Option<LoggedAllow>),
}

impl Gate {
    /// `since` is `None` for a new log.
    pub fn new(server: Server, spent: Spent, since: Option<Timestamp>) -> Self {
        Self { search: AllowSearch::new(server), spent: spent.into(), since: since.unwrap_or_else(Timestamp::now) }
    }

    /// The approved calls that `sent` could be, spent or not. It blocks while it asks TrueForge.
    pub fn search(&self, sent: &SentCall, mcp_session: Option<&str>, policy: &Policy) -> Result<Vec<CallBeingSent>> {
        self.search.run(sent, mcp_session, policy, &|candidate| self.is_unspent(&locked(&self.spent), candidate))
    }

    pub fn spend(&self, mut candidates: Vec<CallBeingSent>) -> GateDecision {
        let mut spent = locked(&self.spent);
        match candidates.iter().position(|candidate| self.is_unspent(&spent, candidate)) {
            Some(place) => {
                let allow = candidates.swap_remove(place).allow;
                spent.insert(&allow);
                GateDecision::Allowed(allow)
            }
            None => match candidates.pop() {
                Some(repeat) => GateDecision::Refused(Refusal::AlreadyRan, Some(repeat.allow)),
                None => GateDecision::Refused(Refusal::NotApproved, None),
            },
        }
    }

    /// For an allow whose write is known not to have been sent.
    pub fn give_back(&self, allow: &LoggedAllow) {
        locked(&self.spent).remove(allow);
    }

    /// A call that TrueForge may have sent before the log begins could have run, for all that the log shows.
    fn is_unspent(&self, spent: &Spent, candidate: &CallBeingSent) -> bool {
        let is_known = candidate.sent_before.is_none_or(|millis| millis >= self.since.as_millisecond());
        is_known && !spent.contains(&candidate.allow)
    }
}
