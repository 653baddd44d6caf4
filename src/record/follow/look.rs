//! One look at one session of a folder, on a worker's thread.

use std::path::Path;

use jiff::Timestamp;

use super::plan::Slot;
use super::summary::{Summary, stamp_of};
use crate::bundle::{Draft, EntryKind};
use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::policy::Policy;
use crate::probe::{ProbeReading, Probes};
use crate::record::recorder::{Earlier, Recorder, Standing, Update};
use crate::record::{Recorded, file_name};

/// What a look came to. A bundle can have been verified although the server could not be read.
#[derive(Default)]
pub struct Looked {
    /// If the file is not the one that was known.
    pub verified: Option<(Summary, Vec<Finding>)>,
    pub recorded: Option<Recorded>,
    pub probe_failure: Option<Error>,
    pub failure: Option<Error>,
}

pub struct Looker<'l> {
    pub recorder: &'l Recorder<'l>,
    pub policy: &'l Policy,
    pub probes: &'l Probes,
    pub folder: &'l Path,
}

impl Looker<'_> {
    /// Verifies the session's bundle and, with `fetch`, brings it up to date.
    pub fn look(&self, session: &str, slot: &Slot, fetch: bool) -> Looked {
        let mut looked = Looked::default();
        looked.failure = file_name(session)
            .and_then(|name| self.try_look(session, &self.folder.join(name), slot, fetch, &mut looked))
            .err();
        looked
    }

    fn try_look(&self, session: &str, path: &Path, slot: &Slot, fetch: bool, looked: &mut Looked) -> Result<()> {
        let mut known = slot.summary.as_ref().filter(|_| path.exists()).map(|summary| (summary.stamp, summary.entries));
        let mut verify = |looked: &mut Looked| {
            if stamp_of(path) == known.and_then(|(stamp, _)| stamp) {
                return Ok(());
            }
            let read = Summary::read(self.recorder, self.policy, path, session).and_then(|read| match known {
                Some((_, entries)) if read.0.entries < entries => Err(Error::new(
                    "a shorter bundle has taken its place",
                )
                .hint("put the longer one back, or move this one out of the folder to have the session recorded anew")),
                _ => Ok(read),
            });
            let (summary, _) = looked.verified.insert(read.map_err(|error| error.within(path.display()))?);
            known = Some((summary.stamp, summary.entries));
            Ok::<_, Error>(())
        };
        verify(looked)?;
        if !fetch {
            return Ok(());
        }
        let mut probe_failure = None;
        let mut own_entries = |standing: &Standing<'_>| {
            // A running turn is probed when it comes to rest.
            let probed = (standing.grew && standing.running().is_none()).then(|| standing.probe(self.probes));
            probe_failure = probed.clone().and_then(Result::err);
            let notices =
                slot.notices.iter().map(|notice| Draft::of(EntryKind::Notice, notice, Some(Timestamp::now())));
            notices.chain(probed.iter().flatten().flatten().map(ProbeReading::draft)).collect()
        };
        let earlier = if slot.recheck { Earlier::Recheck } else { Earlier::Extend };
        looked.recorded = self.recorder.update(Update { session, path, earlier }, &mut own_entries, &mut |_, _| {})?;
        looked.probe_failure = probe_failure;
        verify(looked)
    }
}
