//! A trail with what a witness saw added to it.

use super::{Cover, Doubt, Fate, HiddenCall, Settled, Sightings, StepId, StepKind, Trail};
use crate::bundle::witness::log_named_in;

impl Trail {
    /// Whether it stores an MCP session id of the form that a witness issues. Only that witness's log can confirm it.
    pub fn names_a_witness(&self) -> bool {
        self.steps.iter().any(|step| match step.kind {
            StepKind::Connected { session: Some(id), .. } => log_named_in(self.name(id)).is_some(),
            _ => false,
        })
    }

    /// Makes this the fuller account.
    pub fn add_sightings(&mut self, sightings: Sightings) {
        for &Settled { attempt, fate, is_counted, is_granted } in &sightings.settled {
            let Some(attempt) = self.attempts.get_mut(attempt) else { continue };
            let stays_open = |doubt: &Doubt| match doubt {
                Doubt::Resumed(_) | Doubt::Reconnected(_) | Doubt::Retried(_) => !is_counted,
                Doubt::DecisionMissing => true,
                _ => fate == Fate::Unknown,
            };
            (attempt.fate, attempt.doubt) = (fate, attempt.doubt.filter(stays_open));
            attempt.standing.iter_mut().filter(|_| is_granted).for_each(|(_, cover)| *cover = Cover::Certain);
        }
        self.sightings = sightings;
    }

    /// The step that a hidden call is shown under: the call that made it, the start of its turn, or the end of all.
    pub fn step_over(&self, call: &HiddenCall) -> Option<StepId> {
        let first_of_turn = || self[call.turn?].steps().next();
        call.cause.call().or_else(first_of_turn).or_else(|| self.steps.len().checked_sub(1).map(StepId::at))
    }
}
