//! Changing several files of a folder as one step, beside readers and other writers.
//!
//! ```text
//! DIR/SESSION.jsonl, SCOPE, SHA256SUMS, SHA256SUMS.sig    the set
//! DIR/.proofmark/staged/SESSION.jsonl                     a later version, not yet in the set
//! DIR/.proofmark/commit/…                                 the files of one change, on their way up
//! ```
//!
//! A change is gathered in `commit/`, its signature last. Until that is there, the set is untouched,
//! and whoever finds the change puts its bundles back in `staged/`. From then on whoever finds it
//! moves its files up, the signature last again. Readers are locked out meanwhile, so one finds a
//! signature in `commit/` only after a kill, and then gives unproven.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::{Context, Result};
use crate::files::{self, NewFile};
use crate::record::file_name;
use crate::record::held::FileStamp;
use crate::sets::{COMMIT, PRIVATE, READERS_LOCK, SIGNATURE};

const STAGED: &str = "staged";
const WRITERS_LOCK: &str = "writers.lock";

/// In `commit/`, an empty `SESSION.removed` stands for taking that session's bundle out.
const REMOVED: &str = ".removed";

#[derive(Debug, Clone)]
pub struct Store {
    pub path: PathBuf,
}

/// The latest version of a session's bundle, staged or not.
pub struct LatestBundle {
    pub file: File,
    pub path: PathBuf,
    pub stamp: FileStamp,
    /// The version in the set, if there is one.
    pub published: Option<PathBuf>,
}

/// While this lives, no reader or other writer is in the folder. The system frees the locks however the process ends.
pub struct WriteLock<'s> {
    store: &'s Store,
    _locks: [File; 2],
}

impl Store {
    /// Makes the folder and its private part, if need be.
    pub fn create(path: &Path) -> Result<Self> {
        let store = Self { path: path.to_owned() };
        files::make_private_folder(&store.private(STAGED))?;
        // Readers only open it.
        store.lock_file(READERS_LOCK).map(|_| store)
    }

    pub fn private(&self, name: &str) -> PathBuf {
        self.path.join(PRIVATE).join(name)
    }

    pub fn staged_path(&self, session: &str) -> Result<PathBuf> {
        Ok(self.private(STAGED).join(file_name(session)?))
    }

    pub fn published_path(&self, session: &str) -> Result<PathBuf> {
        Ok(self.path.join(file_name(session)?))
    }

    pub fn is_published(&self, session: &str) -> bool {
        self.published_path(session).is_ok_and(|path| path.symlink_metadata().is_ok())
    }

    /// The sessions that have a staged version.
    pub fn staged(&self) -> Result<Vec<String>> {
        let names = names_in(&self.private(STAGED)).context(format_args!("cannot read {}", self.path.display()))?;
        Ok(names.iter().filter_map(|name| session_of(name)).map(String::from).collect())
    }

    /// Only a hint, unless the folder is locked.
    pub fn latest_stamp(&self, session: &str) -> Option<FileStamp> {
        FileStamp::at(&self.staged_path(session).ok()?).or_else(|| FileStamp::at(&self.published_path(session).ok()?))
    }

    pub fn open(&self, session: &str) -> Result<Option<LatestBundle>> {
        let _lock = self.lock_writers()?;
        let published = Some(self.published_path(session)?).filter(|_| self.is_published(session));
        let staged = Some(self.staged_path(session)?).filter(|path| path.exists());
        let Some(path) = staged.or_else(|| published.clone()) else { return Ok(None) };
        let file = files::open(&path)?;
        let stamp = FileStamp::of(&file.metadata().context(format_args!("cannot read {}", path.display()))?);
        Ok(Some(LatestBundle { file, path, stamp, published }))
    }

    /// Makes `file` the latest version, unless that is no longer the one with the stamp `replaced`.
    pub fn stage(&self, session: &str, mut file: NewFile, replaced: Option<FileStamp>) -> Result<Option<FileStamp>> {
        file.sync().context(format_args!("cannot write into {}", self.path.display()))?;
        let _lock = self.lock_writers()?;
        if self.latest_stamp(session) != replaced {
            return Ok(None);
        }
        file.commit().map(|()| self.latest_stamp(session))
    }

