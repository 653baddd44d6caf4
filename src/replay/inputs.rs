//! Reading the bundles and the witness's log that a replay is planned from.

use std::path::{Path, PathBuf};

use super::plan::Plan;
use super::witnessed::LogFile;
use crate::bundle::witness;
use crate::error::{Error, Result};
use crate::files;
use crate::verify::Terms;

/// What the caller asked to have replayed.
pub struct ReplayInputs<'a> {
    /// A witness's folder, or a segment, may be among them.
    pub bundles: &'a [PathBuf],
    pub witness: Option<&'a PathBuf>,
    /// The connectors whose calls are left out.
    pub skip: &'a [String],
    /// A write in the log needs no approval.
    pub unapproved: bool,
}

impl ReplayInputs<'_> {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.bundles.iter().chain(self.witness)
    }

    /// All that planning reads.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.paths().flat_map(|path| segments_in(path).into_iter().chain([path.clone()]))
    }

    /// Verifies each, and gives a plan with at least one call. The warnings say why it may have none.
    pub fn plan(&self, terms: &Terms, warn: impl Fn(&String)) -> Result<Plan> {
        let plan = self.read(terms)?;
        plan.warnings().for_each(warn);
        if let Some(unknown) = self.skip.iter().find(|connector| !plan.has_seen(connector)) {
            return Err(Error::new(format_args!("--skip names {unknown}, and no call went to such a connector")));
        }
        if plan.calls().is_empty() {
            return Err(
                Error::new("there is no MCP call that may be sent").hint("`proofmark show` lists what a bundle holds")
            );
        }
        Ok(plan)
    }

    fn read(&self, terms: &Terms) -> Result<Plan> {
        let (mut plan, mut log) = (Plan::under(&terms.policy), Vec::new());
        for path in self.paths() {
            let segments = segments_in(path);
            if segments.is_empty() {
                if self.witness == Some(path) {
                    return Err(Error::new(format_args!("{} is not a witness's folder", path.display())));
                }
                plan.add(terms, &path.to_string_lossy(), files::open(path)?, self.skip)?;
            }
            for segment in &segments {
                log.push(LogFile::read(terms, &segment.to_string_lossy(), files::open(segment)?)?);
            }
        }
        if !log.is_empty() {
            plan.follow_log(terms, log, self.skip, self.unapproved)?;
        } else if self.unapproved {
            return Err(Error::new("--unapproved is only for a witness's log").hint("give its folder with --witness"));
        }
        Ok(plan)
    }
}

/// The segments of a witness's log in a folder, or the one that `path` is.
fn segments_in(path: &Path) -> Vec<PathBuf> {
    let inside = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_segment = |path: &PathBuf| path.file_name().and_then(|name| witness::number_in(name.to_str()?)).is_some();
    inside.chain([path.to_owned()]).filter(is_segment).collect()
}
