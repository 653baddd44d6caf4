//! An entry: its skeleton, and its parts unless they are withheld.

use std::borrow::Cow;

use jiff::Timestamp;

use super::shapes::EntryKind;
use crate::json::{Digest, Doc, Json};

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
    pub(super) event_type: &'a str,
    pub(super) line: &'a str,
    pub(super) listed: Json<'a>,
    pub(super) open: Json<'a>,
}

impl<'a> Entry<'a> {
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
