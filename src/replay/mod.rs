//! Sending proven calls to an MCP server again, and comparing two runs.

use crate::finding::Code;

/// Every code that a comparison can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    std::iter::empty()
}
