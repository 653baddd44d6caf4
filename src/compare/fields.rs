//! The places where two texts differ, less those that the policy ignores.

use std::cell::Cell;

use super::generated::Counterparts;
use crate::json::{self, Doc, Json, Kind};
use crate::phrases::shortened;
use crate::policy::compare::{ComparedValue, Facet, Ignore};

/// The characters of a value that are shown.
const SHOWN: usize = 160;

/// The places that a finding spells out.
const NAMED: usize = 4;

/// How often JSON inside a string is looked into.
const NESTING: usize = 3;

/// One place where two values differ.
#[derive(Debug, Clone)]
pub struct Field {
    /// A JSON Pointer; empty for the whole value.
    pub place: String,
    /// What each run has there, shortened.
    pub sides: [Option<String>; 2],
}

pub(super) struct FieldComparer<'p> {
    rules: &'p [Ignore],
    /// `None` where both texts are of one run.
    counterparts: Option<&'p Counterparts>,
    ignored: Cell<usize>,
}

impl<'p> FieldComparer<'p> {
    pub fn new(rules: &'p [Ignore], counterparts: Option<&'p Counterparts>) -> Self {
        Self { rules, counterparts: counterparts.filter(|counterparts| counterparts.count > 0), ignored: Cell::new(0) }
    }

    /// How many differences [`FieldComparer::fields`] has passed over.
    pub fn ignored(&self) -> usize {
        self.ignored.get()
    }

    pub fn has_rules_for(&self, subject: ComparedValue<'_>) -> bool {
        self.counterparts.is_some() || self.rules.iter().any(|rule| rule.applies_to(subject))
    }

    pub fn counterparts(&self) -> Option<&Counterparts> {
        self.counterparts
    }

    /// Compares two texts as JSON where both are, and else as they stand. `place` is where they lie in `subject`.
    pub fn fields(&self, subject: ComparedValue<'_>, place: &str, texts: [Option<&str>; 2]) -> Vec<Field> {
        let counterparts = self.counterparts.filter(|_| !matches!(subject, ComparedValue::Tool(Facet::Definition, _)));
        let translated =
            counterparts.zip(texts[1]).map(|(counterparts, theirs)| counterparts.translate(theirs, texts[0]));
        let texts = [texts[0], translated.as_deref().or(texts[1])];
        let mut search = FieldSearch::default();
        if texts[0] != texts[1] {
            search.rules.extend(self.rules.iter().filter(|rule| rule.applies_to(subject)));
            if !search.as_json(place, texts, 0) {
                search.leaf(place, texts, true);
            }
        }
        self.ignored.set(self.ignored.get() + search.ignored);
        search.found
    }

    /// The same rules, for a look that should add nothing to [`FieldComparer::ignored`].
    pub fn uncounted(&self) -> Self {
        Self::new(self.rules, self.counterparts)
    }

    /// The same, for two texts of one run.
    pub fn within_one_run(&self) -> Self {
        Self::new(self.rules, None)
    }
}

#[derive(Default)]
struct FieldSearch<'p> {
    rules: Vec<&'p Ignore>,
    found: Vec<Field>,
    ignored: usize,
}

impl FieldSearch<'_> {
    /// False unless both texts are JSON objects or arrays.
    fn as_json(&mut self, place: &str, texts: [Option<&str>; 2], depth: usize) -> bool {
        let is_container = |doc: &Doc<'_>| matches!(doc.root().kind(), Kind::Object | Kind::Array);
        let [Some(first), Some(second)] = texts.map(|text| Doc::parse(text?).ok().filter(is_container)) else {
            return false;
        };
        json::each_difference(first.root(), second.root(), |pointer, sides| {
            self.values(&format!("{place}{pointer}"), sides, depth);
        });
        true
    }

    fn values(&mut self, place: &str, sides: [Option<Json<'_>>; 2], depth: usize) {
        let [Some(first), Some(second)] = sides.map(|side| side.filter(|value| !value.is_lossy())?.as_str()) else {
            return self.leaf(place, sides.map(|side| side.map(Json::raw)), false);
        };
        let (texts, before) = ([Some(&*first), Some(&*second)], self.found.len() + self.ignored);
        // A string is data, so JSON inside it that is only spelt otherwise still differs.
        if depth == NESTING || !self.as_json(place, texts, depth + 1) || self.found.len() + self.ignored == before {
            self.leaf(place, texts, true);
        }
    }

    fn leaf(&mut self, place: &str, sides: [Option<&str>; 2], is_text: bool) {
        let covering: Vec<_> =
            self.rules.iter().filter(|rule| rule.covers(place)).map(|rule| rule.matching()).collect();
        let masked = |text: &str| {
            // Unlike an empty text, a mark keeps a match from passing for no match at all.
            covering
                .iter()
                .flatten()
                .fold(text.to_owned(), |text, regex| regex.replace_all(&text, "\u{FFFF}").into_owned())
        };
        if !covering.is_empty()
            && (covering.iter().any(Option::is_none) || sides[0].map(masked) == sides[1].map(masked))
        {
            self.ignored += 1;
        } else {
            self.found.push(Field { place: place.to_owned(), sides: shown(sides, is_text) });
        }
    }
}

/// Two long texts are shown from just before the place where they part.
fn shown(sides: [Option<&str>; 2], quoted: bool) -> [Option<String>; 2] {
    let [first, second] = sides.map(Option::unwrap_or_default);
    let shared = first.bytes().zip(second.bytes()).take_while(|(one, other)| one == other).count();
    let start = if shared > SHOWN / 2 { first.floor_char_boundary(shared - SHOWN / 4) } else { 0 };
    let (quote, lead) = (if quoted { "\"" } else { "" }, if start > 0 { "…" } else { "" });
    sides.map(|text| Some(format!("{quote}{lead}{}{quote}", shortened(text?.get(start..)?, SHOWN))))
}

/// The first few places, in words.
pub(super) fn describe(fields: &[Field]) -> String {
    let spell = |field: &Field| {
        let place = if field.place.is_empty() { "it".into() } else { shortened(&field.place, SHOWN) };
        let [was, is] = field.sides.each_ref().map(|side| side.as_deref().unwrap_or("absent"));
        format!("{place} was {was} and is {is}")
    };
    let more = (fields.len() > NAMED).then(|| format!("and {} more", fields.len() - NAMED));
    fields.iter().take(NAMED).map(spell).chain(more).collect::<Vec<_>>().join("; ")
}
