//! Looking through TrueForge's running sessions for a write's allow. A request names no session, so the one that
//! stored its MCP session id is asked alone, and otherwise each in turn, the latest first.

use std::cell::Cell;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::allows::{self, CallBeingSent};
use crate::bundle::{Draft, EntryKind};
use crate::error::{Error, Result};
use crate::json::Doc;
use crate::policy::Policy;
use crate::trail::{Builder, Keep, SentCall, Trail};
use crate::trueforge::{ListedTurn, RequestError, Server, SessionReading, SettingItem};
use crate::witness::{locked, remember};

/// How many of the latest sessions are looked through.
const SESSIONS: usize = 500;

/// Before a second look. TrueForge 0.1.4 stores an allow before it sends the call, but nothing promises that.
const PAUSE: Duration = Duration::from_millis(200);

/// A session counts as idle once it has been seen so twice, this far apart: its time moves a moment before its turn shows.
const SETTLED: Duration = Duration::from_secs(1);

/// Forgetting what its tables hold only costs time.
pub struct AllowSearch {
    server: Server,
    /// The TrueForge session that stored each MCP session id.
    owners: Mutex<HashMap<String, String>>,
    /// Sessions with no running turn. A new turn moves `updated_at`.
    idle: Mutex<HashMap<String, IdleSession>>,
}

struct IdleSession {
    updated_at: String,
    first_seen: Instant,
    is_settled: bool,
}

/// One write's search.
struct Query<'q> {
    sent: &'q SentCall,
    mcp_session: Option<&'q str>,
    policy: &'q Policy,
    is_unspent: &'q dyn Fn(&CallBeingSent) -> bool,
}

/// What one running session has to say.
struct InSession {
    candidates: Vec<CallBeingSent>,
    is_owner: bool,
}

impl AllowSearch {
    pub fn new(server: Server) -> Self {
        Self { server, owners: Mutex::default(), idle: Mutex::default() }
    }

    pub fn run(
        &self,
        sent: &SentCall,
        mcp_session: Option<&str>,
        policy: &Policy,
        is_unspent: &dyn Fn(&CallBeingSent) -> bool,
    ) -> Result<Vec<CallBeingSent>> {
        let query = Query { sent, mcp_session, policy, is_unspent };
        let found = self.look(&query)?;
        if found.iter().any(is_unspent) {
            return Ok(found);
        }
        std::thread::sleep(PAUSE);
        self.look(&query)
    }

    fn look(&self, query: &Query<'_>) -> Result<Vec<CallBeingSent>> {
        if let Some(owner) = query.mcp_session.and_then(|id| locked(&self.owners).get(id).cloned()) {
            return Ok(self
                .ask(&owner, query)
                .map_err(|failure| failure.error)?
                .map_or(Vec::new(), |found| found.candidates));
        }
        let (mut asked, mut candidates, mut trouble) = (HashSet::default(), Vec::new(), None);
        // The first page nearly always has it. It is read to its end, since the owner may come after another's allow.
        for most in [1, SESSIONS] {
            let listed = Cell::new(0);
            let listing = self.server.recent_sessions(|_, _| listed.replace(listed.get() + 1) + 1 >= most);
            let listing = listing.map_err(|failure| failure.error)?;
            let mut sessions: Vec<_> =
                listing.sessions.into_iter().filter(|(id, _)| asked.insert(id.clone())).collect();
            sessions.sort_by(|(_, one), (_, other)| other.updated_at.cmp(&one.updated_at));
            for (id, session) in sessions.iter().filter(|(id, session)| !self.is_idle(id, &session.updated_at)) {
                match self.ask(id, query) {
                    Ok(Some(InSession { candidates, is_owner: true })) => return Ok(candidates),
                    Ok(Some(found)) => candidates.extend(found.candidates),
                    Ok(None) => self.note_idle(id, &session.updated_at),
                    // One session that cannot be read must not stop the writes of all others.
                    Err(failure) if failure.status.is_some() => trouble = Some(failure.error),
                    Err(failure) => return Err(failure.error),
                }
            }
            if candidates.iter().any(query.is_unspent) {
                return Ok(candidates);
            }
            if listing.whole {
                break;
            }
        }
        trouble.map_or(Ok(candidates), Err)
    }

    /// `None` if the session has no running turn, or is gone.
    fn ask(&self, session: &str, query: &Query<'_>) -> Result<Option<InSession>, RequestError> {
        let trail = match self.trail(session, query) {
            Ok(Some(trail)) => trail,
            Err(failure) if !failure.is_gone() => return Err(failure),
            Ok(None) | Err(_) => return Ok(None),
        };
        let owned = query.mcp_session.filter(|id| allows::owns(&trail, id));
        if let Some(id) = owned {
            remember(&mut locked(&self.owners), id, session.to_owned());
        }
        let candidates = allows::candidates(&trail, session, query.sent, query.policy, Timestamp::now());
        Ok(Some(InSession { candidates, is_owner: owned.is_some() }))
    }

    fn trail(&self, session: &str, query: &Query<'_>) -> Result<Option<Trail>, RequestError> {
        let reading = SessionReading { server: &self.server, session, turns: self.server.turns(session)? };
        if reading.turns.iter().all(ListedTurn::has_ended) {
            return Ok(None);
        }
        let keep = Keep { arguments: Some(Box::new(|tool| *tool == query.sent.tool)), ..Keep::default() };
        let (mut builder, mut entries) = (Builder::new(keep), 0);
        let mut push = |draft: &Draft| {
            entries += 1;
            draft.as_entry(entries, |entry| builder.push(entry))?
        };
        if !query.policy.named_agents().is_empty() {
            push(&Draft::new(EntryKind::Session, SettingItem::session(&self.server, session)?.value.root(), None))?;
        }
        reading.each_page(
            &reading.turns,
            |_, events| events.iter().map(|event| Draft::new(EntryKind::Event, *event, None)).collect::<Vec<_>>(),
            |turn, is_first_page, events| {
                if is_first_page {
                    push(&Draft::new(
                        EntryKind::Turn,
                        Doc::parse(reading.object(turn)?).map_err(Error::new)?.root(),
                        None,
                    ))?;
                }
                events.iter().try_for_each(&mut push)
            },
        )?;
        Ok(Some(builder.finish()))
    }

    fn is_idle(&self, session: &str, updated_at: &str) -> bool {
        locked(&self.idle).get(session).is_some_and(|idle| idle.is_settled && idle.updated_at == updated_at)
    }

    fn note_idle(&self, session: &str, updated_at: &str) {
        let mut known = locked(&self.idle);
        match known.get_mut(session).filter(|idle| idle.updated_at == updated_at && !updated_at.is_empty()) {
            Some(idle) => idle.is_settled = idle.first_seen.elapsed() >= SETTLED,
            None => {
                let idle =
                    IdleSession { updated_at: updated_at.to_owned(), first_seen: Instant::now(), is_settled: false };
                remember(&mut known, session, idle);
            }
        }
    }
}
