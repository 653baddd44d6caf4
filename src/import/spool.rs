//! Turning a newest-first log around in bounded memory.

use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

use super::event::{Envelope, Event};
use crate::error::{Context, Result};
use crate::json::Tape;
use crate::limits;

const BLOCK_BYTES: usize = 256 << 10;

/// Up to this much never reaches the disk. The rest goes to a file that has no name.
const IN_MEMORY_BYTES: usize = 4 * limits::MIB;

/// A stack of events, one a line: `[line in the log, turn, event]`. Reading takes from the top.
pub(super) struct Spool {
    file: SpooledTempFile,
    /// Where each block starts in the file. Inside a block, the lines are already turned around.
    starts: Vec<u64>,
    end: u64,
    waiting: Vec<Event>,
    waiting_bytes: usize,
    block: Cursor<Vec<u8>>,
}

impl Spool {
    pub fn new() -> Self {
        let file = SpooledTempFile::new(IN_MEMORY_BYTES);
        Self { file, starts: Vec::new(), end: 0, waiting: Vec::new(), waiting_bytes: 0, block: Cursor::default() }
    }

    pub fn push(&mut self, event: Event) -> Result<()> {
        self.waiting_bytes += event.json.len();
        self.waiting.push(event);
        if self.waiting_bytes < BLOCK_BYTES { Ok(()) } else { self.flush() }
    }

    /// Must come between the last push and the first read.
    pub fn flush(&mut self) -> Result<()> {
        let mut block = String::with_capacity(std::mem::take(&mut self.waiting_bytes) + 64 * self.waiting.len());
        for event in self.waiting.drain(..).rev() {
            block.extend(["[", &event.line.to_string(), ",\"", event.stamp.turn(), "\",", &event.json, "]\n"]);
        }
        self.file.write_all(block.as_bytes()).context("cannot write a temporary file").map_err(|error| {
            error.hint("a log that is newest first is turned around there; TMPDIR names the folder")
        })?;
        self.starts.push(self.end);
        self.end += block.len() as u64;
        Ok(())
    }

    /// The event on a line that was read back.
    pub fn event(line: &[u8], tape: &mut Tape) -> Option<Event> {
        let text = simdutf8::basic::from_utf8(line).ok()?;
        tape.clear();
        let handle = tape.scan_wrapped(text, 1).ok()?;
        let mut fields = tape.view(text, handle).items();
        let (number, turn, value) = (fields.next()?.as_u64()?, fields.next()?.spelling(), fields.next()?);
        let mut event = Event::new(value, &Envelope::of(value)?, turn, true);
        event.line = number;
        Some(event)
    }
}

impl Read for Spool {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.block.read(buffer)?;
            let Some(start) = self.starts.pop_if(|_| count == 0 && !buffer.is_empty()) else { return Ok(count) };
            self.block.set_position(0);
            self.block.get_mut().resize((std::mem::replace(&mut self.end, start) - start) as usize, 0);
            self.file.seek(SeekFrom::Start(start))?;
            self.file.read_exact(self.block.get_mut())?;
        }
    }
}
