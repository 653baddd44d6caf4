//! Recording one session as it stands.

use std::io::Write;

use jiff::Timestamp;

use crate::bundle::{Draft, EntryKind, Header, MadeBy, Writer};
use crate::error::{Error, Result};
use crate::json::Doc;
use crate::trueforge::{Reading, RequestError, Server, Setting, until_settled};
use crate::trust::SigningKey;

/// What went into a bundle.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Recorded {
    /// Turns, over all branches.
    pub turns: usize,
    /// Events, over all turns.
    pub events: usize,
    /// What the server would not give, such as a deleted agent. Checks that need it will be unproven.
    pub unavailable: Vec<String>,
}

/// Records `session` and seals it with `key`.
///
/// The session is read again if it moves meanwhile, so `open` may be called more than once; what
/// the last call gave is returned, written in full. `progress` gets the turns done and their total.
pub fn record<W: Write>(
    server: &Server,
    session: &str,
    key: &SigningKey,
    mut open: impl FnMut() -> Result<W>,
    mut progress: impl FnMut(usize, usize),
) -> Result<(W, Recorded)> {
    let mut header = None;
    let (writer, recorded) = until_settled(server, session, |reading| {
        let header =
            header.get_or_insert_with(|| Header::new(MadeBy::Record, Some(session.to_owned()), server.version()));
        let mut writer = Writer::start(open()?, header)?;
        let recorded = write_entries(reading, &mut writer, &mut progress)?;
        Ok((writer, recorded))
    })
    .map_err(|failure| if failure.is_gone() { no_such_session(server, session) } else { failure.error })?;
    Ok((writer.seal(key, Timestamp::now())?, recorded))
}

fn no_such_session(server: &Server, session: &str) -> Error {
    Error::new(format_args!("{} has no session {session}", server.address()))
        .hint("check the id and the server; a deleted session looks as if it never existed")
}

fn write_entries(
    reading: &Reading<'_>,
    writer: &mut Writer<impl Write>,
    progress: &mut impl FnMut(usize, usize),
) -> Result<Recorded, RequestError> {
    let mut setting = Setting::read(reading.server, reading.session)?;
    write_setting(&mut setting, writer)?;
    let mut recorded = Recorded::default();
    let used = reading.each_page(
        &reading.turns,
        |_, events| events.iter().map(|event| Draft::new(EntryKind::Event, *event, None)).collect::<Vec<_>>(),
        |turn, first_page, drafts| {
            if first_page {
                writer.push(&Draft::new(EntryKind::Turn, Doc::parse(&turn.json).map_err(Error::new)?.root(), None))?;
                recorded.turns += 1;
            }
            recorded.events += drafts.len();
            progress(recorded.turns, reading.turns.len());
            drafts.iter().try_for_each(|draft| writer.push(draft).map(drop))
        },
    )?;
    // A connector that has since left the spec still had its tools called.
    setting.add_tools(reading.server, used)?;
    write_setting(&mut setting, writer)?;
    Ok(Recorded { unavailable: setting.unavailable, ..recorded })
}

fn write_setting(setting: &mut Setting, writer: &mut Writer<impl Write>) -> Result<()> {
    setting
        .items
        .drain(..)
        .try_for_each(|item| writer.push(&Draft::new(item.kind, item.value.root(), Some(item.seen))).map(drop))
}
