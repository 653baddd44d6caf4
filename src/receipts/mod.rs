//! Other projects' evidence formats, lowered onto the trail and the checks.

use crate::finding::Code;

/// Every code that these formats can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    std::iter::empty()
}
