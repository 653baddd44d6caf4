//! Recognising the values that a server makes up, and putting one in place of another.
//!
//! | A value is | Such as | It is known |
//! |---|---|---|
//! | distinctive | a UUID, `ord-7`, `1735689600` | wherever it stands as a whole word, keys and prose included |
//! | short | `7`, `ab` | only where the member's name says that it is an id: elsewhere 7 is a quantity |

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::leaves;
use crate::json::{Doc, Json};

pub fn is_distinctive(value: &str) -> bool {
    let mixed = value.contains(char::is_alphabetic) && value.contains(|char: char| char.is_ascii_digit());
    value.len() >= if mixed { 3 } else { 6 }
}

/// The words of a name in any style, in lower case and without a plural's `s`: `orderIDs` gives `order` and `id`.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for char in name.chars() {
        if after_lower && char.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = char.is_lowercase();
        spaced.extend(char.to_lowercase());
    }
    let words = spaced.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word.strip_suffix('s').unwrap_or(word).to_owned()).collect()
}

/// Whether a member's name says that its value refers to something.
pub fn names_an_id(member: &str) -> bool {
    const ENDINGS: [&str; 10] = ["code", "handle", "id", "key", "no", "number", "ref", "slug", "token", "uuid"];
    words(member).last().is_some_and(|word| ENDINGS.contains(&word.as_str()))
}

/// Distinctive values, each with the one that takes its place.
#[derive(Default)]
pub struct Renaming {
    names: HashMap<String, String>,
    lengths: BTreeSet<usize>,
}

impl Renaming {
    pub fn insert(&mut self, old: String, new: String) {
        self.lengths.insert(old.len());
        self.names.insert(old, new);
    }

    pub fn get(&self, old: &str) -> Option<&str> {
        self.names.get(old).map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Each value that stands in `text` as a whole word, by its start, with what takes its place.
    pub fn found_in<'t>(&self, text: &'t str) -> Vec<(usize, &'t str, &str)> {
        let splits_word = |at: usize| {
            text[..at].ends_with(|char: char| char.is_ascii_alphanumeric())
                && text[at..].starts_with(|char: char| char.is_ascii_alphanumeric())
        };
        let (mut found, mut free) = (Vec::new(), 0);
        for (start, _) in text.char_indices() {
            if start < free || splits_word(start) {
                continue;
            }
            let longest = self.lengths.iter().rev().find_map(|length| {
                let old = text.get(start..start + length).filter(|_| !splits_word(start + length))?;
                Some((start, old, self.get(old)?))
            });
            free = longest.map_or(free, |(start, old, _)| start + old.len());
            found.extend(longest);
        }
        found
    }

    /// `None` if there is nothing to rename.
    pub fn in_text(&self, text: &str) -> Option<String> {
        let (mut out, mut copied) = (String::new(), 0);
        for (start, old, new) in self.found_in(text) {
            out.extend([&text[copied..start], new]);
            copied = start + old.len();
        }
        (copied > 0).then(|| out + &text[copied..]).filter(|out| out != text)
    }

    /// The same for a leaf. A number is only ever renamed whole.
    pub fn in_leaf(&self, leaf: Json<'_>) -> Option<String> {
        leaf.as_str().map_or_else(|| self.get(leaf.raw()).map(String::from), |text| self.in_text(&text))
    }

    /// Renames in a text that may or may not be JSON.
    pub fn apply(&self, text: &str) -> String {
        match (!self.is_empty()).then(|| Doc::parse(text)) {
            None => text.to_owned(),
            Some(Ok(doc)) if doc.root().raw() == text => leaves::replaced(doc.root(), |leaf| self.in_leaf(leaf.value)),
            Some(Ok(doc)) => text.replacen(doc.root().raw(), &self.apply(doc.root().raw()), 1),
            Some(Err(_)) => self.in_text(text).unwrap_or_else(|| text.to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_are_renamed_and_each_once() {
        let mut renaming = Renaming::default();
        for (old, new) in [("ord-1", "ord-2"), ("ord-2", "ord-3"), ("123456", "654321")] {
            renaming.insert(old.to_owned(), new.to_owned());
        }
        assert_eq!(renaming.apply("é/ord-1, ord-2 ord-12 word-1"), "é/ord-2, ord-3 ord-12 word-1");
        assert_eq!(
            renaming.apply(" {\"ord-1\": [123456, \"123456\", 0.123456, 1.0]}\n"),
            " {\"ord-2\": [654321, \"654321\", 0.123456, 1.0]}\n"
        );
    }

    #[test]
    fn ids_are_known_by_the_last_word_of_their_name() {
        assert!(["id", "orderIDs", "order_id", "issue-number"].into_iter().all(names_an_id));
        assert!(!["paid", "quantity", "idle", ""].into_iter().any(names_an_id));
    }
}
