//! Holding a folder to the lists that it already has, before a new one takes their place.
//!
//! A new list hides what the old one would have shown: a bundle that was dropped, or put back to an
//! earlier version. Adding a file hides nothing, and nor does editing a README or a policy.

use std::path::Path;

use foldhash::HashMap;

use super::codes::LIST_ALTERED;
use super::list::{List, likeness};
use super::signed::SignedList;
use super::{LIST, SIGNATURE, list_name, stamps};
use crate::error::{Context, Result};

/// Each way in which the files, whose digests are `found`, fail the list of `folder` or of a subfolder.
pub fn breaches(folder: &Path, found: &List) -> Vec<String> {
    let inner = found.0.keys().filter(|name| list_name::is_inner_list(&folder.join(name)));
    let inner =
        inner.filter_map(|name| Some(name.split_at(name.rfind('/')? + 1))).map(|(inner, list)| (inner, Some(list)));
    let by_name: HashMap<_, _> = found.0.iter().map(|(name, digest)| (likeness(name), *digest)).collect();
    let mut breaches = Vec::new();
    for (inner, list) in std::iter::once(("", None)).chain(inner) {
        match own_list(&folder.join(inner), list) {
            Err(why) => breaches.push(format!("{inner}{why}")),
            Ok(List(listed)) => {
                let listed = listed.into_iter().map(|(name, digest)| (format!("{inner}{name}"), digest));
                breaches.extend(listed.filter(|(name, _)| !is_document(name)).filter_map(|(name, digest)| {
                    match found.0.get(&name).or_else(|| by_name.get(&likeness(&name))) {
                        None => Some(format!("{name} is gone")),
                        Some(now) => (*now != digest).then(|| format!("{name} has changed")),
                    }
                }));
            }
        }
    }
    breaches
}

/// Empty if there is none.
fn own_list(folder: &Path, name: Option<&str>) -> Result<List, String> {
    let Some(signed) = SignedList::find(folder, name).map_err(|error| error.message)? else {
        return Ok(List::default());
    };
    match &signed.key {
        Err(finding) if finding.code == &LIST_ALTERED => Err(finding.message.clone()),
        _ => signed.list().map_err(|error| error.message),
    }
}

/// Goes by the name, since a file that is gone has nothing else.
fn is_document(name: &str) -> bool {
    let name = name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase();
    ["readme", "license"].iter().any(|start| name.starts_with(start))
        || [".md", ".html", ".pdf", ".toml", ".pub"].iter().any(|end| name.ends_with(end))
}

/// Removes the list of a folder whose files were replaced on purpose.
pub fn unseal(folder: &Path) -> Result<()> {
    let mut files =
        [stamps::TOKEN, SIGNATURE, LIST].map(|name| folder.join(name)).into_iter().filter(|path| path.exists());
    files.try_for_each(|path| std::fs::remove_file(&path).context(format_args!("cannot remove {}", path.display())))
}
