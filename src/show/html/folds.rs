//! Cutting a long list into parts, of which a browser need draw only the first.

/// A list whose items have rising numbers, which are the ends of their ids.
pub struct Folded<T> {
    /// Those that are drawn at once.
    start: Vec<(usize, T)>,
    rest: Vec<(usize, T)>,
    size: usize,
    is_pinned: fn(&T) -> bool,
}

/// Consecutive items, each with its number.
pub struct Fold<'a, T> {
    pub items: &'a [(usize, T)],
    pub first: usize,
    pub last: usize,
}

impl<T> Folded<T> {
    /// Draws the first `size` items at once, and every later one that is pinned.
    pub fn new(items: impl IntoIterator<Item = (usize, T)>, size: usize, is_pinned: fn(&T) -> bool) -> Self {
        let mut items = items.into_iter();
        let mut start: Vec<_> = items.by_ref().take(size).collect();
        let (pinned, rest): (Vec<_>, _) = items.partition(|(_, item)| is_pinned(item));
        start.extend(pinned);
        Self { start, rest, size, is_pinned }
    }

    /// Folds the first part away too, but for what is pinned.
    pub fn close(&mut self) {
        let (pinned, others) =
            std::mem::take(&mut self.start).into_iter().partition(|(_, item)| (self.is_pinned)(item));
        self.start = pinned;
        self.rest.splice(..0, others);
    }

    pub fn is_empty(&self) -> bool {
        self.start.is_empty() && self.rest.is_empty()
    }

    pub fn is_long(&self) -> bool {
        !self.rest.is_empty()
    }

    /// The items that are drawn at once.
    pub fn start(&self) -> &[(usize, T)] {
        &self.start
    }

    pub fn rest(&self) -> impl Iterator<Item = Fold<'_, T>> {
        let fold = |items| Some(Fold { items, first: items.first()?.0, last: items.last()?.0 });
        self.rest.chunks(self.size).filter_map(fold)
    }
}
