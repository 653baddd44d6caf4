//! Strict checking of SSHSIG signatures.

use std::cell::Cell;

use ed25519_dalek::{Verifier, VerifyingKey};
use ssh_key::public::KeyData;
use ssh_key::{Algorithm, LineEnding, Signature, SshSig};

use super::key::{PublicKey, is_weak};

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
    /// A reviewer's acceptance of one finding.
    Acceptance,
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
            Self::Acceptance => "proofmark-acceptance",
        }
    }

    /// The stored formats that programs sign fix their algorithm. People sign with the keys that they have.
    pub(super) fn needs_ed25519(self) -> bool {
        matches!(self, Self::Seal | Self::Witness | Self::Comparison)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("it is not an SSH signature as ssh-keygen writes one")]
    Malformed,
    #[error("it was made with {0}, which is not accepted for this")]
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
    let key = signer_in(armoured, purpose.namespace(), message)?;
    if purpose.needs_ed25519() && key.ed25519().is_none() {
        return Err(SignatureError::OtherAlgorithm("a key other than Ed25519".to_owned()));
    }
    Ok(key)
}

/// As [`signer_of`], for any kind of key, and a namespace that may be another program's or a later release's.
pub fn signer_in(armoured: &str, wanted: &str, message: &[u8]) -> Result<PublicKey, SignatureError> {
    let parsed = SshSig::from_pem(armoured).map_err(|_| SignatureError::Malformed)?;
    let one_spelling = parsed.to_pem(LineEnding::LF).is_ok_and(|spelling| spelling == armoured);
    // The version and the reserved field lie outside the signed bytes, so each has one value.
    if !one_spelling || parsed.version() != SshSig::VERSION || !parsed.reserved().is_empty() {
        return Err(SignatureError::Malformed);
    }
    let key = PublicKey::of(parsed.public_key()).map_err(SignatureError::OtherAlgorithm)?;
    if parsed.algorithm() == (Algorithm::Rsa { hash: None }) {
        return Err(SignatureError::OtherAlgorithm("RSA and SHA-1".to_owned()));
    }
    if parsed.namespace() != wanted {
        return Err(SignatureError::OtherPurpose { found: parsed.namespace().to_owned(), wanted: wanted.to_owned() });
    }
    let signed = SshSig::signed_data(wanted, parsed.hash_alg(), message).map_err(|_| SignatureError::Malformed)?;
    is_sound(parsed.public_key(), &signed, parsed.signature()).then_some(key).ok_or(SignatureError::Invalid)
}

/// The namespace that a signature says it is for.
pub fn namespace_of(armoured: &str) -> Option<String> {
    SshSig::from_pem(armoured).ok().map(|parsed| parsed.namespace().to_owned())
}

pub(super) fn is_sound(key: &KeyData, signed: &[u8], signature: &Signature) -> bool {
    if !key.is_rsa() && key.algorithm() != signature.algorithm() {
        return false;
    }
    match key.ed25519() {
        // `ssh-key` would accept weak keys and small-order points; `verify_strict` does not.
        Some(key) => ed25519_dalek::Signature::from_slice(signature.as_bytes())
            .and_then(|signature| decoded(&key.0)?.verify_strict(signed, &signature))
            .is_ok(),
        None => !is_weak(key) && key.verify(signed, signature).is_ok(),
    }
}

/// Decoding a key takes a tenth of a signature's check, and the bundles of a set mostly share one.
fn decoded(key: &[u8; 32]) -> Result<VerifyingKey, ed25519_dalek::SignatureError> {
    thread_local!(static LATEST: Cell<Option<VerifyingKey>> = const { Cell::new(None) });
    match LATEST.get() {
        Some(latest) if latest.as_bytes() == key => Ok(latest),
        _ => VerifyingKey::from_bytes(key).inspect(|decoded| LATEST.set(Some(*decoded))),
    }
}
