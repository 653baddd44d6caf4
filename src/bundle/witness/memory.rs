//! A witness's log in memory, at times that the caller gives: for tests, the simulator and benchmarks.

use jiff::Timestamp;

use super::names::{file_name, session_prefix};
use super::open::{OpenSegment, first_opening};
use super::record::{McpSession, Position, RunEnd, ServedConnector, WitnessRecord, WitnessRun};
use crate::bundle::Content;
use crate::error::Result;
use crate::trust::SigningKey;

/// Writes the same bytes as a witness does.
pub struct MemoryLog<'k> {
    key: &'k SigningKey,
    closed: Vec<(String, Vec<u8>)>,
    open: OpenSegment,
}

impl<'k> MemoryLog<'k> {
    /// A witness that starts at `at`, in front of these connectors.
    pub fn start(key: &'k SigningKey, connectors: &[&str], at: Timestamp) -> Result<Self> {
        let served = |name: &&str| ServedConnector {
            name: (*name).to_owned(),
            upstream: Content::Absent,
            holds_credential: false,
        };
        Self::start_run(
            key,
            WitnessRun { started: at, connectors: connectors.iter().map(served).collect(), enforce: false },
        )
    }

    pub fn start_run(key: &'k SigningKey, run: WitnessRun) -> Result<Self> {
        let at = run.started;
        Ok(Self { key, closed: Vec::new(), open: OpenSegment::start(first_opening(run), at)? })
    }

    /// Logs any record but an opening or a stop.
    pub fn push(&mut self, at: Timestamp, record: &WitnessRecord) -> Result<Position> {
        self.open.push(&record.draft(at)?)
    }

    /// Issues an MCP session id for `server`, and logs it.
    pub fn open_session(&mut self, at: Timestamp, server: &str) -> Result<String> {
        let session = session_prefix(&self.open.opening().log) + &const_hex::encode(rand::random::<[u8; 8]>());
        self.push(at, &WitnessRecord::Session(McpSession { server: server.to_owned(), session: session.clone() }))?;
        Ok(session)
    }

    /// Seals the segment, and goes on in the next.
    pub fn rotate(&mut self, at: Timestamp) -> Result<()> {
        self.close(at, self.open.opening().run.clone())
    }

    /// Ends the run as `stop` says, and starts another at `at`.
    pub fn restart(&mut self, stop: RunEnd, at: Timestamp) -> Result<()> {
        self.push(at, &WitnessRecord::Stop(stop))?;
        self.close(at, WitnessRun { started: at, ..self.open.opening().run.clone() })
    }

    /// Each file's name and bytes, with the witness still running at `at`.
    pub fn files(&self, at: Timestamp) -> Result<Vec<(String, Vec<u8>)>> {
        Ok(self.closed.iter().cloned().chain([self.open_file(at)?]).collect())
    }

    /// Each file's name and bytes, after a clean stop at `at`.
    pub fn stop(mut self, at: Timestamp) -> Result<Vec<(String, Vec<u8>)>> {
        self.push(at, &WitnessRecord::Stop(RunEnd { killed: false, until: at }))?;
        self.closed.push(self.open_file(at)?);
        Ok(self.closed)
    }

    fn close(&mut self, at: Timestamp, next_run: WitnessRun) -> Result<()> {
        self.closed.push(self.open_file(at)?);
        self.open = OpenSegment::start(self.open.next(next_run)?, at)?;
        Ok(())
    }

    fn open_file(&self, at: Timestamp) -> Result<(String, Vec<u8>)> {
        Ok((file_name(self.open.opening().number), self.open.sealed(self.key, at)?))
    }
}
