//! Findings as data. Checks return them; every output format renders the same list.

mod check;
mod code;
mod judgement;
mod verdict;

use std::fmt::Display;

pub use check::Check;
pub use code::Code;
pub(crate) use code::codes;
pub use judgement::Judgement;
pub use verdict::Verdict;

use crate::acceptance::{Acceptance, Review, Status};
use crate::json::Digest;

/// One thing that is wrong, or could not be shown to be right.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// Its kind.
    pub code: &'static Code,
    /// What was found here. It may quote the evidence, so escape it before showing it.
    pub message: String,
    /// The numbers of the entries that it rests on.
    pub entries: Vec<u32>,
    /// The id of the turn concerned.
    pub turn: Option<String>,
    /// The tool concerned.
    pub tool: Option<String>,
    advice: Option<String>,
    because_withheld: Option<bool>,
    review: Review,
    basis: Option<Box<Digest>>,
    arrival: Option<u32>,
}

impl Finding {
    pub(crate) fn new(code: &'static Code, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
            entries: Vec::new(),
            turn: None,
            tool: None,
            advice: None,
            because_withheld: None,
            review: Review::NotYet,
            basis: None,
            arrival: None,
        }
    }

    pub(crate) fn at(mut self, entries: impl IntoIterator<Item = u32>) -> Self {
        self.entries.extend(entries);
        self.entries.sort_unstable();
        self.entries.dedup();
        self
    }

    pub(crate) fn in_turn(self, turn: impl Display) -> Self {
        // Events that stand before any turn of a log are in one with no id.
        Self { turn: Some(turn.to_string()).filter(|id| !id.is_empty()), ..self }
    }

    pub(crate) fn about(self, tool: impl Display) -> Self {
        Self { tool: Some(tool.to_string()), ..self }
    }

    /// Replaces the code's general advice with advice for this case.
    pub(crate) fn advise(self, advice: impl Display) -> Self {
        Self { advice: Some(advice.to_string()), ..self }
    }

    /// Says whether this doubt may come from a withheld part. If so, nobody can accept it in redacted evidence.
    pub(crate) fn because_withheld(self, may_be: bool) -> Self {
        Self { because_withheld: Some(may_be), ..self }
    }

    /// `None` if its check did not say.
    pub(crate) fn is_because_withheld(&self) -> Option<bool> {
        self.because_withheld
    }

    /// Names the call that it is about, by its number in the witness's logs.
    pub(crate) fn about_arrival(self, number: u32) -> Self {
        Self { arrival: Some(number), ..self }
    }

    pub(crate) fn arrival(&self) -> Option<u32> {
        self.arrival
    }

    /// Names what it rests on besides its entries, so that a reviewer's acceptance covers that and nothing later.
    pub(crate) fn bound_to(self, basis: Digest) -> Self {
        Self { basis: Some(Box::new(basis)), ..self }
    }

    /// What a reviewer's acceptance names it by.
    pub(crate) fn basis(&self) -> Option<Digest> {
        self.basis.as_deref().copied()
    }

    pub(crate) fn review(&self) -> &Review {
        &self.review
    }

    /// Who accepted it and why, if anyone did.
    pub fn acceptance(&self) -> Option<&Acceptance> {
        if let Review::Accepted(acceptance) = &self.review { Some(acceptance) } else { None }
    }

    /// The status of its code, unless it was accepted.
    pub fn status(&self) -> Status {
        match self.code.status {
            _ if self.acceptance().is_some() => Status::Accepted,
            Verdict::Fail => Status::Fail,
            _ => Status::Unproven,
        }
    }

    /// What to do next.
    pub fn advice(&self) -> &str {
        self.advice.as_deref().unwrap_or(self.code.advice)
    }
}
