//! Reading the witness's logs that sessions are to be held against.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::bundle::examine_segment;
use super::{Outcome, Terms};
use crate::bundle::witness::number_in;
use crate::checks::witness::{SegmentRecords, Witnessed};
use crate::checks::witness_log;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::json::Hashing;
use crate::policy::{Policy, Values};
use crate::trust::Dates;

/// One or more logs of a witness, verified.
pub struct WitnessLogs {
    /// From the segments that are intact and sealed by a trusted key. A list that names one does not vouch for
    /// it here: the second account would then rest on the word of whoever published the first.
    pub(crate) witnessed: Witnessed,
    /// One for each segment.
    pub(crate) outcomes: Vec<Outcome>,
    /// They were read under [`Terms::digests`].
    has_digests: bool,
    /// The time stamps by which their keys were judged.
    dates: Arc<Dates>,
}

impl WitnessLogs {
    /// Reads each folder that a witness wrote, or a copy of one.
    pub(crate) fn in_folders(terms: &Terms, folders: &[PathBuf]) -> Result<Self> {
        let files = folders.iter().map(|folder| segments_in(folder)).collect::<Result<Vec<_>>>()?;
        Ok(Self::read(terms, &files.concat()))
    }

    /// Reads these segments.
    pub(crate) fn read(terms: &Terms, paths: &[PathBuf]) -> Self {
        let keeps_text =
            terms.policy.layers().any(|layer| !layer.leaks.is_empty() || layer.values.iter().any(Values::names_a_tool));
        let terms = Terms { policy: Policy::default(), live: None, period: None, witness: None, ..terms.clone() };
        let read = |path: &PathBuf| {
            segment(&terms, path, keeps_text)
                .unwrap_or_else(|error| (Outcome::unjudged(&path.to_string_lossy(), error), SegmentRecords::default()))
        };
        let (outcomes, records): (Vec<_>, Vec<_>) = paths.par_iter().map(read).unzip();
        let believed = outcomes.iter().zip(records).filter(|(outcome, _)| outcome.origin.is_some());
        let mut segments: Vec<_> = believed
            .filter_map(|(outcome, records)| Some((&*outcome.path, outcome.segment.as_deref()?, records)))
            .collect();
        let chains = witness_log::chains(segments.iter().map(|(path, segment, _)| (*path, *segment)));

        // Of several versions of a segment, the one that was sealed last holds all that the others do.
        segments.sort_by_key(|(_, segment, _)| segment.sealed);
        let mut logs = HashMap::<_, HashMap<_, _>>::default();
        for (_, segment, records) in segments {
            logs.entry(segment.opening.log.as_str()).or_default().insert(segment.opening.number, records);
        }
        let unbroken = chains.iter().filter(|chain| !chain.covered.is_empty());
        let witnessed = Witnessed::new(
            unbroken.filter_map(|chain| Some((chain, logs.remove(chain.log.as_str())?.into_values().collect()))),
        );
        Self { witnessed, outcomes, has_digests: terms.digests, dates: terms.dates }
    }

    /// Whether these terms ask for digests, or know of time stamps, that the logs were read without. A stamp bears
    /// only on a key that is trusted for a limited time.
    pub(crate) fn are_outdated_by(&self, terms: &Terms) -> bool {
        let has_other_stamps = terms.tsa.is_some() && !Arc::ptr_eq(&self.dates, &terms.dates);
        let mut keys = self.outcomes.iter().filter_map(|outcome| Some(outcome.bundle.as_ref()?.sealed_by));
        (terms.digests && !self.has_digests)
            || (has_other_stamps && keys.any(|key| terms.anchor.trust().limits_time_of(key)))
    }
}

fn segment(terms: &Terms, path: &Path, keeps_text: bool) -> Result<(Outcome, SegmentRecords)> {
    let (name, file, mut records) = (path.to_string_lossy(), files::open(path)?, SegmentRecords::new(keeps_text));
    let mut examine =
        |bytes: &mut (dyn Read + Send)| examine_segment(terms, &name, bytes, |logged| records.push(logged));
    let outcome = if terms.digests {
        let mut bytes = Hashing::new(file);
        let outcome = examine(&mut bytes);
        Outcome { sha256: Some(bytes.finish().context("cannot read it")?), ..outcome }
    } else {
        examine(&mut &file)
    };
    Ok((outcome, records))
}

fn segments_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let hint = "give --witness the folder that `proofmark witness -o` writes";
    if folder.is_file() {
        return Err(
            Error::new(format_args!("{} is a file, and a witness's log is a folder", folder.display())).hint(hint)
        );
    }
    let mut segments = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.context(format_args!("cannot read {}", folder.display()))?;
        if entry.path().is_file() && entry.file_name().to_str().and_then(number_in).is_some() {
            segments.push(entry.into_path());
        }
    }
    if segments.is_empty() {
        return Err(Error::new(format_args!("{} holds no witness's log", folder.display())).hint(hint));
    }
    Ok(segments)
}
