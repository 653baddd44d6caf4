//! What the examples that tell a story share.

pub mod http;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use proofmark::SigningKey;
use proofmark::internals::files::{Existing, NewFile, Readers};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Cargo builds no other program for an example, so it stands in for both of Proofmark's.
const ROLE: &str = "PROOFMARK_EXAMPLE_ROLE";

/// Runs `story`, or the program that [`Folder::command`] started this one as.
pub fn main(story: impl FnOnce() -> Result) -> ExitCode {
    match std::env::var(ROLE).as_deref() {
        Ok("proofmark") => proofmark::internals::cli::main(),
        Ok("verify-receipt") => proofmark::internals::cli::verify_receipt(),
        _ => story().map_or_else(
            |error| {
                eprintln!("error: {error}");
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        ),
    }
}

pub fn heading(text: &str) {
    let bold = anstyle::Style::new().bold();
    anstream::println!("\n{bold}{text}{bold:#}");
}

/// Where a story's files go: beside this program, in Cargo's target folder.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new(name: &str) -> Result<Self> {
        let folder = Self(std::env::current_exe()?.with_file_name(name));
        if folder.0.exists() {
            std::fs::remove_dir_all(&folder.0)?;
        }
        std::fs::create_dir(&folder.0)?;
        Ok(folder)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    /// Makes a key, and saves it under `name`.
    pub fn key(&self, name: &str, owner: &str) -> Result<SigningKey> {
        let key = SigningKey::generate(owner)?;
        NewFile::save(&self.path(name), key.to_openssh()?.as_bytes(), Existing::Refuse, Readers::Owner)?;
        Ok(key)
    }

    /// Shows a command, and makes it ready to run in this folder.
    pub fn command(&self, line: &str) -> Result<Command> {
        println!("\n$ {line}");
        let mut words = line.split(' ');
        let mut command = Command::new(std::env::current_exe()?);
        command.env(ROLE, words.next().unwrap_or_default()).args(words).current_dir(&self.0);
        Ok(command)
    }

    /// Shows a command and what it prints, which must include `says`.
    pub fn run(&self, line: &str, exit_code: i32, says: &[&str]) -> Result {
        let ran = self.command(line)?.output()?;
        let printed = String::from_utf8([ran.stderr, ran.stdout].concat())?;
        print!("{printed}");
        if ran.status.code() != Some(exit_code) {
            return Err(format!("that should have exited with {exit_code}, and gave {}", ran.status).into());
        }
        match says.iter().find(|text| !printed.contains(**text)) {
            Some(text) => Err(format!("that should have said: {text}").into()),
            None => Ok(()),
        }
    }
}
