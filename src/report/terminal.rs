//! Putting other people's text on a terminal without letting it pose as ours.

use std::fmt::{self, Display, Write};

use anstyle::{AnsiColor, Style};

use crate::acceptance::Status;
use crate::finding::Verdict;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

pub fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => AnsiColor::Green,
        Verdict::Unproven => AnsiColor::Yellow,
        Verdict::Error | Verdict::Fail => AnsiColor::Red,
    }
    .on_default()
}

pub fn style_of_status(status: Status) -> Style {
    match status {
        Status::Pass => style_of(Verdict::Pass),
        Status::Accepted => AnsiColor::Cyan.on_default(),
        Status::Unproven => style_of(Verdict::Unproven),
        Status::Fail => style_of(Verdict::Fail),
    }
}

/// Shows control characters, line breaks and invisible or reordering marks as escapes.
pub struct Escaped<T>(pub T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(Escaper(out), "{}", self.0)
    }
}

/// Whether a character could move the cursor, or hide or reorder the text around it.
pub fn is_deceptive(char: char) -> bool {
    char.is_control()
        || matches!(char, '\u{61C}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}' | '\u{E0000}'..='\u{E007F}')
}

struct Escaper<'a, 'f>(&'a mut fmt::Formatter<'f>);

impl Write for Escaper<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return self.0.write_str(text);
        }
        text.chars().try_for_each(|char| {
            if is_deceptive(char) { write!(self.0, "{}", char.escape_default()) } else { self.0.write_char(char) }
        })
    }
}
