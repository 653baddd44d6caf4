//! A set's time stamps.
//!
//! ```text
//! SHA256SUMS.sig.tsr               a token over SHA256SUMS.sig, and so over the list and every listed file
//! SHA256SUMS.stamps/NAME.txt       digests, one a line: of files, and of the SSH signatures inside them
//! SHA256SUMS.stamps/NAME.txt.tsr   a token over that file
//! ```
//!
//! The first token dies with its list. The folder is there so that what it showed does not: a signature
//! keeps its digest when its bundle grows or is redacted, and when someone else seals the set. Each
//! `.txt` holds only what no earlier one does. None is listed or signed, since a token speaks for itself.

mod add;
mod check;
mod scan;

use std::path::{Path, PathBuf};

pub use add::{add, remove_outdated};
pub use check::{dated, judge_file, judge_set};

use super::signed::read_regular;
use crate::error::Result;
use crate::files;
use crate::json::Digest;

/// The token over a list's signature.
pub const TOKEN: &str = "SHA256SUMS.sig.tsr";

/// The folder of the stamps that outlive a list.
pub const EARLIER: &str = "SHA256SUMS.stamps";

fn token_of(data: &Path) -> PathBuf {
    data.with_added_extension("tsr")
}

/// The files of digests in a set's folder of earlier stamps. No link is followed.
fn indexes(folder: &Path) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(folder.join(EARLIER)).follow_root_links(false).min_depth(1).max_depth(1);
    let files = walk.sort_by_file_name().into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(walkdir::DirEntry::into_path).filter(|path| path.extension().is_some_and(|end| end == "txt")).collect()
}

fn digests_in(index: &[u8]) -> impl Iterator<Item = Digest> {
    str::from_utf8(index).unwrap_or_default().lines().filter_map(Digest::parse)
}

/// Copies a set's earlier stamps beside copies of its bundles, whose signatures they still date.
pub fn copy_earlier(from: &Path, to: &Path) -> Result<()> {
    let into = to.join(EARLIER);
    for file in indexes(from).into_iter().flat_map(|index| [token_of(&index), index]) {
        let copy = into.join(file.file_name().unwrap_or_default());
        if let Some(bytes) = read_regular(&file)?.filter(|_| !copy.exists()) {
            files::make_folder(&into)?;
            add::save(&copy, &bytes)?;
        }
    }
    Ok(())
}
