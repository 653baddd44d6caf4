//! Giving each of some times a window of its own, as many as can be.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use foldhash::HashMap;

use super::clock::Window;

/// Pairs windows with times that they hold and that have the same key. No pairing has more pairs.
///
/// Each item comes with its key, and with the number that stands for it in the result.
pub fn pair<K: Eq + Hash>(
    windows: impl Iterator<Item = (K, Window, usize)>,
    times: impl Iterator<Item = (K, i64, usize)>,
) -> Vec<(usize, usize)> {
    let mut groups = HashMap::<K, (Vec<_>, Vec<_>)>::default();
    windows.for_each(|(key, window, number)| groups.entry(key).or_default().0.push((window, number)));
    for (key, time, number) in times {
        groups.get_mut(&key).into_iter().for_each(|group| group.1.push((time, number)));
    }
    let mut pairs = Vec::new();
    for (mut windows, mut times) in groups.into_values() {
        windows.sort_unstable();
        times.sort_unstable();
        // Each time takes the open window that closes first, which leaves the most for later times.
        let (mut unopened, mut open) = (windows.into_iter().peekable(), BinaryHeap::new());
        for (time, number) in times {
            while let Some((window, number)) = unopened.next_if(|(window, _)| window.start <= time) {
                open.push(Reverse((window.end, number)));
            }
            let still_open = std::iter::from_fn(|| open.pop()).find(|Reverse((end, _))| *end >= time);
            pairs.extend(still_open.map(|Reverse((_, window))| (window, number)));
        }
    }
    pairs
}

/// A window's end and its number.
type WindowEnd = (i64, usize);

/// Windows by key, for asking which of them holds a time.
pub struct Windows<K> {
    /// By start, each with the window so far that ends last.
    groups: HashMap<K, Vec<(i64, WindowEnd)>>,
}

impl<K: Eq + Hash> Windows<K> {
    pub fn new(windows: impl Iterator<Item = (K, Window, usize)>) -> Self {
        let mut groups = HashMap::<K, Vec<_>>::default();
        windows.for_each(|(key, window, number)| {
            groups.entry(key).or_default().push((window.start, (window.end, number)));
        });
        for group in groups.values_mut() {
            group.sort_unstable();
            (1..group.len()).for_each(|later| group[later].1 = group[later].1.max(group[later - 1].1));
        }
        Self { groups }
    }

    /// The number of a window with this key that holds all of `inner`.
    pub fn around(&self, key: &K, inner: Window) -> Option<usize> {
        let group = self.groups.get(key)?;
        let (_, (end, number)) = group[..group.partition_point(|(start, _)| *start <= inner.start)].last()?;
        (*end >= inner.end).then_some(*number)
    }

    pub fn holding(&self, key: &K, time: i64) -> Option<usize> {
        self.around(key, Window::new(time, time))
    }

    /// Whether some window with this key shares a time with `other`.
    pub fn overlap(&self, key: &K, other: Window) -> bool {
        self.around(key, Window { start: other.end, end: other.start }).is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The most pairs that any pairing has, by trying them all.
    fn most(windows: &[Window], times: &[i64], taken: u32) -> usize {
        let Some((time, rest)) = times.split_first() else { return 0 };
        let free = (0..windows.len()).filter(|&index| taken & 1 << index == 0 && windows[index].holds(*time));
        free.map(|index| 1 + most(windows, rest, taken | 1 << index)).fold(most(windows, rest, taken), usize::max)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn no_pairing_has_more_pairs(
            spans in prop::collection::vec((0..12i64, 0..6i64), 0..6),
            times in prop::collection::vec(0..16i64, 0..6),
        ) {
            let windows: Vec<_> = spans.iter().map(|(start, length)| Window::new(*start, start + length)).collect();
            let keyed = || windows.iter().enumerate().map(|(number, window)| ((), *window, number));
            let pairs = pair(keyed(), times.iter().enumerate().map(|(number, time)| ((), *time, number)));
            prop_assert!(pairs.iter().all(|&(window, time)| windows[window].holds(times[time])));
            prop_assert_eq!(pairs.len(), most(&windows, &times, 0));
            let index = Windows::new(keyed());
            for time in times {
                prop_assert_eq!(index.holding(&(), time).is_some(), windows.iter().any(|window| window.holds(time)));
            }
        }
    }
}
