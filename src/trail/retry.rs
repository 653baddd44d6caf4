//! Errors that TrueForge answers by sending the call again, with no event.
//!
//! Only the last attempt's reply is stored. So an error of such a kind shows that an earlier one was probably
//! tried too, while any other reply shows nothing either way.

use crate::bundle::{Content, Part};
use crate::json::{Doc, Json};

/// What an error reply says about retries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetrySign {
    /// It reads as a lost MCP session, which every version retries.
    LostSession,
    /// It names an HTTP status that is retried from 0.179.
    Overloaded,
    /// Only a preview of it was stored.
    Cut,
    Withheld,
}

/// The changelog names 502 and 503, and the later source the others.
const RETRIED_STATUSES: [&str; 8] = ["408", "429", "502", "503", "521", "522", "523", "530"];

impl RetrySign {
    /// `content` is that of a response that is not a plain result.
    pub(super) fn of(content: Content<Part<'_>>) -> Option<Self> {
        let text = match content {
            Content::Present(part) => part.text()?,
            Content::Withheld => return Some(Self::Withheld),
            Content::Absent => return None,
        };
        let Ok(reply) = Doc::parse(&*text) else { return text.starts_with("Content too ").then_some(Self::Cut) };
        let error = reply.root().get("error")?;
        if is_tools_own(error) {
            return None;
        }
        let text = error.raw().to_lowercase();
        let names_status = |statuses: &[&str]| {
            text.contains("http")
                && text.split(|char: char| !char.is_ascii_alphanumeric()).any(|word| statuses.contains(&word))
        };
        if text.contains("session") || names_status(&["404"]) {
            Some(Self::LostSession)
        } else {
            names_status(&RETRIED_STATUSES).then_some(Self::Overloaded)
        }
    }
}

/// Whether the tool returned this as a result marked `isError`, which is never retried. TrueForge wraps
/// a failure of the protocol in a second `{"error": …}`.
fn is_tools_own(error: Json<'_>) -> bool {
    let is_protocol = |text: &str| ["{\"error\":", "MCP error"].iter().any(|start| text.starts_with(start));
    error.items().next().is_some_and(|first| !first.text("text").is_some_and(|text| is_protocol(&text)))
}
