//! From a command's result to its exit code.

use std::process::ExitCode;

use super::console;
use crate::error::Result;
use crate::finding::Verdict;

/// As a command's help gives them.
pub const CODES: &str = "Exit codes: 0 pass, 1 fail, 2 error (nothing was judged), 3 unproven.";

/// A command that judges nothing gives [`Verdict::Pass`] when it has done its job.
pub fn code(result: Result<Verdict>) -> ExitCode {
    let verdict = result.unwrap_or_else(|error| {
        console::error(&error);
        Verdict::Error
    });
    verdict.exit_code().into()
}
