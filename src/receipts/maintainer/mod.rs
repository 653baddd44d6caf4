//! Integration Maintainer runs: a model's findings in a sealed corpus, and a repair tried in a sandbox.
//!
//! A file is bound by the SHA-256 of its bytes, and a value by that of its `canonical` text.

mod answer;
mod canonical;
pub mod codes;
mod directory;
mod failed_run;
mod inputs;
mod judgment;
mod live;
mod relay;

pub(super) use directory::{verify as verify_directory, verify_proposal};
pub(super) use failed_run::verify as verify_receipt;

use super::shape::says;
use crate::json::Json;

/// Why a policy cannot be applied to a run.
const NO_SESSION: &str = "this format does not keep its sessions whole";

/// The file that binds the rest of a run directory.
pub const INDEX: &str = "judgment_run_artifact.json";

pub fn is_receipt(root: Json<'_>) -> bool {
    root.text("schema").is_some_and(|schema| schema.starts_with("run_") && schema.ends_with("_failed_receipt/v1"))
        || ["governing_prior_sha256", "relay_events"].iter().all(|key| root.get(key).is_some())
}

pub fn is_index(root: Json<'_>) -> bool {
    root.text("schema").is_some_and(|schema| schema.starts_with("judgment_run_artifact/"))
        || ["change_proposal_sha256", "raw_model_output_sha256"].iter().all(|key| root.get(key).is_some())
}

pub fn is_proposal(root: Json<'_>) -> bool {
    says(root, "/schema", "change_proposal/v2")
}
