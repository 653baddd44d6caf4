//! The digest of a stream.

use std::io::{self, Read};

use sha2::{Digest as _, Sha256};

use super::digest::Digest;

/// Hashes what is read through it, so that the digest is of the very bytes that were judged.
pub struct Hashing<R> {
    source: R,
    state: Sha256,
    has_ended: bool,
}

impl<R: Read> Hashing<R> {
    pub fn new(source: R) -> Self {
        Self { source, state: Sha256::new(), has_ended: false }
    }

    /// Reads whatever is left and gives the digest of the whole.
    pub fn finish(mut self) -> io::Result<Digest> {
        if !self.has_ended {
            io::copy(&mut io::BufReader::with_capacity(128 << 10, &mut self), &mut io::sink())?;
        }
        Ok(Digest(self.state.finalize().into()))
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.state.update(&buffer[..count]);
        self.has_ended = count == 0 && !buffer.is_empty();
        Ok(count)
    }
}
