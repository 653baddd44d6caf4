//! What the caller brings to a verdict.

use jiff::Timestamp;

use crate::checks::origin::Anchor;
use crate::checks::witness::Witnessed;
use crate::checks::{Period, Watch};
use crate::policy::Policy;
use crate::trust::Dates;

/// What a verdict is reached on, besides the evidence. All of it comes from the caller.
#[derive(Clone, Copy)]
pub struct Grounds<'a> {
    /// Whose word counts for where evidence came from.
    pub anchor: &'a Anchor,
    /// What counts as a write, and the rules to check.
    pub policy: &'a Policy,
    /// The time at which keys must be valid.
    pub now: Timestamp,
    /// When signatures were stamped, which then stands in for `now`.
    pub(crate) dates: Option<&'a Dates>,
    pub(crate) period: Option<&'a Period>,
    pub(crate) witness: Option<&'a Witnessed>,
    /// The evidence is one side of a comparison.
    pub(crate) comparing: bool,
    /// The evidence is a saved log, and a publisher whose key the caller gave has listed those very bytes.
    pub(crate) published_log: bool,
}

impl<'a> Grounds<'a> {
    /// The grounds for judging a session on its own.
    pub fn new(anchor: &'a Anchor, policy: &'a Policy, now: Timestamp) -> Self {
        Self { anchor, policy, now, dates: None, period: None, witness: None, comparing: false, published_log: false }
    }

    /// What the checks will need from a session's entries.
    pub(crate) fn watch(self) -> Watch<'a> {
        Watch::new(self.policy).for_witness(self.witness.is_some())
    }
}
