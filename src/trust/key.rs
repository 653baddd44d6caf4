//! OpenSSH Ed25519 key files.

use std::fmt;

use ssh_key::public::{Ed25519PublicKey, KeyData};
use ssh_key::{Algorithm, HashAlg, LineEnding, PrivateKey};

use super::signature::Purpose;
use crate::error::{Context, Error, Result};

/// An Ed25519 public key. It displays as its OpenSSH fingerprint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicKey(pub(super) Ed25519PublicKey);

impl PublicKey {
    pub(super) fn of(data: &KeyData) -> Option<Self> {
        data.ed25519().copied().map(Self)
    }

    /// The 32 bytes of the key.
    pub fn bytes(&self) -> &[u8; 32] {
        &self.0.0
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        KeyData::Ed25519(self.0).fingerprint(HashAlg::Sha256).fmt(out)
    }
}

/// A private key that is ready to sign.
pub struct SigningKey {
    private: PrivateKey,
    public: PublicKey,
}

impl SigningKey {
    /// Makes a new key. `comment` names its owner in reports.
    pub fn generate(comment: &str) -> Result<Self> {
        let mut private = PrivateKey::random(&mut rand::rng(), Algorithm::Ed25519).context("cannot make a key")?;
        private.set_comment(comment);
        Self::checked(private)
    }

    /// Reads the text of an OpenSSH private key file. `passphrase` is called only if it has one.
    pub fn from_openssh(text: &str, passphrase: impl FnOnce() -> Result<String>) -> Result<Self> {
        if text.trim_start().starts_with("ssh-") {
            return Err(Error::new("this is a public key").hint("signing needs the private key: the file without .pub"));
        }
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let stored = PrivateKey::from_openssh(lines.join("\n"))
            .context("not an OpenSSH private key")
            .map_err(|error| error.hint(MAKE_ONE))?;
        // Refuse another kind of key before asking for its passphrase.
        ed25519_of(&stored)?;
        if !stored.is_encrypted() {
            return Self::checked(stored);
        }
        Self::checked(stored.decrypt(passphrase()?).map_err(|_| Error::new("wrong passphrase"))?)
    }

    fn checked(private: PrivateKey) -> Result<Self> {
        let public = ed25519_of(&private)?;
        // Signing under a public half that is not the secret's own would leak the secret.
        let secret = private.key_data().ed25519().map(|pair| pair.private.to_bytes());
        let derived = secret.map(|secret| ed25519_dalek::SigningKey::from_bytes(&secret).verifying_key());
        if derived.is_none_or(|derived| derived.as_bytes() != public.bytes()) {
            return Err(Error::new("the key's public and private halves do not match"));
        }
        Ok(Self { private, public })
    }

    /// The public half.
    pub fn public(&self) -> PublicKey {
        self.public
    }

    /// The text of the private key file, not encrypted.
    pub fn to_openssh(&self) -> Result<impl std::ops::Deref<Target = String> + use<>> {
        self.private.to_openssh(LineEnding::LF).context("cannot encode the key")
    }

    /// The line for a `.pub` file or a trust list.
    pub fn public_line(&self) -> Result<String> {
        self.private.public_key().to_openssh().context("cannot encode the key")
    }

    /// An armoured SSHSIG over `message`, as `ssh-keygen -Y sign` writes it.
    pub fn sign(&self, purpose: Purpose, message: &[u8]) -> Result<String> {
        let signature = self.private.sign(purpose.namespace(), HashAlg::Sha512, message);
        signature.and_then(|signature| signature.to_pem(LineEnding::LF)).context("cannot sign")
    }

    /// A bare Ed25519 signature, for an envelope that names its own purpose in `message`.
    pub fn sign_bare(&self, message: &[u8]) -> Result<[u8; 64]> {
        let pair = self.private.key_data().ed25519().ok_or_else(|| Error::new("not an Ed25519 key"))?;
        let key = ed25519_dalek::SigningKey::try_from(pair).context("cannot sign")?;
        Ok(ed25519_dalek::Signer::sign(&key, message).to_bytes())
    }
}

const MAKE_ONE: &str = "make one with `proofmark keygen -o FILE` or `ssh-keygen -t ed25519`";

fn ed25519_of(private: &PrivateKey) -> Result<PublicKey> {
    PublicKey::of(private.public_key().key_data()).ok_or_else(|| {
        Error::new(format_args!("the key is {}, and only Ed25519 keys can sign", private.algorithm())).hint(MAKE_ONE)
    })
}

impl serde::Serialize for PublicKey {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
