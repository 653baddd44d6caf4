//! The drawing of one write: the stops from proposal to outcome, and the readings beside it.

use crate::phrases::{capitalized, duration};
use crate::show::timeline::{Row, Trend, WriteView};
use crate::show::words;
use crate::verify::{Approval, WriteFate};

pub struct TrackPoint<'a> {
    pub label: String,
    /// Its classes: a tone, and `skipped` for what did not happen.
    pub look: &'static str,
    pub detail: String,
    pub row: Option<&'a Row<'a>>,
}

/// Proposed, asked, decided, ran.
pub fn stops<'a>(change: &WriteView<'a>) -> [TrackPoint<'a>; 4] {
    let day = |row: &Row<'_>| row.time.map(|time| words::date(time.timestamp()));
    let stop = |row: Option<&'a Row<'a>>, label: &str, look| {
        // The card gives the day of the call.
        let other_day = row.and_then(day).filter(|own| Some(own) != day(change.call).as_ref());
        let clock = words::clock(row.and_then(|row| row.time));
        let detail = other_day.map(|day| format!("{day}, {clock}")).unwrap_or(clock);
        TrackPoint { label: capitalized(label), look, detail, row }
    };
    let write = &change.write;
    let asked = match change.request {
        Some(_) => stop(change.request, "Approval asked", "info"),
        None if write.approval == Approval::Unknown => stop(None, "No request in the evidence", "unproven"),
        None if change.decision.is_some() && write.approval != Approval::Standing => {
            stop(None, "No request stored", "plain skipped")
        }
        None => stop(None, "Not asked", "plain skipped"),
    };
    let look = match write.approval {
        Approval::Approved => "pass",
        Approval::Denied => "denied",
        Approval::Standing => "info",
        Approval::Pending | Approval::None => "plain skipped",
        Approval::Unknown => "unproven",
    };
    let mut decided = stop(change.decision, write.approval.words(), look);
    if let Some(delay) = write.delay_ms {
        decided.detail = format!("after {}", duration(delay));
    }
    let look = match write.fate {
        WriteFate::Ran if write.approval == Approval::Approved && !write.errored => "pass",
        WriteFate::Ran => "info",
        WriteFate::MayHaveRun => "unproven",
        WriteFate::DidNotRun => "plain skipped",
    };
    let ended = stop(change.reply, write.outcome_words(), look);
    [stop(Some(change.call), "Proposed", "info"), asked, decided, ended]
}

pub fn trend(trend: &Trend) -> String {
    let word = if trend.is_same { "Unchanged" } else { "Changed" };
    match trend.other_writes {
        0 => word.to_owned(),
        others => format!("{word}, with {} between these readings", words::several(others, "other change")),
    }
}
