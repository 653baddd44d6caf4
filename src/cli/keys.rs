//! Finding the key to sign with, and this machine's own key.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::console;
use crate::error::{Context, Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::report::terminal::Escaped;
use crate::ssh_agent;
use crate::trust::{SigningKey, Trust};

#[derive(clap::Args)]
pub struct KeyArgs {
    /// Sign with this OpenSSH private key, or through ssh-agent if it is a public one [default: this machine's key, made on first use]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl KeyArgs {
    pub fn is_given(&self) -> bool {
        self.key.is_some()
    }

    /// A key that can seal bundles, so that no work is done for one that cannot.
    pub fn load(&self) -> Result<SigningKey> {
        let key = self.load_any()?;
        key.ed25519()?;
        Ok(key)
    }

    /// A key of any kind, for what people sign.
    pub fn load_any(&self) -> Result<SigningKey> {
        if let Some(path) = &self.key {
            return read(path);
        }
        let path = own_key_path()?;
        if !path.exists() {
            match create(&path, OWN_KEY_NAME, Existing::Refuse) {
                Ok(key) => {
                    console::tell(format_args!(
                        "Made a signing key, {}, in {}. It is trusted on this machine.",
                        key.public(),
                        path.display()
                    ));
                    console::tell(format_args!(
                        "Others can verify with --trust and a copy of {}.",
                        public_path(&path).display()
                    ));
                    return Ok(key);
                }
                // Another first use got there first.
                Err(_) if path.exists() => {}
                Err(error) => return Err(error),
            }
        }
        read(&path)
    }
}

pub const OWN_KEY_NAME: &str = "proofmark";

/// Loads a private key, asking for its passphrase if it has one, or finds a public key's in ssh-agent.
pub fn read(path: &Path) -> Result<SigningKey> {
    let ask = || {
        rpassword::prompt_password(format!("Passphrase for {}: ", Escaped(path.display()))).map_err(|_| {
            Error::new("the key has a passphrase, and there is no terminal to ask for it on")
                .hint("in a pipeline, use a key without one")
        })
    };
    let text = files::read_text(path)?;
    let key = match ssh_key::PublicKey::from_openssh(text.trim()) {
        Ok(_) if text.trim().lines().count() > 1 => Err(Error::new("it lists several keys").hint("name one .pub file")),
        Ok(public) => ssh_agent::key(public),
        Err(_) => SigningKey::from_openssh(&text, ask),
    };
    key.map_err(|error| error.within(path.display()))
}

pub fn own_key_path() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy()
        .context("cannot find your config folder")
        .map_err(|error| error.hint("set XDG_CONFIG_HOME"))?;
    Ok(folders.config_dir().join("proofmark").join("key"))
}

pub fn public_path(private: &Path) -> PathBuf {
    private.with_added_extension("pub")
}

/// Writes a new key pair, making its folder if need be.
pub fn create(path: &Path, comment: &str, existing: Existing) -> Result<SigningKey> {
    files::make_private_folder(files::folder_of(path))?;
    let key = SigningKey::generate(comment)?;
    // Opened first, so that a public key that is in the way leaves no private key behind.
    let mut public = NewFile::create(&public_path(path), existing, Readers::Anyone)?;
    std::io::Write::write_all(&mut public, format!("{}\n", key.public_line()?).as_bytes())
        .context("cannot write the public key")?;
    NewFile::save(path, key.to_openssh()?.as_bytes(), existing, Readers::Owner)?;
    public.commit()?;
    Ok(key)
}

/// What is trusted when the caller names nothing: this machine's own key, if it has one.
pub fn own_trust() -> Result<Trust> {
    match own_key_path().map(|path| public_path(&path)) {
        Ok(path) if path.exists() => Trust::load(&path),
        _ => Ok(Trust::default()),
    }
}
