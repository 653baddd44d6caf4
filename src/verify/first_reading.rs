//! The outcomes of a first reading, for a second that would only repeat most of them.
//!
//! A session that stored its MCP session ids gets the same share of a witness's log among others as it does alone.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::{EvidenceKind, Outcome};
use crate::checks::origin::Signer;

/// By path, each bundle's outcome, with the signer of the list that named it.
#[derive(Default)]
pub struct FirstReading(Mutex<HashMap<String, (Option<Signer>, Outcome)>>);

impl FirstReading {
    /// Keeps a copy of a bundle's outcome, less its summary. Other evidence may name further files, and is read again.
    pub fn keep(&self, listed_by: Option<&Signer>, outcome: &mut Outcome) {
        if outcome.kind == Some(EvidenceKind::Bundle) {
            let summary = outcome.summary.take();
            let kept = (listed_by.cloned(), outcome.clone());
            self.outcomes().insert(outcome.path.clone(), kept);
            outcome.summary = summary;
        }
    }

    /// For a bundle that must be judged again.
    pub fn forget(&self, path: &str) {
        self.outcomes().remove(path);
    }

    /// The outcome that was kept, if it was reached under the same list's signer.
    pub fn take(&self, path: &str, listed_by: Option<&Signer>) -> Option<Outcome> {
        let (signer, outcome) = self.outcomes().remove(path)?;
        (signer.as_ref() == listed_by).then_some(outcome)
    }

    fn outcomes(&self) -> MutexGuard<'_, HashMap<String, (Option<Signer>, Outcome)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
