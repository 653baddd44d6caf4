//! Places in the trail's lists. They take three bytes, since a long session holds millions of them.

use std::num::NonZeroU8;

use crate::limits;

/// A number up to [`Index::LAST`]. An `Option` of it is no larger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(C, packed)]
pub(super) struct Index {
    /// One more than the number's third byte.
    high: NonZeroU8,
    low: u16,
}

// No list is longer than the steps, but an event's id takes one bit more.
const _: () = assert!(2 * limits::STEPS + 2 < Index::LAST);

impl Index {
    pub const LAST: usize = 0xFE_FFFF;

    /// A larger number becomes the last. The builder refuses a session that has one.
    pub const fn new(number: usize) -> Self {
        let [low, middle, high, ..] = (if number < Self::LAST { number } else { Self::LAST }).to_le_bytes();
        Self { high: NonZeroU8::MIN.saturating_add(high), low: u16::from_le_bytes([low, middle]) }
    }

    pub fn get(self) -> usize {
        usize::from(self.high.get() - 1) << 16 | usize::from(self.low)
    }
}

macro_rules! index_type {
    ($($name:ident),*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(Index);

        impl $name {
            pub fn at(index: impl TryInto<usize>) -> Self {
                Self(Index::new(index.try_into().unwrap_or(Index::LAST)))
            }

            pub fn index(self) -> usize {
                self.0.get()
            }
        }
    )*};
}
index_type!(StepId, TurnId, ToolId);

#[cfg(test)]
mod tests {
    use super::Index;

    #[test]
    fn it_keeps_a_number_and_its_order() {
        let numbers = [0, 1, 255, 256, 65_535, 65_536, 65_537, 8_000_000, Index::LAST];
        assert_eq!(numbers.map(|number| Index::new(number).get()), numbers);
        assert!(numbers.map(Index::new).is_sorted_by(|one, next| one < next));
        assert_eq!(Index::new(usize::MAX).get(), Index::LAST);
    }
}
