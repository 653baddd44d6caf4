//! The one road from entries to the checks, whether they come from a bundle, a server, a log or a receipt.

use crate::bundle::{Entry, EntryKind};
use crate::checks::{Seen, Watch};
use crate::error::Result;
use crate::trail::{Builder, Keep, Trail};

/// One party's account of a session.
pub struct Account {
    pub trail: Trail,
    /// What the policy's rules noticed in content that the trail does not keep.
    pub seen: Seen,
}

/// An [`Account`] in the making.
pub struct Intake<'w> {
    watch: &'w Watch<'w>,
    builder: Builder<'w>,
    seen: Seen,
}

impl<'w> Intake<'w> {
    /// `keep` is the content to leave in the trail, where the caller wants other than what the policy needs.
    pub fn new(watch: &'w Watch<'w>, keep: Option<Keep<'w>>) -> Self {
        Self { watch, builder: Builder::new(keep.unwrap_or_else(|| watch.keep())), seen: Seen::default() }
    }

    pub fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        self.push_inspected(entry, self.watch.inspect(entry))
    }

    /// For a caller that has run [`Watch::inspect`] on other threads.
    pub(super) fn push_inspected(&mut self, entry: &Entry<'_>, noticed: Seen) -> Result<()> {
        self.seen.add(noticed);
        match entry.kind {
            // A witness's entries mean nothing in a session.
            Some(EntryKind::Witness(_)) => {
                let mut unknown = *entry;
                unknown.kind = None;
                self.builder.push(&unknown)
            }
            _ => self.builder.push(entry),
        }
    }

    pub fn finish(self) -> Account {
        Account { trail: self.builder.finish(), seen: self.seen }
    }
}
