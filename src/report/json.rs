//! The JSON report. `schemas/report.schema.json` describes it, and a test holds the two together.

use std::collections::BTreeMap;
use std::io::{self, Write as _};

use serde::Serialize;

use super::terminal::is_deceptive;
use super::writes::{Facts, WriteRow};
use super::{Narrowed, Report, Tally, UnusedAcceptance};
use crate::acceptance::{Acceptance, Status};
use crate::checks::origin::Origin;
use crate::error::Error;
use crate::finding::{Check, Finding, Verdict};
use crate::json::Digest;
use crate::policy::Accept;
use crate::trust::PublicKey;
use crate::verify::{BundleFacts, Outcome, Write};

#[derive(Serialize)]
struct JsonReport<'a> {
    report_version: u32,
    verdict: Verdict,
    tally: Tally,
    policy_sha256: Option<Digest>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unused_acceptances: &'a [UnusedAcceptance],
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<&'a Narrowed>,
    #[serde(serialize_with = "each_result")]
    results: &'a [Outcome],
}

#[derive(Serialize)]
struct FileResult<'a> {
    path: &'a str,
    verdict: Verdict,
    format: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stamped_at: Option<jiff::Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Error>,
    session: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    ids: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bundle: Option<&'a BundleFacts>,
    origin: Option<OriginBasis<'a>>,
    checks: BTreeMap<Check, Status>,
    findings: Vec<FindingItem<'a>>,
    writes: Vec<WriteItem<'a>>,
    notes: &'a [String],
}

#[derive(Serialize)]
#[serde(tag = "rests_on", rename_all = "kebab-case")]
pub(super) enum OriginBasis<'a> {
    Seal { signer: &'a str, key: PublicKey },
    Sha256sums { signer: &'a str, key: PublicKey },
    Server,
    Waived,
}

impl<'a> OriginBasis<'a> {
    pub(super) fn of(origin: &'a Origin) -> Self {
        match origin {
            Origin::Sealed(signer) => Self::Seal { signer: &signer.name, key: signer.key },
            Origin::Listed(signer) => Self::Sha256sums { signer: &signer.name, key: signer.key },
            Origin::Server => Self::Server,
            Origin::Waived => Self::Waived,
        }
    }
}

#[derive(Serialize)]
struct WriteItem<'a> {
    #[serde(flatten)]
    write: &'a Write,
    #[serde(flatten)]
    row: Facts<'a>,
}

#[derive(Serialize)]
struct FindingItem<'a> {
    code: &'a str,
    check: Check,
    status: Status,
    message: &'a str,
    advice: &'a str,
    entries: &'a [u32],
    turn: Option<&'a str>,
    tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted: Option<&'a Acceptance>,
    #[serde(skip_serializing_if = "Option::is_none")]
    accept_with: Option<String>,
}

pub(super) fn write(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    let document = JsonReport {
        report_version: 1,
        verdict: report.verdict(),
        tally: report.tally(),
        policy_sha256: report.policy,
        unused_acceptances: &report.unused_acceptances,
        filter: report.filter.as_ref(),
        results: &report.results,
    };
    pretty(&document, out)
}

/// One at a time, so that memory holds no second copy of a large report.
fn each_result<S: serde::Serializer>(results: &[Outcome], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(results.iter().map(file_result))
}

pub(super) fn pretty(document: &impl Serialize, out: &mut impl io::Write) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, out);
    serde_json::to_writer_pretty(EscapingFormatter(&mut out), document)?;
    writeln!(out)?;
    out.flush()
}

/// Spells as `\u` escapes the characters that JSON allows in a string and a terminal would obey.
struct EscapingFormatter<W>(W);

impl<W: io::Write> io::Write for EscapingFormatter<W> {
    /// `serde_json` never splits a character between two writes.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte <= b'~') {
            return self.0.write(bytes);
        }
        for char in String::from_utf8_lossy(bytes).chars() {
            if char > '~' && is_deceptive(char) {
                char.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(self.0, "\\u{unit:04x}"))?;
            } else {
                write!(self.0, "{char}")?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn file_result(outcome: &Outcome) -> FileResult<'_> {
    FileResult {
        path: &outcome.path,
        verdict: outcome.verdict(),
        format: outcome.format,
        sha256: outcome.sha256,
        stamped_at: outcome.stamped_at,
        error: outcome.error.as_ref(),
        session: outcome.session.as_deref(),
        ids: outcome.ids.iter().map(|(name, id)| (*name, id.as_str())).collect(),
        bundle: outcome.bundle.as_ref(),
        origin: outcome.origin.as_ref().map(OriginBasis::of),
        checks: outcome.judgement.statuses(),
        findings: outcome.judgement.findings().iter().map(finding_item).collect(),
        writes: WriteRow::all_of(outcome)
            .into_iter()
            .map(|row| WriteItem { write: row.write, row: row.facts() })
            .collect(),
        notes: outcome.judgement.notes(),
    }
}

fn finding_item(finding: &Finding) -> FindingItem<'_> {
    FindingItem {
        code: finding.code.name,
        check: finding.code.check,
        status: finding.status(),
        message: &finding.message,
        advice: finding.advice(),
        entries: &finding.entries,
        turn: finding.turn.as_deref(),
        tool: finding.tool.as_deref(),
        accepted: finding.acceptance(),
        accept_with: Accept::lines_for(finding).map(|lines| lines.join("\n") + "\n"),
    }
}
