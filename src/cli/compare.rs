//! `proofmark compare`.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::reporting::ReportArgs;
use super::terms::TermsArgs;
use super::{console, repeat};
use crate::compare::{Comparison, Side, receipt};
use crate::error::{Context, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::report::Report;
use crate::show::html::{ComparisonPage, Word};

#[derive(clap::Args)]
#[command(after_help = super::exit::CODES)]
pub struct CompareArgs {
    /// The bundle of the run that is known to be right, recorded or replayed
    baseline: PathBuf,
    /// The bundle of the run to judge
    candidate: PathBuf,
    /// Also write a page that shows the two side by side
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write a signed receipt, which verify-receipt checks again from the bundles beside it
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    report: ReportArgs,
}

impl CompareArgs {
    pub fn run(self) -> Result<Verdict> {
        let (terms, paths) = (self.terms.load()?, [self.baseline.as_path(), self.candidate.as_path()]);
        let (page, receipt) = (self.output(&self.html, Readers::Owner)?, self.output(&self.receipt, Readers::Anyone)?);
        let key = receipt.as_ref().map(|_| self.report.attest.key.load()).transpose()?;
        let [baseline, candidate] =
            paths.map(|path| files::open(path).map(|file| Side::examine(&terms, &path.to_string_lossy(), file, None)));
        let comparison = Comparison::of(&terms, [baseline?, candidate?]);

        if let Some(page) = page {
            let evidence = paths.map(|path| Word::Evidence(path.to_owned())).into();
            let invocation = repeat::invocation("compare", [evidence, repeat::terms(&self.terms, &terms)]);
            save(page, &ComparisonPage::of(&terms, &comparison, &invocation)?)?;
        }
        if let Some((receipt, key)) = receipt.zip(key) {
            // The report says what is wrong with such a bundle, and its verdict must not be lost.
            if comparison.outcomes.iter().all(|outcome| outcome.bundle.is_some()) {
                let folder = |path: &Path| path.with_file_name(".").canonicalize().ok();
                if paths.iter().any(|path| folder(path) != folder(receipt.0)) {
                    console::tell("Keep the receipt in one folder with both bundles: it is checked again from them.");
                }
                save(receipt, &receipt::issue(&comparison, &terms, paths, &key)?)?;
            } else {
                console::tell("No receipt was written, as a bundle is not intact.");
            }
        }
        self.report.emit(&terms, Report::new(&terms, comparison.outcomes.into()))
    }

    fn output<'a>(&self, path: &'a Option<PathBuf>, readers: Readers) -> Result<Option<(&'a Path, NewFile)>> {
        let create = |path: &'a Path| {
            files::refuse_overwriting(path, [&self.baseline, &self.candidate])?;
            Ok((path, NewFile::create(path, Existing::from_force(self.report.attest.force), readers)?))
        };
        path.as_deref().map(create).transpose()
    }
}

fn save((path, mut file): (&Path, NewFile), text: &str) -> Result<()> {
    file.write_all(text.as_bytes()).context(format_args!("cannot write {}", path.display()))?;
    file.commit().map(|()| console::tell(format_args!("Wrote {}.", path.display())))
}
