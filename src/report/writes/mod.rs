//! Every write in verified evidence, as a population for an auditor: listed, counted and sampled.

mod csv;
mod json;
mod row;
mod text;

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
pub(crate) use row::{Facts, WriteRow, meant_by};
use serde::Serialize;

use super::Report;
use crate::acceptance::Status;
use crate::json::Digest;
use crate::policy::ToolPattern;
use crate::trail::ToolName;
use crate::verify::{Approval, WriteFate};

/// A way to write the list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum WritesFormat {
    /// For people, with totals
    #[default]
    Text,
    /// For a spreadsheet; the totals and the verdict go to standard error
    Csv,
    /// One document, described by schemas/writes.schema.json
    Json,
}

/// How some of the writes were drawn. The same seed draws the same ones from the same population.
#[derive(Debug, Clone, Serialize)]
pub struct Sample {
    pub size: usize,
    pub seed: String,
}

pub struct Writes<'r> {
    report: &'r Report,
    tools: &'r [ToolPattern],
    /// The population, by time.
    rows: Vec<WriteRow<'r>>,
    /// With the places in `rows` that it drew, in order.
    sample: Option<(Sample, Vec<usize>)>,
}

impl<'r> Writes<'r> {
    /// The writes that lie within the report's filter and, unless `tools` is empty, go to one of those.
    pub fn of(report: &'r Report, tools: &'r [ToolPattern]) -> Self {
        let mut chosen = HashMap::default();
        let mut is_chosen = |name: &'r str| {
            *chosen.entry(name).or_insert_with(|| {
                let tool = match name.split_once('/') {
                    Some((server, name)) => ToolName::on(server, name),
                    None => ToolName { server: None, name: name.into() },
                };
                tools.is_empty()
                    || tools.iter().any(|pattern| pattern.matches(&tool) || pattern.as_str() == &*tool.name)
            })
        };
        let in_time =
            |row: &WriteRow<'_>| report.filter.as_ref().is_none_or(|filter| filter.selection.may_cover(row.write.time));
        let mut rows = WriteRow::population(&report.results);
        rows.retain(|row| in_time(row) && is_chosen(&row.write.tool));
        rows.sort_by_key(|row| (row.write.time, row.session()));
        Self { report, tools, rows, sample: None }
    }

    /// Keeps the writes whose `SHA-256("SEED\nSESSION\nENTRY\nN")` is lowest, where N counts the earlier writes of
    /// that entry. No name of a file goes into it, so a moved or redacted copy gives the same sample.
    pub fn sampled(self, sample: Sample) -> Self {
        let mut earlier = HashMap::<_, usize>::default();
        let rank = |(place, row): (usize, &WriteRow<'r>)| {
            let (session, entry) = (row.session().unwrap_or_default(), row.write.entry);
            let count = earlier.entry((session, entry)).or_default();
            *count += 1;
            (Digest::of(format!("{}\n{session}\n{entry}\n{}", sample.seed, *count - 1)), place)
        };
        let mut ranked: Vec<_> = self.rows.iter().enumerate().map(rank).collect();
        ranked.sort_unstable();
        let mut drawn: Vec<_> = ranked.into_iter().take(sample.size).map(|(_, place)| place).collect();
        drawn.sort_unstable();
        Self { sample: Some((Sample { size: drawn.len(), ..sample }, drawn)), ..self }
    }

    /// The population, by time.
    pub(crate) fn rows(&self) -> &[WriteRow<'r>] {
        &self.rows
    }

    /// The rows to list, each with its number in the population, from 1.
    fn listed(&self) -> impl Iterator<Item = (usize, &WriteRow<'r>)> + Clone {
        let is_drawn = |place: &usize| self.sample.as_ref().is_none_or(|(_, drawn)| drawn.binary_search(place).is_ok());
        (0..self.rows.len()).filter(is_drawn).map(|place| (place + 1, &self.rows[place]))
    }

    /// Text carries ANSI styles, which `anstream` can strip.
    pub fn write(&self, format: WritesFormat, out: &mut impl Write) -> io::Result<()> {
        let out = &mut io::BufWriter::with_capacity(64 << 10, out);
        match format {
            WritesFormat::Text => text::write_rows(self, out).and_then(|()| text::write_summary(self, out))?,
            WritesFormat::Csv => csv::write(self, out)?,
            WritesFormat::Json => json::write(self, out)?,
        }
        out.flush()
    }

    /// The totals, and what the list rests on, for which CSV has no room.
    pub fn write_summary(&self, out: &mut impl Write) -> io::Result<()> {
        text::write_summary(self, out)
    }

    /// Of the population, and not of a sample.
    pub(crate) fn totals(&self) -> Totals<'r> {
        let mut totals = Totals::default();
        for row in &self.rows {
            totals.by_tool.entry(&row.write.tool).or_default().add(row);
            totals.by_agent.entry(row.agent().unwrap_or_default()).or_default().add(row);
            let unsigned = row.write.approvers.is_empty().then_some("");
            for approver in row.write.approvers.iter().map(String::as_str).chain(unsigned) {
                totals.by_approver.entry(approver).or_default().add(row);
            }
        }
        totals
    }

    /// How often each finding occurs in the evidence, worst first.
    fn findings(&self) -> Vec<(Status, &'static str, usize)> {
        let mut counts = BTreeMap::<_, usize>::new();
        for finding in self.report.results.iter().flat_map(|outcome| outcome.judgement.findings()) {
            *counts.entry((std::cmp::Reverse(finding.status()), finding.code.name)).or_default() += 1;
        }
        counts.into_iter().map(|((status, code), count)| (status.0, code, count)).collect()
    }
}

/// The empty name stands for no saved agent, and for no signature.
#[derive(Default, Serialize)]
pub(crate) struct Totals<'r> {
    pub by_tool: BTreeMap<&'r str, Total>,
    pub by_agent: BTreeMap<&'r str, Total>,
    pub by_approver: BTreeMap<&'r str, Total>,
}

#[derive(Default, Serialize)]
pub(crate) struct Total {
    pub writes: usize,
    pub allowed: usize,
    pub denied: usize,
    pub ran: usize,
    pub fail: usize,
    pub unproven: usize,
}

impl Total {
    fn add(&mut self, WriteRow { write, status, .. }: &WriteRow<'_>) {
        self.writes += 1;
        self.allowed += usize::from(write.approval == Approval::Approved);
        self.denied += usize::from(write.approval == Approval::Denied);
        self.ran += usize::from(write.fate == WriteFate::Ran);
        self.fail += usize::from(*status == Status::Fail);
        self.unproven += usize::from(*status == Status::Unproven);
    }
}
