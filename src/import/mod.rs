//! Turning a saved log into a bundle's entries. `docs/import.md` lists the shapes that are read.
//!
//! ```text
//! line, lines, find        text to events, in the order of the file
//! single, several          one session's events, oldest first (with direction and spool)
//! repeats                  each event once
//! deltas, message          whole messages
//! turns                    entries, which go to a sink
//! ```

mod deltas;
mod direction;
mod documents;
mod event;
mod find;
mod gaps;
mod line;
mod lines;
mod message;
mod pages;
mod remarks;
mod repeats;
mod several;
mod single;
mod sink;
mod specs;
mod spelling;
mod spool;
pub mod sse;
mod turns;

use std::io::{Read, Write};

pub use self::find::is_session_id;
pub use self::message::StreamedMessage;
pub use self::several::Logs;
use self::sink::{Entries, NewBundle};
use crate::bundle::{ChunkError, Entry, Header};
use crate::error::{Error, Result};
use crate::json::Digest;
use crate::trust::SigningKey;

/// What went into a bundle, and what did not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Imported {
    pub header: Header,
    pub turns: usize,
    /// Not counting deltas.
    pub events: usize,
    /// Deltas that were folded into their messages.
    pub deltas: u64,
    /// Events and deltas that the log holds a second time.
    pub repeats: u64,
    /// Lines with something that is not an event. A value that spans lines counts once.
    pub skipped: u64,
    pub newest_first: bool,
    /// Whether the log held the agent's spec.
    pub has_spec: bool,
    /// Whether the events of more than one named session went into this one bundle.
    pub mixes_sessions: bool,
    /// What the log shows to be missing, in words.
    pub gaps: Vec<String>,
    /// Of the exact bytes of each file.
    pub sha256: Vec<Digest>,
}

#[derive(Debug)]
pub enum ImportError {
    /// The file was read to its end, and is no log.
    NoEvents(Error),
    Failed(Error),
}

impl From<Error> for ImportError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<ChunkError> for ImportError {
    fn from(error: ChunkError) -> Self {
        Self::Failed(match error {
            ChunkError::LineTooLong => documents::too_large(error),
            ChunkError::Io(_) => Error::new(format_args!("cannot read it: {error}")),
        })
    }
}

impl From<ImportError> for Error {
    fn from((ImportError::NoEvents(error) | ImportError::Failed(error)): ImportError) -> Self {
        error
    }
}

/// Reads the exact bytes of a log and writes its bundle to `out`, sealed with `key`. `session` is
/// for a log that does not name its own. After an error, what `out` holds is no bundle.
pub fn import<W: Write + Send>(
    log: impl Read + Send,
    session: Option<&str>,
    key: &SigningKey,
    out: W,
) -> Result<(W, Imported), ImportError> {
    let (bundle, imported) = single::read(log, session, NewBundle::new(out))?;
    Ok((bundle.seal(key)?, imported))
}

/// Hands over the entries that [`import`] would write, in order. No bundle is made.
pub fn read(log: impl Read + Send, take: impl FnMut(&Entry<'_>) -> Result<()> + Send) -> Result<Imported, ImportError> {
    Ok(single::read(log, None, Entries::new(take))?.1)
}
