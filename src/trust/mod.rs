//! Keys, signatures and whom to believe: OpenSSH keys, SSHSIG, and `allowed_signers`.

mod dates;
mod key;
mod signature;
mod signer_line;
mod signers;
mod signing;

pub use dates::Dates;
pub use key::PublicKey;
pub use signature::{Purpose, SignatureError, namespace_of, signer_in, signer_of};
pub use signers::{Distrust, Trust};
pub use signing::SigningKey;
