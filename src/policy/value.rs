//! Values found in a trail, and the pointers that find them.

use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::json::{self, Digest, Doc, Json, Kind};

/// A JSON Pointer. "" is the whole text, JSON or not. It goes on into JSON inside a string, and `*`
/// stands for each item of an array.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pointer(String);

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if !text.is_empty() && !text.starts_with('/') {
            let meant = text.trim_start_matches(['$', '.', '#', '/']).replace(['.', '['], "/").replace(']', "");
            return Err(format!("a JSON Pointer starts with /\nwrite \"/{meant}\", or \"\" for the whole value"));
        }
        if text.split('~').skip(1).any(|rest| !rest.starts_with(['0', '1'])) {
            return Err("a JSON Pointer has no bare ~\nwrite ~0 for ~ and ~1 for /".to_owned());
        }
        Ok(Self(text))
    }
}

impl Pointer {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Each value that it names in `text`, with `None` wherever it leads nowhere.
    pub fn values_in(&self, text: &str) -> Vec<Option<Value>> {
        if self.0.is_empty() {
            return vec![Some(Value::whole(text))];
        }
        Doc::parse(text).map_or_else(|_| vec![None], |doc| self.values_at(doc.root()))
    }

    /// The same in what is already parsed.
    pub fn values_at(&self, root: Json<'_>) -> Vec<Option<Value>> {
        let mut found = Vec::with_capacity(1);
        follow(root, &self.0, 0, &mut found);
        found
    }

    /// The one value that it names in `text`.
    pub fn value_in(&self, text: &str) -> Option<Value> {
        Value::only(self.values_in(text))
    }

    /// The same, for the text of a string: all of it is that string, even if it spells JSON.
    pub(super) fn value_in_string(&self, text: String) -> Option<Value> {
        if self.0.is_empty() { Some(Value::string(text)) } else { self.value_in(&text) }
    }
}

/// How often in a row a pointer goes into a string. Each time takes a copy of all that is in it.
const STRINGS_DEEP: usize = 4;

