//! The calls that only the witness saw, for the other checks and the views.

use foldhash::HashMap;
use jiff::Timestamp;

use super::pairing::{PairedArrival, Pairing};
use super::surplus::SessionActivity;
use crate::checks::in_scope::Era;
use crate::trail::{Cause, HiddenCall, Sightings};

/// Those that are the session's own, and those that could as well be another's.
pub(super) fn calls(pairing: &Pairing<'_>, circumstances: &SessionActivity<'_>) -> (Vec<HiddenCall>, Vec<HiddenCall>) {
    let unpaired = |own: bool| {
        let unpaired = pairing.arrivals.iter().filter(|seen| seen.call.is_none() && seen.rivals.is_none() == own);
        unpaired.map(|seen| call(pairing, circumstances, seen)).collect()
    };
    (unpaired(true), unpaired(false))
}

fn call(pairing: &Pairing<'_>, circumstances: &SessionActivity<'_>, seen: &PairedArrival<'_>) -> HiddenCall {
    let ((tool, access), (cause, turn)) = (&pairing.tools[seen.key.0], circumstances.cause(seen));
    let difference = pairing.clock.difference_at(seen.arrival.time);
    let by_server = |difference: i64| Timestamp::from_millisecond(seen.arrival.time - difference).ok();
    HiddenCall {
        tool: tool.clone(),
        cause,
        turn,
        time: by_server(difference.start.midpoint(difference.end)),
        earliest: by_server(difference.end),
        standing: circumstances.grant_for_script(seen).filter(|_| matches!(cause, Cause::Command(_))),
        ..seen.arrival.as_hidden(*access)
    }
}

/// `sightings` were made under the policy of `era`. A call from before it keeps what the `earlier` ones took it for.
pub(super) fn carry_over(earlier: Sightings, era: &Era, sightings: &mut Sightings) {
    let writes: HashMap<_, _> = earlier.unrecorded().map(|(call, _)| (call.arrival, call.writes)).collect();
    for call in sightings.hidden.iter_mut().chain(&mut sightings.unattributed) {
        if call.time.is_some_and(|time| era.starts_after(time)) {
            call.writes = writes.get(&call.arrival).copied().unwrap_or(call.writes);
        }
    }
    sightings.doubtful_reads.extend(earlier.doubtful_reads);
}
