//! Folders of evidence under one signed `SHA256SUMS`.

use std::path::{Path, PathBuf};

use crate::evidence::{self, Source};
use crate::files;
use crate::finding::Code;
use crate::verify::{Outcome, Terms};

/// Verifies each path: a file, a folder, or `-` for standard input.
pub fn verify_paths(terms: &Terms, paths: &[PathBuf]) -> Vec<Outcome> {
    paths.iter().map(|path| verify_file(terms, path)).collect()
}

fn verify_file(terms: &Terms, path: &Path) -> Outcome {
    let name = path.display().to_string();
    let source = Source { name: &name, path: None, listed_by: None };
    let outcome = if name == "-" {
        evidence::verify(terms, source, std::io::stdin())
    } else {
        files::open(path).and_then(|file| evidence::verify(terms, Source { path: Some(path), ..source }, file))
    };
    outcome.unwrap_or_else(|error| Outcome::unjudged(&name, error))
}

/// Every code that a set can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    std::iter::empty()
}
