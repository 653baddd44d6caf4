//! What the checks need from entries while they stream past.

use crate::bundle::Entry;
use crate::policy::Policy;
use crate::trail::Keep;

pub struct Watch<'p> {
    _policy: &'p Policy,
}

/// What was noticed in some entries.
#[derive(Debug, Default)]
pub struct Seen {}

impl<'p> Watch<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        Self { _policy: policy }
    }

    /// The content that the trail must hold for the policy's rules.
    pub fn keep(&self) -> Keep<'p> {
        Keep::default()
    }

    /// Looks at one entry. Called in parallel.
    pub fn inspect(&self, _entry: &Entry<'_>) -> Seen {
        Seen {}
    }
}

impl Seen {
    /// Adds what was noticed in the next entry.
    pub fn add(&mut self, _next: Self) {}
}
