//! The report that people read.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write as _};

use super::terminal::{BOLD, DIM, Escaped, style_of, style_of_status};
use super::{Report, brief, groups};
use crate::acceptance::Review;
use crate::bundle::MadeBy;
use crate::checks::origin::Origin;
use crate::finding::{Check, Finding, Verdict};
use crate::phrases::{counted, duration};
use crate::policy::Accept;
use crate::sets;
use crate::verify::{Outcome, Write};

/// Up to this many files that are in no set are each reported in full.
const FILES_IN_FULL: usize = 3;

/// Up to this many findings of one kind, or notes that are alike, are each given in full.
const REPEATS_IN_FULL: usize = 3;

/// Up to this many writes of one session each get a line.
const WRITES_LISTED: usize = 20;

pub(super) fn write(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    let out = &mut io::BufWriter::with_capacity(64 << 10, out);
    let most_in_full = if report.results.iter().any(sets::is_set) { 1 } else { FILES_IN_FULL };
    let files = report.results.iter().filter(|outcome| !sets::is_set(outcome)).count();
    let is_brief = !report.details && files > most_in_full;
    if is_brief {
        brief::write(report, out)?;
    } else {
        for (index, outcome) in report.results.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            write_outcome(outcome, report.details, out)?;
        }
    }
    write_acceptances(report, if is_brief { 2 } else { 10 }, out)?;
    if let Some(digest) = report.policy {
        writeln!(out, "\n{DIM}Policy: sha256 {digest}{DIM:#}")?;
    }
    if let Some(filter) = &report.filter {
        writeln!(out, "\n{}", Escaped(filter))?;
    }
    if report.results.len() != 1 {
        writeln!(out)?;
        write_tally(report, out)?;
    }
    out.flush()
}

/// Once for the whole run: the tables that would settle its doubts, and those that settled none.
fn write_acceptances(report: &Report, most: usize, out: &mut impl io::Write) -> io::Result<()> {
    let findings = report.results.iter().flat_map(|outcome| outcome.judgement.findings());
    let mut kinds = BTreeSet::new();
    let open = findings.filter(|finding| *finding.review() == Review::Open);
    let firsts = open.filter(|finding| kinds.insert((finding.code.name, &finding.tool)));
    let tables: Vec<_> = firsts.filter_map(Accept::lines_for).collect();
    if !tables.is_empty() {
        writeln!(
            out,
            "\nIf you can live with what is unproven, say why in a policy file, and pass that with --policy:"
        )?;
    }
    for table in tables.iter().take(most) {
        writeln!(out)?;
        table.iter().try_for_each(|line| writeln!(out, "  {}", Escaped(line)))?;
    }
    if tables.len() > most {
        writeln!(out, "\n  # And {} more, which --format json has under accept_with.", tables.len() - most)?;
    }
    if !report.unused_acceptances.is_empty() {
        writeln!(out)?;
    }
    report.unused_acceptances.iter().try_for_each(|unused| writeln!(out, "Note: {}", Escaped(unused)))
}

/// The verdict on everything, with the counts, on one line.
pub(super) fn write_tally(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    write!(out, "{}  {}", headline(report.verdict()), report.tally())?;
    for set in report.results.iter().filter(|outcome| sets::is_set(outcome)) {
        let standing = match set.verdict() {
            Verdict::Pass => continue,
            Verdict::Unproven => "is unproven",
            Verdict::Error => "could not be checked",
            Verdict::Fail => "fails",
        };
        write!(out, "; the set {} {standing}", Escaped(&set.path))?;
    }
    writeln!(out)
}

fn accepted_count(outcome: &Outcome) -> Option<String> {
    let count = outcome.judgement.accepted().count();
    (count > 0).then(|| format!("{} accepted", counted(count, "finding")))
}

pub(super) fn headline(verdict: Verdict) -> String {
    let style = style_of(verdict).bold();
    format!("{style}{}{style:#}", verdict.name().to_uppercase())
}

