//! The list as JSON. `schemas/writes.schema.json` describes it, and a test holds the two together.

use std::io;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Facts, Sample, Totals, Writes};
use crate::finding::Verdict;
use crate::json::Digest;
use crate::report::{Narrowed, Tally};
use crate::sets;
use crate::verify::Write;

#[derive(Serialize)]
struct JsonWrites<'w, 'r> {
    writes_version: u32,
    verdict: Verdict,
    tally: Tally,
    policy_sha256: Option<Digest>,
    filter: Option<&'r Narrowed>,
    tools: Vec<&'r str>,
    sets: Vec<Value>,
    findings: Vec<Value>,
    population: usize,
    sample: Option<&'w Sample>,
    totals: Totals<'r>,
    #[serde(serialize_with = "each_write")]
    writes: &'w Writes<'r>,
}

#[derive(Serialize)]
struct JsonWrite<'r> {
    number: usize,
    #[serde(flatten)]
    write: &'r Write,
    #[serde(flatten)]
    facts: Facts<'r>,
    session_verdict: Verdict,
    file: &'r str,
}

pub(super) fn write(writes: &Writes<'_>, out: &mut impl io::Write) -> io::Result<()> {
    let report = writes.report;
    let sets = report.results.iter().filter(|outcome| sets::is_set(outcome));
    let sets = sets.map(
        |set| json!({"path": set.path, "verdict": set.verdict(), "sha256": set.sha256, "notes": set.judgement.notes()}),
    );
    let findings = writes.findings().into_iter();
    let document = JsonWrites {
        writes_version: 1,
        verdict: report.verdict(),
        tally: report.tally(),
        policy_sha256: report.policy,
        filter: report.filter.as_ref(),
        tools: writes.tools.iter().map(|pattern| pattern.as_str()).collect(),
        sets: sets.collect(),
        findings: findings
            .map(|(status, code, count)| json!({"code": code, "status": status, "count": count}))
            .collect(),
        population: writes.rows.len(),
        sample: writes.sample.as_ref().map(|(sample, _)| sample),
        totals: writes.totals(),
        writes,
    };
    crate::report::json::pretty(&document, out)
}

fn each_write<S: Serializer>(writes: &Writes<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(writes.listed().map(|(number, row)| JsonWrite {
        number,
        write: row.write,
        facts: row.facts(),
        session_verdict: row.evidence.verdict(),
        file: &row.evidence.path,
    }))
}
