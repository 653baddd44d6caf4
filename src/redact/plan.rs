//! Choosing what to copy where.
//!
//! The copy of a folder gets a list of its own, so it must not verify where the folder would not.
//! A folder is therefore refused whole if it fails its list, or holds evidence that the copy would lack.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::checks::origin::Anchor;
use crate::error::{Error, Result};
use crate::files;
use crate::finding::Check;
use crate::phrases::listed;
use crate::sets::{self, ReadLock};
use crate::trust::Trust;
use crate::verify::scope::SignedScope;
use crate::verify::{Outcome, Terms};

#[derive(Default)]
pub struct RedactPlan {
    /// Each file to write, with the bundle that it is a copy of.
    pub copies: BTreeMap<PathBuf, PathBuf>,
    /// Files in the folders that are no evidence.
    pub left_out: Vec<PathBuf>,
    /// Each statement of scope to write, with its bytes, which hold no content.
    pub statements: BTreeMap<PathBuf, Vec<u8>>,
    /// The folders that were copied whole, whose earlier time stamps date the copies too.
    pub folders: Vec<PathBuf>,
    /// The copies must be of one moment, so no recorder changes the folders while these live.
    pub locks: Vec<ReadLock>,
}

impl RedactPlan {
    /// Makes the folders that the copies go into, unless it refuses.
    pub fn new(paths: &[PathBuf], output: &Path) -> Result<Self> {
        let mut plan = Self { locks: ReadLock::on_all(paths), ..Self::default() };
        let names_folder = output.is_dir() || output.to_string_lossy().ends_with(std::path::is_separator);
        if let ([only], false) = (paths, names_folder)
            && !only.is_dir()
        {
            plan.copies.insert(output.to_owned(), only.clone());
            return Ok(plan);
        }
        for path in paths {
            if path.is_dir() {
                plan.add_folder(path, output)?;
                plan.folders.push(path.clone());
            } else {
                plan.add(path.clone(), output.join(path.file_name().unwrap_or_default()))?;
            }
        }
        plan.refuse_leftovers()?;
        for folder in plan.copies.keys().chain(plan.statements.keys()).filter_map(|to| to.parent()) {
            files::make_folder(folder)?;
        }
        Ok(plan)
    }

    /// A session that was pruned from a record would stay in its published copy, and be sealed again.
    fn refuse_leftovers(&self) -> Result<()> {
        for to in self.statements.keys().filter(|to| to.is_file()) {
            let Some(Ok(earlier)) = sets::scope::read(to)?.map(|bytes| SignedScope::open(&bytes)) else { continue };
            let bundles = earlier.scope.sessions.keys().map(|session| to.with_file_name(files::bundle_name(session)));
            let left: Vec<_> = bundles.filter(|path| !self.copies.contains_key(path) && path.is_file()).collect();
            if !left.is_empty() {
                let names = listed(left.iter().map(|path| path.display()));
                let message =
                    format!("nothing was copied: the copy would keep sessions that the record lacks ({names})");
                return Err(Error::new(message).hint("give -o a new folder"));
            }
        }
        Ok(())
    }

