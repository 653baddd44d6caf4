//! Finding a trusted list that covers a file which was named on its own.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::list::List;
use super::signed::SignedList;
use super::{folder, list_name, snapshot};
use crate::checks::origin::Signer;
use crate::files;
use crate::json::Digest;
use crate::verify::Terms;

/// What the lists beside and above a file say of it.
pub enum NearbyListing {
    /// The list's signer, its name, and the digest that it gives.
    Trusted(Signer, String, Digest),
    /// Why the nearest signed list does not count.
    Unusable(String),
    None,
}

/// The lists read so far, by folder, so that many files cost one reading.
#[derive(Default)]
pub struct Nearby(HashMap<PathBuf, Option<(&'static str, FoundList)>>);

/// A list and its trusted signer, or why it does not count.
type FoundList = Result<(Signer, List), String>;

impl Nearby {
    /// The nearest trusted list that names the file decides.
    pub fn listing(&mut self, terms: &Terms, file: &Path) -> NearbyListing {
        let (Ok(parent), Some(file_name)) = (files::folder_of(file).canonicalize(), file.file_name()) else {
            return NearbyListing::None;
        };
        let file = parent.join(file_name);
        let mut listing = NearbyListing::None;
        for above in parent.ancestors() {
            match self.0.entry(above.to_owned()).or_insert_with(|| trusted_list(terms, above)) {
                Some((name, Ok((signer, list)))) => {
                    let inside = file.strip_prefix(above).ok().filter(|inside| inside.to_str().is_some());
                    if let Some(digest) = inside.and_then(|inside| list.0.get(&folder::name_of(inside))) {
                        return NearbyListing::Trusted(signer.clone(), name.to_string(), *digest);
                    }
                }
                Some((name, Err(why))) if matches!(listing, NearbyListing::None) => {
                    listing = NearbyListing::Unusable(format!("{} was not used: {why}.", above.join(name).display()));
                }
                _ => {}
            }
        }
        listing
    }
}

/// Each usual name is tried, since the folders above a file may be too large to read.
fn trusted_list(terms: &Terms, folder: &Path) -> Option<(&'static str, FoundList)> {
    let is_signed = |name: &&str| folder.join(list_name::signature_of(name)).symlink_metadata().is_ok();
    let name = list_name::USUAL.into_iter().find(is_signed)?;
    if snapshot::is_half_changed(folder) {
        return Some((name, Err("a recorder was stopped in the middle of changing it".to_owned())));
    }
    let signed = SignedList::read_named(folder, name).map_err(|error| error.message).transpose()?;
    let found = signed.and_then(|signed| {
        let signer = signed.signer(terms).map_err(|finding| finding.message)?;
        Ok((signer, signed.list().map_err(|error| error.message)?))
    });
    Some((name, found))
}
