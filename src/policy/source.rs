//! How a policy names a value.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::forms::Pin;
use super::pattern::ToolPattern;
use super::value::{Pointer, Value};
use crate::bundle::Content;
use crate::error::{Context, Error, Result};
use crate::json::Digest;
use crate::text;
use crate::trail::{Attempt, ProbeRecord, Record, RecordBody, Trail};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "SourceTable")]
#[schemars(with = "SourceTable", inline)]
pub enum Source {
    Result {
        tool: ToolPattern,
        at: Pointer,
    },
    Argument {
        tool: ToolPattern,
        at: Pointer,
    },
    /// What the model said to end a turn.
    Answer {
        at: Pointer,
    },
    /// A file attached to a message.
    File {
        name: String,
        at: Pointer,
    },
    /// Without a pointer, the digest of all that the probe read.
    Probe {
        name: String,
        at: Option<Pointer>,
    },
    /// A file beside the policy. Its digest stands in the policy, so the policy's own digest covers it.
    Local {
        path: PathBuf,
        sha256: Digest,
        at: Pointer,
        value: Option<Value>,
    },
}

/// A value: { tool, at }, { tool, arg }, { answer }, { file }, { probe } or { path, sha256 }.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a value, such as { tool = \"server/tool\", at = \"/key\" }")]
#[schemars(rename = "Value")]
struct SourceTable {
    tool: Option<ToolPattern>,
    /// Into the tool's result, or into the file or probe.
    at: Option<Pointer>,
    /// Into the tool's arguments.
    arg: Option<Pointer>,
    /// Into what the model said to end a turn.
    answer: Option<Pointer>,
    /// The name of a file attached to a message.
    file: Option<String>,
    /// The name of a probe that the recorder ran.
    probe: Option<String>,
    /// A text file, relative to the policy.
    path: Option<PathBuf>,
    /// The digest of the file at `path`.
    sha256: Option<Pin>,
}

impl TryFrom<SourceTable> for Source {
    type Error = &'static str;

    fn try_from(
        SourceTable { tool, at, arg, answer, file, probe, path, sha256 }: SourceTable,
    ) -> Result<Self, Self::Error> {
        Ok(match (tool, arg, answer, file, probe, path, sha256, at) {
            (Some(tool), None, None, None, None, None, None, Some(at)) => Self::Result { tool, at },
            (Some(tool), Some(at), None, None, None, None, None, None) => Self::Argument { tool, at },
            (None, None, Some(at), None, None, None, None, None) => Self::Answer { at },
            (None, None, None, Some(name), None, None, None, at) => Self::File { name, at: at.unwrap_or_default() },
            (None, None, None, None, Some(name), None, None, at) => Self::Probe { name, at },
            (None, None, None, None, None, Some(path), Some(Pin(sha256)), at) => {
                Self::Local { path, sha256, at: at.unwrap_or_default(), value: None }
            }
            (Some(_), None, None, None, None, None, None, None) => {
                return Err(
                    "this names a tool but no value\nadd at = \"/key\" for its result, or arg = \"/key\" for its arguments; \"\" is all of it",
                );
            }
            _ => {
                return Err(
                    "these keys do not name one value\nwrite { tool, at }, { tool, arg }, { answer }, { file }, { probe } or { path, sha256 }",
                );
            }
        })
    }
}

impl Source {
    pub fn tool(&self) -> Option<&ToolPattern> {
        if let Self::Result { tool, .. } | Self::Argument { tool, .. } = self { Some(tool) } else { None }
    }

    /// Its tool, as a list.
    pub fn tools(&self) -> &[ToolPattern] {
        self.tool().map_or(&[], std::slice::from_ref)
    }

    /// Each value that it names in one call, with `None` wherever the pointer leads nowhere.
    /// Absent if the call has no result; a preview of a long one counts as withheld.
    pub fn values_of(&self, trail: &Trail, attempt: &Attempt) -> Content<Vec<Option<Value>>> {
        match self {
            Self::Result { at, .. } => trail.whole_result(attempt).and_then(|text| Some(at.values_in(text))),
            Self::Argument { at, .. } => trail.sent(attempt).and_then(|sent| Some(at.values_at(sent.arguments()))),
            _ => Content::Absent,
        }
    }

    /// The one value that it names in a call.
    pub fn value_of(&self, trail: &Trail, attempt: &Attempt) -> Content<Value> {
        self.values_of(trail, attempt).and_then(Value::only)
    }

    /// What it names in a probe's entry; `None` if that is another probe.
    pub fn probed(&self, record: &Record) -> Option<Content<Value>> {
        let RecordBody::Probe(probe) = &record.body else { return None };
        self.value_in_probe(probe)
    }

    /// `None` unless this names that probe.
    pub fn value_in_probe(&self, probe: &ProbeRecord) -> Option<Content<Value>> {
        let Self::Probe { name, at } = self else { return None };
        (probe.name == *name).then(|| match at {
            Some(at) => probe.content.clone().and_then(|content| at.value_in_string(content)),
            None => probe.sha256.clone().and_then(|digest| Some(Value::string(digest))),
        })
    }

    pub(super) fn load(&mut self, read: impl Fn(&Path) -> Result<Vec<u8>>) -> Result<()> {
        let Self::Local { path, sha256, at, value } = self else { return Ok(()) };
        let bytes = read(path)?;
        let found = Digest::of(&bytes);
        if found != *sha256 {
            return Err(Error::new(format_args!("{} has the SHA-256 {found}, not {sha256}", path.display()))
                .hint("restore the file, with its own line endings, or correct the digest in the policy"));
        }
        let text = text::text_of(&bytes).context(format_args!("cannot read {}", path.display()))?;
        *value = Some(at.value_in(&text).ok_or_else(|| {
            Error::new(format_args!("{} has no value at {at}", path.display())).hint("correct `at` in the policy")
        })?);
        Ok(())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (at, whole) = match self {
            Self::Result { tool, at } => (Some(at), format!("the result of {tool}")),
            Self::Argument { tool, at } => (Some(at), format!("the input of {tool}")),
            Self::Answer { at } => (Some(at), "the model's answer".to_owned()),
            Self::File { name, at } => (Some(at), format!("the attached file {name}")),
            Self::Probe { name, at } => (at.as_ref(), format!("the probe {name}")),
            Self::Local { path, at, .. } => (Some(at), path.display().to_string()),
        };
        match at.filter(|at| !at.as_str().is_empty()) {
            Some(at) => write!(out, "{at} in {whole}"),
            None => out.write_str(&whole),
        }
    }
}
