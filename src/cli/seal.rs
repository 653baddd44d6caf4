//! `proofmark seal`.

use std::path::{Path, PathBuf};

use indicatif::HumanBytes;

use super::console;
use super::keys::KeyArgs;
use crate::error::{Error, Result};
use crate::finding::Verdict;
use crate::phrases::counted;
use crate::sets::{self, Audience, FileLeak, LeakRemedy, OldList, Sealing};
use crate::show::html::command_line;
use crate::timestamp::Authority;

#[derive(clap::Args)]
pub struct SealArgs {
    /// The folder, with its subfolders
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The set will not be published, so credentials and home paths may be in the clear
    #[arg(long)]
    private: bool,
    /// Replace the SHA256SUMS and SHA256SUMS.sig that are already there
    #[arg(long)]
    force: bool,
    /// Replace them even though a file that they list is gone or has changed
    #[arg(long)]
    accept_changes: bool,
    /// Then have the set time-stamped by the RFC 3161 authority at this address
    #[arg(long, value_name = "URL")]
    timestamp: Option<String>,
    #[command(flatten)]
    key: KeyArgs,
}

impl SealArgs {
    pub fn run(self) -> Result<Verdict> {
        let authority = self.timestamp.as_deref().map(Authority::new).transpose()?;
        let key = self.key.load_any()?;
        let audience = if self.private { Audience::Private } else { Audience::Public };
        let old_list = match (self.accept_changes, self.force) {
            (true, _) => OldList::Replace,
            (false, true) => OldList::ReplaceIfMet,
            (false, false) => OldList::Refuse,
        };
        let bar = console::progress("Hashing", "{bytes}/{total_bytes}");
        let sealing = sets::seal(&self.folder, &key, audience, old_list, |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        });
        drop(bar);
        let (files, bytes, unsearched) = match sealing? {
            Sealing::Sealed { files, bytes, unsearched } => (files, bytes, unsearched),
            Sealing::Refused(leaks) => return Err(refusal(&self.folder, &leaks)),
        };
        if let Some(first) = unsearched.first() {
            console::tell(format_args!(
                "Only text is searched for credentials and home paths, which leaves out {}, such as {}.",
                counted(unsearched.len(), "file"),
                first.display()
            ));
        }
        let (files, bytes) = (counted(files, "file"), HumanBytes(bytes));
        console::tell(format_args!("Sealed {files} ({bytes}) with the key {}.", key.public()));
        console::print_line(self.folder.join(sets::LIST).display())?;
        authority.map_or(Ok(()), |authority| stamp(&self.folder, &authority))?;
        Ok(Verdict::Pass)
    }
}

/// Has a sealed folder stamped, and says so.
pub fn stamp(folder: &Path, authority: &Authority) -> Result<()> {
    let time = sets::stamps::add(folder, |data| authority.stamp(data))
        .map_err(|error| error.hint("the folder is sealed all the same; try again later, or name another authority"))?;
    console::tell(format_args!("Time-stamped at {time}."));
    Ok(())
}

/// Lists the leaks, and gives the error that says what to do about them.
fn refusal(folder: &Path, leaks: &[FileLeak]) -> Error {
    for FileLeak { path, line, kind, remedy } in leaks {
        let beyond_redaction = match remedy {
            LeakRemedy::Redact => "",
            LeakRemedy::InSkeleton => " Redaction cannot remove all that this bundle shows: some is in its skeleton.",
            LeakRemedy::NotABundle => " It is not an intact bundle, so it cannot be redacted.",
        };
        console::tell(format_args!("{} shows {kind} in line {line}.{beyond_redaction}", path.display()));
    }
    let mut steps = Vec::new();
    if leaks.iter().any(|leak| leak.remedy != LeakRemedy::Redact) {
        steps.push("take out the files that cannot be redacted (a log can be, after `proofmark import`)".to_owned());
    }
    if leaks.iter().any(|leak| leak.remedy == LeakRemedy::Redact) {
        let (from, to) = (quoted(folder), quoted(&public_twin(folder)));
        steps.push(format!("run `proofmark redact {from} -o {to}`, and seal that folder"));
    }
    Error::new(format_args!("nothing was sealed: {} would leak if published", counted(leaks.len(), "file")))
        .hint(format_args!("{}; or pass --private if this set will not be published", steps.join(", then ")))
}

/// A free name beside `folder`. Redacting in place would destroy the only whole record.
fn public_twin(folder: &Path) -> PathBuf {
    let named = if folder.file_name().is_some() { Ok(folder.components().collect()) } else { folder.canonicalize() };
    let named: PathBuf = named.unwrap_or_default();
    let twin = |number: u32| {
        let mut twin = named.clone().into_os_string();
        twin.push(if number == 1 { "-public".to_owned() } else { format!("-public-{number}") });
        PathBuf::from(twin)
    };
    (1..u32::MAX).map(twin).find(|twin| twin.symlink_metadata().is_err()).unwrap_or_default()
}

/// A path as one word of a POSIX shell, which no command takes for an option.
fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    command_line([if path.starts_with('-') { format!("./{path}") } else { path.into_owned() }])
}
