//! A recorder's folder: one bundle for each session, a statement of scope, and a signed list of both.

mod memory;
mod prune;
mod sealed;
mod store;
mod summary;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use memory::Memory;
pub use prune::prune;
use sealed::Sealed;
pub use sealed::{FolderChange, VerifiedBytes};
pub use store::{LatestBundle, Store};
pub use summary::BundleSummary;

use super::held::FileStamp;
use super::session::file_name;
use crate::bundle::Head;
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::json::Digest;
use crate::sets::{LIST, LOCK, NewList, PRIVATE};
use crate::trust::{PublicKey, SigningKey, Trust};
use crate::verify::scope::{self, Scope, StatedSession};

pub struct RecordFolder {
    pub store: Store,
    /// Only one `record --all` uses a folder at a time.
    _recorder_lock: Option<File>,
    sealed: Sealed,
    /// That of the list, when it was last read or written.
    list_stamp: Option<FileStamp>,
}

/// Who makes a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriterRole {
    /// `record --all`, the only one that may begin a statement or change the folder's key. It waits
    /// for readers to leave for this long, or else for as long as it takes.
    Recorder(Option<Duration>),
    Guest,
}

/// What the folder's signed files say of a session's bundle.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExpectedBundle {
    Nothing,
    /// It starts with these entries.
    Head(Head),
    /// It is this file. The list says no more, where there is no statement.
    File(Digest),
}

/// The names in a folder.
#[derive(Default)]
pub struct FolderNames {
    /// The sessions that seem to have a bundle.
    pub sessions: Vec<String>,
    /// Other files that the list lacks.
    pub strangers: Vec<String>,
}

impl RecordFolder {
    /// For `record --all`. Makes the folder if need be.
    pub fn open(path: &Path, trust: &Trust) -> Result<Self> {
        files::make_private_folder(path)?;
        // Before the lock file is made, which marks the folder as a recorder's.
        if !is_recorders(path) {
            Sealed::read(path, trust, false)?;
        }
        let lock = files::lock(&path.join(LOCK))?.ok_or_else(|| {
            Error::new(format_args!("another recorder is already using {}", path.display()))
                .hint("stop it, or choose another folder")
        })?;
        Self::read(path, Some(lock), trust)
    }

    /// The sealed folder of a recorder's that `bundle` would be written into, if there is one.
    pub fn holding(bundle: &Path, session: &str, trust: &Trust) -> Result<Option<Self>> {
        let path = files::folder_of(bundle);
        if !is_recorders(path) || !(path.join(LIST).exists() || path.join(PRIVATE).exists()) {
            return Ok(None);
        }
        if bundle.file_name() != Some(file_name(session)?.as_ref()) {
            return Err(Error::new(format_args!(
                "{} is a recorder's folder, with one bundle for each session",
                path.display()
            ))
            .hint("give the folder as -o, or write the file somewhere else"));
        }
        Self::read(path, None, trust).map(Some)
    }

    fn read(path: &Path, lock: Option<File>, trust: &Trust) -> Result<Self> {
        let (store, sealed) = (Store::create(path)?, Sealed::default());
        let mut folder = Self { store, _recorder_lock: lock, sealed, list_stamp: None };
        let _lock = folder.store.lock_writers()?;
        folder.read_sealed(trust).map(|()| folder)
    }

    /// Takes in what other writers have sealed, and says whether there was any.
    pub fn refresh(&mut self, trust: &Trust) -> Result<bool> {
        let _lock = self.store.lock_writers()?;
        let has_changed = self.has_changed();
        if has_changed {
            self.read_sealed(trust)?;
        }
        Ok(has_changed)
    }

    fn has_changed(&self) -> bool {
        FileStamp::at(&self.store.path.join(LIST)) != self.list_stamp
    }

    fn read_sealed(&mut self, trust: &Trust) -> Result<()> {
        let path = &self.store.path;
        let (list_stamp, sealed) = (FileStamp::at(&path.join(LIST)), Sealed::read(path, trust, true)?);
        let number = |sealed: &Sealed| sealed.scope.as_ref().map(|scope| scope.number);
        if number(&sealed) < number(&self.sealed) {
            return Err(Error::new(format_args!(
                "{} has gone back to an earlier statement, or has lost it",
                path.display()
            ))
            .hint("put the later files back, and find out who can write to the folder"));
        }
        (self.sealed, self.list_stamp) = (sealed, list_stamp);
        Ok(())
    }

    pub fn scope(&self) -> Option<&Scope> {
        self.sealed.scope.as_ref()
    }

    pub fn line(&self, session: &str) -> Option<&StatedSession> {
        self.scope()?.sessions.get(session)
    }

    pub fn listed(&self, session: &str) -> Option<Digest> {
        self.sealed.list.0.get(&file_name(session).ok()?).copied()
    }

    /// The key that signed the list.
    pub fn signer(&self) -> Option<PublicKey> {
        self.sealed.signer
    }

    pub fn expected(&self, session: &str) -> ExpectedBundle {
        match self.line(session).and_then(|line| line.bundle) {
            Some(head) => ExpectedBundle::Head(head),
            None => self.listed(session).map_or(ExpectedBundle::Nothing, ExpectedBundle::File),
        }
    }

