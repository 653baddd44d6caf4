//! The session as the server holds it: its agent, its turns and their events.
//!
//! A recorder forgives a fault, or a list that overlaps or moves, and reads again. Here each is an
//! outcome that pipelines match on, so the lists are paged by this format's own rules. Events are compared by
//! position, since that is all the order that the format gives them, and the agent's faults come in its order.

use std::collections::HashSet;

use url::Url;

use super::ReceiptError;
use super::chain::{RELEASE, VAULT};
use super::codes::{AGENT_MISMATCH, LIVE_MISMATCH, PARTIAL};
use super::events::ReceiptEvents;
use super::parts::{LIST_ITEMS, Provenance, is_safe_id};
use crate::error::Error;
use crate::finding::Finding;
use crate::json::{self, Difference, Digest, Doc, Json, Kind};
use crate::receipts::shape::{Checked, fault, require, says, sole};
use crate::trueforge::Server;
use crate::verify::{ReceiptTerms, is_by_upgrade};

pub const PROVIDER: &str = "zai";
pub const MODEL: &str = "glm-5.2";
const PROMPT_SHA256: &str = "a28cd34cbb89405d692c0b99d1d932aa80c978f307cdc25d3de0dba9cb120c10";
const PAGES: usize = 50;

/// What the publisher writes over the host's part of a `sandbox_id`.
const REDACTED: &str = "<redacted-host-path>";

pub struct FetchedSession {
    /// The reply whose `data` is the session object.
    pub session: Doc<'static>,
    pub events: Vec<Doc<'static>>,
}

pub fn fetch(server: &Server, claimed: &Provenance, terms: &ReceiptTerms) -> Result<FetchedSession, ReceiptError> {
    let id = claimed.session.as_str();
    let session = server.get_once(&server.api(&["sessions", id])?).map_err(Error::from)?;
    require_agent(session.root(), id, terms)?;
    let turns = turn_ids(server, id)?;
    let same_turns = turns.iter().collect::<HashSet<_>>() == claimed.turns.iter().collect();
    require(same_turns, &LIVE_MISMATCH, "the bundle does not list the turns that the server has")?;

    let (mut events, mut ids) = (Vec::new(), HashSet::new());
    for turn in &turns {
        let start = events.len();
        let url = server.api(&["sessions", id, "turns", turn, "events"])?;
        each_row(server, &url, &[("limit", "100"), ("order", "asc")], |row| {
            let id = row.text("id").ok_or_else(|| Error::new("the server lists an event with no id"))?;
            require(ids.insert(id.into_owned()), &PARTIAL, "the server lists an event twice")?;
            require(events.len() < LIST_ITEMS, &PARTIAL, format_args!("the session has over {LIST_ITEMS} events"))?;
            events.push(Doc::parse(row.raw().to_owned()).map_err(Error::new)?);
            Ok(())
        })?;
        for boundary in ["turn.created", "turn.done"] {
            let present = events[start..].iter().any(|event| says(event.root(), "/type", boundary));
            require(present, &PARTIAL, format_args!("turn {turn} has no {boundary} event on the server"))?;
        }
    }
    require(turn_ids(server, id)? == turns, &PARTIAL, "the session changed while it was being read")?;
    Ok(FetchedSession { session, events })
}

fn require_agent(reply: Json<'_>, id: &str, terms: &ReceiptTerms) -> Checked {
    let check = |holds, otherwise: &str| require(holds, &AGENT_MISMATCH, otherwise);
    check(says(reply, "/data/id", id), "the server answered with another session")?;
    let spec = reply.pointer("/data/agent/spec").filter(|_| says(reply, "/data/agent/type", "inline"));
    let spec = spec.ok_or_else(|| fault(&AGENT_MISMATCH, "the session's agent is not inline, so it can be edited"))?;

    let published = format!("{PROVIDER}/{MODEL}");
    let model = terms.model.as_deref().unwrap_or(&published);
    check(says(spec, "/model/name", model), &format!("the agent's model is not {model}"))?;
    let prompt = Digest::of(spec.text("instructions").unwrap_or_default().as_bytes());
    let expected = terms.prompt.map_or_else(|| PROMPT_SHA256.to_owned(), |digest| digest.to_string());
    check(prompt.is_spelt(&expected), &format!("the agent's instructions have the digest {prompt}, not {expected}"))?;
    let has_no = |key| spec.get(key).is_none_or(|list| list.kind() == Kind::Array && list.items().next().is_none());
    check(has_no("messages"), "the agent is seeded with messages")?;
    // A skill adds instructions that the prompt's digest does not cover.
    check(has_no("skills") || spec.get("skills").is_some_and(Json::is_null), "the agent has skills")?;
    let temperature = spec.pointer("/model/params/temperature").and_then(Json::as_f64);
    let as_published = model != published || temperature.is_none_or(|temperature| temperature == 0.0);
    check(as_published, "the model's temperature is not 0")?;
    let gated = sole(spec.list("mcp_servers")).is_some_and(|connector| {
        says(connector, "/name", VAULT) && connector.list("require_approval_for_tools").any(|tool| tool.is(RELEASE))
    });
    check(gated, "the agent's connectors are not the vault alone, with release_result gated")?;
    let switch = |pointer| spec.pointer(pointer).and_then(Json::as_bool);
    check(switch("/config/dynamic_sub_agents/enabled") == Some(false), "the agent's subagents are not off")?;
    check(switch("/config/sandbox/enabled") == Some(true), "the agent's sandbox is not on")
}

