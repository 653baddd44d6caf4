//! Which versions of the session object, the saved agent and the tool lists one reading writes, and where.
//!
//! | Against the bundle's last version | While a turn can grow | Otherwise |
//! |---|---|---|
//! | The first recording | before the turns | before the turns |
//! | The same | a spec again after turns that came to rest | nothing |
//! | Another time, title or name, or members that an upgrade added | after the turns | only a session |
//! | Another spec or other tools | the old one before the turns, the new one after | the same, but no agent in a folder |
//!
//! Either version may have been in force for the turns between them, and only the old one for earlier
//! turns. A folder's own sightings of the agent go before the turns, each with its own time.

use std::collections::BTreeMap;
use std::io::Write;

use jiff::Timestamp;

use super::held::HeldBundle;
use super::lazy_writer::LazyWriter;
use super::outline::{MutableObject, Version, digest_of, digest_of_tools};
use super::sightings::AgentSightings;
use crate::bundle::{Draft, EntryKind, Openings};
use crate::error::{Error, Result};
use crate::json::{self, Change, Doc, Json};
use crate::trueforge::{ListedTurn, SettingItem};

/// What upgrades of the server write into stored specs.
const ADDED_BY_UPGRADES: [&str; 2] = ["/model/type", "/config/sandbox/environment_name"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum VersionDifference {
    None,
    /// Nothing that bears on what the agent can do.
    Cosmetic,
    /// The connector could not be listed then, and can be now.
    Listed,
    /// It could be listed then, and cannot be now.
    Unlisted,
    Substance,
}

pub struct Versions<'v> {
    held: &'v HeldBundle,
    /// The turns that are new or can have grown.
    growing: &'v [ListedTurn],
    /// The folder's sightings, if the bundle is in one.
    sightings: Option<&'v AgentSightings>,
    /// To write after the turns.
    changed: Vec<SettingItem>,
    /// To write after the turns if they come to rest.
    unchanged: Vec<SettingItem>,
    /// The parts of what this reading has written of each subject.
    openings: BTreeMap<MutableObject, Openings>,
}

impl<'v> Versions<'v> {
    pub fn new(held: &'v HeldBundle, growing: &'v [ListedTurn], sightings: Option<&'v AgentSightings>) -> Self {
        Self { held, growing, sightings, changed: Vec::new(), unchanged: Vec::new(), openings: BTreeMap::new() }
    }

    pub fn write_before_turns<W: Write>(&mut self, items: Vec<SettingItem>, out: &mut LazyWriter<'_, W>) -> Result<()> {
        let carried = self.carried(&items)?;
        for item in items {
            let Some(subject) = MutableObject::of(item.kind, item.value.root()) else { continue };
            let follows_sightings = item.kind == EntryKind::Agent && !carried.is_empty();
            match self.held.outline.versions.get(&subject) {
                Some(old) => self.place_against(old, &subject, item, out)?,
                None if self.held.tip.is_none() && !follows_sightings => out.push(&self.draft(&item)?)?,
                None => self.changed.push(item),
            }
        }
        for item in carried {
            out.defer(self.draft(&item)?);
        }
        Ok(())
    }

    /// `later` are the tools of connectors that only the events showed.
    pub fn write_after_turns<W: Write>(
        mut self,
        later: Vec<SettingItem>,
        is_at_rest: bool,
        out: &mut LazyWriter<'_, W>,
    ) -> Result<()> {
        let mut items = std::mem::take(&mut self.changed);
        if is_at_rest && out.output.recorded.turns > 0 {
            items.append(&mut self.unchanged);
        }
        items.iter().chain(&later).try_for_each(|item| out.push(&self.draft(item)?))
    }

