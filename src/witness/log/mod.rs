//! The log, as the proxy sees it: a queue, and a thread that empties it.
//!
//! The thread writes all that has queued up in one go, and syncs once if any of it asks for that. So a call costs no
//! signature and no new file, and calls that arrive together share one wait for the disk.

mod folder;
mod journal;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub use folder::LogFolder;
use jiff::Timestamp;
use journal::Journal;
use tokio::sync::oneshot;

use super::{Operator, locked};
use crate::bundle::Draft;
use crate::bundle::witness::{
    CallResult, Ending, Position, RunEnd, Segment, ServedConnector, WitnessRecord, WitnessRun, first_opening,
    opening_after,
};
use crate::error::{Context, Error, Result};
use crate::trust::SigningKey;

/// How often the folder is brought up to date.
const BEAT: Duration = Duration::from_secs(1);

/// How long a result may wait for a call to be written with.
const LINGER: Duration = Duration::from_millis(100);

/// How far an entry must have got before its writer goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// It survives a kill, but maybe not a power cut.
    Written,
    Synced,
}

enum QueuedItem {
    /// It is logged now or never.
    Awaited(Draft, Durability, oneshot::Sender<Position>),
    /// It is kept until it can be logged.
    End(Draft, Position, Timestamp),
}

pub struct Log {
    id: String,
    queue: Mutex<WriteQueue>,
    wake: Condvar,
    /// The latest time given out, in milliseconds.
    clock: AtomicI64,
    /// The number of calls that arrived at each time and are neither logged nor turned away yet.
    waiting: Mutex<BTreeMap<Timestamp, usize>>,
    is_sound: AtomicBool,
}

#[derive(Default)]
struct WriteQueue {
    items: Vec<QueuedItem>,
    /// Someone waits for an item.
    is_urgent: bool,
    is_closed: bool,
}

/// While this lives, the log does not claim to cover the time at which it was made.
pub struct CoverHold<'l>(&'l Log, Timestamp);

pub struct LogThread(Arc<Log>, JoinHandle<Result<()>>);

/// Opens the segment after `last`, or a new log.
pub fn start(
    folder: LogFolder,
    last: Option<Segment>,
    key: Arc<SigningKey>,
    connectors: Vec<ServedConnector>,
    enforce: bool,
    operator: Arc<Operator>,
) -> Result<(Arc<Log>, LogThread)> {
    let started = whole_millis(Timestamp::now().as_millisecond());
    let run = WitnessRun { started, connectors, enforce };
    let opening = match last {
        Some(last) => opening_after(&last.opening, Some(last.head), run)?,
        None => first_opening(run),
    };
    let log = Arc::new(Log {
        id: opening.log.clone(),
        queue: Mutex::default(),
        wake: Condvar::new(),
        clock: started.as_millisecond().into(),
        waiting: Mutex::default(),
        is_sound: true.into(),
    });
    let (journal, writer) = (Journal::start(folder, key, opening)?, log.clone());
    let thread = std::thread::Builder::new().name("log".into()).spawn(move || writer.write(journal, &operator));
    Ok((log.clone(), LogThread(log, thread.context("cannot start")?)))
}

impl LogThread {
    /// Logs what is queued and a clean stop, and seals the log.
    pub fn stop(self) -> Result<()> {
        locked(&self.0.queue).is_closed = true;
        self.0.wake.notify_one();
        self.1.join().map_err(|_| Error::new("the log's thread ended early"))?
    }
}

impl Log {
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether the last attempts to write and to seal succeeded.
    pub fn is_sound(&self) -> bool {
        self.is_sound.load(Ordering::Relaxed)
    }

    /// Logs a record, or gives `None`: then it is not in the log, and never will be.
    pub async fn put(&self, record: &WitnessRecord, stored: Durability) -> Option<Position> {
        let (done, position) = oneshot::channel();
        self.enqueue(QueuedItem::Awaited(record.draft(self.now()).ok()?, stored, done));
        position.await.ok()
    }

    /// Logs how a call ended, without waiting.
    pub fn end(&self, result: CallResult) {
        let (call, at) = (result.call, self.now());
        if let Ok(draft) = WitnessRecord::Result(result).draft(at).or_else(|_| unreadable(call, at)) {
            self.enqueue(QueuedItem::End(draft, call, at));
        }
    }

    /// For a call that must wait before it is logged. A seal made meanwhile would otherwise let a
    /// session be acquitted while its write was still on the way.
    pub fn waiting(&self) -> CoverHold<'_> {
        let mut waiting = locked(&self.waiting);
        let now = self.now();
        *waiting.entry(now).or_default() += 1;
        CoverHold(self, now)
    }

    fn enqueue(&self, item: QueuedItem) {
        let mut queue = locked(&self.queue);
        let must_wake = matches!(item, QueuedItem::Awaited(..)) && !std::mem::replace(&mut queue.is_urgent, true);
        queue.items.push(item);
        drop(queue);
        if must_wake {
            self.wake.notify_one();
        }
    }

    /// It never goes back, even if the system's clock does.
    fn now(&self) -> Timestamp {
        let now = Timestamp::now().as_millisecond();
        whole_millis(self.clock.fetch_max(now, Ordering::Relaxed).max(now))
    }

    fn covered_until(&self) -> Timestamp {
        locked(&self.waiting).first_key_value().map_or_else(|| self.now(), |(earliest, _)| *earliest)
    }

    fn next_batch(&self) -> WriteQueue {
        let is_idle = |queue: &mut WriteQueue| !queue.is_urgent && !queue.is_closed;
        let woken = self.wake.wait_timeout_while(locked(&self.queue), LINGER, is_idle);
        std::mem::take(&mut woken.unwrap_or_else(PoisonError::into_inner).0)
    }

    fn write(&self, mut journal: Journal, operator: &Operator) -> Result<()> {
        let mut beaten = Instant::now();
        loop {
            // Whatever was queued before this time is in the batch.
            let until = self.covered_until();
            let WriteQueue { items, is_closed, .. } = self.next_batch();
            let mut done = journal.commit(items, self.is_sound());
            if is_closed {
                let now = self.now();
                return journal.stop(RunEnd { killed: false, until: now }, now);
            }
            if beaten.elapsed() >= BEAT || (self.is_sound() && journal.is_full()) {
                beaten = Instant::now();
                done = done.and_then(|()| journal.publish(until));
                if done.is_ok() && !self.is_sound.swap(true, Ordering::Relaxed) {
                    operator.tell("The log can be written again.");
                }
            }
            if let Err(error) = done {
                self.is_sound.store(false, Ordering::Relaxed);
                operator.warn("log", format_args!("{error}. No call is forwarded until that is put right."));
            }
        }
    }
}

impl Drop for CoverHold<'_> {
    fn drop(&mut self) {
        let mut waiting = locked(&self.0.waiting);
        match waiting.get_mut(&self.1) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(waiting.remove(&self.1)),
        }
    }
}

/// Stands in for a result that no entry could hold.
fn unreadable(call: Position, at: Timestamp) -> Result<Draft> {
    WitnessRecord::Result(CallResult::new(call, Ending::Unreadable, None)).draft(at)
}

fn whole_millis(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or_default()
}
