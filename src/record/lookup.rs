//! Finding sessions on a server: by what a person typed or pasted, and by what they wait for.

use rayon::prelude::*;
use reqwest::Url;

use super::decide::{self, Waiting};
use crate::error::{Error, Result};
use crate::json::{Doc, Json};
use crate::trueforge::{ListedSession, ListedTurn, RequestError, Server};

/// The length of TrueForge's ids, which are ULIDs.
const ID_LENGTH: usize = 26;

/// Every id starts with its time, so fewer characters than this tell nothing apart.
const SHORTEST_PREFIX: usize = 4;

/// The id that `typed` stands for: itself, the only one that it is a prefix of, or the one in a pasted address.
/// That address's host is never contacted. Text that matches nothing is left for the server to refuse.
pub fn resolve(server: &Server, typed: &str) -> Result<String> {
    let typed = typed.trim().trim_matches(['"', '\'', '<', '>']);
    if typed.contains("://") {
        let found = Url::parse(typed).ok().and_then(|address| id_in(&address));
        return found
            .ok_or_else(|| Error::new("the address names no session").hint("`proofmark sessions` lists the ids"));
    }
    let lower = typed.to_ascii_lowercase();
    if is_id(typed) {
        return Ok(lower);
    }
    if !(SHORTEST_PREFIX..ID_LENGTH).contains(&typed.len()) || !lower.chars().all(is_base32) {
        return Ok(typed.to_owned());
    }
    let ids = server.sessions()?.sessions;
    match ids.keys().filter(|id| id.starts_with(&lower)).map(String::as_str).collect::<Vec<_>>().as_slice() {
        [] => Ok(typed.to_owned()),
        [first, ..] if *first == lower => Ok(lower),
        [only] => Ok((*only).to_owned()),
        several => Err(Error::new(format_args!("{} sessions have an id that starts with {typed}", several.len()))
            .hint(format_args!(
                "give more of it, as in {}; `proofmark sessions` lists them all",
                several[..2].join(" or ")
            ))),
    }
}

fn is_base32(char: char) -> bool {
    char.is_ascii_alphanumeric() && !"ilou".contains(char.to_ascii_lowercase())
}

fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH && text.chars().all(is_base32)
}

/// An address may also hold the id of an agent or a turn, so the one that is labelled as a session's is taken first.
fn id_in(address: &Url) -> Option<String> {
    let rest = [address.path(), address.query().unwrap_or_default(), address.fragment().unwrap_or_default()].join("/");
    let words: Vec<_> = rest.split(['/', '?', '&', '=']).filter(|word| !word.is_empty()).collect();
    let is_label = |word: &str| {
        matches!(&*word.to_ascii_lowercase().replace(['_', '-'], ""), "session" | "sessions" | "sessionid")
    };
    let labelled = || words.windows(2).filter(|pair| is_label(pair[0])).map(|pair| pair[1]);
    let found = labelled().find(|word| is_id(word)).or_else(|| words.iter().copied().rfind(|word| is_id(word)));
    found.map(str::to_ascii_lowercase).or_else(|| labelled().next_back().map(String::from))
}

/// A session in a list for people.
pub struct SessionOverview {
    pub id: String,
    pub session: ListedSession,
}

/// Every session that the caller may see, the most recently active first.
pub fn list(server: &Server, agent: Option<&str>) -> Result<Vec<SessionOverview>> {
    let all = server.sessions()?.sessions;
    let is_wanted = |session: &ListedSession| agent.is_none() || session.agent.as_deref() == agent;
    if let Some(agent) = agent.filter(|_| !all.is_empty() && !all.values().any(is_wanted)) {
        let names: std::collections::BTreeSet<_> =
            all.values().filter_map(|session| session.agent.as_deref()).collect();
        let hint = if names.is_empty() {
            "no session here has a saved agent".to_owned()
        } else {
            format!("there are sessions of {}", Vec::from_iter(names).join(", "))
        };
        return Err(Error::new(format_args!("no session is of the agent {agent}")).hint(hint));
    }
    let mut listed: Vec<_> = all
        .into_iter()
        .filter(|(_, session)| is_wanted(session))
        .map(|(id, session)| SessionOverview { id, session })
        .collect();
    listed.sort_by(|one, other| (&other.session.updated_at, &other.id).cmp(&(&one.session.updated_at, &one.id)));
    Ok(listed)
}

/// For each session, what its newest turn waits for. Only those whose turn says that it waits are read in full.
pub fn waiting(server: &Server, sessions: &[SessionOverview]) -> Result<Vec<Result<Waiting>>> {
    /// Requests in flight at once.
    const CONNECTIONS: usize = 8;
    let look = |listed: &SessionOverview| match server.turns(&listed.id) {
        Ok(turns) if turns.last().is_some_and(waits) => {
            Ok(Waiting::in_newest_turn(&decide::fetch(server, &listed.id)?))
        }
        Err(failure) if !RequestError::is_gone(&failure) => Err(failure.error),
        _ => Ok(Waiting::default()),
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(CONNECTIONS).build().map_err(Error::new)?;
    Ok(pool.install(|| sessions.par_iter().map(look).collect()))
}

fn waits(turn: &ListedTurn) -> bool {
    let has_actions = |turn: Doc<'_>| {
        turn.root().pointer("/state/required_actions").into_iter().flat_map(Json::items).next().is_some()
    };
    turn.is_paused() || Doc::parse(&*turn.abridged).is_ok_and(has_actions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_session_is_found_in_an_address() {
        let (session, other) = ("01mbapjhht9j67t32xq857n32v", "01mbakcpnjhtfrxzcv42maacd5");
        for address in [
            format!("http://host/sessions/{session}"),
            format!("http://host/api/v1/sessions/{session}/turns/{other}?limit=5"),
            format!("https://host/agents/{other}?view=sessions&sessionId={session}"),
            format!("https://host/#/chat/{}/", session.to_uppercase()),
        ] {
            assert_eq!(id_in(&address.parse().unwrap()).as_deref(), Some(session), "{address}");
        }
        assert_eq!(id_in(&"http://host/agents".parse().unwrap()), None);
    }
}
