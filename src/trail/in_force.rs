//! Which recorded spec, if any, is shown to have been in force for each turn.
//!
//! A spec can be edited with no event, so having recorded one shows nothing about the past. One counts for
//! a turn on either of two grounds:
//!
//! | The spec is | It counts if |
//! |---|---|
//! | inline | it was seen after the turn began, and the session's `updated_at` was last moved by that turn |
//! | inline or saved | the recorder saw it before the turn and after it, and no other in between |
//!
//! Even then it does not count if the events contradict it.

use std::collections::BTreeSet;

use super::attempt::Attempt;
use super::contradiction::{self, Contradiction};
use super::setup::{Sameness, Setup};
use super::step::{StepId, StepKind, Time, TurnId};
use super::{Trail, TurnStatus};

/// How far `updated_at` may lie from the event that moved it, in milliseconds. They are written apart.
const SLACK: i64 = 500;

/// A spec that counts for a turn.
#[derive(Debug, Clone, Copy)]
pub struct ShownSpec<'t> {
    pub setup: &'t Setup,
    /// Equal for all sightings of one unchanged spec.
    pub version: usize,
    /// A pause that hides any edit made during it. The turn's earlier steps may have run under another spec.
    since_pause: Option<StepId>,
}

/// Why no spec counts for a turn.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NotShown {
    /// The evidence has no spec that can be read.
    Missing,
    /// A saved agent was not seen both before and after the turn.
    NotSeenAround,
    /// An inline spec was seen only after an edit, or after a later turn, which would hide one.
    SessionMoved,
    /// The sightings around the turn differ.
    Changed,
    /// They may differ in what is withheld.
    Withheld,
    Contradicted(Contradiction),
}

impl std::fmt::Display for NotShown {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Missing => "the agent's spec is not in the evidence",
            Self::NotSeenAround => "the saved agent was not seen both before and after the turn",
            Self::SessionMoved => "the session changed after the turn began, so its spec may have been edited",
            Self::Changed => "the spec was seen to change around the turn",
            Self::Withheld => "parts of the spec are withheld, so it cannot be shown to have stayed the same",
            Self::Contradicted(contradiction) => return write!(out, "the recorded spec {contradiction}"),
        })
    }
}

/// What was in force, turn by turn.
pub struct InForce<'t> {
    turns: Vec<Result<ShownSpec<'t>, NotShown>>,
    /// Connectors that were used under a spec that counts, and are not in it. From 0.180 a request can mount them.
    pub mounted_outside: BTreeSet<&'t str>,
}

impl<'t> InForce<'t> {
    pub fn new(trail: &'t Trail) -> Self {
        let sightings = SpecSightings::new(trail);
        let mut turns: Vec<_> = (0..trail.turns.len()).map(|turn| sightings.shown_for(TurnId::at(turn))).collect();
        let found = contradiction::find(trail, |turn| {
            turns[turn.index()].as_ref().ok().map(|shown| (shown.version, shown.setup))
        });
        for turn in &mut turns {
            if let Some(contradiction) = turn.as_ref().ok().and_then(|shown| found.by_version.get(&shown.version)) {
                *turn = Err(NotShown::Contradicted(contradiction.clone()));
            }
        }
        Self { turns, mounted_outside: found.mounted_outside }
    }

    pub fn for_turn(&self, turn: TurnId) -> Result<ShownSpec<'t>, &NotShown> {
        self.turns[turn.index()].as_ref().copied()
    }

    /// The spec under which a call ran.
    pub fn for_call(&self, attempt: &Attempt) -> Result<ShownSpec<'t>, &NotShown> {
        let shown = self.for_turn(attempt.turn)?;
        if shown.since_pause > Some(attempt.call) { Err(&NotShown::SessionMoved) } else { Ok(shown) }
    }

    pub fn each_turn(&self) -> impl Iterator<Item = (TurnId, Result<ShownSpec<'t>, &NotShown>)> {
        (0..self.turns.len()).map(TurnId::at).map(|turn| (turn, self.for_turn(turn)))
    }
}

/// Every time that the spec was seen, in order.
struct SpecSightings<'t> {
    trail: &'t Trail,
    /// For each sighting, how many so far differed from the one before, and how many may have.
    changes: Vec<(usize, usize)>,
    /// When each turn began, in order of time.
    starts: Vec<Time>,
}

/// Where a turn stands in the bundle, and in time.
struct Extent {
    first_entry: u32,
    last_entry: u32,
    began: Time,
    ended: Time,
}

impl<'t> SpecSightings<'t> {
    fn new(trail: &'t Trail) -> Self {
        let mut changes = vec![(0, 0)];
        let (mut differed, mut unknown) = (0, 0);
        for [earlier, later] in trail.setups.array_windows() {
            match earlier.compare(later) {
                Sameness::Same => {}
                Sameness::Different => differed += 1,
                Sameness::Withheld => unknown += 1,
            }
            changes.push((differed, unknown));
        }
        let mut starts: Vec<_> = trail.turns.iter().filter_map(|turn| turn.created).collect();
        starts.sort_unstable();
        Self { trail, changes, starts }
    }

