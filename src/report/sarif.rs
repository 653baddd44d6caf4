//! SARIF 2.1.0: a result for each finding, at the line of its first entry.

use std::collections::BTreeMap;
use std::io;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::terminal::Escaped;
use super::text::next_step;
use super::{Report, file_of};
use crate::finding::{Code, Finding, Verdict};
use crate::verify::{EvidenceKind, Outcome};

/// GitHub shows no more related locations than this.
const RELATED: usize = 100;

#[derive(Serialize)]
struct Log<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<'a>; 1],
}

#[derive(Serialize)]
struct Run<'a> {
    tool: Value,
    invocations: [Value; 1],
    properties: Value,
    #[serde(serialize_with = "results")]
    results: &'a Report,
}

pub(super) fn write(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    let codes: BTreeMap<_, _> = findings(report).map(|(_, finding)| (finding.code.name, finding.code)).collect();
    let rules: Vec<_> = codes.into_values().map(rule).collect();
    let errors: Vec<_> = report.results.iter().filter_map(notification).collect();
    let unused = report.unused_acceptances.iter().map(|unused| json!({"level": "note", "message": message(unused)}));
    let run = Run {
        tool: json!({"driver": {"name": "proofmark", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules}}),
        invocations: [json!({
            "executionSuccessful": errors.is_empty(),
            "exitCode": report.verdict().exit_code(),
            "toolExecutionNotifications": errors,
            "toolConfigurationNotifications": unused.collect::<Vec<_>>(),
        })],
        properties: json!({"verdict": report.verdict(), "tally": report.tally(), "policy_sha256": report.policy}),
        results: report,
    };
    super::json::pretty(
        &Log { schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] },
        out,
    )
}

fn findings(report: &Report) -> impl Iterator<Item = (&Outcome, &Finding)> {
    report.results.iter().flat_map(|outcome| outcome.judgement.findings().iter().map(move |finding| (outcome, finding)))
}

/// One at a time, since there may be a great many.
fn results<S: Serializer>(report: &&Report, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(findings(report).map(|(outcome, finding)| {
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
    }))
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

fn notification(outcome: &Outcome) -> Option<Value> {
    let error = outcome.error.as_ref()?;
    Some(json!({"level": "error", "message": message(error), "locations": [location(outcome, 1)]}))
}

/// Even in plain text, SARIF reads `[text](target)` as a link and `{0}` as a placeholder.
fn message(text: impl std::fmt::Display) -> Value {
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
