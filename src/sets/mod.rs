//! Folders of evidence under one signed `SHA256SUMS`.

mod codes;
mod drop_in;
mod file;
mod folder;
mod guard;
mod list;
mod list_name;
mod matching;
mod nearby;
mod own_list;
mod period;
pub(crate) mod scope;
mod seal;
mod signed;
mod snapshot;
pub(crate) mod stamps;
mod verify;
mod witness;

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(crate) use codes::{NOTHING_SELECTED, UNREADABLE};
pub use drop_in::DropIn;
pub use folder::{contents, is_bundle};
pub use guard::{FileLeak, LeakRemedy};
pub use list::List;
pub(crate) use list_name::is_inner_list;
use nearby::{Nearby, NearbyListing};
pub use own_list::unseal;
use rayon::prelude::*;
pub use seal::{Audience, OldList, Sealing, seal};
pub use signed::{NewList, SignedList};
pub use snapshot::{COMMIT, PRIVATE, READERS_LOCK, ReadLock};

use crate::error::Result;
use crate::evidence::{self, EvidenceSource};
use crate::files;
use crate::finding::{Code, Verdict};
use crate::verify::{EvidenceKind, Outcome, Terms};

/// The list of a set's files.
pub const LIST: &str = "SHA256SUMS";

/// The SSHSIG over the list, in the namespace `file`.
pub const SIGNATURE: &str = "SHA256SUMS.sig";

/// The lock of a recorder that is writing into the folder. It is no part of the set.
pub const LOCK: &str = ".proofmark.lock";

/// Whether this is the outcome of a folder as a whole, and not of a piece of evidence.
pub fn is_set(outcome: &Outcome) -> bool {
    outcome.kind == Some(EvidenceKind::Set)
}

/// Verifies each path: a file, a folder, or `-` for standard input. A folder gives an outcome for
/// each piece of evidence in it, and then one of its own ([`is_set`]).
pub fn verify_paths(terms: &Terms, paths: &[PathBuf]) -> Vec<Outcome> {
    let _locks = ReadLock::on_all(paths.iter().chain(&terms.previous));
    let dated = stamps::dated(terms, paths.iter().chain(&terms.previous));
    let terms = dated.as_ref().unwrap_or(terms);
    let names_each_file = terms.digests;
    // Evidence with no chain is known by its digest in an earlier copy.
    let hashing = terms.previous.is_some().then(|| Terms { digests: true, ..terms.clone() });
    let terms = hashing.as_ref().unwrap_or(terms);
    let mut nearby = Nearby::default();
    let targets: Vec<_> = paths.iter().map(|path| VerifyTarget::of(terms, path, &mut nearby)).collect();
    let with_logs = with_logs_for_input(terms, &targets);
    let terms = &*with_logs;
    let (mut outcomes, segments) = period::together(terms, paths, |terms| match targets.as_slice() {
        // One file should not pay for a thread pool.
        [only] => only.verify(terms),
        _ => targets.par_iter().flat_map_iter(|target| target.verify(terms)).collect(),
    });
    scope::hold_to_previous(terms, &mut outcomes, |terms, path| verify::folder(terms, path, None));
    // Unless an attestation is to name each file, the log's own outcome speaks for the segments that pass.
    outcomes
        .retain(|outcome| names_each_file || outcome.verdict() != Verdict::Pass || !segments.contains(&outcome.path));
    let is_redacted = outcomes.iter().any(|outcome| outcome.judgement.is_redacted());
    for outcome in &mut outcomes {
        outcome.judgement.rests_on_redacted(is_redacted && is_set(outcome));
        terms.accept(outcome);
    }
    outcomes
}

/// Standard input is judged once, so the witness's logs among the other evidence must be found before it is.
fn with_logs_for_input<'t>(terms: &'t Terms, targets: &[VerifyTarget<'_>]) -> Cow<'t, Terms> {
    let is_input = |target: &&VerifyTarget<'_>| matches!(target, VerifyTarget::Input(_));
    if targets.len() < 2 || !targets.iter().any(|target| is_input(&target)) {
        return Cow::Borrowed(terms);
    }
    let offline = Terms { live: None, ..terms.clone() };
    let others = targets.iter().filter(|target| target.can_be_read_twice());
    let outcomes: Vec<_> = others.flat_map(|target| target.verify(&offline)).collect();
    witness::with_segments(terms, &witness::unnamed_segments(terms, &outcomes))
}

enum VerifyTarget<'a> {
    /// It can be read only once, so it is judged alone.
    Input(OnceLock<Box<Outcome>>),
    /// With the name of its list, if the caller named that.
    Folder(&'a Path, Option<&'a str>),
    File(PathBuf, NearbyListing),
}

