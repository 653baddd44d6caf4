//! Bringing one bundle up to date with the server.

use std::fs::File;
use std::path::Path;
use std::sync::OnceLock;

use jiff::Timestamp;

use super::delta::SessionDelta;
use super::folder::RecordFolder;
use super::held::{BundleEnd, HeldBundle, NextVersion};
use super::inbox::Inbox;
use super::lazy_writer::{LazyWriter, Output, Recorded};
use super::session::explain;
use super::sightings::AgentSightings;
use crate::bundle::{Draft, Head, Intact, MadeBy, Writer};
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile};
use crate::probe::{ProbeReading, Probes};
use crate::trail::{Notice, NoticeKind};
use crate::trueforge::{ListedTurn, RequestError, Server, Setting, until_settled};
use crate::trust::{Purpose, SigningKey, Trust};

/// All that it takes to write or extend a bundle.
pub struct RecorderContext {
    pub server: Server,
    pub key: SigningKey,
    /// The keys whose bundles may be carried on, [`RecorderContext::key`] among them.
    pub trust: Trust,
    pub probes: Probes,
    pub inbox: Inbox,
}

impl RecorderContext {
    /// It asks for the server's version at most once, so make a new one for each round of work.
    pub fn recorder(&self) -> Recorder<'_> {
        Recorder {
            server: &self.server,
            key: &self.key,
            trust: &self.trust,
            inbox: &self.inbox,
            version: OnceLock::new(),
        }
    }
}

/// The keys in the file at `others`, and the recorder's own.
pub fn trust_with_own(key: &SigningKey, others: Option<&Path>) -> Result<Trust> {
    let own = key.public_line()?;
    let Some(path) = others else { return Trust::parse(&own) };
    Trust::parse(&format!("{}\n{own}", files::read_text(path)?)).map_err(|error| error.within(path.display()))
}

/// A server to read, a key to seal with, and the keys whose bundles may be carried on.
pub struct Recorder<'r> {
    pub(super) server: &'r Server,
    pub(super) key: &'r SigningKey,
    pub(super) trust: &'r Trust,
    inbox: &'r Inbox,
    version: OnceLock<Option<String>>,
}

/// What to do with a file that is already there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    /// Start a new bundle, and refuse or replace the file.
    Ignore(Existing),
    /// Add what is new.
    Extend,
    /// Also compare the events of finished turns with the server's.
    Recheck,
}

/// The session, once all that was new in it has been written. If it moves before the seal, all is done again.
pub struct SessionState<'s> {
    pub turns: &'s [ListedTurn],
    /// The bundle is new, or has gained turns or events.
    pub grew: bool,
    /// The signed decisions that it held.
    pub approvals: usize,
}

impl SessionState<'_> {
    /// A reading's place in the chain is its place in time, which holds only while no turn runs.
    pub fn running(&self) -> Option<&ListedTurn> {
        self.turns.iter().find(|turn| turn.is_running())
    }

    /// A reading of each probe.
    pub fn probe(&self, probes: &Probes) -> Result<Vec<ProbeReading>> {
        match self.running() {
            Some(turn) if !probes.is_empty() => {
                Err(Error::new(format_args!("no probe was read, because turn {} is running", turn.id))
                    .hint("let it end or cancel it, then run `proofmark record --extend` with the same probes"))
            }
            _ => probes.read(),
        }
    }
}

/// Gives the entries of the recorder's own that follow the server's.
pub type OwnEntries<'w> = &'w mut dyn FnMut(&SessionState<'_>) -> Result<Vec<Draft>>;

/// One update of one bundle.
#[derive(Clone, Copy)]
pub struct Update<'u> {
    pub session: &'u str,
    pub path: &'u Path,
    pub earlier: IfExists,
}

/// What a bundle's next version is made from.
pub(super) struct Extension<'e> {
    /// Its `path` is where the next version goes.
    pub update: Update<'e>,
    /// The file that `held` was read from.
    pub file: Option<&'e File>,
    pub held: &'e HeldBundle,
    /// The folder's sightings of saved agents, if the bundle is in a recorder's folder.
    pub sightings: Option<&'e AgentSightings>,
    /// Whether a session with no turns gets a bundle.
    pub records_empty: bool,
}

/// A bundle's next version, sealed and yet to be named.
pub(super) struct Extended {
    pub file: NewFile,
    pub recorded: Recorded,
    /// Only for a bundle in a folder.
    pub held: Option<HeldBundle>,
}

