//! JUnit XML: a suite for each result, and a case for each check. It keeps to `junit-10.xsd`, which
//! Jenkins enforces.

use std::fmt::{self, Display};
use std::io::{self, Write as _};

use super::Report;
use super::terminal::Escaped;
use super::text::{next_step, place, summary};
use crate::acceptance::Status;
use crate::checks::origin::Origin;
use crate::finding::{Check, Verdict};
use crate::verify::Outcome;

struct TestCase {
    name: &'static str,
    status: CaseResult,
}

enum CaseResult {
    Passed,
    Waived,
    Accepted(Vec<String>),
    /// Unproven is a failure too: a skipped test would show as green.
    Problem {
        element: &'static str,
        verdict: Verdict,
        lines: Vec<String>,
    },
}

/// The attributes that count some cases.
struct CaseCounts<'a>(&'a [&'a TestCase]);

pub(super) fn write(report: &Report, out: &mut impl io::Write) -> io::Result<()> {
    let out = &mut io::BufWriter::with_capacity(64 << 10, out);
    let suites: Vec<_> = report.results.iter().map(cases).collect();
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="proofmark" {}>"#, CaseCounts(&suites.iter().flatten().collect::<Vec<_>>()))?;
    for (index, (outcome, cases)) in report.results.iter().zip(&suites).enumerate() {
        let path = Xml(&outcome.path);
        writeln!(out, r#"  <testsuite name="{path}" {}>"#, CaseCounts(&cases.iter().collect::<Vec<_>>()))?;
        for case in cases {
            write!(out, r#"    <testcase classname="{path}" name="{}""#, case.name)?;
            match &case.status {
                CaseResult::Passed => writeln!(out, "/>")?,
                CaseResult::Waived => writeln!(out, r#"><skipped message="waived by --allow-unsigned"/></testcase>"#)?,
                CaseResult::Accepted(lines) => {
                    let message = Xml(lines.first().map_or("", String::as_str));
                    writeln!(out, ">\n      <skipped message=\"{message}\"/>\n      <system-out>")?;
                    lines.iter().try_for_each(|line| writeln!(out, "{}", Xml(line)))?;
                    writeln!(out, "      </system-out>\n    </testcase>")?;
                }
                CaseResult::Problem { element, verdict, lines } => {
                    let message = Xml(lines.first().map_or("", String::as_str));
                    writeln!(out, ">\n      <{element} type=\"{verdict}\" message=\"{message}\">")?;
                    lines.iter().try_for_each(|line| writeln!(out, "{}", Xml(line)))?;
                    writeln!(out, "      </{element}>\n    </testcase>")?;
                }
            }
        }
        write!(out, "    <system-out>{}", Xml(&summary(outcome)))?;
        outcome.judgement.notes().iter().try_for_each(|note| write!(out, "\nNote: {}", Xml(note)))?;
        if index + 1 == suites.len() {
            report.filter.iter().try_for_each(|filter| write!(out, "\n{}", Xml(&filter.to_string())))?;
            report
                .unused_acceptances
                .iter()
                .try_for_each(|unused| write!(out, "\nNote: {}", Xml(&unused.to_string())))?;
        }
        writeln!(out, "</system-out>\n  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")?;
    out.flush()
}

fn cases(outcome: &Outcome) -> Vec<TestCase> {
    let checks = outcome.judgement.statuses().into_iter();
    let mut cases: Vec<_> = checks.map(|(check, status)| check_case(outcome, check, status)).collect();
    if outcome.origin == Some(Origin::Waived) {
        cases.push(TestCase { name: Check::Origin.name(), status: CaseResult::Waived });
    }
    let mut whole = |element, verdict, lines| {
        cases.push(TestCase { name: "verification", status: CaseResult::Problem { element, verdict, lines } });
    };
    if let Some(error) = &outcome.error {
        let hint = error.hint.iter().map(|hint| format!("Next: {hint}"));
        whole("error", Verdict::Error, [error.to_string()].into_iter().chain(hint).collect());
    } else if outcome.judgement.checks().is_empty() {
        whole("failure", Verdict::Unproven, vec!["no check ran".to_owned()]);
    }
    cases
}

fn check_case(outcome: &Outcome, check: Check, status: Status) -> TestCase {
    let mut lines = Vec::new();
    for finding in super::worst_first(outcome).into_iter().filter(|finding| finding.code.check == check) {
        lines.push(format!("{} {}: {}", finding.status(), finding.code.name, finding.message));
        lines.extend(place(finding).map(|place| format!("  Where: {place}")));
        lines.push(format!("  {}", next_step(finding)));
    }
    if lines.is_empty() && status != Status::Pass {
        lines.push(format!("{status}: it is no surer than {}", Check::Completeness));
    }
    let status = match status {
        Status::Pass => CaseResult::Passed,
        Status::Accepted => CaseResult::Accepted(lines),
        Status::Unproven => CaseResult::Problem { element: "failure", verdict: Verdict::Unproven, lines },
        Status::Fail => CaseResult::Problem { element: "failure", verdict: Verdict::Fail, lines },
    };
    TestCase { name: check.name(), status }
}

impl Display for CaseCounts<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |wanted| {
            self.0
                .iter()
                .filter(|case| matches!(case.status, CaseResult::Problem { element, .. } if element == wanted))
                .count()
        };
        write!(out, r#"tests="{}" failures="{}" errors="{}""#, self.0.len(), count("failure"), count("error"))
    }
}

/// One line of other people's text, safe in an attribute or between tags.
struct Xml<'a>(&'a str);

impl Display for Xml<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.0).to_string().chars().try_for_each(|char| match char {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' => out.write_str("&quot;"),
            // XML has no way to carry these two.
            '\u{FFFE}' | '\u{FFFF}' => char.escape_default().fmt(out),
            _ => fmt::Write::write_char(out, char),
        })
    }
}
