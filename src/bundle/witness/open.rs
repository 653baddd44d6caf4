//! Writing one segment of a log. Where its bytes go is the caller's affair.

use jiff::Timestamp;

use super::record::{Opening, Position, WitnessRecord, WitnessRun};
use crate::bundle::{Draft, Header, MadeBy, Writer};
use crate::error::{Error, Result};
use crate::json::Digest;
use crate::trust::SigningKey;

/// A segment that can take more entries, and be sealed any number of times on the way.
#[derive(Clone)]
pub struct OpenSegment {
    opening: Opening,
    writer: Writer<Vec<u8>>,
}

impl OpenSegment {
    pub fn start(opening: Opening, at: Timestamp) -> Result<Self> {
        let mut writer = Writer::start(Vec::new(), &Header::new(MadeBy::Witness, None, None))?;
        writer.push(&WitnessRecord::Opening(opening.clone()).draft(at)?)?;
        Ok(Self { opening, writer })
    }

    pub fn opening(&self) -> &Opening {
        &self.opening
    }

    pub fn push(&mut self, draft: &Draft) -> Result<Position> {
        Ok(Position { segment: self.opening.number, entry: self.writer.push(draft)? })
    }

    /// The lines that were written since the last call.
    pub fn take_lines(&mut self) -> Vec<u8> {
        std::mem::take(self.writer.output())
    }

    /// The lines that were not taken, and then a seal over all entries so far.
    pub fn sealed(&self, key: &SigningKey, at: Timestamp) -> Result<Vec<u8>> {
        self.writer.clone().seal(key, at)
    }

    /// The opening of the segment that follows this one as it is now.
    pub fn next(&self, run: WitnessRun) -> Result<Opening> {
        opening_after(&self.opening, self.writer.head(), run)
    }
}

/// The opening of a new log.
pub fn first_opening(run: WitnessRun) -> Opening {
    Opening { log: const_hex::encode(rand::random::<[u8; 8]>()), number: 1, previous: None, run }
}

pub fn opening_after(earlier: &Opening, head: Option<Digest>, run: WitnessRun) -> Result<Opening> {
    let number = earlier.number.checked_add(1).ok_or_else(|| Error::new("the log has no segment number left"))?;
    Ok(Opening { log: earlier.log.clone(), number, previous: head, run })
}
