//! The checks that any session gets, which see the calls that the format's own rules pass over.

use serde_json::json;

use super::chain::{CHART, PREPARE, RELEASE, VALIDATE, VAULT};
use super::codes::PARTIAL;
use super::events::{ReceiptEvent, ReceiptEvents};
use super::parts::Provenance;
use crate::bundle::EntryKind;
use crate::checks::{self, Exempt, Seen, Watch};
use crate::error::Result;
use crate::finding::{Check, Finding, Verdict};
use crate::json::Json;
use crate::receipts::lowering::Lowering;
use crate::trail::{Gap, GapKind, Trail};
use crate::verify::{Outcome, Terms, Write};

/// The types of event that can carry a call, a decision or a turn's boundary.
const MATERIAL: [&str; 5] =
    ["turn.created", "turn.done", "model.message", "tool.approval_required", "tool.response_required"];

/// `session` is the server's session object, where there is one.
pub fn check(
    terms: &Terms,
    claimed: &Provenance,
    events: &ReceiptEvents<'_>,
    session: Option<Json<'_>>,
    outcome: &mut Outcome,
) -> Result<()> {
    let (held, listed) = (events.of_type("turn.created").count(), claimed.turns.len());
    let miscounted = (held != listed)
        .then(|| Finding::new(&PARTIAL, format_args!("the bundle lists {listed} turns, and holds {held}")));
    outcome.judgement.ran(Check::Completeness, miscounted);

    let watch = Watch::new(&terms.policy);
    let (mut trail, seen) = lower(Lowering::new(&watch, watch.keep()), claimed, events, session)?;
    let all: Vec<_> = events.all().collect();
    let gaps = std::mem::take(&mut trail.gaps);
    trail.gaps = gaps
        .into_iter()
        .filter(|gap| all.get(gap.entry as usize).is_none_or(|event| matters(&trail, gap, *event, session.is_some())))
        .collect();
    outcome.judgement.ran(Check::Completeness, checks::completeness::check(&trail));

    // The sandbox check has pinned the only command, and that calls no tool.
    let commands = outcome.judgement.checks().get(&Check::Recompute) == Some(&Verdict::Pass);
    checks::conduct(&trail, &terms.policy, &seen, terms.now, Exempt { commands, tools: &[] }, &mut outcome.judgement);
    outcome.writes = Write::all(&trail, &terms.policy);
    Ok(())
}

fn lower(
    mut lowering: Lowering<'_>,
    claimed: &Provenance,
    events: &ReceiptEvents<'_>,
    session: Option<Json<'_>>,
) -> Result<(Trail, Seen)> {
    lowering.declare(VAULT, &["describe_dataset", PREPARE, VALIDATE, CHART], &[RELEASE])?;
    session.into_iter().try_for_each(|session| lowering.push(0, EntryKind::Session, session))?;
    let named = events.turn_ids();
    let mut turns = named.as_ref().unwrap_or(&claimed.turns).iter();
    let mut previous = None;
    for event in events.all() {
        if event.is("turn.created") {
            let id = turns.next();
            lowering.imply(event.at, EntryKind::Turn, &json!({"id": id, "previous_turn_id": previous}))?;
            previous = id;
        }
        lowering.push(event.at, EntryKind::Event, event.json)?;
    }
    Ok(lowering.finish())
}

/// The format allows any other event anywhere, even a response that answers nothing.
fn matters(trail: &Trail, gap: &Gap, event: ReceiptEvent<'_>, is_live: bool) -> bool {
    let before_any_turn = gap.turn.is_some_and(|turn| trail.turn_name(turn).is_empty());
    match gap.kind {
        GapKind::TurnDisagrees("id") => false,
        // The server's list of turns has given each its id and its end.
        GapKind::TurnOpen if is_live => false,
        GapKind::Illegible if is_live && (event.is("turn.created") || event.is("turn.done")) => false,
        GapKind::TurnOpen | GapKind::BoundaryMissing(_) => !before_any_turn,
        _ => MATERIAL.iter().any(|event_type| event.is(event_type)),
    }
}