impl Recorder<'_> {
    pub(super) fn version(&self) -> Option<&String> {
        self.version.get_or_init(|| self.server.version()).as_ref()
    }

    /// Writes the bundle, or replaces it in one step with a longer one. `None` if there was nothing
    /// to add. A session that has vanished gets a notice in its bundle, if it has one.
    pub fn update(
        &self,
        update: Update<'_>,
        own_entries: OwnEntries<'_>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Option<Recorded>> {
        let Update { session, path, earlier } = update;
        if let Some(folder) = RecordFolder::holding(path, session, self.trust)? {
            return self.update_as_guest(folder, update, own_entries, progress);
        }
        // The file stays locked until it is replaced, so that no other writer's entries are lost.
        let load = || {
            let file = open_locked(path)?;
            let loaded = HeldBundle::load(&file, earlier == IfExists::Recheck, None)?;
            self.admit(&loaded.intact, session).map(|()| (Some(file), loaded.held))
        };
        let (file, held) = match matches!(earlier, IfExists::Ignore(_)) || path.symlink_metadata().is_err() {
            true => (None, HeldBundle::empty()),
            false => load().map_err(|error| error.within(path.display()))?,
        };
        let extension = Extension { update, file: file.as_ref(), held: &held, sightings: None, records_empty: true };
        let extended = self.extend(&extension, own_entries, progress)?;
        extended.map(|extended| extended.file.commit().map(|()| extended.recorded)).transpose()
    }

    /// `None` if there is nothing to add.
    pub(super) fn extend(
        &self,
        extension: &Extension<'_>,
        own_entries: OwnEntries<'_>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Option<Extended>> {
        let Extension { update: Update { session, earlier, .. }, held, sightings, records_empty, .. } = *extension;
        let (mut open, tracked) = (|| self.open_next(extension), sightings.map(|_| held));
        let recorded_version = held.tip.as_ref().and_then(|tip| tip.server_version.as_ref());
        let upgraded = &|| recorded_version.zip(self.version()).is_some_and(|(then, now)| then != now);
        let read = until_settled(self.server, session, |reading| {
            let mut out = LazyWriter::new(&mut open, tracked);
            if reading.turns.is_empty() && held.tip.is_none() && !records_empty {
                return Ok(out.output);
            }
            let recheck = earlier == IfExists::Recheck;
            SessionDelta { reading, held, sightings, recheck, upgraded }.write(&mut out, progress)?;
            let grew = held.tip.is_none() || out.output.recorded.turns > 0;
            // After the events, so that one stands before a decision only if it came before it.
            self.inbox.drafts(session, &held.outline.signatures)?.iter().try_for_each(|draft| out.push(draft))?;
            let own = own_entries(&SessionState { turns: &reading.turns, grew, approvals: held.outline.approvals })?;
            own.iter().try_for_each(|draft| out.push(draft))?;
            Ok(out.output)
        });
        let output = match read {
            Err(failure) if held.tip.is_some() && is_not_found(&failure) && self.is_gone(session) => {
                let mut out = LazyWriter::new(&mut open, tracked);
                if !held.outline.gone {
                    out.notice(&Notice::of(NoticeKind::SessionGone))?;
                }
                out.output
            }
            read => read.map_err(|failure| explain(failure, self.server, session))?,
        };
        self.seal(output, held)
    }

    /// The same entries, under this recorder's seal.
    pub(super) fn reseal(&self, extension: &Extension<'_>) -> Result<Option<Extended>> {
        let mut open = || self.open_next(extension);
        let mut out = LazyWriter::new(&mut open, Some(extension.held));
        out.writer()?;
        self.seal(out.output, extension.held)
    }

    fn open_next(&self, extension: &Extension<'_>) -> Result<Writer<NextVersion>> {
        let Update { session, path, earlier } = extension.update;
        if let Some((file, tip)) = extension.file.zip(extension.held.tip.as_ref()) {
            return NextVersion::after(path, file, tip, session);
        }
        let existing = if let IfExists::Ignore(existing) = earlier { existing } else { Existing::Refuse };
        // A folder looks for itself whether another writer came first.
        let existing = if extension.sightings.is_some() { Existing::Replace } else { existing };
        NextVersion::start(path, existing, session, self.version().cloned())
    }

    fn seal(
        &self,
        Output { writer, recorded, held }: Output<NextVersion>,
        before: &HeldBundle,
    ) -> Result<Option<Extended>> {
        let Some(mut writer) = writer else { return Ok(None) };
        let head = writer.head().map(|hash| Head { hash, entries: writer.entries() });
        let entries = writer.output().hashed.clone();
        let NextVersion { file, hashed } = writer.seal(self.key, Timestamp::now())?;
        let server_version = before.tip.as_ref().map_or_else(|| self.version(), |tip| tip.server_version.as_ref());
        let (sealed_by, sha256) = (self.key.public(), hashed.digest());
        let tip =
            head.map(|head| BundleEnd { head, sealed_by, server_version: server_version.cloned(), entries, sha256 });
        Ok(Some(Extended { file, recorded, held: held.map(|held| HeldBundle { tip, ..held }) }))
    }

    /// The 404 may have been for one of its turns. If a gateway has put its own page in the place of
    /// TrueForge's words, the session list must bear it out.
    fn is_gone(&self, session: &str) -> bool {
        let unlisted = || self.server.sessions().is_ok_and(|listing| !listing.sessions.contains_key(session));
        Setting::read(self.server, session)
            .is_err_and(|failure| failure.is_gone() || (is_not_found(&failure) && unlisted()))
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
