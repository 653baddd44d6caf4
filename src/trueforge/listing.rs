//! The list of sessions, which is ordered by `updated_at` and so shifts while it is being read.

use std::collections::BTreeMap;

use super::client::{RequestError, Server};
use super::pages::pages_while;
use crate::error::Error;
use crate::json::Json;

const SESSIONS_A_PAGE: u32 = 25;

/// How often a list that keeps showing new sessions is read.
const READS: usize = 5;

/// A row of the session list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedSession {
    /// It moves on a new turn or an edit. Only on later servers does it move when a turn ends.
    pub updated_at: String,
    pub title: Option<String>,
    /// The name of its saved agent.
    pub agent: Option<String>,
    /// The schedule that started it, from 0.2.0.
    pub schedule: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// By id.
    pub sessions: BTreeMap<String, ListedSession>,
    /// It was read to its end, so a session that it lacks may be gone.
    pub whole: bool,
    pub requests: usize,
}

impl Server {
    /// Every session that the caller may see.
    ///
    /// One that is updated or deleted meanwhile pushes another across a page's edge, so the list is
    /// read until a reading shows no session that the earlier ones missed.
    pub(crate) fn sessions(&self) -> Result<Listing, RequestError> {
        let mut listing = Listing::default();
        for _ in 0..READS {
            let known = listing.sessions.len();
            self.list_into(&mut listing, |_, _| false)?;
            if listing.requests == 1 || listing.sessions.len() == known {
                break;
            }
        }
        Ok(listing)
    }

    /// The latest sessions, up to the page that ends in one which `is_known` accepts.
    pub(crate) fn recent_sessions(
        &self,
        is_known: impl Fn(&str, &ListedSession) -> bool,
    ) -> Result<Listing, RequestError> {
        let mut listing = Listing::default();
        self.list_into(&mut listing, is_known)?;
        Ok(listing)
    }

    fn list_into(
        &self,
        listing: &mut Listing,
        is_known: impl Fn(&str, &ListedSession) -> bool,
    ) -> Result<(), RequestError> {
        pages_while(self, &self.api(&["sessions"])?, SESSIONS_A_PAGE, |page| {
            (listing.whole, listing.requests) = (page.last, listing.requests + 1);
            let mut known = false;
            for row in page.rows {
                let text = |pointer| row.pointer(pointer).and_then(Json::as_str).map(String::from);
                let id = text("/id").ok_or_else(|| Error::new("the server lists a session with no id"))?;
                let session = ListedSession {
                    updated_at: text("/updated_at").unwrap_or_default(),
                    title: text("/title"),
                    agent: text("/agent/name"),
                    schedule: text("/source/id").filter(|_| text("/source/type").as_deref() == Some("schedule")),
                };
                known = is_known(&id, &session);
                listing.sessions.insert(id, session);
            }
            Ok(!known)
        })
    }
}
