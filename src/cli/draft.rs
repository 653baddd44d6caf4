//! `proofmark draft`.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::console;
use crate::checks::accept::saved_agent;
use crate::error::{Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::trail::{Builder, Keep, Trail};
use crate::{evidence, policy, sets};

#[derive(clap::Args)]
pub struct DraftArgs {
    /// A bundle or a saved log of a session that went as it should, or a folder of such bundles
    #[arg(value_name = "BUNDLE|DIR")]
    bundle: PathBuf,
    /// Write the policy here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace a file that is already there
    #[arg(long)]
    force: bool,
}

impl DraftArgs {
    pub fn run(self) -> Result<Verdict> {
        let text = if self.bundle.is_dir() { draft_folder(&self.bundle)? } else { policy::draft(&read(&self.bundle)?) };
        match &self.output {
            Some(path) => {
                NewFile::save(path, text.as_bytes(), Existing::from_force(self.force), Readers::Anyone)?;
                console::tell(format_args!("Wrote {}. Read it, then pass it to verify with --policy.", path.display()));
            }
            None => console::print(|out| out.write_all(text.as_bytes()))?,
        }
        Ok(Verdict::Pass)
    }
}

fn read(path: &Path) -> Result<Trail> {
    let mut builder = Builder::new(Keep { calls: Some(Box::new(|_| true)), ..Keep::default() });
    let name = path.to_string_lossy();
    evidence::read_entries(&name, files::open(path)?, |entry| builder.push(entry))
        .map_err(|error| error.within(&name))?;
    Ok(builder.finish())
}

fn draft_folder(folder: &Path) -> Result<String> {
    let mut draft = policy::FleetDraft::default();
    for (name, is_bundle) in sets::contents(folder)? {
        let path = folder.join(name);
        // Any other file may be a saved log, or no evidence at all.
        let trail = if is_bundle { Some(read(&path)?) } else { path.is_file().then(|| read(&path).ok()).flatten() };
        trail.iter().for_each(|trail| draft.add(trail, saved_agent(trail)));
    }
    draft.finish().ok_or_else(|| {
        Error::new(format_args!("{} holds no session", folder.display())).hint("fill it with `proofmark record --all`")
    })
}
