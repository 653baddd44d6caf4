//! The names of a log's files, and of the MCP sessions that it opens.

/// The open segment, without a seal. It and `NEXT_FILE` are no part of the log, or of a set.
pub const JOURNAL_FILE: &str = ".proofmark-witness.journal";

/// A sealed segment that is about to get its name.
pub const NEXT_FILE: &str = ".proofmark-witness.next";

/// The file that a witness keeps the segment `number` in.
pub fn file_name(number: u32) -> String {
    format!("witness-{number:08}.jsonl")
}

/// The number in a name that [`file_name`] gave.
pub fn number_in(name: &str) -> Option<u32> {
    let number = name.strip_prefix("witness-")?.strip_suffix(".jsonl")?.parse().ok()?;
    (file_name(number) == name).then_some(number)
}

/// How every MCP session id that is issued for `log` starts.
pub fn session_prefix(log: &str) -> String {
    format!("{SESSION_MARK}{log}-")
}

/// The log that an MCP session id says that it comes from. Only that log's `McpSession` record shows it.
pub fn log_named_in(session: &str) -> Option<&str> {
    Some(session.strip_prefix(SESSION_MARK)?.split_once('-')?.0)
}

const SESSION_MARK: &str = "pmw-";