    /// Keeps other writers out, with no change half made.
    pub fn lock_writers(&self) -> Result<File> {
        loop {
            let lock = self.lock(WRITERS_LOCK)?;
            if self.private(COMMIT).symlink_metadata().is_err() {
                return Ok(lock);
            }
            drop(lock);
            self.lock_all(None)?;
        }
    }

    /// Finishes or undoes any change that was cut short. `None` if readers stay for longer than `patience`.
    pub fn lock_all(&self, patience: Option<Duration>) -> Result<Option<WriteLock<'_>>> {
        let readers = match patience {
            Some(patience) => self.try_lock_readers(patience)?,
            None => Some(self.lock(READERS_LOCK)?),
        };
        let Some(readers) = readers else { return Ok(None) };
        let exclusive = WriteLock { store: self, _locks: [readers, self.lock(WRITERS_LOCK)?] };
        exclusive.settle().map(|()| Some(exclusive))
    }

    fn try_lock_readers(&self, patience: Duration) -> Result<Option<File>> {
        let (lock, start) = (self.lock_file(READERS_LOCK)?, Instant::now());
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) if start.elapsed() >= patience => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
                locked => return locked.context(self.cannot_lock()).map(|()| Some(lock)),
            }
        }
    }

    fn lock(&self, name: &str) -> Result<File> {
        let lock = self.lock_file(name)?;
        lock.lock().context(self.cannot_lock()).map(|()| lock)
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        File::options().create(true).append(true).open(self.private(name)).context(self.cannot_lock())
    }

    fn cannot_lock(&self) -> String {
        format!("cannot lock {}", self.path.display())
    }
}

impl WriteLock<'_> {
    /// Moves the `staged` bundles into the set, takes the `removed` ones out, and moves in all that
    /// `write_list` puts in the folder that it is given. That must write the signature last.
    pub fn commit(
        &self,
        staged: &[&String],
        removed: &[String],
        write_list: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let (store, commit) = (self.store, self.store.private(COMMIT));
        let gather = || {
            files::make_private_folder(&commit)?;
            for session in staged {
                fs::rename(store.staged_path(session)?, commit.join(file_name(session)?))
                    .context(self.cannot_write())?;
            }
            for session in removed.iter().filter(|session| file_name(session).is_ok()) {
                File::create(commit.join(format!("{session}{REMOVED}"))).context(self.cannot_write())?;
            }
            write_list(&commit)
        };
        let gathered = gather();
        gathered.and(self.settle())
    }

    fn settle(&self) -> Result<()> {
        let commit = self.store.private(COMMIT);
        let settled = match commit.symlink_metadata() {
            Err(_) => Ok(()),
            // What a link leads to is not ours to move.
            Ok(found) if !found.is_dir() => fs::remove_file(&commit),
            Ok(_) if commit.join(SIGNATURE).exists() => self.finish(&commit),
            Ok(_) => self.undo(&commit),
        };
        settled.context(self.cannot_write())
    }

    fn finish(&self, commit: &Path) -> io::Result<()> {
        let folder = &self.store.path;
        // After a power cut, nothing may have moved up unless the signature that says so is there.
        sync_folder(commit)?;
        for name in names_in(commit)?.iter().filter(|name| *name != SIGNATURE && !name.starts_with('.')) {
            match name.strip_suffix(REMOVED) {
                Some(session) => {
                    let bundle = files::bundle_name(session);
                    remove_if_there(&folder.join(&bundle))?;
                    remove_if_there(&self.store.private(STAGED).join(bundle))?;
                }
                None => fs::rename(commit.join(name), folder.join(name))?,
            }
        }
        sync_folder(folder)?;
        fs::rename(commit.join(SIGNATURE), folder.join(SIGNATURE))?;
        fs::remove_dir_all(commit)
    }

    fn undo(&self, commit: &Path) -> io::Result<()> {
        for name in names_in(commit)?.iter().filter(|name| session_of(name).is_some()) {
            fs::rename(commit.join(name), self.store.private(STAGED).join(name))?;
        }
        fs::remove_dir_all(commit)
    }

    fn cannot_write(&self) -> String {
        format!("cannot seal {}", self.store.path.display())
    }
}

/// The session whose bundle a file of this name would be.
pub fn session_of(name: &str) -> Option<&str> {
    name.strip_suffix(".jsonl").filter(|session| file_name(session).is_ok())
}

pub fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn sync_folder(path: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file.
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}
