//! The ids of a session's events, each stored once.
//!
//! TrueForge's ids are of one length and rise with time. Those that do are only appended, which spares a hash table
//! of a million entries. Any others are interned.

use std::num::NonZeroU32;

use string_interner::{DefaultStringInterner, DefaultSymbol, Symbol};

/// Two are equal just if their texts are. The lowest bit tells which store has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EventId(NonZeroU32);

#[derive(Debug, Default)]
pub(super) struct EventIds {
    /// Ids of `width` bytes each, in rising order.
    rising: String,
    width: usize,
    count: usize,
    others: DefaultStringInterner,
}

impl EventId {
    /// The builder's limits keep every index far below 2^31.
    fn new(index: usize, is_rising: bool) -> Self {
        Self(NonZeroU32::MIN.saturating_add((2 * index + usize::from(is_rising)).try_into().unwrap_or(u32::MAX)))
    }

    /// Below twice the number of ids.
    pub(super) fn number(self) -> usize {
        self.0.get() as usize - 1
    }
}

impl EventIds {
    pub fn intern(&mut self, id: &str) -> EventId {
        if self.count == 0 {
            self.width = id.len();
        }
        if id.len() == self.width {
            if self.count == 0 || id > self.rising_at(self.count - 1) {
                self.rising.push_str(id);
                self.count += 1;
                return EventId::new(self.count - 1, true);
            }
            if let Some(index) = self.search(id) {
                return EventId::new(index, true);
            }
        }
        EventId::new(self.others.get_or_intern(id).to_usize(), false)
    }

    pub fn text(&self, id: EventId) -> &str {
        let (index, is_rising) = (id.number() / 2, id.number() % 2 == 1);
        let other = || self.others.resolve(DefaultSymbol::try_from_usize(index)?);
        if is_rising { self.rising_at(index) } else { other().unwrap_or_default() }
    }

    fn rising_at(&self, index: usize) -> &str {
        self.rising.get(index * self.width..(index + 1) * self.width).unwrap_or_default()
    }

    fn search(&self, id: &str) -> Option<usize> {
        let mut range = 0..self.count;
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            match self.rising_at(middle).cmp(id) {
                std::cmp::Ordering::Less => range.start = middle + 1,
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Greater => range.end = middle,
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::EventIds;

    /// For every sequence of five of these ids.
    #[test]
    fn ids_are_equal_just_where_their_texts_are() {
        const TEXTS: [&str; 6] = ["", "aa", "ab", "b", "ba", "é"];
        for number in 0..TEXTS.len().pow(5) {
            let texts = (0..5).map(|place| TEXTS[number / TEXTS.len().pow(place) % TEXTS.len()]);
            let mut store = EventIds::default();
            let ids: Vec<_> = texts.map(|text| (text, store.intern(text))).collect();
            for (text, id) in &ids {
                assert_eq!(store.text(*id), *text);
                assert!(ids.iter().all(|(other_text, other)| (other == id) == (other_text == text)), "{ids:?}");
            }
        }
    }
}
