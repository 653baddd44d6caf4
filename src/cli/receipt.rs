//! The `verify-receipt` command: a drop-in for Need-to-Know's, and `proofmark verify` for all else.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;

use super::console;
use super::server::ServerArgs;
use super::verify::{ReportArgs, TermsArgs};
use crate::error::Result;
use crate::evidence;
use crate::finding::{Check, Verdict};
use crate::json::{Digest, Doc, Problem};
use crate::receipts::need_to_know::{self, codes};
use crate::receipts::{DAMAGED, NEED_TO_KNOW};
use crate::report::terminal::Escaped;
use crate::report::text::next_step;
use crate::verify::{Outcome, ReceiptTerms, Terms};
use crate::{bundle, files, limits, sets};

const OFFLINE: &str = "verify-receipt: offline mode — checking the bundle's embedded events; \
    set TRUEFORGE_BASE_URL to authenticate against the live session";

const AFTER_HELP: &str = "Setting TRUEFORGE_BASE_URL is the same as --live.

A Need-to-Know bundle gets one PASS or FAIL line. Exit codes: 0 pass, 1 fail, 2 unreadable, 3 not signed as --trust asks.

Anything else gets the report of `proofmark verify`. Exit codes: 0 pass, 1 fail, 2 error, 3 unproven.";

/// Verify a Need-to-Know, ForgeCanary or Integration Maintainer receipt, a Proofmark bundle or a saved log.
#[derive(Parser)]
#[command(name = "verify-receipt", version, max_term_width = 100, after_help = AFTER_HELP)]
#[command(mut_arg("key", |key| key.requires("attest")), mut_arg("timeout", |timeout| timeout.default_value("10")))]
pub(super) struct Cli {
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

/// The options for other projects' receipts.
#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Other projects' receipts")]
pub struct ReceiptArgs {
    /// Need-to-Know, live: the agent's model [default: $MODEL_PROVIDER_NAME/$ZAI_OPENAI_MODEL, which default to zai/glm-5.2]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    expect_model: Option<String>,
    /// Need-to-Know, live: the SHA-256 of the agent's instructions [default: that of the published prompt]
    #[arg(long, value_name = "HEX", value_parser = digest)]
    expect_prompt_sha256: Option<Digest>,
    /// ForgeCanary: the bundle of the receipt's session [default: one among the files given, or SESSION.jsonl beside the receipt]
    #[arg(long, value_name = "FILE")]
    session_bundle: Option<PathBuf>,
}

fn digest(hex: &str) -> Result<Digest, &'static str> {
    Digest::parse(hex.trim()).ok_or("write it as 64 hex digits")
}

impl ReceiptArgs {
    /// `paths` are the files being verified.
    pub fn load(&self, paths: &[PathBuf]) -> ReceiptTerms {
        let from_env = [("MODEL_PROVIDER_NAME", need_to_know::PROVIDER), ("ZAI_OPENAI_MODEL", need_to_know::MODEL)]
            .map(|(variable, default)| std::env::var(variable).unwrap_or_else(|_| default.to_owned()));
        ReceiptTerms {
            model: Some(self.expect_model.clone().unwrap_or_else(|| from_env.join("/"))),
            prompt: self.expect_prompt_sha256,
            drop_in: false,
            session_bundle: self.session_bundle.clone(),
            companions: paths.to_vec(),
        }
    }
}

/// Runs `verify-receipt`.
pub fn main() -> ExitCode {
    super::exit_code(Cli::parse().run())
}

