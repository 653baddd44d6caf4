//! Naming the places where two JSON values differ.

use std::collections::BTreeMap;

use super::canonical::write_canonical;
use super::view::{Json, Kind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Only the second value has it.
    Added,
    /// Only the first value has it.
    Removed,
    Changed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    /// A JSON Pointer.
    pub pointer: String,
    pub change: Change,
}

/// The innermost places where the values differ. Key order and spelling do not count; digits past
/// a double's precision, lone surrogates and repeated keys do.
pub fn differences(first: Json<'_>, second: Json<'_>) -> Vec<Difference> {
    let mut found = Vec::new();
    each_difference(first, second, |pointer, sides| {
        let change = match sides {
            [None, _] => Change::Added,
            [_, None] => Change::Removed,
            _ => Change::Changed,
        };
        found.push(Difference { pointer: pointer.to_owned(), change });
    });
    found
}

/// Visits the same places, each with what the two values hold there.
pub fn each_difference<'a>(first: Json<'a>, second: Json<'a>, mut visit: impl FnMut(&str, Sides<'a>)) {
    compare([Some(first), Some(second)], &mut String::new(), &mut visit);
}

type Sides<'a> = [Option<Json<'a>>; 2];

fn compare<'a>(sides: Sides<'a>, pointer: &mut String, visit: &mut impl FnMut(&str, Sides<'a>)) {
    let [Some(first), Some(second)] = sides else { return visit(pointer, sides) };
    if first.raw() == second.raw() {
        return;
    }
    match children(first, second) {
        Some(children) => {
            for (token, sides) in children {
                let length = pointer.len();
                pointer.extend(["/", &token]);
                compare(sides, pointer, visit);
                pointer.truncate(length);
            }
        }
        None if spelling(first) == spelling(second) => {}
        None => visit(pointer, sides),
    }
}

/// What two containers of one kind hold, paired by pointer token.
fn children<'a>(first: Json<'a>, second: Json<'a>) -> Option<Vec<(String, Sides<'a>)>> {
    let has_plain_keys = |object: Json<'_>| !object.repeats_key() && object.pairs().all(|(key, _)| !key.is_lossy());
    match (first.kind(), second.kind()) {
        (Kind::Array, Kind::Array) => {
            let (mut first, mut second) = (first.items(), second.items());
            let paired = (0usize..).map(|index| (index.to_string(), [first.next(), second.next()]));
            Some(paired.take_while(|(_, sides)| sides.iter().any(Option::is_some)).collect())
        }
        (Kind::Object, Kind::Object) if has_plain_keys(first) && has_plain_keys(second) => {
            let mut paired = BTreeMap::<String, Sides<'a>>::new();
            for (side, object) in [first, second].into_iter().enumerate() {
                for (key, value) in object.members() {
                    paired.entry(key.replace('~', "~0").replace('/', "~1")).or_default()[side] = Some(value);
                }
            }
            Some(paired.into_iter().collect())
        }
        _ => None,
    }
}

fn spelling(value: Json<'_>) -> String {
    let mut text = String::new();
    write_canonical(&mut text, value);
    text
}
