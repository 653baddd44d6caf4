//! Withholding parts. The chain covers each part's digest and not its content, so this needs no key.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use super::{Class, Content, Entry};
use crate::error::{Context, Result};

/// What became of a bundle's parts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Redacted {
    /// Parts that the copy lacks, whether or not the original had them.
    pub withheld: usize,
    /// Parts that are still in the clear.
    pub kept: BTreeMap<Class, usize>,
}

/// Copies a bundle, less each part and its salt, unless it is of one of `classes` or `needed` gives its
/// pointer. `needed` sees every entry, in order. On an error, `out` holds no bundle and must be dropped.
pub fn redact(
    source: impl Read + Send,
    out: &mut (impl Write + Send),
    classes: &[Class],
    mut needed: impl for<'a> FnMut(&Entry<'a>) -> Vec<&'a str> + Send,
) -> Result<Redacted> {
    let (mut redacted, mut open) = (Redacted::default(), String::new());
    let intact = super::read(source, |entry| {
        let mut needed = needed(entry);
        needed.sort_unstable();
        open.clear();
        // A line ends with its openings and `]}`, so their length tells where they start.
        let mut tail = "]}".len();
        let mut visit = |pointer, class, content: Content<super::Part<'_>>| {
            let opening = content.present().map(|part| part.opening.raw());
            let comma = if open.is_empty() { "" } else { "," };
            tail += comma.len() + opening.unwrap_or(WITHHELD).len();
            let kept = opening.filter(|_| classes.contains(&class) || needed.binary_search(&pointer).is_ok());
            *kept.map_or(&mut redacted.withheld, |_| redacted.kept.entry(class).or_default()) += 1;
            open.extend([comma, kept.unwrap_or(WITHHELD)]);
        };
        entry.each_part(&mut visit);
        let line = entry.line();
        write_all(out, [&line[..line.len() - tail], &open, "]}\n"])
    })?;
    write_all(out, [intact.seal_line(), "\n"])?;
    Ok(redacted)
}

const WITHHELD: &str = "null";

fn write_all<const N: usize>(out: &mut impl Write, pieces: [&str; N]) -> Result<()> {
    pieces.iter().try_for_each(|piece| out.write_all(piece.as_bytes())).context("cannot write the copy")
}
