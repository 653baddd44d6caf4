//! Public keys, of the kinds that OpenSSH signs with.

use std::fmt;

use ssh_key::public::KeyData;
use ssh_key::{Fingerprint, HashAlg};

/// An Ed25519, ECDSA, RSA or security key. It displays as its OpenSSH fingerprint, by which it is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicKey {
    fingerprint: [u8; 32],
    ed25519: Option<[u8; 32]>,
}

/// Below this, a modulus can be factored. Above it, the `rsa` crate does not verify.
const RSA_BITS: std::ops::RangeInclusive<u32> = 2048..=8192;

impl PublicKey {
    /// `Err` describes a key whose signatures cannot be checked.
    pub(super) fn of(data: &KeyData) -> Result<Self, String> {
        match data {
            KeyData::Rsa(rsa) if !RSA_BITS.contains(&rsa.key_size()) => {
                return Err(format!("an RSA key of {} bits", rsa.key_size()));
            }
            KeyData::Ed25519(_) | KeyData::Ecdsa(_) | KeyData::Rsa(_) => {}
            KeyData::SkEd25519(_) | KeyData::SkEcdsaSha2NistP256(_) => {}
            KeyData::Certificate(_) => return Err("a certificate".to_owned()),
            other => return Err(format!("a key of the type {}", other.algorithm())),
        }
        let fingerprint = data.fingerprint(HashAlg::Sha256).sha256().ok_or("a key with no fingerprint")?;
        Ok(Self { fingerprint, ed25519: data.ed25519().map(|key| key.0) })
    }

    /// The 32 bytes of a plain Ed25519 key, the only kind that seals bundles.
    pub fn ed25519(&self) -> Option<&[u8; 32]> {
        self.ed25519.as_ref()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Fingerprint::Sha256(self.fingerprint).fmt(out)
    }
}

impl serde::Serialize for PublicKey {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Whether this is an Ed25519 point for which anyone could sign, or no point at all.
pub(super) fn is_weak(data: &KeyData) -> bool {
    let point = data.ed25519().or_else(|| data.sk_ed25519().map(|key| key.public_key()));
    point.is_some_and(|point| !ed25519_dalek::VerifyingKey::from_bytes(&point.0).is_ok_and(|point| !point.is_weak()))
}
