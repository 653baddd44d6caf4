//! The command line: parse, call the library, print, and turn the verdict into an exit code.

mod accept;
mod canon;
mod classes;
mod compare;
mod completions;
mod console;
mod decide;
mod doctor;
mod draft;
mod import;
mod keygen;
mod keys;
mod man;
mod probes;
mod prune;
mod pubkey;
pub mod receipt;
mod record;
mod redact;
mod repeat;
mod replay;
mod seal;
mod selection;
mod server;
mod sessions;
mod show;
mod verify;
mod witness;
mod writes;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Result;
use crate::finding::Verdict;

/// Record TrueForge agent sessions, and verify that every write was approved first.
#[derive(Parser)]
#[command(name = "proofmark", version, max_term_width = 100, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 pass, 1 fail, 2 error (nothing was judged), 3 unproven.";

/// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
enum Command {
    Record(record::Args),
    Prune(prune::Args),
    Import(import::Args),
    Verify(verify::Args),
    Show(show::Args),
    Writes(writes::Args),
    Accept(accept::Args),
    Redact(redact::Args),
    Seal(seal::Args),
    Sessions(sessions::Args),
    Decide(decide::Args),
    Witness(witness::Args),
    Replay(replay::Args),
    Compare(compare::Args),
    Doctor(doctor::Args),
    Keygen(keygen::Args),
    Pubkey(pubkey::Args),
    Draft(draft::Args),
    Canon(canon::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Runs `proofmark`.
pub fn main() -> ExitCode {
    exit_code(match Cli::parse().command {
        Command::Record(args) => args.run(),
        Command::Prune(args) => args.run(),
        Command::Import(args) => args.run(),
        Command::Verify(args) => args.run(),
        Command::Show(args) => args.run(),
        Command::Writes(args) => args.run(),
        Command::Accept(args) => args.run(),
        Command::Redact(args) => args.run(),
        Command::Seal(args) => args.run(),
        Command::Sessions(args) => args.run(),
        Command::Decide(args) => args.run(),
        Command::Witness(args) => args.run(),
        Command::Replay(args) => args.run(),
        Command::Compare(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::Keygen(args) => args.run(),
        Command::Pubkey(args) => args.run(),
        Command::Draft(args) => args.run(),
        Command::Canon(args) => args.run(),
        Command::Completions(args) => args.run(),
        Command::Man(args) => args.run(),
    })
}

/// A command that judges nothing gives [`Verdict::Pass`] when it has done its job.
fn exit_code(result: Result<Verdict>) -> ExitCode {
    let verdict = result.unwrap_or_else(|error| {
        console::error(&error);
        Verdict::Error
    });
    verdict.exit_code().into()
}
