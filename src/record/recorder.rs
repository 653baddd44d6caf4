//! Bringing the bundle in one file up to date with the server.

use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::sync::OnceLock;

use jiff::Timestamp;

use super::news::{Held, News, Recorded, Sequel};
use super::session::{explain, header};
use crate::bundle::{self, Draft, Entry, EntryKind, Intact, MadeBy, Writer};
use crate::checks::records::{Notice, What};
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::probe::Probes;
use crate::trueforge::{ListedTurn, RequestError, Server, Setting, until_settled};
use crate::trust::{Purpose, SigningKey, Trust};

/// A server to read, a key to seal with, and the keys whose bundles may be carried on.
pub struct Recorder<'r> {
    pub(super) server: &'r Server,
    pub(super) key: &'r SigningKey,
    pub(super) trust: &'r Trust,
    version: OnceLock<Option<String>>,
}

/// What to do with a file that is already there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Earlier {
    /// Start a new bundle, and refuse or replace the file.
    Ignore(Existing),
    /// Add what is new.
    Extend,
    /// Also compare the events of finished turns with the server's.
    Recheck,
}

/// How the session stood once its news were written. If it moves before the seal, all is done again.
pub struct Standing<'s> {
    pub turns: &'s [ListedTurn],
    /// The bundle is new, or has gained turns or events.
    pub grew: bool,
    /// The signed decisions that it held.
    pub approvals: usize,
}

impl Standing<'_> {
    /// A reading's place in the chain is its place in time, which holds only while no turn runs.
    pub fn running(&self) -> Option<&ListedTurn> {
        self.turns.iter().find(|turn| turn.is_running())
    }

    /// The entries for a reading of each probe.
    pub fn probe(&self, probes: &Probes) -> Result<Vec<crate::probe::ProbeReading>> {
        match self.running() {
            Some(turn) if !probes.is_empty() => {
                Err(Error::new(format_args!("no probe was read, because turn {} is running", turn.id))
                    .hint("let it end or cancel it, then run `proofmark record --extend` with the same probes"))
            }
            _ => probes.read(),
        }
    }
}

/// Gives the entries of the recorder's own that follow the news.
pub type OwnEntries<'w> = &'w mut dyn FnMut(&Standing<'_>) -> Result<Vec<Draft>>;

/// One update of one bundle.
pub struct Update<'u> {
    pub session: &'u str,
    pub path: &'u Path,
    pub earlier: Earlier,
}

impl<'r> Recorder<'r> {
    /// It asks for the server's version at most once, so make a new one for each round of work.
    pub fn new(server: &'r Server, key: &'r SigningKey, trust: &'r Trust) -> Self {
        Self { server, key, trust, version: OnceLock::new() }
    }

    fn version(&self) -> Option<&String> {
        self.version.get_or_init(|| self.server.version()).as_ref()
    }

    /// Writes the bundle, or replaces it in one step with a longer one. `None` if there was nothing
    /// to add. A session that has vanished gets a notice in its bundle, if it has one.
    pub fn update(
        &self,
        Update { session, path, earlier }: Update<'_>,
        own_entries: OwnEntries<'_>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Option<Recorded>> {
        let mut held = Held::default();
        let (existing, stored) = match earlier {
            Earlier::Ignore(existing) => (existing, None),
            _ if path.symlink_metadata().is_err() => (Existing::Refuse, None),
            _ => (
                Existing::Replace,
                Some(
                    self.load(path, session, earlier == Earlier::Recheck, &mut held)
                        .map_err(|error| error.within(path.display()))?,
                ),
            ),
        };
        let mut open = || {
            let mut out = NewFile::create(path, existing, Readers::Owner)?;
            match &stored {
                Some((file, intact)) => {
                    read_again(file, intact, |entry| entry.copy_to(&mut out))?;
                    Ok(Writer::resume(out, intact))
                }
                None => Writer::start(out, &header(session, self.version().cloned())),
            }
        };
        let recorded_version = stored.as_ref().and_then(|(_, intact)| intact.header().server_version.as_ref());
        let upgraded = || recorded_version.zip(self.version()).is_some_and(|(then, now)| then != now);
        let read = until_settled(self.server, session, |reading| {
            let mut out = Sequel::new(&mut open);
            News { reading, held: &held, recheck: earlier == Earlier::Recheck, upgraded: &upgraded }
                .write(&mut out, progress)?;
            let grew = stored.is_none() || out.recorded.turns > 0;
            let own = own_entries(&Standing { turns: &reading.turns, grew, approvals: held.outline.approvals })?;
            own.iter().try_for_each(|draft| out.push(draft))?;
            Ok((out.writer, out.recorded))
        });
        let (writer, recorded) = match read {
            Err(failure) if stored.is_some() && is_not_found(&failure) && self.is_gone(session) => {
                let mut out = Sequel::new(&mut open);
                if !held.outline.gone {
                    out.notice(&Notice::of(What::SessionGone))?;
                }
                (out.writer, out.recorded)
            }
            read => read.map_err(|failure| explain(failure, self.server, session))?,
        };
        writer.map(|writer| writer.seal(self.key, Timestamp::now())?.commit().map(|()| recorded)).transpose()
    }

