//! Whether some bundles are all of a server's record: the recorder's statement of scope, and the checks
//! against it and against an earlier copy. All of it is values to values.

pub mod check;
pub mod codes;
pub mod envelope;
pub mod previous;
pub mod reach;
mod statement;

pub use statement::{Scope, SessionFilter, SignedScope, StatedSession, StatedState};

/// The name of the statement in a folder.
pub const FILE: &str = "SCOPE";
