//! Telling what a file is, and verifying it as that.

pub(crate) mod decisions;
mod log;
mod marks;
mod recognise;
mod unreadable;

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

pub use recognise::text_of;
use recognise::{Contents, recognise};
pub use unreadable::Refusal;

use crate::bundle::{self, Entry};
use crate::checks::origin::Signer;
use crate::error::{Context, Error, Result};
use crate::receipts;
use crate::trail::{Keep, Trail};
use crate::verify::{self, Outcome, Terms};
use crate::{compare, import};

/// Where some evidence came from.
#[derive(Debug, Clone, Copy)]
pub struct EvidenceSource<'a> {
    /// What to call it in the report.
    pub name: &'a str,
    /// `None` for standard input. Some formats name files that lie beside them.
    pub path: Option<&'a Path>,
    /// The trusted signer of a `SHA256SUMS` that lists these very bytes.
    pub listed_by: Option<&'a Signer>,
}

/// Verifies one file. `Err` says why it was not taken for evidence.
pub fn verify(terms: &Terms, source: EvidenceSource<'_>, bytes: impl Read + Send) -> Result<Outcome, Refusal> {
    examine(terms, source, bytes, None, |_| Ok(())).map(|(outcome, _)| outcome)
}

/// As `verify`, and also gives the trail of an intact bundle or a log, whose entries `observe` sees on the way.
///
/// `keep` is the content to leave in the trail, where the caller wants other than what the policy needs.
pub fn examine(
    terms: &Terms,
    source: EvidenceSource<'_>,
    mut bytes: impl Read + Send,
    keep: Option<Keep<'_>>,
    mut observe: impl FnMut(&Entry<'_>) -> Result<()> + Send,
) -> Result<(Outcome, Option<Trail>), Refusal> {
    examine_any(terms, source, &mut bytes, keep, &mut observe)
}

/// Not generic, so that the program holds one copy of every reader that this reaches.
fn examine_any(
    terms: &Terms,
    source: EvidenceSource<'_>,
    mut bytes: &mut (dyn Read + Send),
    keep: Option<Keep<'_>>,
    observe: &mut (dyn FnMut(&Entry<'_>) -> Result<()> + Send),
) -> Result<(Outcome, Option<Trail>), Refusal> {
    let EvidenceSource { name, path, listed_by } = source;
    let (head, contents) = match recognise(name, &mut bytes, path).context(CANNOT_READ) {
        Ok(recognised) => recognised,
        Err(error) => return Ok((Outcome::unjudged(name, error), None)),
    };
    let whole = head.as_slice().chain(bytes);
    let outcome = match contents {
        Contents::Bundle => {
            let examined = verify::examine(terms, name, whole, listed_by, keep, observe);
            return Ok((examined.outcome, examined.intact.map(|(_, trail)| trail)));
        }
        Contents::Log => {
            let without_events = |error| unreadable::without_events(name, &head, error);
            return log::examine(terms, source, whole, keep, observe).map_err(without_events);
        }
        Contents::Comparison(doc) => compare::receipt::verify(terms, name, path, listed_by, doc.root()),
        Contents::Receipt(format, doc) => format.verify(terms, name, path, listed_by, doc.root()),
        Contents::DamagedReceipt(format, why) => format.damaged(name, why),
        Contents::ReceiptPastLimit(error) => Outcome::unjudged(name, error),
        Contents::Refused(refusal) => return Err(refusal),
    };
    Ok((outcome, None))
}

const CANNOT_READ: &str = "cannot read it";

/// Hands over the entries of a bundle, or those that a saved log would give. It judges nothing.
pub fn read_entries(
    name: &str,
    mut bytes: impl Read + Send,
    take: impl FnMut(&Entry<'_>) -> Result<()> + Send,
) -> Result<()> {
    let (head, contents) = recognise(name, &mut bytes, None).context(CANNOT_READ)?;
    let whole = head.as_slice().chain(bytes);
    match contents {
        Contents::Bundle => Ok(bundle::read(whole, take).map(drop)?),
        Contents::Log => Ok(import::read(whole, take).map(drop)?),
        Contents::Refused(refusal) => Err(refusal.into()),
        _ => Err(Error::new("it is a receipt").hint("give a bundle or a saved log")),
    }
}

/// The same bytes, unless their start shows that they are no log.
pub fn importable<R: Read>(name: &str, mut bytes: R) -> Result<io::Chain<Cursor<Vec<u8>>, R>> {
    let mut start = Vec::new();
    bytes.by_ref().take(unreadable::MAGIC_BYTES).read_to_end(&mut start).context(format_args!("cannot read {name}"))?;
    if bundle::recognise(&start) {
        return Err(Error::new(format_args!("{name} is already a bundle")).hint("pass it to `proofmark verify`"));
    }
    match unreadable::by_magic(name, &start) {
        Some(refusal) => Err(Error::from(refusal).within(name)),
        None => Ok(Cursor::new(start).chain(bytes)),
    }
}

/// The file that stands for `folder`, if that is a run directory. Verifying it verifies the rest,
/// which it binds by their hashes.
pub fn index_of(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(receipts::maintainer::INDEX)).filter(|index| index.is_file())
}
