//! What a path given to `show` turns out to be, and where its page may go.

use std::path::Path;

use super::{JsonLines, Shown};
use crate::error::{Error, Result};
use crate::finding::Verdict;
use crate::report::{Report, Selection};
use crate::verify::{Outcome, Terms};
use crate::{files, sets};

pub enum Subject {
    One(Box<Shown>),
    Set(Report),
    /// One session, which the filter does not select, or whose witness's log does not pass.
    LeftOut(Report),
}

impl Subject {
    /// Verifies what is at `path`. `-` is standard input.
    pub fn read(terms: &Terms, selection: &Selection, path: &Path, lines: Option<&mut JsonLines>) -> Result<Self> {
        let report = |results| Report::new(terms, results).narrowed(terms, selection.clone());
        let name = path.to_string_lossy();
        let is_stream = name == "-" || !(path.is_file() || path.is_dir());
        let shown = if is_stream {
            let bytes: Box<dyn std::io::Read + Send> =
                if name == "-" { Box::new(std::io::stdin()) } else { Box::new(files::open(path)?) };
            if terms.tsa.is_some() || terms.previous.is_some() {
                return Err(Error::new("--tsa and --previous need evidence that is in a folder")
                    .hint("name the file or the folder, and not a stream"));
            }
            Shown::from_stream(terms, &name, bytes, lines)?
        } else {
            let mut outcomes = outcomes_of(terms, path);
            match only_file(&outcomes) {
                Some(_) => Shown::from_outcome(terms, outcomes.remove(0), lines)?,
                None if is_file_with_witness(terms, path, &outcomes) => return Ok(Self::LeftOut(report(outcomes))),
                None => return Ok(Self::Set(report(outcomes))),
            }
        };
        if let Some(error) = shown.outcome.error.as_ref().filter(|_| shown.outcome.judgement.checks().is_empty()) {
            return Err(error.clone().within(name));
        }
        let narrowed = (!selection.is_everything()).then(|| report(vec![shown.outcome.clone()]));
        let left_out = narrowed.filter(|narrowed| narrowed.results.iter().any(sets::is_set));
        Ok(left_out.map_or_else(|| Self::One(Box::new(shown)), Self::LeftOut))
    }
}

/// Verifies the file or folder that a page is to be about.
pub fn report_on(terms: &Terms, path: &Path) -> Report {
    Report::new(terms, outcomes_of(terms, path))
}

/// A witness's log has outcomes of its own. Beside one file, they are worth showing only if they do not pass.
fn outcomes_of(terms: &Terms, path: &Path) -> Vec<Outcome> {
    let mut outcomes = sets::verify_paths(terms, &[path.to_owned()]);
    if is_file_with_witness(terms, path, &outcomes) {
        outcomes.retain(|outcome| outcome.path == path.to_string_lossy() || outcome.verdict() != Verdict::Pass);
    }
    outcomes
}

/// A set's list is a file too, but its outcome goes by the name of its folder.
fn is_file_with_witness(terms: &Terms, path: &Path, outcomes: &[Outcome]) -> bool {
    terms.witness.is_some() && path.is_file() && outcomes.iter().any(|outcome| outcome.path == path.to_string_lossy())
}

/// The piece of evidence that gets a page of its own, if there is nothing else to show.
pub(super) fn only_file(outcomes: &[Outcome]) -> Option<&Outcome> {
    match outcomes {
        [only] if !sets::is_set(only) => Some(only),
        _ => None,
    }
}

/// Refuses a page that would replace the evidence, or be an unlisted file in its set.
pub fn spare_evidence(evidence: &Path, page: &Path) -> Result<()> {
    let Ok(evidence) = evidence.canonicalize() else { return Ok(()) };
    let Ok(folder) = files::folder_of(page).canonicalize() else { return Ok(()) };
    files::refuse_overwriting(page, [&evidence])?;
    let holds_evidence = |set: &&Path| {
        let Ok(inside) = evidence.strip_prefix(set) else { return false };
        let is_whole = inside.as_os_str().is_empty() || inside == Path::new(sets::LIST);
        files::read_text(&set.join(sets::LIST)).is_ok_and(|list| is_whole || list.contains(&*inside.to_string_lossy()))
    };
    match folder.ancestors().find(holds_evidence) {
        Some(set) => {
            Err(Error::new(format_args!("a page in the sealed folder {} would break its seal", set.display()))
                .hint("write the page outside that folder"))
        }
        None => Ok(()),
    }
}
