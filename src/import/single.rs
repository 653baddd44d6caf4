//! One file as one session, passed on as it streams in.

use std::io::Read;

use super::direction::FirstEvents;
use super::event::Event;
use super::lines::{EventConsumer, LineReader};
use super::remarks::Remarks;
use super::sink::{Sink, out_of_turn};
use super::spool::{Spool, SpoolPlace};
use super::turns::Turns;
use super::{ImportError, Imported};
use crate::error::Result;

pub(super) fn read<S: Sink>(
    log: impl Read + Send,
    session: Option<&str>,
    sink: S,
) -> Result<(S, Imported), ImportError> {
    let mut lines = LineReader::in_session(session);
    let mut importer = Importer { sink: Some(sink), stage: ImportStage::Opening(FirstEvents::default()) };
    lines.read_file(log, &mut importer)?;
    let mut remarks = lines.finish();
    if matches!(&importer.stage, ImportStage::Opening(opening) if opening.events.is_empty()) {
        return Err(remarks.no_events());
    }
    importer.decide(&mut remarks)?;
    let (turns, newest_first) = match importer.stage {
        ImportStage::Opening(_) => return Err(out_of_turn().into()),
        ImportStage::Writing(turns) => (*turns, false),
        ImportStage::Spooling(mut spool, places) => {
            let mut turns = Turns::start(importer.sink.ok_or_else(out_of_turn)?, remarks.only_session())?;
            spool.replay(places.into_iter().rev(), |event| turns.push(event))?;
            (turns, true)
        }
    };
    let (sink, imported) = turns.finish(&remarks, remarks.of_whole())?;
    Ok((sink, Imported { newest_first, ..imported }))
}

enum ImportStage<S> {
    /// The log's direction is not known yet.
    Opening(FirstEvents),
    Writing(Box<Turns<S>>),
    /// The log is newest first.
    Spooling(Spool, Vec<SpoolPlace>),
}

struct Importer<S> {
    /// Until writing starts.
    sink: Option<S>,
    stage: ImportStage<S>,
}

impl<S: Sink> EventConsumer for Importer<S> {
    fn take(&mut self, event: Event, remarks: &mut Remarks) -> Result<()> {
        match &mut self.stage {
            ImportStage::Writing(turns) => turns.push(event),
            ImportStage::Spooling(spool, places) => spool.push(&event).map(|place| places.push(place)),
            ImportStage::Opening(opening) => {
                opening.push(event);
                if opening.is_enough() { self.decide(remarks) } else { Ok(()) }
            }
        }
    }

    fn is_spooling(&self) -> bool {
        matches!(self.stage, ImportStage::Spooling(..))
    }
}

impl<S: Sink> Importer<S> {
    fn decide(&mut self, remarks: &mut Remarks) -> Result<()> {
        let ImportStage::Opening(opening) = &mut self.stage else { return Ok(()) };
        let opening = std::mem::take(opening);
        self.stage = if opening.direction.is_newest_first() && !remarks.has_frames {
            ImportStage::Spooling(Spool::new(), Vec::new())
        } else {
            let sink = self.sink.take().ok_or_else(out_of_turn)?;
            ImportStage::Writing(Box::new(Turns::start(sink, remarks.only_session())?))
        };
        opening.events.into_iter().try_for_each(|event| self.take(event, remarks))
    }
}
