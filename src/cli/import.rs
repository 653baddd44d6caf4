//! `proofmark import`.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use super::console;
use super::keys::KeyArgs;
use crate::error::{Error, Result};
use crate::evidence;
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::import::{self, ImportError, Imported, Logs};
use crate::phrases::counted;

#[derive(clap::Args)]
pub struct ImportArgs {
    /// The log, in one file or several; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    logs: Vec<PathBuf>,
    /// The bundle to write, or a folder (DIR/) for one bundle for each session in the logs
    #[arg(short, long, value_name = "FILE|DIR")]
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

impl ImportArgs {
    pub fn run(self) -> Result<Verdict> {
        let session = self.session.as_deref();
        if self.output.is_dir() || self.output.to_string_lossy().ends_with(std::path::is_separator) {
            self.split()?;
            return Ok(Verdict::Pass);
        }
        let file = self.create(&self.output)?;
        let (file, imported) = match self.logs.as_slice() {
            [only] => read(only, |log| import::import(log, session, &self.key.load()?, file))?,
            _ => self.read_all()?.join()?.write(0, &self.key.load()?, file)?,
        };
        file.commit()?;
        tell_source(&imported);
        tell_bundle(&imported);
        console::print_line(self.output.display())?;
        Ok(Verdict::Pass)
    }

    fn split(&self) -> Result<()> {
        let mut sessions = self.read_all()?.split()?;
        let key = self.key.load()?;
        files::make_folder(&self.output)?;
        let paths: Vec<_> = sessions.names().iter().map(|name| self.output.join(files::bundle_name(name))).collect();
        // Refuse before any is written.
        paths.iter().try_for_each(|path| self.create(path).map(drop))?;
        for (index, path) in paths.iter().enumerate() {
            let (file, imported) = sessions.write(index, &key, self.create(path)?)?;
            file.commit()?;
            if index == 0 {
                tell_source(&imported);
            }
            tell_bundle(&imported);
            console::print_line(path.display())?;
        }
        Ok(())
    }

    fn create(&self, path: &Path) -> Result<NewFile> {
        files::refuse_overwriting(path, &self.logs)?;
        NewFile::create(path, Existing::from_force(self.force), Readers::Owner)
    }

    fn read_all(&self) -> Result<Logs> {
        let mut logs = Logs::new(self.session.as_deref());
        self.logs.iter().try_for_each(|path| read(path, |log| logs.add(log)))?;
        Ok(logs)
    }
}

/// Opens a log, and shows how far `take` has read it.
fn read<T>(path: &Path, take: impl FnOnce(&mut (dyn Read + Send)) -> Result<T, ImportError>) -> Result<T> {
    let (name, log, length): (_, Box<dyn Read + Send>, _) = if path == Path::new("-") {
        if io::stdin().is_terminal() {
            return Err(Error::new("there is no log to import").hint("name a file, or pipe one in"));
        }
        ("standard input".to_owned(), Box::new(io::stdin()), None)
    } else {
        let file = files::open(path)?;
        let length = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        (path.display().to_string(), Box::new(file), length)
    };
    let log = evidence::importable(&name, log)?;
    let bar = console::progress(format_args!("Importing {name}"), "{bytes}");
    length.map_or_else(|| bar.unset_length(), |length| bar.set_length(length));
    take(&mut bar.wrap_read(log)).map_err(|error| Error::from(error).within(&name))
}

fn tell_source(imported: &Imported) {
    let several = imported.sha256.len() > 1;
    for (digest, number) in imported.sha256.iter().zip(1..) {
        let name = if several { format!("file {number}") } else { "the log".to_owned() };
        console::tell(format_args!("Read {name}, with SHA-256 {digest}."));
    }
    if imported.skipped > 0 {
        let are = if imported.skipped == 1 { "is not an event" } else { "are not events" };
        console::tell(format_args!("Skipped {} that {are}.", counted(imported.skipped as usize, "line")));
    }
    if imported.newest_first {
        console::tell(
            "The log is newest first. A session's /events list holds one branch only; `proofmark record` fetches them all.",
        );
    }
}

fn tell_bundle(imported: &Imported) {
    let (turns, events) = (counted(imported.turns, "turn"), counted(imported.events, "event"));
    let spec = if imported.has_spec { ", with the agent's spec" } else { "" };
    console::tell(format_args!("Imported {turns} and {events}{spec}."));
    if imported.deltas > 0 {
        console::tell(format_args!("Folded {} into whole messages.", counted(imported.deltas as usize, "delta")));
    }
    if imported.repeats > 0 {
        console::tell(format_args!("Left out {} of events and deltas.", counted(imported.repeats as usize, "repeat")));
    }
    for gap in &imported.gaps {
        console::tell(format_args!("warning: the log has a gap, so the bundle cannot pass: {gap}"));
    }
    if imported.mixes_sessions {
        console::tell("To get one bundle for each session, name a folder: -o DIR/");
    }
}
