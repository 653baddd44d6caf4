//! Which steps come before which on one branch, without walking the branch each time.

use super::{StepId, Trail, TurnId};

/// A step's position when the turns are listed depth first, so that all that follows it on any
/// branch lies in one range.
pub type Place = (u32, StepId);

pub struct Lineage<'t> {
    trail: &'t Trail,
    /// For each turn, its number in that list, and that of the first turn that does not descend from it.
    ranks: Vec<(u32, u32)>,
}

impl<'t> Lineage<'t> {
    pub fn new(trail: &'t Trail) -> Self {
        let (turns, tree) = (&trail.turns, &trail.tree);
        let (mut ranks, mut next) = (vec![(0, 0); turns.len()], 0);
        // Turns whose parents form a loop come last, and the first of them stands in for a root.
        let roots = (0..turns.len()).filter(|&index| turns[index].parent.is_none()).chain(0..turns.len());
        for root in roots {
            // Each turn on the way down from the root, with its next child to visit.
            let mut path = Vec::new();
            let mut entering = Some(TurnId::at(root));
            loop {
                if let Some(turn) = entering.filter(|turn| ranks[turn.index()].0 == 0) {
                    next += 1;
                    ranks[turn.index()].0 = next;
                    path.push((turn, tree.first_child(turn)));
                }
                let Some((turn, next_child)) = path.last_mut() else { break };
                entering = *next_child;
                match entering {
                    Some(child) => *next_child = tree.next_sibling(child),
                    None => {
                        ranks[turn.index()].1 = next + 1;
                        path.pop();
                    }
                }
            }
        }
        Self { trail, ranks }
    }

    pub fn place(&self, step: StepId) -> Place {
        (self.ranks[self.trail[step].turn.index()].0, step)
    }

    /// The first place past all that follows `step`.
    fn reach(&self, step: StepId) -> Place {
        (self.ranks[self.trail[step].turn.index()].1, StepId::at(0))
    }

    /// Whether `later` comes after `step` on some branch.
    pub fn follows(&self, step: StepId, later: Place) -> bool {
        self.place(step) < later && later < self.reach(step)
    }

    /// Indexes some steps, so that the latest of them before any other step can be looked up.
    pub fn landmarks(&self, steps: impl Iterator<Item = StepId>) -> Landmarks<'_> {
        let mut sorted: Vec<_> = steps.zip(0..).collect();
        sorted.sort_by_key(|(step, _)| self.place(*step));
        let mut ranges = Vec::with_capacity(sorted.len());
        let mut open: Vec<(Place, Landmark)> = Vec::new();
        for next in sorted.into_iter().map(Some).chain([None]) {
            let has_ended = |(reach, _): &mut (Place, _)| next.is_none_or(|(step, _)| *reach <= self.place(step));
            while let Some((reach, _)) = open.pop_if(has_ended) {
                ranges.push((reach, open.last().map(|(_, outer)| *outer)));
            }
            if let Some((step, index)) = next {
                let landmark = Landmark { index, count: open.len() + 1 };
                ranges.push((self.place(step), Some(landmark)));
                open.push((self.reach(step), landmark));
            }
        }
        Landmarks { lineage: self, ranges }
    }
}

pub struct Landmarks<'l> {
    lineage: &'l Lineage<'l>,
    /// From each place on, the latest landmark.
    ranges: Vec<(Place, Option<Landmark>)>,
}

#[derive(Debug, Clone, Copy)]
pub struct Landmark {
    /// Its position among the steps as they were given.
    pub index: usize,
    /// The landmarks on its branch up to here, itself included.
    pub count: usize,
}

impl Landmarks<'_> {
    /// The latest landmark before `step` on its branch.
    pub fn before(&self, step: StepId) -> Option<Landmark> {
        let place = self.lineage.place(step);
        self.ranges[..self.ranges.partition_point(|(from, _)| *from < place)].last()?.1
    }
}
