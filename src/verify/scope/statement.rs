//! The recorder's statement of scope: which sessions the server listed, and what became of each.
//!
//! It holds ids, times and hashes, and no address or content, so it is published as it is.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::codes::{SCOPE_ALTERED, SCOPE_UNREADABLE};
use super::{FILE, envelope};
use crate::bundle::Head;
use crate::error::Result;
use crate::finding::Finding;
use crate::trueforge::ListedSession;
use crate::trust::{PublicKey, SigningKey};

const MEMBER: &str = "scope";
const FORMAT: u32 = 1;

/// Unknown members are refused, since a later release's filter would narrow what the rest says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    format: u32,
    /// Each statement of one folder has the next.
    pub number: u64,
    pub filter: SessionFilter,
    /// Sessions that were last active before this were pruned.
    pub starts: Option<Timestamp>,
    /// The statement accounts for each session that the server listed at this time, by the recorder's
    /// clock. `None` until the recorder has been through them once.
    pub until: Option<Timestamp>,
    /// By id.
    pub sessions: BTreeMap<String, StatedSession>,
}

/// Which sessions the recorder was asked for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionFilter {
    /// The name of a saved agent.
    pub agent: Option<String>,
    pub schedule: Option<String>,
    /// Made, edited or given a new turn at this time or later.
    pub since: Option<Timestamp>,
}

/// What the statement says of one session.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatedSession {
    pub state: StatedState,
    /// Its `updated_at` on the server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<Head>,
    /// An earlier bundle of it was removed, and this one was begun afresh.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub anew: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StatedState {
    /// Its bundle is up to date.
    #[default]
    Recorded,
    /// It has no turns.
    Empty,
    /// The server refused it, or failed to give it.
    Unreadable,
    /// The file under its name is altered, untrusted or went back, or could not be written.
    BundleUnusable,
    /// The recorder stopped, or lost the server, before it came to it.
    NotReached,
    /// It was deleted before it could be read.
    Deleted,
}

/// A statement whose signature is sound. That says nothing of whether its key is trusted.
#[derive(Debug, Clone)]
pub struct SignedScope {
    pub scope: Scope,
    pub key: PublicKey,
}

impl Default for Scope {
    fn default() -> Self {
        let (filter, sessions) = Default::default();
        Self { format: FORMAT, number: 0, filter, starts: None, until: None, sessions }
    }
}

impl Scope {
    /// The text of the file.
    pub fn sign(&self, key: &SigningKey) -> Result<String> {
        envelope::sign(MEMBER, self, key)
    }

    /// The sessions that it speaks for: the filter's, less those that were pruned.
    pub fn reach(&self) -> SessionFilter {
        self.filter.starting(self.starts)
    }
}

impl SignedScope {
    /// Whether a file named [`FILE`] is meant to be a statement, and is not something else of that name.
    pub fn recognise(start: &[u8]) -> bool {
        start.starts_with(br#"{"scope":{"format":"#)
    }

    pub fn open(bytes: &[u8]) -> Result<Self, Box<Finding>> {
        let (text, key) = envelope::open(MEMBER, bytes)
            .map_err(|why| Finding::new(&SCOPE_ALTERED, format_args!("the signature in {FILE} is bad: {why}")))?;
        let scope = serde_json::from_str::<Scope>(text).ok().filter(|scope| scope.format == FORMAT);
        let later = || Finding::new(&SCOPE_UNREADABLE, format_args!("{FILE} was written by a later release"));
        Ok(Self { scope: scope.ok_or_else(later)?, key })
    }
}

impl SessionFilter {
    /// A session whose time is unknown is taken.
    pub fn accepts(&self, session: &ListedSession) -> bool {
        let is = |wanted: &Option<String>, own: &Option<String>| wanted.is_none() || wanted == own;
        let is_too_old = self.since.zip(session.updated_at.parse().ok()).is_some_and(|(since, own)| since > own);
        is(&self.agent, &session.agent) && is(&self.schedule, &session.schedule) && !is_too_old
    }

    /// Whether it leaves out some sessions, however recent.
    pub fn is_selective(&self) -> bool {
        self.agent.is_some() || self.schedule.is_some()
    }

    /// This, less the sessions that were last active before `starts`.
    pub fn starting(&self, starts: Option<Timestamp>) -> Self {
        Self { since: self.since.max(starts), ..self.clone() }
    }
}

/// Follows the word "sessions".
impl fmt::Display for SessionFilter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.agent.iter().try_for_each(|agent| write!(out, " of the agent {agent}"))?;
        self.schedule.iter().try_for_each(|schedule| write!(out, " started by the schedule {schedule}"))?;
        self.since.iter().try_for_each(|since| write!(out, " active since {since:.0}"))
    }
}

impl StatedState {
    pub fn is_up_to_date(self) -> bool {
        matches!(self, Self::Recorded | Self::Empty)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_narrows_only_by_what_it_names() {
        let (updated_at, agent) = ("2027-01-01T00:00:00Z".to_owned(), Some("clerk".to_owned()));
        let session = ListedSession { updated_at, title: None, agent, schedule: None };
        let of = |agent: &str| SessionFilter { agent: Some(agent.to_owned()), ..SessionFilter::default() };
        let since = |time: &str| SessionFilter::default().starting(time.parse().ok());
        assert!(
            [SessionFilter::default(), of("clerk"), since("2027-01-01T00:00:00Z")]
                .iter()
                .all(|own| own.accepts(&session))
        );
        assert!(![of("buyer"), since("2027-01-01T00:00:01Z")].iter().any(|own| own.accepts(&session)));
    }
}
