//! SHA-256, with one spelling: 64 lower-case hex digits.

use std::fmt;

use sha2::{Digest as _, Sha256};

/// A SHA-256 digest.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The digest of these exact bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Reads 64 hex digits in either case, as people and other tools write them.
    pub fn parse(hex: &str) -> Option<Self> {
        (hex.len() == 64).then(|| const_hex::decode_to_array(hex).ok().map(Self))?
    }

    /// Whether `hex` is this digest in its one spelling.
    pub fn is_spelt(&self, hex: &str) -> bool {
        self.hex().as_str() == hex
    }

    pub(crate) fn hex(&self) -> const_hex::Buffer<32> {
        let mut buffer = const_hex::Buffer::new();
        buffer.format(&self.0);
        buffer
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.hex().as_str())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl serde::Serialize for Digest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Digest {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(source)?).ok_or_else(|| serde::de::Error::custom("not a SHA-256 digest"))
    }
}
