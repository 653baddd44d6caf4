//! What a recorder keeps between runs besides the set. It is signed, and nothing in the set rests on
//! it: without it the recorder reads every bundle again, and knows only their sightings.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::store::Store;
use super::summary::BundleSummary;
use crate::error::Result;
use crate::files::{self, Existing, NewFile, Readers};
use crate::record::sightings::AgentSightings;
use crate::trust::{Purpose, SigningKey, Trust};
use crate::verify::scope::envelope;

const NAME: &str = "memory";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    pub sightings: AgentSightings,
    /// By session.
    pub summaries: BTreeMap<String, BundleSummary>,
}

impl Memory {
    /// Empty, unless a trusted key signed it.
    pub fn read(store: &Store, own: &SigningKey, trust: &Trust) -> Self {
        let read = || {
            let bytes = files::read(&store.private(NAME)).ok()?;
            let (text, key) = envelope::open(NAME, &bytes).ok()?;
            trust.name_of(key, Purpose::Seal, Timestamp::now()).ok()?;
            let mut memory: Self = serde_json::from_str(text).ok()?;
            // Another key's bundles must be read, to be sealed with this one.
            memory.summaries.retain(|_, _| key == own.public());
            Some(memory)
        };
        read().unwrap_or_default()
    }

    pub fn save(&self, store: &Store, key: &SigningKey) -> Result<()> {
        let text = envelope::sign(NAME, self, key)?;
        NewFile::save(&store.private(NAME), text.as_bytes(), Existing::Replace, Readers::Owner)
    }
}
