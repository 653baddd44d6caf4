//! An intact bundle as rows in the order of its entries. Every view is drawn from these.

mod asides;
mod changes;
mod citations;
mod content;
mod hidden;
mod readings;
mod records;
mod row;
mod steps;
mod turns;
mod usage;
mod witness;

use std::collections::VecDeque;
use std::ops::Range;

pub use asides::Asides;
pub use changes::{Trend, WriteView};
use citations::Citation;
use foldhash::{HashMap, HashSet};
pub use row::{Row, RowKind, WriteTag};
pub use turns::{Descent, TurnView};
pub use usage::Usage;

use crate::bundle::{Content, EntryKind};
use crate::finding::Finding;
use crate::json::Doc;
use crate::phrases::shortened;
use crate::policy::Policy;
use crate::show::words;
use crate::trail::{HiddenCall, MAIN_THREAD, StepId, Trail};
use crate::verify::Write;

pub struct Timeline<'t> {
    pub trail: &'t Trail,
    pub rows: Vec<Row<'t>>,
    /// One for each of the trail's turns.
    pub turns: Vec<TurnView<'t>>,
    states: Vec<readings::StateView>,
    /// What each subagent is called, by its thread.
    subagents: HashMap<&'t str, String>,
    /// The place in `rows` of each of the trail's steps.
    step_rows: Vec<usize>,
    /// The place in `rows` of each call that only a witness saw, in order.
    hidden_rows: Vec<(usize, &'t HiddenCall)>,
    /// Who signed each decision.
    approvers: HashMap<StepId, Vec<String>>,
    /// One for each finding.
    pub citations: Vec<Citation>,
}

impl<'t> Timeline<'t> {
    /// `findings` are in order of gravity.
    pub(super) fn new(
        trail: &'t Trail,
        asides: &'t Asides,
        policy: &Policy,
        writes: &[Write],
        findings: &[&Finding],
    ) -> Self {
        let unkept =
            asides.unkept.iter().map(|(entry, kind)| Row::new(*entry, RowKind::Routine, "Recorded").noting(kind));
        let mut others = turns::headings(trail, asides);
        others.extend(unkept.chain(trail.records.iter().flat_map(|record| records::rows(trail, record, asides))));
        others.extend(asides.witnessed.rows());
        others.sort_by_key(|row| row.entry);

        let narrator = steps::StepRows::new(trail, asides, writes);
        let mut rows = Vec::with_capacity(others.len() + trail.steps.len());
        let mut step_rows = Vec::with_capacity(trail.steps.len());
        let (mut others, mut hidden) = (others.into_iter().peekable(), hidden::rows(trail));
        let mut hidden_rows = Vec::new();
        for (index, step) in trail.steps.iter().enumerate() {
            rows.extend(std::iter::from_fn(|| others.next_if(|row| row.entry <= step.entry)));
            step_rows.push(rows.len());
            rows.push(narrator.row(StepId::at(index)));
            for (call, row) in hidden.remove(&StepId::at(index)).into_iter().flatten() {
                hidden_rows.push((rows.len(), call));
                rows.push(row);
            }
        }
        rows.extend(others);
        let states = readings::find(trail, policy, &mut rows);
        let approvers = approvers(trail, writes);
        for (decision, names) in &approvers {
            let row = &mut rows[step_rows[decision.index()]];
            let parts = [row.note.take().map(String::from), words::signed_by(names)];
            row.note = Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", ").into());
        }
        let mut timeline = Self {
            trail,
            turns: turns::views(trail, asides),
            subagents: name_subagents(&rows, asides),
            rows,
            states,
            step_rows,
            hidden_rows,
            approvers,
            citations: Vec::new(),
        };
        timeline.cite(findings);
        for rows in timeline.rows.chunk_by_mut(|one, next| one.entry == next.entry) {
            rows.iter_mut().filter(|row| row.is_notable()).enumerate().for_each(|(nth, row)| row.nth = nth);
        }
        timeline
    }

    pub fn row_of(&self, step: StepId) -> &Row<'t> {
        &self.rows[self.step_rows[step.index()]]
    }

    /// Empty only for an event that repeats an earlier one.
    pub fn rows_of(&self, entry: u32) -> &[Row<'t>] {
        &self.rows[self.places_of(entry)]
    }

    fn places_of(&self, entry: u32) -> Range<usize> {
        let place = |entry| self.rows.partition_point(|row| row.entry < entry);
        place(entry)..place(entry.saturating_add(1))
    }

    /// The name of the subagent whose row this is.
    pub fn subagent(&self, row: &Row<'_>) -> Option<&str> {
        self.subagents.get(row.thread).map(String::as_str)
    }

    /// The turn that this row is the heading of.
    pub fn headed(&self, row: &Row<'_>) -> Option<&TurnView<'t>> {
        row.turn.filter(|_| row.kind == RowKind::Turn).map(|turn| &self.turns[turn.index()])
    }

    /// Over every turn of every branch.
    pub fn usage(&self) -> Usage {
        self.turns.iter().map(|turn| turn.usage).reduce(Usage::plus).unwrap_or_default()
    }

    pub fn title(&self) -> Content<String> {
        const LONGEST_TITLE: usize = 120;
        self.session_field("/title").and_then(|title| Some(shortened(&title, LONGEST_TITLE).into_owned()))
    }

    /// A field of the session object, as it was last seen.
    pub fn session_field(&self, pointer: &str) -> Content<String> {
        let session = self.trail.records.iter().rfind(|record| record.kind == EntryKind::Session);
        let read = session.and_then(|record| Some((record, Doc::parse(&record.value.json).ok()?)));
        read.map_or(Content::Absent, |(record, doc)| records::field(record, doc.root(), pointer))
    }
}

/// Each subagent gets its own name, or a number where that is withheld or taken.
fn name_subagents<'t>(rows: &[Row<'t>], asides: &Asides) -> HashMap<&'t str, String> {
    const LONGEST_NAME: usize = 40;
    let (mut names, mut taken) = (HashMap::default(), HashSet::default());
    for row in rows.iter().filter(|row| !["", MAIN_THREAD].contains(&row.thread)) {
        let number = names.len() + 1;
        names.entry(row.thread).or_insert_with(|| {
            let title = asides.subagents.get(row.thread).map(|title| shortened(title, LONGEST_NAME));
            match title {
                Some(title) if taken.insert(title.clone()) => title.into_owned(),
                Some(title) => format!("{title} #{number}"),
                None => format!("#{number}"),
            }
        });
    }
    names
}

/// The verdict's writes name their approvers, and are in the order of the attempts that they stand for.
fn approvers(trail: &Trail, writes: &[Write]) -> HashMap<StepId, Vec<String>> {
    if writes.iter().all(|write| write.approvers.is_empty()) {
        return HashMap::default();
    }
    let mut alike = HashMap::<_, VecDeque<_>>::default();
    for write in writes {
        alike.entry((write.tool.clone(), write.entry, write.approval_entry)).or_default().push_back(write);
    }
    let signed = trail.attempts.iter().filter_map(|attempt| {
        let decision = attempt.decision?;
        let key = (trail[attempt.tool].to_string(), trail[attempt.call].entry, Some(trail[decision].entry));
        Some((decision, alike.get_mut(&key)?.pop_front()?.approvers.clone()))
    });
    signed.filter(|(_, names)| !names.is_empty()).collect()
}
