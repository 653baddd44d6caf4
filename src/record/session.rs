//! Recording one session as it stands.

use std::io::Write;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::delta::SessionDelta;
use super::held::HeldBundle;
use super::lazy_writer::{LazyWriter, Output, Recorded};
use crate::bundle::{Header, MadeBy, Writer};
use crate::error::{Error, Result};
use crate::files;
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
    let (held, upgraded) = (&HeldBundle::empty(), &|| false);
    let Output { writer, recorded, .. } = until_settled(server, session, |reading| {
        let mut out = LazyWriter::new(&mut start, None);
        SessionDelta { reading, held, sightings: None, recheck: false, upgraded }.write(&mut out, &mut progress)?;
        Ok(out.output)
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
        .hint("`proofmark sessions` lists those that you may see; a deleted session looks as if it never existed")
}

/// The name of a session's bundle in a folder, unless the id could lead out of it.
pub fn file_name(session: &str) -> Result<String> {
    let is_plain = |char: char| char.is_ascii_alphanumeric() || "._-".contains(char);
    if session.is_empty() || session.starts_with('.') || !session.chars().all(is_plain) {
        return Err(Error::new(format_args!("{session:.100} is not a session id"))
            .hint("an id looks like 01mbakcpnjhtfrxzcv42maacd5, and `proofmark sessions` lists them"));
    }
    Ok(files::bundle_name(session))
}

/// Where a session's bundle goes. `output` is a folder if it is one, ends in a slash or must hold
/// `several`, and also if it is a new name with no extension.
pub fn bundle_path(output: Option<&Path>, several: bool, session: &str) -> Result<PathBuf> {
    let is_folder = |path: &Path| {
        let is_bare_name = path.extension().is_none() && path.symlink_metadata().is_err();
        several || is_bare_name || path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
    };
    let folder = match output {
        None => Path::new(""),
        Some(path) if is_folder(path) => path,
        Some(file) => return Ok(file.to_owned()),
    };
    let name = file_name(session)?;
    files::make_folder(folder)?;
    Ok(folder.join(name))
}
