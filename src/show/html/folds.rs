//! Cutting a long list into parts, of which a browser need draw only the first.

/// A list whose items have rising numbers, which are the ends of their ids.
pub struct Folded<T> {
    items: Vec<(usize, T)>,
    size: usize,
    starts_open: bool,
}

/// Consecutive items, each with its number.
pub struct Fold<'a, T> {
    pub items: &'a [(usize, T)],
    pub first: usize,
    pub last: usize,
}

impl<T> Folded<T> {
    pub fn new(items: impl IntoIterator<Item = (usize, T)>, size: usize) -> Self {
        Self { items: items.into_iter().collect(), size, starts_open: true }
    }

    /// Folds the first part away too.
    pub fn close(&mut self) {
        self.starts_open = false;
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn is_long(&self) -> bool {
        self.items.len() > self.size
    }

    /// The items that are drawn at once.
    pub fn start(&self) -> &[(usize, T)] {
        self.items.chunks(self.size).next().filter(|_| self.starts_open).unwrap_or_default()
    }

    pub fn rest(&self) -> impl Iterator<Item = Fold<'_, T>> {
        let fold = |items| Some(Fold { items, first: items.first()?.0, last: items.last()?.0 });
        self.items.chunks(self.size).skip(self.starts_open.into()).filter_map(fold)
    }
}
