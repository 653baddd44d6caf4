//! When sessions that the evidence lacks may have written, going by the recorder's statements.
//!
//! | A statement shows | They may have written |
//! |---|---|
//! | A filter by agent or schedule | At any time |
//! | A start, from pruning or `--since` | Until an hour after it |
//! | A session that is unread, behind or left out | From its last event at hand, to an hour after it was last active |

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::checks::Unrecorded;
use crate::checks::witness::LONGEST_TURN;
use crate::sets::witness::{is_believed, unrecorded_until};
use crate::verify::Outcome;
use crate::verify::scope::{StatedSession, StatedState};

pub fn unrecorded(outcomes: &[Outcome]) -> Unrecorded {
    let believed = || outcomes.iter().filter(|outcome| is_believed(outcome));
    let heads: HashSet<_> = believed().filter_map(|outcome| Some(outcome.bundle.as_ref()?.head)).collect();
    let last_events: HashMap<_, _> =
        believed().filter_map(|outcome| outcome.session.as_ref().zip(outcome.activity.as_ref()?.last)).collect();
    let is_at_hand = |line: &StatedSession| match line.state {
        StatedState::Empty => true,
        StatedState::Recorded => line.bundle.is_some_and(|head| heads.contains(&head.hash)),
        _ => false,
    };
    let scopes = || outcomes.iter().flat_map(|outcome| &outcome.scopes);
    let mut times = Vec::new();
    for scope in scopes() {
        times.extend(scope.filter.is_selective().then_some(i64::MIN..=i64::MAX));
        times.extend(unrecorded_until(scope).map(|end| i64::MIN..=end));
        for (session, line) in scope.sessions.iter().filter(|(_, line)| !is_at_hand(line)) {
            let start = last_events.get(session).map_or(i64::MIN, |last| last.as_millisecond());
            let end = line.active.map_or(i64::MAX, |active| active.as_millisecond() + LONGEST_TURN);
            times.push(start..=end.max(start));
        }
    }
    Unrecorded { times, listed_at: scopes().filter_map(|scope| scope.until).max().map(Timestamp::as_millisecond) }
}
