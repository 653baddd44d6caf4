//! The checks: pure functions from a trail and a policy to findings. No file, socket, clock or printing.

pub mod approvals;
mod catalog;
mod code_mode;
pub mod completeness;
mod naming;
pub mod origin;
pub mod replayed;
mod watch;
pub mod witness;

pub use catalog::Catalog;
pub use watch::{Seen, Watch};

use crate::finding::{Check, Code, Judgement};
use crate::policy::Policy;
use crate::trail::Trail;

/// Runs every check on what the agent did that `policy` gives something to do.
/// `seen` is what a [`Watch`] for that policy collected from the same entries.
pub fn conduct(trail: &Trail, policy: &Policy, _seen: Seen, now: jiff::Timestamp, judgement: &mut Judgement) {
    let catalog = Catalog::new(trail, policy);
    judgement.ran(Check::Approvals, approvals::check(trail, policy, &catalog));
    judgement.ran(Check::Approvals, code_mode::check(trail, &catalog));
    witness::check(trail, policy, &catalog, now, judgement);
    naming::check(trail, policy, judgement);
}

/// Every code that these checks can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    [origin::ALL, completeness::ALL, approvals::ALL, code_mode::ALL, naming::ALL, replayed::ALL, witness::ALL]
        .into_iter()
        .flatten()
        .copied()
}
