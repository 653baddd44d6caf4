//! `proofmark writes`.

use std::num::NonZero;
use std::path::PathBuf;

use super::console;
use super::reporting::AttestArgs;
use super::selection::SelectionArgs;
use super::terms::{HistoryArgs, ReceiptArgs, TermsArgs};
use crate::error::Result;
use crate::finding::Verdict;
use crate::policy::ToolPattern;
use crate::report::Report;
use crate::report::writes::{Sample, Writes, WritesFormat};
use crate::sets;
use crate::verify::Terms;

#[derive(clap::Args)]
#[command(after_help = super::exit::CODES)]
pub struct WritesArgs {
    /// Bundles, receipts and sealed folders; - is standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// How to write the list
    #[arg(long, value_enum, default_value_t)]
    format: WritesFormat,
    /// List only this many, drawn at random; the totals still count all
    #[arg(long, value_name = "N")]
    sample: Option<NonZero<usize>>,
    /// Draw the sample that this seed gives [default: a new seed, which is printed]
    #[arg(long, value_name = "S", requires = "sample")]
    seed: Option<String>,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    history: HistoryArgs,
    #[command(flatten)]
    attest: AttestArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Only the writes to this tool: server/tool, a glob such as 'inventory/*', or a bare name
    #[arg(long, value_name = "TOOL", value_parser = |text: &str| ToolPattern::try_from(text.to_owned()))]
    tool: Vec<ToolPattern>,
    #[command(flatten)]
    receipts: ReceiptArgs,
}

impl WritesArgs {
    pub fn run(self) -> Result<Verdict> {
        self.attest.refuse_idle_key()?;
        let (digests, receipts) = (self.attest.is_asked(), self.receipts.load(&self.paths));
        let (terms, selection) =
            (Terms { receipts, ..self.terms.load_for_report(&self.history, digests)? }, self.selection.load()?);
        let report = Report::new(&terms, sets::verify_paths(&terms, &self.paths)).narrowed(&terms, selection);
        let mut writes = Writes::of(&report, &self.tool);
        if let Some(size) = self.sample {
            let seed = self.seed.clone().unwrap_or_else(|| rand::random::<u32>().to_string());
            writes = writes.sampled(Sample { size: size.get(), seed });
        }
        let printed = console::print(|out| writes.write(self.format, out));
        if self.format == WritesFormat::Csv {
            // If standard error is closed, there is no one to tell.
            drop(writes.write_summary(&mut anstream::stderr()));
        }
        self.attest.conclude(&report, &terms, printed)
    }
}
