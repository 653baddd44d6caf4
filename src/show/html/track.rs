//! The drawing of one write: the stops from proposal to outcome, and the readings beside it.

use crate::bundle::Content;
use crate::json::{Doc, Kind as JsonKind};
use crate::phrases::duration;
use crate::show::timeline::{Change, Row, Text, Trend};
use crate::show::words;
use crate::verify::{Approval, WriteFate};

/// Arguments longer than this, in bytes, are shown as they are and not as a table.
const TABULATED: usize = 4_000;

pub struct Stop {
    pub label: &'static str,
    /// Its classes: a tone, and `skipped` for what did not happen.
    pub look: &'static str,
    pub detail: String,
    pub entry: Option<u32>,
}

impl Stop {
    fn at(row: Option<&Row<'_>>, label: &'static str, look: &'static str) -> Self {
        Self { label, look, detail: words::clock(row.and_then(|row| row.time)), entry: row.map(|row| row.entry) }
    }
}

/// Proposed, asked, decided, ran.
pub fn stops(change: &Change<'_>) -> [Stop; 4] {
    let write = &change.write;
    let asked = match change.request {
        Some(_) => Stop::at(change.request, "Approval asked", "info"),
        None => Stop::at(None, "Not asked", "plain skipped"),
    };
    let mut decided = match write.approval {
        Approval::Approved => Stop::at(change.decision, "Approved", "pass"),
        Approval::Denied => Stop::at(change.decision, "Denied", "denied"),
        Approval::Standing => Stop::at(change.decision, "Standing approval", "info"),
        Approval::Pending => Stop::at(None, "Never decided", "plain skipped"),
        Approval::None => Stop::at(None, "No approval", "plain skipped"),
    };
    if let Some(delay) = write.delay_ms {
        decided.detail = format!("after {}", duration(delay));
    }
    let ended = match (write.fate, write.approval) {
        (WriteFate::Ran, Approval::Approved) => Stop::at(change.reply, "Ran", "pass"),
        (WriteFate::Ran, _) => Stop::at(change.reply, "Ran", "info"),
        (WriteFate::MayHaveRun, _) => Stop::at(change.reply, "May have run", "unproven"),
        (WriteFate::DidNotRun, _) => Stop::at(change.reply, "Did not run", "plain skipped"),
    };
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
