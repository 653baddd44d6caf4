//! The `[approvers]` table.

use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::ToolPattern;
use crate::trail::{SignedDecision, ToolName};
use crate::trust::{PublicKey, Purpose, Trust};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(try_from = "ApproversTable")]
#[schemars(with = "ApproversTable")]
pub struct Approvers {
    table: ApproversTable,
    /// From the verifier's decision files.
    pub delivered: Arc<DeliveredDecisions>,
}

/// Whose signature a write needs, beside its allow on the server.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Approvers")]
struct ApproversTable {
    /// The approvers, each as a line of an allowed_signers file or a public key.
    #[serde(deserialize_with = "trusted")]
    #[schemars(with = "Vec<String>", length(min = 1))]
    keys: Option<Trust>,
    /// The writes that need a signature. By default, all do.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    tools: Vec<ToolPattern>,
    /// Who must sign for certain tools, and how many. For any other, one approver is enough.
    #[serde(default)]
    rules: Vec<Rule>,
    /// What must show that a signature in a decision file came before the decision.
    #[serde(default)]
    order: Order,
}

/// A write to one of these tools needs so many of these approvers. Every rule that matches must be met.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ApproverRule")]
struct Rule {
    /// The tools, as `server/tool`; either half may be a glob.
    #[schemars(with = "Vec<String>", length(min = 1))]
    tools: Vec<ToolPattern>,
    /// The approvers who count, by their names in `keys`. By default, all do.
    names: Option<Vec<String>>,
    /// How many of them must sign. Keys under one name count once.
    #[serde(default = "one")]
    quorum: NonZeroUsize,
}

fn one() -> NonZeroUsize {
    NonZeroUsize::MIN
}

/// What shows that a signature came before its decision.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// The time that the approver signed with it, or its place in the bundle.
    #[default]
    Stated,
    /// Only its place in the bundle: the recorder had it before it saw the decision.
    Recorded,
}

impl TryFrom<ApproversTable> for Approvers {
    type Error = String;

    fn try_from(written: ApproversTable) -> Result<Self, String> {
        let listed: Vec<_> = written.keys.iter().flat_map(Trust::names).collect();
        for rule in &written.rules {
            if rule.tools.is_empty() {
                return Err("a rule lists no tool\nname its tools, or remove it".to_owned());
            }
            let is_listed = |name: &&String| listed.iter().any(|own| goes_by(own, name));
            if let Some(name) = rule.names.iter().flatten().find(|name| !is_listed(name)) {
                return Err(format!("no key is listed under the name {name}\nthe names are {}", listed.join(", ")));
            }
            let able = rule.count(&listed);
            if able < rule.quorum.get() {
                return Err(format!(
                    "a rule needs {}, and has {able} to choose from\nlist each approver's key under a name of its own",
                    Shortfall(Some(rule))
                ));
            }
        }
        Ok(Self { table: written, delivered: Arc::default() })
    }
}

/// A line of `allowed_signers` can give one key several principals.
fn goes_by(principals: &str, name: &str) -> bool {
    principals == name || principals.split(',').any(|own| own == name)
}

impl Rule {
    fn admits(&self, signer: &str) -> bool {
        self.names.as_ref().is_none_or(|names| names.iter().any(|name| goes_by(signer, name)))
    }

    /// How many people among `signers` count. Two lines that share a principal are one person's.
    fn count(&self, signers: &[&str]) -> usize {
        let mut counted = BTreeSet::new();
        let is_new = |signer: &&&str| {
            let is_new = signer.split(',').all(|principal| !counted.contains(principal));
            counted.extend(signer.split(',').map(String::from));
            is_new
        };
        signers.iter().filter(|signer| self.admits(signer)).filter(is_new).count()
    }
}

/// The signatures that a write needs and lacks: those of a rule, or else any one.
pub struct Shortfall<'p>(Option<&'p Rule>);

impl Shortfall<'_> {
    /// Whether this approver's signature would count towards it.
    pub fn admits(&self, name: &str) -> bool {
        self.0.is_none_or(|rule| rule.admits(name))
    }
}

impl fmt::Display for Shortfall<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.map_or((1, None), |rule| (rule.quorum.get(), rule.names.as_ref())) {
            (1, None) => write!(out, "an approver's signature"),
            (1, Some(names)) => write!(out, "the signature of {}", names.join(" or ")),
            (quorum, None) => write!(out, "the signatures of {quorum} approvers"),
            (quorum, Some(names)) => write!(out, "the signatures of {quorum} of {}", names.join(", ")),
        }
    }
}

/// Signed decisions that came as files, by session. They count only as those in a bundle would.
#[derive(Debug, Default)]
pub struct DeliveredDecisions(HashMap<String, Vec<SignedDecision>>);

impl DeliveredDecisions {
    pub fn add(&mut self, session: String, signed: SignedDecision) {
        self.0.entry(session).or_default().push(signed);
    }

    pub fn of(&self, session: Option<&str>) -> &[SignedDecision] {
        session.and_then(|session| self.0.get(session)).map_or(&[], Vec::as_slice)
    }
}

pub(super) fn trusted<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Trust>, D::Error> {
    let lines = Vec::<String>::deserialize(source)?;
    Trust::parse(&lines.join("\n")).and_then(Trust::strict).map(Some).map_err(|error| {
        serde::de::Error::custom(format_args!("{error}: {}", error.hint.as_deref().unwrap_or("correct this list")))
    })
}

impl Approvers {
    /// `None` if the policy has no such table.
    pub fn keys(&self) -> Option<&Trust> {
        self.table.keys.as_ref()
    }

    /// Whether signatures on this tool's calls are checked, which takes their arguments.
    pub fn covers(&self, tool: &ToolName) -> bool {
        self.table.keys.is_some() && (tool.server.is_some() || self.requires(tool))
    }

    /// Whether this tool needs a signature when it writes.
    pub fn requires(&self, tool: &ToolName) -> bool {
        self.table.keys.is_some()
            && (self.table.tools.is_empty() || self.patterns().any(|pattern| pattern.matches(tool)))
    }

    /// Whether it is listed by its own name, and so needs a signature whatever its annotations say.
    pub fn names(&self, tool: &ToolName) -> bool {
        self.patterns().any(|pattern| pattern.is_exact() && pattern.matches(tool))
    }

    pub fn patterns(&self) -> impl Iterator<Item = &ToolPattern> {
        self.table.tools.iter().chain(self.table.rules.iter().flat_map(|rule| &rule.tools))
    }

    pub fn order(&self) -> Order {
        self.table.order
    }

    /// The name under which this key may sign decisions.
    pub fn name_of(&self, key: PublicKey, now: Timestamp) -> Option<&str> {
        self.keys()?.name_of(key, Purpose::Approval, now).ok()
    }

    /// What a write to `tool` still lacks, once these approvers have signed its allow.
    pub fn shortfall(&self, tool: &ToolName, signers: &[&str]) -> Option<Shortfall<'_>> {
        let mut rules = self.table.rules.iter().filter(|rule| rule.tools.iter().any(|pattern| pattern.matches(tool)));
        let unmet = rules.find(|rule| rule.count(signers) < rule.quorum.get());
        (unmet.is_some() || signers.is_empty()).then_some(Shortfall(unmet))
    }
}
