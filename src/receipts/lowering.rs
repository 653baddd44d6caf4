//! Taking turns and events that were never in a bundle onto the trail.

use serde_json::{Value, json};

use crate::bundle::{Draft, EntryKind};
use crate::checks::{Seen, Watch};
use crate::error::Result;
use crate::json::Json;
use crate::trail::{Builder, Keep, Trail};

/// A trail in the making, with what a policy's rules need from the same values.
pub struct Lowering<'w> {
    watch: &'w Watch<'w>,
    builder: Builder<'w>,
    seen: Seen,
}

impl<'w> Lowering<'w> {
    pub fn new(watch: &'w Watch<'w>, keep: Keep<'w>) -> Self {
        Self { watch, builder: Builder::new(keep), seen: Seen::default() }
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
        draft.as_entry(entry, |entry| {
            self.seen.add(self.watch.inspect(entry));
            self.builder.push(entry)
        })?
    }

    pub fn finish(self) -> (Trail, Seen) {
        (self.builder.finish(), self.seen)
    }
}
