//! `proofmark record`, and the options that it shares with `decide`.

mod folder;
mod words;

use std::path::{Path, PathBuf};

pub use folder::moment;
use words::{extent, remarks};

use super::console;
use super::keys::KeyArgs;
use super::probes::ProbeArgs;
use super::server::ServerArgs;
use crate::error::Result;
use crate::files::{self, Existing};
use crate::finding::Verdict;
use crate::probe::{ProbeReading, Probes};
use crate::record::{self, IfExists, Recorder, RecorderContext, SessionState, Update};

#[derive(clap::Args)]
pub struct RecordArgs {
    /// The sessions, each by its id, the start of it, or its address
    #[arg(value_name = "SESSION", required_unless_present_any = ["all", "follow"], conflicts_with = "every")]
    sessions: Vec<String>,
    /// The bundle to write, or a folder to write SESSION.jsonl into [default: the current folder]
    ///
    /// A new name with no extension is a folder.
    #[arg(short, long, value_name = "FILE|DIR")]
    output: Option<PathBuf>,
    /// Add what is new to bundles that are already there, keeping their probes and signed decisions
    #[arg(long)]
    extend: bool,
    /// When extending, also compare the events of finished turns with the server's
    #[arg(long)]
    recheck: bool,
    /// Replace bundles that are already there
    #[arg(long, conflicts_with_all = ["extend", "recheck", "every"])]
    force: bool,
    #[command(flatten)]
    recorder: RecorderArgs,
    #[command(flatten)]
    folder: folder::FolderArgs,
}

impl RecordArgs {
    pub fn run(self) -> Result<Verdict> {
        let context = self.recorder.load()?;
        if let (Some(output), true) = (&self.output, self.sessions.is_empty()) {
            return self.folder.run(&context, output, self.recheck);
        }
        context.inbox.read_all()?;
        let recorder = context.recorder();
        let mut verdict = Verdict::Pass;
        for session in &self.sessions {
            // One session that cannot be read should not cost the others.
            let session = record::lookup::resolve(&context.server, session);
            if let Err(error) = session.and_then(|session| self.record(&recorder, &context.probes, &session)) {
                console::error(&error);
                verdict = Verdict::Error;
            }
        }
        Ok(verdict)
    }

    fn record(&self, recorder: &Recorder<'_>, probes: &Probes, session: &str) -> Result<()> {
        let path = record::bundle_path(self.output.as_deref(), self.sessions.len() > 1, session)?;
        let earlier = match (self.recheck, self.extend) {
            (true, _) => IfExists::Recheck,
            (_, true) => IfExists::Extend,
            _ if !self.force && path.is_file() => {
                return Err(crate::Error::new(format_args!("{} already exists", path.display()))
                    .hint("pass --extend to add what is new, or --force to replace it"));
            }
            _ => IfExists::Ignore(Existing::from_force(self.force)),
        };
        let bar = console::progress(format_args!("Recording {session}"), "{pos}/{len} turns");
        let mut readings = Ok(Vec::new());
        let mut own_entries = |state: &SessionState<'_>| {
            readings = state.probe(probes);
            readings.iter().flatten().map(ProbeReading::draft).collect()
        };
        let recorded =
            recorder.update(Update { session, path: &path, earlier }, &mut own_entries, &mut |done, total| {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
            })?;
        drop(bar);
        match &recorded {
            Some(recorded) => {
                remarks(recorded).for_each(console::tell);
                console::tell(format_args!("Recorded {} of session {session}.", extent(recorded)));
            }
            None => console::tell(format_args!("Session {session} has nothing new.")),
        }
        print_place(&path)?;
        // The session is worth keeping even without them.
        readings.map(drop)
    }
}

// What it takes to write or extend a bundle.
#[derive(clap::Args)]
pub struct RecorderArgs {
    #[command(flatten)]
    pub key: KeyArgs,
    /// Also extend bundles that were sealed by a key in this file [default: only those of --key]
    #[arg(long, value_name = "FILE")]
    trust: Option<PathBuf>,
    /// Take in the decisions that approvers signed, from this file or folder; may be repeated
    #[arg(long, value_name = "PATH")]
    pub decisions: Vec<PathBuf>,
    #[command(flatten)]
    probes: ProbeArgs,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl RecorderArgs {
    pub fn load(&self) -> Result<RecorderContext> {
        let (server, probes, key) = (self.server.connect()?, self.probes.load()?, self.key.load()?);
        let trust = record::trust_with_own(&key, self.trust.as_deref())?;
        Ok(RecorderContext { server, key, trust, probes, inbox: record::Inbox::at(&self.decisions)? })
    }
}

/// Prints where the bundle that was written to `path` is.
pub fn print_place(path: &Path) -> Result<()> {
    let Some(waiting) = record::waiting_place(path) else { return console::print_line(path.display()) };
    console::tell(format_args!(
        "{} is signed by another key. The bundle joins it when its recorder runs with this key in --trust.",
        files::folder_of(path).display()
    ));
    console::print_line(waiting.display())
}
