//! The bundle: one session as hash-chained JSON Lines under one seal. `docs/format.md` is the
//! specification.
//!
//! ```text
//! {"entry":{"body":…,"kind":…,"parts":[[pointer,digest]…],"prev":…,"seq":…},"open":[[salt,value]…]}
//! {"seal":{"entries":…,"format":1,"head":…,"session":…,"time":…},"signature":…}
//! ```
//!
//! An entry's hash is the SHA-256 of the bytes of its `entry` object, a part's digest is the SHA-256
//! of the bytes of its `[salt,value]`, and the signature covers the bytes of the `seal` object. A
//! withheld part has `null` in `open`, which changes none of the three.

mod chunks;
pub mod codes;
mod derived;
#[cfg(feature = "evidence")]
mod draft;
mod entry;
#[cfg(feature = "evidence")]
mod head;
mod header;
mod line;
#[cfg(feature = "evidence")]
mod openings;
mod place;
mod reader;
#[cfg(feature = "evidence")]
pub mod redact;
mod seal;
mod shape;
mod shapes;
mod walk;
pub mod witness;
#[cfg(feature = "evidence")]
mod writer;

pub use chunks::{ChunkError, for_each_chunk};
pub use derived::{CallTarget, Reply, Unsent};
#[cfg(feature = "evidence")]
pub use draft::Draft;
pub use entry::{Content, Entry, Part};
#[cfg(feature = "evidence")]
pub use head::Head;
pub use header::{Header, MadeBy};
#[cfg(feature = "evidence")]
pub use openings::Openings;
pub use reader::{Intact, ReadError, read, read_with, recognise};
pub use shape::Class;
pub use shapes::{EntryKind, WitnessKind};
pub use walk::Rebuilt;
#[cfg(feature = "evidence")]
pub use writer::Writer;

/// The format version that this release writes, and the newest that it reads.
pub const FORMAT: u64 = 1;
