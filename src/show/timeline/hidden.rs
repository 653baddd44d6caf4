//! Rows for the calls that only a witness saw.

use foldhash::HashMap;

use super::row::{Row, RowKind, WriteTag};
use crate::bundle::Content;
use crate::trail::{Cause, HiddenCall, StepId, Time, Trail};

/// By the step that they go under.
pub(super) fn rows(trail: &Trail) -> HashMap<StepId, Vec<(&HiddenCall, Row<'_>)>> {
    let mut rows = HashMap::<_, Vec<_>>::default();
    for call in &trail.sightings.hidden {
        let step = trail.step_over(call);
        step.into_iter().for_each(|step| rows.entry(step).or_default().push((call, row(trail, step, call))));
    }
    rows
}

fn row<'t>(trail: &'t Trail, under: StepId, call: &'t HiddenCall) -> Row<'t> {
    let step = &trail[under];
    let label = match call.cause {
        Cause::Command(_) => "Called from the sandbox",
        Cause::Repeat(_) => "Also sent",
        Cause::Unknown => "Called with no event",
    };
    let seen = if call.fate.may_have_run() { "only the witness saw this" } else { "the witness did not forward this" };
    let row = Row {
        turn: Some(step.turn),
        time: call.time.and_then(Time::of),
        thread: trail.name(step.thread),
        tool: Some(&call.tool),
        hidden: Some(call),
        write: call.writes.map_or(Some(WriteTag::Undeclared), |writes| writes.then_some(WriteTag::Declared)),
        ..Row::new(step.entry, RowKind::Call, label)
    };
    row.noting(format!("{seen}: {}", call.place))
        .saying(call.arguments.as_deref().map_or(Content::Withheld, Content::Present))
}
