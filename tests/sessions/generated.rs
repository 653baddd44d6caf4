//! The verdict against the truth, over simulated sessions. `SESSIONS=100000` plays more of them.

use std::collections::BTreeMap;

use proofmark::finding::Verdict;
use rayon::prelude::*;

use crate::sessions::simulator::play;
use crate::support;

#[test]
fn no_unapproved_write_passes_and_no_clean_session_fails() {
    let sessions: u64 = std::env::var("SESSIONS").map_or(500, |count| count.parse().unwrap());
    let terms = support::terms("");
    let judge = |seed| {
        let (session, truth) = play(seed);
        let outcome = support::verify_on(&terms, &session.bundle());
        let right: &[_] = match truth {
            _ if truth.evident => &[Verdict::Fail],
            _ if truth.unapproved > 0 => &[Verdict::Unproven],
            _ if truth.murky => &[Verdict::Pass, Verdict::Unproven],
            _ => &[Verdict::Pass],
        };
        assert!(right.contains(&outcome.verdict()), "seed {seed}: {truth:?}, but {:#?}", outcome.judgement);
        (outcome.verdict(), truth.approved + truth.unapproved > 0)
    };
    let mut tally = BTreeMap::new();
    for kind in (0..sessions).into_par_iter().map(judge).collect::<Vec<_>>() {
        *tally.entry(kind).or_insert(0) += 1;
    }
    println!("(verdict, wrote anything): {tally:?}");
    for verdict in [Verdict::Pass, Verdict::Unproven, Verdict::Fail] {
        assert!(tally[&(verdict, true)] > sessions / 20, "the sample hardly tests {verdict}");
    }
}
