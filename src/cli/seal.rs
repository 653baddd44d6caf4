//! `proofmark seal`.

use std::path::PathBuf;

use indicatif::HumanBytes;

use super::console;
use super::keys::KeyArgs;
use crate::error::Result;
use crate::files::Existing;
use crate::finding::Verdict;
use crate::report::terminal::counted;
use crate::sets::{self, Audience};

/// List every file in a folder in a signed SHA256SUMS
#[derive(clap::Args)]
pub struct Args {
    /// The folder, with its subfolders
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The set will not be published, so credentials and home paths may be in the clear
    #[arg(long)]
    private: bool,
    /// Replace the SHA256SUMS and SHA256SUMS.sig that are already there
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    key: KeyArgs,
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let key = self.key.load()?;
        let audience = if self.private { Audience::Private } else { Audience::Public };
        let bar = console::progress("Hashing", "{bytes}/{total_bytes}");
        let sealed = sets::seal(&self.folder, &key, audience, Existing::from_force(self.force), |done, total| {
            bar.set_length(total);
            bar.set_position(done);
        });
        drop(bar);
        let sealed = sealed?;
        console::tell(format_args!(
            "Sealed {} ({}) with the key {}.",
            counted(sealed.files, "file"),
            HumanBytes(sealed.bytes),
            key.public()
        ));
        console::print_line(self.folder.join(sets::LIST).display())?;
        Ok(Verdict::Pass)
    }
}
