//! Reading a folder that a recorder may be changing.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::{SIGNATURE, folder};
use crate::files;

/// Where a recorder keeps what is not, or not yet, in the set.
pub const PRIVATE: &str = ".proofmark";

/// In [`PRIVATE`]: readers share this lock, and a change takes it alone.
pub const READERS_LOCK: &str = "readers.lock";

/// In [`PRIVATE`]: the files of a change that is under way.
pub const COMMIT: &str = "commit";

/// While this lives, no recorder changes the set in its folder.
pub struct ReadLock {
    _lock: File,
}

impl ReadLock {
    /// Locks each of `paths` that is a recorder's folder, or the one that it is in, and so waits for any
    /// change that is under way. A folder that cannot be locked is read as it is: the lock only spares
    /// it a false alarm.
    pub fn on_all<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<Self> {
        let folder = |path: &'p PathBuf| if path.is_dir() { path } else { files::folder_of(path) };
        let folders: BTreeSet<_> = paths.into_iter().map(folder).collect();
        let locks = folders.iter().filter_map(|path| folder::open(&path.join(PRIVATE).join(READERS_LOCK)).ok());
        locks.filter(|lock| lock.lock_shared().is_ok()).map(|_lock| Self { _lock }).collect()
    }
}

/// Whether a recorder was killed between the first and the last step of a change, so that the list
/// need not match the files. Anyone can make a folder look so, which is why it never passes.
pub(super) fn is_half_changed(path: &Path) -> bool {
    path.join(PRIVATE).join(COMMIT).join(SIGNATURE).exists()
}
