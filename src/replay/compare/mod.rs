//! Comparing two runs of the same work, recorded or replayed: their tools, their calls, and the state they left.

mod fields;
mod outcome;
mod pairing;
mod protocol;
mod reply;
mod run;
mod tools;

use std::io::Read;

use self::fields::{Differ, Field};
use self::run::Run;
use super::dispatched;
use crate::bundle::MadeBy;
use crate::checks::origin::Signer;
use crate::checks::replayed::RULES_NOT_CHECKED;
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
pub const LISTED: usize = 50;

pub(super) fn codes() -> impl Iterator<Item = &'static Code> {
    [ALL, tools::ALL, protocol::ALL, outcome::ALL].into_iter().flatten().copied()
}

/// One of the two bundles, verified on its own.
pub struct Side(Examined);

impl Side {
    /// `listed_by` is the trusted signer of a `SHA256SUMS` that covers these very bytes.
    pub fn examine(terms: &Terms, name: &str, bundle: impl Read + Send, listed_by: Option<&Signer>) -> Self {
        Self(dispatched::examine(terms, name, bundle, listed_by))
    }

    pub fn outcome(&self) -> &Outcome {
        &self.0.outcome
    }

    /// A session that only calls itself a replay was verified as a session, and is compared as one.
    fn is_replay(&self) -> bool {
        let Outcome { bundle, session, .. } = self.outcome();
        session.is_none() && bundle.as_ref().is_some_and(|bundle| bundle.made_by == MadeBy::Replay && bundle.turns == 0)
    }

    /// A replay has no session, so rules about sessions, and `--live`, are for the other bundle.
    fn excuse_replay(&mut self, other_is_replay: bool) {
        if !self.is_replay() {
            return;
        }
        let outcome = &mut self.0.outcome;
        let mut kept = Judgement::default();
        merge(&mut kept, &outcome.judgement, |finding| (finding.code != &RULES_NOT_CHECKED).then(|| finding.clone()));
        outcome.judgement.notes().iter().for_each(|note| kept.note(note));
        let excused = outcome.judgement.findings().iter().filter(|finding| finding.code == &RULES_NOT_CHECKED);
        excused.for_each(|finding| kept.note(format_args!("Here {}.", finding.message)));
        outcome.judgement = kept;
        // The bundle was read to its end, so the only error left is that it names no session to fetch.
        if !other_is_replay && outcome.sha256.is_some() {
            outcome.error = None;
        }
    }
}

/// Adds the checks that ran in `from`, with what `keep` makes of each finding.
pub(super) fn merge(into: &mut Judgement, from: &Judgement, keep: impl FnMut(&Finding) -> Option<Finding>) {
    from.checks().keys().for_each(|check| into.ran(*check, []));
    from.findings().iter().filter_map(keep).for_each(|finding| into.add(finding));
}

/// Two verified bundles, and how they differ.
pub struct Comparison {
    /// The baseline's and the candidate's. The [`CHECKS`] are in the candidate's, if both are intact.
    pub outcomes: [Outcome; 2],
    /// What each run's servers call themselves.
    pub servers: [String; 2],
    /// What a reader must know to weigh the verdict.
    pub caveats: Vec<String>,
    pub sections: Vec<Section>,
}

/// All that one check compared.
pub struct Section {
    pub check: Check,
    pub rows: Vec<Row>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

/// One thing, as each run has it.
pub struct Row {
    pub title: String,
    pub verdict: Verdict,
    pub sides: [Option<String>; 2],
    pub fields: Vec<Field>,
}

impl Section {
    fn new(check: Check) -> Self {
        Self { check, rows: Vec::new(), findings: Vec::new(), notes: Vec::new() }
    }

    fn add(&mut self, title: String, sides: [Option<String>; 2], fields: Vec<Field>, findings: Vec<Finding>) {
        let verdict = findings.iter().map(|finding| finding.code.status).max().unwrap_or(Verdict::Pass);
        self.rows.push(Row { title, verdict, sides, fields });
        self.findings.extend(findings);
    }
}

impl Comparison {
    /// Compares a baseline with a candidate, in that order.
    pub fn of(terms: &Terms, mut sides: [Side; 2]) -> Self {
        let replays = sides.each_ref().map(Side::is_replay);
        sides[0].excuse_replay(replays[1]);
        sides[1].excuse_replay(replays[0]);
        let runs = sides.each_ref().map(|side| Run::of(side, &terms.policy));
        let servers = runs.each_ref().map(|run| run.as_ref().map(|run| run.servers.join(", ")).unwrap_or_default());
        let differ = Differ::new(&terms.policy.compare.ignore);
        let sections = match &runs {
            [Some(baseline), Some(candidate)] => sections([baseline, candidate], &differ),
            _ => Vec::new(),
        };
        let [baseline, mut candidate] = sides.map(|side| side.0.outcome);
        let judgement = &mut candidate.judgement;
        if baseline.verdict() != Verdict::Pass && candidate.bundle.is_some() {
            let message = format!("the verdict on {} is {}", baseline.path, baseline.verdict());
            judgement.add(Finding::new(&BASELINE_UNVERIFIED, message));
        }
        let heads = [&baseline.bundle, &candidate.bundle].map(|bundle| bundle.as_ref().map(|bundle| bundle.head));
        if !sections.is_empty()
            && (heads[0] == heads[1] || (baseline.session.is_some() && baseline.session == candidate.session))
        {
            judgement.add(Finding::new(&SAME_RUN, format_args!("{} holds this very run", baseline.path)));
        }
        let ignored =
            (differ.ignored() > 0).then(|| format!("The policy ignores {}.", counted(differ.ignored(), "difference")));
        let caveats: Vec<_> = note_on(&servers).into_iter().chain(ignored).collect();
        for section in &sections {
            judgement.ran(section.check, section.findings.iter().cloned());
            section.notes.iter().for_each(|note| judgement.note(note));
        }
        caveats.iter().for_each(|note| judgement.note(note));
        Self { outcomes: [baseline, candidate], servers, caveats, sections }
    }

    /// The worse of the two results.
    pub fn verdict(&self) -> Verdict {
        self.outcomes[0].verdict().max(self.outcomes[1].verdict())
    }
}

fn sections(runs: [&Run; 2], differ: &Differ<'_>) -> Vec<Section> {
    let pairs = pairing::pair(runs, differ);
    vec![tools::compare(runs, differ), protocol::compare(runs, &pairs, differ), outcome::compare(runs, &pairs, differ)]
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
