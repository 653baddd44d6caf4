//! The little that is kept in memory of each bundle in a followed folder.

use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;

use crate::checks::completeness::NO_TURNS;
use crate::checks::origin::Anchor;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::finding::{Finding, Verdict};
use crate::json::{Digest, Hashing};
use crate::policy::Policy;
use crate::record::outline::{Outline, Subject, digest_of};
use crate::record::recorder::Recorder;
use crate::verify::{self, Terms};

/// A file's length and time, which tell cheaply that another program has written it.
pub type Stamp = (u64, Option<SystemTime>);

pub fn stamp_of(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(|file| (file.len(), file.modified().ok()))
}

/// A bundle that was found intact, and sealed by a trusted key.
#[derive(Debug, Clone)]
pub struct Summary {
    pub sha256: Digest,
    pub stamp: Option<Stamp>,
    pub entries: u32,
    /// The session object's own `updated_at`.
    pub updated_at: String,
    pub gone: bool,
    /// It can change with no sign in the session list.
    pub unsettled: bool,
    /// The turns that have not ended.
    pub live_turns: Vec<String>,
    /// The saved agent and the tool lists.
    pub subjects: Vec<(Subject, Digest)>,
    /// About how many requests it takes to fetch again.
    pub requests: usize,
    /// One for each finding that it gives.
    pub findings: Vec<Digest>,
}

impl Summary {
    /// Verifies the bundle, and gives its findings too, in the order of [`Summary::findings`].
    pub fn read(recorder: &Recorder<'_>, policy: &Policy, path: &Path, session: &str) -> Result<(Self, Vec<Finding>)> {
        let stamp = stamp_of(path);
        let terms = Terms { policy: policy.clone(), ..Terms::new(Anchor::Given(recorder.trust.clone())) };
        let (mut bytes, mut outline) = (Hashing::new(files::open(path)?), Outline::default());
        let examined = verify::examine(&terms, "", &mut bytes, None, None, |entry| {
            outline.add(entry);
            Ok(())
        });
        let found = examined.outcome.judgement.findings();
        let Some((intact, trail)) = &examined.intact else {
            let why = found.first().map(|finding| finding.message.as_str()).unwrap_or_default();
            return Err(examined.outcome.error.clone().unwrap_or_else(|| {
                Error::new(format_args!("the bundle is not intact: {why}"))
                    .hint("it is left as it is; move it out of the folder to have the session recorded anew")
            }));
        };
        recorder.admit(intact, session)?;
        // What a turn under way leaves unproven is no news yet.
        let is_settled = |finding: &&Finding| {
            let under_way = finding.turn.as_ref().is_some_and(|turn| !outline.is_closed(turn));
            finding.code.status == Verdict::Fail || !(under_way || finding.code == &NO_TURNS)
        };
        let findings: Vec<_> = found.iter().filter(is_settled).cloned().collect();
        let object = outline.versions.get(&Subject::Session).map(|version| version.value.root());
        let updated_at = object.and_then(|object| object.text("updated_at")).unwrap_or_default().into_owned();
        // The time moves just before a new turn is stored.
        let turn_coming = updated_at.parse::<Timestamp>().ok() > outline.newest_turn;
        let subjects = outline.versions.iter().filter(|(subject, _)| **subject != Subject::Session);
        let summary = Self {
            sha256: bytes.finish().context("cannot read it")?,
            stamp,
            entries: intact.seal().entries,
            gone: outline.gone,
            unsettled: turn_coming || outline.turns.values().any(|turn| !turn.is_closed()),
            live_turns: outline.turns.iter().filter(|(_, turn)| !turn.has_ended()).map(|(id, _)| id.clone()).collect(),
            subjects: subjects.map(|(subject, version)| (subject.clone(), digest_of(version.value.root()))).collect(),
            requests: trail.turns.len() + trail.events / 100 + 1,
            findings: identities(&findings),
            updated_at,
        };
        Ok((summary, findings))
    }
}

/// Entry numbers are left out, since a turn that is restated gets a new one.
fn identities(findings: &[Finding]) -> Vec<Digest> {
    let mut alike = foldhash::HashMap::<_, usize>::default();
    let identity = |finding: &Finding| {
        let words = format!("{:?}", (finding.code.name, &finding.turn, &finding.tool, &finding.message));
        let count = alike.entry(Digest::of(&words)).or_default();
        *count += 1;
        Digest::of(format!("{count}{words}"))
    };
    findings.iter().map(identity).collect()
}
