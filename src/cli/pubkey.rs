//! `proofmark pubkey`.

use std::io::Write;
use std::path::PathBuf;

use super::{console, keys};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::finding::Verdict;
use crate::report::attestation;

#[derive(clap::Args)]
pub struct PubkeyArgs {
    /// An OpenSSH key file, public or private [default: this machine's key]
    #[arg(value_name = "FILE")]
    key: Option<PathBuf>,
    /// Print an Ed25519 key as PEM, which cosign and OpenSSL read
    #[arg(long)]
    pem: bool,
}

impl PubkeyArgs {
    pub fn run(self) -> Result<Verdict> {
        let path = match self.key {
            Some(path) => path,
            None => Some(keys::own_key_path()?).filter(|path| path.exists()).ok_or_else(|| {
                Error::new("this machine has no key yet").hint("make one with `proofmark keygen`, or name a key file")
            })?,
        };
        let text = files::read_text(&path)?;
        let line = if text.contains("PRIVATE KEY-----") { keys::read(&path)?.public_line()? } else { text };
        let not_a_key = || format!("{} is not one OpenSSH key", path.display());
        let key = ssh_key::PublicKey::from_openssh(line.trim()).context(not_a_key())?;
        if line.trim().lines().count() > 1 {
            return Err(Error::new(not_a_key()));
        }
        if self.pem {
            let key =
                key.key_data().ed25519().ok_or_else(|| Error::new("--pem is for the Ed25519 keys that attest"))?;
            console::print(|out| out.write_all(attestation::pem(&key.0).as_bytes()))?;
        } else {
            console::print_line(line.trim())?;
        }
        Ok(Verdict::Pass)
    }
}
