//! `proofmark redact`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use rayon::prelude::*;

use super::console;
use crate::bundle::Class;
use crate::bundle::redact::{Redacted, redact};
use crate::checks::Needs;
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::phrases::counted;
use crate::policy::Policy;
use crate::sets;

/// Copy bundles with their content withheld; the seals stay valid
///
/// What remains is enough to check approvals: the types, ids and times of events, the tools called, and the decisions. No key is needed.
#[derive(clap::Args)]
pub struct Args {
    /// Bundles, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The copy to write, or the folder to write the copies into
    #[arg(short, long, value_name = "FILE|DIR")]
    output: PathBuf,
    /// Leave these kinds of content in the clear
    #[arg(long, value_name = "KIND,...", value_enum, value_delimiter = ',', ignore_case = true)]
    keep: Vec<Class>,
    /// Leave in the clear exactly what the rules in this policy file read
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Replace files that are already there
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let policy = self.policy.as_deref().map(Policy::load).transpose()?;
        let copies: Vec<_> = self.plan()?.into_iter().collect();
        let bar = console::progress("Redacting", "{pos}/{len} bundles");
        bar.set_length(copies.len() as u64);
        let copy = |(to, from): &(PathBuf, PathBuf)| self.copy(from, to, policy.as_ref()).inspect(|_| bar.inc(1));
        let results: Vec<_> = copies.par_iter().map(copy).collect();
        drop(bar);

        let (mut total, mut written) = (Redacted::default(), 0);
        for ((to, _), result) in copies.iter().zip(results) {
            match result {
                Ok(redacted) => {
                    written += 1;
                    total.withheld += redacted.withheld;
                    redacted.kept.into_iter().for_each(|(class, count)| *total.kept.entry(class).or_default() += count);
                    console::print_line(to.display())?;
                }
                // One bundle that cannot be copied should not cost the others.
                Err(error) => console::error(&error),
            }
        }
        if written > 0 {
            let (withheld, bundles) = (counted(total.withheld, "part"), counted(written, "bundle"));
            console::tell(format_args!("Withheld {withheld} of {bundles}, and kept {}.", describe(&total.kept)));
        }
        Ok(if written == copies.len() { Verdict::Pass } else { Verdict::Error })
    }

    /// Each file to write, with the bundle that it is a copy of.
    fn plan(&self) -> Result<BTreeMap<PathBuf, PathBuf>> {
        let names_folder = self.output.is_dir() || self.output.to_string_lossy().ends_with(std::path::is_separator);
        if let ([only], false) = (self.paths.as_slice(), names_folder)
            && !only.is_dir()
        {
            return Ok([(self.output.clone(), only.clone())].into());
        }
        let mut plan = BTreeMap::new();
        for path in &self.paths {
            for (name, from) in self.bundles_at(path)? {
                let to = self.output.join(name);
                if let Some(rival) = plan.insert(to.clone(), from.clone()).filter(|rival| *rival != from) {
                    let [rival, from, to] = [&rival, &from, &to].map(|path| path.display());
                    return Err(Error::new(format_args!("{rival} and {from} would both be written to {to}"))
                        .hint("name the folder above them, so that each keeps its subfolder"));
                }
            }
        }
        for folder in plan.keys().filter_map(|to| to.parent()) {
            std::fs::create_dir_all(folder).context(format_args!("cannot make the folder {}", folder.display()))?;
        }
        Ok(plan)
    }

    /// Each bundle's name inside the output folder, and where it is now.
    fn bundles_at(&self, path: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
        if !path.is_dir() {
            return Ok(vec![(path.file_name().unwrap_or_default().into(), path.to_owned())]);
        }
        // Earlier copies, in an output folder inside this one, are not copied again.
        let output = self.output.canonicalize().ok().zip(path.canonicalize().ok());
        let output = output.as_ref().and_then(|(output, path)| output.strip_prefix(path).ok());
        let is_copy = |name: &Path| output.is_some_and(|output| output != Path::new("") && name.starts_with(output));
        let (bundles, others): (Vec<_>, Vec<_>) =
            sets::contents(path)?.into_iter().filter(|(name, _)| !is_copy(name)).partition(|(_, is_bundle)| *is_bundle);
        if bundles.is_empty() {
            return Err(Error::new(format_args!("{} holds no bundle", path.display())));
        }
        for (name, _) in others {
            console::tell(format_args!("Left out {}: it is not a bundle.", path.join(name).display()));
        }
        Ok(bundles.into_iter().map(|(name, _)| (name.clone(), path.join(name))).collect())
    }

    fn copy(&self, from: &Path, to: &Path, policy: Option<&Policy>) -> Result<Redacted> {
        if !sets::is_bundle(from)? {
            return Err(Error::new(format_args!("{} is not a bundle", from.display()))
                .hint("only bundles have parts to withhold; a saved log becomes one with `proofmark import`"));
        }
        files::refuse_overwriting(to, [from])?;
        let mut needs = policy.map(Needs::new);
        let mut copy = NewFile::create(to, Existing::from_force(self.force), Readers::Anyone)?;
        let redacted = redact(files::open(from)?, &mut copy, &self.keep, |entry| {
            needs.as_mut().map(|needs| needs.parts(entry)).unwrap_or_default()
        });
        let redacted = redacted.map_err(|error| error.within(from.display()))?;
        copy.commit()?;
        Ok(redacted)
    }
}

fn describe(kept: &BTreeMap<Class, usize>) -> String {
    let share = |class: &Class| Some(format!("{}: {}", class.to_possible_value()?.get_name(), kept.get(class)?));
    let shares: Vec<_> = Class::value_variants().iter().filter_map(share).collect();
    if shares.is_empty() {
        return "none".to_owned();
    }
    format!("{} in the clear ({})", kept.values().sum::<usize>(), shares.join(", "))
}
