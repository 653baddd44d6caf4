//! What one whole segment says of itself.

use jiff::Timestamp;

use super::record::{Logged, Opening, RunEnd, WitnessRecord};
use crate::bundle::{Entry, EntryKind, Intact};
use crate::json::Digest;
use crate::trust::PublicKey;

/// An intact segment, all of whose entries were understood.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Segment {
    pub opening: Opening,
    /// When it was opened. Within a run, that is when the one before was sealed.
    pub opened: Timestamp,
    pub sealed: Timestamp,
    /// `None` if the run went on, or had not ended when this was sealed.
    pub stop: Option<RunEnd>,
    pub head: Digest,
    pub signer: PublicKey,
    pub counts: Counts,
}

impl Segment {
    /// It holds every call that was forwarded from [`Segment::opened`] until this time.
    pub fn until(&self) -> Timestamp {
        self.stop.map_or(self.sealed, |stop| stop.until)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub calls: usize,
    /// Forwarded calls that may write.
    pub writes: usize,
    pub refused: usize,
}

/// Takes a segment's entries in order, and holds them to it: the opening first, and nothing after a stop.
#[derive(Debug, Default)]
pub struct SegmentReader {
    opening: Option<(Opening, Timestamp)>,
    stop: Option<RunEnd>,
    counts: Counts,
    /// The first entry that is unknown, unreadable or out of place.
    stray: Option<u32>,
}

impl SegmentReader {
    /// A reader for the entries after this header, if it is a segment's.
    pub fn after(header: &Entry<'_>) -> Option<Self> {
        header.body.get("made_by")?.is("witness").then(Self::default)
    }

    /// The entry's record, unless it is the header or is not understood.
    pub fn push(&mut self, entry: &Entry<'_>) -> Option<Logged> {
        if entry.kind == Some(EntryKind::Header) {
            return None;
        }
        let is_in_place = |logged: &Logged| {
            self.stop.is_none() && matches!(logged.record, WitnessRecord::Opening(_)) == (entry.seq == 1)
        };
        let Some(logged) = Logged::read(entry).filter(is_in_place) else {
            self.stray.get_or_insert(entry.seq);
            return None;
        };
        match &logged.record {
            WitnessRecord::Opening(opening) => self.opening = Some((opening.clone(), logged.at)),
            WitnessRecord::Stop(stop) => self.stop = Some(*stop),
            WitnessRecord::Call(call) => {
                self.counts.calls += 1;
                self.counts.writes += usize::from(call.write && call.refused.is_none());
                self.counts.refused += usize::from(call.refused.is_some());
            }
            WitnessRecord::Session(_) | WitnessRecord::Tools(_) | WitnessRecord::Result(_) => {}
        }
        Some(logged)
    }

    /// `Err` is the first entry that was not understood. It could be a write, so such a segment covers no time.
    pub fn finish(self, intact: &Intact) -> Result<Segment, u32> {
        let (Some((opening, opened)), None) = (self.opening, self.stray) else { return Err(self.stray.unwrap_or(0)) };
        if intact.header().session.is_some() {
            return Err(0);
        }
        let (sealed, head, signer) = (intact.seal().time, intact.head(), intact.signer());
        Ok(Segment { opening, opened, sealed, stop: self.stop, head, signer, counts: self.counts })
    }
}
