//! How a policy names tools.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::glob::NameGlob;
use crate::trail::ToolName;

/// `server/tool`, where either half may be a glob, or the bare name of one of TrueForge's own tools.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ToolPattern {
    text: String,
    server: Option<NamePattern>,
    tool: NamePattern,
}

#[derive(Debug, Clone)]
enum NamePattern {
    Exact(String),
    Glob(NameGlob),
}

impl NamePattern {
    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.trim() != text {
            return Err(
                "this is not a tool's name\nwrite it as \"server/tool\", with no spaces around either name".to_owned()
            );
        }
        if !text.contains(['*', '?', '[', '{']) {
            return Ok(Self::Exact(text.to_owned()));
        }
        NameGlob::new(text).map(Self::Glob).map_err(|error| format!("this is not a glob: {}\ncorrect it", error.kind()))
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Exact(own) => own == name,
            Self::Glob(glob) => glob.matches(name),
        }
    }

    /// Whether it matches every name that `inner` does.
    fn holds(&self, inner: &Self) -> bool {
        match (self, inner) {
            (_, Self::Exact(name)) => self.matches(name),
            (Self::Glob(own), Self::Glob(inner)) => own.holds(inner),
            (Self::Exact(_), Self::Glob(_)) => false,
        }
    }

    fn exact(&self) -> Option<&str> {
        if let Self::Exact(name) = self { Some(name) } else { None }
    }
}

impl TryFrom<String> for ToolPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (server, tool) = match text.split_once('/') {
            Some((server, tool)) => (Some(NamePattern::parse(server)?), NamePattern::parse(tool)?),
            None => (None, NamePattern::parse(&text)?),
        };
        if server.is_none() && tool.exact().is_none() {
            return Err(format!("a glob needs a server\nwrite \"*/{text}\" for every connector"));
        }
        Ok(Self { text, server, tool })
    }
}

impl ToolPattern {
    pub fn matches(&self, tool: &ToolName) -> bool {
        let server_matches = tool.server.as_deref().map_or(self.is_system(), |server| self.matches_server(server));
        server_matches && self.matches_name(&tool.name)
    }

    pub fn matches_server(&self, server: &str) -> bool {
        self.server.as_ref().is_some_and(|own| own.matches(server))
    }

    pub fn matches_name(&self, name: &str) -> bool {
        self.tool.matches(name)
    }

    /// Whether it names one of TrueForge's own tools.
    pub fn is_system(&self) -> bool {
        self.server.is_none()
    }

    /// Whether it names every tool that this connector could have.
    pub fn covers_server(&self, server: &str) -> bool {
        self.matches_server(server) && self.text.split_once('/').is_some_and(|(_, tool)| tool == "*")
    }

    /// Whether `other` names every tool that this does, and more.
    pub fn is_narrower_than(&self, other: &Self) -> bool {
        let holds = |outer: &Self, inner: &Self| {
            outer.server.as_ref().zip(inner.server.as_ref()).is_some_and(|(outer, inner)| outer.holds(inner))
                && outer.tool.holds(&inner.tool)
        };
        holds(other, self) && !holds(self, other)
    }

    pub fn is_exact(&self) -> bool {
        self.tool.exact().is_some() && self.server.as_ref().is_none_or(|server| server.exact().is_some())
    }

    /// The connector that it names without a glob.
    pub fn exact_server(&self) -> Option<&str> {
        self.server.as_ref()?.exact()
    }

    /// The tool that it names without a glob.
    pub fn exact_name(&self) -> Option<&str> {
        self.tool.exact()
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for ToolPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}
