//! Records TrueForge agent sessions into signed, hash-chained bundles, and verifies that every write
//! in them was approved first.
//!
//! [`record()`] makes a bundle. [`verify()`] and [`verify_paths`] judge evidence on the [`Terms`] that
//! the caller sets, and never on any that the evidence brings with it.
//!
//! ```no_run
//! use proofmark::{Anchor, Policy, Terms, Trust, Verdict};
//!
//! let trust = Trust::load("allowed_signers".as_ref())?;
//! let terms = Terms::new(Anchor::Given(trust)).with_policy(Policy::load("policy.toml".as_ref())?);
//! let report = proofmark::verify_paths(&terms, &["evidence".into()]);
//! for finding in report.results.iter().flat_map(|outcome| outcome.judgement.findings()) {
//!     println!("{}: {:?}", finding.code.name, finding.message);
//! }
//! assert_eq!(report.verdict(), Verdict::Pass);
//! # Ok::<(), proofmark::Error>(())
//! ```
//!
//! `examples/verify.rs` is a whole program. What this page lists is the API; anything hidden from it
//! may change in any release.

// The hidden modules are public only for this package's own binaries, tests and benchmarks.
#[doc(hidden)]
pub mod bundle;
#[doc(hidden)]
pub mod checks;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod compare;
#[doc(hidden)]
pub mod evidence;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod finding;
#[doc(hidden)]
pub mod import;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod judge;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod policy;
#[doc(hidden)]
pub mod probe;
#[doc(hidden)]
pub mod receipts;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod replay;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod sets;
#[doc(hidden)]
pub mod show;
#[doc(hidden)]
pub mod trail;
#[doc(hidden)]
pub mod trueforge;
#[doc(hidden)]
pub mod trust;
#[doc(hidden)]
pub mod verify;

mod acceptance;
mod error;
mod phrases;
mod redact;
mod review;
mod ssh_agent;
mod timestamp;
mod witness;

use std::io::Read;
use std::path::PathBuf;

pub use error::{Error, Result};
#[doc(inline)]
pub use {
    acceptance::{Acceptance, Status},
    bundle::{MadeBy, ReadError},
    checks::origin::{Anchor, Origin, Signer},
    finding::{Check, Code, Finding, Judgement, Verdict},
    json::Digest,
    judge::{Grounds, Verified, verify_bundle},
    policy::Policy,
    record::{Recorded, record},
    report::{Format, Narrowed, Report, Selection, Tally, UnusedAcceptance},
    timestamp::{Roots, Stamp, StampError},
    trueforge::{Credentials, Server},
    trust::{PublicKey, SigningKey, Trust},
    verify::{Approval, BundleFacts, EvidenceKind, Outcome, Terms, Write, WriteFate},
};

/// Verifies one bundle, receipt or saved log as it streams in. `name` is what the outcome calls it.
pub fn verify(terms: &Terms, name: &str, evidence: impl Read + Send) -> Outcome {
    sets::verify_stream(terms, name, evidence)
}

/// Verifies files and sealed folders, as `proofmark verify` does.
pub fn verify_paths(terms: &Terms, paths: &[PathBuf]) -> Report {
    Report::new(terms, sets::verify_paths(terms, paths))
}

/// Every finding code that this version can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    let own = bundle::codes::ALL.iter().chain(verify::live::ALL).copied();
    own.chain(checks::codes()).chain(receipts::codes()).chain(sets::codes()).chain(compare::codes())
}
