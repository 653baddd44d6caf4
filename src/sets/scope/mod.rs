//! Reading and fetching what the checks in [`crate::verify::scope`] hold a folder to.

mod earlier_copy;
mod live;
mod unrecorded;

use std::io::Read;
use std::path::Path;

pub(super) use earlier_copy::hold_to_previous;
use foldhash::HashSet;
pub(super) use unrecorded::unrecorded;

use super::folder;
use crate::bundle::Head;
use crate::checks::completeness::NO_TURNS;
use crate::error::{Context, Result};
use crate::finding::{Check, Finding, Verdict};
use crate::json::Digest;
use crate::verify::scope::check::{self, PresentBundle, ScopeTerms};
use crate::verify::scope::{FILE, SignedScope, StatedState};
use crate::verify::{Outcome, Terms};
use crate::{files, limits};

/// The bytes of the statement of scope at `path`, if that is what it is.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if !path.ends_with(FILE) {
        return Ok(None);
    }
    let (mut file, mut start) = (folder::open(path)?, Vec::new());
    let cannot_read = || format!("cannot read {}", path.display());
    (&mut file).take(64).read_to_end(&mut start).context(cannot_read())?;
    if !SignedScope::recognise(&start) {
        return Ok(None);
    }
    files::read_limited(start.as_slice().chain(file), limits::FILE_BYTES).map(Some).context(cannot_read())
}

/// Holds the `outcomes` of a folder's evidence to the `statements` in it, and takes out the bundles
/// of sessions that were never used.
pub(super) fn hold_to_statements(
    terms: &Terms,
    statements: &[Vec<u8>],
    outcomes: &mut Vec<Outcome>,
    set: &mut Outcome,
) {
    let stamped = statements.iter().map(|bytes| terms.dates.judged_at(Digest::of(bytes), terms.now));
    let signed_by = stamped.max().unwrap_or(terms.now);
    let opened = statements.iter().map(|bytes| SignedScope::open(bytes).map_err(|finding| set.judgement.add(*finding)));
    let statements: Vec<_> = opened.flatten().collect();
    let bundles: Vec<_> = outcomes.iter().filter_map(present).collect();
    let scope_terms = ScopeTerms { anchor: &terms.anchor, rule: &terms.policy.scope, now: terms.now, signed_by };
    let others = outcomes.iter().filter(|outcome| present(outcome).is_none() && outcome.segment.is_none()).count();
    let held = check::check(&statements, &bundles, others, scope_terms);
    set.judgement.merge(held.judgement);
    if let Some(server) = terms.live.as_ref().filter(|_| !(statements.is_empty() && bundles.is_empty())) {
        let present = outcomes.iter().filter_map(|outcome| outcome.session.as_deref()).collect();
        match live::compare(server, &statements, &held.believed, &present) {
            Ok(judgement) => set.judgement.merge(judgement),
            Err(error) => set.error = set.error.take().or(Some(error)),
        }
    }
    let lines = held.believed.iter().flat_map(|scope| scope.sessions.values());
    let empty: HashSet<_> =
        lines.filter(|line| line.state == StatedState::Empty).filter_map(|line| Some(line.bundle?.hash)).collect();
    outcomes
        .retain(|outcome| !is_unused(outcome) || outcome.bundle.as_ref().is_none_or(|own| !empty.contains(&own.head)));
    set.scopes = held.believed;
}

/// Evidence that is in no folder is in no statement either.
pub(super) fn require_folder(terms: &Terms, outcome: &mut Outcome) {
    if terms.policy.scope.is_required() && outcome.error.is_none() && outcome.segment.is_none() {
        outcome.judgement.add(check::missing("it was named on its own, so no statement of scope covers it"));
    }
}

fn present(outcome: &Outcome) -> Option<PresentBundle<'_>> {
    let (session, facts) = outcome.session.as_deref().zip(outcome.bundle.as_ref())?;
    Some(PresentBundle { session, head: Head { hash: facts.head, entries: facts.entries }, sealed_by: facts.sealed_by })
}

/// It has no turns, and there is nothing else to say of it.
fn is_unused(outcome: &Outcome) -> bool {
    // A policy's rules are unproven for want of a turn.
    let is_of_a_rule = |check| !matches!(check, Check::Integrity | Check::Origin | Check::Completeness | Check::Live);
    let is_of_no_turns = |Finding { code, .. }: &Finding| {
        *code == &NO_TURNS || (code.status == Verdict::Unproven && is_of_a_rule(code.check))
    };
    let has_no_turns = outcome.bundle.as_ref().is_some_and(|facts| facts.turns == 0);
    has_no_turns && outcome.error.is_none() && outcome.judgement.findings().iter().all(is_of_no_turns)
}
