//! Visiting and replacing the strings, numbers and keys of a JSON text, and leaving every other byte as it is.

use crate::json::{self, Json, Kind};

/// A string, a number or a key.
pub struct Leaf<'a, 'p> {
    pub value: Json<'a>,
    /// Where it stands. A key has its member's pointer.
    pub pointer: &'p str,
    /// The name of the nearest member around it; empty for a key.
    pub member: &'p str,
}

impl<'a> Leaf<'a, '_> {
    /// A string's text, or a number's digits.
    pub fn text(&self) -> std::borrow::Cow<'a, str> {
        self.value.as_str().unwrap_or(self.value.raw().into())
    }

    /// The JSON for `text` in its place: a number stays one if it can.
    pub fn spell(&self, text: &str) -> String {
        let mut out = String::new();
        match self.value.kind() {
            Kind::Number if serde_json::from_str::<serde_json::Number>(text).is_ok() => out.push_str(text),
            _ => json::write_string(&mut out, text),
        }
        out
    }
}

/// Visits them in the order of the text.
pub fn each<'a>(root: Json<'a>, mut visit: impl FnMut(Leaf<'a, '_>)) {
    descend(root, &mut String::new(), "", &mut visit);
}

fn descend<'a>(value: Json<'a>, pointer: &mut String, member: &str, visit: &mut impl FnMut(Leaf<'a, '_>)) {
    let length = pointer.len();
    if matches!(value.kind(), Kind::String | Kind::Number) {
        visit(Leaf { value, pointer, member });
    }
    for (index, item) in value.items().enumerate() {
        pointer.extend(["/", &index.to_string()]);
        descend(item, pointer, member, visit);
        pointer.truncate(length);
    }
    for (key, inner) in value.pairs() {
        let name = key.as_str().unwrap_or_default();
        pointer.extend(["/", &name.replace('~', "~0").replace('/', "~1")]);
        visit(Leaf { value: key, pointer, member: "" });
        descend(inner, pointer, &name, visit);
        pointer.truncate(length);
    }
}

/// The text of `root`, with the new text that `replace` gives for any leaf.
pub fn replaced(root: Json<'_>, mut replace: impl FnMut(&Leaf<'_, '_>) -> Option<String>) -> String {
    let mut edits = Vec::new();
    each(root, |leaf| edits.extend(replace(&leaf).map(|text| (leaf.value, leaf.spell(&text)))));
    spliced(root, edits)
}

/// The text of `root`, with other JSON in place of some values inside it, which must come in order.
pub fn spliced(root: Json<'_>, edits: Vec<(Json<'_>, String)>) -> String {
    let (whole, mut out, mut copied) = (root.raw(), String::with_capacity(root.raw().len()), 0);
    for (old, new) in edits {
        let start = old.raw().as_ptr().addr() - whole.as_ptr().addr();
        out.extend([&whole[copied..start], &new]);
        copied = start + old.raw().len();
    }
    out + &whole[copied..]
}
