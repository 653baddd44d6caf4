//! `proofmark record`.

use std::path::{Path, PathBuf};

use super::console;
use super::keys::KeyArgs;
use super::server::ServerArgs;
use crate::error::{Context, Error, Result};
use crate::files::{Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::record;
use crate::report::terminal::counted;
use crate::trueforge::Server;
use crate::trust::SigningKey;

/// Record sessions from a TrueForge server into signed bundles
#[derive(clap::Args)]
pub struct Args {
    /// The ids of the sessions
    #[arg(value_name = "SESSION", required = true)]
    sessions: Vec<String>,
    /// The bundle to write, or a folder to write SESSION.jsonl into [default: the current folder]
    #[arg(short, long, value_name = "FILE|DIR")]
    output: Option<PathBuf>,
    /// Replace bundles that are already there
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    key: KeyArgs,
    #[command(flatten)]
    server: ServerArgs,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let server = self.server.connect()?;
        let key = self.key.load()?;
        let mut verdict = Verdict::Pass;
        for session in &self.sessions {
            // One session that cannot be read should not cost the others.
            if let Err(error) = self.record(&server, &key, session) {
                console::error(&error);
                verdict = Verdict::Error;
            }
        }
        Ok(verdict)
    }

    fn record(&self, server: &Server, key: &SigningKey, session: &str) -> Result<()> {
        let path = self.path_for(session)?;
        let bar = console::progress(format_args!("Recording {session}"), "{pos}/{len} turns");
        let open = || NewFile::create(&path, Existing::from_force(self.force), Readers::Owner);
        let (file, recorded) = record::record(server, session, key, open, |done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        })?;
        file.commit()?;
        drop(bar);
        recorded.unavailable.iter().for_each(|what| console::tell(format_args!("warning: {what}")));
        console::tell(format_args!(
            "Recorded {} and {} of session {session}.",
            counted(recorded.turns, "turn"),
            counted(recorded.events, "event")
        ));
        console::print_line(path.display())
    }

    fn path_for(&self, session: &str) -> Result<PathBuf> {
        let folder = match self.output.as_deref() {
            None => Path::new(""),
            Some(path)
                if self.sessions.len() > 1
                    || path.is_dir()
                    || path.to_string_lossy().ends_with(std::path::is_separator) =>
            {
                path
            }
            Some(file) => return Ok(file.to_owned()),
        };
        if session.starts_with('.') || !session.chars().all(|char| char.is_ascii_alphanumeric() || "._-".contains(char))
        {
            return Err(Error::new(format_args!("{session} is not a session id"))
                .hint("an id looks like 01mbakcpnjhtfrxzcv42maacd5"));
        }
        std::fs::create_dir_all(folder).context(format_args!("cannot make the folder {}", folder.display()))?;
        Ok(folder.join(format!("{session}.jsonl")))
    }
}
