//! ForgeCanary release receipts: replays against two servers, and a repair behind an approval.
//!
//! Every hash is SHA-256 over RFC 8785. `receiptHash` covers the receipt without that member.

mod alone;
pub mod codes;
mod receipt;
mod session;
mod stock;

use codes::{EARLIER_SHAPE, HASH};
use receipt::CanaryReceipt;
use serde_json::Value;

use super::shape::{Hex, require, says};
use super::{Beside, ReceiptError, policy, sessions};
use crate::finding::{Check, Finding, Verdict};
use crate::json::Json;
use crate::verify::{Outcome, Terms};

pub fn recognise(root: Json<'_>) -> bool {
    let marks = ["/caseId", "/receiptHash", "/approvalHistory", "/jobs/0/candidatePassed", "/schema/v2Hash"];
    // The operator's own record of a case has many of these too, and is no receipt.
    marks.iter().filter(|mark| root.pointer(mark).is_some()).count() >= 3 && root.get("receiptHistory").is_none()
}

pub(super) fn verify(
    terms: &Terms,
    root: Json<'_>,
    beside: &Beside,
    outcome: &mut Outcome,
) -> Result<(), ReceiptError> {
    let receipt = CanaryReceipt::read(root)?;
    let covered: Value =
        root.members().filter(|(key, _)| key != "receiptHash").map(|(key, value)| (key, value.to_value())).collect();
    let hash = Hex::of_canonical(&covered);
    require(says(root, "/receiptHash", &hash), &HASH, format_args!("its content has the hash {}", &*hash))?;
    outcome.session.clone_from(&receipt.parent_run_id);
    outcome.ids = vec![("case", receipt.case_id.clone()), ("outcome", receipt.outcome.clone())];

    let judgement = &mut outcome.judgement;
    if !receipt.is_approved() {
        judgement.note(
            "This receipt records a denial. A pass means that nothing changed, not that the candidate is safe to ship.",
        );
    }
    alone::check(&receipt, judgement);
    stock::check(&receipt, judgement);
    judgement.note("The state hashes, schemas and oracle results are as ForgeCanary's own servers reported them. No event can confirm them.");
    let Some(session) = &receipt.parent_run_id else {
        let skipped = "finalVerdict, the session, job and turn ids, repairedProtocolEqual, the reviewed and expected hashes, and all that needs the events";
        judgement.add(Finding::new(
            &EARLIER_SHAPE,
            format_args!("it has no parentRunId, so these checks were skipped: {skipped}"),
        ));
        return Ok(());
    };

    let recorded = sessions::recorded(terms, session, beside, judgement)?;
    let served = terms.live.as_ref().map(|server| sessions::served(server, session, &terms.policy)).transpose()?;
    let is_live = served.is_some();
    let Some((trail, seen)) = served.or(recorded) else {
        policy::not_applied(&terms.policy, "the receipt holds no events", judgement);
        judgement.note(
            "A receipt alone cannot show approval before write, that its history of decisions is complete, or that its replays ran. \
             To check those against the session's events, add --live or --session-bundle.",
        );
        return Ok(());
    };
    session::check(&receipt, &trail, is_live, outcome)?;
    let judgement = &mut outcome.judgement;
    judgement.note("The replays' calls are ungated by design, and what a sandbox command did leaves no event.");
    if is_live && judgement.verdict() == Verdict::Pass {
        judgement.ran(Check::Live, []);
    }
    if policy::has_rules(&terms.policy) {
        session::check_policy(terms, &trail, &seen, judgement);
    }
    Ok(())
}
