//! The report that people read.

use std::io::{self, Write as _};

use super::Report;
use super::terminal::{BOLD, DIM, Escaped, counted, duration, style_of};
use crate::bundle::MadeBy;
use crate::checks::origin::Origin;
use crate::finding::{Check, Finding, Verdict};
use crate::verify::{Approval, Outcome, Write, WriteFate};

pub(super) fn write(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    let out = &mut io::BufWriter::with_capacity(64 << 10, out);
    for (index, outcome) in report.results.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        write_outcome(outcome, out)?;
    }
    if let Some(digest) = report.policy {
        writeln!(out, "\n{DIM}Policy: sha256 {digest}{DIM:#}")?;
    }
    if report.results.len() != 1 {
        write_tally(report, out)?;
    }
    out.flush()
}

fn write_tally(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    let count = |verdict| report.results.iter().filter(|outcome| outcome.verdict() == verdict).count();
    write!(out, "\n{}  {} of {} pass", headline(report.verdict()), count(Verdict::Pass), report.results.len())?;
    for verdict in [Verdict::Fail, Verdict::Error, Verdict::Unproven].into_iter().filter(|&verdict| count(verdict) > 0)
    {
        write!(out, ", {} {verdict}", count(verdict))?;
    }
    writeln!(out)
}

fn headline(verdict: Verdict) -> String {
    let style = style_of(verdict).bold();
    format!("{style}{}{style:#}", verdict.name().to_uppercase())
}

fn write_outcome(outcome: &Outcome, out: &mut impl io::Write) -> io::Result<()> {
    writeln!(out, "{}  {BOLD}{}{BOLD:#}", headline(outcome.verdict()), Escaped(&outcome.path))?;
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
            if outcome.writes.is_empty() { ": none was attempted" } else { "" }
        )?;
        outcome.writes.iter().try_for_each(|write| write_write(write, out))?;
    }
    let mut findings: Vec<_> = outcome.judgement.findings().iter().collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.code.status));
    findings.into_iter().try_for_each(|finding| write_finding(finding, out))?;
    if !outcome.judgement.notes().is_empty() {
        writeln!(out)?;
    }
    outcome.judgement.notes().iter().try_for_each(|note| writeln!(out, "  Note: {}", Escaped(note)))
}

fn summary(outcome: &Outcome) -> String {
    let mut parts = vec![outcome.format.unwrap_or_default().to_owned()];
    parts.extend(outcome.session.iter().map(|session| format!("session {session}")));
    if let Some(bundle) = &outcome.bundle {
        match bundle.made_by {
            MadeBy::Replay => parts.push("a replay".to_owned()),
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
    for (check, verdict) in outcome.judgement.checks() {
        let style = style_of(*verdict);
        write!(out, "  {check:<13} {style}{verdict}{style:#}")?;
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
    out.write_all(match write.approval {
        Approval::Approved => b"approved",
        Approval::Denied => b"denied",
        Approval::Standing => b"under a standing approval",
        Approval::Pending => b"never decided",
        Approval::None => b"no approval asked",
    })?;
    if let Some(delay) = write.delay_ms {
        write!(out, " after {}", duration(delay))?;
    }
    let fate = match write.fate {
        WriteFate::Ran => "ran",
        WriteFate::MayHaveRun => "may have run",
        WriteFate::DidNotRun => "did not run",
    };
    write!(out, ", {fate}  (entry {}", write.entry)?;
    write.approval_entry.iter().try_for_each(|entry| write!(out, ", decided in {entry}"))?;
    writeln!(out, ")")
}

fn write_finding(finding: &Finding, out: &mut impl io::Write) -> io::Result<()> {
    let style = style_of(finding.code.status);
    writeln!(
        out,
        "\n  {style}{}{style:#} {BOLD}{}{BOLD:#}: {}",
        finding.code.status,
        finding.code.name,
        Escaped(&finding.message)
    )?;
    let entries = finding.entries.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    let entries = (!entries.is_empty())
        .then(|| format!("{} {entries}", if finding.entries.len() == 1 { "entry" } else { "entries" }));
    let place: Vec<_> = finding.turn.iter().map(|turn| format!("turn {turn}")).chain(entries).collect();
    if !place.is_empty() {
        writeln!(out, "    Where: {}", Escaped(place.join(", ")))?;
    }
    writeln!(out, "    Next: {}", Escaped(finding.advice()))
}
