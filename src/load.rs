//! Reading policies and trust files from disk, which the core does not.

use std::path::Path;

use crate::error::{Error, Result};
use crate::files;
use crate::policy::Policy;
use crate::trust::Trust;

impl Policy {
    /// Reads a policy file, and the files that it names beside it.
    pub fn load(path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let bytes = files::read(path)?;
        // A failed copy or export leaves an empty file, which would pass with every rule gone.
        if files::text_of(&bytes).is_ok_and(|text| text.trim().is_empty()) {
            return Err(
                Error::new(format_args!("{} is empty", path.display())).hint("to check no rules, leave out --policy")
            );
        }
        Self::parse_with(&bytes, |named| files::read(&folder.join(named))).map_err(|error| error.within(path.display()))
    }

    /// Reads the bytes of a policy file. Any file that it names is looked for in the working folder.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::parse_with(bytes, files::read)
    }
}

impl Trust {
    /// Reads a trust file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path)?).map_err(|error| error.within(path.display()))
    }
}
