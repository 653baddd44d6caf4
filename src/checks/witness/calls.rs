//! Judging each call in the events by what arrived, and settling what the events left open about it.

use foldhash::HashSet;

use super::arrival::Reach;
use super::clock::Window;
use super::codes::{CALL_UNSEEN, CONTENT_WITHHELD, RESULT_DIFFERS};
use super::content::StoredAnswer;
use super::coverage::Coverage;
use super::grants::grant_at;
use super::matching::Windows;
use super::pairing::{PairedCall, Pairing};
use super::surplus::Surplus;
use crate::checks::approvals::about;
use crate::checks::case::ENTRIES_NAMED;
use crate::finding::Finding;
use crate::phrases::counted;
use crate::policy::Access;
use crate::trail::{Expiry, Fate, Settled};

pub(super) fn findings(pairing: &Pairing<'_>, coverage: &Coverage<'_>) -> Vec<Finding> {
    let unpaired = pairing.arrivals.iter().filter(|seen| seen.call.is_none());
    let elsewhere: HashSet<_> = unpaired.map(|seen| (seen.key, seen.arrival.answer)).collect();
    let judge = |call: &PairedCall<'_>| {
        let (turn, connector) = (call.claim.turn, pairing.claims.connector_of(call.claim));
        let access = pairing.access(call.key);
        let finding = |code, what: &str| Some(about(pairing.trail, call.attempt, code, what));
        if !coverage.connectors.contains(connector) {
            let breaks_policy = pairing.policy.witness.is_some() && access >= Access::Write && call.claim.may_have_run;
            let ran = if call.claim.answer.is_some() { "ran" } else { "may have run" };
            let what = || format!("{ran}, on a connector that the policy's [witness] table does not list");
            return breaks_policy.then(what).and_then(|what| finding(&CALL_UNSEEN, &what));
        }
        let stored = call.claim.answer?;
        if !coverage.was_running(turn, connector) {
            return None;
        }
        let Some(seen) = call.arrival.map(|arrival| &pairing.arrivals[arrival]) else {
            // TrueForge also answers with an error where it refuses a call, or cannot connect.
            let may_be_unsent =
                stored == StoredAnswer::Error && (access == Access::Read || coverage.watched(turn, connector));
            return finding(&CALL_UNSEEN, "ran, by the events, and the witness saw no such call")
                .filter(|_| !may_be_unsent);
        };
        if !stored.contradicts(seen.arrival.answer?) {
            return None;
        }
        if seen.rivals.is_some() || elsewhere.contains(&(call.key, Some(stored))) {
            return finding(
                &CALL_UNSEEN,
                "ran, by the events, and the witness saw no call with its result at that time",
            );
        }
        finding(
            &RESULT_DIFFERS,
            &format!("has another result in the events than its connector gave ({})", seen.arrival.place),
        )
    };
    pairing.calls.iter().filter_map(judge).chain(withheld(pairing, coverage)).collect()
}

fn withheld(pairing: &Pairing<'_>, coverage: &Coverage<'_>) -> Option<Finding> {
    let is_withheld = |call: &&PairedCall<'_>| {
        let witnessed = call.arrival.and_then(|arrival| pairing.arrivals[arrival].arrival.answer);
        let lacks_content =
            call.key.1.is_none() || [call.claim.answer, witnessed].contains(&Some(StoredAnswer::Withheld));
        lacks_content
            && call.claim.may_have_run
            && coverage.connectors.contains(pairing.claims.connector_of(call.claim))
    };
    let entries: Vec<_> = pairing.calls.iter().filter(is_withheld).map(|call| call.claim.entry).collect();
    let message = format!("the arguments or the result of {} cannot be compared", counted(entries.len(), "call"));
    (!entries.is_empty()).then(|| Finding::new(&CONTENT_WITHHELD, message).at(entries.into_iter().take(ENTRIES_NAMED)))
}

/// `surplus` has an item for each arrival.
pub(super) fn settle(pairing: &Pairing<'_>, coverage: &Coverage<'_>, surplus: &[Option<Surplus>]) -> Vec<Settled> {
    let is_watched = |call: &PairedCall<'_>| coverage.watched(call.claim.turn, pairing.claims.connector_of(call.claim));
    let unwatched_allows: HashSet<_> =
        pairing.calls.iter().filter(|call| !is_watched(call)).filter_map(|call| call.allow).collect();
    let sent_on = || pairing.arrivals.iter().zip(surplus).filter(|(seen, _)| seen.arrival.reach != Reach::Stopped);
    let at = |time| Window::new(time, time);
    // An arrival that is paired with an unanswered call could as well be any equal call of that time.
    let is_spoken_for = |call: Option<usize>| call.is_some_and(|call| pairing.calls[call].claim.answer.is_some());
    let loose = sent_on().filter(|(seen, _)| !is_spoken_for(seen.call));
    let loose = Windows::new(loose.map(|(seen, _)| (seen.key, at(seen.arrival.time), 0)));
    let doubted: HashSet<_> = sent_on()
        .filter(|(_, surplus)| surplus.is_some_and(|surplus| !surplus.is_shown() && surplus != Surplus::Declined))
        .map(|(seen, _)| seen.key.0)
        .collect();
    let in_place_of: HashSet<_> = surplus
        .iter()
        .filter_map(|surplus| match surplus {
            Some(Surplus::OtherArguments(call)) => Some(pairing.calls[*call].claim.attempt),
            _ => None,
        })
        .collect();

    let settle = |call: &PairedCall<'_>| {
        let is_counted = is_watched(call)
            && !doubted.contains(&call.key.0)
            && call.allow.is_none_or(|allow| !unwatched_allows.contains(&allow));
        let arrived = call.arrival.is_some_and(|number| {
            let seen = &pairing.arrivals[number];
            let is_this_call = call.allow.is_some() || surplus[number].is_some_and(Surplus::is_shown);
            seen.rivals.is_none() && seen.arrival.reach == Reach::Forwarded && seen.key.1.is_some() && is_this_call
        });
        let could_be_any =
            pairing.went_on(call) || loose.overlap(&call.key, call.window) || in_place_of.contains(&call.claim.attempt);
        let never_arrived = is_counted && !could_be_any && !call.claim.has_result();
        let fate =
            (arrived.then_some(Fate::Ran)).or(never_arrived.then_some(Fate::NeverArrived)).unwrap_or(call.attempt.fate);
        let is_granted = arrived && came_in_time(pairing, call);
        let changes = is_granted || fate != call.attempt.fate || (is_counted && call.attempt.doubt.is_some());
        changes.then_some(Settled { attempt: call.claim.attempt, fate, is_counted, is_granted })
    };
    pairing
        .calls
        .iter()
        .filter(|call| call.claim.may_have_run && pairing.access(call.key) != Access::Read)
        .filter_map(settle)
        .collect()
}

/// Whether the call is under a standing approval that had not yet expired when it arrived, or when it cleared the
/// call. TrueForge allows a call that a grant finds waiting there and then, however long its neighbours hold it up.
fn came_in_time(pairing: &Pairing<'_>, call: &PairedCall<'_>) -> bool {
    let trail = pairing.trail;
    let Some((step, _)) = call.attempt.standing else { return false };
    let Some(grant) = grant_at(trail, step) else { return false };
    let (Expiry::At(end), Some(arrival), false) = (grant.expiry, call.arrival, grant.listed_only) else { return false };
    let was_waiting = call.attempt.request.is_some_and(|request| request < step);
    let was_cleared = was_waiting && trail[step].time.is_some_and(|given| given < end);
    was_cleared || pairing.arrivals[arrival].arrival.time < pairing.at_witness(end).start
}
