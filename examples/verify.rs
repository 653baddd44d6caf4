//! Verifies this project's published evidence through the library, and lists each write.
//!
//! `cargo run --example verify [TRUST_FILE PATH...]`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use proofmark::{Anchor, Terms, Trust};

fn main() -> proofmark::Result<ExitCode> {
    let mut paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if paths.is_empty() {
        paths =
            ["docs/allowed_signers", "evidence"].map(|path| Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).into();
    }
    let terms = Terms::new(Anchor::Given(Trust::load(&paths[0])?));
    let report = proofmark::verify_paths(&terms, &paths[1..]);
    // Names and messages come from the evidence, so they are printed escaped.
    for outcome in &report.results {
        println!("{}: {}", outcome.path.escape_debug(), outcome.verdict());
        for write in &outcome.writes {
            println!("  {}: {:?}, {:?}", write.tool.escape_debug(), write.approval, write.fate);
        }
        for finding in outcome.judgement.findings() {
            println!("  {}: {}", finding.code.name, finding.message.escape_debug());
        }
    }
    Ok(report.verdict().exit_code().into())
}
