//! Finding the model's own text in a skeleton.
//!
//! The skeleton names the tool of each call, and it is the model that writes that name. A confused
//! or steered model can put anything there, and no redaction can take it out.

use std::fmt;

use foldhash::{HashMap, HashSet};

use crate::bundle::{CallTarget, Entry, EntryKind};

/// Where prose stands. It never holds the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prose {
    entry: u32,
    place: &'static str,
}

impl fmt::Display for Prose {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the model wrote text of its own in place of {} in entry {}", self.place, self.entry)
    }
}

#[derive(Default)]
pub struct ProseSearch {
    /// The first place of each odd name.
    odd: HashMap<String, Prose>,
    /// The odd names that connectors and their tools really have. These may be listed after the call.
    real: HashSet<String>,
}

impl ProseSearch {
    pub fn inspect(&mut self, entry: &Entry<'_>) {
        if entry.kind == Some(EntryKind::Tools) {
            let tools = entry.body.list("tools").filter_map(|tool| tool.text("name"));
            self.real.extend(tools.chain(entry.body.text("server")).filter(|name| !is_name(name)).map(String::from));
        }
        if entry.event_type() != "model.message" {
            return;
        }
        for (call, target) in CallTarget::stated(entry) {
            let mut note = |text: &str, place| {
                self.odd.entry(text.to_owned()).or_insert(Prose { entry: entry.seq, place });
            };
            // Some providers let the model choose the id too. Others make long ones, full of digits.
            if let Some(id) = call.text("id").filter(|id| !id.bytes().all(|byte| byte.is_ascii_graphic())) {
                note(&id, "a call's id");
            }
            // For a connector's tool, TrueForge has looked the name up, so the model did not make it.
            let is_looked_up = call.pointer("/tool_info/type").is_some_and(|kind| kind.is("mcp"))
                && call.pointer("/tool_info/server_id").is_some_and(|id| !id.is("") && !id.is("unknown"));
            let direct = ["/function/name", "/tool_info/name"].map(|name| call.pointer(name)?.as_str());
            let direct = direct.into_iter().flatten().filter(|_| !is_looked_up);
            let (server, tool) = target.inner.unzip();
            direct.chain(tool).filter(|name| !is_name(name)).for_each(|name| note(&name, "a tool's name"));
            server.filter(|name| !is_name(name)).inspect(|name| note(name, "a connector's name"));
        }
    }

    pub fn first(&self) -> Option<Prose> {
        self.odd.iter().filter(|(text, _)| !self.real.contains(*text)).map(|(_, prose)| *prose).min()
    }
}

/// Whether this could be a tool's name, even a misspelt one. A sentence with `_` for its spaces has
/// too many words, and an account or a date has too many digits.
fn is_name(text: &str) -> bool {
    const MOST_BYTES: usize = 64;
    const MOST_WORDS: usize = 7;
    const MOST_DIGITS: usize = 5;
    let is_separator = |char: char| matches!(char, '_' | '-' | '.' | '/');
    text.len() <= MOST_BYTES
        && text.chars().all(|char| char.is_ascii_alphanumeric() || is_separator(char))
        && text.split(is_separator).filter(|word| !word.is_empty()).count() <= MOST_WORDS
        && text.bytes().filter(u8::is_ascii_digit).count() <= MOST_DIGITS
}