/// The turns, each finished and following the one before.
fn turn_ids(server: &Server, session: &str) -> Result<Vec<String>, ReceiptError> {
    let mut ids = Vec::<String>::new();
    let mut seen = HashSet::new();
    each_row(server, &server.api(&["sessions", session, "turns"])?, &[("limit", "25")], |row| {
        let id = row.text("id").unwrap_or_default().into_owned();
        let follows = row
            .get("previous_turn_id")
            .is_some_and(|parent| ids.last().map_or(parent.is_null(), |last| parent.is(last)));
        require(is_safe_id(&id) && seen.insert(id.clone()), &PARTIAL, "the server lists a turn twice, or with no id")?;
        require(says(row, "/state/status", "done"), &PARTIAL, format_args!("turn {id} is not done"))?;
        require(follows, &PARTIAL, format_args!("turn {id} does not follow the one before it"))?;
        ids.push(id);
        Ok(())
    })?;
    Ok(ids)
}

fn each_row(
    server: &Server,
    url: &Url,
    query: &[(&str, &str)],
    mut take: impl FnMut(Json<'_>) -> Result<(), ReceiptError>,
) -> Result<(), ReceiptError> {
    let unusable = |what| Error::new(format_args!("the list at {url} {what}"));
    let mut tokens = Vec::<String>::new();
    while tokens.len() < PAGES {
        let mut page = url.clone();
        page.query_pairs_mut().extend_pairs(query).extend_pairs(tokens.last().map(|token| ("page_token", token)));
        let page = server.get_once(&page).map_err(Error::from)?;
        let rows = page
            .root()
            .get("data")
            .filter(|rows| rows.kind() == Kind::Array && rows.items().all(|row| row.kind() == Kind::Object));
        rows.ok_or_else(|| unusable("has no rows"))?.items().try_for_each(&mut take)?;
        let pagination = page.root().get("pagination").filter(|pagination| pagination.kind() == Kind::Object);
        let next = pagination.ok_or_else(|| unusable("does not say whether it goes on"))?.get("next_page_token");
        let Some(next) = next.filter(|next| !next.is_null()) else { return Ok(()) };
        let next =
            next.as_str().filter(|next| !next.is_empty()).ok_or_else(|| unusable("has a malformed page token"))?;
        require(!tokens.iter().any(|token| *token == next), &PARTIAL, "the server's pages repeat")?;
        tokens.push(next.into_owned());
    }
    Err(fault(&PARTIAL, format_args!("the list at {url} has over {PAGES} pages")).into())
}

/// Where the bundle's own events first differ from the server's.
pub fn compare(embedded: Json<'_>, served: &ReceiptEvents<'_>) -> Option<Finding> {
    let altered = embedded.items().zip(served.all()).find_map(|(ours, theirs)| {
        let mut differences = json::differences(ours, theirs.json);
        differences.retain(|difference| !is_excused(difference, ours, theirs.json));
        let pointers = differences.iter().map(|difference| difference.pointer.as_str()).collect::<Vec<_>>().join(", ");
        let message = format!("event {} differs from the server's at {pointers:.300}", theirs.at);
        (!differences.is_empty()).then(|| Finding::new(&LIVE_MISMATCH, message).at([theirs.at]))
    });
    let (ours, theirs) = (embedded.items().count(), served.all().count());
    altered.or_else(|| {
        (ours != theirs).then(|| {
            Finding::new(&LIVE_MISMATCH, format_args!("the bundle has {ours} events, and the server {theirs}"))
        })
    })
}

fn is_excused(difference: &Difference, ours: Json<'_>, theirs: Json<'_>) -> bool {
    match difference.pointer.as_str() {
        "/sandbox_id" => ours.text("sandbox_id").zip(theirs.text("sandbox_id")).is_some_and(|(ours, theirs)| {
            let kept = ours.split_once(REDACTED);
            kept.is_some_and(|(start, end)| theirs.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)))
        }),
        _ => is_by_upgrade(difference, theirs),
    }
}
