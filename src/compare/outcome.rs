//! The outcome: after the same writes, both runs show the same state.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use foldhash::HashSet;

use super::fields::{Field, FieldComparer, describe};
use super::pairing::{self, Pair};
use super::run::{Run, RunReading, StateSource};
use super::{ComparedRow, ComparedSection, LISTED, SIDES};
use crate::finding::{Check, Finding, Verdict};
use crate::phrases::{counted, shortened};
use crate::policy::compare::{ComparedValue, Facet};

crate::finding::codes! {
    STATE_DIFFERS = "state-differs", Outcome, Fail,
        "After the same calls, the two runs show different state.",
        "Hold the release. If the value is generated anew each time, declare it under generated, or add { probe, at } to ignore, in the policy's [compare] table.";
    START_DIFFERS = "start-state-differs", Outcome, Fail,
        "The two runs showed different state before their first write.",
        "Give both servers the same starting state, and replay again.";
    UNOBSERVED = "outcome-unobserved", Outcome, Unproven,
        "No state was read after the last write in both runs, so equal replies may hide different effects.",
        "Replay against both servers with the same --probe, or name a tool that reads the state in a [[state]] rule.";
    UNMOVED = "state-never-changed", Outcome, Unproven,
        "Writes succeeded, but no reading shows a change, so the readings may not cover what was written.",
        "Point the probe at the state that the calls change, and put that state back before each replay.";
    NOT_COMPARABLE = "state-not-comparable", Outcome, Unproven,
        "A reading is withheld or unreadable, only one replay has it, or it is too long to ignore any part of.",
        "Replay against both servers with the same probes, and compare the replays unredacted. Have the probe itself leave out generated values from a long state.";
}

/// How far both runs had come when a reading was taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Point {
    /// After this many writes, which were the same in both.
    After(usize),
    /// After the last write, where the writes were not all the same.
    End,
}

/// The writes of both runs, lined up.
struct AlignedWrites<'r> {
    runs: [&'r Run; 2],
    /// The places of each run's writes among its calls.
    writes: [Vec<usize>; 2],
    /// How many writes, from the first on, are the same in both.
    shared: usize,
}

impl<'r> AlignedWrites<'r> {
    fn new(runs: [&'r Run; 2], pairs: &[Pair]) -> Self {
        let pairs: Vec<_> = pairs.iter().filter(|pair| pairing::is_write(runs, **pair)).collect();
        let mut writes = [0, 1].map(|side| pairs.iter().filter_map(|pair| pair[side]).collect::<Vec<_>>());
        writes[1].sort_unstable();
        let in_step = |(index, pair): &(usize, &&Pair)| {
            (0..2).all(|side| pair[side].is_some() && pair[side] == writes[side].get(*index).copied())
        };
        Self { runs, shared: pairs.iter().enumerate().take_while(in_step).count(), writes }
    }

    fn is_in_step(&self) -> bool {
        self.writes.iter().all(|writes| writes.len() == self.shared)
    }

    fn last_point(&self) -> Point {
        if self.is_in_step() { Point::After(self.shared) } else { Point::End }
    }

    fn points(&self, side: usize, reading: &RunReading) -> impl Iterator<Item = Point> + use<> {
        let done = self.writes[side].partition_point(|&index| index < reading.after);
        // Runs that did not do the same work have no common end, and only a first write shows a common start.
        let same_work = (0..2).all(|side| !pairing::may_lack(self.runs, side));
        let meets = done <= self.shared && (same_work || self.shared > 0 || self.is_in_step());
        let ends = same_work && !self.is_in_step() && done == self.writes[side].len();
        [meets.then_some(Point::After(done)), ends.then_some(Point::End)].into_iter().flatten()
    }

    /// The readings to compare: at each point that both runs have, the first of each, and the last.
    fn meetings<'a>(&self, readings: [&'a [RunReading]; 2]) -> Vec<(Point, [&'a RunReading; 2])> {
        let [first, second] = [0, 1].map(|side| {
            let mut ends = BTreeMap::<_, [&RunReading; 2]>::new();
            for reading in readings[side] {
                self.points(side, reading).for_each(|point| ends.entry(point).or_insert([reading; 2])[1] = reading);
            }
            ends
        });
        let both = first.iter().filter_map(|(point, ours)| Some((*point, ours, second.get(point)?)));
        let mut meetings: Vec<_> =
            both.flat_map(|(point, ours, theirs)| [0, 1].map(|end| (point, [ours[end], theirs[end]]))).collect();
        meetings.dedup_by_key(|(point, readings)| (*point, readings.map(|reading| reading.entry)));
        meetings
    }

    /// When a reading was taken, in words.
    fn moment(&self, reading: &RunReading) -> String {
        match reading.after.checked_sub(1).and_then(|index| self.runs[1].calls.get(index)) {
            Some(call) => format!("after call {}, {}", reading.after, call.tool),
            None => "at the start".to_owned(),
        }
    }

    fn any_write_succeeded(&self) -> bool {
        (0..2).any(|side| self.writes[side].iter().any(|&index| !self.runs[side].calls[index].failed))
    }
}

