//! The report on many files, cut to fit a screen: the verdict, totals, and what was found, worst first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use super::Report;
use super::groups::{self, Group};
use super::terminal::{BOLD, DIM, Escaped, style_of};
use super::text::{self, headline, summary};
use crate::acceptance::Status;
use crate::checks::origin::Origin;
use crate::finding::Verdict;
use crate::phrases::counted;
use crate::sets;
use crate::verify::Outcome;

/// Up to this many files each get a line.
const FILES_LISTED: usize = 12;

/// Groups past this many get a heading and no examples.
const GROUPS_IN_FULL: usize = 8;

const NOTES_SHOWN: usize = 5;
const ERRORS_SHOWN: usize = 5;
const SIGNERS_SHOWN: usize = 3;

pub(super) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let (sets, pieces): (Vec<_>, Vec<_>) = report.results.iter().partition(|outcome| sets::is_set(outcome));
    text::write_tally(report, out)?;
    write_origins(&pieces, out)?;
    write_writes(report, out)?;
    if (1..=FILES_LISTED).contains(&pieces.len()) {
        write_files(pieces.clone(), out)?;
    }
    let findings = report
        .results
        .iter()
        .flat_map(|outcome| outcome.judgement.findings().iter().map(|finding| (outcome.path.as_str(), finding)));
    let groups = groups::group(findings);
    let examples = match groups.len() {
        ..=3 => 3,
        4..=5 => 2,
        _ => 1,
    };
    // An error ranks between a fail and a doubt.
    let fails = groups.partition_point(|group| group.status == Status::Fail);
    write_groups(&groups[..fails], 0, examples, out)?;
    write_errors(&pieces, out)?;
    write_groups(&groups[fails..], fails, examples, out)?;
    write_notes(&pieces, out)?;
    sets.into_iter().try_for_each(|set| write_set(set, out))?;
    writeln!(out, "\n{DIM}For every file and finding, add --details.{DIM:#}")
}

/// How often each item occurs, the most frequent first.
fn frequencies<T: Ord>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts
}

fn origin_words(origin: &Origin) -> String {
    match origin {
        Origin::Sealed(signer) => format!("sealed by {signer}"),
        Origin::Listed(signer) => format!("listed by {signer}"),
        Origin::Server => "matching the live server".to_owned(),
        Origin::Waived => "waived by --allow-unsigned".to_owned(),
    }
}

fn write_origins(pieces: &[&Outcome], out: &mut impl Write) -> io::Result<()> {
    let mut origins = frequencies(pieces.iter().filter_map(|outcome| outcome.origin.as_ref().map(origin_words)));
    // A waiver is never among those left out.
    origins.sort_by_key(|(words, _)| !words.starts_with("waived"));
    let others: usize = origins.iter().skip(SIGNERS_SHOWN).map(|(_, count)| count).sum();
    let named = origins.iter().take(SIGNERS_SHOWN).map(|(words, count)| format!("{count} {words}"));
    let all: Vec<_> = named.chain((others > 0).then(|| format!("{others} on other grounds"))).collect();
    if all.is_empty() { Ok(()) } else { writeln!(out, "  Origin: {}", Escaped(all.join("; "))) }
}

fn write_writes(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let writes = report.results.iter().flat_map(|outcome| &outcome.writes);
    let counts = frequencies(writes.map(|write| (write.approval.words(), write.outcome_words())));
    let counts: Vec<_> = counts.iter().map(|((approval, fate), count)| format!("{count} {approval}, {fate}")).collect();
    if counts.is_empty() { Ok(()) } else { writeln!(out, "  Writes: {}", counts.join("; ")) }
}

