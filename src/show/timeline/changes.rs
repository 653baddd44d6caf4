//! Each write from request to outcome, with the readings and the sandbox result nearest to it.

use super::Timeline;
use super::readings::Reading;
use super::row::{Kind, Row, WriteTag};
use crate::policy::Access;
use crate::trail::{Attempt, StepId};
use crate::verify::Write;

/// One call to a tool that is not known to be read-only, on one branch.
pub struct Change<'a> {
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
}

/// The nearest readings of one state on either side of a write.
pub struct StateAround<'a> {
    pub name: &'a str,
    pub before: Option<&'a Reading>,
    pub after: Option<&'a Reading>,
    /// How many other writes may have run between the two.
    pub other_writes: usize,
}

/// States beside one write. The timeline has the readings of all.
const STATES_BESIDE: usize = 4;

impl Change<'_> {
    /// The gravest finding that rests on how it ended.
    pub fn finding(&self) -> Option<usize> {
        self.reply.unwrap_or(self.call).finding
    }
}

impl Timeline<'_> {
    pub fn changes(&self) -> Vec<Change<'_>> {
        let trail = self.trail;
        let writes = trail.attempts.iter().filter_map(|attempt| Some((attempt, self.row_of(attempt.call).write?)));
        // The outside world is not rewound by a branch, so neighbours are found in the order of entries.
        let place = |attempt: &Attempt| trail[attempt.response.unwrap_or(attempt.released)].entry;
        let mut ran: Vec<_> = writes
            .clone()
            .filter(|(attempt, _)| attempt.fate.may_have_run())
            .map(|(attempt, _)| place(attempt))
            .collect();
        ran.sort_unstable();
        let ran_before = |entry: u32| ran.partition_point(|&write| write < entry);
        let sandbox: Vec<_> = self.rows.iter().filter(|row| row.is_sandbox() && row.kind == Kind::Reply).collect();

        let change = |(attempt, tag): (&Attempt, WriteTag)| {
            let (place, row) = (place(attempt), |step: Option<StepId>| step.map(|step| self.row_of(step)));
            let states = self.states.iter().take(STATES_BESIDE).map(|state| {
                let (earlier, later) =
                    state.readings.split_at(state.readings.partition_point(|read| read.entry < place));
                let (before, after) = (earlier.last(), later.first());
                let between =
                    before.zip(after).map_or(0, |(before, after)| ran_before(after.entry) - ran_before(before.entry));
                let other_writes = between.saturating_sub(attempt.fate.may_have_run().into());
                StateAround { name: &state.name, before, after, other_writes }
            });
            let next_result = sandbox.get(sandbox.partition_point(|row| row.entry < place)).copied();
            let follows =
                |row: &&Row<'_>| attempt.fate.may_have_run() && ran_before(row.entry) == ran_before(place + 1);
            Change {
                write: Write::of(
                    trail,
                    attempt,
                    if tag == WriteTag::Declared { Access::Write } else { Access::Undeclared },
                ),
                turn: self.turns[attempt.turn.index()].number,
                call: self.row_of(attempt.call),
                request: row(attempt.request),
                decision: row(attempt.decision.or(attempt.standing.map(|(grant, _)| grant))),
                reply: row(attempt.response),
                states: states.filter(|state| state.before.or(state.after).is_some()).collect(),
                sandbox: next_result.filter(follows),
            }
        };
        writes.map(change).collect()
    }
}
