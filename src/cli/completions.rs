//! `proofmark completions`.

use std::io::Write;

use clap::Command;
use clap_complete::Shell;

use super::console;
use crate::error::Result;
use crate::finding::Verdict;

#[derive(clap::Args)]
#[command(
    after_help = "For example: proofmark completions bash > ~/.local/share/bash-completion/completions/proofmark"
)]
pub struct CompletionsArgs {
    /// The shell
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
    /// Complete verify-receipt instead of proofmark
    #[arg(long)]
    verify_receipt: bool,
}

impl CompletionsArgs {
    pub fn run(self, proofmark: Command, verify_receipt: Command) -> Result<Verdict> {
        let mut command = if self.verify_receipt { verify_receipt } else { proofmark };
        let name = command.get_name().to_owned();
        // The generator panics if it cannot write, as into a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        console::print(|out| out.write_all(&script))?;
        Ok(Verdict::Pass)
    }
}
