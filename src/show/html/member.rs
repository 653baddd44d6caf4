//! One file on a set's page: its line in the table of sessions, which opens into all that its own page would hold.

use std::cmp::Reverse;
use std::fmt;

use askama::Template;
use jiff::Timestamp;

use super::arguments::Arguments;
use super::section::PageSection;
use super::{Invocation, plain};
use crate::bundle::Content;
use crate::phrases::shortened;
use crate::report::text::summary;
use crate::show::timeline::WriteView;
use crate::show::{Shown, words};
use crate::verify::{Agent, Outcome, Terms};

/// Characters of one argument, where a write is told on one line.
const ARGUMENT_CHARS: usize = 120;

/// It is read only as it is written out, so that one at a time is in memory.
pub struct MemberCard<'a> {
    pub terms: &'a Terms,
    pub invocation: &'a Invocation,
    pub outcome: &'a Outcome,
    pub number: usize,
    /// Its path inside the folder.
    pub name: String,
}

#[derive(Template)]
#[template(path = "show/templates/member.html", config = "src/show/askama.toml")]
struct OpenedCard<'a> {
    member: &'a MemberCard<'a>,
    section: PageSection<'a>,
}

/// A write that a finding is about, on one line.
pub struct CitedWrite {
    /// The id of its card.
    pub card: String,
    pub tool: String,
    pub arguments: String,
    pub history: String,
}

impl MemberCard<'_> {
    /// When its session began, as far as the evidence says.
    pub fn began(&self) -> Option<Timestamp> {
        let first = self.outcome.activity.as_ref()?.first;
        first.or_else(|| self.outcome.writes.iter().filter_map(|write| write.time).min())
    }

    fn agent(&self) -> &str {
        match self.outcome.activity.as_ref().map(|activity| &activity.agent) {
            Some(Agent::Saved(name)) => name,
            Some(Agent::Inline) => "No saved agent",
            Some(Agent::Unknown) | None => "",
        }
    }

    /// A replay or a witness's log may hold writes, and lists none.
    fn changes(&self) -> String {
        match self.outcome.writes.len() {
            0 if self.outcome.activity.is_none() => "Open".to_owned(),
            count => words::several(count, "change"),
        }
    }

    fn gist(&self) -> String {
        let gravest = self.outcome.judgement.findings().iter().min_by_key(|finding| Reverse(finding.status()));
        let message =
            gravest.map(|finding| &finding.message).or(self.outcome.error.as_ref().map(|error| &error.message));
        match message {
            Some(message) => words::sentence(&shortened(&self.invocation.public(message), 200)),
            None if self.outcome.activity.is_none() => summary(self.outcome),
            None => plain::headline(self.outcome).to_owned(),
        }
    }

    fn read(&self) -> Shown {
        Shown::from_outcome(self.terms, self.outcome.clone(), None).unwrap_or_else(|error| {
            let mut outcome = self.outcome.clone();
            outcome.judgement.note(format_args!("Its timeline is left out: {error}."));
            Shown { outcome, content: None }
        })
    }

    /// The writes of each finding, the gravest finding first. It may stop short where the rest have none.
    pub fn cited_writes(&self) -> Vec<Vec<CitedWrite>> {
        if self.outcome.writes.is_empty() || self.outcome.judgement.findings().is_empty() {
            return Vec::new();
        }
        let shown = self.read();
        let Some(timeline) = shown.timeline(&self.terms.policy) else { return Vec::new() };
        let mut cited: Vec<_> = shown.findings().iter().map(|_| Vec::new()).collect();
        for (change, number) in timeline.changes().iter().zip(1..) {
            change.findings.iter().for_each(|finding| cited[*finding].push(self.cited(change, number)));
        }
        // The file's own section reads it again, and tells of a failure.
        if shown.check_store().is_ok() { cited } else { Vec::new() }
    }

    fn cited(&self, change: &WriteView<'_>, number: usize) -> CitedWrite {
        let arguments = match &change.call.text {
            Content::Present(text) => match Arguments::of(&text.load()) {
                named if named.shown.is_empty() => shortened(&text.load(), ARGUMENT_CHARS).into_owned(),
                named => named.in_line(ARGUMENT_CHARS),
            },
            Content::Withheld => "(arguments withheld)".to_owned(),
            Content::Absent => String::new(),
        };
        let write = &change.write;
        let decided = [Some(write.approval.words().to_owned()), words::signed_by(&write.approvers)];
        let ended = [Some(write.outcome_words().to_owned()), write.time.map(words::date_and_time)];
        CitedWrite {
            card: format!("f{}-c{number}", self.number),
            tool: write.tool.clone(),
            arguments,
            history: decided.into_iter().chain(ended).flatten().collect::<Vec<_>>().join(", "),
        }
    }
}

impl fmt::Display for MemberCard<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.read();
        let timeline = shown.timeline(&self.terms.policy);
        let prefix = format!("f{}-", self.number);
        let mut section = PageSection::new(self.terms, self.invocation, &shown, timeline.as_ref(), prefix);
        // One <noscript> cannot hold another, so a long file's lists are each put away instead of the whole.
        if section.has_folds() {
            section.changes.close();
            section.rows.close();
        }
        OpenedCard { member: self, section }.fmt(out)?;
        shown.check_store().map_err(|_| fmt::Error)
    }
}
