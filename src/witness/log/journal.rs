//! The open segment: in memory, in the journal, and from time to time under a seal in the folder.
//!
//! The journal holds the open segment's lines, without a seal. Each segment is written over the one before, since a
//! sync is about twice as quick on a file that does not grow. What is left of the earlier one does not continue the
//! chain, so a reader stops there.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;

use jiff::Timestamp;

use super::folder::LogFolder;
use super::{Durability, QueuedItem, unreadable};
use crate::bundle::witness::{OpenSegment, Opening, Position, RunEnd, WitnessRecord};
use crate::error::{Context, Result};
use crate::limits::MIB;
use crate::trust::SigningKey;

/// A segment is closed at this size.
const SEGMENT_BYTES: usize = 8 * MIB;

/// Every seal writes the open segment anew, so it is also closed once that has cost this much...
const REWRITTEN_BYTES: usize = 16 * MIB;

/// ...unless its entries take less than this. So an idle witness stays in one small segment.
const SMALL_BYTES: usize = 8 << 10;

pub struct Journal {
    folder: LogFolder,
    key: Arc<SigningKey>,
    file: File,
    segment: OpenSegment,
    /// The open segment's lines.
    lines: Vec<u8>,
    progress: Progress,
}

/// How far the open segment has got, in bytes.
#[derive(Default)]
struct Progress {
    /// Its header and opening.
    opening: usize,
    in_journal: usize,
    /// Over all of its seals.
    rewritten: usize,
}

impl Journal {
    pub fn start(folder: LogFolder, key: Arc<SigningKey>, opening: Opening) -> Result<Self> {
        let (file, started) = (folder.new_journal()?, opening.run.started);
        let mut segment = OpenSegment::start(opening, started)?;
        let lines = segment.take_lines();
        let progress = Progress { opening: lines.len(), ..Progress::default() };
        let mut journal = Self { folder, key, file, segment, lines, progress };
        journal.publish(started)?;
        Ok(journal)
    }

    pub fn is_full(&self) -> bool {
        let is_small = self.lines.len() < self.progress.opening + SMALL_BYTES;
        self.lines.len() >= SEGMENT_BYTES || (self.progress.rewritten >= REWRITTEN_BYTES && !is_small)
    }

    /// Logs a batch, and answers those who wait. Unless `is_sound`, or if the journal cannot be written, they are
    /// turned away, and only the ends of calls are kept.
    pub fn commit(&mut self, items: Vec<QueuedItem>, is_sound: bool) -> Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        if !is_sound {
            self.keep_ends(&items);
            return Ok(());
        }
        let (before, length) = (self.segment.clone(), self.lines.len());
        let positions: Vec<_> = items.iter().map(|item| self.push(item)).collect();
        let must_sync = items.iter().any(|item| matches!(item, QueuedItem::Awaited(_, Durability::Synced, _)));
        let written = self.flush(if must_sync { Durability::Synced } else { Durability::Written });
        if written.is_err() {
            self.segment = before;
            let blank = vec![0; self.lines.len() - length];
            self.lines.truncate(length);
            // The next start must not find calls that were turned away. If even this fails, nothing more can be done.
            drop(self.write_at(length, &blank));
            self.keep_ends(&items);
            return written;
        }
        for (item, position) in items.into_iter().zip(positions) {
            if let (QueuedItem::Awaited(_, _, done), Some(position)) = (item, position) {
                // Only a stop ends a call that waits here.
                let _ = done.send(position);
            }
        }
        Ok(())
    }

    /// Seals what there is as covering the time until `until`, and goes on in a new segment if this one is full.
    pub fn publish(&mut self, until: Timestamp) -> Result<()> {
        self.flush(Durability::Written)?;
        if self.is_full() {
            self.seal(until, true)?;
            let next = self.segment.next(self.segment.opening().run.clone())?;
            self.segment = OpenSegment::start(next, until)?;
            self.lines.clear();
            self.lines.shrink_to(SEGMENT_BYTES + MIB);
            self.lines.append(&mut self.segment.take_lines());
            self.progress = Progress { opening: self.lines.len(), ..Progress::default() };
        }
        // The next start looks in the journal only for the rest of the newest sealed segment.
        self.seal(until, self.progress.rewritten == 0)
    }

    pub fn stop(mut self, stop: RunEnd, now: Timestamp) -> Result<()> {
        // If the seal fails too, the next start finds all that it can.
        drop(self.flush(Durability::Synced));
        self.segment.push(&WitnessRecord::Stop(stop).draft(now)?)?;
        self.lines.append(&mut self.segment.take_lines());
        self.seal(now, true).map_err(|error| error.hint("the next start seals what is left"))?;
        self.folder.remove_journal()
    }

    /// `None` if the entry is over a limit.
    fn push(&mut self, item: &QueuedItem) -> Option<Position> {
        let pushed = match item {
            QueuedItem::Awaited(draft, ..) => self.segment.push(draft),
            QueuedItem::End(draft, call, at) => {
                self.segment.push(draft).or_else(|_| self.segment.push(&unreadable(*call, *at)?))
            }
        };
        self.lines.append(&mut self.segment.take_lines());
        pushed.ok()
    }

    fn keep_ends(&mut self, items: &[QueuedItem]) {
        for end in items.iter().filter(|item| matches!(item, QueuedItem::End(..))) {
            self.push(end);
        }
    }

    fn flush(&mut self, stored: Durability) -> Result<()> {
        let written = self.write_at(self.progress.in_journal, &self.lines[self.progress.in_journal..]);
        let synced = written.and_then(|()| if stored == Durability::Synced { self.file.sync_data() } else { Ok(()) });
        // After a failed sync, the system may have dropped earlier lines too.
        self.progress.in_journal = if synced.is_ok() { self.lines.len() } else { 0 };
        synced.context(format_args!("cannot write the log in {}", self.folder.path().display()))
    }

    fn write_at(&self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        let mut file = &self.file;
        file.seek(SeekFrom::Start(offset as u64)).and_then(|_| file.write_all(bytes))
    }

    fn seal(&mut self, at: Timestamp, must_last: bool) -> Result<()> {
        let seal = self.segment.sealed(&self.key, at)?;
        self.folder.put(self.segment.opening().number, &[&self.lines, &seal], must_last)?;
        self.progress.rewritten += self.lines.len();
        Ok(())
    }
}
