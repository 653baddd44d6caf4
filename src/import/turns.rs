//! Writing events, oldest first, each under its turn.

use std::cmp::Ordering;
use std::io::Write;

use foldhash::HashMap;

use super::deltas::Deltas;
use super::event::{Event, Role, Stamp};
use super::gaps::{Gap, Gaps};
use crate::bundle::{Draft, EntryKind, Writer};
use crate::error::{Context, Result};
use crate::json::Doc;

/// An upload puts `sandbox.created` ahead of `turn.created`, so a few events wait for their turn.
const MOST_EARLY: usize = 8;

/// How far a turn has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Named,
    UnderWay,
    Done,
}

pub(super) struct Turns<W> {
    pub writer: Writer<W>,
    pub deltas: Deltas,
    pub events: usize,
    /// By the spelling of its id, which is empty for events outside any turn.
    left: HashMap<Box<str>, Stage>,
    current: Option<(Box<str>, Stage)>,
    early: Vec<Event>,
    /// The last message, request, decision or response of the current turn.
    previous: Option<Stamp>,
}

impl<W: Write> Turns<W> {
    pub fn new(writer: Writer<W>) -> Self {
        let (deltas, left) = Default::default();
        Self { writer, deltas, events: 0, left, current: None, early: Vec::new(), previous: None }
    }

    pub fn count(&self) -> usize {
        self.left.len() + usize::from(self.current.is_some())
    }

    pub fn has(&self, turn: &str) -> bool {
        self.left.contains_key(turn) || self.current.as_ref().is_some_and(|(current, _)| **current == *turn)
    }

    pub fn push(&mut self, event: Event, gaps: &mut Gaps) -> Result<()> {
        self.deltas.push(event, gaps)?;
        self.place_whole(gaps)
    }

    pub fn finish(&mut self, gaps: &mut Gaps) -> Result<()> {
        self.deltas.finish(gaps);
        self.place_whole(gaps)?;
        self.write_early()
    }

    fn place_whole(&mut self, gaps: &mut Gaps) -> Result<()> {
        let mut whole = std::mem::take(&mut self.deltas.events);
        whole.drain(..).try_for_each(|event| self.place(event, gaps))?;
        self.deltas.events = whole;
        Ok(())
    }

    fn place(&mut self, event: Event, gaps: &mut Gaps) -> Result<()> {
        let between_turns = self.current.as_ref().is_none_or(|(_, stage)| *stage == Stage::Done);
        match (event.stamp.turn(), event.role) {
            // Without an id of its own it is still another turn, and none can name it as parent.
            ("", Role::TurnCreated) => self.enter(event.stamp.id())?,
            ("", Role::Aside) if between_turns && self.early.len() < MOST_EARLY => {
                self.early.push(event);
                return Ok(());
            }
            ("", Role::Aside) => {}
            ("", _) if between_turns => {
                gaps.note(Gap::OutsideTurn, event.line);
                self.enter("")?;
            }
            ("", _) => {}
            (turn, _) => self.enter(turn)?,
        }
        self.write_early()?;
        if !self.advance(&event) {
            gaps.note(Gap::Order, event.line);
        }
        self.write(event)
    }

    /// Whether the event can come at this point of its turn.
    fn advance(&mut self, event: &Event) -> bool {
        let Some((_, stage)) = &mut self.current else { return true };
        match event.role {
            Role::TurnCreated => std::mem::replace(stage, Stage::UnderWay) == Stage::Named,
            Role::TurnDone(_) => std::mem::replace(stage, Stage::Done) != Stage::Done,
            Role::Aside => true,
            _ => {
                if *stage == Stage::Named {
                    *stage = Stage::UnderWay;
                }
                // Ids and times each go back in real logs, but not both at once within a thread.
                let same_thread = self.previous.as_ref().filter(|before| before.thread() == event.stamp.thread());
                event.numbered || same_thread.is_none_or(|before| event.stamp.beside(before) != [Ordering::Less; 2])
            }
        }
    }

    fn enter(&mut self, turn: &str) -> Result<()> {
        if self.current.as_ref().is_some_and(|(current, _)| **current == *turn) {
            return Ok(());
        }
        let stage = self.left.remove(turn).unwrap_or(Stage::Named);
        self.left.extend(self.current.replace((turn.into(), stage)));
        self.previous = None;
        let entry = Doc::parse(format!(r#"{{"id":"{turn}"}}"#)).context("cannot write a turn")?;
        self.writer.push(&Draft::new(EntryKind::Turn, entry.root(), None)).map(drop)
    }

    fn write_early(&mut self) -> Result<()> {
        if self.current.is_none() {
            self.enter("")?;
        }
        std::mem::take(&mut self.early).into_iter().try_for_each(|event| self.write(event))
    }

    fn write(&mut self, event: Event) -> Result<()> {
        let is_inner = event.role.is_inner();
        let (draft, stamp) = event.into_draft()?;
        self.writer.push(&draft)?;
        self.events += 1;
        if is_inner {
            self.previous = Some(stamp);
        }
        Ok(())
    }
}
