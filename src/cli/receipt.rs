//! The `verify-receipt` command.

use std::process::ExitCode;

use clap::Parser;

/// Verify a receipt or a bundle.
#[derive(Parser)]
#[command(name = "verify-receipt", version)]
pub(super) struct Cli {
    #[command(flatten)]
    verify: super::verify::Args,
}

/// Runs `verify-receipt`.
pub fn main() -> ExitCode {
    super::exit_code(Cli::parse().verify.run())
}
