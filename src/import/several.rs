//! Joining the files of one session, and splitting a log of several sessions.
//!
//! Every event goes to the spool first. Each file is then turned oldest first on its own, its events
//! are gathered by turn, and the turns by session.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::sync::Arc;

use foldhash::HashMap;

use super::direction::Direction;
use super::event::{Event, EventRole};
use super::gaps::LogGap;
use super::lines::{EventConsumer, LineReader};
use super::remarks::{BundleRemarks, Remarks};
use super::sink::NewBundle;
use super::spool::{Spool, SpoolPlace};
use super::turns::Turns;
use super::{ImportError, Imported};
use crate::error::Result;
use crate::trust::SigningKey;

/// The files that have been read so far.
pub struct Logs {
    lines: LineReader,
    staged: Staged,
    given: Option<String>,
}

struct Staged {
    spool: Spool,
    runs: Vec<FileEvents>,
    /// The runs of the file being read.
    by_session: HashMap<Option<Arc<str>>, usize>,
}

/// The events that one file holds under one session's name, or under none.
#[derive(Default)]
struct FileEvents {
    session: Option<Arc<str>>,
    direction: Direction,
    events: Vec<Spooled>,
    /// The time and id of its oldest event.
    start: Option<(String, String)>,
}

struct Spooled {
    place: SpoolPlace,
    role: EventRole,
    /// Where the log says.
    turn: Option<Box<str>>,
    /// Of a `turn.created`: its time, and its parent.
    beginning: Option<Box<(String, Option<String>)>>,
}

/// The events of one turn, from all files.
#[derive(Default)]
struct MergedTurn {
    id: Box<str>,
    session: Option<Arc<str>>,
    created: Option<String>,
    parent: Option<String>,
    places: Vec<SpoolPlace>,
}

impl EventConsumer for Staged {
    fn take(&mut self, event: Event, _: &mut Remarks) -> Result<()> {
        let index = *self.by_session.entry(event.session.clone()).or_insert_with(|| {
            self.runs.push(FileEvents { session: event.session.clone(), ..FileEvents::default() });
            self.runs.len() - 1
        });
        let (run, stamp) = (&mut self.runs[index], &event.stamp);
        run.direction.push(&event);
        let moment = (stamp.time(), stamp.id());
        if !moment.0.is_empty() && run.start.as_ref().is_none_or(|(time, id)| moment < (time, id)) {
            run.start = Some((moment.0.to_owned(), moment.1.to_owned()));
        }
        let (mut turn, mut beginning) = (stamp.turn(), None);
        if event.role == EventRole::TurnCreated {
            let parent = event.doc()?.root().get("previous_turn_id").and_then(|id| id.spelling().map(str::to_owned));
            beginning = Some(Box::new((stamp.time().to_owned(), parent)));
            turn = if turn.is_empty() { stamp.id() } else { turn };
        }
        let turn = (!turn.is_empty()).then(|| turn.into());
        run.events.push(Spooled { place: self.spool.push(&event)?, role: event.role, turn, beginning });
        Ok(())
    }

    fn is_spooling(&self) -> bool {
        true
    }
}

impl Logs {
    /// `session` is for events whose session the logs do not name.
    pub fn new(session: Option<&str>) -> Self {
        let staged = Staged { spool: Spool::new(), runs: Vec::new(), by_session: HashMap::default() };
        Self { lines: LineReader::in_session(session), staged, given: session.map(str::to_owned) }
    }

    /// Reads the exact bytes of the next file.
    pub fn add(&mut self, log: impl Read + Send) -> Result<(), ImportError> {
        self.staged.by_session.clear();
        self.lines.read_file(log, &mut self.staged)
    }

    /// Takes everything for one session.
    pub fn join(self) -> Result<MergedSessions, ImportError> {
        self.gather(false)
    }

    /// Gives each session that the logs name its own bundle. Of the other turns, each root gets one.
    pub fn split(self) -> Result<MergedSessions, ImportError> {
        self.gather(true)
    }

    fn gather(self, split: bool) -> Result<MergedSessions, ImportError> {
        let (remarks, Staged { spool, runs, .. }) = (self.lines.finish(), self.staged);
        if runs.is_empty() {
            return Err(remarks.no_events());
        }
        let newest_first = runs.iter().any(|run| run.direction.is_newest_first());
        let turns = turns_of(runs);
        let sessions = match split {
            true => sessions_of(turns, &remarks, self.given.as_deref()),
            false => vec![MergedSession { name: String::new(), id: remarks.only_session(), turns }],
        };
        let mut sessions = MergedSessions { remarks, spool, sessions, newest_first, listed: HashMap::default() };
        if split {
            sessions.share_listed_turns();
        }
        Ok(sessions)
    }
}

