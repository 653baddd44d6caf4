//! What can be said of a bundle that `replay` made.

use crate::finding::{Check, Judgement};
use crate::policy::Policy;
use crate::trail::Trail;

crate::finding::codes! {}

pub fn check(trail: &Trail, _policy: &Policy, judgement: &mut Judgement) {
    judgement.ran(Check::Completeness, super::completeness::check(trail));
}
