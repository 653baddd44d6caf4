//! What the sandbox may run, when, and on which files.

use std::collections::BTreeSet;

use super::approvals::about;
use super::case::Case;
use super::uploads::Uploads;
use crate::bundle::Content;
use crate::finding::{Check, Finding, Judgement};
use crate::json::Digest;
use crate::policy::{Access, BeforeWrite, Policy};
use crate::trail::{Attempt, Trail};

crate::finding::codes! {
    COMMAND_NOT_ALLOWED = "sandbox-command-not-allowed", Recompute, Fail,
        "The sandbox was given a command that the policy does not list.",
        "Read the command. If it may run, add it to allow in the policy's [sandbox] table.";
    BEFORE_WRITE = "sandbox-before-write", Recompute, Fail,
        "The sandbox was used before any write had run, and the policy forbids that.",
        "Read the command: it ran before anything was approved.";
    FILE_MISMATCH = "sandbox-file-mismatch", Recompute, Fail,
        "The attached files are not the ones that the policy pins.",
        "Attach the pinned files and no others, or correct files in the policy's [sandbox] table.";
    NOT_SHOWN = "sandbox-not-shown", Recompute, Unproven,
        "A command or a message that could hold files is withheld or missing.",
        "Verify the whole bundle of the finished session.";
}

/// `None` if the command is withheld.
pub(super) fn is_pinned(trail: &Trail, policy: &Policy, attempt: &Attempt) -> Option<bool> {
    match trail.exec(attempt) {
        Content::Present(exec) => Some(policy.commands().any(|command| command.invocation(&exec).is_some())),
        Content::Absent => Some(false),
        Content::Withheld => None,
    }
}

pub fn check(case: &Case<'_>, uploads: &Uploads, judgement: &mut Judgement) {
    let (trail, sandbox) = (case.trail, &case.policy.sandbox);
    if sandbox.is_empty() || trail.turns.is_empty() {
        return;
    }
    let listed = case.commands().filter(|_| sandbox.allow.is_some());
    judgement.ran(
        Check::Recompute,
        listed.filter_map(|attempt| match is_pinned(trail, case.policy, attempt) {
            Some(true) => None,
            Some(false) => {
                Some(about(trail, attempt, &COMMAND_NOT_ALLOWED, "was given a command that the policy does not list"))
            }
            None => Some(about(trail, attempt, &NOT_SHOWN, "has its command withheld")),
        }),
    );
    if sandbox.before_write == BeforeWrite::Forbid {
        judgement.ran(Check::Recompute, early_commands(case));
    }
    if let Some(pins) = &sandbox.files {
        judgement.ran(Check::Recompute, files(case, uploads, |name| pins.get(name).map(|pin| pin.0), pins.keys()));
    }
}

fn early_commands(case: &Case<'_>) -> Vec<Finding> {
    let Case { trail, policy, catalog, .. } = case;
    if let Some(typo) = case.typo(&NOT_SHOWN, policy.recompute.iter().flat_map(|rule| &rule.after)) {
        return vec![typo];
    }
    let named: Vec<_> = policy.recompute.iter().flat_map(|rule| &rule.after).cloned().collect();
    let is_write = |attempt: &&Attempt| named.is_empty() && catalog.access(attempt) >= Access::Write;
    let writes = case.attempts_at(&named).chain(trail.attempts.iter().filter(is_write));
    let first = writes.filter(|write| write.fate.may_have_run()).map(|write| case.timeline().span(write).end).min();
    let early =
        case.commands().filter(|attempt| first.is_none_or(|first| case.timeline().span(attempt).start <= first));
    let (code, what) = if case.is_whole {
        (&BEFORE_WRITE, "was called before any write had run")
    } else {
        (&NOT_SHOWN, "was called before any write in the log, which has gaps")
    };
    early.map(|attempt| about(trail, attempt, code, what)).collect()
}

fn files<'p>(
    case: &Case<'_>,
    uploads: &Uploads,
    pin_of: impl Fn(&str) -> Option<Digest>,
    pinned: impl Iterator<Item = &'p String>,
) -> Vec<Finding> {
    let mut findings: Vec<_> = (uploads.files.iter())
        .filter_map(|file| {
            let (code, what) = match (file.sha256, pin_of(&file.name)) {
                (_, None) => (&FILE_MISMATCH, "is not among the pinned files".to_owned()),
                (None, _) => (&NOT_SHOWN, "does not carry its content as base64".to_owned()),
                (Some(found), Some(pin)) if found != pin => {
                    (&FILE_MISMATCH, format!("has the SHA-256 {found}, not {pin}"))
                }
                _ => return None,
            };
            Some(Finding::new(code, format_args!("the attached file {:.100} {what}", file.name)).at([file.entry]))
        })
        .collect();
    if let Some(first) = uploads.withheld.first() {
        findings.push(Finding::new(&NOT_SHOWN, "a message that could hold files is withheld").at([*first]));
        return findings;
    }
    let attached: BTreeSet<_> = uploads.files.iter().map(|file| &file.name).collect();
    let code = if case.is_over { &FILE_MISMATCH } else { &NOT_SHOWN };
    let missing = pinned.filter(|name| !attached.contains(name));
    findings.extend(missing.map(|name| Finding::new(code, format_args!("the pinned file {name} was not attached"))));
    findings
}
