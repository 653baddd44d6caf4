//! Keys, signatures and whom to believe: OpenSSH Ed25519 keys, SSHSIG, and `allowed_signers`.

mod key;
mod signature;
mod signers;

pub use key::{PublicKey, SigningKey};
pub use signature::{Purpose, SignatureError, signer_in, signer_of};
pub use signers::{Distrust, Trust};
