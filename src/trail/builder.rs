//! Collecting a trail from entries as they stream past.

use foldhash::{HashMap, HashSet};

use super::event_ids::EventId;
use super::keep::{Keep, KeptOfTool};
use super::step::{Kept, Name, Time, ToolId, ToolName, TurnId};
use super::stored::{Held, Stored};
use super::tree::TurnTree;
use super::versions::version_of;
use super::{Gap, GapKind, Record, Setup, ToolList, Trail, Turn, TurnStatus, branches, versions};
use crate::bundle::{Content, Entry, EntryKind, Part};
use crate::error::{Error, Result};
use crate::json::{Digest, Json};
use crate::limits;

/// How an importer starts the one gap that lies at an end of its log, and so between none of its events.
const LOSS_AT_AN_END: &str = "the last page names a next page";

pub struct Builder<'k> {
    pub(super) trail: Trail,
    pub(super) keep: Keep<'k>,
    /// The ids of calls whose results are to be kept.
    pub(super) kept_calls: HashSet<Name>,
    /// By number, whether an event has had that id. A request may name one that none has.
    pub(super) is_event_id: Vec<bool>,
    pub(super) nameless: Name,
    pub(super) accounts: Vec<TurnAccounts>,
    turn_ids: HashMap<Name, TurnId>,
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
    /// The digest of the input's skeleton.
    input: Option<Digest>,
}

impl<'k> Builder<'k> {
    pub fn new(keep: Keep<'k>) -> Self {
        let mut trail = Trail { store: keep.rest.clone(), ..Trail::default() };
        Self {
            nameless: trail.names.get_or_intern(""),
            trail,
            keep,
            kept_calls: HashSet::default(),
            is_event_id: Vec::new(),
            accounts: Vec::new(),
            turn_ids: HashMap::default(),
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
        if self.trail.steps.len() > limits::STEPS {
            return Err(Error::new(format_args!(
                "the session is over the limit of {} messages, calls and replies",
                limits::STEPS
            )));
        }
        self.trail.check_store()
    }

    pub fn finish(mut self) -> Trail {
        let accounts = std::mem::take(&mut self.accounts);
        (0..accounts.len()).for_each(|index| self.reconcile(TurnId::at(index), &accounts));
        let mut trail = self.trail;
        trail.tree = TurnTree::new(trail.turns.iter().map(|turn| turn.parent));
        versions::drop_later(&mut trail);
        let (attempts, gaps) = branches::follow(&trail);
        trail.attempts = attempts;
        trail.gaps.extend(gaps);
        trail.gaps.sort_by_key(|gap| gap.entry);
        trail.gaps.dedup();
        trail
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
        let status = body.pointer("/state/status").and_then(Json::as_str).map(|status| TurnStatus::named(&status));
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
        let id = *self.turn_ids.entry(name).or_insert_with(|| {
            let turn = Turn {
                id: name,
                entry,
                parent: None,
                created: None,
                status: TurnStatus::Open,
                partial: false,
                start_unknown: false,
                spans: Vec::with_capacity(1),
            };
            self.trail.turns.push(turn);
            self.accounts.push(TurnAccounts::default());
            TurnId::at(self.accounts.len() - 1)
        });
        let start = self.step_count();
        self.trail.turns[id.index()].spans.push(start..start);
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
        TurnAccount {
            parent: body.get("previous_turn_id").map(|_| self.name_at(body, "previous_turn_id")),
            status: None,
            input: body.get("input").map(|input| Digest::of(if input.is_null() { "[]" } else { input.raw() })),
        }
    }

    fn reconcile(&mut self, id: TurnId, accounts: &[TurnAccounts]) {
        let TurnAccounts { listed, told, has_created, .. } = &accounts[id.index()];
        let status = listed.status.or(told.status).unwrap_or(TurnStatus::Open);
        let parent_name = listed.parent.or(told.parent).flatten();
        let parent = parent_name.and_then(|name| self.turn_ids.get(&name).copied());
        // `turn.created` leaves out an empty input.
        let told_input = has_created.then(|| told.input.unwrap_or_else(|| Digest::of("[]")));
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
            let ended = accounts[previous].done_event.map(|event| self.trail.event_id(event));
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

    pub(super) fn event_id_at(&mut self, object: Json<'_>, key: &str) -> Option<EventId> {
        object.text(key).map(|text| self.trail.event_ids.intern(&text))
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

fn differ<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}
