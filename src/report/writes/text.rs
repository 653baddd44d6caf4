//! The list for a terminal: a table, its totals, and what it rests on.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::{Total, WriteRow, Writes};
use crate::checks::origin::Origin;
use crate::phrases::{counted, duration, listed};
use crate::report::terminal::{BOLD, DIM, Escaped};
use crate::report::text::write_tally;
use crate::sets;

/// A longer cell pushes the rest of its own line along, and widens no other.
const WIDEST_COLUMN: usize = 48;

pub(super) fn write_rows(writes: &Writes<'_>, out: &mut impl Write) -> io::Result<()> {
    if writes.listed().next().is_none() {
        return Ok(());
    }
    let heading = ["Time (UTC)", "Agent", "Tool", "Decision", "Approver", "Outcome", "Verdict", "Where"];
    write_table(heading, writes.listed().map(|(_, row)| cells(row)), out)?;
    writeln!(out)
}

fn cells(row: &WriteRow<'_>) -> [String; 8] {
    let (facts, write) = (row.facts(), row.write);
    let delay = write.delay_ms.map(|delay| format!(" after {}", duration(delay))).unwrap_or_default();
    let hidden = write.witnessed.as_ref().map(|place| format!("; no event, witnessed in {place}")).unwrap_or_default();
    [
        write.time.map_or("-".to_owned(), |time| time.strftime("%F %T").to_string()),
        facts.agent.unwrap_or("-").to_owned(),
        write.tool.clone(),
        format!("{}{delay}", facts.decision),
        facts.approver.unwrap_or("-".to_owned()),
        facts.outcome.to_owned(),
        facts.verdict.to_owned(),
        format!("{}, entry {}{hidden}", row.evidence.path, write.entry),
    ]
}

/// `rows` is gone through twice, so that no table need be in memory.
fn write_table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]> + Clone,
    out: &mut impl Write,
) -> io::Result<()> {
    let rows = rows.map(|row| row.map(|cell| Escaped(cell).to_string()));
    let mut widths = heading.map(str::len);
    for row in rows.clone() {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().min(WIDEST_COLUMN).max(*width);
        }
    }
    let line = |cells: [String; N]| {
        let padded: Vec<_> = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        padded.join("  ").trim_end().to_owned()
    };
    writeln!(out, "{BOLD}{}{BOLD:#}", line(heading.map(str::to_owned)))?;
    rows.into_iter().try_for_each(|row| writeln!(out, "{}", line(row)))
}

/// `nameless` is what to call the empty name.
fn write_totals(title: &str, nameless: &str, totals: &BTreeMap<&str, Total>, out: &mut impl Write) -> io::Result<()> {
    let rows = totals.iter().map(|(name, Total { writes, allowed, denied, ran, fail, unproven })| {
        let name = if name.is_empty() { nameless } else { name };
        let [writes, allowed, denied, ran, fail, unproven] =
            [writes, allowed, denied, ran, fail, unproven].map(usize::to_string);
        [name.to_owned(), writes, allowed, denied, ran, fail, unproven]
    });
    write_table([title, "Writes", "Allowed", "Denied", "Ran", "Fail", "Unproven"], rows, out)?;
    writeln!(out)
}

pub(super) fn write_summary(writes: &Writes<'_>, out: &mut impl Write) -> io::Result<()> {
    let (report, totals) = (writes.report, writes.totals());
    if !writes.rows.is_empty() {
        write_totals("By tool", "", &totals.by_tool, out)?;
        write_totals("By agent", "(no saved agent)", &totals.by_agent, out)?;
        write_totals("By approver", "(not signed)", &totals.by_approver, out)?;
    }
    write!(out, "{} in the evidence", counted(writes.rows.len(), "write"))?;
    if !writes.tools.is_empty() {
        write!(out, " to {}", Escaped(listed(writes.tools.iter().map(|pattern| pattern.as_str()))))?;
    }
    writeln!(out, ".")?;
    if let Some((sample, _)) = &writes.sample {
        let (size, seed) = (sample.size, Escaped(&sample.seed));
        writeln!(out, "The list is a sample of {size}. To draw it again: --sample {size} --seed {seed}")?;
    }
    report.filter.iter().try_for_each(|filter| writeln!(out, "{}", Escaped(filter)))?;
    write_scope(writes, out)?;
    report.policy.iter().try_for_each(|digest| writeln!(out, "{DIM}Policy: sha256 {digest}{DIM:#}"))?;
    writeln!(out)?;
    write_tally(report, out)
}

/// What the list covers, and what may be missing from it.
fn write_scope(writes: &Writes<'_>, out: &mut impl Write) -> io::Result<()> {
    let results = &writes.report.results;
    let sets: Vec<_> = results.iter().filter(|outcome| sets::is_set(outcome) && outcome.sha256.is_some()).collect();
    if sets.is_empty() {
        writeln!(out, "Scope: the files given. Nothing shows that there were no other sessions.")?;
    }
    for set in sets {
        writeln!(out, "Scope: the files listed in the folder {}.", Escaped(&set.path))?;
        set.judgement.notes().iter().try_for_each(|note| writeln!(out, "  {}", Escaped(note)))?;
    }
    let waived = results.iter().filter(|outcome| outcome.origin == Some(Origin::Waived));
    if waived.count() > 0 {
        writeln!(out, "The origin check is waived by --allow-unsigned: anyone could have made this evidence.")?;
    }
    let errors = results.iter().filter_map(|outcome| Some(format!("{} ({})", outcome.path, outcome.error.as_ref()?)));
    if errors.clone().next().is_some() {
        writeln!(out, "Not judged: {}.", Escaped(listed(errors)))?;
    }
    let findings = writes.findings();
    if !findings.is_empty() {
        writeln!(
            out,
            "The evidence has findings, which `proofmark verify` explains. Some can mean that writes are missing here."
        )?;
    }
    findings.iter().try_for_each(|(status, code, count)| writeln!(out, "  {status} {code}: {count}"))
}
