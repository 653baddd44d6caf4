//! JSON as evidence needs it: read without loss, written in one spelling, and hashed.
//!
//! Real servers send lone surrogates, duplicate keys and integers past 2^53, which `serde_json`
//! refuses or silently changes. So text is read into an index over its own bytes ([`Doc`]), which
//! accepts what JavaScript accepts and notes, per value, whether it is spelt as RFC 8785 spells it
//! and whether RFC 8785 could carry it at all.

#[cfg(feature = "evidence")]
mod abridge;
mod canonical;
mod diff;
mod digest;
mod doc;
#[cfg(feature = "evidence")]
mod hashing;
mod javascript;
mod lanes;
mod node;
mod scalar;
mod scan;
mod string;
mod view;

#[cfg(feature = "evidence")]
pub use abridge::abridged;
pub use canonical::{canonical, write_canonical, write_object, write_string};
pub use diff::{Change, Difference, differences, each_difference};
pub use digest::Digest;
pub use doc::Doc;
#[cfg(feature = "evidence")]
pub use hashing::Hashing;
pub use javascript::{restringified, restringified_object};
pub use scalar::same_bytes;
pub use scan::{Problem, SyntaxError, Tape};
pub use view::{Json, Kind};
