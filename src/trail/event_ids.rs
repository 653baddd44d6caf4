//! The ids of a session's events, each stored once.
//!
//! TrueForge's ids are of one length and rise with time. Those that do are only appended, which spares a hash table
//! of a million entries. Any others are interned.

use foldhash::HashSet;
use string_interner::{DefaultStringInterner, DefaultSymbol, Symbol};

use super::index::Index;

/// Two from the same [`EventIds`] are equal just if their texts are. The lowest bit tells whether it rose.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct EventId(Index);

#[derive(Debug, Default)]
pub(super) struct EventIds {
    /// Ids of `width` bytes each, in rising order.
    rising: String,
    width: usize,
    count: usize,
    others: DefaultStringInterner,
    /// Those that a request has named, and no event has had yet.
    only_named: HashSet<EventId>,
}

impl EventId {
    fn new(index: usize, is_rising: bool) -> Self {
        Self(Index::new(2 * index + usize::from(is_rising)))
    }
}

impl EventIds {
    /// The id of an event, and whether an earlier one had it.
    pub fn of_event(&mut self, id: &str) -> (EventId, bool) {
        match self.find(id) {
            Some(known) => (known, !self.only_named.remove(&known)),
            None => (self.add(id), false),
        }
    }

    /// An id that one event gives for another.
    pub fn named(&mut self, id: &str) -> EventId {
        self.find(id).unwrap_or_else(|| {
            let added = self.add(id);
            self.only_named.insert(added);
            added
        })
    }

    /// Whether an event has had this id.
    pub fn has_event(&self, id: &str) -> bool {
        self.find(id).is_some_and(|known| !self.only_named.contains(&known))
    }

    pub fn text(&self, id: EventId) -> &str {
        let (index, is_rising) = (id.0.get() / 2, id.0.get() % 2 == 1);
        let other = || self.others.resolve(DefaultSymbol::try_from_usize(index)?);
        if is_rising { self.rising_at(index) } else { other().unwrap_or_default() }
    }

    fn find(&self, id: &str) -> Option<EventId> {
        if self.would_rise(id) {
            return None;
        }
        self.search(id).or_else(|| Some(EventId::new(self.others.get(id)?.to_usize(), false)))
    }

    fn add(&mut self, id: &str) -> EventId {
        if !self.would_rise(id) {
            return EventId::new(self.others.get_or_intern(id).to_usize(), false);
        }
        self.rising.push_str(id);
        (self.width, self.count) = (id.len(), self.count + 1);
        EventId::new(self.count - 1, true)
    }

    fn would_rise(&self, id: &str) -> bool {
        self.count == 0 || (id.len() == self.width && id > self.rising_at(self.count - 1))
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

    /// For every sequence of four of these ids, each either an event's own or only named.
    #[test]
    fn ids_are_equal_and_repeated_just_where_their_texts_are() {
        const TEXTS: [&str; 6] = ["", "aa", "ab", "b", "ba", "é"];
        const CHOICES: usize = 2 * TEXTS.len();
        for number in 0..CHOICES.pow(4) {
            let (mut store, mut ids, mut events) = (EventIds::default(), Vec::new(), Vec::new());
            for choice in (0..4).map(|place| number / CHOICES.pow(place) % CHOICES) {
                let text = TEXTS[choice / 2];
                if choice % 2 == 0 {
                    ids.push((text, store.named(text)));
                } else {
                    let (id, is_repeated) = store.of_event(text);
                    assert_eq!(is_repeated, events.contains(&text), "{text} after {ids:?}");
                    ids.push((text, id));
                    events.push(text);
                }
            }
            assert!(TEXTS.iter().all(|text| store.has_event(text) == events.contains(text)), "{ids:?}");
            for (text, id) in &ids {
                assert_eq!(store.text(*id), *text);
                assert!(ids.iter().all(|(other_text, other)| (other == id) == (other_text == text)), "{ids:?}");
            }
        }
    }
}
