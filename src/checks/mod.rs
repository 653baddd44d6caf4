//! The checks: pure functions from a trail and a policy to findings. No file, socket, clock or printing.

pub mod accept;
mod agent;
pub mod approvals;
mod case;
mod catalog;
pub mod code_mode;
pub mod completeness;
mod exposure;
pub mod in_scope;
pub mod later;
mod leaks;
mod naming;
#[cfg(feature = "evidence")]
mod needs;
pub mod origin;
mod period;
mod recompute;
pub mod records;
pub mod replayed;
mod resemblance;
pub mod reviewed;
mod sandbox;
mod sequence;
mod state;
mod unavailable;
mod uploads;
mod values;
mod watch;
mod withheld;
pub mod witness;
pub mod witness_log;

use case::Case;
pub use catalog::Catalog;
#[cfg(feature = "evidence")]
pub use needs::Needs;
pub use period::{Period, Summary};
pub use state::{Outside, OutsideWrite, Reading, Unread, Unrecorded, states};
pub use watch::{Seen, Watch};

use crate::finding::{Check, Code, Judgement};
use crate::policy::Policy;
use crate::trail::{ToolName, Trail};

/// What another project's format has settled by rules of its own.
#[derive(Debug, Clone, Copy, Default)]
pub struct Exempt<'a> {
    /// Its sandbox commands are not held to have called a write unseen.
    pub commands: bool,
    /// Calls to these need no approval.
    pub tools: &'a [ToolName],
}

/// Runs every check on what the agent did that `policy` gives something to do.
/// `seen` is what a [`Watch`] for that policy collected from the same entries.
pub fn conduct(
    trail: &Trail,
    policy: &Policy,
    seen: &Seen,
    now: jiff::Timestamp,
    exempt: Exempt<'_>,
    judgement: &mut Judgement,
) {
    in_scope::each_era(trail, policy, judgement, |policy, judgement| {
        run_all(Case::new(trail, policy), seen, now, exempt, judgement);
    });
    witness::check_absent(trail, policy, judgement);
}

/// The same with no exemption, for a session that has this place among those that are verified together.
pub fn conduct_among(
    period: Option<(&Period, u32)>,
    trail: &Trail,
    policy: &Policy,
    seen: &Seen,
    now: jiff::Timestamp,
    judgement: &mut Judgement,
) {
    in_scope::each_era(trail, policy, judgement, |policy, judgement| {
        let mut case = Case::new(trail, policy);
        case.period = period;
        run_all(case, seen, now, Exempt::default(), judgement);
    });
}

fn run_all(mut case: Case<'_>, seen: &Seen, now: jiff::Timestamp, exempt: Exempt<'_>, judgement: &mut Judgement) {
    let (trail, policy) = (case.trail, case.policy);
    judgement.ran(Check::Approvals, approvals::check(trail, policy, &case.catalog, exempt.tools));
    records::check(trail, policy, &case.catalog, now, judgement);
    case.misspelt = naming::check(trail, policy, judgement);

    let mut on_content = Judgement::default();
    let states = state::check(&case, &mut on_content);
    recompute::check(&case, &mut on_content);
    sandbox::check(&case, &seen.uploads, &mut on_content);
    sequence::check(&case, &mut on_content);
    values::check(&case, &seen.uploads, &mut on_content);
    if !on_content.findings().is_empty() {
        let others_withhold = case.period.is_some_and(|(period, _)| period.judgement.is_redacted());
        on_content.all_because_withheld(others_withhold || withheld::is_any_read(trail, policy, seen));
    }
    judgement.merge(on_content);

    leaks::check(&case, &seen.hits, judgement);
    agent::check(&case, judgement);
    if !exempt.commands {
        judgement.ran(Check::Approvals, code_mode::check(&case, &states));
    }
}

/// Every code that these checks can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    let always =
        [origin::ALL, completeness::ALL, approvals::ALL, code_mode::ALL, naming::ALL, replayed::ALL, records::ALL];
    let by_rule = [state::ALL, recompute::ALL, sandbox::ALL, sequence::ALL, values::ALL, leaks::ALL, agent::ALL];
    always
        .into_iter()
        .chain(by_rule)
        .chain([in_scope::ALL, later::ALL, witness_log::ALL, witness::codes::ALL])
        .flatten()
        .copied()
}
