//! Verdicts and checks in words for a reader who does not program.

use crate::acceptance::Status;
use crate::checks::origin::Origin;
use crate::finding::{Check, Finding, Verdict};
use crate::sets;
use crate::verify::{Approval, Outcome, WriteFate};

/// The headline of a pass that no other would describe truly.
pub const ACCEPTED: &str = "It passes because what was found has been accepted";

/// The question that a check answers, and what it means when it fails.
fn wording(check: Check) -> (&'static str, &'static str) {
    match check {
        Check::Integrity => ("Is the evidence whole and unaltered?", "The evidence was altered"),
        Check::Origin => ("Does it come from someone you trust?", "The evidence is not from whom it claims"),
        Check::Completeness => {
            ("Is it finished, with nothing missing?", "Part of the record is missing or does not add up")
        }
        Check::Approvals => {
            ("Was every change approved first, and within the rules?", "The rules for changes were broken")
        }
        Check::Witness => (
            "Did the witness see each change once, and no other?",
            "The witness saw something other than what was allowed",
        ),
        Check::Live => ("Does the server still hold the same events?", "The server disagrees with this record"),
        Check::State => ("Did the data change only as approved?", "The data is not as it should be"),
        Check::Recompute => ("Did the sandbox really recompute the result?", "The sandbox did not confirm the result"),
        Check::Sequence => ("Did the required steps happen, in order?", "The required steps were not followed"),
        Check::Values => ("Do the values agree with each other and with the rules?", "Some values are not as required"),
        Check::Leaks => ("Is the record free of the secrets that were looked for?", "A secret appears in the record"),
        Check::Agent => ("Is this the agent that was expected?", "This is not the agent that was expected"),
        Check::Tools => ("Did both runs see the same tools?", "The two runs saw different tools"),
        Check::Protocol => ("Did both runs get the same results?", "The two runs got different results"),
        Check::Outcome => ("Did both runs leave the same data behind?", "The two runs left different data behind"),
    }
}

/// What a fail means. A change can be approved, and still be forbidden or late.
fn failure(finding: &Finding) -> &'static str {
    match finding.code.name {
        "write-without-approval" => "A change was made without approval",
        "write-after-denial" => "A change was made although it was denied",
        "forbidden-tool-ran" => "A tool that the policy forbids was used",
        "approval-too-old" => "A change ran too late: its approval was older than the policy allows",
        "standing-approval-refused" => "A change ran on a standing approval, which the policy refuses",
        "approver-signature-invalid" | "approver-signed-other" => "A signed decision does not match the record",
        "approver-overridden" => "An approver’s denial was overridden",
        _ => wording(finding.code.check).1,
    }
}

fn failures(outcome: &Outcome) -> impl Iterator<Item = &Finding> {
    outcome.judgement.findings().iter().filter(|finding| finding.status() == Status::Fail)
}

/// One line of the table of checks.
pub struct Question {
    pub check: Check,
    pub question: &'static str,
    pub tone: &'static str,
    pub answer: &'static str,
    /// What the answer rests on.
    pub basis: Option<String>,
}

pub fn questions(outcome: &Outcome) -> Vec<Question> {
    let ask = |check, tone, answer| Question {
        check,
        question: wording(check).0,
        tone,
        answer,
        basis: basis(outcome, check),
    };
    let answered = outcome.judgement.statuses().into_iter().map(|(check, status)| match status {
        Status::Pass => ask(check, "pass", "Yes"),
        Status::Fail => ask(check, "fail", "No"),
        Status::Accepted => ask(check, "accepted", "Accepted"),
        Status::Unproven => ask(check, "unproven", "Unproven"),
    });
    let waived = (outcome.origin == Some(Origin::Waived)).then(|| ask(Check::Origin, "plain", "Not checked"));
    let mut questions: Vec<_> = answered.chain(waived).collect();
    questions.sort_by_key(|question| question.check);
    questions
}

fn basis(outcome: &Outcome, check: Check) -> Option<String> {
    if check == Check::Approvals {
        return failures(outcome)
            .find(|finding| finding.code.check == check)
            .map(|first| format!("{}.", failure(first)));
    }
    Some(match outcome.origin.as_ref().filter(|_| check == Check::Origin)? {
        Origin::Sealed(signer) => format!("Signed by {signer}."),
        Origin::Listed(signer) => format!("In a list of files signed by {signer}."),
        Origin::Server => "It matches the live server.".to_owned(),
        Origin::Waived => "Whoever made this page waived the check.".to_owned(),
    })
}

pub fn headline(outcome: &Outcome) -> &'static str {
    let checks = outcome.judgement.statuses();
    let has_accepted = outcome.judgement.accepted().next().is_some();
    match outcome.verdict() {
        Verdict::Fail => failures(outcome).min_by_key(|finding| finding.code.check).map_or("", failure),
        Verdict::Error => "The check could not be completed",
        Verdict::Unproven => "Nothing is shown to be wrong, but proof is missing",
        Verdict::Pass if outcome.origin == Some(Origin::Waived) && has_accepted => {
            "What was found has been accepted, but anyone could have made this"
        }
        Verdict::Pass if has_accepted => ACCEPTED,
        Verdict::Pass if outcome.origin == Some(Origin::Waived) => "The checks hold, but anyone could have made this",
        Verdict::Pass if sets::is_set(outcome) => "The folder is as it was signed",
        Verdict::Pass if outcome.bundle.is_none() || !checks.contains_key(&Check::Approvals) => {
            "Every check that applies holds"
        }
        Verdict::Pass if outcome.writes.iter().all(|write| write.fate == WriteFate::DidNotRun) => {
            "No recorded call made a change"
        }
        Verdict::Pass if outcome.writes.iter().any(|write| write.approval == Approval::Standing) => {
            "Every change was approved, some by a standing approval"
        }
        Verdict::Pass => "Every change was approved before it ran",
    }
}
