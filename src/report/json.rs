//! The JSON report. `schemas/report.schema.json` describes it, and a test holds the two together.

use std::collections::BTreeMap;
use std::io::{self, Write as _};

use serde::Serialize;

use super::{Report, Tally};
use crate::checks::origin::Origin;
use crate::error::Error;
use crate::finding::{Check, Finding, Verdict};
use crate::json::Digest;
use crate::trust::PublicKey;
use crate::verify::{BundleFacts, Outcome, Write};

#[derive(Serialize)]
struct Document<'a> {
    report_version: u32,
    verdict: Verdict,
    tally: Tally,
    policy_sha256: Option<Digest>,
    results: Vec<FileResult<'a>>,
}

#[derive(Serialize)]
struct FileResult<'a> {
    path: &'a str,
    verdict: Verdict,
    format: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Error>,
    session: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    ids: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bundle: Option<&'a BundleFacts>,
    origin: Option<OriginBasis<'a>>,
    checks: &'a BTreeMap<Check, Verdict>,
    findings: Vec<FindingItem<'a>>,
    writes: &'a [Write],
    notes: &'a [String],
}

#[derive(Serialize)]
#[serde(tag = "rests_on", rename_all = "kebab-case")]
enum OriginBasis<'a> {
    Seal { signer: &'a str, key: PublicKey },
    Sha256sums { signer: &'a str, key: PublicKey },
    Server,
    Waived,
}

#[derive(Serialize)]
struct FindingItem<'a> {
    code: &'a str,
    check: Check,
    status: Verdict,
    message: &'a str,
    advice: &'a str,
    entries: &'a [u32],
    turn: Option<&'a str>,
    tool: Option<&'a str>,
}

pub(super) fn write(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    let results = report.results.iter().map(file_result).collect();
    let document = Document {
        report_version: 1,
        verdict: report.verdict(),
        tally: report.tally(),
        policy_sha256: report.policy,
        results,
    };
    let mut out = io::BufWriter::with_capacity(64 << 10, out);
    serde_json::to_writer_pretty(&mut out, &document)?;
    writeln!(out)?;
    out.flush()
}

fn file_result(outcome: &Outcome) -> FileResult<'_> {
    FileResult {
        path: &outcome.path,
        verdict: outcome.verdict(),
        format: outcome.format,
        sha256: outcome.sha256,
        error: outcome.error.as_ref(),
        session: outcome.session.as_deref(),
        ids: outcome.ids.iter().map(|(name, id)| (*name, id.as_str())).collect(),
        bundle: outcome.bundle.as_ref(),
        origin: outcome.origin.as_ref().map(|origin| match origin {
            Origin::Sealed(signer) => OriginBasis::Seal { signer: &signer.name, key: signer.key },
            Origin::Listed(signer) => OriginBasis::Sha256sums { signer: &signer.name, key: signer.key },
            Origin::Server => OriginBasis::Server,
            Origin::Waived => OriginBasis::Waived,
        }),
        checks: outcome.judgement.checks(),
        findings: outcome.judgement.findings().iter().map(finding_item).collect(),
        writes: &outcome.writes,
        notes: outcome.judgement.notes(),
    }
}

fn finding_item(finding: &Finding) -> FindingItem<'_> {
    FindingItem {
        code: finding.code.name,
        check: finding.code.check,
        status: finding.code.status,
        message: &finding.message,
        advice: finding.advice(),
        entries: &finding.entries,
        turn: finding.turn.as_deref(),
        tool: finding.tool.as_deref(),
    }
}
