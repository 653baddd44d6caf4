//! Files attached to messages. They travel whole in a turn's input, as data URIs.

use base64::Engine;

use crate::bundle::{Content, Entry, Part};
use crate::json::{Digest, Json};

#[derive(Debug, Default)]
pub struct Uploads {
    pub files: Vec<Upload>,
    /// The entries with a withheld message, which may have held more.
    pub withheld: Vec<u32>,
}

#[derive(Debug)]
pub struct Upload {
    pub entry: u32,
    pub name: String,
    /// `None` if its data cannot be read.
    pub sha256: Option<Digest>,
    /// Only for a text file that a rule names.
    pub text: Option<String>,
}

impl Uploads {
    pub fn in_entry(entry: &Entry<'_>, wants_text: impl Fn(&str) -> bool) -> Self {
        let mut uploads = Self::default();
        for (_, content) in entry.parts().filter(|(pointer, _)| may_hold_files(entry, pointer)) {
            match content {
                Content::Present(part) => each_file(part, |name, bytes| {
                    let sha256 = bytes.as_ref().map(Digest::of);
                    let text = bytes.filter(|_| wants_text(name)).and_then(|bytes| String::from_utf8(bytes).ok());
                    uploads.files.push(Upload { entry: entry.seq, name: name.to_owned(), sha256, text });
                }),
                Content::Withheld => uploads.withheld.push(entry.seq),
                Content::Absent => {}
            }
        }
        uploads
    }

    pub fn add(&mut self, next: Self) {
        self.files.extend(next.files);
        self.withheld.extend(next.withheld);
    }
}

/// Whether this part of an entry is a message from a person.
pub fn may_hold_files(entry: &Entry<'_>, pointer: &str) -> bool {
    entry.event_type() == "turn.created" && pointer.starts_with("/input/") && pointer.ends_with("/content")
}

/// Visits the name and the bytes of each file in a message.
pub fn each_file(message: Part<'_>, mut visit: impl FnMut(&str, Option<Vec<u8>>)) {
    message.with_value(|content| {
        for file in content.items().filter(|item| item.get("type").is_some_and(|kind| kind.is("file"))) {
            visit(&file.text("name").unwrap_or_default(), bytes_of(file));
        }
    });
}

fn bytes_of(file: Json<'_>) -> Option<Vec<u8>> {
    base64::prelude::BASE64_STANDARD.decode(file.text("data")?.split_once(";base64,")?.1).ok()
}
