//! The list as RFC 4180 CSV, in which no cell is a formula.

use std::io::{self, Write};

use super::{WriteRow, Writes};
use crate::report::terminal::Escaped;

const COLUMNS: [&str; 17] = [
    "number",
    "time",
    "session",
    "agent",
    "tool",
    "decision",
    "delay_ms",
    "approver",
    "outcome",
    "verdict",
    "findings",
    "session_verdict",
    "file",
    "turn",
    "entry",
    "decision_entry",
    "witnessed",
];

pub(super) fn write(writes: &Writes<'_>, out: &mut impl Write) -> io::Result<()> {
    // Excel reads a file with no byte-order mark in the system's code page. Most other readers do best with none.
    if !writes.listed().all(|(number, row)| cells(number, row).iter().all(|cell| cell.is_ascii())) {
        write!(out, "\u{FEFF}")?;
    }
    write!(out, "{}\r\n", COLUMNS.join(","))?;
    writes.listed().try_for_each(|(number, row)| write!(out, "{}\r\n", cells(number, row).join(",")))
}

fn cells(number: usize, row: &WriteRow<'_>) -> [String; COLUMNS.len()] {
    fn plain(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let (facts, write) = (row.facts(), row.write);
    [
        number.to_string(),
        plain(write.time.map(|time| format!("{time:.3}"))),
        plain(facts.session.map(text)),
        plain(facts.agent.map(text)),
        text(&write.tool),
        facts.decision.to_owned(),
        plain(write.delay_ms),
        plain(facts.approver.as_deref().map(text)),
        facts.outcome.to_owned(),
        facts.verdict.to_owned(),
        facts.findings.join(" "),
        row.evidence.verdict().to_string(),
        text(&row.evidence.path),
        text(&write.turn),
        write.entry.to_string(),
        plain(write.approval_entry),
        plain(write.witnessed.as_deref().map(text)),
    ]
}

/// A cell with text from the evidence. An apostrophe goes before anything that could start a formula.
fn text(raw: &str) -> String {
    const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let guarded = |piece: &str| {
        let is_formula =
            piece.trim_start_matches(|char: char| char.is_whitespace() || char == '"').starts_with(FORMULA_STARTS);
        format!("{}{piece}", if is_formula { "'" } else { "" })
    };
    // Where a spreadsheet's separator is `;`, each one starts a cell, inside quotes too.
    let cell: String = Escaped(raw).to_string().split_inclusive(';').map(guarded).collect();
    if cell.contains([',', ';', '"']) { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell }
}