/// The verdict, what was read, and the result of each check.
fn write_checks_of(outcome: &Outcome, out: &mut impl io::Write) -> io::Result<()> {
    write!(out, "{}  {BOLD}{}{BOLD:#}", headline(outcome.verdict()), Escaped(&outcome.path))?;
    writeln!(out, "{}", accepted_count(outcome).map(|count| format!("  ({count})")).unwrap_or_default())?;
    if outcome.format.is_some() {
        writeln!(out, "  {}", Escaped(summary(outcome)))?;
    }
    if let Some(error) = &outcome.error {
        writeln!(out, "  {}", Escaped(error))?;
        error.hint.iter().try_for_each(|hint| writeln!(out, "  Next: {}", Escaped(hint)))?;
    }
    write_checks(outcome, out)
}

/// With `details`, nothing that repeats is grouped.
fn write_outcome(outcome: &Outcome, details: bool, out: &mut impl io::Write) -> io::Result<()> {
    write_checks_of(outcome, out)?;
    if !outcome.writes.is_empty() {
        writeln!(out, "\n  {BOLD}Writes{BOLD:#}")?;
        write_writes(&outcome.writes, details, out)?;
    } else if outcome.judgement.checks().contains_key(&Check::Approvals) && !sets::is_set(outcome) {
        writeln!(out, "\n  {BOLD}Writes{BOLD:#}: {}", Write::NONE_FOUND)?;
    }
    let findings = super::worst_first(outcome);
    let groups = groups::group(findings.iter().map(|finding| ("", *finding)));
    if details || groups.iter().all(|group| group.findings.len() <= REPEATS_IN_FULL) {
        findings.into_iter().try_for_each(|finding| write_finding(finding, out))?;
    } else {
        groups.iter().try_for_each(|group| group.write(REPEATS_IN_FULL, false, out))?;
        writeln!(out, "\n  {DIM}For every finding, add --details.{DIM:#}")?;
    }
    if !outcome.judgement.notes().is_empty() {
        writeln!(out)?;
    }
    write_notes(outcome, details, out)
}

fn write_writes(writes: &[Write], details: bool, out: &mut impl io::Write) -> io::Result<()> {
    if details || writes.len() <= WRITES_LISTED {
        return writes.iter().try_for_each(|write| write_write(write, out));
    }
    let mut kinds = BTreeMap::<_, usize>::new();
    for write in writes {
        *kinds.entry((&write.tool, write.approval.words(), write.outcome_words())).or_default() += 1;
    }
    for ((tool, approval, fate), count) in kinds.iter().take(WRITES_LISTED) {
        writeln!(out, "    {}: {count} {approval}, {fate}", Escaped(tool))?;
    }
    writeln!(out, "    {DIM}For each of the {} writes, add --details.{DIM:#}", writes.len())
}

pub(super) fn write_notes(outcome: &Outcome, details: bool, out: &mut impl io::Write) -> io::Result<()> {
    for alike in groups::alike(outcome.judgement.notes().iter(), |note| note) {
        if details || alike.len() <= REPEATS_IN_FULL {
            alike.iter().try_for_each(|note| writeln!(out, "  Note: {}", Escaped(note)))?;
        } else {
            writeln!(out, "  Note: {}{}", Escaped(alike[0]), brief::like_it(alike.len()))?;
        }
    }
    Ok(())
}

