//! Having a sealed folder stamped.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashSet;
use jiff::Timestamp;
use rayon::prelude::*;

use super::{EARLIER, TOKEN, digests_in, indexes, scan, token_of};
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::json::Digest;
use crate::sets::ReadLock;
use crate::sets::folder::{self, Member, MemberKind};
use crate::sets::signed::{SignedList, read_regular};

/// Gives the time on the list's new token. `ask` gives an authority's token for some bytes, and its time.
///
/// It changes no file of the set, so a failure loses nothing, and a recorder can go on writing meanwhile.
pub fn add(folder: &Path, ask: impl Fn(&[u8]) -> Result<(Vec<u8>, Timestamp)>) -> Result<Timestamp> {
    let signed = current(folder)?;
    let Some((signed, signature)) = signed.as_ref().and_then(|signed| Some((signed, signed.signature.as_ref()?)))
    else {
        return Err(Error::new(format_args!("{} has no signed list to stamp", folder.display())));
    };
    let index = unstamped(folder, signed)?.iter().map(|digest| format!("{digest}\n")).collect::<String>();
    let (token, time) = ask(signature)?;

    let earlier = folder.join(EARLIER);
    files::make_folder(&earlier)?;
    if !index.is_empty() {
        let (token, time) = ask(index.as_bytes())?;
        let name = format!("{}-{:.8}.txt", time.strftime("%Y%m%dT%H%M%SZ"), Digest::of(&index).to_string());
        // The token goes first, so that whatever a file of digests names is stamped.
        save(&token_of(&earlier.join(&name)), &token)?;
        save(&earlier.join(name), index.as_bytes())?;
    }
    // It is made out of sight, so that no reader of the set meets a temporary file.
    let made = earlier.join(format!(".{}", Digest::of(&token)));
    save(&made, &token)?;
    std::fs::rename(made, folder.join(TOKEN)).context(format_args!("cannot write {TOKEN}"))?;
    Ok(time)
}

/// The list and the signature of one moment.
fn current(folder: &Path) -> Result<Option<SignedList>> {
    let _locks = ReadLock::on_all(&[folder.to_owned()]);
    SignedList::read(folder)
}

/// The digests of the list's signature, the listed files and the signatures in them, less those stamped before.
fn unstamped(folder: &Path, signed: &SignedList) -> Result<BTreeSet<Digest>> {
    let mut stamped = HashSet::default();
    for index in indexes(folder).iter().filter(|index| token_of(index).exists()) {
        stamped.extend(digests_in(&read_regular(index)?.unwrap_or_default()));
    }
    let (list, members) = (signed.list()?, folder::members(folder)?);
    let is_new = |member: &&Member| {
        member.kind == MemberKind::File && list.0.get(&member.name).is_some_and(|digest| !stamped.contains(digest))
    };
    let scanned = members.par_iter().filter(is_new).map(|member| scan::digests(&member.path));
    let found = scanned.collect::<Result<Vec<_>>>()?.into_iter();
    let found = found.flat_map(|(file, signatures)| signatures.into_iter().chain([file]));
    Ok(found.chain([signed.signature_digest()]).filter(|digest| !stamped.contains(digest)).collect())
}

pub(super) fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    NewFile::save(path, bytes, Existing::Replace, Readers::Anyone)
}

/// Removes the token over a signature that is gone, which stock tools would take for a forgery.
pub fn remove_outdated(folder: &Path) -> Result<()> {
    match std::fs::remove_file(folder.join(TOKEN)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.context(format_args!("cannot remove the outdated {TOKEN}")),
    }
}
