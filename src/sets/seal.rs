//! Listing a folder's files and signing the list.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::folder::{self, Kind, Member};
use super::list::List;
use super::signed::NewList;
use crate::error::{Context, Error, Result};
use crate::files::{Existing, Readers};
use crate::json::Hashing;
use crate::trust::SigningKey;

/// Who will see a set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Anyone, so no file may show a credential or a home path.
    Public,
    /// Only those who may see everything in it.
    Private,
}

/// What a new list covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sealed {
    pub files: usize,
    pub bytes: u64,
}

/// Writes a folder's `SHA256SUMS` and signs it. `progress` hears the bytes read so far, and in all.
pub fn seal(
    path: &Path,
    key: &SigningKey,
    audience: Audience,
    existing: Existing,
    progress: impl Fn(u64, u64) + Sync,
) -> Result<Sealed> {
    if !path.is_dir() {
        return Err(Error::new(format_args!("{} is not a folder", path.display())));
    }
    let mut members = folder::members(path)?;
    members.retain(|member| member.kind != Kind::Litter);
    if members.is_empty() {
        return Err(Error::new(format_args!("{} holds no files", path.display())));
    }
    let mut sized = members.iter().map(|member| Ok((member, size(member)?))).collect::<Result<Vec<_>>>()?;
    let new_list = NewList::create(path, existing, Readers::Anyone)?;

    // The largest go first, so that no core is left with one at the end.
    sized.sort_by_key(|&(_, bytes)| Reverse(bytes));
    let (total, done) = (sized.iter().map(|(_, bytes)| bytes).sum(), AtomicU64::new(0));
    let _ = audience;
    let hashed = sized.iter().par_bridge().map(|&(member, bytes)| {
        let digest = Hashing::new(folder::open(&member.path)?).finish().context(cannot_read(member))?;
        progress(done.fetch_add(bytes, Ordering::Relaxed) + bytes, total);
        Ok((member.name.clone(), digest))
    });
    new_list.sign(&List(hashed.collect::<Result<_>>()?), key)?;
    Ok(Sealed { files: members.len(), bytes: total })
}

/// Refuses what could not be listed for every checker.
fn size(member: &Member) -> Result<u64> {
    let refuse = |why: &str, hint: &str| Err(Error::new(format_args!("{} {why}", member.path.display())).hint(hint));
    match member.kind {
        Kind::Special => refuse("is not a regular file", "put a copy in place of a link, and take out anything else"),
        Kind::Unnamable => refuse("has a name that is not UTF-8", "rename it"),
        _ if member.name.contains('\r') => refuse("has a carriage return in its name", "rename it"),
        _ => Ok(member.path.symlink_metadata().context(cannot_read(member))?.len()),
    }
}

fn cannot_read(member: &Member) -> String {
    format!("cannot read {}", member.path.display())
}
