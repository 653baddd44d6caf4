//! `proofmark keygen`.

use std::path::PathBuf;

use super::{console, keys};
use crate::error::{Error, Result};
use crate::files::Existing;
use crate::finding::Verdict;

#[derive(clap::Args)]
pub struct KeygenArgs {
    /// Write the private key here, and the public key beside it as FILE.pub [default: this machine's key]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The name that reports give the key's owner
    #[arg(long, default_value = keys::OWN_KEY_NAME)]
    name: String,
    /// Replace a key that is already there; what it signed can then be verified only with its old public key
    #[arg(long)]
    force: bool,
}

impl KeygenArgs {
    pub fn run(self) -> Result<Verdict> {
        if self.name.contains(char::is_control) {
            return Err(Error::new("--name must be one line of plain text"));
        }
        let path = self.output.clone().map_or_else(keys::own_key_path, Ok)?;
        if self.output.is_none() && !self.force && path.exists() {
            return Err(Error::new(format_args!("this machine already has a key, in {}", path.display())).hint(
                "`proofmark pubkey` prints its public half; pass -o FILE for a second key, or --force to replace it",
            ));
        }
        let key = keys::create(&path, &self.name, Existing::from_force(self.force))?;
        console::tell(format_args!(
            "Wrote the private key to {} and the public key to {}.",
            path.display(),
            keys::public_path(&path).display()
        ));
        console::print_line(key.public_line()?)?;
        Ok(Verdict::Pass)
    }
}
