//! Whether a log runs from oldest to newest, or the other way.
//!
//! The answer is put to the test afterwards: an event that then stands outside its turn, or against
//! both its id and its time, is a gap.

use std::cmp::Ordering;

use super::event::{Event, Role};
use crate::limits;

/// A lead that no run of parallel calls or subagents gives the wrong side.
const CLEAR_LEAD: i64 = 64;

/// How much is held in memory while the lead is smaller.
const UNDECIDED_BYTES: usize = 4 * limits::MIB;

/// The first events of a log, held until they show its direction.
#[derive(Default)]
pub(super) struct Opening {
    pub events: Vec<Event>,
    bytes: usize,
    /// Signs of oldest first, less signs of newest first.
    lead: i64,
}

impl Opening {
    pub fn push(&mut self, event: Event) {
        self.lead += self.events.last().map_or(0, |before| signs(before, &event));
        self.bytes += size_of::<Event>() + event.json.len();
        self.events.push(event);
    }

    pub fn is_enough(&self) -> bool {
        self.lead.abs() >= CLEAR_LEAD || (self.bytes > UNDECIDED_BYTES && self.events.len() >= 3)
    }

    pub fn is_newest_first(&self) -> bool {
        self.lead < 0
    }
}

fn signs(first: &Event, second: &Event) -> i64 {
    let one_turn = !first.stamp.turn().is_empty() && first.stamp.turn() == second.stamp.turn();
    let leads = |first: Role, second: Role| match (first, second) {
        (Role::TurnCreated, Role::TurnDone(_)) => one_turn,
        (Role::TurnCreated, inner) | (inner, Role::TurnDone(_)) => inner.is_inner(),
        (Role::Stub, Role::Delta) => true,
        _ => false,
    };
    let structure = i64::from(leads(first.role, second.role)) - i64::from(leads(second.role, first.role));
    let rises = |order: Ordering| order as i64;
    4 * structure + second.stamp.beside(&first.stamp).into_iter().map(rises).sum::<i64>()
}
