//! Writing events, oldest first, each under its turn.

use std::cmp::Ordering;

use foldhash::HashMap;

use super::Imported;
use super::deltas::Deltas;
use super::event::{Event, EventRole, EventStamp};
use super::gaps::{Gaps, LogGap};
use super::remarks::{BundleRemarks, Remarks};
use super::repeats::Repeats;
use super::sink::Sink;
use crate::bundle::{Draft, EntryKind, Header, MadeBy};
use crate::error::{Context, Result};
use crate::json::{Digest, Doc};

/// An upload puts `sandbox.created` ahead of `turn.created`, so a few events wait for their turn.
const MOST_EARLY: usize = 8;

/// How far a turn has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum TurnStage {
    Named,
    UnderWay,
    Done,
}

pub(super) struct Turns<S> {
    sink: S,
    header: Header,
    repeats: Repeats,
    deltas: Deltas,
    gaps: Gaps,
    events: usize,
    /// By the spelling of its id, which is empty for events outside any turn.
    left: HashMap<Box<str>, TurnStage>,
    current: Option<(Box<str>, TurnStage)>,
    early: Vec<Event>,
    /// The last message, request, decision or response of the current turn.
    previous: Option<EventStamp>,
}

impl<S: Sink> Turns<S> {
    pub fn start(mut sink: S, session: Option<String>) -> Result<Self> {
        let header = Header::new(MadeBy::Import, session, None);
        sink.start(&header)?;
        let (repeats, deltas, gaps, left) = Default::default();
        Ok(Self {
            sink,
            header,
            repeats,
            deltas,
            gaps,
            events: 0,
            left,
            current: None,
            early: Vec::new(),
            previous: None,
        })
    }

    pub fn push(&mut self, event: Event) -> Result<()> {
        if !self.repeats.is_repeat(&event, &mut self.gaps) {
            self.deltas.push(event, &mut self.gaps)?;
            return self.place_whole();
        }
        // A stream that is read again from its start goes back to its turn, and may then get further.
        let is_unfinished = self.left.get(event.stamp.turn()) == Some(&TurnStage::UnderWay);
        if event.role == EventRole::TurnCreated && is_unfinished {
            self.deltas.finish(&mut self.gaps);
            self.place_whole()?;
            self.enter(event.stamp.turn())?;
        }
        Ok(())
    }

    /// Writes what is left, then the spec if the log has it, and last the `source` entry.
    pub fn finish(mut self, remarks: &Remarks, share: BundleRemarks<'_>) -> Result<(S, Imported)> {
        self.deltas.finish(&mut self.gaps);
        self.place_whole()?;
        self.write_early()?;
        self.left.extend(self.current.take());
        share.specs.iter().try_for_each(|spec| self.sink.push(&spec.draft()?))?;
        self.gaps.extend(&remarks.gaps);
        self.gaps.extend(&share.other_sessions);
        for (_, line) in share.listed_turns.iter().filter(|(turn, _)| !self.left.contains_key(*turn)) {
            self.gaps.note(LogGap::ListedTurn, *line);
        }
        let imported = Imported {
            header: self.header,
            turns: self.left.len(),
            events: self.events,
            deltas: self.deltas.folded,
            repeats: remarks.repeats + self.repeats.count,
            skipped: remarks.skipped,
            newest_first: false,
            has_spec: share.specs.iter().any(|spec| spec.is_spelt_out()),
            mixes_sessions: self.gaps.first_line(LogGap::Sessions).is_some(),
            gaps: self.gaps.words(&remarks.files),
            sha256: remarks.files.iter().map(|file| file.sha256).collect(),
        };
        let source = serde_json::json!({
            "gaps": imported.gaps,
            "sha256": digest_of_all(&imported.sha256),
            "skipped": imported.skipped,
            "streamed": remarks.has_frames || self.deltas.streamed,
        });
        self.sink.push(&Draft::of(EntryKind::Source, &source, None)?)?;
        Ok((self.sink, imported))
    }

    fn place_whole(&mut self) -> Result<()> {
        let mut whole = std::mem::take(&mut self.deltas.events);
        whole.drain(..).try_for_each(|event| self.place(event))?;
        self.deltas.events = whole;
        Ok(())
    }

    fn place(&mut self, event: Event) -> Result<()> {
        if event.folded && self.repeats.is_repeated_whole(&event) {
            return Ok(());
        }
        let between_turns = self.current.as_ref().is_none_or(|(_, stage)| *stage == TurnStage::Done);
        match (event.stamp.turn(), event.role) {
            // Without an id of its own it is still another turn, and none can name it as parent.
            ("", EventRole::TurnCreated) => self.enter(event.stamp.id())?,
            ("", EventRole::Aside) if between_turns && self.early.len() < MOST_EARLY => {
                self.early.push(event);
                return Ok(());
            }
            ("", EventRole::Aside) => {}
            // A log may begin in the middle of a turn. The checks see for themselves that its start is missing.
            ("", _) if self.current.is_none() => self.enter("")?,
            ("", _) if between_turns => {
                self.gaps.note(LogGap::OutsideTurn, event.line);
                self.enter("")?;
            }
            ("", _) => {}
            (turn, _) => self.enter(turn)?,
        }
        self.write_early()?;
        if !self.advance(&event) {
            self.gaps.note(LogGap::Order, event.line);
        }
        self.write(event)
    }

    /// Whether the event can come at this point of its turn.
    fn advance(&mut self, event: &Event) -> bool {
        let Some((_, stage)) = &mut self.current else { return true };
        match event.role {
            EventRole::TurnCreated => std::mem::replace(stage, TurnStage::UnderWay) == TurnStage::Named,
            EventRole::TurnDone(_) => std::mem::replace(stage, TurnStage::Done) != TurnStage::Done,
            EventRole::Aside => true,
            _ => {
                if *stage == TurnStage::Named {
                    *stage = TurnStage::UnderWay;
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
        let stage = self.left.remove(turn).unwrap_or(TurnStage::Named);
        self.left.extend(self.current.replace((turn.into(), stage)));
        self.previous = None;
        let entry = Doc::parse(format!(r#"{{"id":"{turn}"}}"#)).context("cannot write a turn")?;
        self.sink.push(&Draft::new(EntryKind::Turn, entry.root(), None))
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
        self.sink.push(&draft)?;
        self.events += 1;
        if is_inner {
            self.previous = Some(stamp);
        }
        Ok(())
    }
}

/// One file's digest or, for several, the digest of theirs in hex, each followed by a line feed.
fn digest_of_all(files: &[Digest]) -> Digest {
    match files {
        [only] => *only,
        _ => Digest::of(files.iter().map(|digest| format!("{digest}\n")).collect::<String>()),
    }
}