    /// The 404 may have been for one of its turns. If a gateway has put its own page in the place of
    /// TrueForge's words, the session list must bear it out.
    fn is_gone(&self, session: &str) -> bool {
        let unlisted = || self.server.sessions().is_ok_and(|listing| !listing.sessions.contains_key(session));
        Setting::read(self.server, session)
            .is_err_and(|failure| failure.is_gone() || (is_not_found(&failure) && unlisted()))
    }

    /// The file stays locked until it is dropped, so that no other writer's entries are lost.
    fn load(&self, path: &Path, session: &str, recheck: bool, held: &mut Held) -> Result<(File, Intact)> {
        let file = open_locked(path)?;
        let is_turn = |entry: &Entry<'_>| entry.kind == Some(EntryKind::Turn);
        let intact = bundle::read_with(
            &file,
            |entry| (recheck || is_turn(entry)).then(|| entry.rebuild()),
            |entry, value| {
                held.outline.add(entry);
                value.into_iter().for_each(|value| held.session.add(entry, value));
                Ok(())
            },
        )?;
        // Only events that will be fetched again are held in memory, and only now is it known which.
        if !recheck && held.outline.turns.values().any(|turn| !turn.is_closed()) {
            let mut in_open_turn = false;
            read_again(&file, &intact, |entry| {
                if is_turn(entry) {
                    in_open_turn = !held.outline.is_closed(&entry.body.text("id").unwrap_or_default());
                }
                if in_open_turn {
                    held.session.add(entry, entry.rebuild());
                }
                Ok(())
            })?;
        }
        self.admit(&intact, session)?;
        held.sealed = Some(intact.seal().time);
        Ok((file, intact))
    }

    /// Sealing a bundle anew vouches for all that is in it.
    pub(super) fn admit(&self, intact: &Intact, session: &str) -> Result<()> {
        let (header, signer) = (intact.header(), intact.signer());
        if let Err(why) = self.trust.name_of(signer, Purpose::Seal, Timestamp::now()) {
            return Err(Error::new(format_args!("it was sealed by {signer}, which {why}"))
                .hint("sign with that key, or name it with --trust if its bundles may be carried on"));
        }
        let unfit = match header.session.as_deref() {
            _ if header.made_by != MadeBy::Record => "it was not recorded from a server",
            own if own != Some(session) => "it holds another session",
            _ if intact.withheld() > 0 => "it is redacted, and what is added would not be",
            _ => return Ok(()),
        };
        Err(Error::new(unfit).hint("record into another file or folder"))
    }
}

fn is_not_found(failure: &RequestError) -> bool {
    failure.status == Some(reqwest::StatusCode::NOT_FOUND)
}

/// Verifies the file once more while handing over its entries, so that they are the ones that were admitted.
fn read_again(mut file: &File, admitted: &Intact, take: impl FnMut(&Entry<'_>) -> Result<()> + Send) -> Result<()> {
    file.rewind().context("cannot read the bundle")?;
    let again = bundle::read(file, take)?;
    if (again.head(), again.withheld()) != (admitted.head(), admitted.withheld()) {
        return Err(Error::new("the bundle changed while it was being extended"));
    }
    Ok(())
}

/// The writer before us may have put a new file under the name while we waited for the old one.
fn open_locked(path: &Path) -> Result<File> {
    loop {
        let file = files::open(path)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let named = file.lock().and_then(|()| Ok(file.metadata()?.ino() == path.metadata()?.ino()));
            if !named.context("cannot lock it")? {
                continue;
            }
        }
        return Ok(file);
    }
}
