//! Where `show` and `compare` put a bundle's content, so that their memory does not grow with it.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::checks::Watch;
use crate::error::{Context, Error, Result};
use crate::limits::MIB;
use crate::trail::{Keep, TextStore};

/// How much waits in memory, so that most sessions need no file. In a browser, a file is memory too.
const BUFFER_BYTES: usize = if cfg!(target_family = "wasm") { usize::MAX } else { 4 * MIB };

/// Keeps in memory what the checks need, and all other content in a temporary file with no name.
pub fn keep_all<'p>(watch: &Watch<'p>) -> Keep<'p> {
    Keep { rest: Some(Arc::new(ContentFile::default())), ..watch.keep() }
}

#[derive(Debug, Default)]
struct ContentFile(Mutex<ContentFileState>);

#[derive(Debug, Default)]
struct ContentFileState {
    file: Option<BufReader<File>>,
    file_bytes: u64,
    /// Where the next read of the file would start.
    position: u64,
    /// The texts that follow those in the file.
    buffer: String,
    failure: Option<Error>,
}

impl ContentFile {
    fn state(&self) -> MutexGuard<'_, ContentFileState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl TextStore for ContentFile {
    fn put(&self, text: &str) -> u64 {
        let mut state = self.state();
        let start = state.file_bytes + state.buffer.len() as u64;
        state.buffer.push_str(text);
        if state.buffer.len() > BUFFER_BYTES {
            let written = state.write_buffer();
            state.note(written, "cannot write a temporary file");
        }
        start
    }

    fn get(&self, start: u64, length: usize) -> String {
        let mut state = self.state();
        let read = state.read(start, length);
        state.note(read, "cannot read a temporary file")
    }

    fn check(&self) -> Result<()> {
        self.state().failure.clone().map_or(Ok(()), Err)
    }
}

impl ContentFileState {
    fn write_buffer(&mut self) -> io::Result<()> {
        let buffer = std::mem::take(&mut self.buffer);
        self.file_bytes += buffer.len() as u64;
        self.position = self.file_bytes;
        let file = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(BufReader::new(tempfile::tempfile()?)),
        };
        file.seek(SeekFrom::End(0))?;
        file.get_mut().write_all(buffer.as_bytes())
    }

    fn read(&mut self, start: u64, length: usize) -> io::Result<String> {
        if let Some(offset) = start.checked_sub(self.file_bytes) {
            let text = self.buffer.get(offset as usize..).and_then(|rest| rest.get(..length));
            return Ok(text.ok_or(io::ErrorKind::UnexpectedEof)?.to_owned());
        }
        let (file, mut bytes) = (self.file.as_mut().ok_or(io::ErrorKind::NotFound)?, vec![0; length]);
        // Texts are mostly read in order, and a relative seek keeps what was read ahead.
        file.seek_relative(start.cast_signed() - self.position.cast_signed())?;
        file.read_exact(&mut bytes)?;
        self.position = start + length as u64;
        String::from_utf8(bytes).map_err(io::Error::other)
    }

    /// Remembers the first failure.
    fn note<T: Default>(&mut self, result: io::Result<T>, what: &str) -> T {
        result.context(what).unwrap_or_else(|error| {
            self.failure.get_or_insert(error.hint("set TMPDIR to a folder with room for the evidence's content"));
            T::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_come_back_in_any_order_while_more_are_put() {
        let (store, mut put) = (ContentFile::default(), Vec::new());
        for (number, length) in [3, 3 * MIB, 1, 200, 2 * MIB, 70, 5 * MIB, 9].into_iter().enumerate() {
            let text = format!("é{number}{}", "x".repeat(length));
            put.push((store.put(&text), text));
            for (start, text) in put.iter().chain(put.iter().rev()) {
                assert!(store.get(*start, text.len()) == *text, "{start}, after {number}");
            }
        }
        assert!(store.state().file.is_some() && store.check().is_ok());
    }

    #[test]
    fn a_text_that_is_lost_is_a_failure() {
        let store = ContentFile::default();
        let start = store.put(&"x".repeat(BUFFER_BYTES + 1));
        store.state().file.as_ref().unwrap().get_ref().set_len(1).unwrap();
        store.get(start, BUFFER_BYTES + 1);
        assert!(store.check().unwrap_err().message.starts_with("cannot read a temporary file"));
    }
}
