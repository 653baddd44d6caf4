//! The options that say on what terms to verify, which every verifying command shares.

use std::path::PathBuf;

use super::keys;
use super::server::ServerArgs;
use crate::checks::origin::Anchor;
use crate::error::{Error, Result};
use crate::json::Digest;
use crate::policy::Policy;
use crate::receipts::need_to_know;
use crate::timestamp::Roots;
use crate::trust::Trust;
use crate::verify::{ReceiptTerms, Terms};

// What shows the past of the evidence.
#[derive(clap::Args, Default)]
pub struct HistoryArgs {
    /// Require a time stamp by an authority whose certificate or root is in this file, and judge keys at that time
    #[arg(long, value_name = "FILE")]
    pub tsa: Option<PathBuf>,
    /// Also check that nothing in this earlier copy of the record was dropped or rewritten
    #[arg(long, value_name = "DIR")]
    previous: Option<PathBuf>,
}

// On what terms to verify.
#[derive(clap::Args)]
pub struct TermsArgs {
    /// Trust the keys in this allowed_signers file or list of public keys [default: this machine's key]
    #[arg(long, value_name = "FILE")]
    pub trust: Option<PathBuf>,
    /// Check the rules in this policy file too
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Honour the acceptances that reviewers signed, in this file or folder
    #[arg(long, value_name = "PATH")]
    pub accepted: Vec<PathBuf>,
    /// Also count the decisions that approvers signed, in this file or folder
    #[arg(long, value_name = "PATH")]
    pub decisions: Vec<PathBuf>,
    /// Hold each session against the witness's log in this folder
    #[arg(long, value_name = "DIR")]
    pub witness: Vec<PathBuf>,
    /// Waive the origin check: anyone could then have made the evidence
    #[arg(long, conflicts_with = "trust")]
    pub allow_unsigned: bool,
    /// Also fetch the session again and compare it, event by event
    #[arg(long)]
    pub live: bool,
    #[command(flatten)]
    pub server: ServerArgs,
}

impl TermsArgs {
    pub fn load(&self) -> Result<Terms> {
        self.load_with(&HistoryArgs::default())
    }

    pub fn load_with(&self, history: &HistoryArgs) -> Result<Terms> {
        self.load_for_report(history, false)
    }

    /// `digests` is [`Terms::digests`], which bears on how a witness's log is read.
    pub fn load_for_report(&self, history: &HistoryArgs, digests: bool) -> Result<Terms> {
        if self.server.server.is_some() && !self.live {
            return Err(Error::new("--server is used only with --live").hint("add --live to compare with that server"));
        }
        let anchor = match &self.trust {
            Some(path) => Anchor::Given(Trust::load(path)?),
            None if self.allow_unsigned => Anchor::Waived(keys::own_trust()?),
            None => Anchor::Local(keys::own_trust()?),
        };
        let terms = Terms {
            policy: self
                .policy
                .as_deref()
                .map(Policy::load)
                .transpose()?
                .unwrap_or_default()
                .with_decisions(&self.decisions)?,
            live: self.live.then(|| self.server.connect()).transpose()?,
            tsa: history.tsa.as_deref().map(Roots::load).transpose()?.map(Into::into),
            previous: history.previous.clone(),
            digests,
            ..Terms::new(anchor)
        };
        self.accepted.iter().try_fold(terms.with_witness(&self.witness)?, |terms, path| terms.with_accepted(path))
    }
}

// The options for other projects' receipts.
#[derive(clap::Args)]
#[command(next_help_heading = "Other projects' receipts")]
pub struct ReceiptArgs {
    /// Need-to-Know, live: the agent's model [default: $MODEL_PROVIDER_NAME/$ZAI_OPENAI_MODEL, which default to zai/glm-5.2]
    #[arg(long, value_name = "PROVIDER/MODEL")]
    expect_model: Option<String>,
    /// Need-to-Know, live: the SHA-256 of the agent's instructions [default: that of the published prompt]
    #[arg(long, value_name = "HEX", value_parser = digest)]
    expect_prompt_sha256: Option<Digest>,
    /// ForgeCanary: the bundle of the receipt's session [default: one among the files given, or SESSION.jsonl beside the receipt]
    #[arg(long, value_name = "FILE")]
    session_bundle: Option<PathBuf>,
}

fn digest(hex: &str) -> Result<Digest, &'static str> {
    Digest::parse(hex.trim()).ok_or("write it as 64 hex digits")
}

impl ReceiptArgs {
    /// `paths` are the files being verified.
    pub fn load(&self, paths: &[PathBuf]) -> ReceiptTerms {
        let from_env = [("MODEL_PROVIDER_NAME", need_to_know::PROVIDER), ("ZAI_OPENAI_MODEL", need_to_know::MODEL)]
            .map(|(variable, default)| std::env::var(variable).unwrap_or_else(|_| default.to_owned()));
        ReceiptTerms {
            model: Some(self.expect_model.clone().unwrap_or_else(|| from_env.join("/"))),
            prompt: self.expect_prompt_sha256,
            session_bundle: self.session_bundle.clone(),
            companions: paths.to_vec(),
        }
    }
}
