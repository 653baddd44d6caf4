//! `proofmark import`.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use super::console;
use super::keys::KeyArgs;
use crate::bundle;
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::import::{self, Imported};
use crate::phrases::counted;

/// Turn a saved log of TrueForge events into a signed bundle
///
/// Reads API pages, arrays, JSON Lines and SSE text, in snake_case or camelCase, newest or oldest
/// first. The bundle says that it was imported, and names the log's SHA-256.
#[derive(clap::Args)]
pub struct Args {
    /// The log, or - for standard input
    #[arg(value_name = "FILE", default_value = "-")]
    log: PathBuf,
    /// The bundle to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The session's id, if the log does not name it; `verify --live` needs one
    #[arg(long, value_name = "ID", value_parser = session_id)]
    session: Option<String>,
    /// Replace a bundle that is already there
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    key: KeyArgs,
}

fn session_id(text: &str) -> Result<String, &'static str> {
    import::is_session_id(text).then(|| text.to_owned()).ok_or("an id looks like 01mbakcpnjhtfrxzcv42maacd5")
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let (name, mut log, length) = self.open()?;
        let mut start = Vec::new();
        log.by_ref().take(64).read_to_end(&mut start).context(format_args!("cannot read {name}"))?;
        if bundle::recognise(&start) {
            return Err(Error::new(format_args!("{name} is already a bundle")).hint("pass it to `proofmark verify`"));
        }
        let file = NewFile::create(&self.output, Existing::from_force(self.force), Readers::Owner)?;
        let key = self.key.load()?;
        let bar = console::progress(format_args!("Importing {name}"), "{bytes}");
        length.map_or_else(|| bar.unset_length(), |length| bar.set_length(length));
        let log = bar.wrap_read(start.as_slice().chain(log));
        let (file, imported) = import::import(log, self.session.as_deref(), &key, file)
            .map_err(|error| Error::from(error).within(&name))?;
        file.commit()?;
        drop(bar);
        tell(&imported);
        console::print_line(self.output.display())?;
        Ok(Verdict::Pass)
    }

    /// The log's name, its bytes and, if known, their number.
    fn open(&self) -> Result<(String, Box<dyn Read + Send>, Option<u64>)> {
        if self.log == Path::new("-") {
            if io::stdin().is_terminal() {
                return Err(Error::new("there is no log to import").hint("name a file, or pipe one in"));
            }
            return Ok(("standard input".to_owned(), Box::new(io::stdin()), None));
        }
        let file = files::open(&self.log)?;
        files::refuse_overwriting(&self.output, [&self.log])?;
        let length = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        Ok((self.log.display().to_string(), Box::new(file), length))
    }
}

fn tell(imported: &Imported) {
    let order = if imported.newest_first { ", which is newest first" } else { "" };
    console::tell(format_args!(
        "Imported {} and {} from the log with SHA-256 {}{order}.",
        counted(imported.turns, "turn"),
        counted(imported.events, "event"),
        imported.sha256
    ));
    let not_events = if imported.skipped == 1 { "that is not an event" } else { "that are not events" };
    let counts = [
        ("Folded", imported.deltas, "delta", "into whole messages"),
        ("Left out", imported.repeats, "frame", "that the stream sent again"),
        ("Skipped", imported.skipped, "line", not_events),
    ];
    for (done, count, noun, rest) in counts.into_iter().filter(|(_, count, ..)| *count > 0) {
        console::tell(format_args!("{done} {} {rest}.", counted(count as usize, noun)));
    }
    if imported.newest_first {
        console::tell("A session's /events list holds one branch only; `proofmark record` fetches them all.");
    }
    for gap in &imported.gaps {
        console::tell(format_args!("warning: the log has a gap, so the bundle cannot pass: {gap}"));
    }
}
