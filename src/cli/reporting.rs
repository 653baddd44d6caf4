//! The options that say how to give a verdict, and whether to sign it.

use std::path::PathBuf;

use super::console;
use super::keys::KeyArgs;
use crate::error::{Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::report::{Format, Report, attestation};
use crate::verify::Terms;

// How to give the verdict.
#[derive(clap::Args)]
pub struct ReportArgs {
    /// How to write the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// List every file, finding and write; the text otherwise groups what repeats
    #[arg(long)]
    details: bool,
    #[command(flatten)]
    pub attest: AttestArgs,
}

// Whether to sign the verdict.
#[derive(clap::Args)]
pub struct AttestArgs {
    /// Also write the verdict to this file, as a signed in-toto Statement in a Sigstore bundle
    #[arg(long, value_name = "FILE")]
    attest: Option<PathBuf>,
    #[command(flatten)]
    pub key: KeyArgs,
    /// Replace an output file that is already there
    #[arg(long)]
    pub force: bool,
}

impl ReportArgs {
    /// Whether the caller asked for nothing but the usual text.
    pub fn is_plain(&self) -> bool {
        self.format == Format::Text && !self.attest.is_asked()
    }

    /// What [`Terms::digests`] must be for this report.
    pub fn needs_digests(&self) -> bool {
        self.attest.is_asked()
    }

    /// Prints the report, and gives its verdict.
    pub fn emit(&self, terms: &Terms, mut report: Report) -> Result<Verdict> {
        report.details = self.details;
        // The program is about to end, which frees a large report sooner.
        let report = std::mem::ManuallyDrop::new(report);
        self.attest.conclude(&report, terms, console::print(|out| report.write(self.format, out)))
    }
}

impl AttestArgs {
    pub fn is_asked(&self) -> bool {
        self.attest.is_some()
    }

    /// For a command that signs nothing else. Whoever gives `--key` alone most likely means `--trust`.
    pub fn refuse_idle_key(&self) -> Result<()> {
        if self.key.is_given() && !self.is_asked() {
            return Err(Error::new("--key is the key that signs an attestation, and is used only with --attest")
                .hint("to say whose evidence you trust, pass their public key with --trust"));
        }
        Ok(())
    }

    /// Attests a report that has been `printed`, if that was asked for, and gives its verdict.
    pub fn conclude(&self, report: &Report, terms: &Terms, printed: Result<()>) -> Result<Verdict> {
        let delivered = printed.and_then(|()| self.attest(report, terms));
        match delivered {
            // A fail outranks an error.
            Err(error) if report.verdict() == Verdict::Fail => console::error(&error),
            other => other?,
        }
        Ok(report.verdict())
    }

    fn attest(&self, report: &Report, terms: &Terms) -> Result<()> {
        let Some(path) = &self.attest else { return Ok(()) };
        files::refuse_overwriting(path, attestation::files_behind(report))?;
        let key = self.key.load()?;
        let bundle = attestation::attest(report, terms, &key)?;
        NewFile::save(path, bundle.as_bytes(), Existing::from_force(self.force), Readers::Anyone)?;
        let verdict = report.verdict();
        console::tell(format_args!(
            "Attested the verdict \"{verdict}\" in {} with the key {}.",
            path.display(),
            key.public()
        ));
        Ok(())
    }
}
