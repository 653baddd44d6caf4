//! Small forms that several tables share.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::json::Digest;

/// A SHA-256 digest: 64 hex digits.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pin(pub Digest);

impl TryFrom<String> for Pin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        super::value::digest_in(&text).map(Self).ok_or(
            "a SHA-256 digest is 64 hex digits\nget one from sha256sum, `proofmark canon --digest` or `proofmark draft`",
        )
    }
}

/// A list with something in it. A single item needs no brackets.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "OneOrMore<T>", bound = "T: JsonSchema", inline)]
pub struct NonEmpty<T>(pub Vec<T>);

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "it only describes a list in the schema")]
enum OneOrMore<T> {
    One(T),
    More(Vec<T>),
}

impl<T> std::ops::Deref for NonEmpty<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'a, T> IntoIterator for &'a NonEmpty<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;
    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

// An untagged enum would do, but it replaces an item's own error with one that says nothing.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for NonEmpty<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Items(PhantomData)).map(Self)
    }
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
    type Value = Vec<T>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("one item or a list")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        T::deserialize(StrDeserializer::new(text)).map(|item| vec![item])
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|item| vec![item])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
        let items = each(SeqAccessDeserializer::new(list))?;
        if items.is_empty() { Err(de::Error::custom("the list is empty\nname one item at least")) } else { Ok(items) }
    }
}

/// Reads a list so that an item that is refused as a whole is blamed at its own place, not at the list's.
pub fn each<'de, D: Deserializer<'de>, T: Deserialize<'de>>(list: D) -> Result<Vec<T>, D::Error> {
    #[derive(Deserialize)]
    struct ListItem<T>(T);
    Ok(Vec::deserialize(list)?.into_iter().map(|ListItem(item)| item).collect())
}

/// The same for a list that may be left out.
pub fn each_if_any<'de, D: Deserializer<'de>, T: Deserialize<'de>>(list: D) -> Result<Option<Vec<T>>, D::Error> {
    each(list).map(Some)
}

/// A TOML string on one line, in which nothing can hide or end a comment.
pub fn quoted(text: &str) -> String {
    let escape = |char: char| match char {
        '"' | '\\' => format!("\\{char}"),
        ' '..='~' => char.to_string(),
        _ if char.is_alphanumeric() => char.to_string(),
        _ => format!("\\U{:08X}", u32::from(char)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
