//! The rows that each finding rests on. One entry can hold prose and several calls, and a finding means only some.

use foldhash::HashMap;

use super::Timeline;
use crate::finding::Finding;
use crate::policy::Access;
use crate::report::writes::meant_by;
use crate::verify::Write;

/// What one finding points at.
#[derive(Default)]
pub struct Citation {
    /// By their places among the timeline's rows, in order.
    pub rows: Vec<usize>,
    /// The calls that it is about, by their places among the trail's attempts.
    pub(super) attempts: Vec<usize>,
}

/// Every attempt, found by the entries that a finding may name.
struct Calls<'w> {
    all: Vec<&'w Write>,
    by_call: HashMap<(&'w str, u32), Vec<usize>>,
    by_reply: HashMap<u32, Vec<usize>>,
}

impl<'w> Calls<'w> {
    fn new(all: &'w [Write]) -> Self {
        let mut calls = Self { all: all.iter().collect(), by_call: HashMap::default(), by_reply: HashMap::default() };
        for (index, call) in all.iter().enumerate() {
            calls.by_call.entry((&call.tool, call.entry)).or_default().push(index);
            if let Some(reply) = call.reply_entry {
                calls.by_reply.entry(reply).or_default().push(index);
            }
        }
        calls
    }

    /// Those whose reply the finding names, or else those that it means in the messages that it names.
    fn meant_by(&self, finding: &Finding) -> Vec<usize> {
        let replied = finding.entries.iter().filter_map(|entry| self.by_reply.get(entry)).flatten().copied();
        let Some(tool) = finding.tool.as_deref() else { return replied.collect() };
        let replied: Vec<_> = replied.filter(|index| self.all[*index].tool == tool).collect();
        if !replied.is_empty() {
            return replied;
        }
        let called = finding.entries.iter().filter_map(|entry| self.by_call.get(&(tool, *entry))).flatten();
        meant_by(finding, &self.all, called.copied().collect())
    }
}

impl Timeline<'_> {
    /// Finds what each finding points at, and marks each such row with the first, which is the gravest.
    pub(super) fn cite(&mut self, findings: &[&Finding]) {
        if findings.is_empty() {
            return;
        }
        let trail = self.trail;
        let all: Vec<_> = trail.attempts.iter().map(|attempt| Write::of(trail, attempt, Access::Write)).collect();
        let calls = Calls::new(&all);
        self.citations = findings.iter().map(|finding| self.citation(finding, calls.meant_by(finding))).collect();
        for (index, citation) in self.citations.iter().enumerate() {
            for row in &citation.rows {
                self.rows[*row].finding.get_or_insert(index);
            }
        }
    }

    fn citation(&self, finding: &Finding, attempts: Vec<usize>) -> Citation {
        let steps = attempts.iter().map(|index| &self.trail.attempts[*index]).flat_map(|attempt| {
            [Some(attempt.call), attempt.request, attempt.decision, attempt.response].into_iter().flatten()
        });
        let is_named = |row: &usize| finding.entries.binary_search(&self.rows[*row].entry).is_ok();
        let mut rows: Vec<_> = steps.map(|step| self.step_rows[step.index()]).filter(is_named).collect();
        let settled: foldhash::HashSet<_> = rows.iter().map(|row| self.rows[*row].entry).collect();
        for &entry in &finding.entries {
            let is_of_tool = |row: &usize| {
                self.rows[*row].tool.zip(finding.tool.as_ref()).is_some_and(|(own, tool)| own.to_string() == *tool)
            };
            let places = self.places_of(entry);
            if settled.contains(&entry) {
                // What only a witness saw has no attempt, and stands under the call that led to it.
                let hidden = self.hidden_rows.partition_point(|(row, _)| *row < places.start);
                let hidden = self.hidden_rows[hidden..].iter().map(|(row, _)| *row).take_while(|row| *row < places.end);
                rows.extend(hidden.filter(is_of_tool));
                continue;
            }
            let before = rows.len();
            rows.extend(places.clone().filter(is_of_tool));
            if rows.len() == before {
                let call = places.clone().find(|row| self.rows[*row].tool.is_some());
                let notable = || places.clone().find(|row| self.rows[*row].is_notable());
                rows.extend(call.or_else(notable).or(places.clone().next()));
            }
        }
        rows.sort_unstable();
        rows.dedup();
        Citation { rows, attempts }
    }
}
