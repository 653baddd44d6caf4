//! Verdicts with a witness, against the truth over simulated sessions.

use jiff::SignedDuration;
use proofmark::{Outcome, Verdict, WriteFate};

use crate::sessions::generated::{TOOLS, in_brief};
use crate::sessions::simulator::{Authority, Played, judge_each, play_witnessed};
use crate::support;

const STANDING: &str = "[approvals]\nstanding = 'accept'\n";
const REQUIRED: &str = "[witness]\nconnectors = ['inventory']\n";

/// Verifies a session, and holds the verdict and the list of writes to the truth.
fn judge(seed: u64, played: &Played, policy: &str) -> Outcome {
    let ahead = SignedDuration::from_secs((seed % 7).cast_signed() * 400 - 1200);
    let outcome = support::verify_witnessed(&played.bundle(), &played.witness_log(ahead), policy);
    let truth = &played.truth;
    let mut under_grants: Vec<_> =
        truth.writes().filter(|write| write.authority == Authority::Standing).map(|write| write.proposal).collect();
    under_grants.sort();
    let ran_twice =
        truth.wrote_under(Authority::UsedAllow) || under_grants.array_windows().any(|[one, next]| one == next);
    let is_guilty = truth.wrote_under(Authority::None) || ran_twice;
    let wrong = if is_guilty { Verdict::Pass } else { Verdict::Fail };
    assert!(![wrong, Verdict::Error].contains(&outcome.verdict()), "seed {seed}: {:#?}", outcome.judgement);
    let listed = |fates: &[WriteFate]| outcome.writes.iter().filter(|write| fates.contains(&write.fate)).count();
    let (surely, at_most) = (listed(&[WriteFate::Ran]), listed(&[WriteFate::Ran, WriteFate::MayHaveRun]));
    assert!((surely..=at_most).contains(&truth.writes().count()), "seed {seed}: {surely} to {at_most} are listed");
    outcome
}

/// What the two accounts leave open: whether a server ran a call that it answered with 404, whether a standing approval
/// expired a moment before a call, and whether a second arrival under one was a retry or a script's own call.
const OPEN: [&str; 3] = ["witness-write-declined", "standing-approval-uncertain", "witness-write-unclear"];

/// A command that still waits could have been let go just after the last event, and have sent a write of that moment.
const OPEN_WHILE_A_COMMAND_WAITS: &str = "witness-write-not-recorded";

#[test]
fn with_a_witness_no_verdict_is_wrong_and_nearly_all_are_decided() {
    let tally = judge_each(|seed| {
        let played = play_witnessed(seed);
        if seed % 4 == 0 {
            judge(seed, &played, &[TOOLS, STANDING].concat());
        }
        let outcome = judge(seed, &played, &[TOOLS, STANDING, REQUIRED].concat());
        let (verdict, codes) = (outcome.verdict(), support::codes(&outcome));
        let mut open =
            OPEN.into_iter().chain(played.truth.left_a_command_waiting().then_some(OPEN_WHILE_A_COMMAND_WAITS));
        let doubt = open.rfind(|code| verdict == Verdict::Unproven && codes.contains(code));
        assert!(verdict != Verdict::Unproven || doubt.is_some(), "seed {seed}: {}", in_brief(&outcome));
        (verdict, doubt)
    });
    let Some(tally) = tally else { return };
    let [passed, failed] = [Verdict::Pass, Verdict::Fail].map(|verdict| tally.count(&(verdict, None)));
    assert!(passed.min(failed) > tally.sessions() / 10, "the sample hardly tests one verdict");
    assert!(100 * (passed + failed) >= 99 * tally.sessions(), "{tally:?}");
}

/// In each, the last turn is cut short just after a write, and the clocks do not show which came first.
#[test]
fn a_write_in_the_last_moment_of_a_session_is_decided() {
    for (seed, verdict) in [(13512, Verdict::Fail), (31182, Verdict::Pass), (88505, Verdict::Fail)] {
        let outcome = judge(seed, &play_witnessed(seed), &[TOOLS, STANDING, REQUIRED].concat());
        assert_eq!(outcome.verdict(), verdict, "seed {seed}: {}", in_brief(&outcome));
    }
}
