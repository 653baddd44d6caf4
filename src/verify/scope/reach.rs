//! Whether a record reaches over the time that it is asked about. Values in, findings out.
//!
//! A record that was pruned past that time, or that stops before it, shows no trouble there only because it shows
//! nothing there.

use jiff::Timestamp;

use super::codes::TIME_NOT_RECORDED;
use super::statement::Scope;
use crate::finding::Finding;

/// The first stretch from `since` to `until` for which none of `scopes` speaks. `asked` says why that time matters.
/// With no `until`, it runs to the record's own end. With no statement, the evidence is a selection, and
/// claims no time.
pub fn check(scopes: &[&Scope], since: Timestamp, until: Option<Timestamp>, asked: &str) -> Option<Finding> {
    // A statement with no end has a finding of its own.
    let time_of = |scope: &&Scope| (scope.reach().since, scope.until.unwrap_or(Timestamp::MAX));
    let mut times: Vec<_> = scopes.iter().map(time_of).collect();
    times.sort_unstable();
    let last_end = times.iter().map(|(_, end)| *end).max()?;
    let (mut reached, mut resumes) = (since, None);
    for &(start, end) in &times {
        resumes = start.filter(|start| reached < *start);
        if resumes.is_some() {
            break;
        }
        if until.unwrap_or(last_end) <= end {
            return None;
        }
        reached = reached.max(end);
    }
    let message = match resumes {
        Some(start) => format!("the record lacks the sessions that were last active before {start:.0}, {asked}"),
        None => format!("the record ends at {last_end:.0}, {asked}"),
    };
    Some(Finding::new(&TIME_NOT_RECORDED, message).because_withheld(false))
}
