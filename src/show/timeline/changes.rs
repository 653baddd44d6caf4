//! Each write from request to outcome, with the readings and the sandbox result nearest to it.

use foldhash::HashMap;

use super::Timeline;
use super::readings::{ReadingView, StateView};
use super::row::{Row, WriteTag};
use crate::policy::Access;
use crate::trail::{self, Attempt, Spans, StepId};
use crate::verify::Write;

/// One call to a tool that is not known to be read-only, on one branch.
pub struct WriteView<'a> {
    pub write: Write,
    pub turn: usize,
    pub call: &'a Row<'a>,
    pub request: Option<&'a Row<'a>>,
    /// The decision, or else the standing approval.
    pub decision: Option<&'a Row<'a>>,
    pub reply: Option<&'a Row<'a>>,
    pub states: Vec<StateAround<'a>>,
    /// The first result from the sandbox after it, unless another write comes first.
    pub sandbox: Option<&'a Row<'a>>,
    /// The findings that are about it, the gravest first.
    pub findings: Vec<usize>,
}

/// The nearest readings of one state on either side of a write.
pub struct StateAround<'a> {
    pub name: &'a str,
    pub before: Option<&'a ReadingView>,
    pub after: Option<&'a ReadingView>,
    pub trend: Option<Trend>,
}

/// What two readings say, with no judgement: that is for the state check.
#[derive(Clone, Copy)]
pub struct Trend {
    pub is_same: bool,
    /// How many other writes may have run between the two.
    pub other_writes: usize,
}

/// States beside one write. The timeline has the readings of all.
const STATES_BESIDE: usize = 4;

impl Timeline<'_> {
    /// The outside world is not rewound by a branch, so a write's neighbours are those in real time.
    pub fn changes(&self) -> Vec<WriteView<'_>> {
        let (trail, clock) = (self.trail, trail::StepTimes::new(self.trail));
        let attempts = trail.attempts.iter().enumerate();
        let writes = attempts.filter_map(|(index, attempt)| Some((index, attempt, self.row_of(attempt.call).write?)));
        let (mut of_attempt, mut of_row) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for (finding, citation) in self.citations.iter().enumerate() {
            citation.attempts.iter().for_each(|attempt| of_attempt.entry(*attempt).or_default().push(finding));
            citation.rows.iter().for_each(|row| of_row.entry(*row).or_default().push(finding));
        }
        let ran = writes.clone().filter(|(_, attempt, _)| attempt.fate.may_have_run());
        let ran: Spans<()> = ran.map(|(_, attempt, _)| (clock.span(attempt), ())).collect();
        let ran_between = |start, end| ran.started_after(end).saturating_sub(ran.started_after(start));
        let commands = trail.attempts.iter().filter(|attempt| trail[attempt.tool].is_exec());
        let results: Spans<_> = commands.filter_map(|attempt| Some((clock.span(attempt), attempt.response?))).collect();

        let change = |(index, attempt, tag): (usize, &Attempt, WriteTag)| {
            let (span, may_have_run) = (clock.span(attempt), attempt.fate.may_have_run());
            let row = |step: Option<StepId>| step.map(|step| self.row_of(step));
            let states = self.states.iter().take(STATES_BESIDE).filter_map(|StateView { name, readings }| {
                let before = readings.items[..readings.ended_before(span.start)].last();
                let after = readings.items.get(readings.started_after(span.end));
                let trend = before.zip(after).and_then(|((earlier, before), (later, after))| {
                    let other_writes = ran_between(earlier.end, later.start).saturating_sub(may_have_run.into());
                    Some(Trend { is_same: self.agree(before, after)?, other_writes })
                });
                let [before, after] = [before, after].map(|reading| reading.map(|(_, reading)| reading));
                before.or(after).map(|_| StateAround { name, before, after, trend })
            });
            let next_result = results.items.get(results.started_after(span.end));
            let next_result =
                next_result.filter(|(command, _)| may_have_run && ran_between(span.end, command.start) == 0);
            let access = if tag == WriteTag::Declared { Access::Write } else { Access::Undeclared };
            let approvers = attempt.decision.and_then(|decision| self.approvers.get(&decision)).cloned();
            WriteView {
                write: Write { approvers: approvers.unwrap_or_default(), ..Write::of(trail, attempt, access) },
                findings: of_attempt.remove(&index).unwrap_or_default(),
                turn: self.turns[attempt.turn.index()].number,
                call: self.row_of(attempt.call),
                request: row(attempt.request),
                decision: row(attempt.decision.or(attempt.standing.map(|(grant, _)| grant))),
                reply: row(attempt.response),
                states: states.collect(),
                sandbox: row(next_result.map(|(_, response)| *response)),
            }
        };
        let hidden = self.hidden_rows.iter().filter(|(row, _)| self.rows[*row].write.is_some());
        let hidden = hidden.map(|(row, call)| WriteView {
            write: Write::hidden(Some(trail), call),
            turn: self.rows[*row].turn.map_or(0, |turn| self.turns[turn.index()].number),
            call: &self.rows[*row],
            request: None,
            decision: None,
            reply: None,
            states: Vec::new(),
            sandbox: None,
            findings: of_row.remove(row).unwrap_or_default(),
        });
        let mut changes: Vec<_> = writes.map(change).chain(hidden).collect();
        changes.sort_by_key(|change| change.call.entry);
        changes
    }

    /// `None` if either is withheld, or they were asked for in different ways and so may be of different things.
    fn agree(&self, one: &ReadingView, other: &ReadingView) -> Option<bool> {
        let question =
            |reading: &ReadingView| reading.call.map(|call| self.row_of(call)).map(|row| (row.tool, &row.text));
        (question(one) == question(other)).then_some(one.value.as_ref()? == other.value.as_ref()?)
    }
}
