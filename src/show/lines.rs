//! Entries as JSON Lines, each with the value that was recorded.
//!
//! ```text
//! {"entry":7,"kind":"event","turn_id":"…","tools":["inventory/set_stock"],"withheld":[],"event":{…}}
//! ```

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use serde::Serialize;

use super::timeline::{Row, Timeline};
use crate::bundle::{Entry, EntryKind};
use crate::error::{Context, Result};
use crate::report::terminal::is_deceptive;
use crate::trail::{Cause, Fate, HiddenCall};

/// Holds entries, in a file with no name, until the seal shows whether they can be given out.
pub struct JsonLines {
    spool: BufWriter<File>,
    /// For each entry: its kind, and the pointers of its withheld parts.
    held: Vec<(Option<EntryKind>, Vec<String>)>,
}

#[derive(Serialize)]
struct LineHead<'a> {
    entry: u32,
    kind: &'a str,
    turn_id: Option<&'a str>,
    tools: Vec<String>,
    withheld: &'a [String],
}

/// A call that only a witness saw.
#[derive(Serialize)]
struct HiddenCallJson<'a> {
    cause: &'static str,
    outcome: &'static str,
    time: Option<String>,
    arguments_excerpt: Option<&'a str>,
    place: &'a str,
}

impl<'a> HiddenCallJson<'a> {
    fn of(call: &'a HiddenCall) -> Self {
        Self {
            cause: match call.cause {
                Cause::Command(_) => "command",
                Cause::Repeat(_) => "repeat",
                Cause::Unknown => "unknown",
            },
            outcome: match call.fate {
                Fate::Ran => "ran",
                Fate::Unknown => "may-have-run",
                _ => "did-not-run",
            },
            time: call.time.map(|time| format!("{time:.3}")),
            arguments_excerpt: call.arguments.as_deref(),
            place: &call.place,
        }
    }
}

const SPOOLING: &str = "cannot write a temporary file";

impl JsonLines {
    pub fn new() -> Result<Self> {
        Ok(Self {
            spool: BufWriter::with_capacity(256 << 10, tempfile::tempfile().context(SPOOLING)?),
            held: Vec::new(),
        })
    }

    pub(super) fn add(&mut self, entry: &Entry<'_>) -> Result<()> {
        let value = entry.rebuild();
        self.held.push((entry.kind, value.withheld));
        write_plain(&mut self.spool, &value.json).and_then(|()| self.spool.write_all(b"\n")).context(SPOOLING)
    }

    /// Writes the entries that `rows` stand for. Those that only describe the session need `all`.
    pub fn write(self, timeline: &Timeline<'_>, rows: &[&Row<'_>], all: bool, out: impl Write) -> io::Result<()> {
        use EntryKind::{Agent, Header, Session, Source, Tools, Turn};
        let mut spool = BufReader::with_capacity(256 << 10, self.spool.into_inner()?);
        spool.rewind()?;
        let mut out = BufWriter::with_capacity(64 << 10, out);
        let mut wanted = rows.chunk_by(|one, next| one.entry == next.entry).peekable();
        let mut value = Vec::new();
        for (entry, (kind, withheld)) in (0..).zip(&self.held) {
            value.clear();
            spool.read_until(b'\n', &mut value)?;
            let Some(rows) = wanted.next_if(|rows| rows[0].entry == entry) else { continue };
            let turn_id = rows[0].turn.map(|turn| timeline.turns[turn.index()].id).filter(|id| !id.is_empty());
            let is_recorded = |row: &Row<'_>| row.hidden.is_none();
            let is_description = matches!(kind, Some(Header | Source | Session | Agent | Tools | Turn));
            if (all || !is_description) && rows.iter().any(|row| is_recorded(row)) {
                let recorded = timeline.rows_of(entry).iter().filter(|row| is_recorded(row));
                let mut tools: Vec<_> = recorded.filter_map(|row| row.tool).map(ToString::to_string).collect();
                tools.sort_unstable();
                tools.dedup();
                let kind = kind.map_or("unknown", EntryKind::name);
                write_line(&mut out, &LineHead { entry, kind, turn_id, tools, withheld }, value.trim_ascii_end())?;
            }
            for call in rows.iter().filter_map(|row| row.hidden) {
                let head =
                    LineHead { entry, kind: "witnessed", turn_id, tools: vec![call.tool.to_string()], withheld: &[] };
                let mut plain = Vec::new();
                write_plain(&mut plain, &serde_json::to_string(&HiddenCallJson::of(call))?)?;
                write_line(&mut out, &head, &plain)?;
            }
        }
        out.flush()
    }
}

/// `value` is JSON that is already plain. Its key is the kind.
fn write_line(out: &mut impl Write, head: &LineHead<'_>, value: &[u8]) -> io::Result<()> {
    write_plain(out, serde_json::to_string(head)?.strip_suffix('}').unwrap_or_default())?;
    write!(out, ",\"{}\":", head.kind)?;
    out.write_all(value)?;
    out.write_all(b"}\n")
}

/// Writes JSON on one line, with the same value and nothing that a terminal would act on.
fn write_plain(out: &mut impl Write, json: &str) -> io::Result<()> {
    if json.bytes().fold(true, |plain, byte| plain & (b' '..=b'~').contains(&byte)) {
        return out.write_all(json.as_bytes());
    }
    let mut written = 0;
    for (at, char) in json.char_indices().filter(|(_, char)| is_deceptive(*char)) {
        out.write_all(&json.as_bytes()[written..at])?;
        written = at + char.len_utf8();
        // JSON allows these three only between tokens, and all the others only inside strings.
        if !matches!(char, '\n' | '\r' | '\t') {
            char.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
        }
    }
    out.write_all(&json.as_bytes()[written..])
}
