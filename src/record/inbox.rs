//! The decision files that a recorder takes into its bundles. They are only read, and never moved or removed.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::bundle::Draft;
use crate::error::{Error, Result};
use crate::evidence::decisions;
use crate::json::Digest;
use crate::policy::approvers::DeliveredDecisions;

#[derive(Default)]
pub struct Inbox {
    /// Files, and folders of them.
    places: Vec<PathBuf>,
    contents: Mutex<InboxContents>,
}

#[derive(Default)]
struct InboxContents {
    /// The size and time of each file when it was read. One that is still being copied is read again.
    read: HashMap<PathBuf, Option<(u64, SystemTime)>>,
    delivered: DeliveredDecisions,
    /// Why the places could not be listed last time.
    trouble: Option<Error>,
}

/// What has changed since the last look.
#[derive(Default)]
pub struct Arrivals {
    pub sessions: Vec<String>,
    pub unreadable: Vec<Error>,
}

impl Inbox {
    /// Reads nothing yet, but refuses a place that is not there.
    pub fn at(places: &[PathBuf]) -> Result<Self> {
        match places.iter().find(|place| !place.exists()) {
            Some(place) => Err(Error::new(format_args!("there is no decision file or folder {}", place.display()))),
            None => Ok(Self { places: places.to_vec(), ..Self::default() }),
        }
    }

    pub fn look(&self) -> Arrivals {
        let (mut contents, mut arrivals) = (self.contents(), Arrivals::default());
        let listed = decisions::files_at(&self.places);
        let before = std::mem::replace(&mut contents.trouble, listed.as_ref().err().cloned());
        arrivals.unreadable.extend(contents.trouble.clone().filter(|trouble| before.as_ref() != Some(trouble)));
        for path in listed.unwrap_or_default() {
            let stamp = path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
            if contents.read.insert(path.clone(), stamp) == Some(stamp) {
                continue;
            }
            match decisions::read(&path) {
                Ok(found) => found.into_iter().for_each(|(session, signed)| {
                    arrivals.sessions.push(session.clone());
                    contents.delivered.add(session, signed);
                }),
                Err(error) => arrivals.unreadable.push(error),
            }
        }
        arrivals
    }

    /// For a command that runs once, and so can refuse a bad file.
    pub fn read_all(&self) -> Result<()> {
        self.look().unreadable.into_iter().next().map_or(Ok(()), Err)
    }

    /// The entries for this session's decisions, but for those whose signature has one of the digests in `held`.
    pub(super) fn drafts(&self, session: &str, held: &HashSet<Digest>) -> Result<Vec<Draft>> {
        let (contents, mut taken) = (self.contents(), HashSet::default());
        let new = contents.delivered.of(Some(session)).iter().filter(|signed| {
            let digest = Digest::of(&signed.signature);
            !held.contains(&digest) && taken.insert(digest)
        });
        new.map(|signed| decisions::draft(signed, Timestamp::now())).collect()
    }

    fn contents(&self) -> MutexGuard<'_, InboxContents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
