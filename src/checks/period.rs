//! What only several sessions together can show.
//!
//! Sessions that are verified together are read twice, so that no trail need stay in memory. The first reading
//! leaves a [`Summary`] of each. The [`Period`] made from those is at hand when each is judged in the second.

use foldhash::HashMap;

use crate::finding::Judgement;
use crate::policy::Policy;
use crate::trail::Trail;

/// The little of one session that bears on others.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    session: Option<String>,
}

impl Summary {
    /// `None` if no rule looks beyond one session.
    pub fn of(trail: &Trail, policy: &Policy) -> Option<Self> {
        (!policy.state.is_empty()).then(|| Self { session: trail.session.clone() })
    }
}

/// The sessions that are verified together, as far as their integrity and origin hold.
#[derive(Debug, Default)]
pub struct Period {
    summaries: Vec<Summary>,
    /// Places in `summaries`, by session.
    places: HashMap<Option<String>, Vec<usize>>,
    /// What is found of the sessions as a whole, and of none in particular.
    pub judgement: Judgement,
}

impl Period {
    pub fn new(summaries: Vec<Summary>, _policy: &Policy) -> Self {
        let mut places = HashMap::<_, Vec<_>>::default();
        for (place, summary) in summaries.iter().enumerate() {
            places.entry(summary.session.clone()).or_default().push(place);
        }
        Self { summaries, places, judgement: Judgement::default() }
    }

    /// `None` for a session that was not believed, or has changed since the first reading. It is judged alone.
    pub fn place_of(&self, summary: &Summary) -> Option<usize> {
        self.places.get(&summary.session)?.iter().copied().find(|&place| self.summaries[place] == *summary)
    }
}
