//! `proofmark prune`.

use std::path::PathBuf;

use jiff::Timestamp;

use super::console;
use super::keys::KeyArgs;
use super::record::moment;
use crate::error::Result;
use crate::finding::Verdict;
use crate::phrases::counted;
use crate::record;

#[derive(clap::Args)]
pub struct PruneArgs {
    /// The folder that `record --all` wrote
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Delete the sessions last active before then: 2027-01-31, 2027-01-31T09:00Z, or a time ago such as 400d
    #[arg(long, value_name = "TIME", value_parser = cutoff)]
    before: Timestamp,
    /// Only print the sessions that would go
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    key: KeyArgs,
}

/// `6m` is six minutes. Typed for six months, it would delete the whole record.
fn cutoff(text: &str) -> Result<Timestamp, &'static str> {
    match text.parse::<jiff::Span>() {
        Ok(span) if span.get_minutes() != 0 => Err("m stands for minutes: write months as 6mo, or give days or a date"),
        _ => moment(text),
    }
}

impl PruneArgs {
    pub fn run(self) -> Result<Verdict> {
        let key = self.key.load()?;
        let trust = record::trust_with_own(&key, None)?;
        let removed = record::prune(&self.folder, self.before, self.dry_run, &key, &trust)?;
        removed.iter().try_for_each(console::print_line)?;
        let (sessions, before) = (counted(removed.len(), "session"), self.before);
        console::tell(match self.dry_run {
            true => format!("{sessions} from before {before:.0} would go. Nothing was changed."),
            false => format!("Deleted {sessions} from before {before:.0}."),
        });
        Ok(Verdict::Pass)
    }
}
