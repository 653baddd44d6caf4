//! The `[tools]` table.

use schemars::JsonSchema;
use serde::Deserialize;

use super::pattern::ToolPattern;
use crate::trail::ToolName;

/// What a tool is taken to do, from the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    /// Neither the policy nor the annotations say.
    Undeclared,
    Write,
    Forbidden,
}

/// What tools do, where their annotations are missing or wrong.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// Tools that change nothing.
    #[serde(deserialize_with = "super::forms::each")]
    read: Vec<ToolPattern>,
    /// Tools that need an approval for each call.
    #[serde(deserialize_with = "super::forms::each")]
    write: Vec<ToolPattern>,
    /// Tools that must not run at all.
    #[serde(deserialize_with = "super::forms::each")]
    forbid: Vec<ToolPattern>,
}

impl Tools {
    /// An exact name beats a glob; on a tie the stricter list wins.
    pub fn access(&self, tool: &ToolName) -> Option<Access> {
        let matching = self.patterns().filter(|(pattern, _)| pattern.matches(tool));
        matching.map(|(pattern, access)| (pattern.is_exact(), access)).max().map(|(_, access)| access)
    }

    pub fn patterns(&self) -> impl Iterator<Item = (&ToolPattern, Access)> {
        let lists = [(&self.read, Access::Read), (&self.write, Access::Write), (&self.forbid, Access::Forbidden)];
        lists.into_iter().flat_map(|(list, access)| list.iter().map(move |pattern| (pattern, access)))
    }
}
