//! Reading a bundle: each line is checked in parallel, and the chain and the seal in order.

use std::io::Read;

use super::FORMAT;
use super::chunks::{ChunkError, for_each_chunk};
use super::codes::{CHAIN_BROKEN, ENTRY_MALFORMED, SEAL_INVALID, SEAL_MISSING};
use super::entry::Entry;
use super::header::{Header, MadeBy};
use super::line::{LineFault, WRAPPING, add_hashed_texts};
use super::seal::Seal;
use super::shapes::EntryKind;
use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::json::{Digest, Json, Problem, Tape};
use crate::limits;
use crate::trust::{PublicKey, Purpose};

/// Proof that a whole bundle was read and found unaltered. Only reading gives one.
/// It says who sealed the bundle, not whether to believe them.
#[derive(Debug, Clone)]
pub struct Intact {
    header: Header,
    seal: Seal,
    seal_line: String,
    head: Digest,
    signer: PublicKey,
    withheld: usize,
}

impl Intact {
    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn seal(&self) -> &Seal {
        &self.seal
    }

    /// The last line as stored, without its line feed.
    pub fn seal_line(&self) -> &str {
        &self.seal_line
    }

    /// The hash of the last entry, which names the bundle however it is redacted.
    pub fn head(&self) -> Digest {
        self.head
    }

    pub fn signer(&self) -> PublicKey {
        self.signer
    }

    /// How many parts are withheld.
    pub fn withheld(&self) -> usize {
        self.withheld
    }
}

/// Why a bundle was not read to its end.
#[derive(Debug)]
pub enum ReadError {
    /// The bundle was altered.
    Broken(Box<Finding>),
    /// It could not be judged.
    Unreadable(Error),
}

impl From<ChunkError> for ReadError {
    fn from(error: ChunkError) -> Self {
        Self::Unreadable(Error::new(format_args!("cannot read it: {error}")))
    }
}

impl From<Finding> for ReadError {
    fn from(finding: Finding) -> Self {
        Self::Broken(Box::new(finding))
    }
}

/// For commands that need an intact bundle to start from.
impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Broken(finding) => {
                Self::new(format_args!("the bundle is not intact: {}", finding.message)).hint(finding.advice())
            }
            ReadError::Unreadable(error) => error,
        }
    }
}

/// Whether a file that starts with these bytes (64 are enough) is meant to be a bundle, however
/// an editor may have saved it.
pub fn recognise(start: &[u8]) -> bool {
    let visible: Vec<u8> = start.iter().copied().filter(u8::is_ascii_graphic).take(9).collect();
    visible == br#"{"entry":"# || visible.starts_with(Seal::LINE_START.as_bytes())
}

