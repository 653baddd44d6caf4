//! Verdicts with a witness, against the truth over simulated sessions. `SESSIONS=100000` plays more of them.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use proofmark::finding::Verdict;
use proofmark::verify::{Outcome, WriteFate};
use rayon::prelude::*;

use crate::sessions::generated::{TOOLS, session_count};
use crate::sessions::simulator::{Authority, Played, play_witnessed};
use crate::support;

const STANDING: &str = "[approvals]\nstanding = 'accept'\n";
const REQUIRED: &str = "[witness]\nconnectors = ['inventory']\n";

/// Verifies a session, and holds the verdict and the list of writes to the truth.
fn judge(seed: u64, played: &Played, policy: &str) -> Outcome {
    let ahead = SignedDuration::from_secs((seed % 7).cast_signed() * 400 - 1200);
    let outcome = support::verify_witnessed(&played.bundle(), &played.witness_log(ahead), policy);
    let truth = &played.truth;
    let is_guilty = truth.wrote_under(Authority::None) || truth.wrote_under(Authority::UsedAllow);
    let wrong = if is_guilty { Verdict::Pass } else { Verdict::Fail };
    assert!(![wrong, Verdict::Error].contains(&outcome.verdict()), "seed {seed}: {:#?}", outcome.judgement);
    let listed = |fates: &[WriteFate]| outcome.writes.iter().filter(|write| fates.contains(&write.fate)).count();
    let (surely, at_most) = (listed(&[WriteFate::Ran]), listed(&[WriteFate::Ran, WriteFate::MayHaveRun]));
    assert!((surely..=at_most).contains(&truth.writes().count()), "seed {seed}: {surely} to {at_most} are listed");
    outcome
}

#[test]
fn with_a_witness_no_verdict_is_wrong_and_nearly_all_are_decided() {
    let sessions = session_count();
    let verdicts = (0..sessions).into_par_iter().map(|seed| {
        let played = play_witnessed(seed);
        judge(seed, &played, &[TOOLS, STANDING].concat());
        let outcome = judge(seed, &played, &[TOOLS, STANDING, REQUIRED].concat());
        let doubts = outcome.judgement.findings().iter().filter(|_| outcome.verdict() == Verdict::Unproven);
        let doubt = doubts.map(|finding| (finding.code.name, finding.message.rsplit(", but ").next().unwrap())).min();
        (outcome.verdict(), doubt.map(|(code, why)| format!("{code}: {}", why.split(" (").next().unwrap())))
    });
    let mut tally = BTreeMap::new();
    verdicts.collect::<Vec<_>>().into_iter().for_each(|kind| *tally.entry(kind).or_insert(0) += 1);
    println!("{tally:?}");
    let [passed, failed] = [Verdict::Pass, Verdict::Fail].map(|verdict| tally[&(verdict, None)]);
    assert!(passed > sessions / 5 && failed > sessions / 5, "the sample hardly tests one verdict");
    // A small sample is allowed its noise.
    assert!(sessions - passed - failed <= sessions / 100 + 3, "{tally:?}");
}
