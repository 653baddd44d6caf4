//! The tests of shape that all the formats use, and stopping at the first that fails.

use std::collections::HashSet;
use std::fmt::Display;
use std::hash::Hash;
use std::ops::Deref;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::finding::{Code, Finding};
use crate::json::{self, Digest, Json, Kind};

/// The result of checks of which each rests on the one before.
pub type Checked<T = ()> = Result<T, Box<Finding>>;

pub fn fault(code: &'static Code, message: impl Display) -> Box<Finding> {
    Box::new(Finding::new(code, message))
}

pub fn require(holds: bool, code: &'static Code, otherwise: impl Display) -> Checked {
    if holds { Ok(()) } else { Err(fault(code, otherwise)) }
}

/// An object costs up to a kilobyte once it is copied out of its text. A real receipt has a few hundred.
pub const OBJECTS: usize = 200_000;

/// Whether the value has few enough objects to be copied.
pub fn is_small(value: Json<'_>) -> bool {
    fn objects(value: Json<'_>) -> usize {
        let inside = value.items().chain(value.pairs().map(|(_, member)| member));
        usize::from(value.kind() == Kind::Object) + inside.map(objects).sum::<usize>()
    }
    objects(value) <= OBJECTS
}

/// The finding, if there is one.
pub fn found<T>(checked: Checked<T>) -> Option<Finding> {
    checked.err().map(|finding| *finding)
}

/// The only item, if there is exactly one.
pub fn sole<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}

/// Whether the value is an object with these keys and no others.
pub fn has_exactly(value: Json<'_>, keys: &[&str]) -> bool {
    value.kind() == Kind::Object
        && value.pairs().count() == keys.len()
        && keys.iter().all(|key| value.get(key).is_some())
}

/// Whether the value at `pointer` is the string `text`.
pub fn says(value: Json<'_>, pointer: &str, text: &str) -> bool {
    value.pointer(pointer).is_some_and(|found| found.is(text))
}

/// The time in the first ten characters of an id that TrueForge made: a lower-case ULID.
pub fn time_in_id(id: &str) -> Option<Timestamp> {
    const DIGITS: &str = "0123456789abcdefghjkmnpqrstvwxyz";
    let ulid = id.get(..26).filter(|ulid| ulid.chars().all(|digit| DIGITS.contains(digit)))?;
    let millis = ulid[..10].chars().try_fold(0, |sum, digit| Some(sum * 32 + i64::try_from(DIGITS.find(digit)?).ok()?));
    Timestamp::from_millisecond(millis?).ok()
}

pub fn all_differ<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.into_iter().all(|item| seen.insert(item))
}

/// A finding for each claim about `subject` that does not hold.
pub fn unless<const N: usize>(code: &'static Code, subject: &str, claims: [(bool, &str); N]) -> Vec<Finding> {
    let broken = claims.into_iter().filter(|(holds, _)| !holds);
    broken.map(|(_, otherwise)| Finding::new(code, format_args!("{subject} {otherwise}"))).collect()
}

/// A SHA-256 digest as these formats write one: 64 lower-case hex digits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Hex(String);

impl Hex {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Digest::of(bytes).to_string())
    }

    /// The digest of the value's RFC 8785 text.
    pub fn of_canonical(value: &serde_json::Value) -> Self {
        // A `Value` holds nothing that has no such text.
        Self::of(json::canonical(value).unwrap_or_default())
    }
}

impl TryFrom<String> for Hex {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let well_spelt = Digest::parse(&text).is_some_and(|digest| digest.is_spelt(&text));
        well_spelt.then_some(Self(text)).ok_or("a hash is not 64 lower-case hex digits")
    }
}

impl Deref for Hex {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Reads `value` as a `T`, or says which member of `subject` is wrong.
pub fn typed<T: serde::de::DeserializeOwned>(value: Json<'_>, code: &'static Code, subject: &str) -> Checked<T> {
    T::deserialize(value.to_value()).map_err(|error| fault(code, format_args!("{subject}: {:.200}", error.to_string())))
}
