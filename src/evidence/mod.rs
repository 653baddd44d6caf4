//! Telling what a file is, and verifying it as that.

use std::io::Read;
use std::path::Path;

use crate::bundle;
use crate::checks::origin::Signer;
use crate::error::{Context, Error};
use crate::verify::{self, Outcome, Terms};

/// Where some evidence came from.
#[derive(Debug, Clone, Copy)]
pub struct Source<'a> {
    /// What to call it in the report.
    pub name: &'a str,
    /// `None` for standard input. Some formats name files that lie beside them.
    pub path: Option<&'a Path>,
    /// The trusted signer of a `SHA256SUMS` that lists these very bytes.
    pub listed_by: Option<&'a Signer>,
}

/// Verifies one file. `Err` says why it is no kind of evidence at all.
pub fn verify(terms: &Terms, source: Source<'_>, mut bytes: impl Read + Send) -> Result<Outcome, Error> {
    let mut start = Vec::new();
    if let Err(error) = bytes.by_ref().take(64).read_to_end(&mut start).context("cannot read it") {
        return Ok(Outcome::unjudged(source.name, error));
    }
    if bundle::recognise(&start) {
        return Ok(verify::examine(terms, source.name, start.as_slice().chain(bytes), source.listed_by, None, |_| {
            Ok(())
        })
        .outcome);
    }
    Err(Error::new(if start.is_empty() { "it is empty" } else { "it is not a bundle" }))
}

/// The file that stands for `folder`, if that is a run directory. Verifying it verifies the rest,
/// which it binds by their hashes.
pub fn index_of(folder: &Path) -> Option<std::path::PathBuf> {
    Some(folder.join("judgment_run_artifact.json")).filter(|index| index.is_file())
}
