//! The checks: pure functions from a trail and a policy to findings. No file, socket, clock or printing.

pub mod accept;
mod agent;
pub mod approvals;
mod case;
mod catalog;
mod code_mode;
pub mod completeness;
mod exposure;
pub mod later;
mod leaks;
mod naming;
mod needs;
pub mod origin;
mod period;
mod recompute;
pub mod records;
pub mod replayed;
mod resemblance;
mod sandbox;
mod sequence;
mod state;
mod unavailable;
mod uploads;
mod values;
mod watch;
pub mod witness_log;

use case::Case;
pub use catalog::Catalog;
pub use needs::Needs;
pub use period::{Period, Summary};
pub use state::{Reading, StateReadings, Unread, states};
pub use watch::{Seen, Watch};

use crate::finding::{Check, Code, Judgement};
use crate::policy::Policy;
use crate::trail::Trail;

/// Runs every check on what the agent did that `policy` gives something to do.
/// `seen` is what a [`Watch`] for that policy collected from the same entries.
pub fn conduct(trail: &Trail, policy: &Policy, seen: Seen, now: jiff::Timestamp, judgement: &mut Judgement) {
    let mut case = Case::new(trail, policy);
    judgement.ran(Check::Approvals, approvals::check(trail, policy, &case.catalog));
    records::check(trail, policy, &case.catalog, now, judgement);
    case.misspelt = naming::check(trail, policy, judgement);
    let states = state::check(&case, judgement);
    recompute::check(&case, judgement);
    sandbox::check(&case, &seen.uploads, judgement);
    sequence::check(&case, judgement);
    values::check(&case, &seen.uploads, judgement);
    leaks::check(&case, &seen.hits, judgement);
    agent::check(&case, judgement);
    judgement.ran(Check::Approvals, code_mode::check(&case, &states));
}

/// Every code that these checks can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    let always =
        [origin::ALL, completeness::ALL, approvals::ALL, code_mode::ALL, naming::ALL, replayed::ALL, records::ALL];
    let by_rule = [state::ALL, recompute::ALL, sandbox::ALL, sequence::ALL, values::ALL, leaks::ALL, agent::ALL];
    always.into_iter().chain(by_rule).chain([later::ALL, witness_log::ALL]).flatten().copied()
}
