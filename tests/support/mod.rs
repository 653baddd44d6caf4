//! What the integration tests share: a user's home, loopback servers, captures and made-up sessions.
#![allow(dead_code, reason = "each test binary uses its own share")]
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test stops at the first surprise")]

pub mod captures;
pub mod home;
pub mod http;
pub mod scope;
pub mod session;
pub mod wire;
pub mod withhold;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use proofmark::internals::verify::examine;
use proofmark::{Anchor, Outcome, Policy, SigningKey, Terms, Trust};
use serde_json::Value;

/// The key that seals the bundles that tests make in memory.
pub static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::generate("tester").unwrap());

/// A path in the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path among the outside samples. Only `#[ignore]`d tests may use it.
pub fn shared(path: &str) -> PathBuf {
    let path = project("../shared").join(path);
    assert!(path.exists(), "this test needs {}", path.display());
    path
}

/// Offline, trusting [`KEY`], under the policy with this text.
pub fn terms(policy: &str) -> Terms {
    let trust = Trust::parse(&KEY.public_line().unwrap()).unwrap();
    Terms { policy: Policy::parse(policy.as_bytes()).unwrap(), ..Terms::new(Anchor::Given(trust)) }
}

/// Verifies a bundle in memory.
pub fn verify_on(terms: &Terms, bundle: &[u8]) -> Outcome {
    examine(terms, "bundle", bundle, None, None, |_| Ok(())).outcome
}

pub fn verify(bundle: &[u8], policy: &str) -> Outcome {
    verify_on(&terms(policy), bundle)
}

/// Verifies a bundle in memory against a witness's log.
pub fn verify_witnessed(bundle: &[u8], log: &wire::Files, policy: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    log.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    verify_on(&terms(policy).with_witness(&[folder.path().to_owned()]).unwrap(), bundle)
}

/// The codes found, sorted, each once.
pub fn codes(outcome: &Outcome) -> Vec<&'static str> {
    let codes: std::collections::BTreeSet<_> =
        outcome.judgement.findings().iter().map(|finding| finding.code.name).collect();
    codes.into_iter().collect()
}

/// The codes found in a bundle under this policy. None means a pass.
#[track_caller]
pub fn found(bundle: &[u8], policy: &str) -> Vec<&'static str> {
    let outcome = verify(bundle, policy);
    assert_eq!(outcome.error, None);
    codes(&outcome)
}

/// The findings of one result in a JSON report.
pub fn findings(result: &Value) -> &[Value] {
    result["findings"].as_array().unwrap()
}

/// Their codes, in the report's order.
pub fn codes_of(result: &Value) -> impl Iterator<Item = &str> {
    findings(result).iter().map(|finding| finding["code"].as_str().unwrap())
}

/// The results of a JSON report, one for each file or set.
pub fn results(report: &Value) -> &[Value] {
    report["results"].as_array().unwrap()
}

/// Settings for a quick property test that tries the same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(8790);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
