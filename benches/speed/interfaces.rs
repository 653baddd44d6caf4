//! The same evidence through the command, the library and the verifier page.

use std::path::Path;
use std::time::Instant;

use proofmark::{Anchor, Policy, Terms, Trust, Verdict};

use crate::driver::Browser;
use crate::measure::median;
use crate::sessions::{self, Shape};
use crate::tables::{Bench, LARGE, SMALL, verifying, write_set};
use crate::verifier_page::Verifier;

const RUNS: usize = 3;

/// Needs Chromium, its driver, and the path of the page in `VERIFIER_PAGE`.
pub fn interfaces(_: &Bench) {
    sessions::write(Shape::OneTurn, SMALL, Path::new("small"));
    for (stem, events) in [("large", LARGE), ("huge", 10 * LARGE)] {
        sessions::write(Shape::Typical, events, Path::new(stem));
    }
    write_set("thousand", 1000);
    write_set("ten-thousand", 10_000);
    let paths = ["small.jsonl", "large.jsonl", "huge.jsonl", "thousand", "ten-thousand"];
    // A browser goes on working after it has answered, so it starts only once the others have been timed.
    let native = paths.map(|path| medians(|| [verifying("", path).run()[0], through_library(path)]));
    let page = Verifier::open(Browser::start());

    println!("\n### Wall ms through each interface\n");
    println!("| Evidence | Command | Library | Page | Page, with its report |\n|---|--:|--:|--:|--:|");
    for (path, native) in paths.into_iter().zip(native) {
        println!("| {path} |{native}{}", medians(|| through_page(&page, path)));
    }
}

/// Two cells of a row, from a round that gives two times in seconds.
fn medians(round: impl Fn() -> [f64; 2]) -> String {
    let rounds: Vec<_> = (0..RUNS).map(|_| round()).collect();
    (0..2).map(|column| format!(" {:.1} |", 1e3 * median(rounds.iter().map(|round| round[column])))).collect()
}

fn whole_path(path: &str) -> std::path::PathBuf {
    std::path::absolute(path).unwrap()
}

/// Seconds, in this process, from loading the terms to the verdict.
fn through_library(path: &str) -> f64 {
    let start = Instant::now();
    let anchor = Anchor::Given(Trust::load(Path::new("key.pub")).unwrap());
    let terms = Terms::new(anchor).with_policy(Policy::load(Path::new("tools.toml")).unwrap());
    assert_eq!(proofmark::verify_paths(&terms, &[path.into()]).verdict(), Verdict::Pass);
    start.elapsed().as_secs_f64()
}

/// Seconds from pressing the button to the verdict, and to the end of the work on the report.
fn through_page(page: &Verifier, path: &str) -> [f64; 2] {
    // Each row of a table writes the policy anew, and a browser reads no file that changed after it was chosen.
    page.choose("trust", &whole_path("key.pub")).choose("policy", &whole_path("tools.toml"));
    page.choose("evidence", &whole_path(path));
    let start = Instant::now();
    page.press_verify();
    page.wait_for("!document.getElementById('verdict').hidden");
    let verdict = start.elapsed();
    let answer = page.answer();
    assert_eq!(answer.verdict, "pass", "{}", answer.text);
    [verdict.as_secs_f64(), start.elapsed().as_secs_f64()]
}
