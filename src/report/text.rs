//! The report that people read.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write as _};

use super::Report;
use super::terminal::{BOLD, DIM, Escaped, style_of, style_of_status};
use crate::acceptance::Review;
use crate::bundle::MadeBy;
use crate::checks::origin::Origin;
use crate::finding::{Check, Finding, Verdict};
use crate::phrases::{counted, duration};
use crate::policy::Accept;
use crate::sets;
use crate::verify::{Outcome, Write};

pub(super) fn write(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    let out = &mut io::BufWriter::with_capacity(64 << 10, out);
    // In a set, what passes takes one line, so that what does not stands out.
    let brief = report.tally().total > 1 && report.results.iter().any(sets::is_set);
    let (passes, others): (Vec<_>, Vec<_>) = report
        .results
        .iter()
        .partition(|outcome| brief && outcome.verdict() == Verdict::Pass && !sets::is_set(outcome));
    write_passes(&passes, out)?;
    for (index, outcome) in others.into_iter().enumerate() {
        if index > 0 || !passes.is_empty() {
            writeln!(out)?;
        }
        write_outcome(outcome, out)?;
    }
    write_acceptances(report, out)?;
    if let Some(digest) = report.policy {
        writeln!(out, "\n{DIM}Policy: sha256 {digest}{DIM:#}")?;
    }
    if report.results.len() != 1 {
        write_tally(report, out)?;
    }
    out.flush()
}

/// Once for the whole run: the tables that would settle its doubts, and those that settled none.
fn write_acceptances(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    const TABLES_SHOWN: usize = 10;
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
    for table in tables.iter().take(TABLES_SHOWN) {
        writeln!(out)?;
        table.iter().try_for_each(|line| writeln!(out, "  {}", Escaped(line)))?;
    }
    if tables.len() > TABLES_SHOWN {
        writeln!(out, "\n  # And {} more, which --format json has under accept_with.", tables.len() - TABLES_SHOWN)?;
    }
    if !report.unused_acceptances.is_empty() {
        writeln!(out)?;
    }
    report.unused_acceptances.iter().try_for_each(|unused| writeln!(out, "Note: {}", Escaped(unused)))
}

fn write_passes(passes: &[&Outcome], out: &mut impl io::Write) -> io::Result<()> {
    let (pass, mut notes) = (headline(Verdict::Pass), BTreeMap::<&str, usize>::new());
    let mut accepted = BTreeMap::<_, usize>::new();
    for outcome in passes {
        write!(out, "{pass}  {BOLD}{}{BOLD:#}  {}", Escaped(&outcome.path), Escaped(summary(outcome)))?;
        let mut writes = BTreeMap::<_, usize>::new();
        outcome.writes.iter().for_each(|write| *writes.entry(write.approval.words()).or_default() += 1);
        writes.iter().try_for_each(|(approval, count)| write!(out, "; {} {approval}", counted(*count, "write")))?;
        write!(out, "{}", accepted_count(outcome).map(|count| format!("; {count}")).unwrap_or_default())?;
        for finding in outcome.judgement.accepted() {
            *accepted.entry((finding.code.name, next_step(finding))).or_default() += 1;
        }
        writeln!(out, "{}", if outcome.origin == Some(Origin::Waived) { "; origin waived" } else { "" })?;
        outcome.judgement.notes().iter().for_each(|note| *notes.entry(note).or_default() += 1);
    }
    for ((code, acceptance), count) in accepted {
        writeln!(out, "  {code} ({}): {}", counted(count, "finding"), Escaped(acceptance))?;
    }
    notes.iter().try_for_each(|(note, count)| writeln!(out, "  Note on {count} of these: {}", Escaped(note)))
}

fn write_tally(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    write!(out, "\n{}  {}", headline(report.verdict()), report.tally())?;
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

fn headline(verdict: Verdict) -> String {
    let style = style_of(verdict).bold();
    format!("{style}{}{style:#}", verdict.name().to_uppercase())
}

fn write_outcome(outcome: &Outcome, out: &mut impl io::Write) -> io::Result<()> {
    write!(out, "{}  {BOLD}{}{BOLD:#}", headline(outcome.verdict()), Escaped(&outcome.path))?;
    writeln!(out, "{}", accepted_count(outcome).map(|count| format!("  ({count})")).unwrap_or_default())?;
    if outcome.format.is_some() {
        writeln!(out, "  {}", Escaped(summary(outcome)))?;
    }
    if let Some(error) = &outcome.error {
        writeln!(out, "  {}", Escaped(error))?;
        error.hint.iter().try_for_each(|hint| writeln!(out, "  Next: {}", Escaped(hint)))?;
    }
    write_checks(outcome, out)?;
    if outcome.judgement.checks().contains_key(&Check::Approvals) {
        writeln!(
            out,
            "\n  {BOLD}Writes{BOLD:#}{}",
            if outcome.writes.is_empty() { format!(": {}", Write::NONE_FOUND) } else { String::new() }
        )?;
        outcome.writes.iter().try_for_each(|write| write_write(write, out))?;
    }
    super::worst_first(outcome).into_iter().try_for_each(|finding| write_finding(finding, out))?;
    if !outcome.judgement.notes().is_empty() {
        writeln!(out)?;
    }
    outcome.judgement.notes().iter().try_for_each(|note| writeln!(out, "  Note: {}", Escaped(note)))
}

/// What was read, in one line. It quotes the evidence, so escape it before showing it.
pub(crate) fn summary(outcome: &Outcome) -> String {
    if sets::is_set(outcome) {
        return "the folder's list and signature".to_owned();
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
    let place: Vec<_> = finding.turn.iter().map(|turn| format!("turn {turn}")).chain(entries).collect();
    (!place.is_empty()).then(|| place.join(", "))
}
