//! Reading a paged list to its end.

use foldhash::{HashMap, HashSet};
use url::Url;

use super::client::{RequestError, Server};
use crate::error::{Error, Result};
use crate::json::{Digest, Doc, Json, Kind};
use crate::limits;

/// A list that grows can repeat a page's worth of rows, but not this many pages in a row.
const MOST_PAGES_WITH_NOTHING_NEW: usize = 20;

/// A larger page is asked for again with fewer rows, so that memory does not grow with the content.
const PAGE_BYTES: usize = 4 * limits::MIB;

/// One reply of a paged list.
pub(super) struct Page<'a> {
    /// Less those that an earlier page had.
    pub rows: &'a [Json<'a>],
    /// It repeats a row, so another may have slipped in among the pages already read.
    pub shifted: bool,
    pub last: bool,
    pub url: &'a Url,
    pub reply: Json<'a>,
}

/// Hands over the rows of each page of the list at `url`.
///
/// Page tokens are offsets, so a list that grows meanwhile repeats rows. An exact repeat is dropped;
/// another row under a known id is kept, for the checks to see.
pub fn each_page(
    server: &Server,
    url: &Url,
    page_size: u32,
    mut take: impl FnMut(&[Json<'_>]) -> Result<()>,
) -> Result<(), RequestError> {
    pages_while(server, url, page_size, |page| take(page.rows).map(|()| true))
}

/// As [`each_page`], for as long as `take` gives true.
pub(super) fn pages_while(
    server: &Server,
    url: &Url,
    page_size: u32,
    mut take: impl FnMut(Page<'_>) -> Result<bool>,
) -> Result<(), RequestError> {
    let broken = |what: &str| RequestError::from(Error::new(format_args!("the list at {url} {what}")));
    let mut tokens = HashSet::default();
    let mut token: Option<String> = None;
    let mut seen = HashMap::default();
    let mut barren = 0;
    let mut size = PageSize { rows: page_size as usize, most: page_size as usize, asked: 0 };
    for page_number in 0_usize.. {
        if size.asked >= limits::PAGES * size.most {
            break;
        }
        let (page_url, page) = size.fetch(server, url, token.as_deref())?;
        let field = |key, kind| page.root().get(key).filter(|value| value.kind() == kind);
        let (data, pagination) = field("data", Kind::Array)
            .zip(field("pagination", Kind::Object))
            .ok_or_else(|| broken("is not a page of results"))?;
        token = match pagination.get("next_page_token").filter(|next| !next.is_null()) {
            Some(next) => Some(
                next.as_str()
                    .filter(|next| !next.is_empty())
                    .ok_or_else(|| broken("has a malformed page token"))?
                    .into_owned(),
            ),
            None => None,
        };
        let only_page = page_number == 0 && token.is_none();
        let rows: Vec<_> = data
            .items()
            .filter(|row| only_page || *seen.entry(Digest::of(row.raw())).or_insert(page_number) == page_number)
            .collect();
        let shifted = rows.len() < data.items().count();
        let more = take(Page { rows: &rows, shifted, last: token.is_none(), url: &page_url, reply: page.root() })?;
        let Some(token) = token.as_ref().filter(|_| more) else { return Ok(()) };
        barren = if rows.is_empty() { barren + 1 } else { 0 };
        if !tokens.insert(Digest::of(token)) || barren > MOST_PAGES_WITH_NOTHING_NEW {
            return Err(broken("never ends: its pages repeat"));
        }
    }
    Err(broken(&format!("is over the limit of {} pages", limits::PAGES)))
}

/// How many rows to ask for. A page token is an offset, so this may change from page to page.
struct PageSize {
    rows: usize,
    most: usize,
    /// The rows of all pages so far.
    asked: usize,
}

impl PageSize {
    fn fetch(&mut self, server: &Server, list: &Url, token: Option<&str>) -> Result<(Url, Doc<'static>), RequestError> {
        loop {
            let mut url = list.clone();
            url.query_pairs_mut()
                .append_pair("limit", &self.rows.to_string())
                .extend_pairs(token.map(|token| ("page_token", token)));
            let limit = if self.rows > 1 { PAGE_BYTES } else { limits::REPLY_BYTES };
            match server.get_within(&url, limit) {
                Ok(page) => {
                    self.asked += self.rows;
                    if page.root().raw().len() < PAGE_BYTES / 8 {
                        self.rows = self.most.min(self.rows * 2);
                    }
                    return Ok((url, page));
                }
                Err(failure) => {
                    let Some(bytes) = failure.oversize().filter(|_| self.rows > 1) else { return Err(failure) };
                    self.rows = (self.rows * PAGE_BYTES / bytes / 3).max(1);
                }
            }
        }
    }
}
