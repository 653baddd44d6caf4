//! Retention: taking old sessions out of a record, and stating where it now starts.

use std::path::Path;

use jiff::Timestamp;

use super::{FolderChange, RecordFolder, WriterRole, is_recorders};
use crate::error::{Error, Result};
use crate::trust::{SigningKey, Trust};

/// Takes the sessions that were last active before `starts` out of the record, and gives their ids.
pub fn prune(path: &Path, starts: Timestamp, is_trial: bool, key: &SigningKey, trust: &Trust) -> Result<Vec<String>> {
    if starts > Timestamp::now() {
        return Err(
            Error::new(format_args!("{starts:.0} is in the future")).hint("give a date or a time ago, such as 400d")
        );
    }
    let no_statement = || {
        Error::new(format_args!("{} is not a recorder's folder with a statement of scope", path.display()))
            .hint("run `proofmark record --all` on it first")
    };
    if !is_recorders(path) {
        return Err(no_statement());
    }
    let mut folder = RecordFolder::read(path, None, trust)?;
    folder.scope().ok_or_else(no_statement)?;
    let change = FolderChange { starts: Some(starts), ..FolderChange::default() };
    if is_trial {
        return Ok(folder.sealed.with(&change, &[], false).1);
    }
    folder.commit(&change, WriterRole::Guest, key, trust)?.ok_or_else(|| {
        Error::new(format_args!("{} is not signed by this key", path.display())).hint("give the recorder's with --key")
    })
}
