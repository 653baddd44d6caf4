//! What is said of a bundle that was just written.

use crate::phrases::counted;
use crate::record::Recorded;

pub fn extent(recorded: &Recorded) -> String {
    format!("{} and {}", counted(recorded.turns, "turn"), counted(recorded.events, "event"))
}

pub fn remarks(recorded: &Recorded) -> impl Iterator<Item = String> {
    let mut changes = recorded.changes.clone();
    changes.dedup();
    recorded.unavailable.clone().into_iter().chain(changes).map(|what| format!("warning: {what}"))
}