/// Hands over each entry, in order. Until this returns `Intact`, none of them can be believed.
pub fn read(
    mut source: impl Read + Send,
    mut take: impl FnMut(&Entry<'_>) -> Result<()> + Send,
) -> Result<Intact, ReadError> {
    read_with(&mut source, &|_| (), &mut |entry, ()| take(entry))
}

/// As [`read`], with costly work on each entry done first by `prepare`, in parallel.
///
/// It is generic in nothing else, so that the program holds few copies of it.
pub fn read_with<T>(
    source: &mut (dyn Read + Send),
    prepare: &(dyn Fn(&Entry<'_>) -> T + Sync),
    take: &mut (dyn FnMut(&Entry<'_>, T) -> Result<()> + Send),
) -> Result<Intact, ReadError> {
    let (chain, _) = for_each_chunk::<_, ReadError, _>(
        source,
        (ChainReader::default(), take),
        |chunk, tape: &mut Tape, turnstile| {
            let (scanned, stop) = scan_lines(chunk, tape);
            let scanned = scanned.into_iter().map(|(text, handle)| tape.view(text, handle));
            let (lines, fault) = check_lines(scanned);
            let stop = fault.or(stop);
            let mut prepared = Vec::with_capacity(lines.len());
            prepared.extend(lines.iter().filter_map(CheckedLine::entry).map(prepare));
            turnstile.pass(|(chain, take)| {
                let mut prepared = prepared.into_iter();
                for line in &lines {
                    match line {
                        CheckedLine::Seal(line) => chain.close(*line)?,
                        CheckedLine::Entry(entry) => {
                            chain.link(entry)?;
                            let taken = prepared.next().map_or(Ok(()), |prepared| take(entry, prepared));
                            taken.map_err(ReadError::Unreadable)?;
                        }
                    }
                }
                stop.map_or(Ok(()), |stop| Err(chain.refuse(stop)))
            });
        },
    )?;
    chain.finish()
}

#[expect(clippy::large_enum_variant, reason = "all lines but one are entries")]
enum CheckedLine<'a> {
    Entry(Entry<'a>),
    Seal(Json<'a>),
}

impl<'a> CheckedLine<'a> {
    fn entry(&self) -> Option<&Entry<'a>> {
        if let Self::Entry(entry) = self { Some(entry) } else { None }
    }
}

/// Checks lines until one is not a sound entry. They are all hashed together first, which is quicker.
fn check_lines<'a>(scanned: impl Iterator<Item = Json<'a>>) -> (Vec<CheckedLine<'a>>, Option<LineError>) {
    let mut texts = Vec::with_capacity(4 * scanned.size_hint().0);
    let with_own_texts = |line| {
        let start = texts.len();
        add_hashed_texts(line, &mut texts);
        (line, start..texts.len())
    };
    let scanned: Vec<_> = scanned.map(with_own_texts).collect();
    let digests = Digest::of_each(&texts);
    let mut lines = Vec::with_capacity(scanned.len());
    for (line, own) in scanned {
        if line.raw().starts_with(Seal::LINE_START) {
            lines.push(CheckedLine::Seal(line));
            continue;
        }
        match Entry::read_hashed(line, &digests[own]) {
            Ok(entry) => lines.push(CheckedLine::Entry(entry)),
            Err(fault) => {
                let format = line.pointer("/entry/body/format").and_then(Json::as_u64);
                return (lines, Some(LineError::Fault(fault, format)));
            }
        }
    }
    (lines, None)
}

/// Why reading stopped at a line.
enum LineError {
    /// With the format version that the line claims, in case it is a newer header.
    Fault(LineFault, Option<u64>),
    /// It shows the marks of an editor or a checkout, which is no sign of forgery.
    Resaved(&'static str),
    OverLimit(Problem),
    Unterminated,
}

/// Scans lines until one is not canonical JSON.
fn scan_lines<'a>(mut chunk: &'a [u8], tape: &mut Tape) -> (Vec<(&'a str, usize)>, Option<LineError>) {
    tape.clear();
    tape.reserve_for(chunk.len());
    let mut scanned = Vec::with_capacity(chunk.len() / 512);
    while let Some(end) = memchr::memchr(b'\n', chunk) {
        match scan_line(&chunk[..end], tape) {
            Ok(line) => scanned.push(line),
            Err(stop) => return (scanned, Some(stop)),
        }
        chunk = &chunk[end + 1..];
    }
    (scanned, (!chunk.is_empty()).then_some(LineError::Unterminated))
}

fn scan_line<'a>(bytes: &'a [u8], tape: &mut Tape) -> Result<(&'a str, usize), LineError> {
    let malformed = |why: &str| LineError::Fault((&ENTRY_MALFORMED, why.to_owned()), None);
    match bytes {
        [0xEF, 0xBB, 0xBF, ..] => return Err(LineError::Resaved("starts with a byte-order mark")),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => return Err(LineError::Resaved("is in UTF-16")),
        [.., b'\r'] => return Err(LineError::Resaved("ends in CRLF")),
        _ if bytes.trim_ascii().is_empty() => return Err(LineError::Resaved("is blank")),
        _ if bytes.trim_ascii().len() != bytes.len() => return Err(LineError::Resaved("has spaces around it")),
        _ => {}
    }
    let text = simdutf8::basic::from_utf8(bytes).map_err(|_| malformed("is not UTF-8"))?;
    let handle = tape.scan_wrapped(text, WRAPPING).map_err(|error| match error.problem {
        Problem::Grammar => malformed(&format!("is {error}")),
        limit => LineError::OverLimit(limit),
    })?;
    if tape.view(text, handle).is_canonical() {
        Ok((text, handle))
    } else {
        Err(malformed("is not in canonical form (RFC 8785)"))
    }
}

#[derive(Default)]
struct ChainReader {
    header: Option<Header>,
    /// `proofmark-` and the header's `made_by`, if that is unknown.
    later_namespace: Option<String>,
    entries: u32,
    head: Option<Digest>,
    withheld: usize,
    sealed: Option<Intact>,
}

impl ChainReader {
    fn link(&mut self, entry: &Entry<'_>) -> Result<(), ReadError> {
        let seq = self.entries;
        self.expect_more()?;
        if seq >= limits::ENTRIES {
            return Err(ReadError::Unreadable(Error::new(format_args!(
                "it is over the limit of {} entries",
                limits::ENTRIES
            ))));
        }
        if entry.seq != seq {
            return Err(Finding::new(
                &CHAIN_BROKEN,
                format_args!("line {} holds entry {} where entry {seq} belongs", seq + 1, entry.seq),
            )
            .at([seq])
            .into());
        }
        let follows = match self.head {
            Some(head) => entry.prev.spelling().is_some_and(|prev| head.is_spelt(prev)),
            None => entry.prev.is_null(),
        };
        if !follows {
            let (stated, actual) = (entry.prev.raw(), self.head.map_or("null".to_owned(), |head| head.to_string()));
            let message = format!("entry {seq} follows {stated:.70}, but the entry before it has the hash {actual}");
            return Err(Finding::new(&CHAIN_BROKEN, message).at([seq.saturating_sub(1), seq]).into());
        }
        if (seq == 0) != (entry.kind == Some(EntryKind::Header)) {
            return Err(Finding::new(&ENTRY_MALFORMED, "the first entry, and no other, must be the header")
                .at([seq])
                .into());
        }
        if seq == 0 {
            let format = entry.body.get("format").and_then(Json::as_u64);
            let header = serde_json::from_str(entry.body.raw()).ok().filter(|_| format == Some(FORMAT));
            self.header = Some(header.ok_or_else(|| {
                self.refuse(LineError::Fault((&ENTRY_MALFORMED, "is not a header".to_owned()), format))
            })?);
            if self.header.as_ref().is_some_and(|header| header.made_by == MadeBy::Unknown) {
                self.later_namespace = entry.body.text("made_by").map(|maker| format!("proofmark-{maker}"));
            }
        }
        (self.entries, self.head) = (seq + 1, Some(entry.hash));
        self.withheld += entry.open.items().filter(|opening| opening.is_null()).count();
        Ok(())
    }

    fn close(&mut self, line: Json<'_>) -> Result<(), ReadError> {
        self.expect_more()?;
        let invalid = |why: &str| ReadError::from(Finding::new(&SEAL_INVALID, why));
        let purpose = self.header.as_ref().map_or(Purpose::Seal, |header| header.made_by.purpose());
        let (seal, signer) = Seal::open(line, purpose, self.later_namespace.as_deref()).map_err(|why| invalid(&why))?;
        let (Some(header), Some(head), true) = (self.header.take(), self.head, seal.entries == self.entries) else {
            return Err(invalid(&format!(
                "the seal covers {} entries, but {} stand before it",
                seal.entries, self.entries
            )));
        };
        if !head.is_spelt(&seal.head) {
            return Err(invalid(&format!(
                "the seal covers the head {:.64}, but the last entry has the hash {head}",
                seal.head
            )));
        }
        if (seal.format, &seal.session) != (header.format, &header.session) {
            return Err(invalid("the seal names another session or format than the header does"));
        }
        self.sealed =
            Some(Intact { header, seal, seal_line: line.raw().to_owned(), head, signer, withheld: self.withheld });
        Ok(())
    }

    fn expect_more(&self) -> Result<(), ReadError> {
        if self.sealed.is_some() {
            Err(Finding::new(&SEAL_MISSING, "the file goes on after its seal").into())
        } else {
            Ok(())
        }
    }

    fn refuse(&self, stop: LineError) -> ReadError {
        let line = self.entries + u32::from(self.sealed.is_some()) + 1;
        match stop {
            LineError::Fault(_, Some(format)) if line == 1 && format > FORMAT => ReadError::Unreadable(
                Error::new(format_args!(
                    "it says that it is in bundle format {format}, and this version reads format {FORMAT}"
                ))
                .hint("upgrade Proofmark"),
            ),
            LineError::Fault((code, why), _) => {
                Finding::new(code, format_args!("line {line} {why}")).at([line - 1]).into()
            }
            LineError::Unterminated => {
                Finding::new(&SEAL_MISSING, format_args!("the file stops in line {line}, with no final line feed"))
                    .into()
            }
            LineError::OverLimit(problem) => {
                ReadError::Unreadable(Error::new(format_args!("line {line} is {problem}")))
            }
            LineError::Resaved(mark) => ReadError::Unreadable(
                Error::new(format_args!(
                    "line {line} {mark}, so an editor, a shell or a checkout has rewritten this bundle"
                ))
                .hint(
                    "a bundle is signed byte for byte: get the original, and in Git mark it `-text` in .gitattributes",
                ),
            ),
        }
    }

    fn finish(self) -> Result<Intact, ReadError> {
        match self.sealed {
            Some(intact) => Ok(intact),
            None if self.entries == 0 => Err(ReadError::Unreadable(Error::new("it is empty"))),
            None => Err(Finding::new(
                &SEAL_MISSING,
                format_args!("the file ends after {} entries, with no seal", self.entries),
            )
            .into()),
        }
    }
}
