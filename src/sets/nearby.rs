//! Finding a trusted list that covers a file which was named on its own.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::list::List;
use super::signed::Signed;
use super::{LIST, SIGNATURE, folder, snapshot};
use crate::checks::origin::Signer;
use crate::files;
use crate::json::Digest;
use crate::verify::Terms;

/// What the lists beside and above a file say of it.
pub enum Listing {
    Trusted(Signer, Digest),
    /// Why the nearest signed list does not count.
    Unusable(String),
    None,
}

/// The lists read so far, by folder, so that many files cost one reading.
#[derive(Default)]
pub struct Nearby(HashMap<PathBuf, Option<Found>>);

/// A list and its trusted signer, or why it does not count.
type Found = Result<(Signer, List), String>;

impl Nearby {
    /// The nearest trusted list that names the file decides.
    pub fn listing(&mut self, terms: &Terms, file: &Path) -> Listing {
        let (Ok(parent), Some(file_name)) = (files::folder_of(file).canonicalize(), file.file_name()) else {
            return Listing::None;
        };
        let file = parent.join(file_name);
        let mut listing = Listing::None;
        for above in parent.ancestors() {
            match self.0.entry(above.to_owned()).or_insert_with(|| trusted_list(terms, above)) {
                Some(Ok((signer, list))) => {
                    let inside = file.strip_prefix(above).ok().filter(|inside| inside.to_str().is_some());
                    if let Some(digest) = inside.and_then(|inside| list.0.get(&folder::name_of(inside))) {
                        return Listing::Trusted(signer.clone(), *digest);
                    }
                }
                Some(Err(why)) if matches!(listing, Listing::None) => {
                    listing = Listing::Unusable(format!("{} was not used: {why}.", above.join(LIST).display()));
                }
                _ => {}
            }
        }
        listing
    }
}

fn trusted_list(terms: &Terms, folder: &Path) -> Option<Found> {
    folder.join(SIGNATURE).symlink_metadata().ok()?;
    if snapshot::is_half_changed(folder) {
        return Some(Err("a recorder was stopped in the middle of changing it".to_owned()));
    }
    let signed = Signed::read(folder).map_err(|error| error.message).transpose()?;
    Some(signed.and_then(|signed| {
        let signer = signed.signer(terms).map_err(|finding| finding.message)?;
        Ok((signer, signed.list().map_err(|error| error.message)?))
    }))
}
