//! What the recorder knows of one session that has a bundle or should get one.

use std::time::Instant;

use jiff::Timestamp;

use crate::json::Digest;
use crate::record::folder::BundleSummary;
use crate::trail::Notice;
use crate::verify::scope::StatedState;

/// The most rounds between two looks at a session that is open and yet does nothing.
const LONGEST_REST: u32 = 15;

/// Looks that may bring nothing before a session with no live turn is left alone.
const IDLE_LOOKS: u32 = 4;

#[derive(Debug, Clone, Default)]
pub struct SessionSlot {
    pub summary: Option<BundleSummary>,
    /// The folder's list does not have that version yet.
    pub is_unsealed: bool,
    /// There is a file under its name, verified or not.
    pub has_file: bool,
    /// What the statement should say of it. `None` until this run has learnt anything.
    pub state: Option<StatedState>,
    /// Its time in the session list.
    pub active: Option<Timestamp>,
    /// Something says that it has changed.
    pub due: bool,
    pub recheck: Option<Recheck>,
    /// Of all that the server held for it when it was last rechecked.
    pub fingerprint: Option<Digest>,
    /// What its streams showed, yet to be written.
    pub notices: Vec<Notice>,
    /// Why the last look failed.
    pub trouble: Option<String>,
    pub told: ReportedFindings,
    /// Looks in a row that brought nothing.
    pub idle_looks: u32,
    rest: u32,
}

/// Why the events of finished turns are to be compared with the server's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recheck {
    Asked,
    InRotation,
}

/// The findings that the operator knows of.
#[derive(Debug, Clone, Default)]
pub struct ReportedFindings {
    /// One for each finding.
    pub findings: Vec<Digest>,
    /// That of the version which gave them.
    pub sha256: Option<Digest>,
    /// A large bundle is not judged again before this.
    pub not_before: Option<Instant>,
}

impl SessionSlot {
    pub fn new(recheck: bool) -> Self {
        Self { recheck: recheck.then_some(Recheck::Asked), ..Self::default() }
    }

    /// Its summary, unless the session has vanished.
    pub fn present(&self) -> Option<&BundleSummary> {
        self.summary.as_ref().filter(|summary| !summary.gone)
    }

    /// Whether to look at it in this round. Whatever keeps it in doubt is looked into again and
    /// again, but ever less often.
    pub fn takes_turn(&mut self, is_listed: bool, server_pauses: bool) -> bool {
        let is_rested = self.rest == 0;
        self.rest = self.rest.saturating_sub(1);
        self.due || (is_rested && (self.recheck.is_some() || self.is_in_doubt(is_listed, server_pauses)))
    }

    fn is_in_doubt(&self, is_listed: bool, server_pauses: bool) -> bool {
        let is_fresh = self.idle_looks < IDLE_LOOKS;
        match &self.summary {
            _ if self.trouble.is_some() => true,
            None => self.state != Some(StatedState::Empty) || is_fresh,
            // The bundle says that it is gone and the list has it, or the other way round.
            Some(summary) if summary.gone == is_listed => true,
            Some(summary) if summary.gone => false,
            Some(summary) => {
                let is_live = summary.moved.is_some() || summary.live_turns().next().is_some();
                summary.is_unsettled(server_pauses) && (is_live || is_fresh)
            }
        }
    }

    pub fn end_rest(&mut self) {
        self.rest = 0;
    }

    pub fn look_once_more(&mut self) {
        (self.idle_looks, self.rest) = (self.idle_looks.min(IDLE_LOOKS - 1), 0);
    }

    pub fn looked(&mut self, fruitful: bool) {
        self.idle_looks = if fruitful { 0 } else { self.idle_looks.saturating_add(1) };
        self.rest = (self.idle_looks / IDLE_LOOKS).min(LONGEST_REST);
        self.due = false;
        if self.trouble.is_none() {
            self.recheck = None;
            self.notices.clear();
        }
    }

    /// Whether its bundle has changed since its findings were told.
    pub fn has_untold(&self) -> bool {
        self.summary.as_ref().is_some_and(|summary| self.told.sha256 != Some(summary.bundle.sha256))
    }
}
