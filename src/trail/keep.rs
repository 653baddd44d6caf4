//! Choosing which content a trail holds on to.

use std::sync::Arc;

use super::attempt::{Attempt, Fate};
use super::step::ToolName;
use super::stored::TextStore;

type ToolFilter<'k> = Box<dyn Fn(&ToolName) -> bool + Send + Sync + 'k>;

/// The content that a trail should hold on to. By default, none.
#[derive(Default)]
pub struct Keep<'k> {
    /// The arguments and results of the tools that this accepts.
    pub calls: Option<ToolFilter<'k>>,
    /// The arguments of these too.
    pub arguments: Option<ToolFilter<'k>>,
    /// The results of these too.
    pub results: Option<ToolFilter<'k>>,
    /// What people and the model said.
    pub messages: bool,
    /// What the model said in messages with no calls.
    pub answers: bool,
    /// Where all other content goes. Only `Trail::stored` gives it.
    pub rest: Option<Arc<dyn TextStore>>,
}

/// What is to be kept of one tool's calls.
#[derive(Debug, Clone, Copy)]
pub struct KeptOfTool {
    pub arguments: bool,
    pub result: bool,
}

impl KeptOfTool {
    /// A denial's response is no result, and repeats the reason that a person gave.
    pub fn needs_result_of(self, attempt: &Attempt) -> bool {
        self.result && attempt.fate != Fate::Denied
    }
}

impl Keep<'_> {
    pub fn everything() -> Self {
        Self { calls: Some(Box::new(|_| true)), messages: true, ..Self::default() }
    }

    pub fn of(&self, tool: &ToolName) -> KeptOfTool {
        let accepts = |filter: &Option<ToolFilter<'_>>| filter.as_ref().is_some_and(|wanted| wanted(tool));
        let both = accepts(&self.calls);
        KeptOfTool { arguments: both || accepts(&self.arguments), result: both || accepts(&self.results) }
    }
}
