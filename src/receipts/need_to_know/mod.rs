//! Need-to-Know release bundles: a receipt, the table that it is for, and the session's events.
//!
//! Both hashes are SHA-256 over RFC 8785. `outputHash` covers the rows with only the declared
//! columns; `contractHash` covers the candidate with `groupSizes` in place of `rows`.

mod cards;
mod chain;
pub mod codes;
mod conduct;
mod contract;
mod events;
mod leaks;
mod line;
mod live;
mod parts;
mod provenance;
mod sandbox;
mod shown;

use std::collections::HashSet;

use codes::{
    CANDIDATE_DENIED, CONTRACT_HASH, EVENTS_MALFORMED, METADATA, OUTPUT_HASH, RECEIPT_MALFORMED, SESSION_MISMATCH,
};
use events::ReceiptEvents;
pub use line::drop_in_line;
pub use live::{MODEL, PROVIDER};
use parts::{Candidate, Provenance, Receipt, SECTIONS, is_list_of, is_record};

use super::shape::{Checked, Hex, fault, found, has_exactly, require, says};
use super::{Beside, ReceiptError};
use crate::finding::Check;
use crate::json::{Doc, Json};
use crate::verify::{Outcome, Terms};

/// A bundle has no version or name, so it is known by what is left of its sections.
pub fn recognise(root: Json<'_>) -> bool {
    let marks = ["/receipt/contractHash", "/candidate/queryPlan", "/evidence/turnIds"];
    let marks = marks.iter().filter(|mark| root.pointer(mark).is_some()).count();
    let sections = SECTIONS.iter().filter(|key| root.get(key).is_some()).count();
    sections == SECTIONS.len() || marks > 0 && sections > 1
}

/// Whether the start of a long file could be that of a bundle, whichever section comes first.
pub fn may_start(start: &str) -> bool {
    ["\"receiptId\"", "\"queryPlan\"", "\"turnIds\"", "\"prepare_analysis\""].iter().any(|mark| start.contains(mark))
}

pub(super) fn verify(terms: &Terms, root: Json<'_>, _: &Beside, outcome: &mut Outcome) -> Result<(), ReceiptError> {
    require(is_record(root), &RECEIPT_MALFORMED, "the input is not a receipt or a bundle")?;
    // Live, the server's events are the ones judged, so a bundle may leave its own out.
    let embedded = root.get("events");
    let sections = if terms.live.is_some() && embedded.is_none() { &SECTIONS[..3] } else { &SECTIONS };
    let whole = require(
        has_exactly(root, sections),
        &RECEIPT_MALFORMED,
        "a bundle must have exactly receipt, candidate, evidence and events",
    );
    let claimed = Provenance::read(root).map_err(|finding| whole.clone().err().unwrap_or(finding))?;
    outcome.session = Some(claimed.session.clone());
    let fetched = terms.live.as_ref().map(|server| live::fetch(server, &claimed, &terms.receipts)).transpose()?;
    whole?;
    let receipt = Receipt::read(root)?;
    outcome.ids = vec![("receipt", receipt.id.clone()), ("query", receipt.query.clone())];
    let candidate = Candidate::read(root.get("candidate").unwrap_or(root))?;
    let events = match &fetched {
        Some(fetched) => ReceiptEvents::new(fetched.events.iter().map(Doc::root)),
        None => ReceiptEvents::new(root.list("events")),
    };
    let are_records =
        (fetched.is_some() || is_list_of(embedded, |_| true)) && events.all().all(|event| is_record(event.json));
    require(are_records, &EVENTS_MALFORMED, "events is not a list of records")?;
    require_candidate(&receipt, &candidate)?;

    let judgement = &mut outcome.judgement;
    let canary = leaks::canary(&events);
    let has_canary = canary.is_some();
    judgement.ran(Check::Leaks, canary);
    require_own_events(&claimed, &events)?;
    judgement.ran(Check::Integrity, []);
    let release = chain::check(&receipt, &candidate, &events).map_err(|finding| judgement.add(*finding));

    // What follows is more than the project's own verifier checks, so its findings come last.
    if fetched.is_some() {
        judgement.ran(Check::Agent, []);
        judgement.ran(Check::Live, embedded.and_then(|embedded| live::compare(embedded, &events)));
    } else {
        judgement.ran(Check::Integrity, found(provenance::require_claimed(&claimed, &events)));
    }
    if !has_canary {
        judgement.ran(Check::Leaks, leaks::scan(&events));
    }
    if let Ok(release) = &release {
        judgement.ran(Check::Values, found(contract::require_true_groups(&candidate)));
        judgement.ran(Check::Recompute, found(sandbox::check(&events, release, &receipt.output_hash)));
        judgement.ran(Check::Values, found(shown::cards(&events, release, &receipt, &candidate)));
        shown::question(&events, release).into_iter().for_each(|asked| judgement.ran(Check::Sequence, found(asked)));
        judgement.ran(Check::Approvals, found(provenance::require_times(release)));
    }
    judgement.note("Entries are positions in the session's events, from 0.");
    let session = fetched.as_ref().and_then(|fetched| fetched.session.root().get("data"));
    Ok(conduct::check(terms, &claimed, &events, session, outcome)?)
}

/// The candidate may be released, and is the one that the receipt is for.
fn require_candidate(receipt: &Receipt, candidate: &Candidate<'_>) -> Checked {
    let breaches = contract::breaches(candidate);
    require(breaches.is_empty(), &CANDIDATE_DENIED, breaches.join(", "))?;
    let hashes = [
        (&CONTRACT_HASH, "contract", candidate.contract(), &receipt.contract_hash),
        (&OUTPUT_HASH, "output", candidate.output(), &receipt.output_hash),
    ];
    let wrong = hashes.into_iter().filter_map(|(code, name, covered, stated)| {
        let digest = Hex::of_canonical(&covered);
        (*digest != **stated).then(|| (code, format!("{name}_hash_mismatch: the candidate gives {}", &*digest)))
    });
    let (codes, details): (Vec<_>, Vec<_>) = wrong.unzip();
    codes.first().map_or(Ok(()), |code| Err(fault(code, details.join(", "))))?;
    [
        ("queryId", "/provenance/queryId", &receipt.query),
        ("datasetVersion", "/datasetVersion", &receipt.dataset_version),
        ("policyVersion", "/policyVersion", &receipt.policy_version),
    ]
    .into_iter()
    .try_for_each(|(name, pointer, stated)| {
        require(
            says(candidate.json, pointer, stated),
            &METADATA,
            format_args!("the receipt's {name} is not the candidate's"),
        )
    })
}

fn require_own_events(claimed: &Provenance, events: &ReceiptEvents<'_>) -> Checked {
    events.all().try_for_each(|event| {
        require(event.json.text("type").is_some(), &EVENTS_MALFORMED, format_args!("event {} has no type", event.at))
    })?;
    let turns: HashSet<_> = claimed.turns.iter().map(String::as_str).collect();
    events.all().try_for_each(|event| {
        let named =
            |key, other| event.json.get(key).filter(|id| !id.is_null()).or_else(|| event.json.get(other))?.as_str();
        let own_session = named("session_id", "sessionId").is_none_or(|id| id == claimed.session);
        require(own_session, &SESSION_MISMATCH, format_args!("event {} names another session", event.at))?;
        let own_turn = named("turn_id", "turnId").is_none_or(|id| turns.contains(&*id));
        require(own_turn, &SESSION_MISMATCH, format_args!("event {} names another turn", event.at))
    })
}
