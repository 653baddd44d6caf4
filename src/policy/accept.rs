//! The `[[accept]]` tables.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::dates::DayOrTime;
use super::forms::{NonEmpty, quoted};
use super::pattern::ToolPattern;
use crate::acceptance::{Acceptance, Review};
use crate::finding::{Code, Finding, Verdict};
use crate::trail::ToolName;

/// A kind of unproven finding that does not hold the exit code.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(from = "AcceptTable")]
#[schemars(with = "AcceptTable")]
pub struct Accept {
    code: &'static Code,
    tools: Option<NonEmpty<ToolPattern>>,
    agents: Option<NonEmpty<String>>,
    pub acceptance: Arc<Acceptance>,
}

/// A kind of unproven finding that does not hold the exit code. Reports still show it, as accepted.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AcceptTable {
    /// The finding's code. It cannot be a fail, or under integrity or origin.
    #[serde(deserialize_with = "acceptable_code")]
    #[schemars(with = "String")]
    code: &'static Code,
    /// Why that is acceptable. Every report shows it.
    #[serde(deserialize_with = "reason")]
    reason: String,
    /// Only findings about these tools.
    tool: Option<NonEmpty<ToolPattern>>,
    /// Only in the sessions of these saved agents.
    agent: Option<NonEmpty<String>>,
    /// The last day or moment at which a verification honours it.
    until: Option<DayOrTime>,
}

impl From<AcceptTable> for Accept {
    fn from(AcceptTable { code, reason, tool, agent, until }: AcceptTable) -> Self {
        let acceptance = Acceptance { reason, reviewer: None, until: until.map(|until| until.end) };
        Self { code, tools: tool, agents: agent, acceptance: Arc::new(acceptance) }
    }
}

impl Accept {
    /// Whether it names this finding, in a session of the saved agent `agent`.
    pub fn matches(&self, finding: &Finding, agent: Option<&str>) -> bool {
        let has_tool = |patterns: &NonEmpty<ToolPattern>| {
            finding.tool.as_deref().map(tool_named).is_some_and(|tool| patterns.iter().any(|own| own.matches(&tool)))
        };
        let has_agent = |names: &NonEmpty<String>| names.iter().any(|name| Some(name.as_str()) == agent);
        finding.code == self.code
            && self.tools.as_ref().is_none_or(has_tool)
            && self.agents.as_ref().is_none_or(has_agent)
    }

    /// The table that would accept this finding and its like, line by line. `None` if no policy may.
    pub fn lines_for(finding: &Finding) -> Option<Vec<String>> {
        if *finding.review() != Review::Open || finding.code.status != Verdict::Unproven {
            return None;
        }
        let mut lines = vec!["[[accept]]".to_owned(), format!("code = {}", quoted(finding.code.name))];
        // The model chooses a tool's name, which must not widen the table by being a glob.
        let pattern = finding.tool.as_deref().and_then(|tool| ToolPattern::try_from(globset::escape(tool)).ok());
        lines.extend(pattern.map(|pattern| format!("tool = {}", quoted(pattern.as_str()))));
        lines.push(format!("reason = {}", quoted("Say why.")));
        Some(lines)
    }
}

/// Reads as `[[accept]] of exec-may-have-written for exec in analyst`.
impl fmt::Display for Accept {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "[[accept]] of {}", self.code.name)?;
        if let Some(tools) = &self.tools {
            write!(out, " for {}", tools.iter().map(ToolPattern::as_str).collect::<Vec<_>>().join(", "))?;
        }
        self.agents.iter().try_for_each(|agents| write!(out, " in {}", agents.join(", ")))
    }
}

/// The tool that a finding spells this way.
fn tool_named(name: &str) -> ToolName {
    match name.split_once('/') {
        Some((server, tool)) => ToolName::on(server, tool),
        None => ToolName { server: None, name: name.into() },
    }
}

fn acceptable_code<'de, D: Deserializer<'de>>(source: D) -> Result<&'static Code, D::Error> {
    let name = String::deserialize(source)?.trim().to_lowercase();
    let refusal = match crate::codes().find(|code| code.name == name) {
        Some(code) if !code.check.allows_acceptance() => {
            format!("nothing under {} can be accepted\n{}", code.check, code.advice)
        }
        Some(code) if code.status == Verdict::Fail => format!(
            "{name} is a fail, which a policy cannot accept\na reviewer can sign for one such finding with `proofmark accept`"
        ),
        Some(code) => return Ok(code),
        None => {
            let distance = |code: &&Code| strsim::osa_distance(&name, code.name);
            match crate::codes().min_by_key(distance).filter(|code| distance(code) <= code.name.len() / 3) {
                Some(code) => format!("no finding has the code `{name}`\ndid you mean `{}`?", code.name),
                None => format!("no finding has the code `{name}`\ncopy the code from the report"),
            }
        }
    };
    Err(de::Error::custom(refusal))
}

fn reason<'de, D: Deserializer<'de>>(source: D) -> Result<String, D::Error> {
    let reason = String::deserialize(source)?.trim().to_owned();
    if reason.is_empty() {
        return Err(de::Error::custom("the reason is empty\nsay why this is acceptable: every report shows it"));
    }
    Ok(reason)
}
