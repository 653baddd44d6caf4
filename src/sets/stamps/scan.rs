//! Finding the SSH signatures in a file of any format: seals, decisions, statements and receipts alike.

use std::io::Read;
use std::path::Path;

use memchr::memmem;

use crate::error::{Context, Result};
use crate::json::{Digest, Hashing};
use crate::sets::folder;
use crate::sets::signed::{BEGIN, END, respelt};

/// More than the armour of a signature by the largest RSA key.
const SIGNATURE_BYTES: usize = 8 << 10;

const WINDOW: usize = 256 << 10;

/// The file's digest, and that of each signature in it. One may come twice.
pub fn digests(path: &Path) -> Result<(Digest, Vec<Digest>)> {
    let cannot_read = || format!("cannot read {}", path.display());
    let (mut source, mut window, mut found) = (Hashing::new(folder::open(path)?), Vec::new(), Vec::new());
    loop {
        let read = source.by_ref().take(WINDOW as u64).read_to_end(&mut window).context(cannot_read())?;
        found.extend(signatures_in(&window));
        if read < WINDOW {
            return Ok((source.finish().context(cannot_read())?, found));
        }
        window.drain(..window.len() - SIGNATURE_BYTES);
    }
}

fn signatures_in(bytes: &[u8]) -> impl Iterator<Item = Digest> {
    memmem::find_iter(bytes, BEGIN).filter_map(|start| {
        let rest = &bytes[start..bytes.len().min(start + SIGNATURE_BYTES)];
        // Base64 has no dash, so the next one starts the last line.
        let end = BEGIN.len() + memchr::memchr(b'-', rest.get(BEGIN.len()..)?)?;
        let armour = rest.get(..end + END.len()).filter(|armour| armour.ends_with(END.as_bytes()))?;
        // In JSON, its line feeds are escaped.
        Some(Digest::of(respelt(&str::from_utf8(armour).ok()?.replace("\\n", "\n"))))
    })
}
