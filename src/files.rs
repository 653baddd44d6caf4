//! Reading small files, and writing files so that they appear whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::limits;
pub use crate::text::{decoded, text_of};

/// Opens a file for reading.
pub fn open(path: &Path) -> Result<File> {
    File::open(path).context(format_args!("cannot read {}", path.display()))
}

/// Reads everything, or refuses once there is more than `limit`.
pub fn read_limited(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let mebibytes = limit / limits::MIB;
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over the limit of {mebibytes} MiB")));
    }
    Ok(bytes)
}

/// The exact bytes of a small file.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_limited(open(path)?, limits::FILE_BYTES).context(format_args!("cannot read {}", path.display()))
}

/// The text of a small file that a person may have saved from any editor.
pub fn read_text(path: &Path) -> Result<String> {
    text_of(&read(path)?).context(format_args!("cannot read {}", path.display()))
}

/// Not even `--force` may put a command's output in the place of the evidence that it reads.
pub fn refuse_overwriting(output: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let Ok(target) = output.canonicalize() else { return Ok(()) };
    if inputs.into_iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == target)) {
        return Err(
            Error::new(format_args!("{} is one of the files being read", output.display())).hint("choose another name")
        );
    }
    Ok(())
}

/// What to do when the target already exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    Replace,
}

impl Existing {
    pub fn from_force(force: bool) -> Self {
        if force { Self::Replace } else { Self::Refuse }
    }
}

/// Who may read a new file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    Owner,
    Anyone,
}

/// A file that has no name until [`NewFile::commit`], so that even a kill leaves nothing behind.
pub struct NewFile {
    spool: BufWriter<File>,
    path: PathBuf,
    existing: Existing,
    readers: Readers,
    written: u64,
}

impl NewFile {
    /// Fails early, before any work is done, if the file could not be committed.
    pub fn create(path: &Path, existing: Existing, readers: Readers) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::new(format_args!("{} is a folder", path.display())).hint("name a file"));
        }
        if existing == Existing::Refuse && path.symlink_metadata().is_ok() {
            return Err(already_exists(path));
        }
        let spool = tempfile::tempfile_in(folder_of(path)).context(format_args!("cannot write {}", path.display()))?;
        Ok(Self {
            spool: BufWriter::with_capacity(256 << 10, spool),
            path: path.to_owned(),
            existing,
            readers,
            written: 0,
        })
    }

    /// Writes a small file in one step.
    pub fn save(path: &Path, bytes: &[u8], existing: Existing, readers: Readers) -> Result<()> {
        let mut file = Self::create(path, existing, readers)?;
        file.write_all(bytes).context(format_args!("cannot write {}", path.display()))?;
        file.commit()
    }

    /// Adds the first `bytes` of `source`. The system copies them, or shares them where the file system can.
    pub fn copy_start_of(&mut self, mut source: &File, bytes: u64) -> io::Result<()> {
        source.rewind()?;
        let copied = io::copy(&mut source.take(bytes), &mut self.spool)?;
        self.written += copied;
        if copied == bytes { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// Does the slow part of [`NewFile::commit`] ahead of it.
    pub fn sync(&mut self) -> io::Result<()> {
        self.spool.flush().and_then(|()| self.spool.get_ref().sync_data())
    }

    /// Makes the file durable and gives it its name.
    pub fn commit(mut self) -> Result<()> {
        self.publish().map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => already_exists(&self.path),
            _ => Error::new(format_args!("cannot write {}: {error}", self.path.display())),
        })
    }

    fn publish(&mut self) -> io::Result<()> {
        self.spool.flush()?;
        let (spool, readers) = (self.spool.get_ref(), self.readers);
        settle(spool, readers)?;
        let named = tempfile::Builder::new()
            .prefix(".proofmark-")
            .make_in(folder_of(&self.path), |name| link(spool, name).or_else(|_| copy(spool, name, readers)))?;
        match self.existing {
            Existing::Refuse => named.persist_noclobber(&self.path),
            Existing::Replace => named.persist(&self.path),
        }
        .map_err(|failure| failure.error)
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.spool.write(bytes)?;
        let before = self.written / WRITE_BACK_BYTES;
        self.written += count as u64;
        if self.written / WRITE_BACK_BYTES > before {
            start_write_back(self.spool.get_ref(), before * WRITE_BACK_BYTES);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.spool.flush()
    }
}

const WRITE_BACK_BYTES: u64 = 8 << 20;

/// Has the disk work while we do, so that the sync at the end has little left to wait for.
fn start_write_back(file: &File, from: u64) {
    // This advice starts writing dirty pages. It is only advice, so a refusal changes nothing.
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, from, None, rustix::fs::Advice::DontNeed);
    #[cfg(not(target_os = "linux"))]
    let _ = (file, from);
}

fn already_exists(path: &Path) -> Error {
    Error::new(format_args!("{} already exists", path.display()))
        .hint("choose another name, or pass --force to replace it")
}

/// Makes a folder, and those above it, if need be.
pub fn make_folder(path: &Path) -> Result<()> {
    make_folder_with(&mut std::fs::DirBuilder::new(), path)
}

/// The same, but only its owner can enter a new one.
pub fn make_private_folder(path: &Path) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    make_folder_with(&mut builder, path)
}

fn make_folder_with(builder: &mut std::fs::DirBuilder, path: &Path) -> Result<()> {
    if path.is_file() {
        return Err(Error::new(format_args!("{} is a file, and a folder is needed", path.display()))
            .hint("name a folder, which is made if it is not there"));
    }
    builder.recursive(true).create(path).context(format_args!("cannot make the folder {}", path.display()))
}

/// Locks a file, which is made if need be, until the result is dropped. `None` if another process has the lock.
pub fn lock(path: &Path) -> Result<Option<File>> {
    let cannot_lock = || format!("cannot lock {}", path.display());
    let file = File::options().create(true).append(true).open(path).context(cannot_lock())?;
    match file.try_lock() {
        Err(std::fs::TryLockError::WouldBlock) => Ok(None),
        locked => locked.map(|()| Some(file)).context(cannot_lock()),
    }
}

/// The folder that holds `path`, which for a bare name is the current one.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The name of a session's bundle in a folder. The id is taken as it is, so a writer must check it first.
pub fn bundle_name(session: &str) -> String {
    format!("{session}.jsonl")
}

#[cfg_attr(not(unix), expect(unused_variables, reason = "only Unix has modes"))]
fn settle(file: &File, readers: Readers) -> io::Result<()> {
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(match readers {
        Readers::Owner => 0o600,
        Readers::Anyone => 0o644,
    }))?;
    file.sync_all()
}

#[cfg(target_os = "linux")]
fn link(spool: &File, name: &Path) -> io::Result<()> {
    use rustix::fs::{AtFlags, CWD, linkat};
    let unnamed = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(spool));
    Ok(linkat(CWD, unnamed, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(not(target_os = "linux"))]
fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Only some Linux file systems can name an unnamed file; the rest need a copy.
fn copy(mut spool: &File, name: &Path, readers: Readers) -> io::Result<()> {
    let mut target = File::create_new(name)?;
    let copied = settle(&target, readers)
        .and_then(|()| spool.rewind())
        .and_then(|()| io::copy(&mut spool, &mut target))
        .and_then(|_| target.sync_all());
    copied.or_else(|error| std::fs::remove_file(name).and(Err(error)))
}
