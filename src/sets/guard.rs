//! The search for credentials and home paths in what is about to be published.
//!
//! It reads the bytes of a file, whatever its format, so a bundle's skeleton, a receipt and a raw log
//! are searched alike.

mod settings;

use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::Engine as _;
use memchr::memmem;
use regex::Regex;

use super::folder;
use crate::bundle::redact::redact;
use crate::error::{Context, Result};
use crate::files;
use crate::policy::Detector;

/// The first thing in a file that should not be published. It never holds the thing itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileLeak {
    pub path: PathBuf,
    pub line: usize,
    /// Such as "a GitHub token".
    pub kind: &'static str,
    pub remedy: LeakRemedy,
}

/// What can be done about a leak.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeakRemedy {
    /// Redaction was tried, and leaves nothing to find.
    Redact,
    /// It is in a bundle's skeleton, which the seal covers.
    InSkeleton,
    /// The file is not an intact bundle, so it has no parts to withhold.
    NotABundle,
}

/// What searching one file came to.
pub enum Searched {
    Clean,
    /// It has a zero byte near its start, as archives and images do.
    NotText,
    Found {
        line: usize,
        kind: &'static str,
    },
}

/// Small enough to stay in cache while each detector passes over it.
const WINDOW: usize = 128 << 10;

/// How far each window reaches back into the one before, for what lies across the edge.
const OVERLAP: usize = 2 << 10;

/// Reads until the first find. `window` is scratch space.
pub fn search(source: impl Read, window: &mut Vec<u8>) -> io::Result<Searched> {
    let (mut source, mut line, mut is_first) = (files::decoded(source), 1, true);
    window.clear();
    window.reserve(WINDOW + 2 * OVERLAP);
    loop {
        let is_last = source.by_ref().take(WINDOW as u64).read_to_end(window)? < WINDOW;
        if std::mem::take(&mut is_first) && memchr::memchr(0, window).is_some() {
            return Ok(Searched::NotText);
        }
        let end = if is_last { window.len() } else { word_edge(window, window.len()) };
        if let Some(kind) = find(&window[..end]) {
            let mut lines = window[..end].split(|&byte| byte == b'\n');
            // A private key spans lines.
            let shows = |text: &[u8]| find(text) == Some(kind) || text.ends_with(b"PRIVATE KEY-----");
            return Ok(Searched::Found { line: line + lines.position(shows).unwrap_or(0), kind });
        }
        if is_last {
            return Ok(Searched::Clean);
        }
        let next = word_edge(window, end - OVERLAP);
        line += memchr::memchr_iter(b'\n', &window[..next]).count();
        window.drain(..next);
    }
}

/// A place shortly before `at` to cut at, since half a word can look like a token.
fn word_edge(bytes: &[u8], at: usize) -> usize {
    last_edge(bytes, at - OVERLAP / 2..at).unwrap_or(at)
}

fn last_edge(bytes: &[u8], within: Range<usize>) -> Option<usize> {
    memchr::memrchr3(b'\n', b' ', b'"', &bytes[within.clone()]).map(|edge| within.start + edge)
}

fn find(bytes: &[u8]) -> Option<&'static str> {
    find_plain(bytes).or_else(|| uploads(bytes).find_map(|upload| find_plain(&upload)))
}

fn find_plain(bytes: &[u8]) -> Option<&'static str> {
    let text = simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
    let credential = suspects(&text).into_iter().find_map(|stretch| Detector::Credentials.find(&text[stretch]));
    let credential = credential.or_else(|| settings::find(&text));
    credential.or_else(|| (has_home_path(&text) || has_home_sandbox(bytes)).then_some("a home path"))
}

