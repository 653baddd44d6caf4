//! Comparing two runs of the same work, recorded or replayed: their tools, their calls, and the state they left.

pub(crate) mod dispatched;
mod divergence;
mod fields;
mod generated;
pub(crate) mod ids;
pub(crate) mod leaves;
mod outcome;
mod pairing;
mod protocol;
pub mod receipt;
mod reply;
mod run;
pub(crate) mod stale;
mod tools;

use std::io::Read;
use std::ops::Range;

pub use self::divergence::{DETAILED, Divergence};
use self::fields::{Field, FieldComparer};
use self::generated::Counterparts;
pub(crate) use self::reply::ComparedReply;
use self::run::Run;
use crate::bundle::MadeBy;
use crate::checks::origin::Signer;
use crate::content_file::keep_all;
use crate::error::Error;
use crate::finding::{Check, Code, Finding, Judgement, Verdict};
use crate::phrases::counted;
use crate::verify::{Examined, Outcome, Terms};

crate::finding::codes! {
    BASELINE_UNVERIFIED = "baseline-unverified", Completeness, Unproven,
        "The baseline does not pass verification, so agreeing with it proves nothing.",
        "Settle the findings on the baseline.";
    SAME_RUN = "same-run", Protocol, Unproven,
        "The baseline and the candidate are one and the same run.",
        "Replay the work against the new server, and give that bundle as the candidate.";
}

/// The checks that only a comparison has.
pub const CHECKS: [Check; 3] = [Check::Tools, Check::Protocol, Check::Outcome];

pub const SIDES: [&str; 2] = ["baseline", "candidate"];

/// The differing places that one row lists.
const LISTED: usize = 50;

/// Every code that a comparison can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    [ALL, tools::ALL, protocol::ALL, outcome::ALL, receipt::ALL].into_iter().flatten().copied()
}

/// One of the two bundles, verified on its own.
pub struct Side(Examined);

impl Side {
    /// `listed_by` is the trusted signer of a `SHA256SUMS` that covers these very bytes.
    pub fn examine(terms: &Terms, name: &str, bundle: impl Read + Send, listed_by: Option<&Signer>) -> Self {
        Self(dispatched::examine(terms, keep_all(&terms.grounds().watch()), true, name, bundle, listed_by))
    }

    pub fn outcome(&self) -> &Outcome {
        &self.0.outcome
    }

    fn check_store(&self) -> Result<(), Error> {
        self.0.intact.as_ref().map_or(Ok(()), |(_, trail)| trail.check_store())
    }

    /// A session that only calls itself a replay was verified as a session, and is compared as one.
    fn is_replay(&self) -> bool {
        let Outcome { bundle, session, .. } = self.outcome();
        session.is_none() && bundle.as_ref().is_some_and(|bundle| bundle.made_by == MadeBy::Replay && bundle.turns == 0)
    }
}

/// Two verified bundles, and how they differ.
pub struct Comparison {
    /// The baseline's and the candidate's. The [`CHECKS`] are in the candidate's, if both are intact.
    pub outcomes: [Outcome; 2],
    /// What each run's servers call themselves.
    pub servers: [String; 2],
    /// What a reader must know to weigh the verdict.
    pub caveats: Vec<String>,
    pub sections: Vec<ComparedSection>,
    /// Where the runs first part, if they are shown to.
    pub divergence: Option<Divergence>,
    /// The differences that the policy ignores.
    pub ignored: usize,
}

/// All that one check compared.
pub struct ComparedSection {
    pub check: Check,
    pub rows: Vec<ComparedRow>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

/// One thing, as each run has it.
#[derive(Clone)]
pub struct ComparedRow {
    pub title: String,
    pub verdict: Verdict,
    pub sides: [Option<String>; 2],
    /// The first [`LISTED`] places where they differ.
    pub fields: Vec<Field>,
    pub more_fields: usize,
    /// For a reading, the candidate's calls since the reading of that state before it.
    since: Range<usize>,
}

impl ComparedSection {
    fn new(check: Check) -> Self {
        Self { check, rows: Vec::new(), findings: Vec::new(), notes: Vec::new() }
    }

    fn add(&mut self, title: String, sides: [Option<String>; 2], mut fields: Vec<Field>, findings: Vec<Finding>) {
        let verdict = findings.iter().map(|finding| finding.code.status).max().unwrap_or(Verdict::Pass);
        let more_fields = fields.len().saturating_sub(LISTED);
        fields.truncate(LISTED);
        fields.shrink_to_fit();
        self.rows.push(ComparedRow { title, verdict, sides, fields, more_fields, since: 0..0 });
        self.findings.extend(findings);
    }
}

impl Comparison {
    /// Compares a baseline with a candidate, in that order.
    pub fn of(terms: &Terms, sides: [Side; 2]) -> Self {
        let (mut comparison, own) = Self::apart(terms, sides);
        comparison.outcomes[1].judgement.merge(own);
        terms.accept(&mut comparison.outcomes[1]);
        comparison
    }

