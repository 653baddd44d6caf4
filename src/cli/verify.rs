//! `proofmark verify`.

use std::path::PathBuf;

use super::reporting::ReportArgs;
use super::selection::SelectionArgs;
use super::terms::{HistoryArgs, ReceiptArgs, TermsArgs};
use crate::error::Result;
use crate::finding::Verdict;
use crate::report::Report;
use crate::sets;
use crate::verify::Terms;

#[derive(clap::Args)]
#[command(after_help = super::exit::CODES)]
pub struct VerifyArgs {
    /// What to verify; - is standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    history: HistoryArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    receipts: ReceiptArgs,
}

impl VerifyArgs {
    pub fn run(self) -> Result<Verdict> {
        self.report.attest.refuse_idle_key()?;
        let terms = Terms {
            receipts: self.receipts.load(&self.paths),
            ..self.terms.load_for_report(&self.history, self.report.needs_digests())?
        };
        let selection = self.selection.load()?;
        let report = Report::new(&terms, sets::verify_paths(&terms, &self.paths));
        self.report.emit(&terms, report.narrowed(&terms, selection))
    }
}
