//! What a folder holds. Only names found here are ever opened, never a name from a list.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{LIST, LOCK, PRIVATE, SIGNATURE, stamps};
use crate::bundle::witness::{JOURNAL_FILE, NEXT_FILE};
use crate::error::{Context, Result};
use crate::{bundle, files};

/// One thing in a folder or below it, other than a subfolder.
#[derive(Debug)]
pub struct Member {
    /// Its path inside the folder, with `/` between the steps.
    pub name: String,
    pub path: PathBuf,
    pub kind: MemberKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemberKind {
    File,
    /// A file that a desktop or a tool drops into folders unasked. It counts only if it is listed.
    Litter,
    /// A link, a pipe or a device.
    Special,
    /// Its name is not UTF-8, so [`Member::name`] is only a likeness.
    Unnamable,
}

const GIT: &str = ".git";
const LITTER: [&str; 7] = [".DS_Store", "Thumbs.db", "desktop.ini", GIT, LOCK, JOURNAL_FILE, NEXT_FILE];

/// Everything but `SHA256SUMS` with its signature and its time stamps, sorted by name. Follows no link, and stays
/// out of `.git` and a recorder's private folder.
pub fn members(folder: &Path) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    let mut walk = walkdir::WalkDir::new(folder).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry.context(format_args!("cannot read {}", folder.display()))?;
        let (at_top, file_name) = (entry.depth() == 1, entry.file_name());
        if entry.file_type().is_dir() {
            if (at_top && (file_name == GIT || file_name == stamps::EARLIER)) || file_name == PRIVATE {
                walk.skip_current_dir();
            }
            continue;
        }
        if at_top && [LIST, SIGNATURE, stamps::TOKEN].iter().any(|own| file_name == *own) {
            continue;
        }
        let inside = entry.path().strip_prefix(folder).unwrap_or(entry.path());
        let kind = if inside.to_str().is_none() {
            MemberKind::Unnamable
        } else if !entry.file_type().is_file() {
            MemberKind::Special
        } else if LITTER.iter().any(|litter| file_name == *litter) {
            MemberKind::Litter
        } else {
            MemberKind::File
        };
        members.push(Member { name: name_of(inside), kind, path: entry.into_path() });
    }
    members.sort_unstable_by(|left, right| left.name.cmp(&right.name));
    Ok(members)
}

/// The path inside the folder of each thing that a set would list, and whether it is a bundle.
pub fn contents(folder: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let describe = |member: Member| {
        let is_bundle = member.path.symlink_metadata().is_ok_and(|found| found.is_file()) && is_bundle(&member.path)?;
        Ok((member.path.strip_prefix(folder).unwrap_or(&member.path).to_owned(), is_bundle))
    };
    members(folder)?.into_iter().filter(|member| member.kind != MemberKind::Litter).map(describe).collect()
}

/// Whether a file is meant to be a native bundle.
pub fn is_bundle(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    files::open(path)?.take(64).read_to_end(&mut start).context(format_args!("cannot read {}", path.display()))?;
    Ok(bundle::recognise(&start))
}

/// A relative path as a list spells it.
pub fn name_of(inside: &Path) -> String {
    inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Opens a file that was found to be regular, unless a link or a pipe has taken its place since.
pub fn open(path: &Path) -> Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, flags);
    }
    options.read(true).open(path).context(format_args!("cannot read {}", path.display()))
}
