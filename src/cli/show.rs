//! `proofmark show`.

use std::path::{Path, PathBuf};

use super::console;
use super::selection::SelectionArgs;
use super::verify::TermsArgs;
use crate::error::{Error, Result};
use crate::files::{self, Existing, NewFile, Readers};
use crate::finding::{Check, Verdict};
use crate::report::{self, Report, Selection};
use crate::sets;
use crate::show::{Filter, Lines, Shown, html, segments_in, terminal};
use crate::verify::{Outcome, Terms};

/// Verify a bundle and show what happened in it, in the terminal or as a page
#[derive(clap::Args)]
#[command(after_help = EXIT_CODES)]
pub struct Args {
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
    format: Format,
    /// Include housekeeping entries, and cut no text short
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    selection: SelectionArgs,
}

const EXIT_CODES: &str = "The exit code is that of verify: 0 pass, 1 fail, 2 error (nothing was judged), 3 unproven.";

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For people
    #[default]
    Text,
    /// One JSON object for each event; the verdict goes to standard error
    Jsonl,
}

/// What the path turned out to be.
enum Subject {
    One(Box<Shown>),
    Set(Report),
    /// One session, which the filter does not select, or whose witness's log does not pass.
    LeftOut(Report),
}

impl Args {
    pub fn run(self) -> Result<Verdict> {
        let (terms, selection) = (self.terms.load()?, self.selection.load()?);
        if let Some(page) = &self.html {
            return self.write_page(&terms, &selection, page);
        }
        let mut lines = (self.format == Format::Jsonl).then(Lines::new).transpose()?;
        let shown = match self.read(&terms, &selection, lines.as_mut())? {
            Subject::One(shown) => shown,
            Subject::LeftOut(report) => return self.explain_filter(&report),
            Subject::Set(ref report) if let Some(segments) = segments_in(report) => {
                return self.show_log(&terms, &selection, report, &segments);
            }
            Subject::Set(_) => {
                return Err(Error::new(format_args!("{} is a set of files", self.path.display()))
                    .hint("name one bundle in it, or pass --html FILE for a page about them all"));
            }
        };
        let outcome = &shown.outcome;
        let Some(timeline) = shown.timeline(&terms.policy) else { return self.explain_absence(&terms, outcome) };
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
            let mut lines = (self.format == Format::Jsonl).then(Lines::new).transpose()?;
            let shown = Shown::from_segment(terms, segment, lines.as_mut())?;
            let Some(timeline) = shown.timeline(&terms.policy) else {
                return self.explain_absence(terms, &shown.outcome);
            };
            let rows = self.filter.select(&timeline, selection)?;
            console::print(|out| match lines {
                Some(lines) => lines.write(&timeline, &rows, self.all, out),
                None => terminal::write(&shown, &timeline, &rows, self.all, out),
            })?;
        }
        let is_told = |outcome: &&Outcome| outcome.bundle.is_some() && outcome.verdict() == Verdict::Pass;
        let rest = Report::new(terms, report.results.iter().filter(|outcome| !is_told(outcome)).cloned().collect());
        match self.format {
            Format::Text => console::print(|out| rest.write(report::Format::Text, out))?,
            Format::Jsonl => drop(rest.write(report::Format::Text, &mut anstream::stderr())),
        }
        Ok(report.verdict())
    }

    fn read(&self, terms: &Terms, selection: &Selection, lines: Option<&mut Lines>) -> Result<Subject> {
        let report = |results| Report::new(terms, results).narrowed(terms, selection.clone());
        let name = self.path.to_string_lossy();
        let shown = if name == "-" {
            Shown::from_stream(terms, "-", std::io::stdin(), lines)?
        } else if !self.path.is_file() && !self.path.is_dir() {
            Shown::from_stream(terms, &name, files::open(&self.path)?, lines)?
        } else {
            let mut outcomes = sets::verify_paths(terms, std::slice::from_ref(&self.path));
            // A witness's log has an outcome of its own. One that does not pass is shown in place of a timeline.
            if terms.witness.is_some() && self.path.is_file() && !self.path.ends_with(sets::LIST) {
                outcomes.retain(|outcome| outcome.path == name || outcome.verdict() != Verdict::Pass);
                if outcomes.len() > 1 {
                    return Ok(Subject::LeftOut(report(outcomes)));
                }
            }
            match <[_; 1]>::try_from(outcomes) {
                Ok([only]) if !sets::is_set(&only) => Shown::from_outcome(only, lines)?,
                Ok(set) => return Ok(Subject::Set(report(set.into()))),
                Err(set) => return Ok(Subject::Set(report(set))),
            }
        };
        if let Some(error) = shown.outcome.error.as_ref().filter(|_| shown.outcome.judgement.checks().is_empty()) {
            return Err(error.clone().within(name));
        }
        let narrowed = (!selection.is_everything()).then(|| report(vec![shown.outcome.clone()]));
        let left_out = narrowed.filter(|narrowed| narrowed.results.iter().any(sets::is_set));
        Ok(left_out.map_or_else(|| Subject::One(Box::new(shown)), Subject::LeftOut))
    }

    /// Says that the session is not among those asked for.
    fn explain_filter(&self, report: &Report) -> Result<Verdict> {
        match self.format {
            Format::Text => console::print(|out| report.write(report::Format::Text, out))?,
            Format::Jsonl => drop(report.write(report::Format::Text, &mut anstream::stderr())),
        }
        Ok(report.verdict())
    }

    /// Says why there is no timeline.
    fn explain_absence(&self, terms: &Terms, outcome: &Outcome) -> Result<Verdict> {
        if outcome.judgement.checks().get(&Check::Integrity) != Some(&Verdict::Fail) {
            return Err(Error::new(format_args!(
                "{} is not a bundle or a saved log, so it has no timeline",
                outcome.path
            ))
            .hint("use verify for its verdict, or pass --html FILE for that as a page"));
        }
        tell_standing(outcome);
        if self.format == Format::Text {
            console::print(|out| Report::new(terms, vec![outcome.clone()]).write(report::Format::Text, out))?;
        }
        Ok(outcome.verdict())
    }

    fn write_page(&self, terms: &Terms, selection: &Selection, path: &Path) -> Result<Verdict> {
        if path.as_os_str() == "-" {
            return Err(Error::new("a page is written only to a file").hint("name one, such as --html page.html"));
        }
        self.spare_evidence(path)?;
        // It holds what the bundle holds, so it starts as private as a bundle does.
        let mut file = NewFile::create(path, Existing::from_force(self.force), Readers::Owner)?;
        let command = self.command_to_verify(terms, selection);
        let verdict = match self.read(terms, selection, None)? {
            Subject::LeftOut(report) => return self.explain_filter(&report),
            Subject::One(shown) => {
                html::write_page(terms, &shown, command, &mut file)?;
                file.commit()?;
                console::print(|out| terminal::write_standing(&shown.outcome, out))?;
                shown.outcome.verdict()
            }
            Subject::Set(report) => {
                html::write_index(terms, &report, command, &mut file)?;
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

    /// Refuses a page that would replace the evidence, or be an unlisted file in its set.
    fn spare_evidence(&self, page: &Path) -> Result<()> {
        let Ok(evidence) = self.path.canonicalize() else { return Ok(()) };
        let Ok(folder) = files::folder_of(page).canonicalize() else { return Ok(()) };
        files::refuse_overwriting(page, [&evidence])?;
        let holds_evidence = |set: &&Path| {
            let Ok(inside) = evidence.strip_prefix(set) else { return false };
            let is_whole = inside.as_os_str().is_empty() || inside == Path::new(sets::LIST);
            files::read_text(&set.join(sets::LIST))
                .is_ok_and(|list| is_whole || list.contains(&*inside.to_string_lossy()))
        };
        match folder.ancestors().find(holds_evidence) {
            Some(set) => {
                Err(Error::new(format_args!("a page in the sealed folder {} would break its seal", set.display()))
                    .hint("write the page outside that folder"))
            }
            None => Ok(()),
        }
    }

    fn command_to_verify(&self, terms: &Terms, selection: &Selection) -> String {
        let spelt = |path: &Path| if path.as_os_str() == "-" { "BUNDLE".to_owned() } else { html::as_argument(path) };
        let mut words = vec!["proofmark".to_owned(), "verify".to_owned(), spelt(&self.path)];
        for (option, file) in [("--trust", &self.terms.trust), ("--policy", &self.terms.policy)] {
            words.extend(file.iter().flat_map(|file| [option.to_owned(), spelt(file)]));
        }
        words.extend(self.terms.witness.iter().flat_map(|path| ["--witness".to_owned(), spelt(path)]));
        words.extend(self.terms.accepted.iter().flat_map(|path| ["--accepted".to_owned(), spelt(path)]));
        words.extend(self.terms.allow_unsigned.then(|| "--allow-unsigned".to_owned()));
        words.extend(
            terms
                .live
                .iter()
                .flat_map(|server| ["--live".to_owned(), "--server".to_owned(), server.address().to_owned()]),
        );
        words.extend(selection.agents.iter().map(|agent| format!("--agent={agent}")));
        for (option, time) in [("--since", selection.since), ("--until", selection.until)] {
            words.extend(time.map(|time| format!("{option}={time}")));
        }
        html::command_line(words)
    }
}

/// If standard error is closed, there is no one to tell.
fn tell_standing(outcome: &Outcome) {
    drop(terminal::write_standing(outcome, &mut anstream::stderr()));
}
