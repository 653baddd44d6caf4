//! Holding a folder to its statement of scope. Values in, findings out.
//!
//! | The statement says | The folder holds | Finding |
//! |---|---|---|
//! | a head | no intact bundle with that head | `session-left-out` |
//! | a head, and why it is not up to date | that bundle | `session-behind` |
//! | no head, and why | anything | `session-unread` |
//! | that the session is empty | nothing, or the bundle with its head | none |
//!
//! Any sound statement can count against a folder. Only one whose signer is trusted, and sealed every
//! bundle that it names, counts for it: a publisher's key cannot speak for the recorder.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::codes::{
    SCOPE_MISSING, SCOPE_STALE, SCOPE_UNFINISHED, SESSION_ANEW, SESSION_BEHIND, SESSION_LEFT_OUT, SESSION_UNREAD,
};
use super::statement::{Scope, SignedScope, StatedSession, StatedState};
use crate::bundle::Head;
use crate::checks::origin::{Anchor, Signer};
use crate::finding::{Check, Finding, Judgement};
use crate::phrases::{counted, listed};
use crate::policy::ScopeRule;
use crate::trust::{PublicKey, Purpose};

/// An intact bundle of a session.
#[derive(Debug, Clone, Copy)]
pub struct PresentBundle<'p> {
    pub session: &'p str,
    pub head: Head,
    pub sealed_by: PublicKey,
}

/// The caller's share in the check.
#[derive(Clone, Copy)]
pub struct ScopeTerms<'t> {
    pub anchor: &'t Anchor,
    pub rule: &'t ScopeRule,
    pub now: Timestamp,
    /// When the recorder's key must be valid: once every statement was time-stamped, or else now.
    pub signed_by: Timestamp,
}

/// What the check came to.
pub struct ScopeResult {
    pub judgement: Judgement,
    /// The statements that are the recorder's word.
    pub believed: Vec<Scope>,
}

