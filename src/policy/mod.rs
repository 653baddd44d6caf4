//! The policy file: what counts as a write, and the rules that a session must meet.

pub mod approvers;
pub mod compare;
mod pattern;
mod tools;

use std::path::Path;

pub use pattern::ToolPattern;
use serde::Deserialize;
pub use tools::{Access, Tools};

use crate::error::{Context, Error, Result};
use crate::files;
use crate::json::Digest;

/// A parsed policy. The default one declares nothing and adds no rule.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub(crate) tools: Tools,
    pub(crate) approvals: Approvals,
    pub(crate) approvers: approvers::Approvers,
    pub(crate) compare: compare::Compare,
    #[serde(skip)]
    digest: Option<Digest>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    /// Unset, a write under a standing approval is unproven.
    pub standing: Option<Standing>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Accept,
    Refuse,
}

impl Policy {
    /// Reads a policy file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&files::read(path)?).map_err(|error| error.within(path.display()))
    }

    /// Reads the bytes of a policy file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = files::text_of(bytes).context("cannot read it")?;
        let policy: Self = toml::from_str(&text).map_err(Error::new)?;
        Ok(Self { digest: Some(Digest::of(bytes)), ..policy })
    }

    /// The SHA-256 of the file that it was read from.
    pub fn digest(&self) -> Option<Digest> {
        self.digest
    }

    /// Every tool that the policy names, so that a typo can be caught.
    pub(crate) fn patterns(&self) -> impl Iterator<Item = &ToolPattern> {
        self.tools.patterns().map(|(pattern, _)| pattern)
    }
}
