//! What every page shares: its style, its content security policy, and how evidence is made harmless in it.

use std::fmt::{self, Write};

use askama::filters::{Escaper, Html};
use base64::Engine;

use crate::json::Digest;
use crate::report::terminal::is_deceptive;

/// The fixed parts of a page.
pub struct Frame {
    pub style: String,
    pub script: String,
    /// The command that checks the evidence again.
    pub command: String,
    pub made_at: String,
}

impl Frame {
    /// `own_style` follows the shared stylesheet. The policy refuses `style` attributes.
    pub fn new(own_style: &str, command: String, now: jiff::Timestamp) -> Self {
        // A browser hashes the text with its line ends made uniform, however the source was checked out.
        let uniform = |text: &str| text.replace("\r\n", "\n");
        Self {
            style: uniform(include_str!("../templates/base.css")) + &uniform(own_style),
            script: uniform(include_str!("../templates/folds.js")),
            command,
            made_at: now.strftime("%-d %B %Y, %H:%M UTC").to_string(),
        }
    }

    /// Allows this very style and script, and nothing else.
    pub fn policy(&self) -> String {
        let [style, script] =
            [&self.style, &self.script].map(|text| base64::prelude::BASE64_STANDARD.encode(Digest::of(text).0));
        format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; base-uri 'none'; form-action 'none'"
        )
    }
}

/// The escaper of every template: markup stays text, and what could hide or reorder text is spelt out.
#[derive(Clone, Copy)]
pub struct Inert;

impl Escaper for Inert {
    fn write_escaped_str<W: Write>(&self, mut out: W, mut text: &str) -> fmt::Result {
        let hides = |&(_, char): &(usize, char)| is_deceptive(char) && !matches!(char, '\n' | '\t');
        while let Some((at, char)) = text.char_indices().find(hides) {
            Html.write_escaped_str(&mut out, &text[..at])?;
            text = &text[at + char.len_utf8()..];
            if char != '\r' || !text.starts_with('\n') {
                write!(out, "{}", char.escape_default())?;
            }
        }
        Html.write_escaped_str(out, text)
    }
}

/// A path as a command would be given it. One that starts with a dash would be read as an option.
pub fn as_argument(path: &std::path::Path) -> String {
    let name = path.to_string_lossy();
    if name.starts_with('-') { format!("./{name}") } else { name.into_owned() }
}

/// These words as a POSIX shell would need them typed.
pub fn command_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoted = |word: &str| {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./:@%+,".contains(&byte);
        if !word.is_empty() && word.bytes().all(plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}
