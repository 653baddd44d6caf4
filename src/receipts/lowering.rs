//! Taking turns and events that were never in a bundle onto the trail.

use serde_json::{Value, json};

use crate::bundle::{Draft, EntryKind};
use crate::checks::{Seen, Watch};
use crate::error::Result;
use crate::json::Json;
use crate::judge::{Account, Intake};
use crate::trail::{Keep, Trail};

/// An [`Intake`] that is given values, and splits each into an entry.
pub struct Lowering<'w>(Intake<'w>);

impl<'w> Lowering<'w> {
    pub fn new(watch: &'w Watch<'w>, keep: Keep<'w>) -> Self {
        Self(Intake::new(watch, Some(keep)))
    }

    /// `entry` is the number by which findings will refer to the value.
    pub fn push(&mut self, entry: u32, kind: EntryKind, value: Json<'_>) -> Result<()> {
        self.push_draft(entry, &Draft::new(kind, value, None))
    }

    /// Adds something that the format implies and does not hold.
    pub fn imply(&mut self, entry: u32, kind: EntryKind, value: &Value) -> Result<()> {
        self.push_draft(entry, &Draft::of(kind, value, None)?)
    }

    /// Says which of a connector's tools read and which write. The caller's policy overrides it.
    pub fn declare(&mut self, server: &str, reads: &[&str], writes: &[&str]) -> Result<()> {
        let tool = |name, read_only: bool| json!({"name": name, "annotations": {"readOnlyHint": read_only}});
        let tools = reads.iter().map(|name| tool(name, true)).chain(writes.iter().map(|name| tool(name, false)));
        self.imply(0, EntryKind::Tools, &json!({"server": server, "tools": tools.collect::<Vec<_>>()}))
    }

    fn push_draft(&mut self, entry: u32, draft: &Draft) -> Result<()> {
        draft.as_entry(entry, |entry| self.0.push(entry))?
    }

    pub fn finish(self) -> (Trail, Seen) {
        let Account { trail, seen } = self.0.finish();
        (trail, seen)
    }
}