    pub fn contents(&self) -> Result<FolderNames> {
        let path = &self.store.path;
        let mut contents = FolderNames { sessions: self.store.staged()?, strangers: Vec::new() };
        for name in store::names_in(path).context(format_args!("cannot read {}", path.display()))? {
            let is_own = [LOCK, PRIVATE, scope::FILE].contains(&&*name) || name.starts_with(LIST);
            match store::session_of(&name) {
                Some(session) => contents.sessions.push(session.to_owned()),
                None if is_own || self.sealed.list.0.contains_key(&name) => {}
                None => contents.strangers.push(name),
            }
        }
        contents.strangers.sort();
        Ok(contents)
    }

    /// Whether the folder says all that `change` does already.
    pub fn has(&self, change: &FolderChange) -> bool {
        let bundles: Vec<_> = change.bundles.iter().collect();
        self.sealed.with(change, &bundles, starts_scope(&self.sealed, change)).0 == self.sealed
    }

    /// Makes `change` as one step. Gives the sessions that it removed, or `None` if it was not made:
    /// readers stayed too long, or a guest has another key than the folder's.
    pub fn commit(
        &mut self,
        change: &FolderChange,
        role: WriterRole,
        key: &SigningKey,
        trust: &Trust,
    ) -> Result<Option<Vec<String>>> {
        let is_stranger = |folder: &Self| role == WriterRole::Guest && folder.signer() != Some(key.public());
        let (store, patience) =
            (self.store.clone(), if let WriterRole::Recorder(patience) = role { patience } else { None });
        let Some(exclusive) = store.lock_all(patience)? else { return Ok(None) };
        if self.has_changed() {
            self.read_sealed(trust)?;
        }
        if is_stranger(self) {
            return Ok(None);
        }
        let is_latest = |(session, bundle): &(&String, &VerifiedBytes)| {
            let sealed_entries = self.line(session).and_then(|line| line.bundle).map_or(0, |head| head.entries);
            store.latest_stamp(session) == Some(bundle.stamp)
                && (bundle.is_anew || bundle.head.entries >= sealed_entries)
        };
        let bundles: Vec<_> = change.bundles.iter().filter(is_latest).collect();
        let (mut next, mut removed) =
            self.sealed.with(change, &bundles, role != WriterRole::Guest && starts_scope(&self.sealed, change));
        if role != WriterRole::Guest {
            // A prune may have come between the recorder's choice of a session and this commit.
            let is_pruned = |session: &str| self.line(session).is_none() && !store.is_published(session);
            removed.extend(next.remove_before(self.scope().and_then(|scope| scope.starts), is_pruned));
        }
        let is_staged = |session: &&String| store.staged_path(session).is_ok_and(|path| path.exists());
        let sessions = bundles.iter().map(|(session, _)| *session);
        let staged: Vec<_> = sessions.filter(|session| next.lists(session)).filter(is_staged).collect();
        next.signer = Some(key.public());
        if next != self.sealed || !staged.is_empty() || !removed.is_empty() {
            exclusive.commit(&staged, &removed, |gathered| write_signed(&mut next, gathered, key))?;
            (self.sealed, self.list_stamp) = (next, FileStamp::at(&store.path.join(LIST)));
        }
        Ok(Some(removed))
    }
}

/// A set that an earlier release sealed stays as it is until the server has been heard from.
fn starts_scope(sealed: &Sealed, change: &FolderChange) -> bool {
    sealed.signer.is_none() || change.listing.is_some() || !change.states.is_empty()
}

/// Writes the statement, the list and its signature into `folder`.
fn write_signed(sealed: &mut Sealed, folder: &Path, key: &SigningKey) -> Result<()> {
    if let Some(scope) = &mut sealed.scope {
        scope.number += 1;
        let text = scope.sign(key)?;
        NewFile::save(&folder.join(scope::FILE), text.as_bytes(), Existing::Replace, Readers::Owner)?;
        sealed.list.0.insert(scope::FILE.to_owned(), Digest::of(text));
    }
    NewList::create(folder, Existing::Replace, Readers::Owner)?.sign(&sealed.list, key)
}

fn is_recorders(folder: &Path) -> bool {
    folder.join(LOCK).exists()
}

/// Where the latest version of the bundle at `path` is, if it is not yet in its folder's set.
pub fn waiting_place(path: &Path) -> Option<PathBuf> {
    let session = store::session_of(path.file_name()?.to_str()?)?;
    Store { path: files::folder_of(path).to_owned() }.staged_path(session).ok().filter(|staged| staged.exists())
}

/// Opens the bundle at `path`, or the later version of it that waits to join its folder's set.
pub fn open_latest(path: &Path) -> Result<File> {
    let (folder, session) =
        (files::folder_of(path), path.file_name().and_then(|name| store::session_of(name.to_str()?)));
    let store = folder.join(PRIVATE).is_dir().then(|| Store { path: folder.to_owned() });
    match store.zip(session).map(|(store, session)| store.open(session)).transpose()?.flatten() {
        Some(latest) => Ok(latest.file),
        None => files::open(path),
    }
}
