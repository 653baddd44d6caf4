//! A whole report in a few sentences, for the verifier page to show while the full one is written.

use std::cmp::Reverse;

use super::plain;
use crate::error::Error;
use crate::phrases::shortened;
use crate::report::Report;
use crate::report::groups::{self, Group};
use crate::report::terminal::Escaped;
use crate::sets;
use crate::show::words::sentence;

/// More are left to the full report.
const MOST_LINES: usize = 6;

/// A headline, and a line for each thing that could not be checked and each kind of finding, worst first.
pub fn gist(report: &Report) -> (&'static str, Vec<String>) {
    // The first of the worst, since a session says more than the folder that follows it.
    let worst = report.results.iter().min_by_key(|outcome| Reverse(outcome.verdict()));
    let is_set = report.results.iter().any(sets::is_set);
    let headline = match worst {
        Some(_) if is_set && report.verdict() == crate::Verdict::Pass && report.tally().accepted > 0 => plain::ACCEPTED,
        Some(_) if is_set && report.verdict() == crate::Verdict::Pass => {
            "The folder is as it was signed, and all its evidence passes"
        }
        worst => worst.map_or("Nothing was judged", plain::headline),
    };

    let errors = report.results.iter().filter_map(|outcome| Some(outcome.error.clone()?.within(&outcome.path)));
    let mut lines: Vec<_> = errors.map(|error| format!("Not checked: {}", error_in_words(&error))).collect();
    let findings = report.results.iter().flat_map(|outcome| outcome.judgement.findings());
    lines.extend(groups::by_code(findings.map(|finding| ("", finding))).iter().filter_map(in_a_line));
    if lines.len() > MOST_LINES {
        let more = format!("The report below has {} more.", lines.len() - MOST_LINES);
        lines.splice(MOST_LINES.., [more]);
    }
    (headline, is_set.then(|| format!("{}.", report.tally())).into_iter().chain(lines).collect())
}

fn in_a_line(group: &Group<'_>) -> Option<String> {
    let ((_, first), count) = (group.findings.first()?, group.findings.len());
    let more = if count > 1 { format!(" There are {count} findings like this.") } else { String::new() };
    Some(format!("{}: {}{more}", group.status.name().to_uppercase(), in_words(&first.message)))
}

/// What went wrong and what to try, as sentences.
pub fn error_in_words(error: &Error) -> String {
    let lines = error.message.lines().chain(error.hint.as_deref());
    lines.map(in_words).collect::<Vec<_>>().join("\n")
}

fn in_words(message: &str) -> String {
    Escaped(sentence(&shortened(message, 400))).to_string()
}
