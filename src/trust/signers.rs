//! Whom the caller trusts: an `allowed_signers` file (see `ssh-keygen(1)`), or a list of public keys.
//!
//! As in OpenSSH, a line that cannot be used vouches for nothing, and spoils no other line.

use jiff::Timestamp;

use super::key::PublicKey;
use super::signature::Purpose;
use super::signer_line::{LINE_FORMAT, SignerLine, Unusable};
use crate::error::{Error, Result};

/// The keys whose signatures count, and the terms on each.
#[derive(Debug, Clone, Default)]
pub struct Trust {
    lines: Vec<SignerLine>,
    unusable: Vec<Unusable>,
}

/// Why a valid signature does not count.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("is not among the trusted keys")]
    Unknown,
    #[error("is listed in a way that vouches for nothing ({0})")]
    Unusable(String),
    #[error("is not trusted for the namespace {0}")]
    Namespace(String),
    #[error("is trusted only from {0}")]
    NotYet(Timestamp),
    #[error("was trusted only until {0}")]
    Expired(Timestamp),
}

impl Trust {
    /// Reads the text of a trust file, which must have a line that can be used.
    pub fn parse(text: &str) -> Result<Self> {
        if text.contains("PRIVATE KEY-----") {
            return Err(Error::new("this is a private key").hint("trust takes public keys: give the .pub file"));
        }
        let mut trust = Self::default();
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim)) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            match SignerLine::parse(line) {
                Ok(line) => trust.lines.push(line),
                Err(Unusable { key, why }) => {
                    trust.unusable.push(Unusable { key, why: why.within(format_args!("line {number}")) });
                }
            }
        }
        if trust.lines.is_empty() {
            return trust.strict().and(Err(Error::new("it lists no key").hint(LINE_FORMAT)));
        }
        Ok(trust)
    }

    /// Refuses a list with a line that cannot be used. That is right for a policy, which no other program reads.
    pub(crate) fn strict(self) -> Result<Self> {
        self.unusable.first().map(|line| line.why.clone()).map_or(Ok(self), Err)
    }

    /// Each key that may count, with its name.
    pub fn keys(&self) -> impl Iterator<Item = (&str, PublicKey)> {
        self.lines.iter().map(|line| (line.name.as_str(), line.key))
    }

    /// The name on each line.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(|line| line.name.as_str())
    }

    /// Whether it can matter to [`Trust::name_of`] when `key` is judged.
    pub(crate) fn limits_time_of(&self, key: PublicKey) -> bool {
        self.lines
            .iter()
            .any(|line| line.key == key && line.options.valid_after.or(line.options.valid_before).is_some())
    }

    /// The name under which `key` is trusted for `purpose`.
    ///
    /// Validity is judged at `time`: now, as `ssh-keygen` does, or when an authority that the caller
    /// trusts saw the signature. Never at a time that the signer states.
    pub fn name_of(&self, key: PublicKey, purpose: Purpose, time: Timestamp) -> Result<&str, Distrust> {
        let namespace = purpose.namespace();
        self.name_if(key, namespace, time, |line| line.allows(namespace))
    }

    /// As [`Trust::name_of`], for a namespace of the signer's choosing, which the key's line must name.
    pub(crate) fn name_in(&self, key: PublicKey, namespace: &str, time: Timestamp) -> Result<&str, Distrust> {
        self.name_if(key, namespace, time, |line| line.names(namespace))
    }

    fn name_if(
        &self,
        key: PublicKey,
        namespace: &str,
        time: Timestamp,
        covers: impl Fn(&SignerLine) -> bool,
    ) -> Result<&str, Distrust> {
        let unusable = self.unusable.iter().find(|line| line.key == Some(key));
        let mut refusal = unusable.map_or(Distrust::Unknown, |line| Distrust::Unusable(line.why.message.clone()));
        for line in self.lines.iter().filter(|line| line.key == key) {
            refusal = match (line.options.valid_after, line.options.valid_before) {
                _ if !covers(line) => Distrust::Namespace(namespace.to_owned()),
                (Some(start), _) if time < start => Distrust::NotYet(start),
                (_, Some(end)) if time > end => Distrust::Expired(end),
                _ => return Ok(&line.name),
            };
        }
        Err(refusal)
    }
}
