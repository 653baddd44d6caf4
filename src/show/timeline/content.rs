//! The readable part of what was sent: messages without their uploads, and calls without their wrappers.

use super::row::RowText;
use crate::bundle::Content;
use crate::json::{Doc, Json};
use crate::trail::{Attempt, Stored, Trail};

/// A message's text, with the name of each uploaded file in place of its bytes.
pub(super) fn message(trail: &Trail, stored: &Stored) -> Stored {
    let content = stored.load();
    let piece = |part: Json<'_>| match part.text("type")?.as_ref() {
        "text" => part.text("text").map(String::from),
        "file" => Some(format!("[uploaded file: {}]", part.text("name")?)),
        _ => None,
    };
    let parts = content.starts_with("[{").then(|| Doc::parse(&*content).ok()).flatten();
    let pieces = parts.and_then(|parts| parts.root().items().map(piece).collect::<Option<Vec<_>>>());
    pieces.map_or_else(|| stored.clone(), |pieces| trail.store(&pieces.join("\n")))
}

/// The arguments as the tool got them, or as the model wrote them if they could not be sent.
pub(super) fn arguments(trail: &Trail, attempt: &Attempt, malformed: bool) -> RowText {
    let exec = trail[attempt.tool].is_exec().then(|| trail.exec(attempt).present()).flatten();
    if let Some(exec) = exec.filter(|exec| !exec.sets_environment && !exec.sets_folder) {
        return Content::Present(trail.store(&exec.command));
    }
    let spelt = |input: Json<'_>| match input.raw() {
        "{}" => String::new(),
        // TrueForge sends on what JavaScript reads: the last of a repeated key, and numbers as doubles.
        _ if input.is_lossy() => input.to_value().to_string(),
        raw => raw.to_owned(),
    };
    match trail.with_input(attempt, spelt) {
        Content::Present(input) if !malformed => Content::Present(trail.store(&input)),
        _ => trail.stored_arguments(attempt),
    }
}
