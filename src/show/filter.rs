//! Choosing which rows of a timeline to show.

use std::collections::BTreeSet;

use super::timeline::{Row, RowKind, Timeline, TurnView};
use crate::error::{Error, Result};
use crate::policy::ToolPattern;
use crate::report::Selection;
use crate::trail::MAIN_THREAD;
use crate::trail::{Time, ToolName};

// A row is shown if it meets one value of each option that is given.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Show only these, separated by commas
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    only: Vec<Only>,
    /// Show only what concerns this tool: server/tool, a glob such as 'inventory/*', or a bare name
    #[arg(long, value_name = "TOOL", value_parser = |text: &str| ToolPattern::try_from(text.to_owned()))]
    tool: Vec<ToolPattern>,
    /// Show only this turn, by its number or its id
    #[arg(long, value_name = "TURN", value_delimiter = ',')]
    turn: Vec<String>,
    /// Show only this turn and the turns that led to it
    #[arg(long, value_name = "TURN", conflicts_with = "turn")]
    branch: Option<String>,
    /// Show only this subagent, by its name or its thread's id; main is the agent itself
    #[arg(long, value_name = "THREAD")]
    thread: Vec<String>,
}

/// A sort of row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Only {
    /// What the user and the agent said
    Messages,
    /// Every tool call, with its decision and its result
    Calls,
    /// The same, for tools that are not known to be read-only
    Writes,
    /// Requests for approval, and what was decided
    Decisions,
    /// Readings of state
    Readings,
    /// Sandbox commands and their results
    Sandbox,
    /// Whatever a finding rests on
    Findings,
}

impl Only {
    fn admits(self, row: &Row<'_>) -> bool {
        match self {
            Self::Messages => matches!(row.kind, RowKind::User | RowKind::Agent),
            Self::Calls => row.tool.is_some(),
            Self::Writes => row.write.is_some(),
            Self::Decisions => row.is_decision(),
            Self::Readings => row.kind == RowKind::Reading,
            Self::Sandbox => row.is_sandbox(),
            Self::Findings => row.finding.is_some(),
        }
    }
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.only.is_empty() && self.tool.is_empty() && self.thread.is_empty() && !self.names_turns()
    }

    fn names_turns(&self) -> bool {
        !self.turn.is_empty() || self.branch.is_some()
    }

    /// The rows that it lets through. Naming a turn or a thread that is not there is an error.
    pub fn select<'a, 't>(&self, timeline: &'a Timeline<'t>, selection: &Selection) -> Result<Vec<&'a Row<'t>>> {
        let turns = self.turns(timeline)?;
        let is_on = |row: &Row<'_>, thread: &String| {
            let of_main = thread == MAIN_THREAD && row.kind == RowKind::User;
            of_main || row.thread == thread || timeline.subagent(row) == Some(thread)
        };
        if let Some(absent) = self.thread.iter().find(|thread| !timeline.rows.iter().any(|row| is_on(row, thread))) {
            let known: BTreeSet<_> = timeline.rows.iter().filter_map(|row| timeline.subagent(row)).collect();
            let known: Vec<_> = [MAIN_THREAD].into_iter().chain(known).take(20).collect();
            return Err(Error::new(format_args!("the session has no thread {absent}"))
                .hint(format_args!("try {}", known.join(", "))));
        }
        let names = |pattern: &ToolPattern, tool: &ToolName| pattern.matches(tool) || pattern.as_str() == &*tool.name;
        let admits = |row: &&Row<'_>| {
            (!self.names_turns() || row.turn.is_some_and(|turn| turns[turn.index()]))
                && selection.may_cover(row.time.map(Time::timestamp))
                && any_or_none(&self.only, |only| only.admits(row))
                && any_or_none(&self.tool, |pattern| row.tool.is_some_and(|tool| names(pattern, tool)))
                && any_or_none(&self.thread, |thread| is_on(row, thread))
        };
        Ok(timeline.rows.iter().filter(admits).collect())
    }

    /// For each turn, whether it is named.
    fn turns(&self, timeline: &Timeline<'_>) -> Result<Vec<bool>> {
        let find = |name: &String| {
            let is_named = |turn: &TurnView<'_>| name.parse() == Ok(turn.number) || turn.id.eq_ignore_ascii_case(name);
            timeline.turns.iter().position(is_named).ok_or_else(|| {
                Error::new(format_args!("the session has no turn {name}"))
                    .hint(format_args!("turns are numbered from 1, and it has {}", timeline.turns.len()))
            })
        };
        let mut named = vec![false; timeline.turns.len()];
        for name in &self.turn {
            named[find(name)?] = true;
        }
        let mut next = self.branch.as_ref().map(find).transpose()?;
        // Parents can form a loop, so stop at a turn that was already reached.
        while let Some(index) = next.filter(|&index| !named[index]) {
            named[index] = true;
            next = timeline.trail.turns[index].parent.map(|parent| parent.index());
        }
        Ok(named)
    }
}

fn any_or_none<T>(values: &[T], accepts: impl Fn(&T) -> bool) -> bool {
    values.is_empty() || values.iter().any(accepts)
}
