//! The `witness` check: a session's events, held against what a witness saw reach its connectors.
//!
//! 1. [`Claims`] says what the events have each turn send, and when.
//! 2. [`Attribution`] gives each session its share of the log.
//! 3. `pairing` pairs the two accounts' calls, and each write with an allow.
//! 4. `coverage`, `surplus`, `disputed` and `calls` judge what is left over, and `strays` what is no session's.
//!
//! What this shows is added to the trail before any other check runs, so that those judge the fuller account.

mod aliases;
mod arrival;
mod attribution;
mod call_index;
mod calls;
mod claims;
mod clock;
pub mod codes;
mod content;
mod coverage;
mod disputed;
mod grants;
mod hidden;
mod log;
mod matching;
mod pairing;
mod probes;
mod recorded;
mod segment;
mod share;
mod strays;
mod surplus;

pub use attribution::{Attribution, ServerRecord};
pub use claims::{Claims, LONGEST_TURN};
pub use clock::Window;
pub use content::stored_text;
use jiff::Timestamp;
pub use log::Witnessed;
pub use probes::{history, history_left_out};
pub use segment::SegmentRecords;
pub use share::Share;

use self::arrival::Reach;
use self::coverage::Coverage;
use self::pairing::Pairing;
use self::surplus::SessionActivity;
use super::in_scope;
use crate::finding::{Check, Finding, Judgement};
use crate::phrases::counted;
use crate::policy::{Access, Policy};
use crate::trail::{Lineage, Sightings, Trail, TurnId};

/// For a session that is verified with no witness's log.
pub fn check_absent(trail: &Trail, policy: &Policy, judgement: &mut Judgement) {
    if policy.witness.is_some() {
        let finding = Finding::new(&codes::NOT_COVERED, "the policy requires a witness's log, and none is here");
        judgement.add(finding.because_withheld(false));
    } else if trail.names_a_witness() {
        judgement
            .note("This session's calls went through a witness. Pass its folder with --witness to compare the two.");
    }
}

/// Runs the check, and adds to the trail what the witness shows. `claims` are the trail's, and `share` is its part
/// of the log among the sessions that are verified with it, if there are any.
pub fn check(
    trail: &mut Trail,
    policy: &Policy,
    log: &Witnessed,
    claims: Option<&Claims>,
    share: Option<&Share>,
    judgement: &mut Judgement,
) {
    let Some(claims) = claims else {
        let message = "some events have no time, so the witness's log cannot be held against them";
        let advice = "Record the session from the server, which keeps every event's time.";
        return judgement.add(Finding::new(&codes::NOT_COVERED, message).advise(advice));
    };
    let alone = share.is_none().then(|| Attribution::alone(log, claims, policy)).flatten();
    let Some(share) = share.or(alone.as_ref()) else { return };
    let mut sightings = Sightings::default();
    in_scope::each_policy_with_era(trail, policy, judgement, |policy, era, judgement| {
        let earlier = std::mem::replace(&mut sightings, compare(trail, policy, log, claims, share, judgement));
        era.inspect(|era| hidden::carry_over(earlier, era, &mut sightings));
    });
    trail.add_sightings(sightings);
}

fn compare(
    trail: &Trail,
    policy: &Policy,
    log: &Witnessed,
    claims: &Claims,
    share: &Share,
    judgement: &mut Judgement,
) -> Sightings {
    let pairing = Pairing::new(trail, policy, log, claims, share);
    let lineage = Lineage::new(trail);
    let (coverage, circumstances) = (Coverage::new(&pairing), SessionActivity::new(&pairing, &lineage));
    let surplus: Vec<_> = pairing.arrivals.iter().map(|seen| circumstances.surplus(seen)).collect();
    let left_over = pairing
        .arrivals
        .iter()
        .zip(&surplus)
        .filter_map(|(seen, surplus)| Some(circumstances.finding(seen, (*surplus)?)));
    let findings = left_over.chain(calls::findings(&pairing, &coverage)).chain(coverage.findings.iter().cloned());
    // Withheld arguments can turn a fail into any of these doubts, also where only the log is redacted. So can a
    // standing approval whose tool is withheld.
    let is_redacted = trail.grants.iter().any(|grant| grant.tool.is_none())
        || pairing.arrivals.iter().any(|seen| seen.key.1.is_none())
        || pairing.calls.iter().any(|call| call.claim.may_have_run && call.key.1.is_none());
    findings.for_each(|finding| {
        let because_withheld = is_redacted || finding.code == &codes::CONTENT_WITHHELD;
        judgement.rests_on_redacted(because_withheld);
        judgement.add(finding.because_withheld(because_withheld));
    });
    // The other rules read a script's calls from the log, so their doubts may come from what it withholds.
    judgement.rests_on_redacted(pairing.arrivals.iter().any(|seen| seen.arrival.is_withheld()));
    disputed::findings(&pairing, &circumstances).into_iter().for_each(|finding| judgement.add(finding));
    conclude(&pairing, &coverage, judgement);

    let settled = calls::settle(&pairing, &coverage, &surplus);
    let (hidden, unattributed) = hidden::calls(&pairing, &circumstances);
    let watched = coverage.watched.iter().map(|&(turn, connector)| (TurnId::at(turn), connector.to_owned())).collect();
    Sightings { hidden, unattributed, watched, settled, doubtful_reads: disputed::doubtful_reads(&pairing) }
}

/// The check passes only where the witness watched all that could have written. Else it says so, and claims nothing.
fn conclude(pairing: &Pairing<'_>, coverage: &Coverage<'_>, judgement: &mut Judgement) {
    let claims = pairing.claims;
    let writes =
        pairing.calls.iter().filter(|call| call.claim.may_have_run && pairing.access(call.key) != Access::Read);
    let by_calls = writes.map(|call| (call.claim.turn, claims.connector_of(call.claim)));
    let with_commands = (0..claims.turns.len()).filter(|&turn| claims.turns[turn].commands.is_some());
    let by_commands =
        with_commands.flat_map(|turn| coverage.connectors.iter().map(move |connector| (turn, *connector)));
    match by_calls.chain(by_commands).find(|&(turn, connector)| !coverage.watched(turn, connector)) {
        _ if coverage.connectors.is_empty() => {
            judgement.note("Nothing shows that this session went through the witness.")
        }
        Some((_, connector)) => {
            judgement.note(format_args!("The witness is not shown to have seen every call to {connector}."))
        }
        None => judgement.ran(Check::Witness, []),
    }
    let own_writes =
        pairing.arrivals.iter().filter(|seen| seen.rivals.is_none() && pairing.access(seen.key) != Access::Read);
    let stopped = own_writes.filter(|seen| seen.arrival.reach == Reach::Stopped).count();
    if stopped > 0 {
        judgement
            .note(format_args!("The witness did not forward {} that could have written.", counted(stopped, "call")));
    }
}

/// A time as messages give it.
fn spell(millis: i64) -> String {
    Timestamp::from_millisecond(millis).map_or_else(|_| millis.to_string(), |time| format!("{time:.3}"))
}
