//! The program inside the verifier page: `proofmark show --html`, on what the auditor chose.
//!
//! Its one argument is `keys` or `verify`. It answers with a line of JSON on standard error, and for `verify` then
//! writes the report's page to standard output. If it exits with 2, standard error says why in words.

mod slots;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use proofmark::internals::html;
use proofmark::{Anchor, Policy, Result, Roots, Terms, Trust, Verdict};
use serde_json::json;

fn main() -> ExitCode {
    // WASI has no folder of its own for these.
    drop(tempfile::env::override_temp_dir(Path::new("/tmp")));
    let done = if std::env::args().nth(1).is_some_and(|job| job == "keys") { list_keys() } else { verify() };
    let Err(error) = done else { return ExitCode::SUCCESS };
    eprint!("{}", html::error_in_words(&error));
    Verdict::Error.exit_code().into()
}

fn answer(answer: &serde_json::Value) {
    // In one piece, since standard error has no buffer.
    drop(std::io::stderr().write_all(format!("{answer}\n").as_bytes()));
}

/// With no key, nothing is trusted.
fn trust() -> Result<Trust> {
    slots::chosen("trust").map_or_else(|| Ok(Trust::default()), |path| Trust::load(&path))
}

fn list_keys() -> Result<()> {
    let trust = trust()?;
    let keys: Vec<_> = trust.keys().map(|(name, key)| json!({"name": name, "fingerprint": key})).collect();
    answer(&json!({"keys": keys}));
    Ok(())
}

fn verify() -> Result<()> {
    let missing = || slots::error("there is no evidence", "choose a folder, a zip or a bundle");
    let evidence = slots::unpacked("evidence")?.ok_or_else(missing)?;
    let (policy, witness, previous) = (slots::policy()?, slots::unpacked("witness")?, slots::unpacked("previous")?);
    let (accepted, authority) = (slots::chosen("accepted"), slots::chosen("tsa"));

    let mut terms = Terms::new(Anchor::Given(trust()?));
    terms.policy = policy.as_deref().map(Policy::load).transpose()?.unwrap_or_default();
    terms.previous.clone_from(&previous);
    terms = authority.as_deref().map(Roots::load).transpose()?.into_iter().fold(terms, Terms::with_tsa);
    terms =
        accepted.iter().try_fold(terms.with_witness(witness.as_slice())?, |terms, path| terms.with_accepted(path))?;

    // From here the evidence goes by its own name, as it would for the command.
    evidence.parent().and_then(|folder| std::env::set_current_dir(folder).ok()).ok_or_else(missing)?;
    let report = html::report_on(&terms, name_of(&evidence).as_ref());
    let (headline, details) = html::gist(&report);
    answer(&json!({"verdict": report.verdict(), "headline": headline, "details": details}));

    let options = [
        ("--trust", slots::chosen("trust")),
        ("--policy", policy),
        ("--witness", witness),
        ("--previous", previous),
        ("--accepted", accepted),
        ("--tsa", authority),
    ];
    let mut out = BufWriter::with_capacity(1 << 20, std::io::stdout().lock());
    html::write_report(&terms, &report, command_line(&evidence, options), &mut out)?;
    out.flush().map_err(|why| slots::error(why, "try again"))
}

fn name_of(path: &Path) -> String {
    html::as_argument(Path::new(path.file_name().unwrap_or_default()))
}

/// The command that reaches the same verdict.
fn command_line<const N: usize>(evidence: &Path, options: [(&str, Option<PathBuf>); N]) -> String {
    let options = options.into_iter().filter_map(|(option, path)| Some([option.to_owned(), name_of(&path?)]));
    html::command_line(
        ["proofmark".to_owned(), "verify".to_owned(), name_of(evidence)].into_iter().chain(options.flatten()),
    )
}
