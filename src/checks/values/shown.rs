//! Whether the model passed a text on to the person, byte for byte.

use std::cell::{LazyCell, OnceCell};

use aho_corasick::AhoCorasick;
use foldhash::HashMap;

use super::occurrences::{Occurrence, messages, said};
use crate::bundle::Content;
use crate::checks::case::Case;
use crate::policy::ToolPattern;
use crate::trail::{Attempt, Landmarks, Lineage, Place, StepId};

/// The calls that had to wait for a value to be shown.
#[derive(Default)]
pub struct Deadlines<'c> {
    /// By the latest occurrence before each.
    after: HashMap<StepId, Vec<&'c Attempt>>,
    /// Those that no occurrence comes before.
    pub too_early: Vec<&'c Attempt>,
}

impl<'c> Deadlines<'c> {
    pub fn new(case: &'c Case<'_>, tools: &[ToolPattern], found: &[Occurrence<'_>]) -> Self {
        let landmarks = LazyCell::new(|| case.lineage().landmarks(found.iter().map(|one| one.step)));
        let mut deadlines = Self::default();
        for call in case.attempts_at(tools).filter(|call| call.fate.may_have_run()) {
            match landmarks.before(let_go(call)) {
                Some(latest) => deadlines.after.entry(found[latest.index].step).or_default().push(call),
                None => deadlines.too_early.push(call),
            }
        }
        deadlines
    }

    pub fn of(&self, occurrence: StepId) -> &[&'c Attempt] {
        self.after.get(&occurrence).map_or(&[], Vec::as_slice)
    }
}

/// The decision, or with none the call itself, which comes after the text of its message.
fn let_go(call: &Attempt) -> StepId {
    call.decision.unwrap_or(call.call)
}

/// A text that no message holds.
pub struct Unshown<'c> {
    pub step: StepId,
    /// The call that it was due before.
    pub by: Option<&'c Attempt>,
    /// It may be in a message that was not read.
    pub may_be_hidden: bool,
}

/// `None` if any later message will do.
type ShowDeadline<'c> = Option<&'c [&'c Attempt]>;

pub struct Messages<'c> {
    lineage: &'c Lineage<'c>,
    /// By place.
    open: Vec<(Place, &'c str)>,
    withheld: Vec<Place>,
    /// The texts that the very next message does not hold.
    sought: Vec<(StepId, String, ShowDeadline<'c>)>,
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

    /// Asks that `text` be in some message after `step` on its branch, and before each call that it is due for.
    pub fn seek(&mut self, step: StepId, text: &str, due: ShowDeadline<'c>) {
        let lineage = self.lineage;
        let next = self.open.get(self.open.partition_point(|(place, _)| *place <= lineage.place(step)));
        let in_time =
            |message| due.into_iter().flatten().all(|call| lineage.follows(message, lineage.place(let_go(call))));
        if !next.is_some_and(|(place, content)| {
            lineage.follows(step, *place) && in_time(place.1) && said(content).contains(text)
        }) {
            self.sought.push((step, text.to_owned(), due));
        }
    }

    pub fn unshown(self) -> Vec<Unshown<'c>> {
        let mut texts: Vec<_> = self.sought.iter().map(|(_, text, _)| text.as_str()).collect();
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
        let among = |places| MessageRange { lineage: self.lineage, places, landmarks: OnceCell::new() };
        let (holders, withheld) = (places.iter().map(among).collect::<Vec<_>>(), among(&self.withheld));
        let mut unshown = Vec::new();
        for &(step, ref text, due) in &self.sought {
            let holders = texts.binary_search(&text.as_str()).map(|index| &holders[index]);
            let calls = due.into_iter().flatten().copied().map(Some).chain(due.is_none().then_some(None));
            let missed = calls.filter(|by| !holders.is_ok_and(|holders| holders.any_between(step, *by)));
            let is_hidden = |by| search.is_none() || withheld.any_between(step, by);
            unshown.extend(missed.map(|by| Unshown { step, by, may_be_hidden: is_hidden(by) }));
        }
        unshown
    }
}

/// Some messages, by place.
struct MessageRange<'m> {
    lineage: &'m Lineage<'m>,
    places: &'m Vec<Place>,
    landmarks: OnceCell<Landmarks<'m>>,
}

impl MessageRange<'_> {
    /// Whether one of them follows `step`: on the way to `call`, if there is one.
    fn any_between(&self, step: StepId, call: Option<&Attempt>) -> bool {
        let Self { lineage, places, .. } = *self;
        let candidate = match call {
            Some(call) => {
                let landmarks = self.landmarks.get_or_init(|| lineage.landmarks(places.iter().map(|place| place.1)));
                landmarks.before(let_go(call)).map(|latest| &places[latest.index])
            }
            None => places.get(places.partition_point(|place| *place <= lineage.place(step))),
        };
        candidate.is_some_and(|place| lineage.follows(step, *place))
    }
}
