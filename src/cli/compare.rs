//! `proofmark compare`.

use crate::error::{Error, Result};
use crate::finding::Verdict;

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        Err(Error::new("this version does not have the compare command"))
    }
}
