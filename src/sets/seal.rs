//! Listing a folder's files and signing the list.

use std::cmp::Reverse;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::folder::{self, Member, MemberKind};
use super::guard::{self, FileLeak, Searched};
use super::list::List;
use super::signed::NewList;
use super::{SIGNATURE, own_list, stamps};
use crate::bundle::ChunkError;
use crate::bundle::witness::JOURNAL_FILE;
use crate::error::{Context, Error, Result};
use crate::files::{Existing, Readers};
use crate::json::Hashing;
use crate::limits;
use crate::phrases::listed;
use crate::trust::SigningKey;

/// Who will see a set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Anyone, so no file may show a credential or a home path.
    Public,
    /// Only those who may see everything in it.
    Private,
}

/// What to do with the list that a folder already has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OldList {
    Refuse,
    /// Replace it, unless the folder has lost or changed a file that it names.
    ReplaceIfMet,
    Replace,
}

/// How sealing ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sealing {
    Sealed {
        files: usize,
        bytes: u64,
        /// The files of a public set that are not text, and so were not searched.
        unsearched: Vec<PathBuf>,
    },
    /// Nothing was written.
    Refused(Vec<FileLeak>),
}

/// Writes a folder's `SHA256SUMS` and signs it. `progress` hears the bytes read so far, and in all.
pub fn seal(
    path: &Path,
    key: &SigningKey,
    audience: Audience,
    old_list: OldList,
    progress: impl Fn(u64, u64) + Sync,
) -> Result<Sealing> {
    if !path.is_dir() {
        return Err(Error::new(format_args!("{} is not a folder", path.display())));
    }
    if path.join(JOURNAL_FILE).exists() {
        let message = format!("the witness in {} has not stopped, so its newest segment will change", path.display());
        return Err(Error::new(message).hint("seal a copy of its segments, such as `proofmark redact` makes"));
    }
    let mut members = folder::members(path)?;
    members.retain(|member| member.kind != MemberKind::Litter);
    if members.is_empty() {
        return Err(Error::new(format_args!("{} holds no files", path.display())));
    }
    let mut sized = members.iter().map(|member| Ok((member, size(member)?))).collect::<Result<Vec<_>>>()?;
    let existing = Existing::from_force(old_list != OldList::Refuse);
    let new_list = NewList::create(path, existing, Readers::Anyone)?;

    // The largest go first, so that no core is left with one at the end.
    sized.sort_by_key(|&(_, bytes)| Reverse(bytes));
    let (total, done) = (sized.iter().map(|(_, bytes)| bytes).sum(), AtomicU64::new(0));
    let advance = |bytes| progress(done.fetch_add(bytes, Ordering::Relaxed) + bytes, total);
    let read = |window: &mut Vec<u8>, member: &Member, bytes: u64| {
        let line = (bytes > limits::LINE_BYTES as u64 && folder::is_bundle(&member.path)?).then_some(0);
        let mut hashing = Hashing::new(CountingReader { source: folder::open(&member.path)?, advance: &advance, line });
        let searched = match audience {
            Audience::Public => guard::search(&mut hashing, window),
            Audience::Private => Ok(Searched::Clean),
        };
        searched.and_then(|searched| Ok((hashing.finish()?, searched))).context(cannot_read(member))
    };
    let hashed = sized
        .iter()
        .par_bridge()
        .map_init(Vec::new, |window, &(member, bytes)| Ok((member, read(window, member, bytes)?)));
    let mut hashed = hashed.collect::<Result<Vec<_>>>()?;
    hashed.sort_unstable_by_key(|(member, _)| &member.name);

    let (mut list, mut found, mut unsearched) = (List::default(), Vec::new(), Vec::new());
    for (Member { name, path, .. }, (digest, searched)) in hashed {
        list.0.insert(name.clone(), digest);
        match searched {
            Searched::Clean => {}
            Searched::NotText => unsearched.push(path.clone()),
            Searched::Found { line, kind } => found.push((path, line, kind)),
        }
    }
    let breaches = if old_list == OldList::Replace { Vec::new() } else { own_list::breaches(path, &list) };
    if !breaches.is_empty() {
        let message = format!("nothing was sealed: {} fails its own list: {}", path.display(), listed(&breaches));
        return Err(Error::new(message).hint(
            "a new list would hide that; restore the files, or pass --accept-changes if you changed them on purpose",
        ));
    }
    if !found.is_empty() {
        let leak = |(path, line, kind): (&PathBuf, _, _)| {
            Ok(FileLeak { path: path.clone(), line, kind, remedy: guard::remedy(path)? })
        };
        return found.into_par_iter().map(leak).collect::<Result<_>>().map(Sealing::Refused);
    }
    let signature = || super::signed::read_regular(&path.join(SIGNATURE)).ok().flatten();
    let old_signature = signature();
    new_list.sign(&list, key)?;
    if signature() != old_signature {
        stamps::remove_outdated(path)?;
    }
    Ok(Sealing::Sealed { files: members.len(), bytes: total, unsearched })
}

/// Tells of each read, so that progress moves within a large file too.
struct CountingReader<R, F> {
    source: R,
    advance: F,
    /// In a large bundle, the bytes since the last line ended. Past the limit, nobody could verify it.
    line: Option<usize>,
}

impl<R: Read, F: Fn(u64)> Read for CountingReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        (self.advance)(count as u64);
        self.line =
            self.line.map(|line| memchr::memrchr(b'\n', &buffer[..count]).map_or(line + count, |end| count - end - 1));
        if self.line > Some(limits::LINE_BYTES) {
            return Err(io::Error::other(ChunkError::LineTooLong));
        }
        Ok(count)
    }
}

/// Refuses what could not be listed for every checker.
fn size(member: &Member) -> Result<u64> {
    let refuse = |why: &str, hint: &str| Err(Error::new(format_args!("{} {why}", member.path.display())).hint(hint));
    match member.kind {
        MemberKind::Special => {
            refuse("is not a regular file", "put a copy in place of a link, and take out anything else")
        }
        MemberKind::Unnamable => refuse("has a name that is not UTF-8", "rename it"),
        _ if member.name.contains('\r') => refuse("has a carriage return in its name", "rename it"),
        _ => Ok(member.path.symlink_metadata().context(cannot_read(member))?.len()),
    }
}

fn cannot_read(member: &Member) -> String {
    format!("cannot read {}", member.path.display())
}
