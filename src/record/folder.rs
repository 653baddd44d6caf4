//! A recorder's folder: one bundle for each session, one recorder at a time, and a signed list.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::recorder::Recorder;
use super::session::file_name;
use crate::bundle;
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, Readers};
use crate::json::{Digest, Hashing};
use crate::sets::{LIST, LOCK, List, NewList, SIGNATURE, Signed};
use crate::trust::{Purpose, SigningKey, Trust};

/// It is locked for as long as this lives; the system frees the lock however the process ends.
pub struct Folder {
    path: PathBuf,
    _lock: File,
    /// Lines for files that were not verified stay as they were signed, so that `verify` reports them.
    list: List,
    signed: bool,
}

/// The names in a folder.
#[derive(Default)]
pub struct Contents {
    /// The sessions that seem to have a bundle.
    pub sessions: Vec<String>,
    /// Other files that the list lacks.
    pub strangers: Vec<String>,
}

impl Folder {
    /// Makes the folder if need be.
    pub fn open(path: &Path, trust: &Trust) -> Result<Self> {
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path).context(format_args!("cannot make the folder {}", path.display()))?;
        // Before the lock file is made, which marks the folder as a recorder's.
        let is_ours = path.join(LOCK).exists();
        if !is_ours && path.join(LIST).exists() {
            earlier_list(path, trust, false)?;
        }
        Self::lock(path, trust)?.ok_or_else(|| {
            Error::new(format_args!("another recorder is already using {}", path.display()))
                .hint("stop it, or choose another folder")
        })
    }

    fn lock(path: &Path, trust: &Trust) -> Result<Option<Self>> {
        let cannot_lock = || format!("cannot lock {}", path.display());
        let lock = File::options().create(true).append(true).open(path.join(LOCK)).context(cannot_lock())?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.context(cannot_lock())?,
        }
        let list = earlier_list(path, trust, true)?;
        Ok(Some(Self { path: path.to_owned(), _lock: lock, signed: list.is_some(), list: list.unwrap_or_default() }))
    }

    pub fn contents(&self) -> Result<Contents> {
        let mut contents = Contents::default();
        let cannot_read = || format!("cannot read {}", self.path.display());
        for entry in self.path.read_dir().context(cannot_read())? {
            let name = entry.context(cannot_read())?.file_name().to_string_lossy().into_owned();
            match name.strip_suffix(".jsonl").filter(|session| file_name(session).is_ok()) {
                Some(session) => contents.sessions.push(session.to_owned()),
                None if [LIST, SIGNATURE, LOCK].contains(&&*name) || self.list.0.contains_key(&name) => {}
                None => contents.strangers.push(name),
            }
        }
        contents.sessions.sort();
        contents.strangers.sort();
        Ok(contents)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.list.0.contains_key(name)
    }

    /// `digest` must be that of bytes that were verified.
    pub fn vouch(&mut self, name: String, digest: Digest) {
        self.signed &= self.list.0.insert(name, digest) == Some(digest);
    }

    /// Signs the list, if it has changed.
    pub fn seal(&mut self, key: &SigningKey) -> Result<()> {
        if !self.signed && !self.list.0.is_empty() {
            NewList::create(&self.path, Existing::Replace, Readers::Owner)?.sign(&self.list, key)?;
            self.signed = true;
        }
        Ok(())
    }
}

/// `None` if there is no list to carry on. In a recorder's own folder, a kill can leave the list
/// without its signature: that one is made anew, unless it names a file that is not there to verify.
fn earlier_list(folder: &Path, trust: &Trust, is_ours: bool) -> Result<Option<List>> {
    let read = || {
        let Some(signed) = Signed::read(folder)? else { return Ok(None) };
        let list = signed.list()?;
        match &signed.key {
            Ok(key) => match trust.name_of(*key, Purpose::File, Timestamp::now()) {
                Ok(_) => Ok(Some(list)),
                Err(why) => Err(Error::new(format_args!("its {LIST} was signed by {key}, which {why}"))
                    .hint("sign with that key, name it with --trust, or choose another folder")),
            },
            Err(_) if is_ours && list.0.keys().all(|name| name.ends_with(".jsonl") && folder.join(name).is_file()) => {
                Ok(None)
            }
            Err(finding) => Err(Error::new(&finding.message)
                .hint("choose another folder, or check this one's files and sign them with `proofmark seal --force`")),
        }
    };
    read().map_err(|error: Error| error.within(folder.display()))
}

impl Recorder<'_> {
    /// Updates the line of a bundle that was written into a recorder's folder from outside, which
    /// would otherwise look altered. A recorder that is running does this itself.
    pub fn relist(&self, path: &Path, session: &str) -> Result<()> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name().and_then(|name| name.to_str())) else {
            return Ok(());
        };
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        if !folder.join(LOCK).exists() || !path.exists() {
            return Ok(());
        }
        let Some(mut folder) = Folder::lock(folder, self.trust)?.filter(|folder| folder.signed) else { return Ok(()) };
        let mut bytes = Hashing::new(files::open(path)?);
        self.admit(&bundle::read(&mut bytes, |_| Ok(()))?, session)?;
        folder.vouch(name.to_owned(), bytes.finish().context("cannot read the bundle")?);
        folder.seal(self.key)
    }
}