/// The words around each mark of a credential, or escape that could spell one. Only these are worth
/// copying to undo their escapes.
fn suspects(text: &str) -> Vec<Range<usize>> {
    /// Past the spaces in `Bearer …` and in a private key's first lines.
    const REACH: usize = 256;
    let bytes = text.as_bytes();
    let escapes = [r"\u00", r"\x", r"\/"].into_iter().flat_map(|mark| memmem::find_iter(bytes, mark));
    let percents = memchr::memchr_iter(b'%', bytes).filter(|at| matches!(bytes.get(at + 1), Some(b'2'..=b'7')));
    let mut marks: Vec<_> = Detector::credential_marks(text).chain(escapes).chain(percents).collect();
    marks.sort_unstable();
    let mut stretches = Vec::<Range<usize>>::new();
    for mark in marks {
        let (covered, reach) = (stretches.last().map_or(0, |last| last.end), bytes.len().min(mark + REACH));
        if reach <= covered {
            continue;
        }
        let end = memchr::memchr3(b'\n', b' ', b'"', &bytes[reach..]).map_or(bytes.len(), |edge| reach + edge);
        match stretches.last_mut().filter(|_| mark <= covered) {
            Some(last) => last.end = end,
            None => stretches.push(last_edge(bytes, covered..mark).unwrap_or(covered)..end),
        }
    }
    stretches
}

/// The start of each text file that travels in a `data:` address.
fn uploads(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    const MARK: &[u8] = b";base64,";
    memmem::find_iter(bytes, MARK).filter_map(|at| {
        let rest = &bytes[at + MARK.len()..];
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).count();
        let upload = base64::engine::general_purpose::STANDARD.decode(&rest[..length - length % 4]).ok()?;
        (!upload.contains(&0)).then_some(upload)
    })
}

/// `/home/NAME`, `/Users/NAME`, `/root/…` and `C:\Users\NAME`, but not `example.com/home/page`.
fn has_home_path(text: &str) -> bool {
    const SLASH: &str = r"(?:\\*/|\\+|%2[Ff]|%5[Cc])";
    #[expect(clippy::expect_used, reason = "the patterns are constants, and the tests run both")]
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        // The first starts with fixed text, which lets the search skip most bytes.
        let folder = format!(r"(?:home|Users|root){SLASH}[A-Za-z0-9._\x{{80}}-\x{{10FFFF}}]");
        let start = r"(?:^|[^A-Za-z0-9._~/\\%}\])>*-]|\\[nrt]|%[0-9A-F]{2}|file://)";
        let mount = format!(r"(?:{SLASH}(?:var|usr|export|(?:(?:mnt|cygdrive){SLASH})?[a-z]))?");
        let before = format!(r"(?:{start}{mount}(?:\\*/|%2[Ff])|[A-Za-z]:{SLASH})$");
        [folder, before].map(|pattern| Regex::new(&pattern).expect("a valid pattern"))
    });
    let [folder, before] = &*PATTERNS;
    folder.find_iter(text).any(|found| before.is_match(&text[..found.start()]))
}

/// By default a local sandbox is under the home of the server's user, wherever that is.
fn has_home_sandbox(bytes: &[u8]) -> bool {
    memmem::find_iter(bytes, "v1:local:/").any(|at| {
        let id = bytes[at..bytes.len().min(at + OVERLAP / 2)].split(|byte| b"\"\n".contains(byte)).next();
        id.is_some_and(|id| memmem::find(id, b"/.local/share/").is_some())
    })
}

/// Finds out whether redaction would help, by trying it.
pub fn remedy(path: &Path) -> Result<LeakRemedy> {
    let mut copy = io::BufWriter::new(tempfile::spooled_tempfile(16 << 20));
    if !folder::is_bundle(path)? || redact(folder::open(path)?, &mut copy, &[], |_| Vec::new()).is_err() {
        return Ok(LeakRemedy::NotABundle);
    }
    let searched = copy.rewind().and_then(|()| search(copy.get_mut(), &mut Vec::new()));
    Ok(match searched.context(format_args!("cannot search {}", path.display()))? {
        Searched::Clean => LeakRemedy::Redact,
        Searched::NotText | Searched::Found { .. } => LeakRemedy::InSkeleton,
    })
}
