//! `proofmark draft`.

use std::io::Write;
use std::path::PathBuf;

use super::console;
use crate::error::Result;
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::trail::{Builder, Keep};
use crate::{evidence, policy};

/// Draft a commented policy from a bundle, with its pins filled in
#[derive(clap::Args)]
pub struct Args {
    /// A bundle or a saved log of a session that went as it should
    bundle: PathBuf,
    /// Write the policy here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace a file that is already there
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let mut builder = Builder::new(Keep { calls: Some(Box::new(|_| true)), ..Keep::default() });
        let name = self.bundle.to_string_lossy();
        evidence::read_entries(&name, files::open(&self.bundle)?, |entry| builder.push(entry))
            .map_err(|error| error.within(&name))?;
        let text = policy::draft(&builder.finish());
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
