//! Checks on what the recorder saw for itself: signed decisions, and changes to what it had recorded.

use super::Catalog;
use crate::finding::Judgement;
use crate::policy::Policy;
use crate::trail::Trail;

crate::finding::codes! {}

pub fn check(
    _trail: &Trail,
    _policy: &Policy,
    _catalog: &Catalog<'_>,
    _now: jiff::Timestamp,
    _judgement: &mut Judgement,
) {
}
