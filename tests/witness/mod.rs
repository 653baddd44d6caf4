//! The witness: its log, the proxy and the gate.

mod conformance;
mod disk;
mod enforce;
mod log;
mod lost_sessions;
mod probes;
mod proxy;
mod refusals;
pub mod rig;

use jiff::{SignedDuration, Timestamp};
use proofmark::internals::bundle;
use proofmark::internals::witness::{Logged, Segment, SegmentReader};

/// A time this many milliseconds into a made-up day.
fn at(millis: i64) -> Timestamp {
    "2026-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_millis(millis)
}

/// A sound segment, and its records after the opening.
fn read_segment(bytes: &[u8]) -> (Segment, Vec<Logged>) {
    let (mut reader, mut records) = (SegmentReader::default(), Vec::new());
    let intact = bundle::read(bytes, |entry| {
        records.extend(reader.push(entry));
        Ok(())
    });
    (reader.finish(&intact.unwrap()).unwrap(), records.split_off(1))
}
