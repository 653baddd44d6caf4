//! A run's two sessions as the server holds them. A run directory keeps none of the relay's events.

use serde_json::Value;

use super::codes::LIVE;
use super::relay;
use crate::bundle::Content;
use crate::finding::{Check, Judgement};
use crate::json::Doc;
use crate::policy::Policy;
use crate::receipts::shape::{is_small, sole, unless};
use crate::receipts::{ReceiptError, sessions};
use crate::trail::StepKind;
use crate::trueforge::Server;

/// Null if the text is not JSON, or too large to copy.
pub fn value_in(text: &str) -> Value {
    Doc::parse(text).ok().filter(|doc| is_small(doc.root())).map(|doc| doc.root().to_value()).unwrap_or_default()
}

/// `sessions` are the judgment's and the relay's, and `envelope` is what `exec` must have returned.
pub fn confirm(
    server: &Server,
    sessions: [&str; 2],
    answer: &[u8],
    envelope: &Value,
    judgement: &mut Judgement,
) -> Result<(), ReceiptError> {
    let served = |session| sessions::served(server, session, &Policy::default()).map(|(trail, _)| trail);
    let (judged, relayed) = (served(sessions[0])?, served(sessions[1])?);
    let last_message = judged.steps.iter().rev().find_map(|step| match step.kind {
        StepKind::Message { content } => Some(judged.content(content)),
        _ => None,
    });
    let parsed = |content: Content<&str>| match content {
        Content::Present(text) => value_in(text),
        Content::Withheld | Content::Absent => Value::Null,
    };
    let exec = sole(&relayed.attempts).filter(|attempt| relayed[attempt.tool].is_exec());
    let claims = [
        (
            matches!(last_message, Some(Content::Present(text)) if text.as_bytes() == answer),
            "judgment session ends with another answer",
        ),
        (
            exec.is_some_and(|exec| parsed(relayed.arguments(exec))["command"] == relay::command()),
            "relay session did not run just the expected command",
        ),
        (exec.is_none_or(|exec| parsed(relayed.result(exec)) == *envelope), "relay session got another result"),
    ];
    judgement.ran(Check::Live, unless(&LIVE, "the server's", claims));
    Ok(())
}
