//! The one line that Need-to-Know's own verifier prints, and that its pipelines read.

use super::codes;
use crate::checks::origin::{Anchor, UNSIGNED};
use crate::finding::{Check, Finding, Verdict};
use crate::verify::Outcome;

/// The line, and the verdict whose exit code goes with it.
///
/// That verifier knows no signatures. So here, and in no report, a bundle needs none unless keys were given.
pub fn drop_in_line(outcome: &Outcome, anchor: &Anchor) -> (String, Verdict) {
    let is_waived = |finding: &Finding| finding.code == &UNSIGNED && !matches!(anchor, Anchor::Given(_));
    let findings = outcome.judgement.findings().iter();
    let standing = findings.filter(|finding| finding.acceptance().is_none() && !is_waived(finding));
    let (verdict, code, detail) =
        match (standing.min_by_key(|finding| finding.code.check == Check::Origin), &outcome.error) {
            (None, None) => {
                let ids: Vec<_> = outcome.ids.iter().map(|(kind, id)| format!("{kind}={id}")).collect();
                return (format!("verify-receipt: PASS {}", ids.join(" ")), Verdict::Pass);
            }
            (None, Some(error)) => (Verdict::Fail, codes::UNAVAILABLE, error.to_string()),
            (Some(Finding { code, message, .. }), _) => {
                let lacks_only_origin = code.check == Check::Origin && code.status == Verdict::Unproven;
                let verdict = if lacks_only_origin { Verdict::Unproven } else { Verdict::Fail };
                match codes::own_outcome(code) {
                    Some(own) => (verdict, own, message.clone()),
                    None => (verdict, codes::nearest_outcome(code.check), format!("{}: {message}", code.name)),
                }
            }
        };
    (format!("verify-receipt: FAIL outcome={code} detail={detail}"), verdict)
}
