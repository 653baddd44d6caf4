//! `proofmark accept`.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::console;
use super::keys::KeyArgs;
use super::terms::{HistoryArgs, TermsArgs};
use crate::error::{Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::policy::{AcceptanceStatement, Age, DayOrTime};
use crate::report::terminal::Escaped;
use crate::review::{FindingChoice, statement_on};
use crate::sets;

#[derive(clap::Args)]
pub struct AcceptArgs {
    /// The bundle with the finding, or the folder if it shows only when sessions are verified together
    #[arg(value_name = "BUNDLE", required = true)]
    paths: Vec<PathBuf>,
    /// The finding's code; give several, with commas, for a call that has several findings
    #[arg(long, required = true, value_delimiter = ',')]
    code: Vec<String>,
    /// One of the entries that it rests on, if several findings have that code
    #[arg(long, value_name = "N")]
    entry: Option<u32>,
    /// The start of its session's id, if several findings have that code
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Some words of its message, if several findings have that code
    #[arg(long, value_name = "TEXT")]
    says: Option<String>,
    /// Why it is acceptable; every report shows this
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,
    /// The last day or moment at which it counts, such as 2027-03-31, or a time from now, such as 30d
    #[arg(long, value_name = "TIME", value_parser = until)]
    until: Option<Timestamp>,
    #[command(flatten)]
    key: KeyArgs,
    /// Write the acceptance to this file, or into this folder
    #[arg(short, long, value_name = "FILE|DIR")]
    output: PathBuf,
    /// Replace a file that is already there
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    history: HistoryArgs,
}

fn reason(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|reason| !reason.is_empty()).ok_or("say why the finding is acceptable")
}

fn until(text: &str) -> Result<Timestamp, &'static str> {
    let now = Timestamp::now();
    let from_now = || now.checked_add(Age::try_from(text.to_owned()).ok()?.0).ok();
    let until = DayOrTime::parse(text).map(|until| until.end).or_else(from_now);
    let until = until.ok_or("write it as 2027-03-31, 2027-03-31T12:00:00Z or 30d")?;
    (until > now).then_some(until).ok_or("that time has passed")
}

impl AcceptArgs {
    pub fn run(self) -> Result<Verdict> {
        let mut terms = self.terms.load_with(&self.history)?;
        terms.policy.reviewers.is_signing = true;
        let outcomes = sets::verify_paths(&terms, &self.paths);
        let (session, says) = (self.session.as_deref(), self.says.as_deref());
        let choose = |code| FindingChoice { code, entry: self.entry, session, says }.among(&outcomes);
        let chosen = self.code.iter().map(|code| choose(code)).collect::<Result<Vec<_>>>()?;

        let key = self.key.load_any()?;
        for (outcome, finding) in chosen {
            let statement = statement_on(outcome, finding, &self.reason, self.until, terms.now);
            let path = self.path_for(&statement)?;
            files::refuse_overwriting(&path, outcomes.iter().map(|outcome| &outcome.path))?;
            NewFile::save(&path, statement.sign(&key)?.as_bytes(), Existing::from_force(self.force), Readers::Anyone)?;
            let (code, place, message) = (finding.code.name, Escaped(&outcome.path), Escaped(&finding.message));
            console::tell(format_args!("Accepted {code} in {place}: {message}"));
            console::tell(format_args!("Wrote {}. Pass it to verify with --accepted.", path.display()));
        }
        if !terms.policy.reviewers.include(key.public(), terms.now) {
            console::tell("It counts if the policy has this under [reviewers]:");
            console::tell(format_args!("  keys = [{}]", crate::policy::quoted(key.public_line()?.trim())));
        }
        Ok(Verdict::Pass)
    }

    fn path_for(&self, statement: &AcceptanceStatement) -> Result<PathBuf> {
        let is_folder = self.output.is_dir() || self.output.to_string_lossy().ends_with(std::path::is_separator);
        let folder: &Path = if is_folder { &self.output } else { files::folder_of(&self.output) };
        if folder.join(sets::LIST).exists() {
            return Err(Error::new(format_args!(
                "a new file in the sealed folder {} would break its seal",
                folder.display()
            ))
            .hint("keep acceptances in a folder of their own, such as beside the policy"));
        }
        if !is_folder && self.code.len() > 1 {
            return Err(Error::new("each acceptance is a file of its own").hint("give -o a folder, such as accepted/"));
        }
        if !is_folder {
            return Ok(self.output.clone());
        }
        files::make_folder(folder)?;
        Ok(folder.join(format!("{}-{:.12}{:.4}.json", statement.code, statement.basis, statement.message_sha256)))
    }
}
