//! Reviewers' acceptances: reading their files, and choosing the finding to sign for.

use std::path::Path;

use jiff::Timestamp;

use crate::acceptance::Review;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::finding::{Check, Finding, Verdict};
use crate::json::Digest;
use crate::policy::AcceptanceStatement;
use crate::verify::{Outcome, Terms};

/// The findings that an error lists.
const LISTED: usize = 10;

impl Terms {
    /// Also honours the acceptance in this file, or those in the `.json` files of this folder.
    /// Set the policy first: its `[reviewers]` says whose count.
    pub fn with_accepted(mut self, path: &Path) -> Result<Self> {
        let mut paths = vec![path.to_owned()];
        if path.is_dir() {
            let listed = path.read_dir().and_then(|names| names.map(|name| Ok(name?.path())).collect());
            paths = listed.context(format_args!("cannot read {}", path.display()))?;
            let is_hidden =
                |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_json = |path: &Path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
            paths.retain(|path| is_json(path) && !is_hidden(path) && path.is_file());
            paths.sort();
        }
        for path in paths {
            let name = path.display().to_string();
            self.policy
                .add_acceptance(&name, &files::read_text(&path)?, self.now)
                .map_err(|error| error.within(&name))?;
        }
        Ok(self)
    }
}

/// Which finding a reviewer means.
pub struct FindingChoice<'c> {
    pub code: &'c str,
    pub entry: Option<u32>,
    /// The start of a session's id.
    pub session: Option<&'c str>,
    /// Some words of its message.
    pub says: Option<&'c str>,
}

impl FindingChoice<'_> {
    /// The one finding that is meant, if a reviewer can accept it.
    pub fn among<'o>(&self, outcomes: &'o [Outcome]) -> Result<(&'o Outcome, &'o Finding)> {
        let code = self.code.trim().to_lowercase();
        if let Some(code) = crate::codes().find(|own| own.name == code && !own.check.allows_acceptance()) {
            return Err(Error::new(format_args!("nothing under {} can be accepted", code.check)).hint(code.advice));
        }
        let all =
            || outcomes.iter().flat_map(|outcome| outcome.judgement.findings().iter().map(move |one| (outcome, one)));
        let is_meant = |(outcome, finding): &(&Outcome, &Finding)| {
            finding.code.name == code
                && self.entry.is_none_or(|entry| finding.entries.contains(&entry))
                && self.session.is_none_or(|start| outcome.session.as_ref().is_some_and(|id| id.starts_with(start)))
                && self.says.is_none_or(|words| finding.message.contains(words))
        };
        let mut meant: Vec<_> = all().filter(is_meant).collect();
        meant.dedup_by_key(|(_, finding)| (finding.basis(), &finding.message));
        match meant.as_slice() {
            [(outcome, finding)] => can_be_signed_for(outcome, finding).map(|()| (*outcome, *finding)),
            [] => Err(why_none(outcomes, &code, all())),
            several => Err(Error::new(format_args!(
                "{} findings have that code, and an acceptance is for one: {}",
                several.len(),
                listed(several.iter().copied())
            ))
            .hint("choose with --entry, --session or --says")),
        }
    }
}

fn can_be_signed_for(outcome: &Outcome, finding: &Finding) -> Result<()> {
    if *finding.review() == Review::MayBeWithheld {
        return Err(Error::new("that doubt may come from a withheld part, so it cannot be accepted")
            .hint("verify the bundle as it was before redaction"));
    }
    // A saved log is given new hashes each time that it is read.
    let is_log = outcome.bundle.is_none() && outcome.session.is_some();
    finding.basis().filter(|_| !is_log).map(drop).ok_or_else(|| {
        Error::new("that finding rests on no entry of a bundle, so a signature could not be tied to it")
            .hint("import a saved log first; otherwise, if it is unproven, use [[accept]] in the policy")
    })
}

fn why_none<'o>(outcomes: &[Outcome], code: &str, all: impl Iterator<Item = (&'o Outcome, &'o Finding)>) -> Error {
    for outcome in outcomes {
        if let Some(error) = &outcome.error {
            return error.clone().within(&outcome.path);
        }
        if outcome.judgement.checks().get(&Check::Integrity) == Some(&Verdict::Fail) {
            return Error::new(format_args!("{} was altered, so nothing in it can be accepted", outcome.path));
        }
    }
    let others = listed(all.filter(|(_, finding)| finding.code.check.allows_acceptance()));
    let others = if others.is_empty() { "none at all".to_owned() } else { others };
    Error::new(format_args!("there is no such finding of {code}; there is {others}"))
        .hint("give the same evidence and options as to verify, such as --policy")
}

fn listed<'o>(findings: impl Iterator<Item = (&'o Outcome, &'o Finding)>) -> String {
    let describe = |(outcome, finding): (&Outcome, &Finding)| {
        let entry = finding.entries.last().map(|entry| format!(", entry {entry}")).unwrap_or_default();
        format!("{} in {}{entry} ({})", finding.code.name, outcome.path, finding.message)
    };
    let mut lines: Vec<_> = findings.take(LISTED + 1).map(describe).collect();
    if let Some(last) = lines.get_mut(LISTED) {
        *last = "and more".to_owned();
    }
    lines.join("; ")
}

/// What a reviewer signs for a finding that [`FindingChoice::among`] gave.
pub fn statement_on(
    outcome: &Outcome,
    finding: &Finding,
    reason: &str,
    until: Option<Timestamp>,
    now: Timestamp,
) -> AcceptanceStatement {
    AcceptanceStatement {
        version: AcceptanceStatement::VERSION,
        basis: finding.basis().map(|basis| basis.to_string()).unwrap_or_default(),
        session: outcome.session.clone(),
        code: finding.code.name.to_owned(),
        tool: finding.tool.clone(),
        entries: finding.entries.clone(),
        message_sha256: Digest::of(&finding.message).to_string(),
        reason: reason.to_owned(),
        until,
        time: now,
    }
}
