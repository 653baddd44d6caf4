//! Making keys, reading private ones, and signing. No verdict needs this.

use ssh_key::{Algorithm, HashAlg, LineEnding, PrivateKey, Signature, SshSig};

use super::key::PublicKey;
use super::signature::{self, Purpose};
use crate::error::{Context, Error, Result};

/// A key that is ready to sign.
pub struct SigningKey {
    secret: Secret,
    /// With its comment.
    line: ssh_key::PublicKey,
    public: PublicKey,
}

enum Secret {
    Here(Box<PrivateKey>),
    /// Another program holds it, and signs these very bytes.
    Elsewhere(Box<ExternalSigner>),
}

type ExternalSigner = dyn Fn(&[u8]) -> Result<Signature> + Send + Sync;

const MAKE_ONE: &str = "make one with `proofmark keygen -o FILE` or `ssh-keygen -t ed25519`";

impl SigningKey {
    /// Makes a new Ed25519 key. `comment` names its owner in reports.
    #[cfg(feature = "evidence")]
    pub fn generate(comment: &str) -> Result<Self> {
        let mut private = PrivateKey::from(ssh_key::private::Ed25519Keypair::random(&mut rand::rng()));
        private.set_comment(comment);
        Self::checked(private)
    }

    /// Reads the text of an OpenSSH private key file. `passphrase` is called only if it has one.
    #[cfg(feature = "evidence")]
    pub fn from_openssh(text: &str, passphrase: impl FnOnce() -> Result<String>) -> Result<Self> {
        if ssh_key::PublicKey::from_openssh(text.trim()).is_ok() {
            return Err(Error::new("this is a public key").hint("signing needs the private key: the file without .pub"));
        }
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let stored = PrivateKey::from_openssh(lines.join("\n"))
            .context("not an OpenSSH private key")
            .map_err(|error| error.hint(MAKE_ONE))?;
        // Refuse a key that cannot sign before asking for its passphrase.
        usable(stored.public_key())?;
        if matches!(stored.algorithm(), Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256) {
            return Err(Error::new("this key's secret is in a security key")
                .hint("add it to ssh-agent with `ssh-add`, and name its .pub file instead"));
        }
        if !stored.is_encrypted() {
            return Self::checked(stored);
        }
        Self::checked(stored.decrypt(passphrase()?).map_err(|_| Error::new("wrong passphrase"))?)
    }

    /// A key whose secret is with whoever answers `sign`.
    pub(crate) fn held_elsewhere(
        line: ssh_key::PublicKey,
        sign: impl Fn(&[u8]) -> Result<Signature> + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Self { public: usable(&line)?, line, secret: Secret::Elsewhere(Box::new(sign)) })
    }

    fn checked(private: PrivateKey) -> Result<Self> {
        let public = usable(private.public_key())?;
        // Signing under an Ed25519 public half that is not the secret's own would leak the secret.
        let secret = private.key_data().ed25519().map(|pair| pair.private.to_bytes());
        let derived = secret.map(|secret| ed25519_dalek::SigningKey::from_bytes(&secret).verifying_key().to_bytes());
        if derived.as_ref() != public.ed25519() {
            return Err(Error::new("the key's public and private halves do not match"));
        }
        Ok(Self { line: private.public_key().clone(), public, secret: Secret::Here(Box::new(private)) })
    }

    /// The public half.
    pub fn public(&self) -> PublicKey {
        self.public
    }

    /// The public bytes, or the error that this key cannot do what only Ed25519 keys can.
    pub(crate) fn ed25519(&self) -> Result<&[u8; 32]> {
        self.public.ed25519().ok_or_else(|| {
            let kind = self.line.algorithm();
            Error::new(format_args!("the key is {kind}, and only Ed25519 keys sign bundles, receipts and attestations"))
                .hint(MAKE_ONE)
        })
    }

    /// The text of the private key file, not encrypted.
    pub fn to_openssh(&self) -> Result<impl std::ops::Deref<Target = String> + use<>> {
        match &self.secret {
            Secret::Here(private) => private.to_openssh(LineEnding::LF).context("cannot encode the key"),
            Secret::Elsewhere(_) => Err(Error::new("the private key is held by another program")),
        }
    }

    /// The line for a `.pub` file or a trust list.
    pub fn public_line(&self) -> Result<String> {
        self.line.to_openssh().context("cannot encode the key")
    }

    /// An armoured SSHSIG over `message`, as `ssh-keygen -Y sign` writes it.
    pub fn sign(&self, purpose: Purpose, message: &[u8]) -> Result<String> {
        if purpose.needs_ed25519() {
            self.ed25519()?;
        }
        let namespace = purpose.namespace();
        let signed = SshSig::signed_data(namespace, HashAlg::Sha512, message).context("cannot sign")?;
        let signature = SshSig::new(self.line.key_data().clone(), namespace, HashAlg::Sha512, self.signature(&signed)?);
        signature.and_then(|signature| signature.to_pem(LineEnding::LF)).context("cannot sign")
    }

    /// A bare Ed25519 signature, for an envelope that names its own purpose in `message`.
    pub fn sign_bare(&self, message: &[u8]) -> Result<[u8; 64]> {
        self.ed25519()?;
        self.signature(message)?.as_bytes().try_into().context("cannot sign")
    }

    fn signature(&self, signed: &[u8]) -> Result<Signature> {
        let signature = match &self.secret {
            Secret::Here(private) => ed25519_dalek::Signer::try_sign(&**private, signed).context("cannot sign")?,
            Secret::Elsewhere(sign) => sign(signed)?,
        };
        // A bad signature would later look like tampering. Only our own Ed25519 keys were checked on loading.
        let is_checked = matches!(self.secret, Secret::Here(_)) && self.public.ed25519().is_some();
        if !is_checked && !signature::is_sound(self.line.key_data(), signed, &signature) {
            return Err(Error::new(format_args!(
                "cannot sign: the signature made for {} does not verify",
                self.public
            )));
        }
        Ok(signature)
    }
}

fn usable(key: &ssh_key::PublicKey) -> Result<PublicKey> {
    PublicKey::of(key.key_data())
        .map_err(|kind| Error::new(format_args!("this is {kind}, which cannot sign here")).hint(MAKE_ONE))
}
