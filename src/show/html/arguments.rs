//! A call's arguments by name, so that a long one hides no other.

use crate::json::{Doc, Json, Kind};
use crate::phrases::shortened;

/// A value of more bytes than this is taken apart if it has parts, and goes last if it has none.
const SHORT: usize = 200;

/// Characters of a long value that are shown.
const EXCERPT: usize = 2_000;

const MOST_SHOWN: usize = 200;
const DEEPEST: usize = 12;
const LONGEST_NAME: usize = 80;

#[derive(Default)]
pub struct Arguments {
    /// The short ones first. Empty for what is no object or list.
    pub shown: Vec<Argument>,
    /// How many did not fit.
    pub more: usize,
}

pub struct Argument {
    pub name: String,
    pub value: String,
    pub is_long: bool,
    pub is_cut: bool,
}

impl Arguments {
    pub fn of(text: &str) -> Self {
        let Ok(doc) = Doc::parse(text) else { return Self::default() };
        let mut found = Vec::new();
        collect(doc.root(), &ArgumentPlace::default(), &mut found);
        let more = found.len().saturating_sub(MOST_SHOWN);
        if more > 0 {
            // The far ends of lists go first, so that a list of thousands pushes out nothing that stands beside it.
            found.sort_by_key(|(furthest_item, _)| *furthest_item);
        }
        let mut shown: Vec<_> = found.into_iter().take(MOST_SHOWN).map(|(_, argument)| argument).collect();
        shown.sort_by_key(|argument| argument.is_long);
        Self { shown, more }
    }

    pub fn rest_in_words(&self) -> String {
        crate::show::words::several(self.more, "more value")
    }

    /// All on one line, each value cut to `chars`.
    pub fn in_line(&self, chars: usize) -> String {
        let each =
            self.shown.iter().map(|argument| format!("{}: {}", argument.name, shortened(&argument.value, chars)));
        each.chain((self.more > 0).then(|| format!("and {} more", self.more))).collect::<Vec<_>>().join(", ")
    }
}

/// Where a value is among the arguments.
#[derive(Default)]
struct ArgumentPlace {
    name: String,
    depth: usize,
    /// The highest number in a list on the way to it, or 0 if there is no list.
    furthest_item: usize,
}

/// Adds the parts of `whole`, each with its [`ArgumentPlace::furthest_item`].
fn collect(whole: Json<'_>, outer: &ArgumentPlace, found: &mut Vec<(usize, Argument)>) {
    let members = whole.members().map(|(name, value)| (shortened(&name, LONGEST_NAME).into_owned(), 0, value));
    let items = whole.items().zip(1_usize..).map(|(value, number)| (number.to_string(), number, value));
    for (name, item, value) in members.chain(items) {
        let place = ArgumentPlace {
            name: if outer.depth == 0 { name } else { format!("{} › {name}", outer.name) },
            depth: outer.depth + 1,
            furthest_item: outer.furthest_item.max(item),
        };
        let is_long = value.raw().len() > SHORT;
        if is_long && place.depth < DEEPEST && (value.members().next().is_some() || value.items().next().is_some()) {
            collect(value, &place, found);
            continue;
        }
        // Only words lose their quotes, so that "55" cannot be taken for 55.
        let words = value
            .as_str()
            .filter(|text| value.kind() == Kind::String && !text.is_empty() && Doc::parse(text.as_ref()).is_err());
        let (start, is_cut) = crate::phrases::clipped(words.as_deref().unwrap_or(value.raw()), EXCERPT);
        found.push((place.furthest_item, Argument { name: place.name, value: start.to_owned(), is_long, is_cut }));
    }
}
