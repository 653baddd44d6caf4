//! A bundle that is opened only when there is something to add to it.

use std::io::Write;

use jiff::Timestamp;

use super::held::HeldBundle;
use crate::bundle::{Draft, EntryKind, Writer};
use crate::error::Result;
use crate::trail::Notice;

/// What went into a bundle.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded {
    /// The bundle is new, and not one that was extended.
    pub is_first: bool,
    /// Turns that are new or have grown, over all branches.
    pub turns: usize,
    /// Events, over all turns.
    pub events: usize,
    /// What the server would not give, such as a deleted agent. Checks that need it will be unproven.
    pub unavailable: Vec<String>,
    /// What had changed on the server since an earlier recording, in words for the user.
    pub changes: Vec<String>,
}

pub struct LazyWriter<'o, W> {
    open: &'o mut dyn FnMut() -> Result<Writer<W>>,
    deferred: Vec<Draft>,
    /// What the bundle held, if the caller wants to know what it holds afterwards.
    before: Option<&'o HeldBundle>,
    pub output: Output<W>,
}

/// What a [`LazyWriter`] has done so far.
pub struct Output<W> {
    /// `None` if nothing was written.
    pub writer: Option<Writer<W>>,
    pub recorded: Recorded,
    /// What the bundle holds now, if that was asked for and anything was written.
    pub held: Option<HeldBundle>,
}

impl<'o, W: Write> LazyWriter<'o, W> {
    pub fn new(open: &'o mut dyn FnMut() -> Result<Writer<W>>, before: Option<&'o HeldBundle>) -> Self {
        let output = Output { writer: None, recorded: Recorded::default(), held: None };
        Self { open, deferred: Vec::new(), before, output }
    }

    /// Writes `draft` ahead of the next entry, if there is one. Alone, it is not worth a new seal.
    pub fn defer(&mut self, draft: Draft) {
        self.deferred.push(draft);
    }

    pub fn push(&mut self, draft: &Draft) -> Result<()> {
        std::mem::take(&mut self.deferred).iter().chain([draft]).try_for_each(|draft| self.write(draft))
    }

    fn write(&mut self, draft: &Draft) -> Result<()> {
        let seq = self.writer()?.push(draft)?;
        self.output.held.as_mut().map_or(Ok(()), |held| draft.as_entry(seq, |entry| held.push(entry)))
    }

    /// Opens the bundle, if it is not open yet.
    pub fn writer(&mut self) -> Result<&mut Writer<W>> {
        match &mut self.output.writer {
            Some(writer) => Ok(writer),
            unopened => {
                self.output.held = self.before.map(HeldBundle::spared);
                Ok(unopened.insert((self.open)()?))
            }
        }
    }

    pub fn notice(&mut self, notice: &Notice) -> Result<()> {
        self.output.recorded.changes.push(notice.describe().to_owned());
        self.push(&Draft::of(EntryKind::Notice, notice, Some(Timestamp::now()))?)
    }
}
