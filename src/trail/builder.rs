//! Collecting a trail from entries as they stream past.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use string_interner::Symbol;

use super::event_ids::{EventId, EventIds};
use super::keep::{Keep, KeptOfTool};
use super::step::{Kept, Name, Time, ToolId, ToolName, TurnId};
use super::stored::{Held, Stored};
use super::tree::TurnTree;
use super::versions::version_of;
use super::{Gap, GapKind, Names, Record, Setup, ToolList, Trail, Turn, TurnStatus, branches, versions};
use crate::bundle::{Content, Entry, EntryKind, Part};
use crate::error::{Error, Result};
use crate::json::Json;
use crate::limits;

/// How an importer starts the one gap that lies at an end of its log, and so between none of its events.
const LOSS_AT_AN_END: &str = "the last page names a next page";

const NO_INPUT: &str = "[]";

pub struct Builder<'k> {
    pub(super) trail: Trail,
    pub(super) keep: Keep<'k>,
    /// The ids of calls whose results are to be kept.
    pub(super) kept_calls: HashSet<Name>,
    /// The ids of events that are not the model's messages. They only show repeats, so the trail does not keep them.
    pub(super) other_ids: EventIds,
    /// The skeletons of turns' inputs.
    inputs: Names,
    /// The thread that was last named.
    thread: Name,
    pub(super) nameless: Name,
    pub(super) accounts: Vec<TurnAccounts>,
    /// By name, the turn that has it.
    turn_ids: Vec<Option<TurnId>>,
    tool_ids: HashMap<(Option<Name>, Name), (ToolId, KeptOfTool)>,
    current: Option<TurnId>,
    /// The importer saw damage, and does not say between which events.
    damaged: bool,
}

/// A turn as its turn object tells it, and as its own events do.
#[derive(Default)]
pub(super) struct TurnAccounts {
    listed: TurnAccount,
    pub told: TurnAccount,
    pub has_created: bool,
    /// The id of its latest `turn.done`.
    pub done_event: Option<EventId>,
}

/// Each field is `None` where this account is silent.
#[derive(Default)]
pub(super) struct TurnAccount {
    parent: Option<Option<Name>>,
    pub status: Option<TurnStatus>,
    /// Among the builder's `inputs`.
    input: Option<Name>,
}

impl<'k> Builder<'k> {
    pub fn new(keep: Keep<'k>) -> Self {
        // Room for a short session, of which a set may hold very many.
        let (steps, names) = (Vec::with_capacity(64), Names::with_capacity(64));
        let mut trail = Trail { steps, names, store: keep.rest.clone(), ..Trail::default() };
        let nameless = trail.names.get_or_intern("");
        Self {
            nameless,
            thread: nameless,
            trail,
            keep,
            kept_calls: HashSet::default(),
            other_ids: EventIds::default(),
            inputs: Names::default(),
            accounts: Vec::new(),
            turn_ids: Vec::new(),
            tool_ids: HashMap::default(),
            current: None,
            damaged: false,
        }
    }

