//! The drawing of one write: the stops from proposal to outcome, and the readings beside it.

use crate::bundle::Content;
use crate::json::{Doc, Kind as JsonKind};
use crate::phrases::{capitalized, duration};
use crate::show::timeline::{Change, Row, Text, Trend};
use crate::show::words;
use crate::verify::{Approval, WriteFate};

/// Arguments longer than this, in bytes, are shown as they are and not as a table.
const TABULATED: usize = 4_000;

pub struct Stop {
    pub label: String,
    /// Its classes: a tone, and `skipped` for what did not happen.
    pub look: &'static str,
    pub detail: String,
    pub entry: Option<u32>,
}

impl Stop {
    fn at(row: Option<&Row<'_>>, label: &str, look: &'static str) -> Self {
        Self {
            label: capitalized(label),
            look,
            detail: words::clock(row.and_then(|row| row.time)),
            entry: row.map(|row| row.entry),
        }
    }
}

/// Proposed, asked, decided, ran.
pub fn stops(change: &Change<'_>) -> [Stop; 4] {
    let write = &change.write;
    let asked = match change.request {
        Some(_) => Stop::at(change.request, "Approval asked", "info"),
        None if write.approval == Approval::Unknown => Stop::at(None, "No request in the evidence", "unproven"),
        None if change.decision.is_some() && write.approval != Approval::Standing => {
            Stop::at(None, "No request stored", "plain skipped")
        }
        None => Stop::at(None, "Not asked", "plain skipped"),
    };
    let look = match write.approval {
        Approval::Approved => "pass",
        Approval::Denied => "denied",
        Approval::Standing => "info",
        Approval::Pending | Approval::None => "plain skipped",
        Approval::Unknown => "unproven",
    };
    let mut decided = Stop::at(change.decision, write.approval.words(), look);
    if let Some(delay) = write.delay_ms {
        decided.detail = format!("after {}", duration(delay));
    }
    let look = match write.fate {
        WriteFate::Ran if write.approval == Approval::Approved && !write.errored => "pass",
        WriteFate::Ran => "info",
        WriteFate::MayHaveRun => "unproven",
        WriteFate::DidNotRun => "plain skipped",
    };
    let ended = Stop::at(change.reply, write.outcome_words(), look);
    [Stop::at(Some(change.call), "Proposed", "info"), asked, decided, ended]
}

/// Each argument's name and value; empty unless they are a small object.
pub fn arguments(text: &Text<'_>) -> Vec<(String, String)> {
    let Content::Present(text) = text else { return Vec::new() };
    let Some(doc) = (text.len() <= TABULATED).then(|| Doc::parse(text.as_ref()).ok()).flatten() else {
        return Vec::new();
    };
    let members = doc.root().members().map(|(name, value)| {
        // Only words lose their quotes, so that "55" cannot be taken for 55.
        let words = value
            .as_str()
            .filter(|text| value.kind() == JsonKind::String && !text.is_empty() && Doc::parse(text.as_ref()).is_err());
        (name.into_owned(), words.map_or_else(|| value.raw().to_owned(), String::from))
    });
    members.collect()
}

pub fn trend(trend: &Trend) -> String {
    let word = if trend.is_same { "Unchanged" } else { "Changed" };
    match trend.other_writes {
        0 => word.to_owned(),
        others => format!("{word}, with {} between these readings", words::several(others, "other change")),
    }
}