/// The turns of all runs, oldest first. Within a turn, events keep the order of their files.
fn turns_of(mut runs: Vec<FileEvents>) -> Vec<MergedTurn> {
    if runs.iter().all(|run| run.start.is_some()) {
        runs.sort_by(|one, other| one.start.cmp(&other.start));
    }
    let (mut turns, mut by_id) = (Vec::<MergedTurn>::new(), HashMap::<Box<str>, usize>::default());
    // A page may begin in the middle of a turn, and not say which.
    let mut current = HashMap::<Option<Arc<str>>, (usize, bool)>::default();
    for FileEvents { session, direction, mut events, .. } in runs {
        if direction.is_newest_first() {
            events.reverse();
        }
        // An upload puts `sandbox.created` ahead of the `turn.created` that it belongs to.
        let mut early = Vec::new();
        let mut at = current.get(&session).copied();
        let last = events.len() - 1;
        for (position, Spooled { place, role, turn, beginning }) in events.into_iter().enumerate() {
            let between_turns = at.is_none_or(|(_, ended)| ended);
            if turn.is_none() && role == EventRole::Aside && between_turns && position < last {
                early.push(place);
                continue;
            }
            let mut new_turn = |id: Box<str>| {
                turns.push(MergedTurn { id, ..MergedTurn::default() });
                turns.len() - 1
            };
            let index = match (turn, at) {
                (Some(id), _) => *by_id.entry(id.clone()).or_insert_with(|| new_turn(id)),
                (None, Some((index, _))) => index,
                (None, None) => new_turn(Box::default()),
            };
            at = Some((index, matches!(role, EventRole::TurnDone(_))));
            let turn = &mut turns[index];
            turn.places.extend(early.drain(..).chain([place]));
            turn.session = turn.session.take().or_else(|| session.clone());
            if let Some((created, parent)) = beginning.map(|beginning| *beginning) {
                (turn.created, turn.parent) = (Some(created).filter(|time| !time.is_empty()), parent);
            }
        }
        current.extend(at.map(|at| (session, at)));
    }
    if turns.iter().all(|turn| turn.created.is_some()) {
        turns.sort_by(|one, other| one.created.cmp(&other.created));
    }
    turns
}

struct MergedSession {
    name: String,
    id: Option<String>,
    turns: Vec<MergedTurn>,
}

/// A turn belongs to the session that the log names for it or for any turn of its tree.
fn sessions_of(turns: Vec<MergedTurn>, remarks: &Remarks, given: Option<&str>) -> Vec<MergedSession> {
    // A tree goes by its first turn, or by the missing parent of that.
    let mut tree_of = HashMap::<String, String>::default();
    let mut session_of = HashMap::<String, String>::default();
    let named = |turn: &MergedTurn| {
        let listed = || remarks.listed_turns.get(&*turn.id)?.session.clone();
        turn.session.as_deref().map(str::to_owned).or_else(listed)
    };
    for turn in &turns {
        let parent = turn.parent.as_ref();
        let tree = parent.map_or_else(|| turn.id.to_string(), |parent| tree_of.get(parent).unwrap_or(parent).clone());
        if let Some(session) = named(turn) {
            session_of.entry(tree.clone()).or_insert(session);
        }
        tree_of.insert(turn.id.to_string(), tree);
    }
    let mut sessions = BTreeMap::<String, MergedSession>::new();
    for turn in turns {
        let tree = tree_of.get(&*turn.id).map_or("", String::as_str);
        let id = named(&turn).or_else(|| session_of.get(tree).cloned()).or_else(|| given.map(str::to_owned));
        let name =
            id.clone().unwrap_or_else(|| format!("turn-{}", if super::is_session_id(tree) { tree } else { "unknown" }));
        sessions.entry(name.clone()).or_insert(MergedSession { name, id, turns: Vec::new() }).turns.push(turn);
    }
    sessions.into_values().collect()
}

/// The sessions that were found, each ready to be written.
pub struct MergedSessions {
    remarks: Remarks,
    spool: Spool,
    sessions: Vec<MergedSession>,
    newest_first: bool,
    /// After a split, by session: the turns that the log lists for it, each with its line.
    listed: HashMap<String, Vec<(String, u64)>>,
}

impl MergedSessions {
    /// For each session of a split log, a name that is fit for a file: its id, or that of its first turn.
    pub fn names(&self) -> Vec<String> {
        self.sessions.iter().map(|session| session.name.clone()).collect()
    }

    /// A listed turn that no bundle would miss is a gap in them all, or splitting would hide it.
    fn share_listed_turns(&mut self) {
        let turns = self.sessions.iter().flat_map(|session| &session.turns);
        let present: foldhash::HashSet<_> = turns.map(|turn| &*turn.id).collect();
        self.listed.extend(self.sessions.iter().filter_map(|session| Some((session.id.clone()?, Vec::new()))));
        for (id, turn) in self.remarks.listed_turns.iter().filter(|(id, _)| !present.contains(id.as_str())) {
            match turn.session.as_ref().and_then(|session| self.listed.get_mut(session)) {
                Some(listed) => listed.push((id.clone(), turn.line)),
                None => self.remarks.gaps.note(LogGap::ListedTurn, turn.line),
            }
        }
    }

    /// Writes the bundle of the session that has this place in [`MergedSessions::names`].
    pub fn write<W: Write + Send>(&mut self, index: usize, key: &SigningKey, out: W) -> Result<(W, Imported)> {
        let MergedSession { name, id, turns } = &self.sessions[index];
        let share = match name.as_str() {
            "" => self.remarks.of_whole(),
            _ => BundleRemarks {
                listed_turns: self.listed.get(name).into_iter().flatten().map(|(id, line)| (&**id, *line)).collect(),
                specs: self.remarks.specs.of_session(id.as_deref()),
                ..BundleRemarks::default()
            },
        };
        let mut written = Turns::start(NewBundle::new(out), id.clone())?;
        let places = turns.iter().flat_map(|turn| &turn.places).copied();
        self.spool.replay(places, |event| written.push(event))?;
        let (bundle, imported) = written.finish(&self.remarks, share)?;
        Ok((bundle.seal(key)?, Imported { newest_first: self.newest_first, ..imported }))
    }
}
