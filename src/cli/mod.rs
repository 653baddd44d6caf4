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
mod exit;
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
mod reporting;
mod seal;
mod selection;
mod server;
mod sessions;
mod show;
mod signals;
mod terms;
mod verify;
mod witness;
mod writes;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Record TrueForge agent sessions, and verify that every write was approved first.
#[derive(Parser)]
#[command(name = "proofmark", version, max_term_width = 100, after_help = exit::CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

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
    exit::code(match Cli::parse().command {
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
        Command::Completions(args) => args.run(Cli::command(), receipt::Cli::command()),
        Command::Man(args) => args.run(Cli::command(), receipt::Cli::command()),
    })
}
