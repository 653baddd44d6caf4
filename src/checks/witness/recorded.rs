//! Whether a write came before a session's events end. One that came later may have an allow that is not here.
//!
//! The bounds on the clocks can leave that open. The first row that fits applies:
//!
//! | The write | Is of the recorded time |
//! |---|---|
//! | Is in a session whose events have a gap | no |
//! | Surely came before the last event, or before a call whose response is in the events | yes |
//! | Surely came after the last event | no |
//! | Is in a session that may have gone on at once | no |
//! | Came at most [`MOMENT`] after the last event, or has the content and the time of a call in the events | yes |
//! | Is nothing of these | no |

use foldhash::HashSet;

use super::clock::Window;
use super::pairing::{PairedArrival, PairedCall, Pairing};
use crate::trail::{Attempt, Fate, GapKind};

/// Too short for a new turn to ask the model, and have its call allowed and sent.
const MOMENT: i64 = 1000;

/// How the events end, by the witness's clock.
pub(super) struct RecordedTime {
    /// `None` if events are missing before it.
    last_event: Option<Window>,
    /// When the last call arrived whose response is in the events.
    last_answered: Option<i64>,
    may_have_gone_on: bool,
}

impl RecordedTime {
    pub fn new(pairing: &Pairing<'_>) -> Self {
        let Pairing { trail, claims, clock, calls, arrivals, .. } = pairing;
        let has_no_gap = trail.gaps.iter().all(|gap| gap.kind == GapKind::TurnOpen);
        let last_event = clock.at_witness(Window::new(claims.ends, claims.ends));
        let answered = calls.iter().filter(|call| call.claim.has_result()).filter_map(|call| call.arrival);
        let own_answered = answered.map(|arrival| &arrivals[arrival]).filter(|seen| seen.rivals.is_none());
        Self {
            last_event: has_no_gap.then_some(last_event),
            last_answered: own_answered.map(|seen| seen.arrival.time).max(),
            may_have_gone_on: !trail.gaps.is_empty() || waiting_call_may_have_run(pairing, last_event),
        }
    }

    /// `fits_a_call` says that the events have a call with its content at its time.
    pub fn holds(&self, time: i64, fits_a_call: bool) -> bool {
        let Some(last_event) = self.last_event else { return false };
        if time <= last_event.start || Some(time) <= self.last_answered {
            return true;
        }
        if time > last_event.end || self.may_have_gone_on {
            return false;
        }
        time - last_event.start <= MOMENT || fits_a_call
    }
}

/// A call that waits for a decision or for its neighbour's, on any branch, can be sent within a moment. The log shows
/// whether one to a connector was. It does not show that of a command, or of another of TrueForge's own tools.
fn waiting_call_may_have_run(pairing: &Pairing<'_>, last_event: Window) -> bool {
    let Pairing { trail, calls, arrivals, .. } = pairing;
    let is_waiting = |attempt: &Attempt| matches!(attempt.fate, Fate::Pending | Fate::NotRun);
    let content = |call: &PairedCall<'_>| (call.key.0, call.key.1.filter(|_| call.claim.is_exact));
    let waiting: HashSet<_> = calls.iter().filter(|call| is_waiting(call.attempt)).map(content).collect();
    // One whose arguments are not known could have any.
    let may_be_waiting =
        |seen: &PairedArrival<'_>| waiting.contains(&seen.key) || waiting.contains(&(seen.key.0, None));
    trail.attempts.iter().any(|attempt| is_waiting(attempt) && trail[attempt.tool].server.is_none())
        || arrivals.iter().any(|seen| seen.arrival.time > last_event.start && may_be_waiting(seen))
}
