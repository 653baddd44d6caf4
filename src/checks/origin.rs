//! Origin: the evidence comes from a signer, or agrees with a server, that the caller chose.

use std::fmt;

use jiff::Timestamp;

use crate::finding::{Check, Finding, Judgement};
use crate::trust::{Distrust, PublicKey, Purpose, Trust};

crate::finding::codes! {
    SIGNER_UNTRUSTED = "signer-untrusted", Origin, Unproven,
        "The signature is sound, but not by a key that you trust for this.",
        "Get the publisher's public key by some other road than the evidence, and pass it with --trust.";
    UNSIGNED = "unsigned", Origin, Unproven,
        "Nothing says where the evidence came from: it carries no signature, and no signed SHA256SUMS lists it.",
        "Ask the publisher for a signed SHA256SUMS and pass --trust, compare with the server using --live, or waive this with --allow-unsigned.";
    LOG_MAY_BE_PARTIAL = "log-may-be-partial", Completeness, Unproven,
        "The evidence is a saved log, which cannot show that the session had no other branch or later turn.",
        "Record the session from the server, compare the log with the server using --live, or waive this with --allow-unsigned.";
}

/// Whose word the caller takes for where evidence came from.
#[derive(Debug, Clone)]
pub enum Anchor {
    /// These keys and nothing else: not even a match with the live server.
    Given(Trust),
    /// This machine's own key, if it has one, or a match with the live server.
    Local(Trust),
    /// As [`Anchor::Local`], but evidence with neither is not held against.
    Waived(Trust),
}

impl Default for Anchor {
    fn default() -> Self {
        Self::Local(Trust::default())
    }
}

/// A trusted key, under the name that the caller gave it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signer {
    /// The principal or comment in the caller's trust file.
    pub name: String,
    /// Its key.
    pub key: PublicKey,
}

impl Signer {
    /// From what a trust file says of `key`.
    pub(crate) fn named(key: PublicKey, name: Result<&str, Distrust>) -> Result<Self, Box<Finding>> {
        let name = name.map_err(|why| {
            let finding = Finding::new(&SIGNER_UNTRUSTED, format_args!("it is signed by {key}, which {why}"));
            match why {
                Distrust::Unknown => finding,
                Distrust::Expired(_) => finding.advise(
                    "If it was time-stamped before then, pass the authority's root with --tsa. \
                     If that key should still count, change its options in the trust file.",
                ),
                _ => finding.advise("If that key should count here, change its options in the trust file."),
            }
        })?;
        Ok(Self { name: name.to_owned(), key })
    }
}

impl fmt::Display for Signer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.name, self.key)
    }
}

/// What a pass of the origin check rests on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// The evidence's own signature.
    Sealed(Signer),
    /// A signed `SHA256SUMS` that lists the file.
    Listed(Signer),
    /// The live server holds the same events.
    Server,
    /// Nothing: the caller waived the check.
    Waived,
}

impl Anchor {
    /// The keys that count.
    pub fn trust(&self) -> &Trust {
        let (Self::Given(trust) | Self::Local(trust) | Self::Waived(trust)) = self;
        trust
    }

    /// The trusted signer behind a sound signature by `key`, or the finding that there is none.
    pub(crate) fn signer(&self, key: PublicKey, purpose: Purpose, now: Timestamp) -> Result<Signer, Box<Finding>> {
        Signer::named(key, self.trust().name_of(key, purpose, now))
    }

    /// Settles the origin check, given what signatures showed and whether the server agreed.
    pub(crate) fn settle(
        &self,
        signed: Result<Origin, Box<Finding>>,
        matches_server: bool,
        judgement: &mut Judgement,
    ) -> Option<Origin> {
        let origin = signed.or_else(|finding| self.without_signature(matches_server).ok_or(finding));
        match &origin {
            Ok(Origin::Waived) => {}
            Ok(_) => judgement.ran(Check::Origin, []),
            Err(finding) => judgement.add(Finding::clone(finding)),
        }
        origin.ok()
    }

    /// For a saved log that the server did not confirm. A signature says who saved it, and not that it is whole.
    pub(crate) fn settle_saved_log(&self, judgement: &mut Judgement) {
        let doubt = "a saved log cannot show that the session had no other branch or later turn";
        match self {
            Self::Waived(_) => judgement.note(format_args!("Waived by --allow-unsigned: {doubt}.")),
            Self::Given(_) | Self::Local(_) => judgement.add(Finding::new(&LOG_MAY_BE_PARTIAL, doubt)),
        }
    }

    /// What stands in where no trusted signature does.
    pub(crate) fn without_signature(&self, matches_server: bool) -> Option<Origin> {
        match self {
            Self::Local(_) | Self::Waived(_) if matches_server => Some(Origin::Server),
            Self::Waived(_) => Some(Origin::Waived),
            Self::Given(_) | Self::Local(_) => None,
        }
    }
}
