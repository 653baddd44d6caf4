//! One call, as the witness saw it.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::clock::Window;
use super::content::StoredAnswer;
use crate::bundle::witness::{self, Position, StateReading};
use crate::finding::Finding;
use crate::json::Digest;
use crate::policy::Access;
use crate::trail::{Cause, Fate, HiddenCall, Payload, ToolName};

/// The longest that the witness waits for a ping before a write, in milliseconds.
const WAIT_FOR_PING: i64 = 5000;

/// How long a write is taken to wait at most for its turn at the probes, or for the gate.
const WAIT_FOR_TURN: i64 = 5 * 60 * 1000;

/// One `tools/call` that came to the witness.
#[derive(Debug, Clone)]
pub struct Arrival {
    pub place: LogPlace,
    /// Its place among the calls of all the logs at hand.
    pub(super) number: u32,
    /// Under the witness's name for the connector.
    pub tool: Arc<ToolName>,
    /// `None` if they were withheld.
    pub(super) arguments: Option<Digest>,
    pub excerpt: Option<Box<str>>,
    /// Its arguments and its answer, where a rule is to search them.
    pub(super) payloads: Option<Box<[Payload; 2]>>,
    pub time: i64,
    pub(super) ended: Option<i64>,
    pub reach: Reach,
    pub(super) answer: Option<StoredAnswer>,
    /// It ended in a way that can make TrueForge connect anew, or its end was not seen.
    pub(super) failed: bool,
    pub(super) connection: usize,
    pub(super) before: Box<[StateReading]>,
    pub(super) after: Box<[StateReading]>,
}

impl Arrival {
    /// Ties a finding to this call, and so a reviewer's acceptance of it too. Redaction does not change the tie.
    pub(super) fn concerned_in(&self, finding: Finding) -> Finding {
        finding.about_arrival(self.number).bound_to(Digest::of(format!("{} {} {}", self.place, self.time, self.tool)))
    }

    /// When it can have reached the witness, which logs a write only once it has waited.
    pub(super) fn reached(&self) -> Window {
        let may_have_queued = !self.before.is_empty() || self.reach == Reach::Stopped;
        Window::new(self.time - if may_have_queued { WAIT_FOR_TURN } else { WAIT_FOR_PING }, self.time)
    }

    pub(super) fn is_withheld(&self) -> bool {
        let lacks_error = matches!(self.payloads.as_deref(), Some([_, Payload::Withheld]));
        self.arguments.is_none() || self.answer == Some(StoredAnswer::Withheld) || lacks_error
    }

    /// As a call of no known turn or cause.
    pub(super) fn as_hidden(&self, access: Access) -> HiddenCall {
        let [sent, returned] = self.payloads.as_deref().cloned().unwrap_or([Payload::NotKept, Payload::NotKept]);
        HiddenCall {
            tool: ToolName::clone(&self.tool),
            writes: (access != Access::Undeclared).then_some(access != Access::Read),
            cause: Cause::Unknown,
            turn: None,
            time: Timestamp::from_millisecond(self.time).ok(),
            earliest: None,
            standing: None,
            arguments: self.excerpt.clone(),
            fate: match self.reach {
                Reach::Forwarded => Fate::Ran,
                Reach::Declined => Fate::Unknown,
                Reach::Stopped => Fate::NeverArrived,
            },
            succeeded: self.answer.map(|answer| answer != StoredAnswer::Error),
            sent,
            returned,
            place: self.place.to_string(),
            arrival: self.number,
        }
    }
}

/// How far a call got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It was sent on to the MCP server, whatever came of that.
    Forwarded,
    /// The server turned it away with HTTP 404 or 400, as it does once it has ended the session, or asked for input.
    Declined,
    /// The witness refused it, or could not connect.
    Stopped,
}

/// Where a call is in a witness's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LogPlace(pub Position);

impl fmt::Display for LogPlace {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, entry {}", witness::file_name(self.0.segment), self.0.entry)
    }
}