pub(super) fn compare(runs: [&Run; 2], pairs: &[Pair], differ: &FieldComparer<'_>) -> ComparedSection {
    let (mut section, course) = (ComparedSection::new(Check::Outcome), AlignedWrites::new(runs, pairs));
    let (mut observed, mut moved) = (false, false);
    for source in runs.iter().flat_map(|run| run.states.keys()).collect::<BTreeSet<_>>() {
        let readings = runs.map(|run| run.states.get(source).map_or(&[][..], Vec::as_slice));
        if let Some(side) = readings.iter().position(|readings| readings.is_empty()) {
            let what = format!("the {} has no reading of {source}", SIDES[side]);
            if runs.iter().all(|run| run.is_replay) {
                section.findings.push(Finding::new(&NOT_COMPARABLE, what));
            } else {
                section.notes.push(format!("One state was not compared: {what}."));
            }
            continue;
        }
        let meetings = course.meetings(readings);
        follow(&mut section, &course, source, &meetings, differ);
        if meetings.last().is_some_and(|(point, _)| *point == course.last_point()) {
            observed = true;
            moved = moved
                || readings
                    .iter()
                    .flat_map(|readings| readings.windows(2))
                    .any(|two| source.shows_change([&two[0], &two[1]], differ));
        }
    }
    if !observed {
        section
            .findings
            .push(Finding::new(&UNOBSERVED, "the runs have no reading in common that shows how they ended"));
    } else if !moved && section.findings.is_empty() && course.any_write_succeeded() {
        let writes = counted(course.writes[1].len(), "write");
        section
            .findings
            .push(Finding::new(&UNMOVED, format_args!("no reading in either run shows a change across {writes}")));
    }
    if !section.rows.is_empty() {
        let agreeing = section.rows.iter().filter(|row| row.verdict == Verdict::Pass).count();
        section.notes.push(format!("Readings that agree: {agreeing} of {}.", section.rows.len()));
    }
    section
}

/// Goes through one state's readings. A difference stays until something undoes it, so each is told where it arose.
fn follow(
    section: &mut ComparedSection,
    course: &AlignedWrites<'_>,
    source: &StateSource,
    meetings: &[(Point, [&RunReading; 2])],
    differ: &FieldComparer<'_>,
) {
    let (mut standing, mut told_unknown) = (HashSet::default(), false);
    for (index, (point, readings)) in meetings.iter().enumerate() {
        let title = format!("{source} {}", course.moment(readings[1]));
        let finding = |code, what: &str| Finding::new(code, format_args!("{title}: {what}")).at([readings[1].entry]);
        let (verdict, fields) = match source.fields(*readings, differ) {
            Ok(fields) => {
                let places = fields.iter().map(|field| field.place.clone()).collect();
                let verdict = if fields.is_empty() { Verdict::Pass } else { Verdict::Fail };
                let mut arisen: Vec<_> = fields.into_iter().filter(|field| !standing.contains(&field.place)).collect();
                if !arisen.is_empty() {
                    let code = if index == 0 && *point == Point::After(0) { &START_DIFFERS } else { &STATE_DIFFERS };
                    section.findings.push(finding(code, &describe(&arisen)));
                }
                standing = places;
                arisen.truncate(LISTED);
                arisen.shrink_to_fit();
                (verdict, arisen)
            }
            Err(why) => {
                if !std::mem::replace(&mut told_unknown, true) {
                    section.findings.push(finding(&NOT_COMPARABLE, why));
                }
                (Verdict::Unproven, Vec::new())
            }
        };
        let since = meetings[..index].last().map_or(0, |(_, earlier)| earlier[1].after)..readings[1].after;
        section.rows.push(ComparedRow {
            title,
            verdict,
            sides: readings.map(RunReading::shown),
            fields,
            more_fields: 0,
            since,
        });
    }
}

impl StateSource {
    /// Whose ignore rules apply, and where in that the state lies.
    fn subject(&self) -> (ComparedValue<'_>, &str) {
        match self {
            Self::Probe(name) => (ComparedValue::Probe(name), ""),
            Self::Tool { tool, at, .. } => (ComparedValue::Tool(Facet::Result, tool), at),
        }
    }

    /// Where two readings differ, or why that cannot be told.
    fn fields(&self, readings: [&RunReading; 2], differ: &FieldComparer<'_>) -> Result<Vec<Field>, &'static str> {
        let (subject, place) = self.subject();
        match (readings.map(|reading| reading.content.as_deref()), readings.map(|reading| reading.digest.as_ref())) {
            (contents @ [Some(_), Some(_)], _) => Ok(differ.fields(subject, place, contents)),
            (_, [Some(first), Some(second)]) if first == second => Ok(Vec::new()),
            (_, [Some(_), Some(_)]) if differ.has_rules_for(subject) => {
                Err("the digests differ, and the state was not kept to show whether the policy ignores the difference")
            }
            (_, digests @ [Some(_), Some(_)]) => {
                Ok(vec![Field { place: "its sha256".to_owned(), sides: digests.map(Option::<&String>::cloned) }])
            }
            _ => Err("a reading is withheld or unreadable"),
        }
    }

    fn shows_change(&self, readings: [&RunReading; 2], differ: &FieldComparer<'_>) -> bool {
        self.fields(readings, &differ.within_one_run()).is_ok_and(|fields| !fields.is_empty())
    }
}

impl fmt::Display for StateSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Probe(name) => write!(out, "probe {name}"),
            Self::Tool { tool, .. } => write!(out, "the state from {tool}"),
        }
    }
}

impl RunReading {
    fn shown(&self) -> Option<String> {
        let digest = self.digest.as_ref().map(|digest| format!("sha256 {digest}"));
        digest.or_else(|| Some(shortened(self.content.as_ref()?, 400).into_owned()))
    }
}