    /// The same, with the [`CHECKS`] not yet added to the candidate's.
    fn apart(terms: &Terms, sides: [Side; 2]) -> (Self, Judgement) {
        let (policy, mut own) = (&terms.policy, Judgement::default());
        let mut runs = sides.each_ref().map(|side| Run::of(side, policy));
        let servers = runs.each_ref().map(|run| run.as_ref().map(|run| run.servers.join(", ")).unwrap_or_default());
        let (mut sections, mut caveats) = (Vec::new(), Vec::from_iter(note_on(&servers)));
        let (mut divergence, mut ignored) = (None, 0);
        if let [Some(baseline), Some(candidate)] = &mut runs {
            let counterparts = Counterparts::of([baseline, candidate], &policy.compare.generated);
            baseline.add_tool_readings(policy, str::to_owned);
            candidate.add_tool_readings(policy, |arguments| counterparts.translate(arguments, None));
            let differ = FieldComparer::new(&policy.compare.ignore, Some(&counterparts));
            (sections, divergence) = compare([baseline, candidate], &differ);
            ignored = differ.ignored();
            if ignored > 0 {
                caveats.push(format!("The policy ignores {}.", counted(ignored, "difference")));
            }
            if counterparts.count > 0 {
                let values = counted(counterparts.count, "generated value");
                caveats.push(format!("Differences are given in the baseline's names for {values}."));
            }
        }
        // Content that could not be read back shows neither agreement nor a difference.
        let unread = sides.iter().try_for_each(Side::check_store).err();
        if unread.is_some() {
            (sections, divergence) = (Vec::new(), None);
        }
        let nothing_live = terms.live.is_some() && sides.iter().all(Side::is_replay);
        let [baseline, mut candidate] = sides.map(|side| side.0.outcome);
        candidate.judgement.rests_on_redacted(baseline.judgement.is_redacted());
        candidate.error = candidate.error.or(unread);
        if nothing_live {
            let error = Error::new("both bundles are replays, which name no session to fetch").hint("leave out --live");
            candidate.error.get_or_insert(error);
        }
        if baseline.verdict() != Verdict::Pass && candidate.bundle.is_some() {
            let message = format!("the verdict on {} is {}", baseline.path, baseline.verdict());
            candidate.judgement.add(Finding::new(&BASELINE_UNVERIFIED, message));
        }
        let heads = [&baseline.bundle, &candidate.bundle].map(|bundle| bundle.as_ref().map(|bundle| bundle.head));
        let same_session = baseline.session.is_some() && baseline.session == candidate.session;
        if !sections.is_empty() && (heads[0] == heads[1] || same_session) {
            own.add(Finding::new(&SAME_RUN, format_args!("{} holds this very run", baseline.path)));
        }
        for section in &sections {
            own.ran(section.check, section.findings.iter().cloned());
            section.notes.iter().for_each(|note| own.note(note));
        }
        caveats.iter().for_each(|note| own.note(note));
        (Self { outcomes: [baseline, candidate], servers, caveats, sections, divergence, ignored }, own)
    }

    /// The worse of the two results.
    pub fn verdict(&self) -> Verdict {
        self.outcomes[0].verdict().max(self.outcomes[1].verdict())
    }
}

fn compare(runs: [&Run; 2], differ: &FieldComparer<'_>) -> (Vec<ComparedSection>, Option<Divergence>) {
    let pairs = pairing::pair(runs, differ);
    let tools = tools::compare(runs, differ);
    let (protocol, outcome) = (protocol::compare(runs, &pairs, differ), outcome::compare(runs, &pairs, differ));
    let divergence = Divergence::find(runs, &pairs, &protocol, &outcome);
    (vec![tools, protocol, outcome], divergence)
}

/// What the servers call themselves, which is all that tells which build a replay reached.
fn note_on(servers: &[String; 2]) -> Option<String> {
    match servers {
        [old, new] if old.is_empty() || new.is_empty() => None,
        [old, new] if old == new => {
            Some(format!("Both runs' servers call themselves {old}: make sure that the candidate ran on the new one."))
        }
        [old, new] => Some(format!("By the servers' own word, the baseline ran on {old} and the candidate on {new}.")),
    }
}
