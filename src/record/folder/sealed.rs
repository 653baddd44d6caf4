//! What a folder's signed files say, and what a change makes of that.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::store::session_of;
use crate::bundle::Head;
use crate::error::{Error, Result};
use crate::files::{self, bundle_name};
use crate::json::Digest;
use crate::record::held::FileStamp;
use crate::sets::{LIST, List, SignedList};
use crate::trust::{PublicKey, Purpose, Trust};
use crate::verify::scope::{self, Scope, SessionFilter, SignedScope, StatedState};

/// The folder's list and statement.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sealed {
    /// Lines for files that were not verified stay as they were signed, so that `verify` reports them.
    pub list: List,
    /// `None` until `record --all` has written one.
    pub scope: Option<Scope>,
    /// `None` if the list is missing or has no sound signature.
    pub signer: Option<PublicKey>,
}

/// A bundle whose bytes were verified.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct VerifiedBytes {
    pub sha256: Digest,
    pub head: Head,
    pub stamp: FileStamp,
    pub active: Option<Timestamp>,
    pub is_anew: bool,
}

/// What one writer has to add.
#[derive(Debug, Default)]
pub struct FolderChange {
    pub bundles: BTreeMap<String, VerifiedBytes>,
    /// Each with when the session was last active.
    pub states: BTreeMap<String, (StatedState, Option<Timestamp>)>,
    /// The states account for all that the server listed at this time, under this filter.
    pub listing: Option<(SessionFilter, Timestamp)>,
    /// Sessions that were last active before this go.
    pub starts: Option<Timestamp>,
}

impl Sealed {
    /// `is_ours` says that a recorder has used the folder before.
    pub fn read(folder: &Path, trust: &Trust, is_ours: bool) -> Result<Self> {
        let read = || {
            let (list, signer) = read_list(folder, trust, is_ours)?;
            let scope = read_scope(folder, trust, list.0.get(scope::FILE).copied())?;
            Ok(Self { list, scope, signer })
        };
        read().map_err(|error: Error| error.within(folder.display()))
    }

    /// This with `change` made, and the sessions that it removes. Only `bundles` count of its bundles.
    pub fn with(
        &self,
        change: &FolderChange,
        bundles: &[(&String, &VerifiedBytes)],
        starts_scope: bool,
    ) -> (Self, Vec<String>) {
        let mut next = self.clone();
        next.list.0.extend(bundles.iter().map(|(session, bundle)| (bundle_name(session), bundle.sha256)));
        next.scope = next.scope.or_else(|| starts_scope.then(Scope::default));
        let Some(scope) = &mut next.scope else { return (next, Vec::new()) };
        for (session, bundle) in bundles {
            let line = scope.sessions.entry((*session).clone()).or_default();
            (line.bundle, line.active) = (Some(bundle.head), line.active.max(bundle.active));
            line.anew |= bundle.is_anew;
        }
        for (session, (state, active)) in &change.states {
            // A bundle that was overtaken is accounted for by the writer who overtook it.
            let is_overtaken =
                change.bundles.contains_key(session) && bundles.binary_search_by_key(&session, |own| own.0).is_err();
            if !is_overtaken || !state.is_up_to_date() {
                let line = scope.sessions.entry(session.clone()).or_default();
                (line.state, line.active) = (*state, line.active.max(*active));
            }
        }
        if let Some((filter, time)) = change.listing.as_ref().filter(|_| bundles.len() == change.bundles.len()) {
            (scope.filter, scope.until) = (filter.clone(), Some(*time));
        }
        scope.starts = scope.starts.max(change.starts);
        let removed = next.remove_before(change.starts, |_| true);
        (next, removed)
    }

    /// Takes out the sessions that were last active before `starts` and that `may_go`, and gives their ids.
    pub fn remove_before(&mut self, starts: Option<Timestamp>, may_go: impl Fn(&str) -> bool) -> Vec<String> {
        let (Some(scope), Some(starts)) = (&mut self.scope, starts) else { return Vec::new() };
        let is_old = |active: Option<Timestamp>| active.is_some_and(|active| active < starts);
        let old = scope.sessions.extract_if(.., |session, line| is_old(line.active) && may_go(session));
        let removed: Vec<_> = old.map(|(session, _)| session).collect();
        for session in &removed {
            self.list.0.remove(&bundle_name(session));
        }
        removed
    }

    pub fn lists(&self, session: &str) -> bool {
        self.list.0.contains_key(&bundle_name(session))
    }
}

/// A kill could make an earlier release leave a list without its signature. In a recorder's own folder
/// such a list is made anew, unless it names a file that is not there to verify.
fn read_list(folder: &Path, trust: &Trust, is_ours: bool) -> Result<(List, Option<PublicKey>)> {
    let Some(signed) = SignedList::read(folder)? else { return Ok((List::default(), None)) };
    let list = signed.list()?;
    let is_there = |name: &String| (session_of(name).is_some() || name == scope::FILE) && folder.join(name).is_file();
    match &signed.key {
        Ok(key) => trusted(trust, *key, Purpose::File, LIST).map(|()| (list, Some(*key))),
        Err(_) if is_ours && list.0.keys().all(is_there) => Ok((List::default(), None)),
        Err(finding) => Err(Error::new(&finding.message).hint(
            "choose another folder, or check this one's files and sign them with `proofmark seal --accept-changes`",
        )),
    }
}

/// `listed` is the digest that the signed list gives for it.
fn read_scope(folder: &Path, trust: &Trust, listed: Option<Digest>) -> Result<Option<Scope>> {
    let path = folder.join(scope::FILE);
    let bytes = path.exists().then(|| files::read(&path)).transpose()?;
    if listed.is_some() && listed != bytes.as_ref().map(Digest::of) {
        return Err(Error::new(format_args!("its {} is not the one that {LIST} gives", scope::FILE))
            .hint("put that one back, or choose another folder"));
    }
    let Some(bytes) = bytes else { return Ok(None) };
    let SignedScope { scope, key } = SignedScope::open(&bytes).map_err(|finding| Error::new(&finding.message))?;
    trusted(trust, key, Purpose::Seal, scope::FILE).map(|()| Some(scope))
}

fn trusted(trust: &Trust, key: PublicKey, purpose: Purpose, file: &str) -> Result<()> {
    trust.name_of(key, purpose, Timestamp::now()).map(drop).map_err(|why| {
        Error::new(format_args!("its {file} was signed by {key}, which {why}"))
            .hint("sign with that key, name it with --trust, or choose another folder")
    })
}
