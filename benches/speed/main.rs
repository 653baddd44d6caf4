//! `cargo bench --bench speed [-- [--peers] [--keep] TABLE...]` prints the tables of `docs/performance.md`.
//!
//! `--peers` builds and adds nono, Assay and treeship. `--keep` leaves the inputs in `target/tmp/speed`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a benchmark stops at the first surprise")]

mod content;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/show/driver.rs"]
mod driver;
mod interfaces;
mod measure;
mod reconcile;
mod sessions;
#[path = "../../tests/support/mod.rs"]
mod support;
mod tables;
mod upgrade;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/show/verifier_page.rs"]
mod verifier_page;
mod witness;

use std::path::Path;
use std::process::Command;

use tables::{Bench, TABLES};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == measure::STOPWATCH) {
        return measure::stopwatch(&arguments[1..]);
    }
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let chosen: Vec<_> = arguments.iter().filter(|argument| !argument.starts_with("--")).collect();
    let names: Vec<_> = TABLES.iter().map(|(name, _)| *name).collect();
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "the tables are {}", names.join(", "));

    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let bench = Bench { peers: has("--peers").then(|| build_peers(&scratch.with_file_name("peers"))) };
    let folder = scratch.join("speed");
    drop(std::fs::remove_dir_all(&folder));
    std::fs::create_dir_all(&folder).unwrap();
    std::env::set_current_dir(&folder).unwrap();
    std::fs::write("key", support::KEY.to_openssh().unwrap().as_bytes()).unwrap();
    std::fs::write("key.pub", support::KEY.public_line().unwrap()).unwrap();
    TABLES.iter().filter(|(name, _)| chosen.is_empty() || has(name)).for_each(|(_, table)| table(&bench));
    if !has("--keep") {
        std::fs::remove_dir_all(&folder).unwrap();
    }
}

/// Returns the folder that holds their programs.
fn build_peers(target: &Path) -> String {
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--release", "--locked", "--target-dir"])
        .arg(target)
        .current_dir(support::project("benches/peers"));
    assert!(build.status().unwrap().success());
    target.join("release").display().to_string()
}
