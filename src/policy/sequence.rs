//! The `[[sequence]]` tables and the `[allow]` table.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::command::Command;
use super::forms::NonEmpty;
use super::pattern::ToolPattern;
use crate::trail::ToolName;

/// Steps that must happen, each only after the one before it has, on its own branch.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sequence {
    /// What reports call it.
    pub name: Option<String>,
    pub steps: NonEmpty<SequenceStep>,
}

impl Sequence {
    pub fn patterns(&self) -> impl Iterator<Item = &ToolPattern> {
        self.steps.iter().filter_map(SequenceStep::tool)
    }
}

/// What a policy calls a step; a trail's steps are finer.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "StepTable")]
#[schemars(with = "StepTable", inline)]
pub struct SequenceStep {
    pub subject: StepSubject,
    pub outcome: Option<StepOutcome>,
    pub thread: Option<Thread>,
    pub command: Option<Command>,
    pub min: usize,
    pub max: Option<usize>,
}

#[derive(Debug, Clone)]
pub enum StepSubject {
    Tool(ToolPattern),
    Event(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "Outcome")]
pub enum StepOutcome {
    /// It ran and gave no error, a command exited 0, or a question was answered.
    Succeeded,
    /// It was allowed; it is done once it has succeeded.
    Approved,
    /// It was denied.
    Denied,
    /// It was called, whatever came of it.
    Any,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Thread {
    Main,
    Subagent,
}

/// A call to a tool, or an event.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a step, such as { tool = \"server/tool\" }")]
#[schemars(rename = "Step")]
struct StepTable {
    tool: Option<ToolPattern>,
    /// A type of event, such as "sandbox.created".
    event: Option<String>,
    /// Only calls with this outcome are the step. Unset, every call is, and it is done once one succeeds.
    outcome: Option<StepOutcome>,
    /// The thread that it must be on.
    thread: Option<Thread>,
    /// Only runs of this command are the step.
    command: Option<Command>,
    /// Exactly this many times, over all branches.
    count: Option<usize>,
    /// Done at least this many times. The default is 1.
    min: Option<usize>,
    /// At most this many times.
    max: Option<usize>,
}

impl TryFrom<StepTable> for SequenceStep {
    type Error = &'static str;

    fn try_from(
        StepTable { tool, event, outcome, thread, command, count, min, max }: StepTable,
    ) -> Result<Self, Self::Error> {
        if command.is_some() && tool.as_ref().is_none_or(|tool| tool.as_str() != ToolName::EXEC) {
            return Err("only the sandbox runs a command\nwrite tool = \"exec\"");
        }
        let subject = match (tool, event, outcome) {
            (Some(tool), None, _) => StepSubject::Tool(tool),
            (None, Some(event), None) => StepSubject::Event(event),
            (None, Some(_), Some(_)) => return Err("an event has no outcome\nremove `outcome`"),
            _ => {
                return Err("a step is one tool or one event\nwrite either tool = \"server/tool\" or event = \"type\"");
            }
        };
        let (min, max) = match (count, min, max) {
            (Some(count), None, None) => (count, Some(count)),
            (Some(_), ..) => return Err("`count` sets both `min` and `max`\nkeep one or the other"),
            (None, Some(min), Some(max)) if min > max => return Err("`min` is above `max`\nswap them"),
            (None, min, max) => (min.unwrap_or(usize::from(max != Some(0))), max),
        };
        Ok(Self { subject, outcome, thread, command, min, max })
    }
}

impl StepSubject {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Tool(tool) => tool.as_str(),
            Self::Event(event) => event,
        }
    }
}

impl SequenceStep {
    pub fn tool(&self) -> Option<&ToolPattern> {
        if let StepSubject::Tool(tool) = &self.subject { Some(tool) } else { None }
    }

    pub fn is_forbidden(&self) -> bool {
        self.max == Some(0)
    }
}

impl fmt::Display for SequenceStep {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.command.is_some() { "the pinned command" } else { self.subject.as_str() })?;
        out.write_str(match self.outcome {
            Some(StepOutcome::Succeeded) => " (succeeded)",
            Some(StepOutcome::Approved) => " (approved)",
            Some(StepOutcome::Denied) => " (denied)",
            Some(StepOutcome::Any) | None => "",
        })
    }
}

/// All that a session may hold. A list that is left out allows everything; an empty one, nothing.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Allow")]
pub struct AllowRule {
    /// The connectors that may be called.
    pub servers: Option<Vec<String>>,
    /// The tools that may be called, TrueForge's own included.
    #[serde(deserialize_with = "super::forms::each_if_any")]
    pub tools: Option<Vec<ToolPattern>>,
    /// The types of event that may occur.
    pub events: Option<Vec<String>>,
}

impl AllowRule {
    pub fn is_empty(&self) -> bool {
        self.servers.is_none() && self.tools.is_none() && self.events.is_none()
    }
}
