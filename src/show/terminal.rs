//! The timeline in a terminal: one line a row, under the heading of its turn.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::timeline::{Row, RowKind, Timeline, TurnView, WriteTag};
use super::{Shown, words};
use crate::acceptance::Status;
use crate::bundle::Content;
use crate::finding::{Finding, Verdict};
use crate::phrases::shortened;
use crate::report::terminal::{BOLD, DIM, Escaped, style_of, style_of_status};
use crate::report::text::summary;
use crate::verify::Outcome;

/// Characters of a message, of arguments or of a result, unless all is asked for.
const EXCERPT: usize = 100;

/// The verdict, the checks that stand in its way, and whether the evidence can be believed.
pub fn write_standing(outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
    let style = style_of(outcome.verdict()).bold();
    write!(
        out,
        "{style}{}{style:#}  {BOLD}{}{BOLD:#}",
        outcome.verdict().name().to_uppercase(),
        Escaped(&outcome.path)
    )?;
    let unmet = outcome.judgement.statuses().into_iter().filter(|(_, status)| *status != Status::Pass);
    let unmet: Vec<_> = unmet.map(|(check, status)| format!("{check}: {status}")).collect();
    if !unmet.is_empty() {
        write!(out, "  ({})", unmet.join(", "))?;
    }
    outcome.error.iter().try_for_each(|error| write!(out, "\n  {}", Escaped(error)))?;
    writeln!(out, "\n  {}", Escaped(words::assurance(outcome)))
}

/// Writes `rows` of the timeline of `shown`. With `all`, nothing is left out or cut short.
pub fn write(shown: &Shown, timeline: &Timeline<'_>, rows: &[&Row<'_>], all: bool, out: impl Write) -> io::Result<()> {
    let out = &mut io::BufWriter::with_capacity(64 << 10, out);
    write_standing(&shown.outcome, out)?;
    if let Content::Present(title) = timeline.title() {
        writeln!(out, "  Title: {}", Escaped(title))?;
    }
    writeln!(out, "  {}", Escaped(summary(&shown.outcome)))?;
    if !timeline.turns.is_empty() {
        writeln!(out, "  Usage: {}", timeline.usage())?;
    }
    let width = timeline.rows.last().map_or(0, |row| row.entry).to_string().len() + 2;
    let (findings, mut current, mut any) = (shown.findings(), None, false);
    for row in rows.iter().filter(|row| all || row.is_notable()) {
        if let Some(turn) = row.turn.filter(|&turn| current.replace(turn) != Some(turn)) {
            write_heading(&timeline.turns[turn.index()], out)?;
        } else if !any {
            writeln!(out)?;
        }
        any = true;
        let finding = row.finding.map(|index| findings[index]);
        if row.kind != RowKind::Turn || finding.is_some() {
            write!(out, "{DIM}{:>width$}  {:8}{DIM:#}  ", row.entry, words::clock(row.time))?;
            write_row(row, timeline.subagent(row), finding, all, out)?;
        }
    }
    writeln!(out, "{}", if any { "" } else { "\nNothing matches.\n" })?;
    out.flush()?;
    shown.check_store().map_err(io::Error::other)
}

fn write_heading(turn: &TurnView<'_>, out: &mut impl Write) -> io::Result<()> {
    write!(out, "\n{BOLD}Turn {}{BOLD:#}", turn.number)?;
    turn.remarks().try_for_each(|remark| write!(out, ", {remark}"))?;
    let id = Some(turn.id.to_owned()).filter(|id| !id.is_empty());
    let facts: Vec<_> = turn.facts().into_iter().chain(id).collect();
    writeln!(out, "  {DIM}{}{DIM:#}", Escaped(facts.join(" · ")))
}

fn write_row(
    row: &Row<'_>,
    subagent: Option<&str>,
    finding: Option<&Finding>,
    all: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let style = match row.kind {
        RowKind::Allow => style_of(Verdict::Pass).bold(),
        RowKind::Deny | RowKind::Request => style_of(Verdict::Unproven).bold(),
        RowKind::Reading => AnsiColor::Cyan.on_default(),
        RowKind::Routine => DIM,
        RowKind::User | RowKind::Notice => BOLD,
        _ if row.write.is_some() => BOLD,
        _ => Style::new(),
    };
    subagent.iter().try_for_each(|name| write!(out, "{DIM}│ {} │{DIM:#} ", Escaped(name)))?;
    let is_bare = row.tool.is_none() && row.note.is_none() && finding.is_none() && row.text == Content::Absent;
    write!(out, "{style}{:width$}{style:#}", row.label, width = if is_bare { 0 } else { 15 })?;
    row.tool.iter().try_for_each(|tool| write!(out, " {style}{}{style:#}", Escaped(tool)))?;
    match row.write.filter(|_| row.kind == RowKind::Call) {
        Some(WriteTag::Declared) => write!(out, " [write]")?,
        Some(WriteTag::Undeclared) => write!(out, " [undeclared]")?,
        None => {}
    }
    row.note.iter().try_for_each(|note| write!(out, " ({})", Escaped(note)))?;
    // Before the evidence's own text, which could otherwise imitate it.
    if let Some(finding) = finding {
        let style = style_of_status(finding.status()).bold();
        write!(out, " {style}[{}: {}]{style:#}", finding.status(), finding.code.name)?;
    }
    match &row.text {
        Content::Present(text) => {
            writeln!(out, " “{}”", Escaped(shortened(&text.load(), if all { usize::MAX } else { EXCERPT })))
        }
        Content::Withheld => writeln!(out, " {DIM}[withheld]{DIM:#}"),
        Content::Absent => writeln!(out),
    }
}
