//! Records TrueForge agent sessions into signed, hash-chained bundles, and verifies them.

// The hidden modules are public only for this package's own binaries, tests and benchmarks.
#[doc(hidden)]
pub mod bundle;
#[doc(hidden)]
pub mod checks;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod evidence;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod finding;
#[doc(hidden)]
pub mod json;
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

mod error;

pub use error::{Error, Result};

/// Every finding code that this version can give.
pub fn codes() -> impl Iterator<Item = &'static finding::Code> {
    let own = bundle::codes::ALL.iter().chain(verify::live::ALL).copied();
    own.chain(checks::codes()).chain(receipts::codes()).chain(sets::codes()).chain(replay::codes())
}
