//! Recording one session as it stands.

use std::io::Write;

use jiff::Timestamp;

use super::news::{Held, News, Recorded, Sequel};
use crate::bundle::{Header, MadeBy, Writer};
use crate::error::{Error, Result};
use crate::trueforge::{RequestError, Server, until_settled};
use crate::trust::SigningKey;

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
    let version = std::cell::LazyCell::new(|| server.version());
    let mut start = || Writer::start(open()?, &header(session, version.clone()));
    let (writer, recorded) = until_settled(server, session, |reading| {
        let mut out = Sequel::new(&mut start);
        News { reading, held: &Held::default(), recheck: false, upgraded: &|| false }.write(&mut out, &mut progress)?;
        Ok((out.writer, out.recorded))
    })
    .map_err(|failure| explain(failure, server, session))?;
    Ok((writer.map_or_else(start, Ok)?.seal(key, Timestamp::now())?, recorded))
}

pub(super) fn header(session: &str, server_version: Option<String>) -> Header {
    Header::new(MadeBy::Record, Some(session.to_owned()), server_version)
}

pub(super) fn explain(failure: RequestError, server: &Server, session: &str) -> Error {
    if !failure.is_gone() {
        return failure.error;
    }
    Error::new(format_args!("{} has no session {session}", server.address()))
        .hint("check the id and the server; a deleted session looks as if it never existed")
}

/// The name of a session's bundle in a folder.
pub fn file_name(session: &str) -> Result<String> {
    let is_plain = |char: char| char.is_ascii_alphanumeric() || "._-".contains(char);
    if session.is_empty() || session.starts_with('.') || !session.chars().all(is_plain) {
        return Err(Error::new(format_args!("{session:.100} is not a session id"))
            .hint("an id looks like 01mbakcpnjhtfrxzcv42maacd5"));
    }
    Ok(format!("{session}.jsonl"))
}
