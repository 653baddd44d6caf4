//! Working through a stream of lines on every core, in bounded memory, with results taken in order.
//!
//! Each worker reads the next run of whole lines into its own buffer, works on it while it is still
//! in that core's cache, and then waits its turn at a [`QueuePlace`] to hand over the result.

use std::io::{self, Read};
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::limits;

/// Large enough to make locking rare, small enough to stay in cache.
const CHUNK_BYTES: usize = 256 << 10;

/// Past this, workers only queue for the part that must be done in order.
const MOST_WORKERS: usize = 6;

#[derive(Debug, thiserror::Error)]
pub enum ChunkError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a line is over the limit of {} MiB", limits::LINE_BYTES / limits::MIB)]
    LineTooLong,
}

/// Calls `work` with each chunk of whole lines (the very last may lack its line feed), scratch space
/// of that worker's own, and a turnstile to `state`. Stops at the first error in file order.
pub fn for_each_chunk<S: Send, E: Send + From<ChunkError>, Scratch: Default>(
    source: impl Read + Send,
    state: S,
    work: impl Fn(&[u8], &mut Scratch, &mut QueuePlace<'_, S, E>) + Sync,
) -> Result<S, E> {
    let source = Mutex::new(ChunkSource { reader: source, carried: Vec::new(), next: 0, ended: false });
    let queue =
        ChunkQueue { serving: Mutex::new((0, Ok(state))), moved: Condvar::new(), failed: AtomicBool::new(false) };
    let run = |on_more: &mut dyn FnMut()| {
        let (mut buffer, mut scratch) = (Vec::new(), Scratch::default());
        loop {
            let mut source = lock(&source);
            if source.ended || queue.failed.load(Ordering::Relaxed) {
                return;
            }
            let mut turnstile = QueuePlace { queue: &queue, ticket: Some(source.next), is_last: false };
            let filled = source.fill(&mut buffer);
            source.next += 1;
            source.ended |= filled.is_err();
            turnstile.is_last = source.ended;
            if !source.ended {
                on_more();
            }
            drop(source);
            match filled {
                Ok(length) => work(&buffer[..length], &mut scratch, &mut turnstile),
                Err(error) => turnstile.pass(|_| Err(error.into())),
            }
        }
    };
    run_on_cores(&run);
    queue.serving.into_inner().unwrap_or_else(PoisonError::into_inner).1
}

/// Calls `run` on this thread, and on the others too once it says that there is more to do. So a file that fits in one
/// chunk starts no thread.
fn run_on_cores(run: &(dyn Fn(&mut dyn FnMut()) + Sync)) {
    std::thread::scope(|scope| {
        let mut started = false;
        run(&mut || {
            if !std::mem::replace(&mut started, true) {
                for _ in 1..std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_WORKERS) {
                    // If the system has no thread to spare, the others do its share.
                    drop(std::thread::Builder::new().spawn_scoped(scope, || run(&mut || {})));
                }
            }
        });
    });
}

/// One chunk's place in the queue for the shared state.
pub struct QueuePlace<'q, S, E> {
    queue: &'q ChunkQueue<S, E>,
    ticket: Option<u64>,
    /// Nothing comes to wait behind the last chunk.
    is_last: bool,
}

impl<S, E> QueuePlace<'_, S, E> {
    /// Waits for all earlier chunks, then runs `step` unless one of them failed. Works once.
    pub fn pass(&mut self, step: impl FnOnce(&mut S) -> Result<(), E>) {
        let Some(ticket) = self.ticket.take() else { return };
        let waited = self.queue.moved.wait_while(lock(&self.queue.serving), |serving| serving.0 != ticket);
        let mut serving = waited.unwrap_or_else(PoisonError::into_inner);
        serving.0 += 1;
        // Waking costs a system call even where nobody waits, as for a file of one chunk.
        if !self.is_last {
            self.queue.moved.notify_all();
        }
        if let Ok(Err(error)) = serving.1.as_mut().map(step) {
            serving.1 = Err(error);
            self.queue.failed.store(true, Ordering::Relaxed);
        }
    }
}

impl<S, E> Drop for QueuePlace<'_, S, E> {
    fn drop(&mut self) {
        self.pass(|_| Ok(()));
    }
}

struct ChunkQueue<S, E> {
    serving: Mutex<(u64, Result<S, E>)>,
    moved: Condvar,
    failed: AtomicBool,
}

/// A worker's panic reaches the caller through the thread scope; it need not spread by poison too.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct ChunkSource<R> {
    reader: R,
    /// The start of a line that the last chunk did not finish.
    carried: Vec<u8>,
    next: u64,
    ended: bool,
}

impl<R: Read> ChunkSource<R> {
    /// Returns how much of `buffer` is the next chunk. The buffer keeps its length, so that it is
    /// zeroed once and not for every read.
    fn fill(&mut self, buffer: &mut Vec<u8>) -> Result<usize, ChunkError> {
        if buffer.len() > 16 * CHUNK_BYTES {
            *buffer = Vec::new();
        }
        let mut filled = self.carried.len();
        buffer.resize(buffer.len().max(filled), 0);
        buffer[..filled].copy_from_slice(&self.carried);
        self.carried.clear();
        let mut whole_lines = 0;
        while whole_lines == 0 || filled < CHUNK_BYTES {
            // A small file should not pay for a large buffer, so the first one grows only when it is full.
            let end = match self.next {
                0 if filled < buffer.len() => buffer.len(),
                0 => filled + filled.clamp(48 << 10, CHUNK_BYTES),
                _ => filled + CHUNK_BYTES,
            };
            buffer.resize(buffer.len().max(end), 0);
            let count = match self.reader.read(&mut buffer[filled..end]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                other => other?,
            };
            if count == 0 {
                self.ended = true;
                return Ok(filled);
            }
            let fresh = &buffer[filled..filled + count];
            if filled - whole_lines + memchr::memchr(b'\n', fresh).unwrap_or(count) > limits::LINE_BYTES {
                return Err(ChunkError::LineTooLong);
            }
            whole_lines = memchr::memrchr(b'\n', fresh).map_or(whole_lines, |at| filled + at + 1);
            filled += count;
        }
        self.carried.extend_from_slice(&buffer[whole_lines..filled]);
        Ok(whole_lines)
    }
}
