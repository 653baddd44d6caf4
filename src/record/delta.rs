//! Writing down what the server has and a bundle lacks. A first recording is the case of an empty bundle.

use std::collections::BTreeSet;
use std::io::Write;

use foldhash::HashMap;

use super::held::HeldBundle;
use super::lazy_writer::LazyWriter;
use super::outline::MutableObject;
use super::sightings::AgentSightings;
use super::versions::Versions;
use crate::bundle::{Draft, EntryKind};
use crate::error::{Error, Result};
use crate::json::{Doc, Json};
use crate::trail::{Notice, NoticeKind};
use crate::trueforge::{ListedTurn, RequestError, SessionReading, Setting};
use crate::verify::{Drift, DriftKind};

/// One comparison of the server with a bundle.
pub struct SessionDelta<'a> {
    pub reading: &'a SessionReading<'a>,
    pub held: &'a HeldBundle,
    /// The folder's sightings of saved agents, if the bundle is in a recorder's folder.
    pub sightings: Option<&'a AgentSightings>,
    /// Fetch the events of finished turns too, to see whether any has changed.
    pub recheck: bool,
    /// Whether the server's version is another than the bundle's.
    pub upgraded: &'a dyn Fn() -> bool,
}

/// One of the server's events.
enum FetchedEvent {
    New(Draft),
    Same,
    /// With its entry, and the server's text to quote.
    Altered(u32, String),
}

/// The server's events in one recorded turn.
struct Compared<M> {
    turn: ListedTurn,
    matches: Vec<M>,
    /// The text of those that changed, by the entry of the recorded event with the same id.
    texts: HashMap<u32, String>,
}

