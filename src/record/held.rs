//! What a recorder knows of a bundle after one reading: enough to extend it without reading it again.

use std::fs::{File, Metadata};
use std::io::{self, Seek, Write};
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::outline::Outline;
use super::session::header;
use crate::bundle::{self, Entry, Head, Intact, Writer};
use crate::error::{Context, Result};
use crate::files::{Existing, NewFile, Readers};
use crate::json::Digest;
use crate::trust::PublicKey;
use crate::verify::RecordedSession;

/// Tells cheaply that another program has written a file. Moving the file does not change it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStamp {
    bytes: u64,
    modified: Option<SystemTime>,
    inode: u64,
}

impl FileStamp {
    pub fn of(file: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(file);
        #[cfg(not(unix))]
        let inode = 0;
        Self { bytes: file.len(), modified: file.modified().ok(), inode }
    }

    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }
}

#[derive(Debug, Clone)]
pub struct HeldBundle {
    pub outline: Outline,
    pub session: RecordedSession,
    /// `None` if there is no bundle yet.
    pub tip: Option<BundleEnd>,
}

/// Where a bundle's entries end.
#[derive(Debug, Clone)]
pub struct BundleEnd {
    pub head: Head,
    pub sealed_by: PublicKey,
    /// When the bundle was begun.
    pub server_version: Option<String>,
    /// The lines before the seal.
    pub entries: Hashed,
    /// Of the whole file.
    pub sha256: Digest,
}

/// Some bytes' length, and their hash so far.
#[derive(Debug, Clone, Default)]
pub struct Hashed {
    bytes: u64,
    state: Sha256,
}

impl Hashed {
    fn add(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.state.update(bytes);
    }

    fn add_line(&mut self, line: &str) {
        self.add(line.as_bytes());
        self.add(b"\n");
    }

    pub fn digest(self) -> Digest {
        Digest(self.state.finalize().into())
    }
}

/// One reading of a bundle.
pub struct LoadedBundle {
    pub held: HeldBundle,
    pub intact: Intact,
    /// It holds the entries that it was expected to start with.
    pub starts_as_expected: bool,
}

impl HeldBundle {
    pub fn empty() -> Self {
        Self { outline: Outline::default(), session: RecordedSession::sparing(), tip: None }
    }

    /// With `all_events`, it can be compared with the server in full.
    pub fn load(file: &File, all_events: bool, expected: Option<Head>) -> Result<LoadedBundle> {
        let loaded = Self::read(file, all_events, expected)?;
        // A turn can say that it is over and lack its last event, which shows only at the end.
        if loaded.held.session.holds_events(all_events) { Ok(loaded) } else { Self::read(file, true, expected) }
    }

    fn read(mut file: &File, all_events: bool, expected: Option<Head>) -> Result<LoadedBundle> {
        let session = if all_events { RecordedSession::default() } else { RecordedSession::sparing() };
        let mut held = Self { session, ..Self::empty() };
        let (mut entries, mut starts_as_expected) = (Hashed::default(), false);
        file.rewind().context("cannot read the bundle")?;
        let intact = bundle::read(file, |entry| {
            held.push(entry);
            entries.add_line(entry.line());
            starts_as_expected |= expected == Some(Head::at(entry));
            Ok(())
        })?;
        // An intact bundle is its lines and nothing else.
        let mut whole = entries.clone();
        whole.add_line(intact.seal_line());
        held.tip = Some(BundleEnd {
            head: Head { hash: intact.head(), entries: intact.seal().entries },
            sealed_by: intact.signer(),
            server_version: intact.header().server_version.clone(),
            entries,
            sha256: whole.digest(),
        });
        Ok(LoadedBundle { held, intact, starts_as_expected })
    }

    pub fn push(&mut self, entry: &Entry<'_>) {
        self.outline.add(entry);
        self.session.push(entry);
    }

    /// A copy without the events that only a recheck needs.
    pub fn spared(&self) -> Self {
        let mut copy = self.clone();
        copy.session.spare_all();
        copy
    }
}

/// A bundle's next version, on its way to `path`.
pub struct NextVersion {
    pub file: NewFile,
    pub hashed: Hashed,
}

impl NextVersion {
    pub fn start(path: &Path, existing: Existing, session: &str, version: Option<String>) -> Result<Writer<Self>> {
        let file = NewFile::create(path, existing, Readers::Owner)?;
        Writer::start(Self { file, hashed: Hashed::default() }, &header(session, version))
    }

    /// The system copies the earlier entries, unread. Had they changed since `tip` was read, the
    /// chain would not lead to the new seal, and the file would not have the digest that is listed.
    pub fn after(path: &Path, earlier: &File, tip: &BundleEnd, session: &str) -> Result<Writer<Self>> {
        let mut file = NewFile::create(path, Existing::Replace, Readers::Owner)?;
        file.copy_start_of(earlier, tip.entries.bytes).context(format_args!("cannot write {}", path.display()))?;
        let next = Self { file, hashed: tip.entries.clone() };
        Ok(Writer::after(next, &header(session, None), tip.head.entries, tip.head.hash))
    }
}

impl Write for NextVersion {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.hashed.add(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
