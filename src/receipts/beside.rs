//! The files that a receipt names. They are looked for in its own folder and never outside it.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files;

/// Empty for standard input, which has nothing beside it.
pub struct Beside(Option<PathBuf>);

impl Beside {
    pub fn new(folder: Option<&Path>) -> Self {
        Self(folder.and_then(|folder| Path::new(".").join(folder).canonicalize().ok()))
    }

    /// The regular file of this name, unless `..` or a link leads out of the folder.
    pub fn path_of(&self, name: &str) -> Option<PathBuf> {
        let folder = self.0.as_ref()?;
        folder.join(name).canonicalize().ok().filter(|path| path.starts_with(folder) && path.is_file())
    }

    /// The file's exact bytes, if it is there.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.path_of(name).map(|path| files::read(&path)).transpose()
    }
}
