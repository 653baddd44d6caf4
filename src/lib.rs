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
//! With default features off, the crate is only its core: [`verify_bundle`] takes bytes and [`Grounds`], opens no file
//! or socket, and reads no clock, environment or randomness.
//!
//! `examples/verify.rs` is a whole program. What this page lists is the API; anything hidden from it
//! may change in any release.

// A smaller build leaves unused what only the layers above it call.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "evidence")]
#[doc(hidden)]
pub mod internals;

// `missing_docs` is allowed on the modules that `internals` reaches into, since what it re-exports is no API.

// The core.
mod acceptance;
#[allow(missing_docs)]
mod bundle;
#[allow(missing_docs)]
mod checks;
mod error;
mod finding;
#[allow(missing_docs)]
mod json;
mod judge;
mod limits;
mod phrases;
#[allow(missing_docs)]
mod policy;
mod text;
#[allow(missing_docs)]
mod trail;
#[allow(missing_docs)]
mod trust;

// Evidence in files, and reports on it.
#[cfg(feature = "evidence")]
mod compare;
#[cfg(feature = "evidence")]
mod content_file;
#[cfg(feature = "evidence")]
mod evidence;
#[cfg(feature = "evidence")]
#[allow(missing_docs)]
mod files;
#[cfg(feature = "evidence")]
#[allow(missing_docs)]
mod import;
#[cfg(feature = "evidence")]
mod load;
#[cfg(feature = "evidence")]
mod receipts;
#[cfg(feature = "evidence")]
mod report;
#[cfg(feature = "evidence")]
mod review;
#[cfg(feature = "evidence")]
mod sets;
#[cfg(feature = "evidence")]
mod show;
#[cfg(feature = "evidence")]
mod timestamp;
#[cfg(feature = "evidence")]
#[allow(missing_docs)]
mod trueforge;
#[cfg(feature = "evidence")]
mod verify;

// The network, processes and the terminal.
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
#[allow(missing_docs)]
mod probe;
#[cfg(feature = "cli")]
mod record;
#[cfg(feature = "cli")]
mod redact;
#[cfg(feature = "cli")]
#[allow(missing_docs)]
mod replay;
#[cfg(feature = "cli")]
mod ssh_agent;
#[cfg(feature = "cli")]
#[allow(missing_docs)]
mod witness;

pub use error::{Error, Result};
#[doc(inline)]
pub use {
    acceptance::{Acceptance, Status},
    bundle::{MadeBy, ReadError},
    checks::origin::{Anchor, Origin, Signer},
    finding::{Check, Code, Finding, Judgement, Verdict},
    json::Digest,
    judge::{Approval, Grounds, Verified, Write, WriteFate, verify_bundle},
    policy::Policy,
    trust::{PublicKey, SigningKey, Trust},
};
#[cfg(feature = "cli")]
#[doc(inline)]
pub use {
    record::{Recorded, record},
    trueforge::Credentials,
};
#[cfg(feature = "evidence")]
#[doc(inline)]
pub use {
    report::{Format, Narrowed, Report, Selection, Tally, UnusedAcceptance},
    timestamp::{Roots, Stamp, StampError},
    trueforge::Server,
    verify::{BundleFacts, EvidenceKind, Outcome, Terms},
};

/// Verifies one bundle, receipt or saved log as it streams in. `name` is what the outcome calls it.
#[cfg(feature = "evidence")]
pub fn verify(terms: &Terms, name: &str, evidence: impl std::io::Read + Send) -> Outcome {
    sets::verify_stream(terms, name, evidence)
}

/// Verifies files and sealed folders, as `proofmark verify` does.
#[cfg(feature = "evidence")]
pub fn verify_paths(terms: &Terms, paths: &[std::path::PathBuf]) -> Report {
    Report::new(terms, sets::verify_paths(terms, paths))
}

/// Every finding code that this version can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    let codes = bundle::codes::ALL.iter().copied().chain(checks::codes());
    #[cfg(feature = "evidence")]
    let codes = codes
        .chain(verify::live::ALL.iter().copied())
        .chain(receipts::codes())
        .chain(sets::codes())
        .chain(compare::codes());
    codes
}
