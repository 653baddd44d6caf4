//! The `[tools]` table.

use std::sync::OnceLock;

use foldhash::HashMap;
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

/// What tools do, where their annotations are missing or too lenient.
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
    /// These lists are part of a receipt's format, whose own rules account for the writes that they call reads.
    #[serde(skip)]
    pub(crate) overrules_annotations: bool,
    #[serde(skip)]
    index: OnceLock<Index>,
}

/// The lists, arranged so that thousands of exact names cost nothing to look through.
#[derive(Debug, Clone, Default)]
struct Index {
    exact: HashMap<ToolName, Access>,
    globs: Vec<(ToolPattern, Access)>,
}

impl Tools {
    /// Of two patterns the narrower wins, and where neither holds the other, the stricter.
    pub fn access(&self, tool: &ToolName) -> Option<Access> {
        let index = self.index.get_or_init(|| self.index());
        index.exact.get(tool).copied().or_else(|| {
            let matching: Vec<_> = index.globs.iter().filter(|(pattern, _)| pattern.matches(tool)).collect();
            let is_overruled = |(pattern, access): &(ToolPattern, Access)| {
                matching.iter().any(|(other, own)| own < access && other.is_narrower_than(pattern))
            };
            matching.iter().filter(|found| !is_overruled(found)).map(|(_, access)| *access).max()
        })
    }

    /// Whether it calls this tool a read, on a word that the tool's own would put in doubt.
    pub fn disputes(&self, tool: &ToolName) -> bool {
        !self.overrules_annotations && self.access(tool) == Some(Access::Read)
    }

    /// Adds the lists of `more` to these.
    pub(super) fn extend(&mut self, more: &Self) {
        self.read.extend_from_slice(&more.read);
        self.write.extend_from_slice(&more.write);
        self.forbid.extend_from_slice(&more.forbid);
        self.index.take();
    }

    fn index(&self) -> Index {
        let mut index = Index::default();
        // The lists come from the most lenient to the strictest, so a later one replaces an earlier.
        for (pattern, access) in self.patterns() {
            match pattern.exact_name().filter(|_| pattern.is_exact()) {
                Some(name) => {
                    index
                        .exact
                        .insert(ToolName { server: pattern.exact_server().map(Box::from), name: name.into() }, access);
                }
                None => index.globs.push((pattern.clone(), access)),
            }
        }
        index
    }

    pub fn patterns(&self) -> impl Iterator<Item = (&ToolPattern, Access)> {
        let lists = [(&self.read, Access::Read), (&self.write, Access::Write), (&self.forbid, Access::Forbidden)];
        lists.into_iter().flat_map(|(list, access)| list.iter().map(move |pattern| (pattern, access)))
    }
}
