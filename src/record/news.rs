//! Writing down what the server has and a bundle lacks. A first recording is the case of an empty bundle.

use std::collections::BTreeSet;
use std::io::Write;

use foldhash::HashMap;
use jiff::Timestamp;

use super::outline::{Outline, Subject, digest_of};
use crate::bundle::{Draft, EntryKind, Writer};
use crate::checks::records::{Notice, What};
use crate::error::{Error, Result};
use crate::json::{Doc, Json};
use crate::trueforge::{Item, ListedTurn, Reading, RequestError, Setting};
use crate::verify::{Drift, DriftKind, RecordedSession};

/// What went into a bundle.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded {
    /// The bundle is new, and not one that was extended.
    pub is_first: bool,
    /// Turns that are new or have grown, over all branches.
    pub turns: usize,
    /// Events, over all turns.
    pub events: usize,
    /// What the server would not give, such as a deleted agent. Checks that need it will be unproven.
    pub unavailable: Vec<String>,
    /// What had changed on the server since an earlier recording, in words for the user.
    pub changes: Vec<String>,
}

/// What a bundle holds already.
#[derive(Debug, Default)]
pub struct Held {
    pub outline: Outline,
    pub session: RecordedSession,
    /// When it was sealed, and so when all in it was last seen to hold. `None` if there is no bundle yet.
    pub sealed: Option<Timestamp>,
}

/// A bundle that is opened only when there is something to add to it.
pub struct Sequel<'o, W> {
    open: &'o mut dyn FnMut() -> Result<Writer<W>>,
    pub writer: Option<Writer<W>>,
    pub recorded: Recorded,
}

impl<'o, W: Write> Sequel<'o, W> {
    pub fn new(open: &'o mut dyn FnMut() -> Result<Writer<W>>) -> Self {
        Self { open, writer: None, recorded: Recorded::default() }
    }

    pub fn push(&mut self, draft: &Draft) -> Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            unopened => unopened.insert((self.open)()?),
        };
        writer.push(draft).map(drop)
    }

    pub fn notice(&mut self, notice: &Notice) -> Result<()> {
        self.recorded.changes.push(notice.describe().to_owned());
        self.push(&Draft::of(EntryKind::Notice, notice, Some(Timestamp::now()))?)
    }
}

/// One comparison of the server with a bundle.
pub struct News<'a> {
    pub reading: &'a Reading<'a>,
    pub held: &'a Held,
    /// Fetch the events of finished turns too, to see whether any has changed.
    pub recheck: bool,
    /// Whether the server's version is another than the bundle's.
    pub upgraded: &'a dyn Fn() -> bool,
}

/// One of the server's events.
enum Fetched {
    New(Draft),
    /// With its entry and, to quote if it has changed, its text.
    Known(u32, String),
}

/// The server's events in one recorded turn.
struct Compared<M> {
    turn: String,
    matches: Vec<M>,
    /// By the entry of the recorded event with the same id.
    texts: HashMap<u32, String>,
}

