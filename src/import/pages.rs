//! Whether the saved pages of a list are all there, by their tokens.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::gaps::{Gaps, LogGap};
use super::spelling::member;
use crate::json::{Doc, Json};

/// A token, with the offset in it. Tokens are officially opaque, so there may be none.
type PageToken = Option<u64>;

#[derive(Debug)]
pub(super) struct SavedPage {
    items: u64,
    limit: Option<u64>,
    previous: Option<PageToken>,
    next: Option<PageToken>,
}

impl SavedPage {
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

fn offset_in(token: &str) -> PageToken {
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.trim_end_matches('=')).ok()?).ok()?;
    Doc::parse(text).ok()?.root().get("offset")?.as_u64()
}

/// The page that should come next.
#[derive(Debug, Clone, Copy)]
struct AwaitedPage {
    start: PageToken,
    /// Of the page that names it.
    line: u64,
}

#[derive(Debug, Default)]
pub(super) struct PageChain(Option<AwaitedPage>);

impl PageChain {
    pub fn push(&mut self, page: &SavedPage, line: u64, gaps: &mut Gaps) {
        // The server gives every page but a list's first a token for the one before.
        if let Some(awaited) = self.0.take_if(|awaited| page.previous.is_none() && awaited.start.is_some()) {
            gaps.note(LogGap::PageAfter, awaited.line);
        }
        let awaited = self.0.take();
        let start = awaited.map_or(Some(0), |awaited| awaited.start);
        let expected = [
            (page.previous, start.zip(page.limit).map(|(start, limit)| start.saturating_sub(limit))),
            (page.next, start.map(|start| start.saturating_add(page.items))),
        ];
        let misfits = expected.iter().any(|(token, offset)| token.flatten().zip(*offset).is_some_and(|(a, b)| a != b));
        if misfits || (page.previous.is_some() && awaited.is_none()) {
            gaps.note(LogGap::PageBefore, line);
        }
        self.0 = page.next.map(|start| AwaitedPage { start, line });
    }

    pub fn finish(&mut self, gaps: &mut Gaps) {
        if let Some(awaited) = self.0.take() {
            gaps.note(LogGap::LastPage, awaited.line);
        }
    }
}