    fn add(&mut self, from: PathBuf, to: PathBuf) -> Result<()> {
        if let Some(rival) = self.copies.insert(to.clone(), from.clone()).filter(|rival| *rival != from) {
            let [rival, from, to] = [&rival, &from, &to].map(|path| path.display());
            return Err(Error::new(format_args!("{rival} and {from} would both be written to {to}"))
                .hint("name the folder above them, so that each keeps its subfolder"));
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, output: &Path) -> Result<()> {
        // Earlier copies, in an output folder inside this one, are not copied again.
        let inside = output.canonicalize().ok().zip(folder.canonicalize().ok());
        let inside = inside.as_ref().and_then(|(output, folder)| output.strip_prefix(folder).ok());
        let is_copy = |name: &Path| inside.is_some_and(|inside| inside != Path::new("") && name.starts_with(inside));
        let contents: Vec<_> = sets::contents(folder)?.into_iter().filter(|(name, _)| !is_copy(name)).collect();

        let inner_lists = contents.iter().map(|(name, _)| folder.join(name)).filter(|path| sets::is_inner_list(path));
        let others: BTreeSet<_> =
            contents.iter().filter(|(_, is_bundle)| !is_bundle).map(|(name, _)| folder.join(name)).collect();
        for set in inner_lists.chain([folder.to_owned()]) {
            refuse_laundering(set, &others)?;
        }
        if others.len() == contents.len() {
            return Err(Error::new(format_args!("{} holds no bundle", folder.display())));
        }
        for (name, _) in contents.iter().filter(|(_, is_bundle)| !is_bundle) {
            let (from, to) = (folder.join(name), output.join(name));
            match sets::scope::read(&from)? {
                Some(_) if self.statements.contains_key(&to) => return Err(both_written(&from, &to)),
                Some(bytes) => drop(self.statements.insert(to, bytes)),
                None => self.left_out.push(from),
            }
        }
        let mut bundles = contents.into_iter().filter(|(_, is_bundle)| *is_bundle);
        bundles.try_for_each(|(name, _)| self.add(folder.join(&name), output.join(name)))
    }
}

fn both_written(from: &Path, to: &Path) -> Error {
    Error::new(format_args!("{} and another statement would both be written to {}", from.display(), to.display()))
        .hint("name the folder above them, so that each keeps its subfolder")
}

/// Whether this is a folder with a list, and its files are the ones listed.
pub fn meets_own_list(folder: &Path) -> bool {
    folder.join(sets::LIST).is_file()
        && verified(folder.to_owned()).iter().filter(|outcome| sets::is_set(outcome)).all(|set| fault_of(set).is_none())
}

/// Who signed the set does not matter here.
fn verified(set: PathBuf) -> Vec<Outcome> {
    sets::verify_paths(&Terms::new(Anchor::Waived(Trust::default())), &[set])
}

/// `others` are the files that will not be copied.
fn refuse_laundering(set: PathBuf, others: &BTreeSet<PathBuf>) -> Result<()> {
    let outcomes = verified(set);
    let is_dropped = |outcome: &&Outcome| others.contains(Path::new(&outcome.path)) && !sets::is_set(outcome);
    if let Some(fault) = outcomes.iter().filter(|outcome| !is_dropped(outcome)).find_map(fault_of) {
        let mend = "restore the folder; to publish only some of its bundles, name those in its place";
        return Err(Error::new(format_args!("nothing was copied: {fault}")).hint(mend));
    }
    let mut findings = outcomes.iter().flat_map(|outcome| outcome.judgement.findings());
    if let Some(unreadable) = findings.find(|finding| finding.code == &sets::UNREADABLE) {
        return Err(Error::new(format_args!("nothing was copied: {}", unreadable.message))
            .hint("put the evidence itself in its place, or name the bundles in place of the folder"));
    }
    let dropped: Vec<_> = outcomes.iter().filter(is_dropped).map(|outcome| &outcome.path).collect();
    if let Some(first) = dropped.first() {
        let message =
            format!("nothing was copied: the copy would lack evidence that is no bundle ({})", listed(&dropped));
        return Err(Error::new(message).hint(format_args!(
            "put a bundle in the place of a saved log with `proofmark import {first} -o FILE`; \
             or name the bundles in place of the folder, and copy the rest yourself"
        )));
    }
    Ok(())
}

/// Why the bytes of a set or a bundle are not the ones that were signed.
fn fault_of(outcome: &Outcome) -> Option<String> {
    let mut findings = outcome.judgement.findings().iter().filter(|finding| finding.code.check == Check::Integrity);
    let fault =
        findings.next().map(|finding| &finding.message).or(outcome.error.as_ref().map(|error| &error.message))?;
    Some(if sets::is_set(outcome) {
        format!("{} fails its own list: {fault}", outcome.path)
    } else {
        format!("{} is not intact: {fault}", outcome.path)
    })
}
