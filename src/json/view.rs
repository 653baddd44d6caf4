//! Looking at scanned JSON without copying it.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

use super::node::{ESCAPED, HOLDS_REPEAT, LOSSY, Node, REPEATS_KEY, RESPELT};
use super::scalar::{same_bytes, unescape};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// One value inside a scanned text. Where a key repeats, the last one wins, as in JavaScript.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    text: &'a str,
    /// This value's node, then its descendants. Never empty.
    nodes: &'a [Node],
}

impl<'a> Json<'a> {
    #[inline]
    pub(super) fn first_of(text: &'a str, nodes: &'a [Node]) -> Self {
        Self { text, nodes: &nodes[..nodes[0].size as usize] }
    }

    #[inline]
    pub(super) fn all_of(text: &'a str, mut nodes: &'a [Node]) -> impl Iterator<Item = Self> + Clone {
        std::iter::from_fn(move || {
            let (first, rest) = nodes.split_at(nodes.first()?.size as usize);
            nodes = rest;
            Some(Self { text, nodes: first })
        })
    }

    #[inline]
    fn children(self, of: u8) -> impl Iterator<Item = Self> + Clone {
        Self::all_of(self.text, if self.first_byte() == of { &self.nodes[1..] } else { &[] })
    }

    #[inline]
    fn first_byte(self) -> u8 {
        self.nodes[0].first
    }

    #[inline]
    fn has(self, flag: u8) -> bool {
        self.nodes[0].flags & flag != 0
    }

    /// The exact text of this value.
    #[inline]
    pub fn raw(self) -> &'a str {
        &self.text[self.nodes[0].start as usize..self.nodes[0].end as usize]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.first_byte() {
            b'"' => Kind::String,
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Bool,
            _ => Kind::Number,
        }
    }

    #[inline]
    pub fn is_null(self) -> bool {
        self.first_byte() == b'n'
    }

    /// Whether [`Json::raw`] is already RFC 8785, with nothing lossy in it.
    #[inline]
    pub fn is_canonical(self) -> bool {
        !self.has(RESPELT)
    }

    /// Whether it holds a lone surrogate, a repeated key or a number that a double would change.
    #[inline]
    pub fn is_lossy(self) -> bool {
        self.has(LOSSY)
    }

    /// Whether this very object has some key twice.
    pub fn repeats_key(self) -> bool {
        self.has(REPEATS_KEY)
    }

    /// Whether this or any object inside it has some key twice.
    pub fn holds_repeated_key(self) -> bool {
        self.has(HOLDS_REPEAT)
    }

    /// A string's text. A lone surrogate becomes U+FFFD.
    #[inline]
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let inner = self.spelling()?;
        Some(if self.has(ESCAPED) { unescape(inner) } else { Cow::Borrowed(inner) })
    }

    /// What stands between a string's quotes, escapes and all.
    #[inline]
    pub fn spelling(self) -> Option<&'a str> {
        let node = self.nodes[0];
        (self.first_byte() == b'"').then(|| &self.text[node.start as usize + 1..node.end as usize - 1])
    }

    /// Whether this is the string `text`.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        self.first_byte() == b'"' && self.nodes[0].is_string(self.text, text)
    }

    /// Whether this is a string with just this between its quotes.
    #[inline]
    pub fn is_spelt(self, spelling: &str) -> bool {
        self.nodes[0].is_spelt(self.text, spelling) && self.first_byte() == b'"'
    }

    pub fn as_bool(self) -> Option<bool> {
        self.raw().parse().ok()
    }

    /// The double that JavaScript would read, which may be infinite.
    pub fn as_f64(self) -> Option<f64> {
        self.raw().parse().ok()
    }

    /// A number written as plain digits.
    #[inline]
    pub fn as_u64(self) -> Option<u64> {
        self.raw().parse().ok()
    }

    /// An array's items; nothing for any other value.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.children(b'[')
    }

    /// An object's keys, as JSON strings, and values, as written; nothing for any other value.
    #[inline]
    pub fn pairs(self) -> impl Iterator<Item = (Self, Self)> + Clone {
        let mut children = self.children(b'{');
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// An object's members, for a reader that knows which keys it may have, and in what order.
    #[inline]
    pub fn pairs_in_order(self) -> PairsInOrder<'a> {
        PairsInOrder { text: self.text, nodes: if self.first_byte() == b'{' { &self.nodes[1..] } else { &[] } }
    }

    /// An object's members, as written; nothing for any other value.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> + Clone {
        self.pairs().map(|(key, value)| (key.as_str().unwrap_or_default(), value))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let mut rest = if self.first_byte() == b'{' { &self.nodes[1..] } else { &[] };
        let mut found = None;
        while let [own, value, ..] = rest {
            if own.is_string(self.text, key) {
                found = Some(&rest[1..]);
                if !self.repeats_key() {
                    break;
                }
            }
            rest = &rest[1 + value.size as usize..];
        }
        found.map(|nodes| Self::first_of(self.text, nodes))
    }

    /// The member `key`, if it is a string.
    #[inline]
    pub fn text(self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.as_str()
    }

    /// The items of the member `key`; nothing unless it is an array.
    pub fn list(self, key: &str) -> impl Iterator<Item = Self> + Clone + use<'a> {
        self.get(key).into_iter().flat_map(Self::items)
    }

    /// The value at a JSON Pointer (RFC 6901).
    pub fn pointer(self, pointer: &str) -> Option<Self> {
        if pointer.is_empty() {
            return Some(self);
        }
        pointer.strip_prefix('/')?.split('/').try_fold(self, |value, token| match value.kind() {
            Kind::Array if token.starts_with(['0', '+']) && token != "0" => None,
            Kind::Array => value.items().nth(token.parse().ok()?),
            _ if token.contains('~') => value.get(&token.replace("~1", "/").replace("~0", "~")),
            _ => value.get(token),
        })
    }

    /// The value as JavaScript would read it and send it on: numbers are doubles, and infinity is null.
    pub fn to_value(self) -> Value {
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Bool => self.as_bool().into(),
            Kind::String => self.as_str().into(),
            Kind::Array => self.items().map(Self::to_value).collect(),
            Kind::Object => self.members().map(|(key, value)| (key, value.to_value())).collect(),
            Kind::Number => match self.as_f64() {
                // Whole numbers stay integers, so that 1.0 and 1 are one value.
                Some(whole) if whole.fract() == 0.0 && whole.abs() <= 2f64.powi(53) => (whole as i64).into(),
                other => other.into(),
            },
        }
    }
}

