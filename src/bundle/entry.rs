//! One line of a bundle, read and checked on its own.

use std::borrow::Cow;

use jiff::Timestamp;

use super::codes::{ENTRY_MALFORMED, PART_ALTERED, SKELETON_MISMATCH};
use super::shapes::EntryKind;
use super::{derived, walk};
use crate::finding::Code;
use crate::json::{Digest, Doc, Json, Kind};

/// The levels that a line puts around a value: the line, `open`, and the opening.
pub(super) const WRAPPING: usize = 3;

/// Something that evidence may hold, may have had withheld, or may never have had.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content<T> {
    Present(T),
    Withheld,
    Absent,
}

impl<T> Content<T> {
    pub fn present(self) -> Option<T> {
        match self {
            Self::Present(value) => Some(value),
            Self::Withheld | Self::Absent => None,
        }
    }

    /// Looks further into what is present; finding nothing there is absence.
    pub fn and_then<U>(self, look: impl FnOnce(T) -> Option<U>) -> Content<U> {
        match self {
            Self::Present(value) => look(value).map_or(Content::Absent, Content::Present),
            Self::Withheld => Content::Withheld,
            Self::Absent => Content::Absent,
        }
    }
}

/// The content of a part that was not withheld.
#[derive(Debug, Clone, Copy)]
pub struct Part<'a> {
    /// The `[salt,value]` that the digest covers.
    pub opening: Json<'a>,
    stored: Json<'a>,
    /// `stored` is a string that holds the value's exact JSON text.
    verbatim: bool,
}

impl<'a> Part<'a> {
    #[inline]
    fn open(opening: Json<'a>) -> Content<Self> {
        let mut items = opening.items().skip(1);
        match items.next() {
            Some(stored) => Content::Present(Self { opening, stored, verbatim: items.next().is_some() }),
            None => Content::Withheld,
        }
    }

    /// The value's JSON text.
    pub fn json(self) -> Cow<'a, str> {
        if self.verbatim { self.stored.as_str().unwrap_or_default() } else { Cow::Borrowed(self.stored.raw()) }
    }

    /// Looks at the value. `None` only for a verbatim text that is not JSON, which readers refuse.
    #[inline]
    pub fn with_value<T>(self, look: impl FnOnce(Json<'_>) -> T) -> Option<T> {
        if self.verbatim { Doc::parse(self.json()).ok().map(|doc| look(doc.root())) } else { Some(look(self.stored)) }
    }

    /// The value, if it is a string.
    pub fn text(self) -> Option<Cow<'a, str>> {
        if self.verbatim {
            self.with_value(|value| value.as_str().map(|text| Cow::Owned(text.into_owned())))?
        } else {
            self.stored.as_str()
        }
    }
}

/// An entry whose parts match their digests and whose skeleton is as the format says.
#[derive(Debug, Clone, Copy)]
pub struct Entry<'a> {
    pub seq: u32,
    /// `None` for a kind that this version does not know.
    pub kind: Option<EntryKind>,
    pub kind_name: &'a str,
    /// When the recorder saw this, by its own clock.
    pub seen: Option<Timestamp>,
    /// The skeleton of the recorded value.
    pub body: Json<'a>,
    /// False if something that belongs in the skeleton did not fit and is a part instead.
    pub legible: bool,
    pub(super) derived: Option<Json<'a>>,
    pub(super) prev: Json<'a>,
    pub(super) hash: Digest,
    event_type: &'a str,
    line: &'a str,
    listed: Json<'a>,
    open: Json<'a>,
}

/// Why a line is not a sound entry.
pub type Fault = (&'static Code, String);

impl<'a> Entry<'a> {
    /// Checks all that can be checked of a canonical line without its neighbours.
    pub fn read(line: Json<'a>) -> Result<Self, Fault> {
        let mut entry = Self::envelope(line).ok_or_else(|| (&ENTRY_MALFORMED, "is not an entry".to_owned()))?;
        entry.check_digests()?;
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

    fn envelope(line: Json<'a>) -> Option<Self> {
        let [skeleton, open] = exactly(line, ["entry", "open"])?;
        let [at, body, derived, kind, listed, prev, seq] =
            exactly(skeleton?, ["at", "body", "derived", "kind", "parts", "prev", "seq"])?;
        let (skeleton, body, kind_name) = (skeleton?, body?, kind?.spelling()?);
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
            hash: Digest::of(skeleton.raw()),
            event_type: event_type.flatten().unwrap_or_default(),
            line: line.raw(),
            listed: listed.filter(is_array)?,
            open: open.filter(is_array)?,
        })
    }

    fn check_digests(&self) -> Result<(), Fault> {
        let malformed = || (&ENTRY_MALFORMED, "has a malformed part".to_owned());
        let mut openings = self.open.items();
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
            } else if !Digest::of(opening.raw()).is_spelt(digest) {
                return Err((&PART_ALTERED, format!("has altered content at \"{pointer}\"")));
            } else if !is_opening(opening) {
                return Err(malformed());
            }
        }
        openings.next().map_or(Ok(()), |_| Err(malformed()))
    }

    /// Its hash in the chain, which commits to it and to every entry before it.
    pub fn hash(&self) -> Digest {
        self.hash
    }

    /// The line as stored, without its line feed.
    pub fn line(&self) -> &'a str {
        self.line
    }

    /// The `type` of an event, as spelt in the line; empty for other entries.
    pub fn event_type(&self) -> &'a str {
        self.event_type
    }

    /// Each part's pointer, and its content unless that was withheld.
    #[inline]
    pub fn parts(&self) -> impl Iterator<Item = (&'a str, Content<Part<'a>>)> + use<'a> {
        let pointers =
            self.listed.items().map(|listed| listed.items().next().and_then(Json::spelling).unwrap_or_default());
        pointers.zip(self.open.items().map(Part::open))
    }

    /// Each part's pointer and its salted digest, which withholding leaves as it is.
    pub fn commitments(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.listed.items().filter_map(|listed| {
            let mut fields = listed.items().filter_map(Json::spelling);
            fields.next().zip(fields.next())
        })
    }

    pub fn part(&self, pointer: &str) -> Content<Part<'a>> {
        self.parts().find(|(own, _)| *own == pointer).map_or(Content::Absent, |(_, content)| content)
    }

    /// Looks up the parts at `{before}{index}{after}`, for rising indexes, in linear time overall.
    pub fn parts_in_list(
        &self,
        before: &'static str,
        after: &'static str,
    ) -> impl FnMut(usize) -> Content<Part<'a>> + use<'a> {
        let indexed = move |(pointer, content): (&str, _)| {
            Some((pointer.strip_prefix(before)?.strip_suffix(after)?.parse::<usize>().ok()?, content))
        };
        let mut parts = self.parts().filter_map(indexed).peekable();
        move |index| {
            while parts.next_if(|(own, _)| *own < index).is_some() {}
            parts.next_if(|(own, _)| *own == index).map_or(Content::Absent, |(_, content)| content)
        }
    }
}

/// The members of a canonical object that has none but these, which are given in order.
#[inline]
fn exactly<'a, const N: usize>(object: Json<'a>, names: [&str; N]) -> Option<[Option<Json<'a>>; N]> {
    let mut pairs = object.pairs().peekable();
    let found = names.map(|name| pairs.next_if(|(key, _)| key.spelling() == Some(name)).map(|(_, value)| value));
    pairs.next().is_none().then_some(found)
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
