//! What a path given to `show` turns out to be, and where its page may go.

use std::path::Path;

use super::{Lines, Shown};
use crate::error::{Error, Result};
use crate::finding::Verdict;
use crate::report::{Report, Selection};
use crate::verify::Terms;
use crate::{files, sets};

pub enum Subject {
    One(Box<Shown>),
    Set(Report),
    /// One session, which the filter does not select, or whose witness's log does not pass.
    LeftOut(Report),
}

impl Subject {
    /// Verifies what is at `path`. `-` is standard input.
    pub fn read(terms: &Terms, selection: &Selection, path: &Path, lines: Option<&mut Lines>) -> Result<Self> {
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
            let mut outcomes = sets::verify_paths(terms, &[path.to_owned()]);
            // A witness's log has an outcome of its own. One that does not pass is shown in place of a timeline.
            if terms.witness.is_some() && path.is_file() && !path.ends_with(sets::LIST) {
                outcomes.retain(|outcome| outcome.path == name || outcome.verdict() != Verdict::Pass);
                if outcomes.len() > 1 {
                    return Ok(Self::LeftOut(report(outcomes)));
                }
            }
            match <[_; 1]>::try_from(outcomes) {
                Ok([only]) if !sets::is_set(&only) => Shown::from_outcome(only, lines)?,
                Ok(set) => return Ok(Self::Set(report(set.into()))),
                Err(set) => return Ok(Self::Set(report(set))),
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
