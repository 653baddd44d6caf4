//! Bringing a bundle in a recorder's folder up to date, beside other writers.
//!
//! Nobody waits for another's requests. A writer stages its version only if the one that it started
//! from is still the latest, and else starts again.

use super::folder::{
    ExpectedBundle, FolderChange, LatestBundle, Memory, RecordFolder, Store, VerifiedBytes, WriterRole,
};
use super::held::{FileStamp, HeldBundle};
use super::lazy_writer::Recorded;
use super::recorder::{Extended, Extension, IfExists, OwnEntries, Recorder, Update};
use super::sightings::AgentSightings;
use crate::error::{Error, Result};
use crate::files::{self, Existing};
use crate::sets::LIST;
use crate::verify::scope::StatedState;

/// How often a writer starts again before it gives up.
const TRIES: usize = 20;

/// One session's place in a folder.
pub struct SessionInFolder<'p> {
    pub store: &'p Store,
    pub session: &'p str,
    pub expected: ExpectedBundle,
    pub sightings: &'p AgentSightings,
}

/// A version of a bundle that was verified, and did not go back.
#[derive(Debug, Clone)]
pub struct Admitted {
    pub held: HeldBundle,
    pub stamp: FileStamp,
    /// It was begun after an earlier bundle of the session was removed.
    pub is_anew: bool,
}

impl Admitted {
    pub fn vouched(&self) -> Option<VerifiedBytes> {
        let tip = self.held.tip.as_ref()?;
        Some(VerifiedBytes {
            sha256: tip.sha256,
            head: tip.head,
            stamp: self.stamp,
            active: self.held.outline.updated_at(),
            is_anew: self.is_anew,
        })
    }

    pub fn state(&self) -> StatedState {
        if self.held.session.turns().is_empty() { StatedState::Empty } else { StatedState::Recorded }
    }
}

/// Why a bundle is not up to date.
pub struct UpdateFailure {
    pub state: StatedState,
    pub error: Error,
}

