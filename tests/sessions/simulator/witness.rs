//! The log that a witness would have kept of a simulated session.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Played;
use super::truth::Arrival;
use crate::support::wire::{Answer, Files, Wire};

const CONNECTOR: &str = "inventory";

/// The witness pings before a write, unless the server has answered in that MCP session this recently.
const RECENT: SignedDuration = SignedDuration::from_millis(20);

fn millis(count: i64) -> SignedDuration {
    SignedDuration::from_millis(count)
}

fn time_of(event: &Value) -> Timestamp {
    event["created_at"].as_str().unwrap().parse().unwrap()
}

/// The id in an `mcp.initialize` event.
fn stored_in(event: &Value) -> Option<&str> {
    event["mcp_servers"][0]["session_id"].as_str()
}

fn answer(arrival: &Arrival) -> Answer {
    match arrival.reply.as_str() {
        "ok" => Answer::Text(arrival.reply.clone()),
        error if error.contains("session") => Answer::SessionLost,
        _ => Answer::ToolError,
    }
}

impl Played {
    /// The connector is preloaded, and the witness's clock is this far `ahead` of the server's.
    pub fn witness_log(&self, ahead: SignedDuration) -> Files {
        let mut wire = Wire::default();
        wire.ahead = ahead;
        // By turn, the id that the next turn on its branch takes up. One that was never stored lasts only its turn.
        let mut stored = BTreeMap::<&str, &str>::new();
        for (index, (turn, events)) in self.session.turns.iter().enumerate() {
            let began = time_of(turn);
            let inherited = turn["previous_turn_id"].as_str().map(|parent| stored[parent]);
            let first = inherited.or_else(|| stored_in(&events[1])).unwrap();
            if inherited.is_none() {
                wire.issue(began + millis(20), CONNECTOR, first);
            }
            let listed = began + millis(40);
            wire.list(listed, CONNECTOR, first, &self.session.tools);
            self.send_calls(&mut wire, index, first, listed);
            stored
                .insert(turn["id"].as_str().unwrap(), events.iter().filter_map(stored_in).next_back().unwrap_or(first));
        }
        let minute = SignedDuration::from_mins(1);
        wire.files(&[CONNECTOR], time_of(&self.session.turns[0].0) - minute, self.session.now + minute)
    }

    /// `answered` is when the server last answered in the MCP session `id`.
    fn send_calls<'a>(&'a self, wire: &mut Wire, turn: usize, mut id: &'a str, mut answered: Timestamp) {
        let (arrivals, events) = (&self.truth.arrivals, &self.session.turns[turn].1);
        for (number, arrival) in arrivals.iter().enumerate().filter(|(_, arrival)| arrival.turn == turn) {
            let (tool, arguments) = (format!("{CONNECTOR}/{}", arrival.tool), arrival.arguments.to_string());
            let earlier = &arrivals[..number];
            let at =
                arrival.at + millis(100 + 10 * earlier.iter().filter(|other| other.at == arrival.at).count() as i64);
            let sent_on = arrival.mcp_session.as_deref().unwrap();
            if !wire.has_issued(sent_on) {
                let is_stored = events.iter().any(|event| stored_in(event) == Some(sent_on));
                let reconnected = if is_stored { arrival.at - millis(100) } else { at - millis(2) };
                let first_try_ran =
                    earlier.last().is_some_and(|last| last.proposal == arrival.proposal && last.turn == turn);
                if !first_try_ran {
                    // The server had ended the session before the first try.
                    let tried = reconnected - millis(2);
                    let is_pinged = arrival.writes && tried.duration_since(answered) >= RECENT;
                    let answer = if is_pinged { Answer::RefusedForSession } else { Answer::NotFound };
                    wire.call(tried, id, &tool, &arguments, answer);
                }
                wire.issue(reconnected, CONNECTOR, sent_on);
                id = sent_on;
            }
            wire.call(at, id, &tool, &arguments, answer(arrival));
            answered = at;
        }
    }
}
