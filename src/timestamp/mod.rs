//! RFC 3161 time stamps: an authority's signed word that it had seen a digest by some time.
//!
//! Checking one is a function from bytes and the caller's [`Roots`] to a [`Stamp`]. Only [`Authority`]
//! uses the network.

mod algorithms;
mod asn1;
#[cfg(feature = "cli")]
mod authority;
mod roots;
mod token;

#[cfg(feature = "cli")]
pub use authority::Authority;
use jiff::Timestamp;
pub use roots::Roots;

/// What a sound token by a trusted authority says.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Stamp {
    /// What was stamped existed by then.
    pub time: Timestamp,
    /// The subject of the authority's certificate.
    pub authority: String,
}

/// Why a token dates nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says it")]
pub enum StampError {
    #[error("is not an RFC 3161 time stamp")]
    Malformed,
    #[error("is an authority's refusal, with the status {0}")]
    Refused(u8),
    #[error("uses {0}, which is not supported")]
    Unsupported(&'static str),
    #[error("was made for other bytes")]
    OtherData,
    #[error("does not match its authority's signature")]
    Altered,
    #[error("does not hold its authority's certificate")]
    NoCertificate,
    #[error("is by {authority}, whose certificate {why}")]
    Untrusted { authority: String, why: String },
}
