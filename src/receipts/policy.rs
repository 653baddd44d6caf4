//! The checks that any session gets, and the caller's policy, beside a format's own rules.

use crate::finding::{Finding, Judgement};
use crate::policy::{Access, Policy, Standing};

/// The finding on an unpinned sandbox command, which each format settles in its own way.
pub const EXEC_MAY_HAVE_WRITTEN: &str = "exec-may-have-written";

/// Whether the policy holds a session to anything. Saying that a tool only reads does not.
pub fn has_rules(policy: &Policy) -> bool {
    !policy.session_checks().is_empty()
        || !policy.sections().is_empty()
        || policy.tools.patterns().any(|(_, access)| access != Access::Read)
        || policy.approvers.keys().is_some()
        || policy.approvals.max_age.is_some()
        || policy.approvals.standing == Some(Standing::Refuse)
}

/// A rule that was asked for and not checked must not pass.
pub fn not_applied(policy: &Policy, why: &str, judgement: &mut Judgement) {
    if has_rules(policy) {
        judgement
            .add(Finding::new(&super::POLICY_NOT_APPLIED, format_args!("the policy's rules were not checked: {why}")));
    }
}

/// Adds the checks and notes of `other`, and what `restate` makes of each of its findings.
pub fn adopt(judgement: &mut Judgement, other: &Judgement, restate: impl FnMut(&Finding) -> Option<Finding>) {
    other.checks().keys().for_each(|check| judgement.ran(*check, []));
    other.findings().iter().filter_map(restate).for_each(|finding| judgement.add(finding));
    other.notes().iter().for_each(|note| judgement.note(note));
}