impl SessionDelta<'_> {
    /// `progress` gets the turns done and their total.
    pub fn write<W: Write>(
        &self,
        out: &mut LazyWriter<'_, W>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<(), RequestError> {
        let (SessionReading { server, session, turns }, outline) = (self.reading, &self.held.outline);
        let mut setting = Setting::read(server, session)?;
        setting.add_tools(server, outline.tool_lists().map(|(connector, _)| connector.clone()).collect())?;
        if outline.gone {
            out.notice(&Notice::of(NoticeKind::SessionBack))?;
        }
        let growing: Vec<_> = turns.iter().filter(|turn| self.can_have_grown(turn)).cloned().collect();
        let mut versions = Versions::new(self.held, &growing, self.sightings);
        versions.write_before_turns(std::mem::take(&mut setting.items), out)?;
        let (used, mut notices) = self.write_turns(if self.recheck { turns } else { &growing }, out, progress)?;
        // A connector that has since left the spec still had its tools called.
        setting.add_tools(server, used)?;
        versions.write_after_turns(setting.items, !turns.iter().any(ListedTurn::is_running), out)?;

        let had_agent = outline.versions.keys().any(|subject| matches!(subject, MutableObject::Agent(_)));
        let agent_matters = self.sightings.is_none() || !growing.is_empty();
        notices.extend((setting.agent_gone && had_agent && agent_matters).then(|| Notice::of(NoticeKind::AgentGone)));
        notices.iter().filter(|notice| !outline.has_noticed(notice)).try_for_each(|notice| out.notice(notice))?;
        let recorded = &mut out.output.recorded;
        (recorded.unavailable, recorded.is_first) = (setting.unavailable, self.held.tip.is_none());
        Ok(())
    }

    fn can_have_grown(&self, turn: &ListedTurn) -> bool {
        self.held.session.turn(&turn.id).is_none_or(|held| !held.is_closed() || held.has_moved_on(turn))
    }

    /// Gives the connectors that the events show in use, and what has become of finished turns.
    fn write_turns<W: Write>(
        &self,
        due: &[ListedTurn],
        out: &mut LazyWriter<'_, W>,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<(BTreeSet<String>, Vec<Notice>), RequestError> {
        let recorded = &self.held.session;
        let mut drifts: Vec<_> = self.changes_to_turns().map(|drift| (drift, None)).collect();
        let (mut done, mut stated) = (0, false);
        let mut compared = None;
        let mut sum_up = |compared: Option<Compared<_>>| {
            let Some(Compared { turn, matches, mut texts }) = compared else { return };
            for drift in recorded.compare_events(&turn, matches) {
                let is_quoted = matches!(drift.kind, DriftKind::Altered(_));
                let text = drift.entry.filter(|_| is_quoted).and_then(|entry| texts.remove(&entry));
                drifts.push((drift, text));
            }
        };
        let used = self.reading.each_page(
            due,
            |turn, events| {
                let fetched = |event: &Json<'_>| {
                    let matched = recorded.match_event(&turn.id, *event);
                    let fetched = match matched.entry.filter(|_| !matched.is_new()) {
                        None => FetchedEvent::New(Draft::new(EntryKind::Event, *event, None)),
                        Some(entry) if matched.is_altered() => FetchedEvent::Altered(entry, event.raw().to_owned()),
                        Some(_) => FetchedEvent::Same,
                    };
                    (matched, fetched)
                };
                events.iter().map(fetched).collect::<Vec<_>>()
            },
            |turn, first_page, page| {
                if first_page {
                    // While a turn runs, its pages can miss events; all are compared once it has ended.
                    let comparable = recorded.turn(&turn.id).is_some_and(|held| held.is_closed() || turn.has_ended());
                    let next = || Compared { turn: turn.clone(), matches: Vec::new(), texts: HashMap::default() };
                    sum_up(std::mem::replace(&mut compared, comparable.then(next)));
                    (done, stated) = (done + 1, false);
                    progress(done, due.len());
                }
                let has_news = page.iter().any(|(_, fetched)| matches!(fetched, FetchedEvent::New(_)));
                if !stated && (has_news || first_page) {
                    stated = self.state_turn(turn, has_news, out)?;
                }
                for (matched, fetched) in page {
                    if let FetchedEvent::New(draft) = &fetched {
                        out.output.recorded.events += 1;
                        out.push(draft)?;
                    }
                    let Some(Compared { matches, texts, .. }) = &mut compared else { continue };
                    matches.push(matched);
                    if let FetchedEvent::Altered(entry, text) = fetched {
                        texts.insert(entry, text);
                    }
                }
                Ok(())
            },
        )?;
        sum_up(compared);
        let notices = drifts.into_iter().filter_map(|(drift, text)| self.notice_of(drift, text).transpose());
        Ok((used, notices.collect::<Result<_>>()?))
    }

    /// Writes the turn's entry if it has new events or has moved on, and says whether it did.
    fn state_turn<W: Write>(&self, turn: &ListedTurn, has_news: bool, out: &mut LazyWriter<'_, W>) -> Result<bool> {
        let held = self.held.session.turn(&turn.id);
        let due = has_news || held.is_none_or(|held| !held.is_closed() && held.has_moved_on(turn));
        if due {
            let object = Doc::parse(self.reading.object(turn)?).map_err(Error::new)?;
            out.push(&Draft::new(EntryKind::Turn, object.root(), None))?;
            out.output.recorded.turns += 1;
        }
        Ok(due)
    }

    /// An open turn is free to change, but not to vanish.
    fn changes_to_turns(&self) -> impl Iterator<Item = Drift> {
        let recorded = &self.held.session;
        let drifts = if recorded.turns().is_empty() { Vec::new() } else { recorded.compare_turns(&self.reading.turns) };
        drifts.into_iter().filter(|drift| recorded.is_closed(&drift.turn) || drift.kind == DriftKind::Vanished)
    }

    /// `text` is the server's copy of the event, if it is an event that changed.
    fn notice_of(&self, drift: Drift, text: Option<String>) -> Result<Option<Notice>> {
        let Some(held) = self.held.session.turn(&drift.turn) else { return Ok(None) };
        let what = match drift.kind {
            DriftKind::Altered(_) if (self.upgraded)() => NoticeKind::Migrated,
            DriftKind::Altered(_) => NoticeKind::Altered,
            // While a turn runs, its events are not stored strictly in their order.
            DriftKind::Moved if held.readings > 1 => return Ok(None),
            DriftKind::Moved => NoticeKind::Moved,
            DriftKind::Vanished => NoticeKind::Vanished,
            DriftKind::LeftOut if held.is_closed() => NoticeKind::Inserted,
            DriftKind::LeftOut | DriftKind::Added => return Ok(None),
        };
        let is_the_turn = matches!(drift.kind, DriftKind::Altered(_)) && text.is_none();
        let listed = is_the_turn.then(|| self.reading.turns.iter().find(|turn| turn.id == drift.turn)).flatten();
        let detail = text.or(listed.map(|turn| self.reading.object(turn)).transpose()?.map(String::from));
        let entries = drift.entry.into_iter().collect();
        Ok(Some(Notice { turn: Some(drift.turn), entries, detail, ..Notice::of(what) }))
    }
}
