//! Whether a log runs from oldest to newest, or the other way.
//!
//! The answer is put to the test afterwards: an event that then stands outside its turn, or against
//! both its id and its time, is a gap.

use std::cmp::Ordering;

use super::event::{Event, EventRole, EventStamp};
use crate::limits;

/// A lead that no run of parallel calls or subagents gives the wrong side.
const CLEAR_LEAD: i64 = 64;

/// How much is held in memory while the lead is smaller.
const UNDECIDED_BYTES: usize = 4 * limits::MIB;

/// The signs that a run of events gives of its direction.
#[derive(Default)]
pub(super) struct Direction {
    last: Option<(EventRole, EventStamp)>,
    /// Signs of oldest first, less signs of newest first.
    lead: i64,
}

impl Direction {
    pub fn push(&mut self, event: &Event) {
        if let Some((role, stamp)) = self.last.replace((event.role, event.stamp.clone())) {
            self.lead += signs(role, &stamp, event);
        }
    }

    pub fn is_newest_first(&self) -> bool {
        self.lead < 0
    }
}

/// The first events of a log, held until they show its direction.
#[derive(Default)]
pub(super) struct FirstEvents {
    pub events: Vec<Event>,
    pub direction: Direction,
    bytes: usize,
}

impl FirstEvents {
    pub fn push(&mut self, event: Event) {
        self.direction.push(&event);
        self.bytes += size_of::<Event>() + event.json.len();
        self.events.push(event);
    }

    pub fn is_enough(&self) -> bool {
        self.direction.lead.abs() >= CLEAR_LEAD || (self.bytes > UNDECIDED_BYTES && self.events.len() >= 3)
    }
}

fn signs(role: EventRole, stamp: &EventStamp, next: &Event) -> i64 {
    let one_turn = !stamp.turn().is_empty() && stamp.turn() == next.stamp.turn();
    let leads = |first: EventRole, second: EventRole| match (first, second) {
        (EventRole::TurnCreated, EventRole::TurnDone(_)) => one_turn,
        (EventRole::TurnCreated, inner) | (inner, EventRole::TurnDone(_)) => inner.is_inner(),
        (EventRole::Stub, EventRole::Delta) => true,
        _ => false,
    };
    let structure = i64::from(leads(role, next.role)) - i64::from(leads(next.role, role));
    let rises = |order: Ordering| order as i64;
    4 * structure + next.stamp.beside(stamp).into_iter().map(rises).sum::<i64>()
}
