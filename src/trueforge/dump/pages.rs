//! Whether the saved pages of a list are all there, by their tokens.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::gaps::{Gap, Gaps};
use super::spelling::member;
use crate::json::{Doc, Json};

/// A token, with the offset in it. Tokens are officially opaque, so there may be none.
type Token = Option<u64>;

#[derive(Debug)]
pub(super) struct Page {
    items: u64,
    limit: Option<u64>,
    previous: Option<Token>,
    next: Option<Token>,
}

impl Page {
    pub fn read(pagination: Json<'_>, items: usize) -> Self {
        let token = |name| member(pagination, name)?.as_str().filter(|token| !token.is_empty());
        Self {
            items: items as u64,
            limit: pagination.get("limit").and_then(Json::as_u64),
            previous: token("previous_page_token").map(|token| offset_in(&token)),
            next: token("next_page_token").map(|token| offset_in(&token)),
        }
    }
}

fn offset_in(token: &str) -> Token {
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.trim_end_matches('=')).ok()?).ok()?;
    Doc::parse(text).ok()?.root().get("offset")?.as_u64()
}

#[derive(Debug, Default)]
pub(super) struct Pages {
    /// The offset at which the next page must start, and the line of the page that says so.
    awaited: Option<(u64, u64)>,
}

impl Pages {
    pub fn push(&mut self, page: &Page, line: u64, gaps: &mut Gaps) {
        // The server gives every page but a list's first a token for the one before.
        if matches!((page.previous, page.next), (None, Some(Some(_)))) {
            self.finish(gaps);
        }
        let awaited = self.awaited.take();
        let start = awaited.map_or(0, |(start, _)| start);
        let end = start.saturating_add(page.items);
        let follows = match (page.previous, page.limit) {
            (Some(_), _) if awaited.is_none() => false,
            (Some(Some(offset)), Some(limit)) => offset == start.saturating_sub(limit),
            _ => true,
        };
        if !follows || page.next.flatten().is_some_and(|offset| offset != end) {
            gaps.note(Gap::PageBefore, line);
        }
        self.awaited = page.next.map(|offset| (offset.unwrap_or(end), line));
    }

    pub fn finish(&mut self, gaps: &mut Gaps) {
        if let Some((_, line)) = self.awaited.take() {
            gaps.note(Gap::PageAfter, line);
        }
    }
}
