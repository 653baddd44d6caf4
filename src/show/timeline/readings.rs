//! Readings of outside state: those that the policy finds, and any others that the recorder took.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::row::{Row, RowKind};
use crate::bundle::Content;
use crate::checks::{self, Unread};
use crate::policy::Policy;
use crate::trail::{self, Span, Spans, StepId, Trail};

pub struct StateView {
    pub name: String,
    pub readings: Spans<ReadingView>,
}

pub struct ReadingView {
    pub entry: u32,
    /// `None` if it was withheld.
    pub value: Option<String>,
    /// The call that took it, unless the recorder did.
    pub(super) call: Option<StepId>,
}

/// Finds each state's readings, and marks their rows.
pub(super) fn find(trail: &Trail, policy: &Policy, rows: &mut [Row<'_>]) -> Vec<StateView> {
    let named = checks::states(trail, policy);
    if named.is_empty() && !rows.iter().any(|row| row.kind == RowKind::Reading) {
        return Vec::new();
    }
    let clock = trail::StepTimes::new(trail);
    let mut unnamed: HashMap<_, _> = clock.probes.iter().map(|(probe, span)| (probe.entry, *span)).collect();
    let replies = trail
        .attempts
        .iter()
        .filter_map(|attempt| Some((trail[attempt.response?].entry, (clock.span(attempt), Some(attempt.call)))));
    let taken: HashMap<_, (Span, _)> =
        replies.chain(unnamed.iter().map(|(entry, span)| (*entry, (*span, None)))).collect();

    let mut states = Vec::new();
    for state in named {
        let readings = state.readings.into_iter().filter_map(|checks::Reading { entry, value, .. }| {
            unnamed.remove(&entry);
            let place = rows.partition_point(|row| row.entry < entry);
            if let Some(row) = rows.get_mut(place).filter(|row| row.kind == RowKind::Reply && row.write.is_none()) {
                mark(row, &state.name, &value);
            }
            let (span, call) = *taken.get(&entry)?;
            matches!(value, Ok(_) | Err(Unread::Withheld))
                .then(|| (span, ReadingView { entry, value: value.ok(), call }))
        });
        states.push(StateView { readings: readings.collect(), name: state.name });
    }

    let mut probed = BTreeMap::<&str, Vec<_>>::new();
    for row in rows.iter().filter(|row| row.text != Content::Absent) {
        if let Some(&span) = unnamed.get(&row.entry) {
            let reading = ReadingView {
                entry: row.entry,
                value: row.text.clone().present().map(|text| text.load().into()),
                call: None,
            };
            probed.entry(row.note.as_deref().unwrap_or_default()).or_default().push((span, reading));
        }
    }
    states.extend(
        probed
            .into_iter()
            .map(|(name, readings)| StateView { name: name.to_owned(), readings: Spans::from_iter(readings) }),
    );
    states
}

fn mark(row: &mut Row<'_>, state: &str, value: &Result<String, Unread>) {
    (row.kind, row.label) = (RowKind::Reading, "State reading".into());
    row.note = match value {
        Err(Unread::Raced | Unread::Supplied | Unread::Missing) => {
            value.as_ref().err().map(|why| format!("does not count: it {why}").into())
        }
        _ if row.tool.is_some_and(|tool| tool.to_string() == state) => None,
        _ => Some(format!("state: {state}").into()),
    };
}
