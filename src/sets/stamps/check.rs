//! Checking time stamps against the caller's roots.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;
use rayon::prelude::*;

use super::{EARLIER, digests_in, indexes, scan, token_of};
use crate::files;
use crate::finding::Finding;
use crate::json::Digest;
use crate::phrases::counted;
use crate::sets::codes::{STAMP_ALTERED, STAMP_MISSING, STAMP_UNTRUSTED};
use crate::sets::folder::{self, Member, MemberKind};
use crate::sets::list_name;
use crate::sets::signed::{SignedList, read_regular};
use crate::timestamp::{Roots, Stamp, StampError};
use crate::trust::Dates;
use crate::verify::{Outcome, Terms};

/// The same terms, with what the stamps in, beside and above `paths` show. `None` if the caller trusts no authority.
///
/// A stamp that does not count is passed over here: it could only have helped, and [`judge_set`] reports it.
pub fn dated<'p>(terms: &Terms, paths: impl IntoIterator<Item = &'p PathBuf>) -> Option<Terms> {
    let roots = terms.tsa.as_deref()?;
    let (mut sets, mut wanted) = (BTreeMap::new(), HashSet::default());
    for path in paths {
        let list = list_name::of_argument(path);
        let Ok(own) = (if list.is_some() { files::folder_of(path) } else { path }).canonicalize() else { continue };
        for above in own.ancestors().filter(|above| above.is_dir()) {
            let name = sets.entry(above.to_owned()).or_insert_with(|| list_name::find(above).ok().flatten());
            if above == own && list.is_some() {
                *name = list.map(String::from);
            }
        }
        wanted.insert(own);
    }
    let mut dates = Dates::clone(&terms.dates);
    for (folder, list) in &sets {
        let by_list = list.as_ref().and_then(|list| stamped_by_list(roots, folder, list, &wanted));
        let earlier: Vec<_> =
            indexes(folder).par_iter().filter_map(|index| stamped_by_index(roots, index).ok()).collect();
        for (time, digests) in earlier.into_iter().chain(by_list) {
            digests.into_iter().for_each(|digest| dates.add(digest, time));
        }
    }
    Some(Terms { dates: Arc::new(dates), digests: true, ..terms.clone() })
}

/// Digests, and when an authority had seen them.
type Stamped = (Timestamp, Vec<Digest>);

fn stamped_by_index(roots: &Roots, index: &Path) -> Result<Stamped, Box<Finding>> {
    let bytes = read_regular(index).ok().flatten().unwrap_or_default();
    Ok((check(roots, index, &bytes)?.time, digests_in(&bytes).chain([Digest::of(&bytes)]).collect()))
}

/// The list's signature, its files, and the signatures in those that are `wanted` or in a wanted folder.
fn stamped_by_list(roots: &Roots, folder: &Path, list: &str, wanted: &HashSet<PathBuf>) -> Option<Stamped> {
    let signed = SignedList::read_named(folder, list).ok()??;
    let (time, list) = (of_list(roots, folder, &signed).ok()?.time, signed.list().ok()?);
    let listed: HashSet<_> = list.0.into_values().collect();
    let members = folder::members(folder).ok()?;
    let is_wanted =
        |member: &&Member| member.kind == MemberKind::File && member.path.ancestors().any(|own| wanted.contains(own));
    let scanned = members.par_iter().filter(is_wanted).filter_map(|member| scan::digests(&member.path).ok());
    let mut digests: Vec<_> =
        scanned.filter(|(file, _)| listed.contains(file)).flat_map_iter(|(_, found)| found).collect();
    digests.extend(listed.into_iter().chain([signed.signature_digest()]));
    Some((time, digests))
}

/// A token over a signature dates the list only if that signature is the list's.
fn of_list(roots: &Roots, folder: &Path, signed: &SignedList) -> Result<Stamp, Box<Finding>> {
    match signed.signature.as_ref().filter(|_| signed.key.is_ok()) {
        Some(signature) => check(roots, &folder.join(list_name::signature_of(&signed.name)), signature),
        None => Err(Finding::new(&STAMP_MISSING, "no time stamp covers a list that is not soundly signed").into()),
    }
}

/// Checks the token beside the file `data`, whose content is `bytes`.
fn check(roots: &Roots, data: &Path, bytes: &[u8]) -> Result<Stamp, Box<Finding>> {
    let path = token_of(data);
    let name = path.file_name().unwrap_or_default().display();
    let token = read_regular(&path).map_err(|error| Finding::new(&STAMP_MISSING, error))?;
    let token = token.ok_or_else(|| Finding::new(&STAMP_MISSING, format_args!("there is no {name}")))?;
    roots.check(&token, bytes).map_err(|why| {
        let code = match why {
            StampError::Altered => &STAMP_ALTERED,
            // Most likely the folder was sealed again, and is yet to be stamped again.
            StampError::OtherData | StampError::Malformed | StampError::Refused(_) => &STAMP_MISSING,
            StampError::Unsupported(_) | StampError::NoCertificate | StampError::Untrusted { .. } => &STAMP_UNTRUSTED,
        };
        Finding::new(code, format_args!("{name} {why}")).into()
    })
}

/// With roots, a set must be stamped. Without, its stamp is only mentioned.
pub fn judge_set(terms: &Terms, folder: &Path, signed: Option<&SignedList>, set: &mut Outcome) {
    let Some(roots) = terms.tsa.as_deref() else {
        if signed.is_some_and(|signed| token_of(&folder.join(list_name::signature_of(&signed.name))).exists()) {
            set.judgement.note("Its time stamp was not checked. To check it, give the authority's root with --tsa.");
        }
        return;
    };
    let unlisted = || Finding::new(&STAMP_MISSING, "no time stamp covers a folder with no list").into();
    match signed.ok_or_else(unlisted).and_then(|signed| of_list(roots, folder, signed)) {
        Ok(stamp) => {
            set.judgement.note(format_args!("Time-stamped at {} by {}.", stamp.time, stamp.authority));
            set.stamped_at = Some(stamp.time);
        }
        Err(finding) => set.judgement.add(*finding),
    }
    // Those that count have their own digest among the dates, which spares checking each again.
    let is_known = |index: &PathBuf| {
        let bytes = read_regular(index).ok().flatten().unwrap_or_default();
        terms.dates.of(Digest::of(bytes)).is_some()
    };
    let unused: Vec<_> = indexes(folder).into_iter().filter(|index| !is_known(index)).collect();
    if let Some(why) = unused.first().and_then(|index| stamped_by_index(roots, index).err()) {
        let count = counted(unused.len(), "earlier stamp");
        set.judgement.note(format_args!("{count} in {EARLIER} did not count: {}.", why.message));
    }
}

/// With roots, a file that is verified alone must be one that some stamp covers.
pub fn judge_file(terms: &Terms, outcome: &mut Outcome) {
    if terms.tsa.is_none() || outcome.error.is_some() {
        return;
    }
    outcome.stamped_at = outcome.sha256.and_then(|digest| terms.dates.of(digest));
    match outcome.stamped_at {
        Some(time) => outcome.judgement.note(format_args!("Time-stamped at {time}.")),
        None => outcome.judgement.add(Finding::new(&STAMP_MISSING, "no time stamp covers this file")),
    }
}
