//! The `verify-receipt` command.

fn main() -> std::process::ExitCode {
    proofmark::internals::cli::verify_receipt()
}