/// What was read, in one line. It quotes the evidence, so escape it before showing it.
pub(crate) fn summary(outcome: &Outcome) -> String {
    if sets::is_set(outcome) {
        let has_list = outcome.sha256.is_some();
        return if has_list { "the folder's list and signature" } else { "the files as a whole" }.to_owned();
    }
    let mut parts = vec![outcome.format.unwrap_or_default().to_owned()];
    parts.extend(outcome.ids.iter().map(|(name, id)| format!("{name} {id}")));
    parts.extend(outcome.session.iter().map(|session| format!("session {session}")));
    if let Some(bundle) = &outcome.bundle {
        match bundle.made_by {
            MadeBy::Replay => parts.push("a replay".to_owned()),
            MadeBy::Witness => {
                parts.push("a witness's log".to_owned());
                let facts = outcome.segment.iter().map(|segment| (segment.opening.number, segment.counts.calls));
                parts.extend(facts.map(|(number, calls)| format!("segment {number}, {}", counted(calls, "call"))));
            }
            made_by => {
                parts.extend([counted(bundle.turns, "turn"), counted(bundle.events, "event")]);
                parts.extend((made_by == MadeBy::Import).then(|| "imported from a log".to_owned()));
            }
        }
        parts.extend(bundle.server_version.iter().map(|version| format!("TrueForge {version}")));
        parts.extend((bundle.withheld > 0).then(|| format!("{} withheld", counted(bundle.withheld, "part"))));
    }
    parts.join(", ")
}

fn write_checks(outcome: &Outcome, out: &mut impl io::Write) -> io::Result<()> {
    if !outcome.judgement.checks().is_empty() {
        writeln!(out)?;
    }
    for (check, status) in outcome.judgement.statuses() {
        let style = style_of_status(status);
        write!(out, "  {check:<13} {style}{status}{style:#}")?;
        match (check, &outcome.origin) {
            (Check::Origin, Some(Origin::Sealed(signer))) => writeln!(out, "  sealed by {}", Escaped(signer))?,
            (Check::Origin, Some(Origin::Listed(signer))) => {
                writeln!(out, "  listed in a SHA256SUMS signed by {}", Escaped(signer))?
            }
            (Check::Origin, Some(Origin::Server)) => writeln!(out, "  matches the live server")?,
            (Check::Integrity, Some(Origin::Waived)) => {
                writeln!(out, "\n  {:<13} waived by --allow-unsigned: anyone could have made this file", Check::Origin)?
            }
            _ => writeln!(out)?,
        }
    }
    Ok(())
}

fn write_write(write: &Write, out: &mut impl io::Write) -> io::Result<()> {
    write!(out, "    {}{}: ", Escaped(&write.tool), if write.declared { "" } else { " (undeclared)" })?;
    write!(out, "{}", write.approval.words())?;
    if let Some(delay) = write.delay_ms {
        write!(out, " after {}", duration(delay))?;
    }
    write!(out, ", {}  (entry {}", write.outcome_words(), write.entry)?;
    write.approval_entry.iter().try_for_each(|entry| write!(out, ", decided in {entry}"))?;
    write.witnessed.iter().try_for_each(|place| write!(out, "; no event, witnessed in {place}"))?;
    writeln!(out, ")")
}

fn write_finding(finding: &Finding, out: &mut impl io::Write) -> io::Result<()> {
    let style = style_of_status(finding.status());
    writeln!(
        out,
        "\n  {style}{}{style:#} {BOLD}{}{BOLD:#}: {}",
        finding.status(),
        finding.code.name,
        Escaped(&finding.message)
    )?;
    place(finding).iter().try_for_each(|place| writeln!(out, "    Where: {}", Escaped(place)))?;
    writeln!(out, "    {}", Escaped(next_step(finding)))
}

/// What to do about a finding, or why nothing need be done.
pub(crate) fn next_step(finding: &Finding) -> String {
    match finding.review() {
        Review::Accepted(acceptance) => format!("Accepted {acceptance}"),
        Review::MayBeWithheld => {
            format!("Next: {} It may come from a withheld part, so it cannot be accepted here.", finding.advice())
        }
        Review::NotYet | Review::Open | Review::Barred => format!("Next: {}", finding.advice()),
    }
}

/// The turn and the entries that a finding rests on.
pub(super) fn place(finding: &Finding) -> Option<String> {
    let entries = finding.entries.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    let entries = (!entries.is_empty())
        .then(|| format!("{} {entries}", if finding.entries.len() == 1 { "entry" } else { "entries" }));
    let place: Vec<_> =
        finding.turn.iter().filter(|turn| !turn.is_empty()).map(|turn| format!("turn {turn}")).chain(entries).collect();
    (!place.is_empty()).then(|| place.join(", "))
}
