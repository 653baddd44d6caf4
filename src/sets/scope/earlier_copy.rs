//! Reading what `--previous` compares.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rayon::prelude::*;

use crate::bundle::witness::Segment;
use crate::bundle::{self, Entry, EntryKind, Head};
use crate::checks::origin::SIGNER_UNTRUSTED;
use crate::error::{Error, Result};
use crate::files;
use crate::finding::{Check, Finding, Judgement};
use crate::policy::Policy;
use crate::sets::is_set;
use crate::verify::scope::codes::{HALF_CHANGED, PREVIOUS_UNUSABLE, SCOPE_UNREADABLE};
use crate::verify::scope::previous::{self, EarlierFile, EarlierSession, LaterBundle};
use crate::verify::scope::{Scope, StatedSession, StatedState, reach};
use crate::verify::{EvidenceKind, Outcome, Terms};

/// Holds the record that gave `outcomes` to the earlier copy that the terms name, if they do.
pub fn hold_to_previous(terms: &Terms, outcomes: &mut Vec<Outcome>, verify_folder: fn(&Terms, &Path) -> Vec<Outcome>) {
    let Some(previous) = &terms.previous else { return };
    // Only its bytes and their origin matter here.
    let earlier = verify_folder(&Terms { live: None, policy: Policy::default(), ..terms.clone() }, previous);
    let compared = compare(&earlier, outcomes);
    if outcomes.iter().position(is_set).is_none_or(|first| first + 1 < outcomes.len()) {
        outcomes.push(Outcome::of(&format!("(against {})", previous.display()), EvidenceKind::Set));
    }
    let Some(set) = outcomes.last_mut() else { return };
    match compared {
        Ok(judgement) => set.judgement.merge(judgement),
        Err(error) if !previous.is_dir() => set.error = Some(error.hint("--previous takes a folder")),
        Err(error) => set.judgement.add(Finding::new(&PREVIOUS_UNUSABLE, error).because_withheld(false)),
    }
}

fn compare(old: &[Outcome], new: &[Outcome]) -> Result<Judgement> {
    // What nobody vouches for accuses nobody, and what could not be read was not dropped.
    old.iter().try_for_each(|outcome| usable(outcome, &[Check::Integrity, Check::Origin]))?;
    new.iter().try_for_each(|outcome| usable(outcome, &[]))?;
    let scopes: Vec<Scope> = new.iter().flat_map(|outcome| outcome.scopes.clone()).collect();
    let earlier = earlier_sessions(old, new, scopes.iter().any(|scope| scope.starts.is_some()))?;
    let mut heads = HashMap::<&str, Vec<Head>>::default();
    earlier.iter().for_each(|own| heads.entry(&own.session).or_default().extend(own.head));
    let later = new.par_iter().filter_map(|outcome| {
        let (session, head) = outcome.session.clone().zip(head_of(outcome))?;
        let wanted = heads.get(&*session).map_or(&[][..], Vec::as_slice);
        Some(passes_through(outcome, head, wanted).map(|passes_through| LaterBundle { session, head, passes_through }))
    });
    let (later, others) = (later.collect::<Result<Vec<_>>>()?, other_files(old, new)?);
    if earlier.is_empty() && others.is_empty() {
        return Err(Error::new("the earlier record holds no evidence"));
    }
    let mut judgement = previous::check(&earlier, &others, &later, &scopes);
    // Only a statement that counts can show what was pruned.
    let hides_pruning =
        |finding: &&Finding| [&HALF_CHANGED, &SCOPE_UNREADABLE, &SIGNER_UNTRUSTED].contains(&finding.code);
    let unstated = new.iter().filter(|outcome| is_set(outcome) && outcome.scopes.is_empty());
    match unstated.flat_map(|set| set.judgement.findings()).find(hides_pruning) {
        Some(why) if !judgement.findings().is_empty() => Err(Error::new(format_args!(
            "this record lacks some of the earlier one, and what it pruned is not known: {}",
            why.message
        ))),
        _ => {
            judgement.ran(Check::Completeness, gap_between(old, &scopes));
            Ok(judgement)
        }
    }
}

/// Sessions that came after the earlier copy, and were pruned before this one, are in neither.
fn gap_between(old: &[Outcome], later: &[Scope]) -> Option<Finding> {
    let ended = old.iter().flat_map(|outcome| &outcome.scopes).filter_map(|scope| scope.until).min()?;
    let asked = format!("and the earlier copy ends at {ended:.0}");
    later.iter().find_map(|scope| reach::check(scope, ended, None, &asked))
}

fn usable(outcome: &Outcome, checks: &[Check]) -> Result<()> {
    let findings = outcome.judgement.findings().iter();
    let mut faults = findings.filter(|finding| checks.contains(&finding.code.check));
    let fault = outcome.error.as_ref().map(|error| &error.message).or(faults.next().map(|finding| &finding.message));
    fault.map_or(Ok(()), |fault| Err(Error::new(fault).within(&outcome.path)))
}

fn head_of(outcome: &Outcome) -> Option<Head> {
    outcome.bundle.as_ref().map(|facts| Head { hash: facts.head, entries: facts.entries })
}

