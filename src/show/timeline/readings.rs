//! Readings of outside state: those that the recorder took, and those that the policy finds in results.

use std::collections::BTreeMap;

use super::row::{Kind, Row};
use crate::bundle::Content;

pub struct State {
    pub name: String,
    /// In the order of entries.
    pub readings: Vec<Reading>,
}

pub struct Reading {
    pub entry: u32,
    /// `None` if it was withheld.
    pub value: Option<String>,
}

/// Finds each state's readings among `rows`.
pub(super) fn find(rows: &mut [Row<'_>]) -> Vec<State> {
    let mut probed = BTreeMap::<String, Vec<_>>::new();
    for row in rows.iter().filter(|row| row.kind == Kind::Reading && row.text != Content::Absent) {
        let reading = Reading { entry: row.entry, value: row.text.clone().present().map(String::from) };
        probed.entry(row.note.as_deref().unwrap_or_default().to_owned()).or_default().push(reading);
    }
    probed.into_iter().map(|(name, readings)| State { name, readings }).collect()
}
