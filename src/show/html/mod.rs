//! Self-contained pages. Each extends `templates/base.html` and has a [`Frame`].

mod arguments;
mod banner;
mod chart;
mod comparison;
mod folds;
mod frame;
mod gist;
mod invocation;
mod map;
mod member;
mod period;
mod plain;
mod remedy;
mod section;
mod track;

use std::io::Write;

use askama::Template;
pub use comparison::ComparisonPage;
pub use frame::{Frame, Inert, as_argument, command_line};
pub use gist::{error_in_words, gist};
pub use invocation::{Invocation, Word};
use period::PeriodPage;
use section::PageSection;

use super::Shown;
use crate::checks::origin::Anchor;
use crate::error::{Context, Result};
use crate::report::Report;
use crate::sets;
use crate::verify::Terms;

#[derive(Template)]
#[template(path = "show/templates/page.html", config = "src/show/askama.toml")]
struct EvidencePage<'a> {
    frame: Frame,
    invocation: &'a Invocation,
    report: Report,
    section: PageSection<'a>,
    names_no_key: bool,
}

fn frame(terms: &Terms, invocation: &Invocation) -> Frame {
    Frame::new(include_str!("../templates/session.css"), invocation.command.clone(), terms.now)
}

fn names_no_key(terms: &Terms) -> bool {
    matches!(terms.anchor, Anchor::Local(_))
}

/// Writes the page about the one file or folder that `report` is on, as [`super::report_on`] gives it.
pub fn write_report(terms: &Terms, report: &Report, command: impl Into<Invocation>, out: &mut dyn Write) -> Result<()> {
    match super::subject::only_file(&report.results) {
        Some(only) => write_page(terms, &Shown::from_outcome(terms, only.clone(), None)?, &command.into(), out),
        None => write_index(terms, report, &command.into(), out),
    }
}

/// Writes the page about one piece of evidence.
pub fn write_page(terms: &Terms, shown: &Shown, invocation: &Invocation, out: &mut dyn Write) -> Result<()> {
    let timeline = shown.timeline(&terms.policy);
    let page = EvidencePage {
        frame: frame(terms, invocation),
        invocation,
        report: Report::new(terms, vec![shown.outcome.clone()]),
        section: PageSection::new(terms, invocation, shown, timeline.as_ref(), String::new()),
        names_no_key: names_no_key(terms),
    };
    page.write_into(out).context("cannot write the page")?;
    shown.check_store()
}

/// Writes the page about a folder: its summary, and under each file's line what that file's own page would hold.
pub fn write_index(terms: &Terms, report: &Report, invocation: &Invocation, out: &mut dyn Write) -> Result<()> {
    let set = report.results.iter().rfind(|outcome| sets::is_set(outcome));
    let set = set.map(|outcome| Shown { outcome: outcome.clone(), content: None });
    PeriodPage::new(terms, invocation, report, set.as_ref()).write_into(out).context("cannot write the page")
}
