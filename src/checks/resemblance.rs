//! Whether one name looks like a slip for another.

use std::hash::BuildHasher;

use foldhash::HashMap;

/// Names this long can take two slips of the finger and still be recognised; shorter ones, one.
const TWO_SLIPS_FROM: usize = 8;
const ONE_SLIP_FROM: usize = 4;
/// Only so many letters of a name are compared, which bounds the work for each.
const LETTERS: usize = 48;

/// A name without its case and its separators, in which `set_stock`, `set-stock` and `setStock` are one.
fn letters(name: &str) -> Vec<char> {
    name.chars().filter(|char| char.is_alphanumeric()).flat_map(char::to_lowercase).take(LETTERS).collect()
}

fn slips_allowed(letters: &[char]) -> usize {
    usize::from(letters.len() >= ONE_SLIP_FROM) + usize::from(letters.len() >= TWO_SLIPS_FROM)
}

fn are_close(one: &[char], other: &[char]) -> bool {
    let text = |letters: &[char]| String::from_iter(letters);
    let slips = strsim::osa_distance(&text(one), &text(other));
    // `get_stock` and `set_stock`, or `lock_account` and `unlock_account`, are different words.
    let starts_another_word = one.first() != other.first() && (slips > 1 || one.get(1..) == other.get(1..));
    slips <= slips_allowed(one).max(slips_allowed(other)) && !starts_another_word
}

/// Whether `named` is `real` but for case, separators or a slip or two.
pub fn is_slip(named: &str, real: &str) -> bool {
    are_close(&letters(named), &letters(real))
}

/// Whether `named` is a slip for `real`, or one is the other with words added, as in `inventory-prod`.
pub fn is_variant(named: &str, real: &str) -> bool {
    let words = |name: &str| -> Vec<String> {
        name.split(|char: char| !char.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let extends =
        |long: &[String], short: &[String]| !short.is_empty() && (long.starts_with(short) || long.ends_with(short));
    let (one, other) = (words(named), words(real));
    is_slip(named, real) || extends(&one, &other) || extends(&other, &one)
}

/// Whether a glob such as `delet_*` or `*_Item` would match `real` but for a slip.
pub fn is_glob_slip(glob: &str, real: &str) -> bool {
    let (Some((start, end)), real) = (glob.split_once('*'), letters(real)) else { return is_slip(glob, real) };
    let (start, end) = (letters(start), letters(end));
    // Where the fixed part ends in the name is known only to within the slip.
    let lengths =
        |part: &[char]| (part.len().saturating_sub(1)..=part.len() + 1).filter(|length| *length <= real.len());
    let fits = |part: &[char], found: &[char]| part == found || (part.len() > ONE_SLIP_FROM && are_close(part, found));
    start.len() + end.len() >= ONE_SLIP_FROM
        && lengths(&start).any(|length| fits(&start, &real[..length]))
        && lengths(&end).any(|length| fits(&end, &real[real.len() - length..]))
}

/// Many names, among which slips are found without comparing with each.
///
/// Two names that are within two slips become equal once at most two letters are dropped from each.
#[derive(Default)]
pub struct NameIndex<'n> {
    by_remainder: HashMap<u64, Vec<&'n str>>,
}

impl<'n> NameIndex<'n> {
    pub fn new(names: impl Iterator<Item = &'n str>) -> Self {
        let mut index = Self::default();
        for name in names {
            remainders(name).into_iter().for_each(|key| index.by_remainder.entry(key).or_default().push(name));
        }
        index
    }

    /// The names that `named` is a slip for, perhaps more than once.
    pub fn slips_for(&self, named: &str) -> impl Iterator<Item = &'n str> {
        let candidates = remainders(named).into_iter().filter_map(|key| self.by_remainder.get(&key)).flatten();
        candidates.copied().filter(move |real| is_slip(named, real))
    }
}

/// The hashes of what is left of a name once no letter, one or two are dropped, in that order.
fn remainders(name: &str) -> Vec<u64> {
    let letters = String::from_iter(letters(name));
    let hash = |text: &str| foldhash::fast::FixedState::default().hash_one(text);
    let (mut keys, mut shorter) = (vec![hash(&letters)], String::new());
    let spans: Vec<_> = letters.char_indices().map(|(start, char)| (start, start + char.len_utf8())).collect();
    let mut push = |pieces: [&str; 3]| {
        shorter.clear();
        shorter.extend(pieces);
        keys.push(hash(&shorter));
    };
    spans.iter().for_each(|(start, end)| push([&letters[..*start], &letters[*end..], ""]));
    // The other name may be two letters longer, and so allow two slips.
    for (index, first) in spans.iter().enumerate().filter(|_| spans.len() + 2 >= TWO_SLIPS_FROM) {
        for second in &spans[index + 1..] {
            push([&letters[..first.0], &letters[first.1..second.0], &letters[second.1..]]);
        }
    }
    keys.dedup();
    keys
}
