//! The `verify-receipt` command.

fn main() -> std::process::ExitCode {
    proofmark::cli::receipt::main()
}