    pub fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        match entry.kind {
            Some(EntryKind::Event) => self.event(entry),
            Some(EntryKind::Turn) => self.turn(entry),
            Some(EntryKind::Header) => {
                self.trail.session = entry.body.text("session").map(String::from);
                self.trail.server_version = entry.body.text("server_version").and_then(|text| version_of(&text));
            }
            Some(kind) => self.record(entry, kind),
            None => self.gap(GapKind::UnknownEntry(entry.kind_name.into()), entry.seq, None),
        }
        // One entry can hold many calls, so the limit on entries does not bound these.
        if self.trail.steps.len().max(self.trail.turns.len()) > limits::STEPS {
            return Err(Error::new(format_args!(
                "the session is over the limit of {} messages, calls and replies",
                limits::STEPS
            )));
        }
        self.trail.check_store()
    }

    pub fn finish(self) -> Trail {
        let mut trail = self.reconciled();
        trail.tree = TurnTree::new(trail.turns.iter().map(|turn| turn.parent));
        versions::drop_later(&mut trail);
        let (attempts, gaps) = branches::follow(&trail);
        trail.attempts = attempts;
        trail.gaps.extend(gaps);
        trail.gaps.sort_by_key(|gap| gap.entry);
        trail.gaps.dedup();
        trail
    }

    /// Frees all that only the builder needed, before the walk takes more.
    fn reconciled(mut self) -> Trail {
        let accounts = std::mem::take(&mut self.accounts);
        let no_input = self.inputs.get_or_intern(NO_INPUT);
        (0..accounts.len()).for_each(|index| self.reconcile(TurnId::at(index), &accounts, no_input));
        self.trail
    }

    fn record(&mut self, entry: &Entry<'_>, kind: EntryKind) {
        let record = Record::read(entry, kind, &self.keep);
        self.trail.setups.extend(Setup::read(entry, &record.value));
        self.trail.imported |= kind == EntryKind::Source;
        match kind {
            EntryKind::Tools => self.trail.tool_lists.push(ToolList::read(entry)),
            EntryKind::Session | EntryKind::Agent => {}
            _ if !entry.legible => self.gap(GapKind::Illegible, entry.seq, None),
            EntryKind::Source => {
                for missing in entry.body.list("gaps") {
                    let what = missing.as_str().unwrap_or_default();
                    self.damaged |= !what.starts_with(LOSS_AT_AN_END);
                    self.gap(GapKind::Reported(what.into()), entry.seq, None);
                }
            }
            _ => {}
        }
        self.trail.records.push(record);
    }

    fn turn(&mut self, entry: &Entry<'_>) {
        let body = entry.body;
        let name = self.name_at(body, "id").unwrap_or(self.nameless);
        let id = self.enter_turn(name, entry.seq);
        let status = status_in(body).map(|status| TurnStatus::named(&status));
        self.accounts[id.index()].listed = TurnAccount { status, ..self.account(body) };
        let turn = &mut self.trail.turns[id.index()];
        (turn.entry, turn.created) = (entry.seq, Time::at(body, "created_at").or(turn.created));
        if !entry.legible {
            self.gap(GapKind::Illegible, entry.seq, Some(id));
        }
        if body.text("session_id").zip(self.trail.session.as_deref()).is_some_and(|(stated, own)| stated != own) {
            self.gap(GapKind::TurnDisagrees("session"), entry.seq, Some(id));
        }
    }

    fn enter_turn(&mut self, name: Name, entry: u32) -> TurnId {
        self.turn_ids.resize(self.turn_ids.len().max(name.to_usize() + 1), None);
        let id = *self.turn_ids[name.to_usize()].get_or_insert_with(|| {
            let turn = Turn {
                id: name,
                entry,
                parent: None,
                created: None,
                status: TurnStatus::Open,
                partial: false,
                start_unknown: false,
                span: 0..0,
                earlier_spans: Vec::new(),
            };
            self.trail.turns.push(turn);
            self.accounts.push(TurnAccounts::default());
            TurnId::at(self.accounts.len() - 1)
        });
        let start = self.step_count();
        let turn = &mut self.trail.turns[id.index()];
        let earlier = std::mem::replace(&mut turn.span, start..start);
        turn.earlier_spans.extend(Some(earlier).filter(|span| !span.is_empty()));
        self.current = Some(id);
        id
    }

    pub(super) fn current_turn(&mut self, entry: u32) -> TurnId {
        self.current.unwrap_or_else(|| self.enter_turn(self.nameless, entry))
    }

    pub(super) fn step_count(&self) -> u32 {
        self.trail.steps.len().try_into().unwrap_or(u32::MAX)
    }

    /// What a turn object or a `turn.created` says of how the turn began.
    pub(super) fn account(&mut self, body: Json<'_>) -> TurnAccount {
        let input = body.get("input").map(|input| if input.is_null() { NO_INPUT } else { input.raw() });
        TurnAccount {
            parent: body.get("previous_turn_id").map(|id| id.as_str().map(|id| self.trail.names.get_or_intern(id))),
            status: None,
            input: input.map(|input| self.inputs.get_or_intern(input)),
        }
    }

    fn reconcile(&mut self, id: TurnId, accounts: &[TurnAccounts], no_input: Name) {
        let TurnAccounts { listed, told, has_created, .. } = &accounts[id.index()];
        let status = listed.status.or(told.status).unwrap_or(TurnStatus::Open);
        let parent_name = listed.parent.or(told.parent).flatten();
        let parent = parent_name.and_then(|name| *self.turn_ids.get(name.to_usize())?);
        // `turn.created` leaves out an empty input.
        let told_input = has_created.then_some(told.input.unwrap_or(no_input));
        let inputs_differ = differ(listed.input, told_input);
        let parents_differ = differ(listed.parent, told.parent);
        let gaps = [
            (status == TurnStatus::Open, GapKind::TurnOpen),
            (!has_created, GapKind::BoundaryMissing("turn.created")),
            (status != TurnStatus::Open && told.status.is_none(), GapKind::BoundaryMissing("turn.done")),
            (parent_name.is_some() && parent.is_none(), GapKind::ParentMissing),
            (status != TurnStatus::Open && differ(listed.status, told.status), GapKind::TurnDisagrees("status")),
            (inputs_differ, GapKind::TurnDisagrees("input")),
            (parents_differ, GapKind::TurnDisagrees("parent")),
        ];
        let turn = &mut self.trail.turns[id.index()];
        (turn.status, turn.parent) = (status, parent);
        let lost_parent = parent_name.filter(|_| parent.is_none());
        turn.start_unknown = !has_created || inputs_differ || parents_differ || lost_parent.is_some();
        // A log that kept neither end of a turn may have kept only some types of event.
        turn.partial |= self.damaged || (self.trail.imported && !has_created && told.status.is_none());
        let entry = turn.entry;
        if let Some((lost, previous)) = lost_parent.zip(id.index().checked_sub(1)).filter(|_| self.trail.imported) {
            // Ids rise with time. Unless the lost turn began later, its events may have been taken for the previous one's.
            let ended = accounts[previous].done_event.map(|event| self.other_ids.text(event));
            let may_be_merged = ended.is_none_or(|ended| self.trail.name(lost) < ended);
            self.trail.turns[previous].partial |= may_be_merged;
        }
        for (_, kind) in gaps.into_iter().filter(|(found, _)| *found) {
            self.gap(kind, entry, Some(id));
        }
    }

    pub(super) fn gap(&mut self, kind: GapKind, entry: u32, turn: Option<TurnId>) {
        self.trail.gaps.push(Gap { kind, entry, turn });
    }

    pub(super) fn name_at(&mut self, object: Json<'_>, key: &str) -> Option<Name> {
        object.text(key).map(|text| self.trail.names.get_or_intern(text))
    }

    /// Most events are in the thread of the one before, which spares a search.
    pub(super) fn thread_of(&mut self, object: Json<'_>) -> Name {
        let Some(thread) = object.text("thread_id") else { return self.nameless };
        if thread != self.trail.name(self.thread) {
            self.thread = self.trail.names.get_or_intern(thread);
        }
        self.thread
    }

    pub(super) fn tool(&mut self, server: Option<&str>, name: &str) -> (ToolId, KeptOfTool) {
        let names = &mut self.trail.names;
        *self
            .tool_ids
            .entry((server.map(|server| names.get_or_intern(server)), names.get_or_intern(name)))
            .or_insert_with(|| {
                let tool = ToolName { server: server.map(Box::from), name: name.into() };
                let kept = self.keep.of(&tool);
                self.trail.tools.push(tool);
                (ToolId::at(self.trail.tools.len() - 1), kept)
            })
    }

    pub(super) fn keep_if<'e>(&mut self, wanted: bool, part: impl FnOnce() -> Content<Part<'e>>) -> Kept {
        match (wanted || self.keep.rest.is_some()).then(part) {
            Some(Content::Present(part)) => {
                let text = part.text().unwrap_or_else(|| part.json());
                self.trail.contents.push(match self.keep.rest.as_ref().filter(|_| !wanted) {
                    Some(store) => Held::Rest(Stored::put(&text, store)),
                    None => Held::Wanted(text.into()),
                });
                Kept::at(self.trail.contents.len() - 1)
            }
            Some(Content::Absent) => Kept::ABSENT,
            Some(Content::Withheld) | None => Kept::WITHHELD,
        }
    }
}

/// The status in a turn, or in an event about one.
pub(super) fn status_in(body: Json<'_>) -> Option<Cow<'_, str>> {
    body.get("state")?.text("status")
}

fn differ<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}