    fn shown_for(&self, turn: TurnId) -> Result<ShownSpec<'t>, NotShown> {
        let latest = self.trail.setups.last().ok_or(NotShown::Missing)?;
        let unseen = if latest.inline { NotShown::SessionMoved } else { NotShown::NotSeenAround };
        let extent = self.extent(turn).ok_or_else(|| unseen.clone())?;
        let around = self.seen_around(&extent);
        let unedited = self.unedited_since_start(turn, &extent, around.as_ref().is_some_and(Result::is_err));
        let (index, since_pause) = match (around, unedited) {
            (Some(Ok(index)), _) => (index, None),
            (_, Some(found)) => found,
            (Some(Err(why)), None) => return Err(why),
            (None, None) => return Err(unseen),
        };
        let (setup, (differed, unknown)) = (&self.trail.setups[index], self.changes[index]);
        setup.legible.then_some(ShownSpec { setup, version: differed + unknown, since_pause }).ok_or(NotShown::Missing)
    }

    fn extent(&self, turn: TurnId) -> Option<Extent> {
        let (trail, began) = (self.trail, self.trail[turn].created?);
        let entries = || trail[turn].steps().map(|step| trail[step].entry).chain([trail[turn].entry]);
        let ended = trail[turn].steps().filter_map(|step| trail[step].time).fold(began, Time::max);
        Some(Extent { first_entry: entries().min()?, last_entry: entries().max()?, began, ended })
    }

    /// The first sighting that `is_late` accepts.
    fn first(&self, is_late: impl Fn(&Setup) -> bool) -> Option<usize> {
        let setups = &self.trail.setups;
        let index = setups.partition_point(|setup| !is_late(setup));
        setups.get(index).is_some_and(is_late).then_some(index)
    }

    fn first_after(&self, extent: &Extent) -> Option<usize> {
        self.first(|setup| setup.entry > extent.last_entry || setup.seen >= Some(extent.ended))
    }

    /// Whether the sightings from `first` to `last` are all of one spec.
    fn sameness(&self, first: usize, last: usize) -> Result<(), NotShown> {
        let (before, after) = (self.changes[first], self.changes[last]);
        if before.0 != after.0 {
            Err(NotShown::Changed)
        } else if before.1 != after.1 {
            Err(NotShown::Withheld)
        } else {
            Ok(())
        }
    }

    /// The second ground. `None` if the turn does not lie between two sightings.
    fn seen_around(&self, extent: &Extent) -> Option<Result<usize, NotShown>> {
        let is_early =
            |setup: &Setup| setup.entry < extent.first_entry && setup.seen.is_some_and(|seen| seen < extent.began);
        let before = self.first(|setup| !is_early(setup))?.checked_sub(1)?;
        let after = self.first_after(extent).filter(|after| *after > before && is_early(&self.trail.setups[before]))?;
        Some(self.sameness(before, after).map(|()| after))
    }

    /// The first ground, with the pause that limits it. `has_changed` says that the sightings around the turn differ.
    fn unedited_since_start(
        &self,
        turn: TurnId,
        extent: &Extent,
        has_changed: bool,
    ) -> Option<(usize, Option<StepId>)> {
        let (trail, last) = (self.trail, self.trail.setups.len() - 1);
        // The recorder's clock may be ahead, so the server's must agree that the turn had begun.
        let had_begun = |setup: &Setup| {
            setup.seen >= Some(extent.began)
                && setup.updated.is_some_and(|updated| updated.millis() >= extent.began.millis() - SLACK)
        };
        // A recorder reads the session again whenever it finds a new turn, so its last sighting is late enough.
        let index = self.first(|setup| setup.entry > extent.first_entry || had_begun(setup)).unwrap_or(last);
        let updated = Some(&trail.setups[index]).filter(|setup| setup.inline)?.updated?;
        // A spec that changed while the time stood still shows that the time cannot be relied on. And one that
        // was edited while the turn ran is read afresh if the turn resumes.
        let first = index.checked_sub(1).filter(|before| trail.setups[*before].updated == Some(updated));
        let pause = trail.last_pause(turn);
        let after = pause.map(|_| self.first_after(extent).unwrap_or(last).max(index));
        self.sameness(first.unwrap_or(index), after.unwrap_or(index)).ok()?;
        // A new turn moves the time to just before its own. A log does not say when its spec was fetched, so
        // there an earlier time may be that of an earlier turn.
        if updated == extent.began || (updated < extent.began && !trail.imported) {
            return Some((index, None));
        }
        // A stop hides any edit made while the turn ran, so a change that was seen may be such a one.
        (!has_changed && self.was_moved_by_stop(turn, extent, updated)).then_some((index, pause))
    }

    /// Whether `updated` is when this turn paused, resumed or finished, all of which move it on later servers.
    fn was_moved_by_stop(&self, turn: TurnId, extent: &Extent, updated: Time) -> bool {
        let trail = self.trail;
        let next_start = self.starts.get(self.starts.partition_point(|start| *start < extent.began) + 1);
        let is_latest = next_start.is_none_or(|next| next.millis() > updated.millis() + SLACK);
        let is_stop = |step: &StepId| {
            matches!(trail[*step].kind, StepKind::Other { event_type }
                if matches!(trail.name(event_type), "turn.done" | "turn.update"))
        };
        let mut stops = trail[turn].steps().filter(is_stop).filter_map(|step| trail[step].time);
        is_latest
            && updated > extent.began
            && !trail.server_is_before(2)
            && stops.any(|time| (time.millis() - updated.millis()).abs() <= SLACK)
    }
}

impl Trail {
    /// The turn's last pause, unless it is still in that pause.
    fn last_pause(&self, turn: TurnId) -> Option<StepId> {
        let current = self[turn].steps().last().filter(|_| self[turn].status == TurnStatus::Open);
        self[turn].steps().filter(|step| self.is_pause(*step) && Some(*step) != current).last()
    }
}
