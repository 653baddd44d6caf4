//! What `verify-receipt` makes of a path. As for Need-to-Know's own verifier, whatever is no other kind of
//! evidence is a Need-to-Know bundle.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{verify_paths, verify_stream};
use crate::json::{Doc, Problem};
use crate::receipts::{DAMAGED, NEED_TO_KNOW};
use crate::verify::{EvidenceKind, Outcome, Terms};
use crate::{bundle, evidence, files, limits};

pub enum DropIn {
    NotJson,
    NeedToKnow(Box<Outcome>),
    Other(Vec<Outcome>),
}

impl DropIn {
    /// `-` is standard input.
    pub fn verify(terms: &Terms, path: &Path) -> io::Result<Self> {
        let (name, mut piped) = (path.to_string_lossy(), None);
        let mut outcomes = if name == "-" {
            vec![verify_pipe(terms, &name, io::stdin(), piped.insert(Vec::new()))?]
        } else if path.is_file() || path.is_dir() {
            verify_paths(terms, &[path.to_owned()])
        } else {
            vec![verify_pipe(terms, &name, File::open(path)?, piped.insert(Vec::new()))?]
        };
        let is_one_file = outcomes.len() == 1 && !path.is_dir();
        let is_theirs = |outcome: &mut Outcome| matches!(outcome.kind, None | Some(EvidenceKind::NeedToKnow));
        let Some(outcome) = outcomes.pop_if(|outcome| is_one_file && is_theirs(outcome)) else {
            return Ok(Self::Other(outcomes));
        };
        if outcome.kind.is_some() && !outcome.judgement.findings().iter().any(|finding| finding.code == &DAMAGED) {
            return Ok(Self::NeedToKnow(Box::new(outcome)));
        }
        let bytes = match piped {
            Some(bytes) => files::read_limited(bytes.as_slice(), limits::FILE_BYTES)?,
            None => files::read_limited(File::open(path)?, limits::FILE_BYTES)?,
        };
        let mut outcome = match Doc::parse(evidence::text_of(&bytes)?) {
            Ok(doc) => NEED_TO_KNOW.verify(terms, &name, None, None, doc.root()),
            Err(error) if error.problem == Problem::Grammar => return Ok(Self::NotJson),
            Err(error) => NEED_TO_KNOW.damaged(&name, error),
        };
        terms.accept(&mut outcome);
        Ok(Self::NeedToKnow(Box::new(outcome)))
    }
}

/// A pipe can be read only once, so this leaves in `kept` as much as a receipt could hold.
fn verify_pipe(terms: &Terms, name: &str, mut pipe: impl Read + Send, kept: &mut Vec<u8>) -> io::Result<Outcome> {
    pipe.by_ref().take(64).read_to_end(kept)?;
    if !bundle::recognise(kept) {
        pipe.by_ref().take(limits::FILE_BYTES as u64).read_to_end(kept)?;
    }
    Ok(verify_stream(terms, name, kept.as_slice().chain(pipe)))
}