impl<'a> VerifyTarget<'a> {
    fn of(terms: &Terms, path: &'a Path, nearby: &mut Nearby) -> Self {
        let mut file = |path: PathBuf| {
            let listing = nearby.listing(terms, &path);
            Self::File(path, listing)
        };
        if path.as_os_str() == "-" {
            Self::Input(OnceLock::new())
        } else if path.is_dir() {
            run_index(path).map_or(Self::Folder(path, None), file)
        } else if let Some(list) = list_name::of_argument(path) {
            Self::Folder(files::folder_of(path), Some(list))
        } else {
            file(path.to_owned())
        }
    }

    fn can_be_read_twice(&self) -> bool {
        match self {
            Self::Input(_) => false,
            Self::Folder(..) => true,
            Self::File(path, _) => path.is_file(),
        }
    }

    fn verify(&self, terms: &Terms) -> Vec<Outcome> {
        match self {
            Self::Folder(path, list) => verify::folder(terms, path, *list),
            Self::Input(judged) => {
                let outcome = judged.get_or_init(|| Box::new(verify_stream(terms, "-", std::io::stdin())));
                vec![Outcome { summary: None, ..Outcome::clone(outcome) }]
            }
            Self::File(path, listing) => {
                let mut outcome = verify_file(terms, path, listing)
                    .unwrap_or_else(|error| Outcome::unjudged(&path.to_string_lossy(), error));
                scope::require_folder(terms, &mut outcome);
                stamps::judge_file(terms, &mut outcome);
                vec![outcome]
            }
        }
    }
}

/// Verifies evidence that is in no folder, and so in no set.
pub fn verify_stream(terms: &Terms, name: &str, bytes: impl Read + Send) -> Outcome {
    let mut outcome = unlisted(terms, EvidenceSource { name, path: None, listed_by: None }, bytes)
        .unwrap_or_else(|error| Outcome::unjudged(name, error));
    scope::require_folder(terms, &mut outcome);
    stamps::judge_file(terms, &mut outcome);
    witness::require_file(terms, &mut outcome);
    terms.accept(&mut outcome);
    outcome
}

/// The file that stands for a run directory. A folder that is sealed, or holds a bundle, is more than that.
fn run_index(folder: &Path) -> Option<PathBuf> {
    let index = evidence::index_of(folder).filter(|index| !index.is_symlink())?;
    let is_sealed = folder.join(SIGNATURE).symlink_metadata().is_ok() || list_name::find(folder) != Ok(None);
    (!is_sealed && contents(folder).ok()?.iter().all(|(_, is_bundle)| !is_bundle)).then_some(index)
}

fn verify_file(terms: &Terms, path: &Path, listing: &NearbyListing) -> Result<Outcome> {
    let source = EvidenceSource { name: &path.to_string_lossy(), path: Some(path), listed_by: None };
    if let NearbyListing::Trusted(signer, list, digest) = listing {
        let line = file::ListLine { list, digest: *digest };
        let judged =
            file::listed(terms, EvidenceSource { listed_by: Some(signer), ..source }, line, || files::open(path))?;
        return judged.outcome.or_else(|not_evidence| {
            let mut outcome = Outcome::unjudged(source.name, not_evidence.into());
            judged.altered.into_iter().for_each(|finding| outcome.judgement.add(finding));
            Ok(outcome)
        });
    }
    let mut outcome = unlisted(terms, source, files::open(path)?)?;
    if let (NearbyListing::Unusable(why), None) = (listing, &outcome.origin) {
        outcome.judgement.note(why);
    }
    Ok(outcome)
}

fn unlisted(terms: &Terms, source: EvidenceSource<'_>, bytes: impl Read + Send) -> Result<Outcome> {
    Ok(file::unlisted(terms, source, bytes)??)
}

/// Every code that a set can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    codes::ALL.iter().chain(crate::verify::scope::codes::ALL).copied()
}
