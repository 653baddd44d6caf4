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

// Only the chosen command's options are built, which shortens every start.
// A doc comment on a group of options would replace the help below, so those have plain comments.
#[derive(Subcommand)]
#[command(defer = true)]
enum CliCommand {
    /// Record sessions from a TrueForge server into signed bundles
    Record(record::RecordArgs),
    /// Delete old sessions from a recorder's folder, and state where its record now starts
    ///
    /// The recorder does not fetch them again, unless they are used again. It may be running meanwhile.
    Prune(prune::PruneArgs),
    /// Turn saved logs of TrueForge events into signed bundles
    ///
    /// Reads API pages, arrays, JSON Lines and SSE text, in snake_case or camelCase, newest or oldest
    /// first. The bundle says that it was imported, and names the log's SHA-256.
    Import(import::ImportArgs),
    /// Verify bundles, receipts and sealed folders
    Verify(verify::VerifyArgs),
    /// Verify a bundle and show what happened in it, in the terminal or as a page
    Show(show::ShowArgs),
    /// Verify evidence and list every write in it, with its decision and its outcome
    Writes(writes::WritesArgs),
    /// Sign for one finding, as a reviewer whom the verifier's policy names
    Accept(accept::AcceptArgs),
    /// Copy bundles with their content withheld; the seals stay valid
    ///
    /// What remains is enough to check approvals: the types, ids and times of events, the tools called, and the decisions. No key is needed.
    Redact(redact::RedactArgs),
    /// List every file in a folder in a signed SHA256SUMS
    ///
    /// Unless the set is private, it refuses if any file shows a credential or a home path.
    Seal(seal::SealArgs),
    /// List a server's sessions, or the calls that wait for a decision
    Sessions(sessions::SessionsArgs),
    /// Allow or deny a session's waiting calls, and record the signed decisions with what followed
    Decide(decide::DecideArgs),
    /// Stand in front of MCP servers, and keep a signed log of every call that reaches them
    ///
    /// Point each TrueForge connector at http://ADDRESS/NAME. A call that may write is on disk before it is forwarded. `verify --witness DIR` then holds sessions against this log.
    Witness(witness::WitnessArgs),
    /// Send the approved calls in bundles to an MCP server again, and record what it does
    Replay(replay::ReplayArgs),
    /// Verify two runs of the same work, and compare their tools, their calls and the state they left
    Compare(compare::CompareArgs),
    /// Check a TrueForge server, and list what its saved agents can write with nobody asked
    Doctor(doctor::DoctorArgs),
    /// Make a signing key, and print its public half
    Keygen(keygen::KeygenArgs),
    /// Print a public key, for others to pass to --trust or to cosign
    Pubkey(pubkey::PubkeyArgs),
    /// Draft a commented policy from a bundle or a folder, with its pins filled in
    Draft(draft::DraftArgs),
    /// Print a JSON file's canonical form (RFC 8785), or the SHA-256 of that
    Canon(canon::CanonArgs),
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
    /// Print a manual page, or write them all into a folder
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

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn building_a_commands_options_keeps_its_description() {
        for listed in super::Cli::command().get_subcommands() {
            let mut built = listed.clone();
            built.build();
            assert!(listed.get_about().is_some(), "{listed}");
            assert_eq!((built.get_about(), built.get_long_about()), (listed.get_about(), listed.get_long_about()));
        }
    }
}
