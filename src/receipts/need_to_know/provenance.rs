//! What the events themselves say of their session, their turns and their times.

use jiff::Timestamp;

use super::chain::{Release, require_of};
use super::codes::{SESSION_MISMATCH, TIMES};
use super::events::{ReceiptEvent, ReceiptEvents};
use super::parts::Provenance;
use crate::receipts::shape::{Checked, require, time_in_id};

/// Offline, nothing else ties the evidence section to the events.
pub fn require_claimed(claimed: &Provenance, events: &ReceiptEvents<'_>) -> Checked {
    // A local sandbox's id is its folder, which lies in one named after the session.
    for made in events.of_type("sandbox.created") {
        let id = made.json.text("sandbox_id").unwrap_or_default();
        let folder = id.strip_prefix("v1:local:").and_then(|path| path.rsplit(['/', '\\']).nth(1));
        let is_own = folder.is_none_or(|folder| time_in_id(folder).is_none() || folder == claimed.session);
        require_of(made, is_own, &SESSION_MISMATCH, "the sandbox was made for another session")?;
    }
    let in_order = events.turn_ids().is_none_or(|ids| ids.len() != claimed.turns.len() || ids == claimed.turns);
    require(in_order, &SESSION_MISMATCH, "evidence.turnIds is not in the order of the turns")
}

/// Position decides the order, but times that tell another story leave it in doubt.
pub fn require_times(release: &Release<'_>) -> Checked {
    let timed = |event: ReceiptEvent<'_>| Some((event.at, event.json.text("created_at")?.parse::<Timestamp>().ok()?));
    let steps = [release.validated, release.call.message, release.gate, release.allow, release.response];
    let times: Vec<_> = steps.into_iter().filter_map(timed).collect();
    times.iter().zip(times.iter().skip(1)).try_for_each(|((before, earlier), (after, later))| {
        require(earlier <= later, &TIMES, format_args!("event {after} is dated before event {before}"))
    })
}
