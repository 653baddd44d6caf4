//! Finding a trail's records by what they are.

use super::{Notice, ProbeRecord, Record, RecordBody, ReplayedCall, SignedDecision, SourceRecord, Trail};
use crate::json::Digest;
use crate::trust::Dates;

impl Trail {
    fn bodies<'t, T>(&'t self, pick: impl Fn(&'t RecordBody) -> Option<T>) -> impl Iterator<Item = (&'t Record, T)> {
        self.records.iter().filter_map(move |record| Some((record, pick(&record.body)?)))
    }

    pub fn probes(&self) -> impl Iterator<Item = (&Record, &ProbeRecord)> {
        self.bodies(|body| if let RecordBody::Probe(probe) = body { Some(probe) } else { None })
    }

    /// With `None` for each that is withheld.
    pub fn signed_decisions(&self) -> impl Iterator<Item = (&Record, Option<&SignedDecision>)> {
        self.bodies(|body| if let RecordBody::Decision(signed) = body { Some(signed.as_ref()) } else { None })
    }

    /// Notes when each signed decision was first time-stamped.
    pub(crate) fn date_decisions(&mut self, dates: &Dates) {
        for record in &mut self.records {
            if let RecordBody::Decision(Some(signed)) = &mut record.body {
                signed.stamped = dates.of(Digest::of(&signed.signature));
            }
        }
    }

    /// With `None` for each of an unknown sort.
    pub fn notices(&self) -> impl Iterator<Item = (&Record, Option<&Notice>)> {
        self.bodies(|body| if let RecordBody::Notice(notice) = body { Some(notice.as_ref()) } else { None })
    }

    pub fn replayed_calls(&self) -> impl Iterator<Item = (&Record, &ReplayedCall)> {
        self.bodies(|body| if let RecordBody::Call(call) = body { Some(&**call) } else { None })
    }

    pub fn sources(&self) -> impl Iterator<Item = &SourceRecord> {
        self.records
            .iter()
            .filter_map(|record| if let RecordBody::Source(source) = &record.body { Some(source) } else { None })
    }
}
