//! `proofmark show`.

use std::path::{Path, PathBuf};

use super::selection::SelectionArgs;
use super::terms::{HistoryArgs, TermsArgs};
use super::{console, repeat};
use crate::error::{Error, Result};
use crate::files::{Existing, NewFile, Readers};
use crate::finding::Verdict;
use crate::report::{self, Report, Selection};
use crate::show::html::{self, Invocation, Word};
use crate::show::{Filter, JsonLines, Shown, Subject, beyond_segments, segments_in, spare_evidence, terminal};
use crate::verify::{Outcome, Terms};

#[derive(clap::Args)]
#[command(after_help = EXIT_CODES)]
pub struct ShowArgs {
    /// The bundle or saved log; - is standard input. With --html, also a sealed folder or a receipt
    #[arg(value_name = "BUNDLE")]
    path: PathBuf,
    /// Write one self-contained page, for a reader who does not program
    #[arg(long, value_name = "FILE", conflicts_with_all = ["format", "all", "Filter"])]
    html: Option<PathBuf>,
    /// Replace the page if it exists
    #[arg(long, requires = "html")]
    force: bool,
    /// How to write the timeline
    #[arg(long, value_enum, default_value_t)]
    format: ShowFormat,
    /// Include housekeeping entries, and cut no text short
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    history: HistoryArgs,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    selection: SelectionArgs,
}

const EXIT_CODES: &str = "The exit code is that of verify: 0 pass, 1 fail, 2 error (nothing was judged), 3 unproven.";

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum ShowFormat {
    /// For people
    #[default]
    Text,
    /// One JSON object for each event; the verdict goes to standard error
    Jsonl,
}

impl ShowArgs {
    pub fn run(self) -> Result<Verdict> {
        let terms = self.terms.load_with(&self.history)?;
        let selection = self.selection.load()?;
        if let Some(page) = &self.html {
            return self.write_page(&terms, &selection, page);
        }
        let mut lines = (self.format == ShowFormat::Jsonl).then(JsonLines::new).transpose()?;
        let shown = match Subject::read(&terms, &selection, &self.path, lines.as_mut())? {
            Subject::One(shown) => shown,
            Subject::LeftOut(report) => return self.print_report(&report),
            Subject::Set(ref report) if let Some(segments) = segments_in(report) => {
                return self.show_log(&terms, &selection, report, &segments);
            }
            Subject::Set(_) => {
                return Err(Error::new(format_args!("{} is a set of files", self.path.display()))
                    .hint("name one bundle in it, or pass --html FILE for a page about them all"));
            }
        };
        let outcome = &shown.outcome;
        let Some(timeline) = shown.timeline(&terms.policy) else { return self.explain_absence(&terms, &shown) };
        let rows = self.filter.select(&timeline, &selection)?;
        if !selection.is_everything() {
            console::tell(format_args!("Filter: {selection}. The verdict is on the whole session."));
        }
        match lines {
            Some(lines) => {
                tell_standing(outcome);
                console::print(|out| lines.write(&timeline, &rows, self.all, out))?;
            }
            None => console::print(|out| {
                terminal::write(&shown, &timeline, &rows, self.all, &mut *out)?;
                if self.filter.is_empty() && selection.is_everything() {
                    Report::new(&terms, vec![outcome.clone()]).write(report::Format::Text, out)
                } else {
                    terminal::write_standing(outcome, out)
                }
            })?,
        }
        Ok(outcome.verdict())
    }

    /// A witness's log: the rows of each segment, and then the verdict on the whole.
    fn show_log(
        &self,
        terms: &Terms,
        selection: &Selection,
        report: &Report,
        segments: &[&Outcome],
    ) -> Result<Verdict> {
        for segment in segments {
            let mut lines = (self.format == ShowFormat::Jsonl).then(JsonLines::new).transpose()?;
            let shown = Shown::from_segment(terms, segment, lines.as_mut())?;
            let Some(timeline) = shown.timeline(&terms.policy) else {
                return self.explain_absence(terms, &shown);
            };
            let rows = self.filter.select(&timeline, selection)?;
            console::print(|out| match lines {
                Some(lines) => lines.write(&timeline, &rows, self.all, out),
                None => terminal::write(&shown, &timeline, &rows, self.all, out),
            })?;
        }
        self.print_report(&beyond_segments(terms, report))?;
        Ok(report.verdict())
    }

    /// Beside JSON Lines, a report goes to standard error.
    fn print_report(&self, report: &Report) -> Result<Verdict> {
        match self.format {
            ShowFormat::Text => console::print(|out| report.write(report::Format::Text, out))?,
            ShowFormat::Jsonl => drop(report.write(report::Format::Text, &mut anstream::stderr())),
        }
        Ok(report.verdict())
    }

    /// Says why there is no timeline.
    fn explain_absence(&self, terms: &Terms, shown: &Shown) -> Result<Verdict> {
        let outcome = shown.without_timeline()?;
        tell_standing(outcome);
        if self.format == ShowFormat::Text {
            self.print_report(&Report::new(terms, vec![outcome.clone()]))?;
        }
        Ok(outcome.verdict())
    }

    fn write_page(&self, terms: &Terms, selection: &Selection, path: &Path) -> Result<Verdict> {
        if path.as_os_str() == "-" {
            return Err(Error::new("a page is written only to a file").hint("name one, such as --html page.html"));
        }
        spare_evidence(&self.path, path)?;
        // It holds what the bundle holds, so it starts as private as a bundle does.
        let mut file = NewFile::create(path, Existing::from_force(self.force), Readers::Owner)?;
        let invocation = self.invocation(terms, selection);
        let verdict = match Subject::read(terms, selection, &self.path, None)? {
            Subject::LeftOut(report) => return self.print_report(&report),
            Subject::One(shown) => {
                html::write_page(terms, &shown, &invocation, &mut file)?;
                file.commit()?;
                console::print(|out| terminal::write_standing(&shown.outcome, out))?;
                shown.outcome.verdict()
            }
            Subject::Set(report) => {
                html::write_index(terms, &report, &invocation, &mut file)?;
                file.commit()?;
                console::print(|out| report.write(report::Format::Text, out))?;
                report.verdict()
            }
        };
        console::tell(format_args!(
            "Wrote {}. It holds what the evidence holds, so only you can read it.",
            path.display()
        ));
        Ok(verdict)
    }

    /// The `verify` that reaches the page's verdict.
    fn invocation(&self, terms: &Terms, selection: &Selection) -> Invocation {
        let evidence = if self.path.as_os_str() == "-" { "BUNDLE".into() } else { Word::Evidence(self.path.clone()) };
        let stamps = repeat::files("--tsa", &self.history.tsa);
        repeat::invocation(
            "verify",
            [vec![evidence], repeat::terms(&self.terms, terms), stamps, repeat::selection(selection)],
        )
    }
}

/// If standard error is closed, there is no one to tell.
fn tell_standing(outcome: &Outcome) {
    drop(terminal::write_standing(outcome, &mut anstream::stderr()));
}