fn write_files(mut pieces: Vec<&Outcome>, out: &mut impl Write) -> io::Result<()> {
    pieces.sort_by_key(|outcome| Reverse(outcome.verdict()));
    writeln!(out)?;
    pieces.into_iter().try_for_each(|outcome| {
        let (verdict, path) = (headline(outcome.verdict()), Escaped(&outcome.path));
        writeln!(out, "{verdict}  {BOLD}{path}{BOLD:#}  {}", Escaped(summary(outcome)))
    })
}

/// `earlier` groups have been written already.
fn write_groups(groups: &[Group<'_>], earlier: usize, examples: usize, out: &mut impl Write) -> io::Result<()> {
    for (group, number) in groups.iter().zip(earlier..) {
        if number == GROUPS_IN_FULL {
            writeln!(out)?;
        }
        // What was accepted is never shown without its reason.
        match number < GROUPS_IN_FULL || group.status == Status::Accepted {
            true => group.write(if group.status == Status::Accepted { 1 } else { examples }, true, out)?,
            false => group.write_heading(true, out)?,
        }
    }
    Ok(())
}

fn write_errors(pieces: &[&Outcome], out: &mut impl Write) -> io::Result<()> {
    let errors: Vec<_> = pieces.iter().filter_map(|outcome| Some((&outcome.path, outcome.error.as_ref()?))).collect();
    if errors.is_empty() {
        return Ok(());
    }
    let style = style_of(Verdict::Error);
    writeln!(out, "\n  {style}error{style:#}: {} could not be judged", counted(errors.len(), "file"))?;
    for alike in groups::alike(errors.into_iter(), |(_, error)| &error.message).iter().take(ERRORS_SHOWN) {
        let (path, error) = alike[0];
        writeln!(out, "    {}: {}{}", Escaped(path), Escaped(error), like_it(alike.len()))?;
        error.hint.iter().try_for_each(|hint| writeln!(out, "    Next: {}", Escaped(hint)))?;
    }
    Ok(())
}

/// For the first of `count` texts that are alike.
pub(super) fn like_it(count: usize) -> String {
    if count > 1 { format!("  (and {} like it)", count - 1) } else { String::new() }
}

fn write_notes(pieces: &[&Outcome], out: &mut impl Write) -> io::Result<()> {
    let notes = pieces.iter().flat_map(|outcome| outcome.judgement.notes().iter().map(|note| (&outcome.path, note)));
    let mut notes = groups::alike(notes, |(_, note)| note);
    notes.sort_by_key(|alike| Reverse(alike.len()));
    if !notes.is_empty() {
        writeln!(out)?;
    }
    for alike in notes.iter().take(NOTES_SHOWN) {
        let (path, note) = alike[0];
        match alike.len() > 1 && alike.iter().all(|(_, other)| *other == note) {
            true => writeln!(out, "  Note on {} of these: {}", alike.len(), Escaped(note))?,
            false => writeln!(out, "  Note on {}: {}{}", Escaped(path), Escaped(note), like_it(alike.len()))?,
        }
    }
    match notes.iter().skip(NOTES_SHOWN).map(Vec::len).sum() {
        0 => Ok(()),
        more => writeln!(out, "  And {}.", counted(more, "other note")),
    }
}

/// A set's own checks. Its findings are among the groups.
fn write_set(set: &Outcome, out: &mut impl Write) -> io::Result<()> {
    let checks = set.judgement.statuses().into_iter().map(|(check, status)| format!("{check} {status}"));
    let origin = set.origin.iter().map(|origin| format!("list {}", origin_words(origin)));
    let errors = set.error.iter().map(|error| format!("error: {error}"));
    let parts: Vec<_> = checks.chain(origin).chain(errors).collect();
    writeln!(out, "\n  The set {BOLD}{}{BOLD:#}: {}", Escaped(&set.path), Escaped(parts.join(", ")))?;
    let hint = set.error.as_ref().and_then(|error| error.hint.as_ref());
    hint.iter().try_for_each(|hint| writeln!(out, "  Next: {}", Escaped(hint)))?;
    text::write_notes(set, false, out)
}
