//! Counts by day, as bars.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::acceptance::Status;
use crate::show::words;

const DAY: i64 = 86_400;

/// Pixels for each day, where there is room.
const DAY_WIDTH: i64 = 44;

/// However long the period, a bar is at least one such share of it wide.
const FINEST: f64 = 300.0;

pub struct Chart {
    pub title: &'static str,
    pub bars: Vec<Bar>,
    /// The days from the first to the last.
    pub days: i64,
    /// The count of the busiest day.
    pub most: usize,
    pub undated: usize,
}

/// What had one status on one day. The bars of a day stand on each other.
pub struct Bar {
    pub day: i64,
    pub top: usize,
    pub count: usize,
    pub status: Status,
    pub date: String,
}

impl Chart {
    /// `period` takes in the time of every item.
    pub fn new(
        title: &'static str,
        period: [Timestamp; 2],
        items: impl Iterator<Item = (Option<Timestamp>, Status)>,
    ) -> Self {
        let day_of = |time: Timestamp| time.as_second().div_euclid(DAY) - period[0].as_second().div_euclid(DAY);
        let (mut counts, mut undated) = (BTreeMap::new(), 0);
        for (time, status) in items {
            match time {
                Some(time) => counts.entry((day_of(time), status)).or_insert((time, 0)).1 += 1,
                None => undated += 1,
            }
        }
        let mut bars = Vec::<Bar>::new();
        for ((day, status), (time, count)) in counts {
            let below = bars.last().filter(|bar| bar.day == day).map_or(0, |bar| bar.top);
            bars.push(Bar { day, top: below + count, count, status, date: words::date(time) });
        }
        let most = bars.iter().map(|bar| bar.top).max().unwrap_or(0);
        Self { title, bars, days: day_of(period[1]) + 1, most, undated }
    }

    /// How many have each status, over all days.
    pub fn legend(&self) -> BTreeMap<Status, usize> {
        let mut counts = BTreeMap::new();
        self.bars.iter().for_each(|bar| *counts.entry(bar.status).or_default() += bar.count);
        counts
    }

    pub fn pixels(&self) -> i64 {
        (self.days * DAY_WIDTH).min(1_000)
    }

    /// In days.
    pub fn bar_width(&self) -> f64 {
        (self.days as f64 / FINEST).max(0.8)
    }

    /// The width of the drawing, in days.
    pub fn width(&self) -> f64 {
        (self.days - 1) as f64 + self.bar_width()
    }
}
