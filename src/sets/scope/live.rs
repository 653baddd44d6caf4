//! The sessions that a server has and a folder lacks.

use foldhash::HashSet;

use crate::error::Result;
use crate::finding::{Check, Finding, Judgement};
use crate::phrases::{counted, listed};
use crate::trueforge::{ListedSession, Server};
use crate::verify::scope::codes::SESSION_UNRECORDED;
use crate::verify::scope::{Scope, SessionFilter, SignedScope};

/// Only the `believed` statements may narrow what is asked for. A folder with no statement at all
/// claims to be no more than a selection, so what it lacks is only noted.
pub fn compare(
    server: &Server,
    statements: &[SignedScope],
    believed: &[Scope],
    present: &HashSet<&str>,
) -> Result<Judgement> {
    let mut judgement = Judgement::default();
    let reaches: Vec<_> = believed.iter().map(Scope::reach).collect();
    let lacking = lacking(server, &reaches, present);
    if statements.is_empty() {
        for lacking in lacking.into_iter().filter(|lacking| !lacking.is_empty()) {
            judgement.note(format_args!(
                "The server has {} more: {}.",
                counted(lacking.len(), "session"),
                listed(lacking)
            ));
        }
        return Ok(judgement);
    }
    let found = lacking?.into_iter().map(|session| {
        Finding::new(&SESSION_UNRECORDED, format_args!("the server has session {session:.100}, which the record lacks"))
            .because_withheld(false)
    });
    judgement.ran(Check::Live, found);
    Ok(judgement)
}

/// Leaves out those that were never used. One whose turns cannot be read may have been.
fn lacking(server: &Server, reaches: &[SessionFilter], present: &HashSet<&str>) -> Result<Vec<String>> {
    let is_in_reach =
        |session: &ListedSession| reaches.is_empty() || reaches.iter().any(|reach| reach.accepts(session));
    let listed = server.sessions()?.sessions.into_iter();
    let absent = listed.filter(|(id, session)| !present.contains(&**id) && is_in_reach(session)).map(|(id, _)| id);
    Ok(absent.filter(|id| server.has_turns(id).unwrap_or(true)).collect())
}
