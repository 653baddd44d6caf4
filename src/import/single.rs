//! One file as one session, passed on as it streams in.

use std::io::Read;

use super::direction::Opening;
use super::event::Event;
use super::lines::{Consumer, Lines};
use super::remarks::Remarks;
use super::sink::{Sink, out_of_turn};
use super::spool::{Place, Spool};
use super::turns::Turns;
use super::{ImportError, Imported};
use crate::error::Result;

pub(super) fn read<S: Sink>(
    log: impl Read + Send,
    session: Option<&str>,
    sink: S,
) -> Result<(S, Imported), ImportError> {
    let mut lines = Lines::in_session(session);
    let mut importer = Importer { sink: Some(sink), stage: Stage::Opening(Opening::default()) };
    lines.read_file(log, &mut importer)?;
    let mut remarks = lines.finish();
    if matches!(&importer.stage, Stage::Opening(opening) if opening.events.is_empty()) {
        return Err(remarks.no_events());
    }
    importer.decide(&mut remarks)?;
    let (turns, newest_first) = match importer.stage {
        Stage::Opening(_) => return Err(out_of_turn().into()),
        Stage::Writing(turns) => (*turns, false),
        Stage::Spooling(mut spool, places) => {
            let mut turns = Turns::start(importer.sink.ok_or_else(out_of_turn)?, remarks.only_session())?;
            spool.replay(places.into_iter().rev(), |event| turns.push(event))?;
            (turns, true)
        }
    };
    let (sink, imported) = turns.finish(&remarks, remarks.of_whole())?;
    Ok((sink, Imported { newest_first, ..imported }))
}

enum Stage<S> {
    /// The log's direction is not known yet.
    Opening(Opening),
    Writing(Box<Turns<S>>),
    /// The log is newest first.
    Spooling(Spool, Vec<Place>),
}

struct Importer<S> {
    /// Until writing starts.
    sink: Option<S>,
    stage: Stage<S>,
}

impl<S: Sink> Consumer for Importer<S> {
    fn take(&mut self, event: Event, remarks: &mut Remarks) -> Result<()> {
        match &mut self.stage {
            Stage::Writing(turns) => turns.push(event),
            Stage::Spooling(spool, places) => spool.push(&event).map(|place| places.push(place)),
            Stage::Opening(opening) => {
                opening.push(event);
                if opening.is_enough() { self.decide(remarks) } else { Ok(()) }
            }
        }
    }

    fn is_spooling(&self) -> bool {
        matches!(self.stage, Stage::Spooling(..))
    }
}

impl<S: Sink> Importer<S> {
    fn decide(&mut self, remarks: &mut Remarks) -> Result<()> {
        let Stage::Opening(opening) = &mut self.stage else { return Ok(()) };
        let opening = std::mem::take(opening);
        self.stage = if opening.direction.is_newest_first() && !remarks.has_frames {
            Stage::Spooling(Spool::new(), Vec::new())
        } else {
            let sink = self.sink.take().ok_or_else(out_of_turn)?;
            Stage::Writing(Box::new(Turns::start(sink, remarks.only_session())?))
        };
        opening.events.into_iter().try_for_each(|event| self.take(event, remarks))
    }
}
