//! Whether the model passed a text on to the person, byte for byte.

use aho_corasick::AhoCorasick;

use super::occurrences::{messages, said};
use crate::bundle::Content;
use crate::checks::case::Case;
use crate::trail::{Lineage, Place, StepId};

pub struct Messages<'c> {
    lineage: &'c Lineage<'c>,
    /// By place.
    open: Vec<(Place, &'c str)>,
    withheld: Vec<Place>,
    /// The texts that the very next message does not hold.
    sought: Vec<(StepId, String)>,
}

impl<'c> Messages<'c> {
    pub fn new(case: &'c Case<'_>) -> Self {
        let (mut open, mut withheld) = (Vec::new(), Vec::new());
        for (step, content) in messages(case.trail) {
            match content {
                Content::Present(content) => open.push((case.lineage().place(step), content)),
                _ => withheld.push(case.lineage().place(step)),
            }
        }
        open.sort_unstable_by_key(|(place, _)| *place);
        withheld.sort_unstable();
        Self { lineage: case.lineage(), open, withheld, sought: Vec::new() }
    }

    /// Asks that `text` be in some message after `step` on its branch.
    pub fn seek(&mut self, step: StepId, text: &str) {
        let lineage = self.lineage;
        let next = self.open.get(self.open.partition_point(|(place, _)| *place <= lineage.place(step)));
        if !next.is_some_and(|(place, content)| lineage.follows(step, *place) && said(content).contains(text)) {
            self.sought.push((step, text.to_owned()));
        }
    }

    /// The steps whose text is in no such message, each with whether it may be in one that was not read.
    pub fn unshown(self) -> Vec<(StepId, bool)> {
        let mut texts: Vec<_> = self.sought.iter().map(|(_, text)| text.as_str()).collect();
        texts.sort_unstable();
        texts.dedup();
        // One pass over the messages, however many texts there are.
        let (search, mut places) = (AhoCorasick::new(&texts).ok(), vec![Vec::new(); texts.len()]);
        for (search, (place, content)) in search.iter().cycle().zip(&self.open).take_while(|_| !texts.is_empty()) {
            for found in search.find_overlapping_iter(&*said(content)) {
                let places = &mut places[found.pattern().as_usize()];
                places.extend((places.last() != Some(place)).then_some(*place));
            }
        }
        let lineage = self.lineage;
        let any_after = |step, places: &[Place]| {
            let next = places.get(places.partition_point(|place| *place <= lineage.place(step)));
            next.is_some_and(|place| lineage.follows(step, *place))
        };
        let unshown = self.sought.iter().filter(|(step, text)| {
            !texts.binary_search(&text.as_str()).is_ok_and(|index| any_after(*step, &places[index]))
        });
        unshown.map(|(step, _)| (*step, search.is_none() || any_after(*step, &self.withheld))).collect()
    }
}
