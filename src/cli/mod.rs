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
    command: CliCommand,
}

/// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
enum CliCommand {
    Record(record::RecordArgs),
    Prune(prune::PruneArgs),
    Import(import::ImportArgs),
    Verify(verify::VerifyArgs),
    Show(show::ShowArgs),
    Writes(writes::WritesArgs),
    Accept(accept::AcceptArgs),
    Redact(redact::RedactArgs),
    Seal(seal::SealArgs),
    Sessions(sessions::SessionsArgs),
    Decide(decide::DecideArgs),
    Witness(witness::WitnessArgs),
    Replay(replay::ReplayArgs),
    Compare(compare::CompareArgs),
    Doctor(doctor::DoctorArgs),
    Keygen(keygen::KeygenArgs),
    Pubkey(pubkey::PubkeyArgs),
    Draft(draft::DraftArgs),
    Canon(canon::CanonArgs),
    Completions(completions::CompletionsArgs),
    Man(man::ManArgs),
}

/// Runs `proofmark`.
pub fn main() -> ExitCode {
    exit::code(match Cli::parse().command {
        CliCommand::Record(args) => args.run(),
        CliCommand::Prune(args) => args.run(),
        CliCommand::Import(args) => args.run(),
        CliCommand::Verify(args) => args.run(),
        CliCommand::Show(args) => args.run(),
        CliCommand::Writes(args) => args.run(),
        CliCommand::Accept(args) => args.run(),
        CliCommand::Redact(args) => args.run(),
        CliCommand::Seal(args) => args.run(),
        CliCommand::Sessions(args) => args.run(),
        CliCommand::Decide(args) => args.run(),
        CliCommand::Witness(args) => args.run(),
        CliCommand::Replay(args) => args.run(),
        CliCommand::Compare(args) => args.run(),
        CliCommand::Doctor(args) => args.run(),
        CliCommand::Keygen(args) => args.run(),
        CliCommand::Pubkey(args) => args.run(),
        CliCommand::Draft(args) => args.run(),
        CliCommand::Canon(args) => args.run(),
        CliCommand::Completions(args) => args.run(Cli::command(), receipt::ReceiptCli::command()),
        CliCommand::Man(args) => args.run(Cli::command(), receipt::ReceiptCli::command()),
    })
}