/// The members of an object that are not taken yet.
pub struct PairsInOrder<'a> {
    text: &'a str,
    nodes: &'a [Node],
}

impl<'a> PairsInOrder<'a> {
    /// The next member's value, if its key is spelt as `name`.
    #[inline(always)]
    pub fn take_if_named(&mut self, name: &str) -> Option<Json<'a>> {
        let (_, rest) = self.nodes.split_first().filter(|(key, _)| key.is_spelt(self.text, name))?;
        let value;
        (value, self.nodes) = rest.split_at(rest.first()?.size as usize);
        Some(Json { text: self.text, nodes: value })
    }

    #[inline]
    pub fn next_key(&self) -> Option<Json<'a>> {
        Json::all_of(self.text, self.nodes).next()
    }
}

/// For the node of a string in `text`. Most comparisons end at the length, without a look at the text.
impl Node {
    #[inline(always)]
    fn is_spelt(&self, text: &str, spelling: &str) -> bool {
        let (start, end) = (self.start as usize, self.end as usize);
        end - start == spelling.len() + 2 && same_bytes(&text.as_bytes()[start + 1..end - 1], spelling.as_bytes())
    }

    #[inline(always)]
    fn is_string(&self, text: &str, wanted: &str) -> bool {
        if self.flags & ESCAPED == 0 { self.is_spelt(text, wanted) } else { self.unescapes_to(text, wanted) }
    }

    #[cold]
    fn unescapes_to(&self, text: &str, wanted: &str) -> bool {
        unescape(&text[self.start as usize + 1..self.end as usize - 1]) == wanted
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.raw())
    }
}
