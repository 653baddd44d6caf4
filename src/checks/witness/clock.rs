//! How far the witness's clock is from the server's, as far as the two accounts show it.

/// From one time to another, both included, in milliseconds since 1970. Also a range of differences.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Window {
    pub start: i64,
    pub end: i64,
}

impl Window {
    pub fn new(start: i64, end: i64) -> Self {
        Self { start, end: end.max(start) }
    }

    pub fn holds(self, time: i64) -> bool {
        (self.start..=self.end).contains(&time)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    fn widened(self, by: i64) -> Self {
        Self { start: self.start - by, end: self.end + by }
    }

    fn narrowed_to(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    /// The items that lie inside, of a list that is sorted by `time`.
    pub fn among<T>(self, items: &[T], time: impl Fn(&T) -> i64) -> &[T] {
        let from = &items[items.partition_point(|item| time(item) < self.start)..];
        &from[..from.partition_point(|item| time(item) <= self.end)]
    }
}

/// Both parties cut their times to milliseconds.
const ROUNDING: i64 = 2;

/// NTP moves a clock by at most one part in this many.
const DRIFT: i64 = 2000;

/// At one time by the server's clock, the bounds on the witness's clock minus the server's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ClockAnchor {
    at: i64,
    difference: Window,
}

impl ClockAnchor {
    /// The witness saw all of `seen` happen, and by the server's clock that lay within `during`.
    pub fn new(seen: Window, during: Window) -> Self {
        let (least, most) = (seen.end - during.end, seen.start - during.start);
        let slack = ROUNDING + (during.end - during.start) / DRIFT;
        Self { at: during.start, difference: Window::new(least.min(most), most.max(least)).widened(slack) }
    }

    fn difference_at(self, time: i64) -> Window {
        self.difference.widened((time - self.at).abs() / DRIFT)
    }

    fn narrowed_by(self, other: Self) -> Self {
        Self { difference: self.difference.narrowed_to(other.difference_at(self.at)), ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ClockOffset {
    /// In order of time, each narrowed by all the others.
    Anchored(Vec<ClockAnchor>),
    /// The anchors contradict each other, as when a clock is set. This range holds them all.
    Stepped(Window),
    /// The policy says that the clocks are no further apart than this.
    Stated(i64),
    /// Nothing shows the difference.
    Unknown,
}

impl ClockOffset {
    /// The difference that is allowed for where nothing bounds it: what Kerberos tolerates by default.
    pub const ASSUMED: i64 = 5 * 60 * 1000;

    /// `None` if there are no anchors.
    pub fn anchored(mut anchors: Vec<ClockAnchor>) -> Option<Self> {
        let hull = anchors.iter().map(|anchor| anchor.difference).reduce(Window::hull)?;
        anchors.sort_by_key(|anchor| anchor.at);
        for later in 1..anchors.len() {
            anchors[later] = anchors[later].narrowed_by(anchors[later - 1]);
        }
        for later in (1..anchors.len()).rev() {
            anchors[later - 1] = anchors[later - 1].narrowed_by(anchors[later]);
        }
        let agree = anchors.iter().all(|anchor| anchor.difference.start <= anchor.difference.end);
        Some(if agree { Self::Anchored(anchors) } else { Self::Stepped(hull) })
    }

    /// The witness's clock minus the server's, at this time by the server's.
    pub fn difference_at(&self, time: i64) -> Window {
        match self {
            Self::Anchored(anchors) => {
                let next = anchors.partition_point(|anchor| anchor.at < time);
                let nearest = anchors[next.saturating_sub(1)..].iter().take(2);
                let bounds = nearest.map(|anchor| anchor.difference_at(time));
                bounds.reduce(Window::narrowed_to).unwrap_or(Window::new(-Self::ASSUMED, Self::ASSUMED))
            }
            Self::Stepped(hull) => *hull,
            Self::Stated(most) => Window::new(-most, *most),
            Self::Unknown => Window::new(-Self::ASSUMED, Self::ASSUMED),
        }
    }

    /// All that the witness's clock may have shown during this window of the server's.
    pub fn at_witness(&self, window: Window) -> Window {
        let start = window.start + self.difference_at(window.start).start;
        Window::new(start, window.end + self.difference_at(window.end).end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anchor(seen: i64, from: i64, until: i64) -> ClockAnchor {
        ClockAnchor::new(Window::new(seen, seen), Window::new(from, until))
    }

    #[test]
    fn anchors_narrow_each_other_and_drift_widens_them() {
        let clock = ClockOffset::anchored(vec![anchor(5050, 0, 100), anchor(5210, 200, 300)]).unwrap();
        assert_eq!(clock.difference_at(200), Window::new(4948, 5012));
        assert_eq!(clock.difference_at(200 + 10 * DRIFT), Window::new(4938, 5022));
    }

    #[test]
    fn a_clock_that_was_set_keeps_every_difference_possible() {
        let clock = ClockOffset::anchored(vec![anchor(50, 0, 100), anchor(9250, 200, 300)]).unwrap();
        assert_eq!(clock, ClockOffset::Stepped(Window::new(-52, 9052)));
    }
}
