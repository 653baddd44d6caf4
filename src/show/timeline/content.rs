//! The readable part of what was sent: messages without their uploads, and calls without their wrappers.

use std::borrow::Cow;

use super::row::Row;
use crate::bundle::Content;
use crate::json::{Doc, Json};
use crate::trail::Call;

/// A message's text, with the name of each uploaded file in place of its bytes.
pub(super) fn message(content: &str) -> Cow<'_, str> {
    let piece = |part: Json<'_>| match part.text("type")?.as_ref() {
        "text" => part.text("text").map(String::from),
        "file" => Some(format!("[uploaded file: {}]", part.text("name")?)),
        _ => None,
    };
    let parts = content.starts_with("[{").then(|| Doc::parse(content).ok()).flatten();
    let pieces = parts.and_then(|parts| parts.root().items().map(piece).collect::<Option<Vec<_>>>());
    pieces.map_or(content.into(), |pieces| pieces.join("\n").into())
}

/// Gives `row` the arguments as the tool got them.
pub(super) fn with_arguments<'t>(row: Row<'t>, call: Call, arguments: Content<&'t str>) -> Row<'t> {
    let Some(doc) = arguments.present().and_then(|text| Doc::parse(text).ok()).filter(|_| !call.malformed) else {
        return row.saying(arguments);
    };
    let Some(input) = (if call.wrapped { doc.root().get("input") } else { Some(doc.root()) }) else { return row };
    let only_a_command = row.is_sandbox() && input.members().all(|(key, _)| key == "command" || key == "intent");
    match input.text("command").filter(|_| only_a_command) {
        Some(command) => row.saying(Content::Present(command.into_owned())),
        None if input.raw() == "{}" => row,
        // TrueForge sends on what JavaScript reads: the last of a repeated key, and numbers as doubles.
        None if input.is_lossy() => row.saying(Content::Present(input.to_value().to_string())),
        None if call.wrapped => row.saying(Content::Present(input.raw().to_owned())),
        None => row.saying(arguments),
    }
}

/// The exit code and the output of a command that ran in the sandbox.
pub(super) fn command_result(reply: &str) -> Option<(String, String)> {
    let doc = Doc::parse(reply).ok()?;
    let response = doc.root().get("response")?;
    Some((response.get("exitCode")?.as_f64()?.to_string(), response.text("result")?.trim_end().to_owned()))
}
