//! The `verify-receipt` command: a drop-in for Need-to-Know's, and `proofmark verify` for all else.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use super::console;
use super::reporting::ReportArgs;
use super::server::ServerArgs;
use super::terms::{ReceiptArgs, TermsArgs};
use crate::error::Result;
use crate::finding::Verdict;
use crate::receipts::need_to_know;
use crate::report::Report;
use crate::report::terminal::Escaped;
use crate::report::text::next_step;
use crate::sets::{self, DropIn};
use crate::verify::{Outcome, Terms};

const OFFLINE: &str = "verify-receipt: offline mode — checking the bundle's embedded events; \
    set TRUEFORGE_BASE_URL to authenticate against the live session";

const AFTER_HELP: &str = "Setting TRUEFORGE_BASE_URL is the same as --live.

A Need-to-Know bundle gets one PASS or FAIL line. Exit codes: 0 pass, 1 fail, 2 unreadable, 3 not signed as --trust asks.

Anything else, and any use of --format or --attest, gets the report of `proofmark verify`, in which an unsigned receipt is unproven. Exit codes: 0 pass, 1 fail, 2 error, 3 unproven.";

/// Verify a Need-to-Know, ForgeCanary or Integration Maintainer receipt, a Proofmark bundle or a saved log.
#[derive(Parser)]
#[command(name = "verify-receipt", version, max_term_width = 100, after_help = AFTER_HELP)]
#[command(mut_arg("timeout", |timeout| timeout.default_value("10")))]
pub(super) struct ReceiptCli {
    /// What to verify; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    receipts: ReceiptArgs,
}

/// Runs `verify-receipt`.
pub fn main() -> ExitCode {
    super::exit::code(ReceiptCli::parse().run())
}

impl ReceiptCli {
    fn run(mut self) -> Result<Verdict> {
        self.report.attest.refuse_idle_key()?;
        self.terms.live |= ServerArgs::address_from_env().is_some();
        let receipts = self.receipts.load(&self.paths);
        let terms = Terms { receipts, digests: self.report.needs_digests(), ..self.terms.load()? };
        if !self.report.is_plain() {
            return self.report.emit(&terms, Report::new(&terms, sets::verify_paths(&terms, &self.paths)));
        }
        let (mut verdicts, mut others) = (Vec::new(), Vec::new());
        for path in &self.paths {
            match DropIn::verify(&terms, path) {
                Ok(DropIn::NeedToKnow(outcome)) => verdicts.push(print_line(&terms, &outcome)?),
                Ok(DropIn::Other(outcomes)) => others.extend(outcomes),
                Ok(DropIn::NotJson) => {
                    console::tell("verify-receipt: input is not valid JSON");
                    verdicts.push(Verdict::Fail);
                }
                Err(error) => {
                    console::tell(format_args!("verify-receipt: could not read input: {}: {error}", path.display()));
                    verdicts.push(Verdict::Error);
                }
            }
        }
        if !others.is_empty() {
            verdicts.push(self.report.emit(&terms, Report::new(&terms, others))?);
        }
        Ok(verdicts.into_iter().max().unwrap_or(Verdict::Unproven))
    }
}

/// Prints the one line that Need-to-Know's pipelines read, and gives the verdict whose exit code they expect.
fn print_line(terms: &Terms, outcome: &Outcome) -> Result<Verdict> {
    if terms.live.is_none() {
        console::tell(OFFLINE);
    }
    for finding in outcome.judgement.accepted() {
        console::tell(format_args!("{}: {}", finding.code.name, Escaped(next_step(finding))));
    }
    let (line, verdict) = need_to_know::drop_in_line(outcome, &terms.anchor);
    console::print_line(line)?;
    Ok(verdict)
}
