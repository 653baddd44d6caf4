//! Timing whole processes, side by side.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

/// The first argument of a run of this program that only times another.
pub const STOPWATCH: &str = "--stopwatch";

/// One command in a table.
pub struct Row {
    label: String,
    argv: Vec<String>,
    /// Removed before each run.
    output: Option<String>,
}

impl Row {
    /// `arguments` is split at spaces.
    pub fn new(label: impl Into<String>, program: &str, arguments: &str) -> Self {
        Self {
            label: label.into(),
            argv: [program].into_iter().chain(arguments.split(' ')).map(String::from).collect(),
            output: None,
        }
    }

    pub fn writing(self, output: &str) -> Self {
        Self { output: Some(output.to_owned()), ..self }
    }

    /// Wall seconds, CPU seconds and peak MiB.
    pub fn run(&self) -> [f64; 3] {
        if let Some(output) = self.output.as_ref().map(Path::new).filter(|output| output.exists()) {
            if output.is_dir() { std::fs::remove_dir_all(output) } else { std::fs::remove_file(output) }.unwrap();
        }
        // A child starts out with its parent's peak memory, so the parent must be a fresh process.
        let timed = Command::new(std::env::current_exe().unwrap()).arg(STOPWATCH).args(&self.argv).output().unwrap();
        assert!(timed.status.success(), "{} failed: {}", self.argv.join(" "), String::from_utf8_lossy(&timed.stderr));
        serde_json::from_slice(&timed.stdout).unwrap()
    }
}

/// Runs the command and prints what it used. Anything but exit 0 is no measurement.
pub fn stopwatch(argv: &[String]) {
    let start = Instant::now();
    let used = Command::new(&argv[0]).args(&argv[1..]).stdout(Stdio::null()).spawn().unwrap().wait4().unwrap();
    let wall = start.elapsed();
    assert!(used.status.success(), "{}", used.status);
    let cpu = used.rusage.utime + used.rusage.stime;
    println!("{:?}", [wall.as_secs_f64(), cpu.as_secs_f64(), used.rusage.maxrss as f64 / f64::from(1 << 20)]);
}

/// Prints the median of `runs` for each row, taking turns so that noise falls on all alike. Ratios
/// are to the first row.
pub fn table(title: &str, runs: usize, rows: &[Row]) {
    let rounds: Vec<Vec<_>> = (0..runs).map(|_| rows.iter().map(Row::run).collect()).collect();
    let median = |row: usize, figure: usize| median(rounds.iter().map(|round| round[row][figure]));
    println!("\n### {title}\n\n| Command | Wall ms | Ratio | CPU ms | Peak MiB |\n|---|--:|--:|--:|--:|");
    for (index, row) in rows.iter().enumerate() {
        let [wall, cpu, peak] = [0, 1, 2].map(|figure| median(index, figure));
        println!("| {} | {:.1} | {:.2} | {:.1} | {peak:.0} |", row.label, wall * 1e3, wall / median(0, 0), cpu * 1e3);
    }
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
