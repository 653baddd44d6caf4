//! A replay's bundle, verified alone.

use proofmark::internals::bundle::{EntryKind, Header};
use proofmark::{MadeBy, Outcome, Verdict};
use serde_json::json;

use crate::support;
use crate::support::session::bundle_under;

/// A finished replay with these calls, each a write or not.
fn replayed(writes: &[bool], skipped: u32) -> Outcome {
    let calls = writes.iter().map(|write| {
        (EntryKind::Call, json!({"server": "inventory", "tool": "any", "write": write, "arguments": {}, "result": {}}))
    });
    let source = (EntryKind::Source, json!({"sha256": "ab", "skipped": skipped}));
    let finished = (EntryKind::Notice, json!({"what": "replay-finished"}));
    let entries: Vec<_> = [source].into_iter().chain(calls).chain([finished]).collect();
    support::verify(&bundle_under(&Header::new(MadeBy::Replay, None, None), &entries), "")
}

#[test]
fn a_replay_that_sent_nothing_is_unproven() {
    let outcome = replayed(&[], 0);
    assert_eq!(support::codes(&outcome), ["replay-unfinished"]);
    assert_eq!(outcome.judgement.findings()[0].message, "the replay sent no call");
}

#[test]
fn the_notes_count_what_was_sent_and_what_was_not() {
    let outcome = replayed(&[true, false, true], 4);
    assert_eq!(outcome.verdict(), Verdict::Pass);
    let notes = outcome.judgement.notes().join(" ");
    assert!(notes.contains("Calls sent: 3, of which writes: 2.") && notes.contains("were not sent: 4."), "{notes}");
    assert!(!replayed(&[true], 0).judgement.notes().join(" ").contains("not sent"));
}
