//! What a finding leaves open, and whom a reader who does not program should ask for what.

use crate::acceptance::Review;
use crate::finding::{Check, Finding, Verdict};

pub struct Remedy {
    /// What the evidence does not tell.
    pub unknown: &'static str,
    /// A request to the team that runs the agent, the tool's owner, the publisher, or the policy's author.
    pub ask: &'static str,
}

const WITHHELD: Remedy = Remedy {
    unknown: "What the withheld parts hold. They could settle this either way.",
    ask: "Ask the publisher for the withheld parts: the same record, unredacted.",
};

/// The codes that the remedy of their check does not fit.
const BY_CODE: &[(&[&str], Remedy)] = &[
    (
        &["undeclared-tool", "witness-undeclared-call", "read-annotated-as-write"],
        Remedy {
            unknown: "Whether this tool changes anything.",
            ask: "Ask the tool’s owner to say in writing whether it does, and have the answer put in the policy.",
        },
    ),
    (
        &["write-may-have-run", "witness-write-unclear", "witness-write-declined"],
        Remedy {
            unknown: "Whether the change was carried out.",
            ask: "Ask the tool’s owner for the tool’s own record of this call.",
        },
    ),
    (
        &["write-may-have-repeated"],
        Remedy {
            unknown: "Whether the change was carried out once or twice.",
            ask: "Ask the tool’s owner how many times this call arrived.",
        },
    ),
    (
        &["exec-may-have-written"],
        Remedy {
            unknown: "Whether a program that the agent ran made a change. Such a change would not be in this record.",
            ask: "Ask the team that runs the agent what the program did, and the tool’s owner which calls arrived at that time.",
        },
    ),
    (
        &["standing-approval", "standing-approval-uncertain", "standing-approval-refused", "write-cannot-be-gated"],
        Remedy {
            unknown: "Whether anyone would have agreed to this very change. Nobody is shown to have seen it first.",
            ask: "Ask the team that runs the agent to review the change, and who decided that it needs no approval of its own.",
        },
    ),
    (
        &["forbidden-tool-ran"],
        Remedy {
            unknown: "Why the agent could use a tool that the policy forbids. No approval permits that.",
            ask: "Ask the team that runs the agent what the call changed, and to take the tool away from the agent.",
        },
    ),
    (
        &["approval-too-old"],
        Remedy {
            unknown: "Whether the change was still wanted when it ran.",
            ask: "Ask the team that runs the agent why it waited so long, and to confirm the change with its approver.",
        },
    ),
    (
        &["approver-signature-missing", "approver-signature-invalid", "approver-signed-other", "approver-overridden"],
        Remedy {
            unknown: "Who allowed this change, and what they were shown.",
            ask: "Ask the team that runs the agent for the signed decision, and the approver what they decided.",
        },
    ),
    (
        &["policy-tool-unknown", "policy-not-applied", "replay-rules-unchecked", "comparison-policy-missing"],
        Remedy {
            unknown: "Whether the intended rules were kept. The policy does not fit this evidence.",
            ask: "Ask whoever wrote the policy which rules are meant for it.",
        },
    ),
    (
        &[
            "made-by-unknown",
            "entry-unknown",
            "notice-unknown",
            "scope-unreadable",
            "comparison-unknown",
            "approver-statement-unknown",
            "witness-segment-illegible",
        ],
        Remedy {
            unknown: "What a part of the evidence means. This version of Proofmark cannot read it.",
            ask: "Ask the publisher which version made it, and check it again with that one.",
        },
    ),
    (
        &["nothing-selected"],
        Remedy {
            unknown: "What the agents that were asked about did in that time.",
            ask: "Ask the publisher which agents and dates this evidence covers.",
        },
    ),
    (
        &["turn-unfinished", "no-turns", "live-grown"],
        Remedy {
            unknown: "What the agent did after this record was made.",
            ask: "Ask the team that runs the agent for a new record, made once the session is over.",
        },
    ),
];

pub fn remedy(finding: &Finding) -> &'static Remedy {
    if *finding.review() == Review::MayBeWithheld && finding.code.status != Verdict::Fail {
        return &WITHHELD;
    }
    let own = BY_CODE.iter().find(|(codes, _)| codes.contains(&finding.code.name));
    own.map_or_else(|| of_check(finding.code.check, finding.code.status == Verdict::Fail), |(_, remedy)| remedy)
}

fn of_check(check: Check, failed: bool) -> &'static Remedy {
    match check {
        Check::Integrity => &Remedy {
            unknown: "What the evidence held when it was signed.",
            ask: "Ask the publisher for a fresh and complete copy, and rely on nothing in this one.",
        },
        Check::Origin => &Remedy {
            unknown: "Who made this evidence, or when.",
            ask: "Ask the publisher for signed evidence, and for their public key by another road, such as a phone call.",
        },
        Check::Completeness => &Remedy {
            unknown: "Whether this is all that happened.",
            ask: "Ask the publisher for the complete record, and why this one is not.",
        },
        Check::Approvals | Check::Witness if failed => &Remedy {
            unknown: "Whether the change did harm, and how it could happen.",
            ask: "Ask the team that runs the agent to explain it, and the tool’s owner what it changed.",
        },
        Check::Approvals => &Remedy {
            unknown: "Whether the change had a valid approval.",
            ask: "Ask the team that runs the agent for a full record of the session, taken from the server.",
        },
        Check::Witness => &Remedy {
            unknown: "Whether the session’s record has every change that reached the tools.",
            ask: "Ask the team that runs the agent for the witness’s whole log, and for every session of that time.",
        },
        Check::Live => &Remedy {
            unknown: "Whether this record is what happened on the server.",
            ask: "Ask the team that runs the agent why the server does not confirm it.",
        },
        Check::State => &Remedy {
            unknown: "What changed the data, and whether all of that was approved.",
            ask: "Ask the tool’s owner for the data’s history over the time of this session.",
        },
        Check::Recompute | Check::Values => &Remedy {
            unknown: "Whether the result is right.",
            ask: "Ask the team that runs the agent to have the result worked out again, independently.",
        },
        Check::Sequence => &Remedy {
            unknown: "Whether the result would be the same with every required step in its place.",
            ask: "Ask the team that runs the agent to account for the steps, or to run the work again.",
        },
        Check::Leaks if failed => &Remedy {
            unknown: "Who has seen the secret.",
            ask: "Ask the team that runs the agent to replace it, and do not pass this evidence on.",
        },
        Check::Leaks => &Remedy {
            unknown: "Whether a secret is in the parts that could not be searched.",
            ask: "Ask the team that runs the agent for those parts in full.",
        },
        Check::Agent => &Remedy {
            unknown: "Whether the agent ran with the instructions and tools that were agreed.",
            ask: "Ask the team that runs the agent for the history of its settings.",
        },
        Check::Tools | Check::Protocol | Check::Outcome if failed => &Remedy {
            unknown: "Whether the difference is intended.",
            ask: "Ask the tool’s owner to explain it before the new version is used.",
        },
        Check::Tools | Check::Protocol | Check::Outcome => &Remedy {
            unknown: "Whether the new version does what the old one did.",
            ask: "Ask the tool’s owner for two complete runs of the same work, with the data read after each change.",
        },
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_code_with_a_remedy_of_its_own_exists() {
        let manual = include_str!("../../../docs/findings.md");
        for code in super::BY_CODE.iter().flat_map(|(codes, _)| *codes) {
            assert!(manual.contains(&format!("| `{code}` |")), "{code}");
        }
    }
}
