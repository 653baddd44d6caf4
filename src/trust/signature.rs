//! Strict checking of SSHSIG signatures.

use ed25519_dalek::{Signature, VerifyingKey};
use ssh_key::{LineEnding, SshSig};

use super::key::PublicKey;

/// What a signature is for. Each has its own namespace, so none can pose as another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The seal of a bundle.
    Seal,
    /// A `SHA256SUMS` file.
    File,
    /// A person's decision on one call.
    Approval,
    /// The receipt of a comparison.
    Comparison,
    /// The seal of a segment of a witness's log.
    Witness,
}

impl Purpose {
    /// What `ssh-keygen -Y` takes after `-n`.
    pub fn namespace(self) -> &'static str {
        match self {
            Self::Seal => "proofmark-seal",
            Self::File => "file",
            Self::Approval => "proofmark-approval",
            Self::Comparison => "proofmark-comparison",
            Self::Witness => "proofmark-witness",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("it is not an SSH signature as ssh-keygen writes one")]
    Malformed,
    #[error("it was made with an {0} key, and only Ed25519 is accepted")]
    OtherAlgorithm(String),
    #[error("it was made for the namespace {found}, not {wanted}")]
    OtherPurpose { found: String, wanted: String },
    #[error("it does not match what it signs")]
    Invalid,
}

/// The key that signed `message`. This says nothing of whether that key is trusted.
///
/// `armoured` must be spelt exactly as `ssh-keygen` spells it: LF endings, the last one included.
pub fn signer_of(armoured: &str, purpose: Purpose, message: &[u8]) -> Result<PublicKey, SignatureError> {
    signer_in(armoured, purpose.namespace(), message)
}

/// As [`signer_of`], for a namespace that may be a later release's.
pub fn signer_in(armoured: &str, wanted: &str, message: &[u8]) -> Result<PublicKey, SignatureError> {
    let parsed = SshSig::from_pem(armoured).map_err(|_| SignatureError::Malformed)?;
    let one_spelling = parsed.to_pem(LineEnding::LF).is_ok_and(|spelling| spelling == armoured);
    // The version and the reserved field lie outside the signed bytes, so each has one value.
    if !one_spelling || parsed.version() != SshSig::VERSION || !parsed.reserved().is_empty() {
        return Err(SignatureError::Malformed);
    }
    let key = PublicKey::of(parsed.public_key())
        .filter(|_| parsed.algorithm().is_ed25519())
        .ok_or_else(|| SignatureError::OtherAlgorithm(parsed.algorithm().to_string()))?;
    if parsed.namespace() != wanted {
        return Err(SignatureError::OtherPurpose { found: parsed.namespace().to_owned(), wanted: wanted.to_owned() });
    }
    let signed = SshSig::signed_data(wanted, parsed.hash_alg(), message).map_err(|_| SignatureError::Malformed)?;
    // `ssh-key` would accept weak keys and small-order points; `verify_strict` does not.
    Signature::from_slice(parsed.signature_bytes())
        .and_then(|signature| VerifyingKey::from_bytes(key.bytes())?.verify_strict(&signed, &signature))
        .map_err(|_| SignatureError::Invalid)?;
    Ok(key)
}