fn follow(value: Json<'_>, pointer: &str, strings: usize, found: &mut Vec<Option<Value>>) {
    let Some(tail) = pointer.get(1..) else { return found.push(Some(Value::of(value))) };
    let (token, rest) = pointer.split_at(tail.find('/').map_or(pointer.len(), |end| end + 1));
    match value.as_str().filter(|_| strings < STRINGS_DEEP).map(Doc::parse) {
        Some(Ok(inner)) => follow(inner.root(), pointer, strings + 1, found),
        _ if token == "/*" && value.kind() == Kind::Array => {
            value.items().for_each(|item| follow(item, rest, 0, found))
        }
        _ => match value.pointer(token) {
            Some(inner) => follow(inner, rest, 0, found),
            None => found.push(None),
        },
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// A value as it was sent.
#[derive(Debug, Clone)]
pub struct Value {
    text: String,
    form: ValueForm,
    /// Kept, since many small values can be held against one large one.
    canonical_digest: OnceLock<Option<Digest>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ValueForm {
    /// The text of a string.
    Text,
    /// The JSON of anything else, and of a string that has a lone surrogate.
    Json,
    /// All of a result, answer or file, which may or may not be JSON.
    Whole,
}

impl Value {
    fn new(text: String, form: ValueForm) -> Self {
        Self { text, form, canonical_digest: OnceLock::new() }
    }

    /// The value, if exactly one was found.
    pub fn only(mut found: Vec<Option<Self>>) -> Option<Self> {
        found.pop().filter(|_| found.is_empty())?
    }

    pub fn whole(text: &str) -> Self {
        Self::new(text.to_owned(), ValueForm::Whole)
    }

    pub(super) fn string(text: String) -> Self {
        Self::new(text, ValueForm::Text)
    }

    pub fn of(value: Json<'_>) -> Self {
        match value.as_str().filter(|_| !value.is_lossy()) {
            Some(text) => Self::new(text.into_owned(), ValueForm::Text),
            None => Self::new(value.raw().to_owned(), ValueForm::Json),
        }
    }

    pub(crate) fn literal(value: &serde_json::Value) -> Self {
        match value {
            serde_json::Value::String(text) => Self::new(text.clone(), ValueForm::Text),
            other => Self::new(other.to_string(), ValueForm::Json),
        }
    }

    fn parsed(&self) -> Option<Doc<'_>> {
        (self.form != ValueForm::Text).then(|| Doc::parse(&self.text).ok())?
    }

    /// A string's text, or anything else as it was written. `None` if it has no UTF-8 form.
    pub fn text(&self) -> Option<&str> {
        (self.form != ValueForm::Json || !self.text.starts_with('"')).then_some(&self.text)
    }

    /// Whether it is null or blank, and so says nothing.
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty() || (self.form != ValueForm::Text && self.text == "null")
    }

    /// The digest that it spells.
    pub fn as_digest(&self) -> Option<Digest> {
        digest_in(&self.text)
    }

    /// The SHA-256 of its RFC 8785 form, if it has one.
    pub fn canonical_digest(&self) -> Option<Digest> {
        *self.canonical_digest.get_or_init(|| {
            self.parsed().map_or_else(|| Some(self.canonical()), |doc| rfc8785(doc.root()).ok()).map(Digest::of)
        })
    }

    pub fn to_json(&self) -> serde_json::Value {
        self.parsed().map_or_else(|| self.text.as_str().into(), |doc| doc.root().to_value())
    }

    /// A short text that equal values share: the value itself, or the digest of a long one.
    pub fn spelling(&self) -> String {
        const LONGEST: usize = 80;
        if let Some(digest) = self.as_digest() {
            return digest.to_string();
        }
        let text = if self.parsed().is_some() { Cow::Owned(self.canonical()) } else { Cow::Borrowed(&self.text) };
        if text.len() > LONGEST { Digest::of(&*text).to_string() } else { text.into_owned() }
    }

    /// `None` where that depends on the reader, as with integers past 2^53.
    pub fn equals(&self, other: &Self) -> Option<bool> {
        let comparable = self.form == other.form || self.form == ValueForm::Whole || other.form == ValueForm::Whole;
        if comparable && self.text == other.text {
            return Some(true);
        }
        if self.canonical_digest().zip(other.canonical_digest()).is_some_and(|(own, other)| own != other) {
            return Some(false);
        }
        if self.canonical() == other.canonical() {
            return Some(true);
        }
        (self.to_json() != other.to_json()).then_some(false)
    }

    fn canonical(&self) -> String {
        let mut out = String::with_capacity(self.text.len() + 2);
        match self.parsed() {
            Some(doc) => json::write_canonical(&mut out, doc.root()),
            None => json::write_string(&mut out, &self.text),
        }
        out
    }
}

/// Reads a digest as tools print it: in either case, perhaps after `sha256:`.
pub(super) fn digest_in(text: &str) -> Option<Digest> {
    let text = text.trim().trim_matches('"');
    Digest::parse(text.strip_prefix("sha256:").unwrap_or(text))
}

/// The RFC 8785 text of a value, or why it has none. Numbers are rounded to doubles, as the RFC says.
pub fn rfc8785(value: Json<'_>) -> Result<String, &'static str> {
    if !value.is_lossy() {
        let mut out = String::with_capacity(value.raw().len());
        json::write_canonical(&mut out, value);
        return Ok(out);
    }
    if value.holds_repeated_key() {
        return Err("an object has the same key twice");
    }
    if has_lone_surrogate(value) {
        return Err("a string has a lone surrogate");
    }
    let too_large = "a number is too large for a double";
    if any_lossy(value, |leaf| leaf.as_f64().is_some_and(f64::is_infinite)) {
        return Err(too_large);
    }
    json::canonical(&value.to_value()).map_err(|_| too_large)
}

fn has_lone_surrogate(value: Json<'_>) -> bool {
    any_lossy(value, |leaf| leaf.kind() == Kind::String)
}

fn any_lossy(value: Json<'_>, test: fn(Json<'_>) -> bool) -> bool {
    let mut inside = value.items().chain(value.pairs().flat_map(<[_; 2]>::from));
    value.is_lossy() && (test(value) || inside.any(|inner| any_lossy(inner, test)))
}
