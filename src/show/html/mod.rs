//! Self-contained pages. Each extends `templates/base.html` and has a [`Frame`].

mod comparison;
mod folds;
mod frame;
mod gist;
mod map;
mod plain;
mod section;
mod track;

use std::cmp::Reverse;
use std::fmt;
use std::io::Write;

use askama::Template;
pub use comparison::ComparisonPage;
pub use frame::{Frame, Inert, as_argument, command_line};
pub use gist::{error_in_words, gist};
use section::Section;

use super::{Shown, words};
use crate::checks::origin::Anchor;
use crate::error::{Context, Result};
use crate::finding::Verdict;
use crate::phrases::shortened;
use crate::report::Report;
use crate::sets;
use crate::verify::{Outcome, Terms};

#[derive(Template)]
#[template(path = "show/templates/page.html", config = "src/show/askama.toml")]
struct Page<'a> {
    frame: Frame,
    section: Section<'a>,
    names_no_key: bool,
}

#[derive(Template)]
#[template(path = "show/templates/index.html", config = "src/show/askama.toml")]
struct Index<'a> {
    frame: Frame,
    report: &'a Report,
    /// The result for the folder as a whole.
    section: Section<'a>,
    members: Vec<Member<'a>>,
    names_no_key: bool,
}

/// One file of a set. It is read only as it is written out, so that one at a time is in memory.
struct Member<'a> {
    terms: &'a Terms,
    outcome: &'a Outcome,
    number: usize,
    /// Its path inside the folder.
    name: &'a str,
}

fn frame(terms: &Terms, command: String) -> Frame {
    Frame::new(include_str!("../templates/session.css"), command, terms.now)
}

fn names_no_key(terms: &Terms) -> bool {
    matches!(terms.anchor, Anchor::Local(_))
}

/// Writes the page about the one file or folder that `report` is on.
pub fn write_report(terms: &Terms, report: &Report, command: String, out: &mut dyn Write) -> Result<()> {
    match report.results.as_slice() {
        [only] if !sets::is_set(only) => write_page(terms, &Shown::from_outcome(only.clone(), None)?, command, out),
        _ => write_index(terms, report, command, out),
    }
}

/// Writes the page about one piece of evidence. `command` verifies it again.
pub fn write_page(terms: &Terms, shown: &Shown, command: String, out: &mut dyn Write) -> Result<()> {
    let timeline = shown.timeline(&terms.policy);
    let section = Section::new(terms, shown, timeline.as_ref(), String::new());
    let page = Page { frame: frame(terms, command), section, names_no_key: names_no_key(terms) };
    page.write_into(out).context("cannot write the page")
}

/// Writes the page about a folder: its tally, and under each file's line what that file's own page would hold.
pub fn write_index(terms: &Terms, report: &Report, command: String, out: &mut dyn Write) -> Result<()> {
    let set = Shown {
        outcome: report.results.iter().rfind(|outcome| sets::is_set(outcome)).cloned().unwrap_or_default(),
        content: None,
    };
    let mut outcomes: Vec<_> = report.results.iter().filter(|outcome| !sets::is_set(outcome)).collect();
    outcomes.sort_by_key(|outcome| Reverse(outcome.verdict()));
    let members = outcomes.into_iter().zip(1..).map(|(outcome, number)| {
        let inside =
            outcome.path.strip_prefix(&set.outcome.path).map(|name| name.trim_start_matches(std::path::is_separator));
        Member { terms, outcome, number, name: inside.unwrap_or(&outcome.path) }
    });
    let index = Index {
        frame: frame(terms, command),
        report,
        section: Section::new(terms, &set, None, String::new()),
        members: members.collect(),
        names_no_key: names_no_key(terms),
    };
    index.write_into(out).context("cannot write the page")
}

impl Member<'_> {
    /// What its line says while it is closed, which is also all that is printed of it.
    fn gist(&self) -> String {
        let gravest = self.outcome.judgement.findings().iter().min_by_key(|finding| Reverse(finding.status()));
        let message =
            gravest.map(|finding| &finding.message).or(self.outcome.error.as_ref().map(|error| &error.message));
        message.map_or(plain::headline(self.outcome).to_owned(), |message| words::sentence(&shortened(message, 200)))
    }
}

impl fmt::Display for Member<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = Shown::from_outcome(self.outcome.clone(), None).unwrap_or_else(|error| {
            let mut outcome = self.outcome.clone();
            outcome.judgement.note(format_args!("Its timeline is left out: {error}."));
            Shown { outcome, content: None }
        });
        let timeline = shown.timeline(&self.terms.policy);
        let mut section = Section::new(self.terms, &shown, timeline.as_ref(), format!("f{}-", self.number));
        if !section.has_folds() {
            return write!(out, "<noscript>{section}</noscript>");
        }
        // One <noscript> cannot hold another, so a long file's lists are each put away instead.
        section.changes.close();
        section.rows.close();
        write!(out, "{section}")
    }
}
