//! The kinds of finding. Each check declares its own, beside the logic that gives them.

use super::{Check, Verdict};

/// A kind of finding. Its name is stable: pipelines match on it.
#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    /// Kebab-case, unique.
    pub name: &'static str,
    /// The check that it counts against.
    pub check: Check,
    /// [`Verdict::Fail`] or [`Verdict::Unproven`].
    pub status: Verdict,
    /// What it means, in one sentence.
    pub meaning: &'static str,
    /// What to do next.
    pub advice: &'static str,
}

/// Declares a module's finding codes, and `ALL` to list them in the manual.
macro_rules! codes {
    ($($constant:ident = $name:literal, $check:ident, $status:ident, $meaning:literal, $advice:literal;)*) => {
        $(pub static $constant: $crate::finding::Code = $crate::finding::Code {
            name: $name,
            check: $crate::finding::Check::$check,
            status: $crate::finding::Verdict::$status,
            meaning: $meaning,
            advice: $advice,
        };)*
        pub static ALL: &[&$crate::finding::Code] = &[$(&$constant),*];
    };
}
pub(crate) use codes;
