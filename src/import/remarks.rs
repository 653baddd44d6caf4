//! What the text of a log says apart from its events.

use foldhash::HashMap;

use super::ImportError;
use super::gaps::{File, Gaps, LogGap};
use super::specs::{Spec, Specs};
use crate::error::Error;

/// A turn whose own object the log holds, as `/turns` gives it.
#[derive(Debug)]
pub(super) struct LoggedTurn {
    pub session: Option<String>,
    pub line: u64,
}

#[derive(Debug, Default)]
pub(super) struct Remarks {
    pub files: Vec<File>,
    /// Those that the text shows, which could have cost any session its events.
    pub gaps: Gaps,
    /// The session that the caller gave, or else the first that the log names.
    pub session: Option<String>,
    /// Where the log names another one.
    pub other_sessions: Gaps,
    pub listed_turns: HashMap<String, LoggedTurn>,
    pub specs: Specs,
    pub skipped: u64,
    /// Numbered frames that a reconnection sent a second time.
    pub repeats: u64,
    pub has_frames: bool,
}

/// The remarks that concern one bundle.
#[derive(Default)]
pub(super) struct BundleRemarks<'r> {
    /// Each turn that should be in it, with the line that says so.
    pub listed_turns: Vec<(&'r str, u64)>,
    pub specs: Vec<&'r Spec>,
    pub other_sessions: Gaps,
}

impl Remarks {
    pub fn name_session(&mut self, session: &str, line: u64) {
        if self.session.get_or_insert_with(|| session.to_owned()) != session {
            self.other_sessions.note(LogGap::Sessions, line);
        }
    }

    /// The id of the session, for a log that is taken to hold one.
    pub fn only_session(&self) -> Option<String> {
        self.session.clone().or_else(|| self.specs.only_session().map(str::to_owned))
    }

    /// For a log that makes one bundle.
    pub fn of_whole(&self) -> BundleRemarks<'_> {
        BundleRemarks {
            listed_turns: self.listed_turns.iter().map(|(id, turn)| (id.as_str(), turn.line)).collect(),
            specs: self.specs.of_whole(self.only_session().as_deref()),
            other_sessions: self.other_sessions.clone(),
        }
    }

    pub fn no_events(&self) -> ImportError {
        let hint = match (self.gaps.first_line(LogGap::Unreadable), self.gaps.first_line(LogGap::Overwritten)) {
            (_, Some(line)) => format!("line {line} is not text; save a log as UTF-8, uncompressed"),
            (Some(line), None) => format!("the text that starts on line {line} is cut off or is not JSON"),
            (None, None) => "a log holds TrueForge's events, as API pages, an array, JSON Lines or SSE text".to_owned(),
        };
        ImportError::NoEvents(Error::new("it has no events").hint(hint))
    }
}
