//! The witness's folder: sealed segments, a lock, and while it runs a journal.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::bundle::witness::{
    self, JOURNAL_FILE, NEXT_FILE, Position, RunEnd, Segment, SegmentReader, WitnessRecord, WitnessRun,
};
use crate::bundle::{self, Writer};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::sets::{LIST, LOCK};
use crate::trust::SigningKey;
use crate::witness::Operator;

/// It is locked for as long as this lives; the system frees the lock however the process ends.
pub struct LogFolder {
    path: PathBuf,
    _lock: File,
}

impl LogFolder {
    /// Makes the folder if need be.
    pub fn open(path: &Path) -> Result<Self> {
        if path.join(LIST).exists() {
            return Err(Error::new(format_args!(
                "{} has a {LIST}, which new segments would not be in",
                path.display()
            ))
            .hint(format_args!("give the witness a folder of its own, or remove {LIST} and its signature")));
        }
        files::make_private_folder(path)?;
        let lock = files::lock(&path.join(LOCK))?.ok_or_else(|| {
            Error::new(format_args!("another witness or recorder is already using {}", path.display()))
                .hint("stop it, or choose another folder")
        })?;
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The newest segment. If its run was killed, it first gets the entries in the journal, and a stop.
    pub fn seal_what_was_left(&self, key: &SigningKey, operator: &Operator) -> Result<Option<Segment>> {
        let Some(&number) = self.numbers()?.last() else { return Ok(None) };
        let last = self.read(number, key, |_, _| ())?;
        if last.stop.is_some() {
            return Ok(Some(last));
        }
        let mut lines = Vec::new();
        let intact = bundle::read(files::open(&self.file(number))?, |entry| entry.copy_to(&mut lines))?;
        let journal = match std::fs::read(self.path.join(JOURNAL_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.context(format_args!("cannot read the journal in {}", self.path.display()))?,
        };
        let mut writer = Writer::resume(lines, &intact);
        let saved = writer.salvage(&journal);
        // Nothing vouches for the journal, so the run covers no more time than it sealed itself.
        let now = Timestamp::now();
        writer.push(&WitnessRecord::Stop(RunEnd { killed: true, until: last.sealed }).draft(now)?)?;
        self.put(number, &[&writer.seal(key, now)?], true)?;
        operator.tell(format_args!(
            "The last run did not stop cleanly. Its log is now sealed, with {saved} more entries from its journal."
        ));
        self.read(number, key, |_, _| ()).map(Some)
    }

    /// Shows each record of each segment to `take`. Gives the time since which no segment is missing, and each
    /// is of a run that `counts`.
    pub fn read_all(
        &self,
        key: &SigningKey,
        counts: impl Fn(&WitnessRun) -> bool,
        mut take: impl FnMut(Position, &WitnessRecord) + Send,
    ) -> Result<Option<Timestamp>> {
        let (mut since, mut head) = (None, None);
        for number in self.numbers()? {
            let segment = self.read(number, key, &mut take)?;
            since = since.filter(|_| segment.opening.previous == head).or(Some(segment.opened));
            since = since.filter(|_| counts(&segment.opening.run));
            head = Some(segment.head);
        }
        Ok(since)
    }

    /// Replaces a segment's file in one step. Unless `must_last`, a power cut may bring back the one before.
    pub fn put(&self, number: u32, pieces: &[&[u8]], must_last: bool) -> Result<()> {
        let (next, target) = (self.path.join(NEXT_FILE), self.file(number));
        let put = || {
            let mut file = create_private(&next)?;
            pieces.iter().try_for_each(|piece| file.write_all(piece))?;
            file.sync_data()?;
            std::fs::rename(&next, &target)?;
            if must_last && cfg!(unix) { File::open(&self.path)?.sync_all() } else { Ok(()) }
        };
        put()
            .inspect_err(|_| drop(std::fs::remove_file(&next)))
            .context(format_args!("cannot write {}", target.display()))
    }

    pub fn new_journal(&self) -> Result<File> {
        create_private(&self.path.join(JOURNAL_FILE)).context(format_args!("cannot write in {}", self.path.display()))
    }

    pub fn remove_journal(&self) -> Result<()> {
        let journal = self.path.join(JOURNAL_FILE);
        std::fs::remove_file(&journal).context(format_args!("cannot remove {}", journal.display()))
    }

    fn file(&self, number: u32) -> PathBuf {
        self.path.join(witness::file_name(number))
    }

    /// In rising order.
    fn numbers(&self) -> Result<Vec<u32>> {
        let entries = self.path.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.context(format_args!("cannot read {}", self.path.display()))?;
        let mut numbers: Vec<_> =
            entries.iter().filter_map(|entry| witness::number_in(entry.file_name().to_str()?)).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// A segment that is whole, under its own name, and this witness's own.
    fn read(
        &self,
        number: u32,
        key: &SigningKey,
        mut take: impl FnMut(Position, &WitnessRecord) + Send,
    ) -> Result<Segment> {
        let (path, mut reader) = (self.file(number), SegmentReader::default());
        let unusable = |why: &dyn std::fmt::Display| {
            Error::new(format_args!("cannot carry on from {}: {why}", path.display()))
                .hint("keep this folder as evidence, and give the witness a new one")
        };
        let read = bundle::read(files::open(&path)?, |entry| {
            reader
                .push(entry)
                .inspect(|logged| take(Position { segment: number, entry: logged.entry }, &logged.record));
            Ok(())
        });
        let segment = reader.finish(&read.map_err(|error| unusable(&Error::from(error)))?);
        match segment.map_err(|_| unusable(&"it has an entry that this version does not understand"))? {
            segment if segment.opening.number != number => Err(unusable(&"it holds a segment with another number")),
            segment if segment.signer != key.public() => {
                Err(unusable(&format_args!("it is signed by {}", segment.signer))
                    .hint("a log has one key: pass that one with --key, or give the witness a new folder"))
            }
            segment => Ok(segment),
        }
    }
}

/// A new file that only its owner can read. A link in its place is removed, never followed.
fn create_private(path: &Path) -> io::Result<File> {
    drop(std::fs::remove_file(path));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}
