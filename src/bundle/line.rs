//! One line of a bundle, read and checked on its own.

use jiff::Timestamp;

use super::codes::{ENTRY_MALFORMED, PART_ALTERED, SKELETON_MISMATCH};
use super::entry::Entry;
use super::shapes::EntryKind;
use super::{derived, walk};
use crate::finding::Code;
use crate::json::{Digest, Doc, Json, Kind};

/// The levels that a line puts around a value: the line, `open`, and the opening.
pub(super) const WRAPPING: usize = 3;

const MEMBERS: [&str; 2] = ["entry", "open"];

/// Why a line is not a sound entry.
pub type LineFault = (&'static Code, String);

/// Adds what a line's digests are taken of: its skeleton, then each opening that is not withheld.
pub(super) fn add_hashed_texts<'a>(line: Json<'a>, texts: &mut Vec<&'a [u8]>) {
    if let Some([Some(skeleton), Some(open)]) = exactly(line, MEMBERS) {
        texts.push(skeleton.raw().as_bytes());
        texts.extend(open.items().filter(|opening| !opening.is_null()).map(|opening| opening.raw().as_bytes()));
    }
}

impl<'a> Entry<'a> {
    /// Checks all that can be checked of a canonical line without its neighbours.
    pub fn read(line: Json<'a>) -> Result<Self, LineFault> {
        let mut texts = Vec::new();
        add_hashed_texts(line, &mut texts);
        Self::read_hashed(line, &Digest::of_each(&texts))
    }

    /// The same, given the digest of each text that [`add_hashed_texts`] finds in this line.
    #[inline]
    pub(super) fn read_hashed(line: Json<'a>, digests: &[Digest]) -> Result<Self, LineFault> {
        let no_entry = || (&ENTRY_MALFORMED, "is not an entry".to_owned());
        let (hash, of_parts) = digests.split_first().ok_or_else(no_entry)?;
        let mut entry = Self::envelope(line, *hash).ok_or_else(no_entry)?;
        entry.check_digests(of_parts)?;
        if let Some(kind) = entry.kind {
            let misplaced =
                |place: String| (&SKELETON_MISMATCH, format!("holds what the format does not allow at \"{place}\""));
            entry.legible = walk::conform(&entry, kind, |_, _, _| {}).map_err(misplaced)?;
            if !derived::agrees(&entry) {
                return Err((
                    &SKELETON_MISMATCH,
                    "states a tool or a reply that its content does not bear out".to_owned(),
                ));
            }
        }
        Ok(entry)
    }

    #[inline]
    fn envelope(line: Json<'a>, hash: Digest) -> Option<Self> {
        let [skeleton, open] = exactly(line, MEMBERS)?;
        let [at, body, derived, kind, listed, prev, seq] =
            exactly(skeleton?, ["at", "body", "derived", "kind", "parts", "prev", "seq"])?;
        let (body, kind_name) = (body?, kind?.spelling()?);
        let kind = EntryKind::named(kind_name);
        let is_array = |value: &Json<'_>| value.kind() == Kind::Array;
        let event_type = (kind == Some(EntryKind::Event)).then(|| body.get("type")?.spelling());
        Some(Self {
            seq: seq?.as_u64()?.try_into().ok()?,
            kind,
            kind_name,
            seen: match at {
                Some(at) => Some(time_of(at)?),
                None => None,
            },
            body,
            legible: true,
            derived,
            prev: prev?,
            hash,
            event_type: event_type.flatten().unwrap_or_default(),
            line: line.raw(),
            listed: listed.filter(is_array)?,
            open: open.filter(is_array)?,
        })
    }

    fn check_digests(&self, digests: &[Digest]) -> Result<(), LineFault> {
        let malformed = || (&ENTRY_MALFORMED, "has a malformed part".to_owned());
        let (mut openings, mut digests) = (self.open.items(), digests.iter());
        for listed in self.listed.items() {
            let mut fields = listed.items().map(Json::spelling);
            let (Some(Some(pointer)), Some(Some(digest)), None) = (fields.next(), fields.next(), fields.next()) else {
                return Err(malformed());
            };
            let opening = openings.next().ok_or_else(malformed)?;
            if opening.is_null() {
                if !is_hex(digest, 64) {
                    return Err(malformed());
                }
            } else if !digests.next().is_some_and(|found| found.is_spelt(digest)) {
                return Err((&PART_ALTERED, format!("has altered content at \"{pointer}\"")));
            } else if !is_opening(opening) {
                return Err(malformed());
            }
        }
        openings.next().map_or(Ok(()), |_| Err(malformed()))
    }
}

/// The members of a canonical object that has none but these, which are given in order.
#[inline(always)]
fn exactly<'a, const N: usize>(object: Json<'a>, names: [&str; N]) -> Option<[Option<Json<'a>>; N]> {
    let (mut pairs, mut found) = (object.pairs_in_order(), [None; N]);
    for (value, name) in found.iter_mut().zip(names) {
        *value = pairs.take_if_named(name);
    }
    pairs.next_key().is_none().then_some(found)
}

/// `YYYY-MM-DDTHH:MM:SS[.f]Z`, and none of the other forms that `jiff` reads.
pub(super) fn time_of(value: Json<'_>) -> Option<Timestamp> {
    let text = value.spelling()?;
    let is_plain = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _, rest @ ..] if matches!(rest, [b'Z'] | [b'.', .., b'Z']));
    is_plain.then(|| text.parse().ok())?
}

fn is_opening(opening: Json<'_>) -> bool {
    let mut items = opening.items();
    let salted = items.next().and_then(Json::spelling).is_some_and(|salt| is_hex(salt, 32));
    salted
        && match (items.next(), items.next(), items.next()) {
            (Some(_), None, _) => true,
            (Some(text), Some(mark), None) => {
                mark.is("verbatim") && text.as_str().is_some_and(|text| Doc::parse(text).is_ok())
            }
            _ => false,
        }
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().fold(true, |all, digit| all & matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}