/// The bundles with turns, and the sessions that the statements account for besides.
fn earlier_sessions(old: &[Outcome], new: &[Outcome], needs_times: bool) -> Result<Vec<EarlierSession>> {
    let (lines, later_lines) = (stated_sessions(old), stated_sessions(new));
    let mut earlier = Vec::new();
    for outcome in old.iter().filter(|outcome| outcome.bundle.as_ref().is_some_and(|facts| facts.turns > 0)) {
        let Some(session) = outcome.session.clone() else { continue };
        let stated = lines.get(&session).and_then(|line| line.active);
        let active = if stated.is_none() && needs_times { last_active(outcome)? } else { stated };
        earlier.push(EarlierSession { session, head: head_of(outcome), active });
    }
    let with_bundle: HashSet<_> = earlier.iter().map(|own| own.session.clone()).collect();
    let rest =
        lines.into_iter().filter(|(session, line)| line.state != StatedState::Empty && !with_bundle.contains(*session));
    // A bundle that the earlier copy left out still had its head stated, and one that comes later is held to that.
    let delivered: HashSet<_> = new.iter().filter_map(|outcome| outcome.session.as_ref()).collect();
    let is_withdrawn = |session, line| later_lines.get(session).is_some_and(|later| goes_back(line, later));
    earlier.extend(rest.map(|(session, line)| EarlierSession {
        session: session.clone(),
        head: line.bundle.filter(|_| delivered.contains(session) || is_withdrawn(session, line)),
        active: line.active,
    }));
    earlier.sort_by(|one, other| one.session.cmp(&other.session));
    Ok(earlier)
}

/// Whether the two statements alone show that the earlier one's bundle of a session is no longer in the record.
fn goes_back(earlier: &StatedSession, later: &StatedSession) -> bool {
    let is_emptied = (earlier.state, later.state) == (StatedState::Recorded, StatedState::Empty);
    let may_continue = |head: Head| later.bundle.is_some_and(|own| own == head || own.entries > head.entries);
    is_emptied || earlier.bundle.is_some_and(|head| !may_continue(head))
}

fn stated_sessions(outcomes: &[Outcome]) -> HashMap<&String, &StatedSession> {
    outcomes.iter().flat_map(|outcome| &outcome.scopes).flat_map(|scope| &scope.sessions).collect()
}

fn other_files(old: &[Outcome], new: &[Outcome]) -> Result<Vec<EarlierFile>> {
    let digests: HashSet<_> = new.iter().filter_map(|outcome| outcome.sha256).collect();
    let by_name: HashMap<_, _> = new.iter().map(|outcome| (Path::new(&outcome.path).file_name(), outcome)).collect();
    let heads: HashSet<_> = new.iter().filter_map(head_of).map(|head| head.hash).collect();
    let is_kept = |outcome: &Outcome| {
        let Some(head) = head_of(outcome) else { return Ok(outcome.sha256.is_some_and(|own| digests.contains(&own))) };
        let namesake = by_name.get(&Path::new(&outcome.path).file_name()).filter(|_| !heads.contains(&head.hash));
        match namesake.and_then(|later| Some((later, head_of(later)?))) {
            Some((later, own)) => passes_through(later, own, &[head]).map(|found| !found.is_empty()),
            None => Ok(heads.contains(&head.hash)),
        }
    };
    let is_other_file = |outcome: &&Outcome| {
        Path::new(&outcome.path).is_file() && (outcome.bundle.is_none() || outcome.session.is_none())
    };
    let place_of = |segment: &Segment| (segment.opening.log.clone(), segment.opening.number);
    let segments: HashSet<_> = new.iter().filter_map(|outcome| outcome.segment.as_deref()).map(place_of).collect();
    let file = |outcome: &Outcome| {
        let gone = outcome.segment.as_deref().filter(|segment| !segments.contains(&place_of(segment)));
        let sealed = gone.map(|segment| segment.sealed);
        Ok(EarlierFile { name: outcome.path.clone(), is_kept: is_kept(outcome)?, sealed })
    };
    old.iter().filter(is_other_file).map(file).collect()
}

/// Those of `wanted` that are among the entries of the bundle, whose own head is `head`.
fn passes_through(outcome: &Outcome, head: Head, wanted: &[Head]) -> Result<Vec<Head>> {
    let mut found: Vec<_> = wanted.iter().copied().filter(|own| *own == head).collect();
    if wanted.iter().any(|own| own.entries < head.entries) {
        read_again(outcome, |entry| found.extend(Some(Head::at(entry)).filter(|own| wanted.contains(own))))?;
    }
    Ok(found)
}

fn last_active(outcome: &Outcome) -> Result<Option<Timestamp>> {
    let mut active = None;
    read_again(outcome, |entry| {
        let time = entry.body.text("updated_at").filter(|_| entry.kind == Some(EntryKind::Session));
        active = active.max(time.and_then(|time| time.parse().ok()));
    })?;
    Ok(active)
}

fn read_again(outcome: &Outcome, mut take: impl FnMut(&Entry<'_>) + Send) -> Result<()> {
    let read = bundle::read(files::open(Path::new(&outcome.path))?, |entry| {
        take(entry);
        Ok(())
    });
    match read {
        Ok(again) if head_of(outcome).is_some_and(|head| head.hash == again.head()) => Ok(()),
        _ => Err(Error::new(format_args!("{} changed while it was being verified", outcome.path))),
    }
}
