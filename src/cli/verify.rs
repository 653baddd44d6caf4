//! `proofmark verify`, and the options that every verifying command shares.

use std::path::{Path, PathBuf};

use super::keys::KeyArgs;
use super::receipt::ReceiptArgs;
use super::selection::SelectionArgs;
use super::server::ServerArgs;
use super::{console, keys};
use crate::checks::origin::Anchor;
use crate::error::{Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::policy::Policy;
use crate::report::{Format, Report, attestation};
use crate::sets;
use crate::timestamp::Roots;
use crate::trust::Trust;
use crate::verify::Terms;

/// Verify bundles, receipts and sealed folders
#[derive(clap::Args)]
// Whoever gives --key alone most likely means --trust.
#[command(after_help = super::EXIT_CODES, mut_arg("key", |key| key.requires("attest")))]
pub struct Args {
    /// What to verify; - is standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Also check that nothing in this earlier copy of the record was dropped or rewritten
    #[arg(long, value_name = "DIR")]
    previous: Option<PathBuf>,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    stamps: StampArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    receipts: ReceiptArgs,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let terms = Terms {
            previous: self.previous.clone(),
            digests: self.report.needs_digests(),
            receipts: self.receipts.load(&self.paths),
            ..self.terms.load_dated(&self.stamps)?
        };
        let selection = self.selection.load()?;
        let report = Report::new(&terms, sets::verify_paths(&terms, &self.paths));
        self.report.emit(&terms, report.narrowed(&terms, selection))
    }
}

/// Whose time stamps count.
#[derive(clap::Args, Default)]
#[command(about = None, long_about = None)]
pub struct StampArgs {
    /// Require a time stamp by an authority whose certificate or root is in this file, and judge keys at that time
    #[arg(long, value_name = "FILE")]
    pub tsa: Option<PathBuf>,
}

/// On what terms to verify.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct TermsArgs {
    /// Trust the keys in this allowed_signers file or list of public keys [default: this machine's key]
    #[arg(long, value_name = "FILE")]
    pub trust: Option<PathBuf>,
    /// Check the rules in this policy file too
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Honour the acceptances that reviewers signed, in this file or folder
    #[arg(long, value_name = "PATH")]
    pub accepted: Vec<PathBuf>,
    /// Also count the decisions that approvers signed, in this file or folder
    #[arg(long, value_name = "PATH")]
    pub decisions: Vec<PathBuf>,
    /// Hold each session against the witness's log in this folder
    #[arg(long, value_name = "DIR")]
    pub witness: Vec<PathBuf>,
    /// Waive the origin check: anyone could then have made the evidence
    #[arg(long, conflicts_with = "trust")]
    pub allow_unsigned: bool,
    /// Also fetch the session again and compare it, event by event
    #[arg(long)]
    pub live: bool,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl TermsArgs {
    pub fn load(&self) -> Result<Terms> {
        self.load_dated(&StampArgs::default())
    }

    pub fn load_dated(&self, stamps: &StampArgs) -> Result<Terms> {
        if self.server.server.is_some() && !self.live {
            return Err(Error::new("--server is used only with --live").hint("add --live to compare with that server"));
        }
        let anchor = match &self.trust {
            Some(path) => Anchor::Given(Trust::load(path)?),
            None if self.allow_unsigned => Anchor::Waived(keys::own_trust()?),
            None => Anchor::Local(keys::own_trust()?),
        };
        let terms = Terms {
            policy: self
                .policy
                .as_deref()
                .map(Policy::load)
                .transpose()?
                .unwrap_or_default()
                .with_decisions(&self.decisions)?,
            live: self.live.then(|| self.server.connect()).transpose()?,
            tsa: stamps.tsa.as_deref().map(Roots::load).transpose()?.map(Into::into),
            ..Terms::new(anchor)
        };
        // A witness's keys are judged as its log is read.
        let terms = sets::stamps::dated(&terms, &self.witness).unwrap_or(terms);
        self.accepted.iter().try_fold(terms.with_witness(&self.witness)?, |terms, path| terms.with_accepted(path))
    }
}

/// How to give the verdict.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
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

/// Whether to sign the verdict.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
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
        self.attest.conclude(&report, terms, console::print(|out| report.write(self.format, out)))
    }
}

impl AttestArgs {
    pub fn is_asked(&self) -> bool {
        self.attest.is_some()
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
        let read = report.results.iter().map(|outcome| Path::new(&outcome.path));
        files::refuse_overwriting(
            path,
            read.flat_map(|read| [read.into(), read.join(sets::LIST), read.join(sets::SIGNATURE)]),
        )?;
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
