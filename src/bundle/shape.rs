//! The language in which the format says what is skeleton and what is a salted part.

use crate::json::{Json, Kind};

/// What a part holds, for choosing which parts to withhold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    Messages,
    Arguments,
    Results,
    Instructions,
    Tools,
    Paths,
    Other,
}

/// What the skeleton may hold at one place. `null` fits everywhere. A value that does not fit
/// becomes a part at that same place, which tells a reader that the skeleton is not the whole story.
#[derive(Debug)]
pub(super) enum Shape {
    Text,
    Flag,
    Count,
    /// Nothing: the value is always a part.
    Part(Class),
    List(&'static Shape),
    /// These members, in RFC 8785 order. All others form one part, at the pointer `…/*`.
    Object(&'static [Slot], Class),
}

pub(super) type Slot = (&'static str, Shape);

impl Shape {
    /// Whether `value` can stand in the skeleton here, whatever is inside it.
    #[inline]
    pub fn fits(&self, value: Json<'_>) -> bool {
        match (self, value.kind()) {
            (_, Kind::Null) | (Self::Flag, Kind::Bool) | (Self::List(_), Kind::Array) => true,
            (Self::Text, Kind::String) => !value.is_lossy(),
            (Self::Count, Kind::Number) => value.is_canonical() && value.as_u64().is_some(),
            (Self::Object(..), Kind::Object) => !value.repeats_key(),
            _ => false,
        }
    }
}
