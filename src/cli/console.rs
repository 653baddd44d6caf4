//! Results go to standard output; progress, hints and errors go to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::error::{Context, Error, Result};
use crate::finding::Verdict;
use crate::report::terminal::{Escaped, style_of};

/// Writes a result, styled only on a terminal. A reader that stops early is no error, and so
/// changes no exit code.
pub fn print(write: impl FnOnce(&mut anstream::AutoStream<io::StdoutLock<'static>>) -> io::Result<()>) -> Result<()> {
    let mut out = anstream::stdout().lock();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes one line of result.
pub fn print_line(line: impl Display) -> Result<()> {
    print(|out| writeln!(out, "{}", Escaped(line)))
}

/// Tells the user something beside the result. If standard error is closed, there is no one to tell.
pub fn tell(message: impl Display) {
    drop(writeln!(anstream::stderr(), "{}", Escaped(message)));
}

pub fn error(error: &Error) {
    let style = style_of(Verdict::Error).bold();
    drop(writeln!(anstream::stderr(), "{style}error:{style:#} {}", Escaped(error)));
    error.hint.iter().for_each(|hint| tell(format_args!("hint: {hint}")));
}

/// A bar that is drawn only on a terminal, and cleared when dropped. `counts` is an `indicatif`
/// template, such as `{pos}/{len} turns`.
pub fn progress(doing: impl Display, counts: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg}} {{bar:30}} {counts}"))
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(0).with_style(style).with_message(Escaped(doing).to_string()).with_finish(ProgressFinish::AndClear)
}
