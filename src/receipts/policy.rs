//! The checks that any session gets, and the caller's policy, beside a format's own rules.

use crate::finding::{Finding, Judgement};
use crate::policy::{Access, Policy, Standing};

/// Whether the policy holds a session to anything. Saying that a tool only reads does not.
pub fn has_rules(policy: &Policy) -> bool {
    !policy.session_checks().is_empty()
        || !policy.sections().is_empty()
        || policy.tools.patterns().any(|(_, access)| access != Access::Read)
        || policy.approvers.keys().is_some()
        || policy.witness.is_some()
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
