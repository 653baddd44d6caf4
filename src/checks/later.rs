//! A sound bundle that a later release made.

use crate::bundle::{Header, MadeBy};
use crate::finding::Finding;

crate::finding::codes! {
    MADE_BY_UNKNOWN = "made-by-unknown", Integrity, Unproven,
        "The bundle's chain and seal are sound, but it was made by a command that this version does not know.",
        "Upgrade Proofmark.";
}

/// What such a bundle must hold is unknown, so it counts against `integrity`, where no policy can accept it.
pub fn check(header: &Header) -> Option<Finding> {
    let message = || format!("it was made by a command of \"{:.40}\" that this version does not know", header.recorder);
    (header.made_by == MadeBy::Unknown).then(|| Finding::new(&MADE_BY_UNKNOWN, message()).at([0]))
}