impl News<'_> {
    /// `progress` gets the turns done and their total.
    pub fn write<W: Write>(
        &self,
        out: &mut Sequel<'_, W>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<(), RequestError> {
        let (Reading { server, session, turns }, outline) = (self.reading, &self.held.outline);
        let mut setting = Setting::read(server, session)?;
        let connectors = outline.versions.keys().filter_map(|subject| match subject {
            Subject::Tools(name) => Some(name.clone()),
            _ => None,
        });
        setting.add_tools(server, connectors.collect())?;
        if outline.gone {
            out.notice(&Notice::of(What::SessionBack))?;
        }
        let growing = turns.iter().any(|turn| !outline.is_closed(&turn.id));
        let mut changed = Vec::new();
        for item in std::mem::take(&mut setting.items) {
            changed.extend(self.before_turns(item, growing, out)?);
        }
        let (used, mut notices) = self.write_turns(out, progress)?;
        // A connector that has since left the spec still had its tools called.
        setting.add_tools(server, used)?;
        changed.iter().chain(&setting.items).try_for_each(|item| out.push(&draft_of(item)))?;
        let had_agent = outline.versions.keys().any(|subject| matches!(subject, Subject::Agent(_)));
        notices.extend((setting.agent_gone && had_agent).then(|| Notice::of(What::AgentGone)));
        notices.iter().filter(|notice| !outline.has_noticed(notice)).try_for_each(|notice| out.notice(notice))?;
        (out.recorded.unavailable, out.recorded.is_first) = (setting.unavailable, self.held.sealed.is_none());
        Ok(())
    }

    /// Writes what belongs before the new turns, and gives back an item that belongs after them.
    ///
    /// Either version of a changed item may have been in force for those turns, and only the old one
    /// for earlier turns. Restating the old one here is what tells the checks so.
    fn before_turns<W: Write>(&self, item: Item, growing: bool, out: &mut Sequel<'_, W>) -> Result<Option<Item>> {
        let (outline, value) = (&self.held.outline, item.value.root());
        let Some((subject, old)) = Subject::of(item.kind, value).and_then(|own| outline.versions.get_key_value(&own))
        else {
            return if self.held.sealed.is_none() { out.push(&draft_of(&item)).map(|()| None) } else { Ok(Some(item)) };
        };
        let unlisted = |value: Json<'_>| value.get("tools").is_some_and(Json::is_null);
        // A connector that is down says nothing about turns that were over while it was up.
        if digest_of(value) == digest_of(old.value.root()) || (unlisted(value) && !growing) {
            return Ok(None);
        }
        let spec = |value: Json<'_>| value.get("agent").map(digest_of);
        let what = match subject {
            _ if unlisted(old.value.root()) => return Ok(Some(item)),
            // Its time and title move with each turn.
            Subject::Session if spec(value) == spec(old.value.root()) && growing => return Ok(Some(item)),
            Subject::Session if spec(value) == spec(old.value.root()) => None,
            Subject::Session => Some("the session's spec changed".to_owned()),
            Subject::Agent(_) => Some("the saved agent changed".to_owned()),
            Subject::Tools(name) if unlisted(value) => Some(format!("the tools of {name} can no longer be listed")),
            Subject::Tools(name) => Some(format!("the tools of {name} changed")),
        };
        out.recorded.changes.extend(what);
        if old.entry < outline.last_event {
            out.push(&Draft::new(item.kind, old.value.root(), self.held.sealed))?;
        }
        Ok(Some(item))
    }

    /// Gives the connectors that the events show in use, and what has become of finished turns.
    fn write_turns<W: Write>(
        &self,
        out: &mut Sequel<'_, W>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<(BTreeSet<String>, Vec<Notice>), RequestError> {
        let Held { outline, session: recorded, .. } = self.held;
        let listed = &self.reading.turns;
        let due: Vec<_> = listed.iter().filter(|turn| self.recheck || !outline.is_closed(&turn.id)).cloned().collect();
        let mut notices = self.changes_to_turns(listed);
        let (mut done, mut stated) = (0, false);
        let mut compared = None;
        let mut sum_up = |compared: Option<Compared<_>>| {
            let Some(Compared { turn, matches, texts }) = compared else { return };
            for drift in recorded.compare_events(&turn, matches) {
                let detail = drift.entry.and_then(|entry| texts.get(&entry).cloned());
                notices.extend(self.notice_of(drift, detail));
            }
        };
        let used = self.reading.each_page(
            &due,
            |turn, events| {
                let fetched = |event: &Json<'_>| {
                    let matched = recorded.match_event(&turn.id, *event);
                    let fetched = match matched.entry {
                        Some(entry) => Fetched::Known(entry, event.raw().to_owned()),
                        None => Fetched::New(Draft::new(EntryKind::Event, *event, None)),
                    };
                    (matched, fetched)
                };
                events.iter().map(fetched).collect::<Vec<_>>()
            },
            |turn, first_page, page| {
                if first_page {
                    // While a turn runs, its pages can miss events; all are compared once it has ended.
                    let comparable = turn.has_ended() && outline.turns.contains_key(&turn.id);
                    let next = comparable.then(|| Compared {
                        turn: turn.id.clone(),
                        matches: Vec::new(),
                        texts: HashMap::default(),
                    });
                    sum_up(std::mem::replace(&mut compared, next));
                    (done, stated) = (done + 1, false);
                    progress(done, due.len());
                }
                let has_news = page.iter().any(|(_, fetched)| matches!(fetched, Fetched::New(_)));
                if !stated && (has_news || first_page) {
                    stated = self.state_turn(turn, has_news, out)?;
                }
                for (matched, fetched) in page {
                    let known = match fetched {
                        Fetched::New(draft) => {
                            out.recorded.events += 1;
                            out.push(&draft).map(|()| None)?
                        }
                        Fetched::Known(entry, text) => Some((entry, text)),
                    };
                    if let Some(Compared { matches, texts, .. }) = &mut compared {
                        matches.push(matched);
                        texts.extend(known);
                    }
                }
                Ok(())
            },
        )?;
        sum_up(compared);
        Ok((used, notices))
    }

    /// Writes the turn's entry if it has new events or has moved on, and says whether it did.
    fn state_turn<W: Write>(&self, turn: &ListedTurn, has_news: bool, out: &mut Sequel<'_, W>) -> Result<bool> {
        let object = Doc::parse(&turn.json).map_err(Error::new)?;
        let held = self.held.outline.turns.get(&turn.id);
        let due =
            has_news || held.is_none_or(|held| !held.is_closed() && held.digest != Some(digest_of(object.root())));
        if due {
            out.push(&Draft::new(EntryKind::Turn, object.root(), None))?;
            out.recorded.turns += 1;
        }
        Ok(due)
    }

    fn changes_to_turns(&self, listed: &[ListedTurn]) -> Vec<Notice> {
        if self.held.outline.turns.is_empty() {
            return Vec::new();
        }
        let texts: HashMap<_, _> = listed.iter().map(|turn| (&turn.id, &turn.json)).collect();
        let drifts = self.held.session.compare_turns(listed).into_iter();
        drifts
            .filter(|drift| self.held.outline.is_closed(&drift.turn) || !texts.contains_key(&drift.turn))
            .filter_map(|drift| {
                let detail = texts.get(&drift.turn).map(|text| (*text).clone());
                self.notice_of(drift, detail)
            })
            .collect()
    }

    fn notice_of(&self, drift: Drift, detail: Option<String>) -> Option<Notice> {
        let (what, detail) = match drift.kind {
            DriftKind::Altered(_) => (if (self.upgraded)() { What::Migrated } else { What::Altered }, detail),
            // While a turn runs, its events are not stored strictly in their order.
            DriftKind::Moved if self.held.outline.turns.get(&drift.turn)?.readings > 1 => return None,
            DriftKind::Moved => (What::Moved, None),
            DriftKind::Vanished => (What::Vanished, None),
            DriftKind::LeftOut if self.held.outline.is_closed(&drift.turn) => (What::Inserted, None),
            DriftKind::LeftOut | DriftKind::Added => return None,
        };
        Some(Notice { what, turn: Some(drift.turn), entries: drift.entry.into_iter().collect(), detail, why: None })
    }
}

fn draft_of(item: &Item) -> Draft {
    Draft::new(item.kind, item.value.root(), Some(item.seen))
}