impl Cli {
    fn run(mut self) -> Result<Verdict> {
        self.terms.live |= ServerArgs::address_from_env().is_some();
        let receipts = ReceiptTerms { drop_in: true, ..self.receipts.load(&self.paths) };
        let terms = Terms { receipts, digests: self.report.needs_digests(), ..self.terms.load()? };
        if !self.report.is_plain() {
            return self.report.emit(&terms, sets::verify_paths(&terms, &self.paths));
        }
        let (mut verdicts, mut others) = (Vec::new(), Vec::new());
        for path in &self.paths {
            match judge(&terms, path) {
                Ok(Judged::NeedToKnow(outcome)) => verdicts.push(print_line(&terms, &outcome)?),
                Ok(Judged::Other(outcomes)) => others.extend(outcomes),
                Ok(Judged::NotJson) => {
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
            verdicts.push(self.report.emit(&terms, others)?);
        }
        Ok(verdicts.into_iter().max().unwrap_or(Verdict::Unproven))
    }
}

enum Judged {
    NotJson,
    NeedToKnow(Box<Outcome>),
    Other(Vec<Outcome>),
}

/// Whatever is no other kind of evidence is a Need-to-Know bundle, as it is to that project's verifier.
fn judge(terms: &Terms, path: &Path) -> io::Result<Judged> {
    let (name, mut piped) = (path.to_string_lossy(), None);
    let mut outcomes = if name == "-" {
        vec![verify_pipe(terms, &name, io::stdin(), piped.insert(Vec::new()))?]
    } else if path.is_file() || path.is_dir() {
        sets::verify_paths(terms, &[path.to_owned()])
    } else {
        vec![verify_pipe(terms, &name, File::open(path)?, piped.insert(Vec::new()))?]
    };
    let is_theirs = outcomes.len() == 1 && !path.is_dir();
    let is_theirs =
        |outcome: &mut Outcome| is_theirs && outcome.format.is_none_or(|format| format == NEED_TO_KNOW.name);
    let Some(outcome) = outcomes.pop_if(is_theirs) else { return Ok(Judged::Other(outcomes)) };
    if outcome.format.is_some() && !outcome.judgement.findings().iter().any(|finding| finding.code == &DAMAGED) {
        return Ok(Judged::NeedToKnow(Box::new(outcome)));
    }
    let bytes = match piped {
        Some(bytes) => files::read_limited(bytes.as_slice(), limits::FILE_BYTES)?,
        None => files::read_limited(File::open(path)?, limits::FILE_BYTES)?,
    };
    let mut outcome = match Doc::parse(evidence::text_of(&bytes)?) {
        Ok(doc) => NEED_TO_KNOW.verify(terms, &name, None, None, doc.root()),
        Err(error) if error.problem == Problem::Grammar => return Ok(Judged::NotJson),
        Err(error) => NEED_TO_KNOW.damaged(&name, error),
    };
    terms.accept(&mut outcome);
    Ok(Judged::NeedToKnow(Box::new(outcome)))
}

/// A pipe can be read only once, so this leaves in `kept` as much as a receipt could hold.
fn verify_pipe(terms: &Terms, name: &str, mut pipe: impl Read + Send, kept: &mut Vec<u8>) -> io::Result<Outcome> {
    pipe.by_ref().take(64).read_to_end(kept)?;
    if !bundle::recognise(kept) {
        pipe.by_ref().take(limits::FILE_BYTES as u64).read_to_end(kept)?;
    }
    Ok(sets::verify_stream(terms, name, kept.as_slice().chain(pipe)))
}

/// Prints the one line that Need-to-Know's pipelines read, and gives the verdict whose exit code they expect.
fn print_line(terms: &Terms, outcome: &Outcome) -> Result<Verdict> {
    if terms.live.is_none() {
        console::tell(OFFLINE);
    }
    for finding in outcome.judgement.accepted() {
        console::tell(format_args!("{}: {}", finding.code.name, Escaped(next_step(finding))));
    }
    if outcome.verdict() == Verdict::Pass {
        let ids: Vec<_> = outcome.ids.iter().map(|(kind, id)| format!("{kind}={id}")).collect();
        console::print_line(format_args!("verify-receipt: PASS {}", ids.join(" ")))?;
        return Ok(Verdict::Pass);
    }
    let standing = outcome.judgement.findings().iter().filter(|finding| finding.acceptance().is_none());
    let first = standing.min_by_key(|finding| finding.code.check == Check::Origin);
    let (verdict, code, detail) = match first {
        Some(finding) => {
            let lacks_only_origin = finding.code.check == Check::Origin && finding.code.status == Verdict::Unproven;
            let (code, detail) = match codes::own_outcome(finding.code) {
                Some(code) => (code, finding.message.clone()),
                None => {
                    (codes::nearest_outcome(finding.code.check), format!("{}: {}", finding.code.name, finding.message))
                }
            };
            (if lacks_only_origin { Verdict::Unproven } else { Verdict::Fail }, code, detail)
        }
        None => {
            (Verdict::Fail, codes::UNAVAILABLE, outcome.error.as_ref().map(ToString::to_string).unwrap_or_default())
        }
    };
    console::print_line(format_args!("verify-receipt: FAIL outcome={code} detail={detail}"))?;
    Ok(verdict)
}
