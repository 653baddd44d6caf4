//! The hashes and signatures that authorities use, in pure Rust so that a browser can check them too.

use der::asn1::ObjectIdentifier;
use der::oid::db::rfc5912 as oid;
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::Pkcs1v15Sign;
use rsa::pkcs1::DecodeRsaPublicKey;
use rsa::traits::PublicKeyParts;
use rustls_pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::spki::SubjectPublicKeyInfoOwned;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub fn named(name: ObjectIdentifier) -> Option<Self> {
        match name {
            oid::ID_SHA_256 => Some(Self::Sha256),
            oid::ID_SHA_384 => Some(Self::Sha384),
            oid::ID_SHA_512 => Some(Self::Sha512),
            _ => None,
        }
    }

    pub fn of(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha256 => Sha256::digest(bytes).to_vec(),
            Self::Sha384 => Sha384::digest(bytes).to_vec(),
            Self::Sha512 => Sha512::digest(bytes).to_vec(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Scheme {
    RsaPkcs1,
    RsaPss,
    P256,
    P384,
    P521,
}

#[derive(Debug, Clone, Copy)]
pub struct Algorithm(Scheme, Hash);

const LEAST_RSA_BITS: u32 = 2048;

impl Algorithm {
    pub fn all() -> impl Iterator<Item = Self> {
        let schemes = [Scheme::RsaPkcs1, Scheme::RsaPss, Scheme::P256, Scheme::P384, Scheme::P521];
        schemes.into_iter().flat_map(|scheme| [Hash::Sha256, Hash::Sha384, Hash::Sha512].map(|hash| Self(scheme, hash)))
    }

    /// That of a signer with this key, who calls their signature `name`.
    pub fn of(key: &SubjectPublicKeyInfoOwned, name: ObjectIdentifier, hash: Hash) -> Option<Self> {
        let curve = key.algorithm.parameters.as_ref().and_then(|curve| curve.decode_as::<ObjectIdentifier>().ok());
        let scheme = match (key.algorithm.oid, curve) {
            (oid::RSA_ENCRYPTION, _) if name == oid::ID_RSASSA_PSS => Scheme::RsaPss,
            (oid::RSA_ENCRYPTION, _) => Scheme::RsaPkcs1,
            (oid::ID_EC_PUBLIC_KEY, Some(oid::SECP_256_R_1)) => Scheme::P256,
            (oid::ID_EC_PUBLIC_KEY, Some(oid::SECP_384_R_1)) => Scheme::P384,
            (oid::ID_EC_PUBLIC_KEY, Some(oid::SECP_521_R_1)) => Scheme::P521,
            _ => return None,
        };
        Some(Self(scheme, hash))
    }

    /// Whether the signature is sound. `None` for a key that cannot be used.
    pub fn verify(self, key: &[u8], message: &[u8], signature: &[u8]) -> Option<bool> {
        let Self(scheme, hash) = self;
        let digest = hash.of(message);
        macro_rules! ecdsa {
            ($curve:ident) => {{
                let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?;
                $curve::ecdsa::Signature::from_der(signature).and_then(|own| key.verify_prehash(&digest, &own)).is_ok()
            }};
        }
        macro_rules! rsa {
            ($hash:ident) => {{
                let key =
                    rsa::PublicKey::from_pkcs1_der(key).ok().filter(|key| key.n().bit_width() >= LEAST_RSA_BITS)?;
                if scheme == Scheme::RsaPss {
                    let signature = rsa::pss::Signature::try_from(signature);
                    let key = rsa::pss::VerifyingKey::<$hash>::new_with_auto_salt_len(key);
                    signature.and_then(|own| key.verify_prehash(&digest, &own)).is_ok()
                } else {
                    key.verify(Pkcs1v15Sign::new::<$hash>(), &digest, signature).is_ok()
                }
            }};
        }
        Some(match (scheme, hash) {
            (Scheme::P256, _) => ecdsa!(p256),
            (Scheme::P384, _) => ecdsa!(p384),
            (Scheme::P521, _) => ecdsa!(p521),
            (_, Hash::Sha256) => rsa!(Sha256),
            (_, Hash::Sha384) => rsa!(Sha384),
            (_, Hash::Sha512) => rsa!(Sha512),
        })
    }
}

/// For the signatures on certificates.
impl SignatureVerificationAlgorithm for Algorithm {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        (self.verify(key, message, signature) == Some(true)).then_some(()).ok_or(InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.0 {
            Scheme::RsaPkcs1 | Scheme::RsaPss => alg_id::RSA_ENCRYPTION,
            Scheme::P256 => alg_id::ECDSA_P256,
            Scheme::P384 => alg_id::ECDSA_P384,
            Scheme::P521 => alg_id::ECDSA_P521,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match (self.0, self.1) {
            (Scheme::RsaPkcs1, Hash::Sha256) => alg_id::RSA_PKCS1_SHA256,
            (Scheme::RsaPkcs1, Hash::Sha384) => alg_id::RSA_PKCS1_SHA384,
            (Scheme::RsaPkcs1, Hash::Sha512) => alg_id::RSA_PKCS1_SHA512,
            (Scheme::RsaPss, Hash::Sha256) => alg_id::RSA_PSS_SHA256,
            (Scheme::RsaPss, Hash::Sha384) => alg_id::RSA_PSS_SHA384,
            (Scheme::RsaPss, Hash::Sha512) => alg_id::RSA_PSS_SHA512,
            (_, Hash::Sha256) => alg_id::ECDSA_SHA256,
            (_, Hash::Sha384) => alg_id::ECDSA_SHA384,
            (_, Hash::Sha512) => alg_id::ECDSA_SHA512,
        }
    }
}