impl Recorder<'_> {
    /// For `decide` and `record SESSION`, which leave the folder under the key that it has.
    pub(super) fn update_as_guest(
        &self,
        mut folder: RecordFolder,
        Update { session, earlier, .. }: Update<'_>,
        own_entries: OwnEntries<'_>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Option<Recorded>> {
        let (store, memory) = (folder.store.clone(), Memory::read(&folder.store, self.key, self.trust));
        let place = SessionInFolder {
            store: &store,
            session,
            expected: folder.expected(session),
            sightings: &memory.sightings,
        };
        let mut admitted = None;
        let mut next = |extension: &Extension<'_>| self.extend(extension, own_entries, progress);
        let recorded =
            self.advance(&place, earlier, true, &mut admitted, &mut next).map_err(|failure| failure.error)?;
        let mut change = FolderChange::default();
        if let Some((admitted, vouched)) = admitted.as_ref().and_then(|own| Some((own, own.vouched()?))) {
            change.states.insert(session.to_owned(), (admitted.state(), vouched.active));
            change.bundles.insert(session.to_owned(), vouched);
        }
        folder.commit(&change, WriterRole::Guest, self.key, self.trust).map(|_| recorded)
    }

    /// Stages the version that `next` makes of the latest one. `admitted` may hold what is known
    /// of the bundle, and is left holding the latest version that was admitted, even on a failure.
    pub(super) fn advance(
        &self,
        place: &SessionInFolder<'_>,
        earlier: IfExists,
        records_empty: bool,
        admitted: &mut Option<Admitted>,
        next: &mut dyn FnMut(&Extension<'_>) -> Result<Option<Extended>>,
    ) -> Result<Option<Recorded>, UpdateFailure> {
        let local = |error| UpdateFailure { state: StatedState::BundleUnusable, error };
        let (path, empty) = (place.store.staged_path(place.session).map_err(local)?, HeldBundle::empty());
        for _ in 0..TRIES {
            let latest = place.store.open(place.session).map_err(local)?;
            let carried_on = match (&latest, earlier) {
                (Some(latest), IfExists::Ignore(Existing::Refuse)) => {
                    return Err(local(Error::new(format_args!("{} already exists", latest.path.display()))));
                }
                (latest, IfExists::Extend | IfExists::Recheck) => latest.as_ref(),
                (_, IfExists::Ignore(_)) => None,
            };
            let known = admitted.take();
            let load = |latest| self.load_latest(place, latest, earlier == IfExists::Recheck, known);
            *admitted = carried_on.map(load).transpose().map_err(local)?;
            let extension = Extension {
                update: Update { session: place.session, path: &path, earlier },
                file: carried_on.map(|latest| &latest.file),
                held: admitted.as_ref().map_or(&empty, |admitted| &admitted.held),
                sightings: Some(place.sightings),
                records_empty,
            };
            let extended = next(&extension).map_err(|error| UpdateFailure { state: StatedState::Unreadable, error })?;
            let Some(Extended { file, recorded, held }) = extended else { return Ok(None) };
            let replaced = latest.map(|latest| latest.stamp);
            if let Some(stamp) = place.store.stage(place.session, file, replaced).map_err(local)? {
                let is_anew = admitted.as_ref().map_or(place.expected != ExpectedBundle::Nothing, |own| own.is_anew);
                *admitted = held.map(|held| Admitted { held, stamp, is_anew });
                return Ok(Some(recorded));
            }
        }
        let error = Error::new("other writers kept changing the bundle").hint("try again");
        Err(UpdateFailure { state: StatedState::NotReached, error })
    }

    fn load_latest(
        &self,
        place: &SessionInFolder<'_>,
        latest: &LatestBundle,
        recheck: bool,
        known: Option<Admitted>,
    ) -> Result<Admitted> {
        let is_enough = |known: &Admitted| known.stamp == latest.stamp && known.held.session.holds_events(recheck);
        if let Some(known) = known.filter(is_enough) {
            return Ok(known);
        }
        let load = || {
            let expected = self.head_behind(place, latest)?;
            let head = if let ExpectedBundle::Head(head) = expected { Some(head) } else { None };
            let loaded = HeldBundle::load(&latest.file, recheck, head).map_err(|error| error.hint(LEFT_ALONE))?;
            self.admit(&loaded.intact, place.session)?;
            let follows = match expected {
                ExpectedBundle::Nothing => true,
                ExpectedBundle::Head(_) => loaded.starts_as_expected,
                ExpectedBundle::File(sha256) => loaded.held.tip.as_ref().is_some_and(|tip| tip.sha256 == sha256),
            };
            if !follows && latest.published.is_some() {
                return Err(went_back(expected));
            }
            Ok(Admitted { held: loaded.held, stamp: latest.stamp, is_anew: !follows })
        };
        load().map_err(|error: Error| error.within(latest.path.display()))
    }

    /// Where only the listed file's digest is known, a staged version must carry that file on.
    fn head_behind(&self, place: &SessionInFolder<'_>, latest: &LatestBundle) -> Result<ExpectedBundle> {
        let behind = latest.published.as_deref().filter(|published| *published != latest.path);
        let (ExpectedBundle::File(sha256), Some(published)) = (place.expected, behind) else {
            return Ok(place.expected);
        };
        let tip = HeldBundle::load(&files::open(published)?, false, None)?.held.tip.filter(|tip| tip.sha256 == sha256);
        Ok(tip.map_or(place.expected, |tip| ExpectedBundle::Head(tip.head)))
    }
}

const LEFT_ALONE: &str =
    "it is left as it is; put the right one back, or move it out of the folder to have the session recorded anew";

fn went_back(expected: ExpectedBundle) -> Error {
    match expected {
        ExpectedBundle::File(_) => Error::new(format_args!("it is not the bundle that {LIST} gives")).hint(
            "put that one back; if an earlier release was killed while it extended this one, accept it with `proofmark seal DIR --private --accept-changes`",
        ),
        _ => Error::new("it lacks entries that the folder's last statement covers").hint(LEFT_ALONE),
    }
}
