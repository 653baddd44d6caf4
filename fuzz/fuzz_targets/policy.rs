//! Policies: none accepts a fail or a bad origin, none lets a redaction lift a fail, and line endings change nothing.
#![no_main]

use std::sync::LazyLock;

use proofmark::{Anchor, Check, Policy, Status, Trust, Verdict};
use proofmark_fuzz::{TERMS, withhold_all};

const BUNDLE: &[u8] = include_bytes!("../../evidence/witnessed/recomputed.jsonl");

static REDACTED: LazyLock<Vec<u8>> = LazyLock::new(|| withhold_all(BUNDLE));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let policy = parse(text);
    if !text.contains(['\r', '\u{feff}']) {
        assert_eq!(parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).is_ok(), policy.is_ok());
    }
    let Ok(policy) = policy else { return };
    let mut terms = TERMS.clone().with_policy(policy);
    let whole = proofmark::verify(&terms, "whole", BUNDLE);
    assert!(whole.judgement.accepted().all(|finding| finding.code.status == Verdict::Unproven));
    if whole.verdict() == Verdict::Pass {
        terms.anchor = Anchor::Given(Trust::default());
        let untrusted = proofmark::verify(&terms, "untrusted", BUNDLE);
        assert!(
            untrusted.verdict() != Verdict::Pass && untrusted.judgement.statuses()[&Check::Origin] > Status::Accepted
        );
    } else {
        let opposite = if whole.verdict() == Verdict::Fail { Verdict::Pass } else { Verdict::Fail };
        assert_ne!(proofmark::verify(&terms, "redacted", REDACTED.as_slice()).verdict(), opposite);
    }
});

/// Whatever file the policy names is empty, so that no input can make the target open one.
fn parse(text: &str) -> proofmark::Result<Policy> {
    Policy::parse_with(text.as_bytes(), |_| Ok(Vec::new()))
}
