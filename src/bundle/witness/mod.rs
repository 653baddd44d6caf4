//! A witness's log: a folder of bundles, called segments, each of which names the one before.
//! `docs/format.md` is the specification.
//!
//! [`Logged::read`] gives the typed record in one entry. A [`SegmentReader`] gives what a whole segment says of
//! itself, which is all that the chain of segments and the times that it covers rest on.

#[cfg(feature = "evidence")]
mod memory;
mod names;
#[cfg(feature = "evidence")]
mod open;
mod read;
mod record;
mod segment;
#[cfg(feature = "evidence")]
mod write;

#[cfg(feature = "evidence")]
pub use memory::MemoryLog;
pub use names::{JOURNAL_FILE, NEXT_FILE, file_name, log_named_in, number_in, session_prefix};
#[cfg(feature = "evidence")]
pub use open::{OpenSegment, first_opening, opening_after};
pub use record::{
    CallResult, Ending, Logged, LoggedAllow, McpSession, Opening, Position, Refusal, RunEnd, ServedConnector,
    StateReading, ToolCall, ToolPage, WitnessRecord, WitnessRun,
};
pub use segment::{Segment, SegmentReader};
