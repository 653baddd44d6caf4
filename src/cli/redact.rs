//! `proofmark redact`.

use std::path::PathBuf;

use rayon::prelude::*;

use super::console;
use crate::bundle::Class;
use crate::error::{Error, Result};
use crate::files::{Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::phrases::counted;
use crate::policy::Policy;
use crate::redact::{KeptParts, RedactPlan, Redaction, meets_own_list};
use crate::sets;

#[derive(clap::Args)]
pub struct RedactArgs {
    /// Bundles, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The copy to write, or the folder to write the copies into
    #[arg(short, long, value_name = "FILE|DIR")]
    output: PathBuf,
    /// Leave these kinds of content in the clear
    #[arg(long, value_name = "KIND,...", value_enum, value_delimiter = ',', ignore_case = true)]
    keep: Vec<Class>,
    /// Leave in the clear what the rules in this policy file read of the calls that they cover
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Copy a bundle even if the model wrote text of its own where a tool's name belongs
    #[arg(long)]
    allow_prose: bool,
    /// Replace files that are already there
    #[arg(long)]
    force: bool,
}

impl RedactArgs {
    pub fn run(self) -> Result<Verdict> {
        let policy = self.policy.as_deref().map(Policy::load).transpose()?;
        let redaction = Redaction {
            classes: &self.keep,
            policy: policy.as_ref(),
            allow_prose: self.allow_prose,
            existing: Existing::from_force(self.force),
        };
        let RedactPlan { copies, left_out, statements, folders, locks: _locks } =
            RedactPlan::new(&self.paths, &self.output)?;
        for path in left_out {
            console::tell(format_args!("Left out {}: it is not a bundle.", path.display()));
        }
        let was_sealed = self.force && meets_own_list(&self.output);
        let bar = console::progress("Redacting", "{pos}/{len} bundles");
        bar.set_length(copies.len() as u64);
        let results: Vec<_> =
            copies.par_iter().map(|(to, from)| redaction.copy(from, to).inspect(|_| bar.inc(1))).collect();
        drop(bar);

        for (to, bytes) in &statements {
            NewFile::save(to, bytes, redaction.existing, Readers::Anyone)?;
        }
        folders.iter().try_for_each(|folder| sets::stamps::copy_earlier(folder, &self.output))?;
        let (mut total, mut in_the_way) = (KeptParts::default(), Vec::new());
        for (to, result) in copies.keys().zip(results) {
            match result {
                Ok(kept) => {
                    total.add(kept);
                    console::print_line(to.display())?;
                }
                Err(_) if !self.force && to.is_file() => in_the_way.push(to.display()),
                // One bundle that cannot be copied should not cost the others.
                Err(error) => console::error(&error),
            }
        }
        if let [first, others @ ..] = in_the_way.as_slice() {
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(", with {}", counted(others.len(), "other file"))
            };
            let error = Error::new(format_args!("{first} already exists{more}"));
            console::error(&error.hint("choose another -o, or pass --force to replace what is there"));
        }
        if total.bundles() == 0 {
            return Ok(Verdict::Error);
        }
        total.lines().into_iter().for_each(console::tell);
        if policy.is_some_and(|policy| !policy.leaks.is_empty()) {
            console::tell("Nothing was kept for [[leaks]] rules, so check those on the originals.");
        }
        if total.bundles() < copies.len() {
            let missing = counted(copies.len() - total.bundles(), "bundle");
            console::tell(format_args!("The copies are not the whole record: {missing} could not be copied."));
            return Ok(Verdict::Error);
        }
        // Otherwise `seal` would take the new copies for tampering.
        if was_sealed && !meets_own_list(&self.output) {
            sets::unseal(&self.output)?;
            console::tell(format_args!("Removed the outdated list of {}: seal it again.", self.output.display()));
        }
        Ok(Verdict::Pass)
    }
}
