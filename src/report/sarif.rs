//! SARIF 2.1.0: a result for each finding, at the line of its first entry, and for each error.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::terminal::Escaped;
use super::text::next_step;
use super::{Report, file_of};
use crate::error::Error;
use crate::finding::{Code, Finding, Verdict};
use crate::verify::{EvidenceKind, Outcome};

/// GitHub shows no more related locations than this.
const RELATED: usize = 100;

/// GitHub keeps no more results than this, and refuses a file with five times as many.
const RESULTS: usize = 5_000;

/// The rules of results that are not findings: their ids, and what they mean.
const NOT_JUDGED: (&str, &str) = ("not-judged", "A file or folder could not be verified.");
const LEFT_OUT: (&str, &str) = ("results-left-out", "There are more results than code scanning keeps.");

/// What a result is made from.
#[derive(Clone, Copy)]
enum ResultSource<'a> {
    Finding(&'a Finding),
    Error(&'a Error),
}

impl ResultSource<'_> {
    /// Lower for what must not be left out.
    fn rank(self) -> u8 {
        match self {
            Self::Finding(finding) if finding.acceptance().is_some() => 3,
            Self::Finding(finding) if finding.code.status == Verdict::Fail => 0,
            Self::Error(_) => 1,
            Self::Finding(_) => 2,
        }
    }
}

pub(super) fn write(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    let mut items: Vec<_> = report.results.iter().flat_map(items).collect();
    let mut left_out = Vec::new();
    if items.len() > RESULTS {
        items.sort_by_key(|(_, item)| item.rank());
        left_out = items.split_off(RESULTS - 1);
    }
    let (mut rules, mut results) = (BTreeMap::new(), Vec::new());
    let described = items.into_iter().map(|(outcome, item)| match item {
        ResultSource::Finding(finding) => (finding.code.name, rule(finding.code), result(outcome, finding)),
        ResultSource::Error(error) => other(NOT_JUDGED, error, outcome),
    });
    let count = left_out.len();
    let text =
        format!("{count} more results, none worse than those shown, are left out. Use --format json for them all");
    for (id, rule, result) in described.chain(left_out.first().map(|(outcome, _)| other(LEFT_OUT, &text, outcome))) {
        rules.insert(id, rule);
        results.push(result);
    }
    let rules: Vec<_> = rules.into_values().collect();
    let unused = report.unused_acceptances.iter().map(|unused| json!({"level": "note", "message": message(unused)}));
    let run = json!({
        "tool": {"driver": {"name": "proofmark", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "invocations": [{
            // GitHub drops every result of a run that says otherwise.
            "executionSuccessful": true,
            "exitCode": report.verdict().exit_code(),
            "toolConfigurationNotifications": unused.collect::<Vec<_>>(),
        }],
        "properties": {
            "verdict": report.verdict(),
            "tally": report.tally(),
            "policy_sha256": report.policy, "filter": report.filter,
            "results_left_out": count,
        },
        "results": results,
    });
    let log = json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]});
    super::json::pretty(&log, out)
}

fn items(outcome: &Outcome) -> impl Iterator<Item = (&Outcome, ResultSource<'_>)> {
    let findings = outcome.judgement.findings().iter().map(ResultSource::Finding);
    findings.chain(outcome.error.as_ref().map(ResultSource::Error)).map(move |item| (outcome, item))
}

fn result(outcome: &Outcome, finding: &Finding) -> Value {
    // Only in a native bundle is an entry a line.
    let entries = if outcome.kind == Some(EvidenceKind::Bundle) { finding.entries.as_slice() } else { &[] };
    let at = |entry: Option<&u32>| location(outcome, entry.map_or(1, |&entry| u64::from(entry) + 1));
    let mut result = json!({
        "ruleId": finding.code.name,
        "level": if finding.acceptance().is_some() { "note" } else { level(finding.code) },
        "message": message(format_args!("{}. {}", finding.message, next_step(finding))),
        "locations": [at(entries.first())],
        "relatedLocations": entries.iter().skip(1).take(RELATED).map(Some).map(at).collect::<Vec<_>>(),
        "properties": {"status": finding.status(), "turn": finding.turn, "tool": finding.tool},
    });
    if let Some(acceptance) = finding.acceptance() {
        result["suppressions"] =
            json!([{"kind": "external", "status": "accepted", "justification": acceptance.reason}]);
    }
    result
}

/// A rule's id, the rule, and a result under it.
type RuleAndResult = (&'static str, Value, Value);

fn other((id, meaning): (&'static str, &str), text: impl Display, outcome: &Outcome) -> RuleAndResult {
    let meaning = json!({"text": meaning});
    let rule = json!({"id": id, "shortDescription": meaning, "fullDescription": meaning, "help": meaning});
    (id, rule, json!({"ruleId": id, "level": "error", "message": message(text), "locations": [location(outcome, 1)]}))
}

fn rule(code: &Code) -> Value {
    json!({
        "id": code.name,
        "shortDescription": {"text": code.meaning},
        "fullDescription": {"text": code.meaning},
        "help": {"text": code.advice},
        "defaultConfiguration": {"level": level(code)},
        "properties": {"tags": [code.check]},
    })
}

fn level(code: &Code) -> &'static str {
    if code.status == Verdict::Fail { "error" } else { "warning" }
}

/// Even in plain text, SARIF reads `[text](target)` as a link and `{0}` as a placeholder.
fn message(text: impl Display) -> Value {
    let text = Escaped(text).to_string().replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn location(outcome: &Outcome, line: u64) -> Value {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let path = file_of(outcome).replace(std::path::MAIN_SEPARATOR, "/");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(path.strip_prefix("./").unwrap_or(&path), ENCODED));
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}})
}
