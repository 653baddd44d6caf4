//! `proofmark canon`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use super::console;
use crate::error::{Context, Error, Result};
use crate::finding::Verdict;
use crate::json::{Digest, Doc};
use crate::policy::rfc8785;
use crate::{files, limits};

#[derive(clap::Args)]
pub struct CanonArgs {
    /// The JSON file; - is standard input
    file: PathBuf,
    /// Print the SHA-256 of the canonical form, as a policy pins it
    #[arg(long)]
    digest: bool,
}

impl CanonArgs {
    pub fn run(self) -> Result<Verdict> {
        let (name, text) = if self.file.as_os_str() == "-" {
            let read = files::read_limited(io::stdin(), limits::FILE_BYTES).and_then(|bytes| files::text_of(&bytes));
            ("standard input".to_owned(), read.context("cannot read standard input")?)
        } else {
            (self.file.display().to_string(), files::read_text(&self.file)?)
        };
        let doc = Doc::parse(&text).map_err(|error| {
            let line = text.bytes().take(error.offset).filter(|byte| *byte == b'\n').count() + 1;
            Error::new(format_args!("{name}: line {line}: {}", error.problem))
                .hint("give it one JSON value; for the digest of any other file, use sha256sum")
        })?;
        let canonical =
            rfc8785(doc.root()).map_err(|why| Error::new(format_args!("{name} has no canonical form: {why}")))?;
        if doc.root().is_lossy() {
            console::tell("note: RFC 8785 reads every number as a double, which may have rounded some here.");
        }
        if self.digest {
            console::print_line(Digest::of(canonical))?;
        } else if io::stdout().is_terminal() {
            console::print_line(canonical)?;
        } else {
            // The styled stream would drop a delete character, and these bytes must be exact.
            console::print(|_| io::stdout().write_all(canonical.as_bytes()))?;
        }
        Ok(Verdict::Pass)
    }
}
