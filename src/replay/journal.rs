//! Where a replay is written. Unlike a recording, it cannot be made again, so even a kill must not lose it.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::files::{Existing, NewFile, Readers};

/// A bundle that appears whole at `FILE`, and meanwhile grows line by line at `FILE.partial`.
pub struct ReplayJournal {
    bundle: NewFile,
    partial: PathBuf,
    /// Made at the first write, so that a replay that never starts leaves nothing behind.
    lines: Option<File>,
    existing: Existing,
}

impl ReplayJournal {
    pub fn create(path: &Path, existing: Existing) -> Result<Self> {
        let partial = path.with_added_extension("partial");
        if existing == Existing::Refuse && partial.symlink_metadata().is_ok() {
            return Err(Error::new(format_args!("{} is left from a replay that did not end", partial.display())).hint(
                "it lists the calls that were sent; move it away, or pass --force, once the server's state is put back",
            ));
        }
        Ok(Self { bundle: NewFile::create(path, existing, Readers::Owner)?, partial, lines: None, existing })
    }

    pub fn commit(self) -> Result<()> {
        let partial = self.partial.display();
        self.bundle.commit().map_err(|error| error.hint(format_args!("the replay is kept in {partial}")))?;
        std::fs::remove_file(&self.partial).context(format_args!("cannot remove {partial}"))
    }

    fn start(&self) -> io::Result<File> {
        if self.existing == Existing::Replace && self.partial.symlink_metadata().is_ok() {
            std::fs::remove_file(&self.partial)?;
        }
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create_new(true).open(&self.partial)
    }
}

impl Write for ReplayJournal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let lines = match self.lines.take() {
            Some(lines) => lines,
            None => self.start()?,
        };
        self.lines.insert(lines).write_all(bytes)?;
        self.bundle.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.bundle.flush()
    }
}
