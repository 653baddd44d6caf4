//! The ids of a session's events, each stored once.
//!
//! TrueForge's ids are of one length and rise with time. Those that do are only appended, which spares a hash table
//! of a million entries. Any others are interned.

use string_interner::{DefaultStringInterner, DefaultSymbol, Symbol};

use super::index::Index;

/// Two from the same [`EventIds`] are equal just if their texts are. The lowest bit tells whether it rose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EventId(Index);

#[derive(Debug, Default)]
pub(super) struct EventIds {
    /// Ids of `width` bytes each, in rising order.
    rising: String,
    width: usize,
    count: usize,
    others: DefaultStringInterner,
    /// By number, whether an event has had that id. A request may name one that none has.
    taken: Vec<bool>,
}

impl EventId {
    fn new(index: usize, is_rising: bool) -> Self {
        Self(Index::new(2 * index + usize::from(is_rising)))
    }

    /// Below twice the number of ids.
    fn number(self) -> usize {
        self.0.get()
    }
}

impl EventIds {
    pub fn intern(&mut self, id: &str) -> EventId {
        if self.count == 0 {
            self.width = id.len();
        }
        if self.would_rise(id) {
            self.rising.push_str(id);
            self.count += 1;
            return EventId::new(self.count - 1, true);
        }
        self.search(id).unwrap_or_else(|| EventId::new(self.others.get_or_intern(id).to_usize(), false))
    }

    /// Notes that an event has this id, and says whether an earlier one had it.
    pub fn take(&mut self, id: EventId) -> bool {
        self.taken.resize(self.taken.len().max(id.number() + 1), false);
        std::mem::replace(&mut self.taken[id.number()], true)
    }

    pub fn is_taken(&self, id: &str) -> bool {
        let other = || self.others.get(id).map(|symbol| EventId::new(symbol.to_usize(), false));
        !self.would_rise(id)
            && self.search(id).or_else(other).is_some_and(|id| self.taken.get(id.number()) == Some(&true))
    }

    pub fn text(&self, id: EventId) -> &str {
        let (index, is_rising) = (id.number() / 2, id.number() % 2 == 1);
        let other = || self.others.resolve(DefaultSymbol::try_from_usize(index)?);
        if is_rising { self.rising_at(index) } else { other().unwrap_or_default() }
    }

    fn would_rise(&self, id: &str) -> bool {
        id.len() == self.width && (self.count == 0 || id > self.rising_at(self.count - 1))
    }

    fn rising_at(&self, index: usize) -> &str {
        self.rising.get(index * self.width..(index + 1) * self.width).unwrap_or_default()
    }

    fn search(&self, id: &str) -> Option<EventId> {
        let mut range = 0..if id.len() == self.width { self.count } else { 0 };
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            match self.rising_at(middle).cmp(id) {
                std::cmp::Ordering::Less => range.start = middle + 1,
                std::cmp::Ordering::Equal => return Some(EventId::new(middle, true)),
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
            for (place, (text, id)) in ids.iter().enumerate() {
                let is_among_earlier = |text| ids[..place].iter().any(|(earlier, _)| *earlier == text);
                assert!(TEXTS.iter().all(|text| store.is_taken(text) == is_among_earlier(*text)), "{ids:?}");
                assert_eq!(store.take(*id), is_among_earlier(*text), "{ids:?}");
            }
        }
    }
}
