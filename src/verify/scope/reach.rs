//! Whether a record reaches over the time that it is asked about. Values in, findings out.
//!
//! A record that was pruned past that time, or that stops before it, shows no trouble there only because it shows
//! nothing there. Each statement is held to the time by itself, since nothing says that two are of one server.

use jiff::Timestamp;

use super::codes::TIME_NOT_RECORDED;
use super::statement::Scope;
use crate::finding::Finding;

/// With no `until`, the record need only start early enough. `asked` says why that time matters.
pub fn check(scope: &Scope, since: Timestamp, until: Option<Timestamp>, asked: &str) -> Option<Finding> {
    let late_start = scope.reach().since.filter(|start| since < *start);
    // A statement with no end has a finding of its own.
    let early_end = scope.until.filter(|end| until.is_some_and(|until| *end < until));
    let message = match (late_start, early_end) {
        (Some(start), _) => format!("the record lacks the sessions that were last active before {start:.0}, {asked}"),
        (None, Some(end)) => format!("the record ends at {end:.0}, {asked}"),
        (None, None) => return None,
    };
    Some(Finding::new(&TIME_NOT_RECORDED, message).because_withheld(false))
}