/// `other_evidence` is how many other files in the folder are evidence of sessions.
pub fn check(
    statements: &[SignedScope],
    bundles: &[PresentBundle<'_>],
    other_evidence: usize,
    terms: ScopeTerms<'_>,
) -> ScopeResult {
    let (mut judgement, mut believed) = (Judgement::default(), Vec::new());
    let mut by_session = HashMap::<&str, Vec<&PresentBundle<'_>>>::default();
    bundles.iter().for_each(|bundle| by_session.entry(bundle.session).or_default().push(bundle));
    for signed @ SignedScope { scope, .. } in statements {
        let found = |session: &String| by_session.get(&**session).map_or(&[][..], Vec::as_slice);
        let lines = scope.sessions.iter().flat_map(|(session, line)| check_line(session, line, found(session)));
        judgement.ran(Check::Completeness, lines.chain(check_time(scope, terms)));
        let stated = scope.sessions.iter().flat_map(|(session, line)| {
            found(session).iter().filter(|bundle| Some(bundle.head) == line.bundle).map(|bundle| bundle.sealed_by)
        });
        match recorder(signed, stated, terms) {
            Ok(signer) => {
                judgement.note(describe(scope, &signer));
                believed.push(scope.clone());
            }
            Err(why) => {
                judgement.note(format_args!("Its statement of scope is not taken as the recorder's word: {why}."))
            }
        }
    }
    // By head, since whoever lists a bundle can give it the id of a stated session.
    let lines = believed.iter().flat_map(|scope| scope.sessions.values());
    let covered: HashSet<_> = lines.filter_map(|line| Some(line.bundle?.hash)).collect();
    let uncovered: BTreeSet<_> =
        bundles.iter().filter(|bundle| !covered.contains(&bundle.head.hash)).map(|bundle| bundle.session).collect();
    if believed.is_empty() && bundles.len() + other_evidence > 0 {
        judgement.note("This is a selection: nothing shows that it holds all of a server's sessions.");
        if terms.rule.is_required() {
            judgement.add(missing("the folder has no statement of scope that counts"));
        }
    } else if !uncovered.is_empty() || other_evidence > 0 {
        let others = (other_evidence > 0).then(|| counted(other_evidence, "other file"));
        let named = listed(uncovered.iter().map(|session| format!("a bundle of session {session}")).chain(others));
        let words = format!("evidence that the statement of scope does not cover: {named}");
        match terms.rule.is_required() {
            true => judgement.add(missing(&words)),
            false => judgement.note(format_args!("There is {words}.")),
        }
    }
    ScopeResult { judgement, believed }
}

pub fn missing(why: &str) -> Finding {
    Finding::new(&SCOPE_MISSING, why).because_withheld(false)
}

fn check_line(
    session: &str,
    line: &StatedSession,
    found: &[&PresentBundle<'_>],
) -> impl Iterator<Item = Finding> + use<> {
    let session = format!("session {session:.100}");
    let is_there = line.bundle.is_none_or(|head| found.iter().any(|bundle| bundle.head == head));
    let left_out = (!is_there).then(|| {
        let held = if found.is_empty() { "no intact bundle of it" } else { "another version of its bundle" };
        Finding::new(&SESSION_LEFT_OUT, format_args!("the recorder recorded {session}, and the folder holds {held}"))
    });
    let why = match line.state {
        StatedState::Empty => None,
        StatedState::Recorded if line.bundle.is_some() => None,
        StatedState::Recorded | StatedState::NotReached => Some("the recorder stopped before it came to it"),
        StatedState::Unreadable => Some("the server would not give it"),
        StatedState::BundleUnusable => Some("the recorder could not use or write its file"),
        StatedState::Deleted => Some("it was deleted before it could be read"),
    };
    let short = why.map(|why| match (line.bundle, line.state) {
        (Some(_), _) => Finding::new(&SESSION_BEHIND, format_args!("the bundle of {session} may be behind: {why}")),
        (None, StatedState::Deleted) => {
            Finding::new(&SESSION_UNREAD, format_args!("{session} was never recorded: {why}"))
                .advise("Find out who deleted it, and accept this finding or prune the record past it.")
        }
        (None, _) => Finding::new(&SESSION_UNREAD, format_args!("{session} is not recorded: {why}")),
    });
    let anew = line.anew.then(|| Finding::new(&SESSION_ANEW, format_args!("{session} was recorded anew")));
    [left_out, short, anew].into_iter().flatten().map(|finding| finding.because_withheld(false))
}

fn check_time(scope: &Scope, terms: ScopeTerms<'_>) -> Option<Finding> {
    let finding = match (scope.until, terms.rule.oldest(terms.now)) {
        (None, _) => Finding::new(&SCOPE_UNFINISHED, "the recorder has not finished its first round"),
        (Some(until), Some(oldest)) if until < oldest => Finding::new(
            &SCOPE_STALE,
            format_args!("the recorder last went through the server's sessions at {until:.0}"),
        ),
        _ => return None,
    };
    Some(finding.because_withheld(false))
}

/// `sealers` are the keys that sealed the bundles which the statement names.
fn recorder(
    signed: &SignedScope,
    mut sealers: impl Iterator<Item = PublicKey>,
    terms: ScopeTerms<'_>,
) -> Result<Signer, String> {
    let signer = terms.anchor.signer(signed.key, Purpose::Seal, terms.signed_by).map_err(|finding| finding.message)?;
    match sealers.find(|sealer| *sealer != signed.key) {
        Some(other) => Err(format!("it is signed by {signer}, and a bundle in it was sealed by {other}")),
        None => Ok(signer),
    }
}

fn describe(scope: &Scope, signer: &Signer) -> String {
    let Some(until) = scope.until else {
        return format!("The recorder, {}, has begun a statement of scope.", signer.name);
    };
    let count = |state| scope.sessions.values().filter(|line| line.state == state).count();
    let (recorded, empty) = (count(StatedState::Recorded), count(StatedState::Empty));
    let short = scope.sessions.len() - recorded - empty;
    let shares = [(empty, "empty"), (short, "not up to date")].into_iter().filter(|(count, _)| *count > 0);
    let shares: String = shares.map(|(count, word)| format!(", {count} {word}")).collect();
    let pruned = scope.starts.map(|starts| format!(" Sessions last active before {starts:.0} were pruned."));
    format!(
        "The recorder, {}, states all sessions{} that the server showed it up to {until:.0}: {recorded} recorded{shares}.{}",
        signer.name,
        scope.filter,
        pruned.unwrap_or_default()
    )
}