    fn place_against<W: Write>(
        &mut self,
        old: &Version,
        subject: &MutableObject,
        item: SettingItem,
        out: &mut LazyWriter<'_, W>,
    ) -> Result<()> {
        let is_growing = !self.growing.is_empty();
        let (restate, words) = match (difference(subject, old.value.root(), item.value.root()), subject) {
            (VersionDifference::None, MutableObject::Tools(_)) => return Ok(()),
            (VersionDifference::None, _) | (VersionDifference::Cosmetic, MutableObject::Agent(_)) => {
                self.unchanged.push(item);
                return Ok(());
            }
            // A connector that is down says nothing about turns that were over while it was up.
            (VersionDifference::Unlisted, _) if !is_growing => return Ok(()),
            // The folder remembers it, for the sessions that go on.
            (_, MutableObject::Agent(_)) if !is_growing && self.sightings.is_some() => return Ok(()),
            (VersionDifference::Listed, _) => (false, None),
            (VersionDifference::Cosmetic, _) => (!is_growing, None),
            (VersionDifference::Unlisted, MutableObject::Tools(name)) => {
                (true, Some(format!("the tools of {name} can no longer be listed")))
            }
            (_, MutableObject::Tools(name)) => (true, Some(format!("the tools of {name} changed"))),
            (_, MutableObject::Session) => (true, Some("the session's spec changed".to_owned())),
            (_, MutableObject::Agent(_)) => (true, Some("the saved agent changed".to_owned())),
        };
        out.output.recorded.changes.extend(words);
        if restate && old.entry < self.held.outline.last_event {
            out.push(&Draft::like(&old.openings, item.kind, old.value.root(), old.seen))?;
        }
        self.changed.push(item);
        Ok(())
    }

    /// The folder's sightings of the session's saved agent that the growing turns rest on.
    fn carried(&self, items: &[SettingItem]) -> Result<Vec<SettingItem>> {
        let value_of = |kind| items.iter().find(|item| item.kind == kind);
        let agent = value_of(EntryKind::Session).and_then(|session| session.value.root().get("agent"));
        let id = agent.filter(|agent| agent.get("spec").is_none()).and_then(|agent| agent.text("id"));
        let starts = self.growing.iter().filter_map(|turn| turn.created_at.parse::<Timestamp>().ok());
        let (Some(sightings), Some(id), Some(period)) = (self.sightings, id, starts.clone().min().zip(starts.max()))
        else {
            return Ok(Vec::new());
        };
        let mut fresh = AgentSightings::default();
        if let Some(item) = value_of(EntryKind::Agent) {
            fresh.add(item.value.root(), item.seen);
        }
        let own = self.held.outline.sightings.of(&id).last();
        let carried = sightings.to_carry(&id, period, own, fresh.of(&id).last()).into_iter().map(|sighting| {
            let value = Doc::parse(sighting.json.clone()).map_err(Error::new)?;
            Ok(SettingItem { kind: EntryKind::Agent, value, seen: sighting.seen })
        });
        carried.collect()
    }

    /// Parts that have not changed keep their salts, so that a redacted copy still shows them to be the same.
    fn draft(&mut self, item: &SettingItem) -> Result<Draft> {
        let (value, seen) = (item.value.root(), Some(item.seen));
        let Some(subject) = MutableObject::of(item.kind, value) else { return Ok(Draft::new(item.kind, value, seen)) };
        let stored = self.held.outline.versions.get(&subject).map(|version| &version.openings);
        let draft = match self.openings.get(&subject).or(stored) {
            Some(earlier) => Draft::like(earlier, item.kind, value, seen),
            None => Draft::new(item.kind, value, seen),
        };
        self.openings.insert(subject, draft.as_entry(0, Openings::of)?);
        Ok(draft)
    }
}

fn difference(subject: &MutableObject, old: Json<'_>, new: Json<'_>) -> VersionDifference {
    let spec = match subject {
        MutableObject::Tools(_) => {
            return match (digest_of_tools(old), digest_of_tools(new)) {
                (old, new) if old == new => VersionDifference::None,
                (None, _) => VersionDifference::Listed,
                (_, None) => VersionDifference::Unlisted,
                _ => VersionDifference::Substance,
            };
        }
        _ if digest_of(old) == digest_of(new) => return VersionDifference::None,
        MutableObject::Session => "/agent/spec",
        MutableObject::Agent(_) => "/manifest",
    };
    let is_same_spec = match (old.pointer(spec), new.pointer(spec)) {
        (Some(old), Some(new)) => json::differences(old, new)
            .iter()
            .all(|found| found.change == Change::Added && ADDED_BY_UPGRADES.contains(&&*found.pointer)),
        (None, None) => old.pointer("/agent/id").map(digest_of) == new.pointer("/agent/id").map(digest_of),
        _ => false,
    };
    if is_same_spec { VersionDifference::Cosmetic } else { VersionDifference::Substance }
}
