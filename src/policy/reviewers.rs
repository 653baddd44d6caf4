//! The `[reviewers]` table, and the acceptances that reviewers sign.
//!
//! An acceptance is a JSON file, `{"acceptance": {…}, "signature": "…"}`. The signature is an SSHSIG over the
//! RFC 8785 text of `acceptance`, in the namespace `proofmark-acceptance`.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Policy;
use crate::acceptance::Acceptance;
use crate::error::{Context, Error, Result};
use crate::json::{self, Digest};
use crate::trust::{self, PublicKey, Purpose, SigningKey, Trust};

/// Who may accept one finding, a fail too, by signing for it with `proofmark accept`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reviewers {
    /// The reviewers, each as a line of an allowed_signers file or a public key.
    #[serde(deserialize_with = "super::approvers::trusted")]
    #[schemars(with = "Vec<String>", length(min = 1))]
    keys: Option<Trust>,
    /// A reviewer must be shown not to be the one who decided on the call, which takes signed decisions.
    #[serde(default)]
    pub independent: bool,
    /// Work out what each finding rests on, though no acceptance is at hand, so that one can be signed.
    #[serde(skip)]
    pub is_signing: bool,
    #[serde(skip)]
    files: Vec<AcceptanceFile>,
    /// Places in `files`, by what the finding rests on.
    #[serde(skip)]
    by_basis: HashMap<String, Vec<usize>>,
}

/// What a reviewer signs. A later version may add a member that narrows it, so one that is unknown voids it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AcceptanceStatement {
    pub version: u32,
    /// The digest that ties it to one finding and the entries that it rests on. The next four are for people.
    pub basis: String,
    pub session: Option<String>,
    pub code: String,
    pub tool: Option<String>,
    pub entries: Vec<u32>,
    /// Tells the finding from another with the same basis.
    pub message_sha256: String,
    pub reason: String,
    pub until: Option<Timestamp>,
    /// By the reviewer's clock.
    pub time: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct AcceptanceJson<S> {
    acceptance: S,
    signature: String,
}

/// A file that was given as an acceptance.
#[derive(Debug, Clone)]
pub struct AcceptanceFile {
    pub name: String,
    /// `Err` says why it can never count, as the rest of a sentence.
    pub signed: Result<SignedAcceptance, String>,
}

#[derive(Debug, Clone)]
pub struct SignedAcceptance {
    pub key: PublicKey,
    pub statement: AcceptanceStatement,
    pub acceptance: Arc<Acceptance>,
}

impl AcceptanceStatement {
    pub const VERSION: u32 = 1;

    /// The text of its file.
    pub fn sign(self, key: &SigningKey) -> Result<String> {
        let signature = key.sign(Purpose::Acceptance, json::canonical(&self)?.as_bytes())?;
        let text = serde_json::to_string_pretty(&AcceptanceJson { acceptance: self, signature });
        Ok(text.context("cannot write the acceptance")? + "\n")
    }
}

impl Reviewers {
    /// Whether findings need their basis worked out.
    pub fn needs_bases(&self) -> bool {
        self.is_signing || !self.by_basis.is_empty()
    }

    pub fn files(&self) -> &[AcceptanceFile] {
        &self.files
    }

    /// The soundly signed acceptances of the finding with this basis.
    pub fn of_basis(&self, basis: Digest) -> impl Iterator<Item = &SignedAcceptance> {
        let places = self.by_basis.get(basis.hex().as_str()).into_iter().flatten();
        places.filter_map(|place| self.files[*place].signed.as_ref().ok())
    }

    /// Why an acceptance counts for no finding at this time, as the rest of a sentence.
    pub fn refusal(&self, signed: &SignedAcceptance, now: Timestamp) -> Option<String> {
        match self.name_of(signed.key, now) {
            Ok(_) => signed.acceptance.expiry(now),
            Err(why) => Some(format!("is signed by {}, which {why}", signed.key)),
        }
    }

    /// Whether an acceptance that this key signs now would count.
    pub fn include(&self, key: PublicKey, now: Timestamp) -> bool {
        self.name_of(key, now).is_ok()
    }

    fn name_of(&self, key: PublicKey, now: Timestamp) -> Result<&str, String> {
        let unknown = || "is not under [reviewers] in the policy".to_owned();
        self.keys.as_ref().ok_or_else(unknown)?.name_of(key, Purpose::Acceptance, now).map_err(|why| match why {
            trust::Distrust::Unknown => unknown(),
            other => other.to_string(),
        })
    }

    fn open(&self, envelope: AcceptanceJson<serde_json::Value>, now: Timestamp) -> Result<SignedAcceptance, String> {
        let text = json::canonical(&envelope.acceptance).map_err(|why| format!("is malformed: {why}"))?;
        let key = trust::signer_of(&envelope.signature, Purpose::Acceptance, text.as_bytes())
            .map_err(|why| format!("has a bad signature: {why}"))?;
        let statement = serde_json::from_value::<AcceptanceStatement>(envelope.acceptance).ok();
        let statement = (statement.filter(|statement| statement.version == AcceptanceStatement::VERSION))
            .ok_or("is in a form that this release does not know")?;
        let reviewer = self.name_of(key, now).map_or_else(|_| key.to_string(), str::to_owned);
        let acceptance =
            Acceptance { reason: statement.reason.clone(), reviewer: Some(reviewer), until: statement.until };
        Ok(SignedAcceptance { key, statement, acceptance: Arc::new(acceptance) })
    }
}

impl Policy {
    /// Takes in the text of a file that `proofmark accept` wrote. `name` is what reports call it.
    ///
    /// It counts only if `[reviewers]` names its signer; a report lists those that accepted nothing, with the
    /// reason. `Err` says that it is no such file at all.
    pub fn add_acceptance(&mut self, name: &str, text: &str, now: Timestamp) -> Result<()> {
        let envelope = serde_json::from_str(text)
            .map_err(|_| Error::new("it is not an acceptance").hint("give a file that `proofmark accept` wrote"))?;
        let reviewers = &mut self.reviewers;
        let signed = reviewers.open(envelope, now);
        if let Ok(signed) = &signed {
            reviewers.by_basis.entry(signed.statement.basis.clone()).or_default().push(reviewers.files.len());
        }
        reviewers.files.push(AcceptanceFile { name: name.to_owned(), signed });
        Ok(())
    }
}
