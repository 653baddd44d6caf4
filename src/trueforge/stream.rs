//! Subscribing to a running turn. Only stored events are recorded; the stream says when to look,
//! and is a second account of what the stored turn should hold.

use std::io::BufReader;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::client::{RequestError, Server};
use super::pages::each_page;
use super::session::EVENTS_A_PAGE;
use crate::import::{StreamedMessage, sse};
use crate::json::{Digest, Doc, Json};
use crate::limits;

/// Connections in a row that may bring nothing new before the turn is left to polling.
const BARREN_TRIES: u32 = 8;

/// The most streamed text that is kept for quoting, in one turn.
const QUOTED_BYTES: usize = limits::MIB;

/// One turn's stream, over as many connections as it takes.
pub struct Subscription<'s> {
    server: &'s Server,
    session: &'s str,
    turn: &'s str,
    cursor: Option<Cursor>,
    /// Messages whose deltas are still coming, by id.
    under_way: HashMap<String, StreamingMessage>,
    /// The digests of the ids of the events that have come whole. A resumed stream can repeat any of them.
    whole: HashSet<Digest>,
    /// The events that bear on a call, by id.
    streamed: HashMap<String, Streamed>,
    quoted: usize,
}

/// The last frame taken.
#[derive(PartialEq)]
enum Cursor {
    /// Before 0.185.
    Sequence(u64),
    Event(String),
}

struct StreamingMessage {
    message: StreamedMessage,
    /// The stream broke after the frame that announced it.
    is_resumed: bool,
}

struct Streamed {
    substance: Digest,
    text: Option<String>,
}

/// A streamed event that the stored turn does not bear out, with its text if that was kept.
pub struct Unconfirmed(pub Option<String>);

impl<'s> Subscription<'s> {
    pub fn new(server: &'s Server, session: &'s str, turn: &'s str) -> Self {
        Self {
            server,
            session,
            turn,
            cursor: None,
            under_way: HashMap::default(),
            whole: HashSet::default(),
            streamed: HashMap::default(),
            quoted: 0,
        }
    }

    /// Calls `stirred` after each whole event, and says whether the stream reached `turn.done`.
    /// It gives up if the caller may not subscribe, or the stream is gone or stays silent.
    pub fn listen(&mut self, stirred: impl Fn()) -> bool {
        let mut barren = 0;
        while barren < BARREN_TRIES {
            let mut taken = 0;
            match self.connect(&stirred, &mut taken) {
                Ok(true) => return true,
                Err(failure) if failure.status.is_some_and(|status| status.is_client_error()) => return false,
                Ok(false) | Err(_) => barren = if taken > 0 { 0 } else { barren + 1 },
            }
            std::thread::sleep(Duration::from_millis(50 << barren));
        }
        false
    }

    fn connect(&mut self, stirred: &impl Fn(), taken: &mut usize) -> Result<bool, RequestError> {
        let mut url = self.server.api(&["sessions", self.session, "turns", self.turn, "subscribe"])?;
        match &self.cursor {
            Some(Cursor::Sequence(last)) => url.set_query(Some(&format!("after_sequence_number={last}"))),
            Some(Cursor::Event(last)) => drop(url.query_pairs_mut().append_pair("after_event_id", last)),
            None => {}
        }
        let response = self.server.transport.subscribe(&url)?;
        // Resumed by event id, a stream sends the deltas of a message that was under way once more.
        if !matches!(self.cursor, Some(Cursor::Sequence(_))) {
            self.under_way.values_mut().for_each(|message| message.is_resumed = true);
        }
        for frame in sse::frames(BufReader::new(response)).map_while(Result::ok) {
            let Ok(event) = Doc::parse(&frame.data) else { continue };
            let event = event.root();
            match (frame.id.and_then(|id| id.parse::<u64>().ok()), &self.cursor) {
                (Some(number), Some(Cursor::Sequence(last))) if number <= *last => continue,
                // Asking again fills the gap.
                (Some(number), Some(Cursor::Sequence(last))) if number - 1 > *last => return Ok(false),
                (Some(number), _) => self.cursor = Some(Cursor::Sequence(number)),
                (None, _) => {}
            }
            let Some(id) = self.take(event) else { continue };
            self.whole.insert(Digest::of(&id));
            *taken += 1;
            if !matches!(self.cursor, Some(Cursor::Sequence(_))) {
                self.cursor = Some(Cursor::Event(id));
            }
            stirred();
            if is(event, "turn.done") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives the id of the event that this frame completes.
    fn take(&mut self, frame: Json<'_>) -> Option<String> {
        let id = frame.text("id").filter(|id| !self.whole.contains(&Digest::of(&**id)))?.into_owned();
        if is(frame, "model.message") {
            self.under_way
                .insert(id.clone(), StreamingMessage { message: StreamedMessage::start(frame), is_resumed: false });
        } else if !is(frame, "model.message.delta") {
            self.keep(&id, frame);
            return Some(id);
        } else if !self.under_way.get_mut(&id)?.message.merge(frame) {
            self.under_way.remove(&id);
        }
        if !self.under_way.get(&id)?.message.is_finished() {
            return None;
        }
        let StreamingMessage { message, is_resumed, .. } = self.under_way.remove(&id)?;
        // Nothing says how many of its deltas came again, so it is no account to hold the server to.
        if !is_resumed {
            self.keep(&id, Doc::parse(message.json()).ok()?.root());
        }
        Some(id)
    }

    fn keep(&mut self, id: &str, event: Json<'_>) {
        if let Some(substance) =
            substance(event).filter(|_| self.streamed.len() < limits::PAGES * EVENTS_A_PAGE as usize)
        {
            let text = (self.quoted + event.raw().len() <= QUOTED_BYTES).then(|| event.raw().to_owned());
            self.quoted += text.as_ref().map_or(0, String::len);
            self.streamed.insert(id.to_owned(), Streamed { substance, text });
        }
    }

    /// Compares what was streamed with the stored turn. One that was cut short may rightly lack
    /// events, so only a turn that is stored as done is held to its stream.
    pub fn confirm(mut self) -> Result<Option<Unconfirmed>, RequestError> {
        let url = self.server.api(&["sessions", self.session, "turns", self.turn, "events"])?;
        // The last event may be streamed a moment before it is stored.
        for pause in [0, 100, 1000] {
            std::thread::sleep(Duration::from_millis(pause));
            let mut done = false;
            each_page(self.server, &url, EVENTS_A_PAGE, |events| {
                for event in events {
                    done |= is(*event, "turn.done")
                        && event.pointer("/state/status").is_some_and(|status| status.is("done"));
                    let id = event.text("id").unwrap_or_default();
                    if self.streamed.get(&*id).is_some_and(|streamed| Some(streamed.substance) == substance(*event)) {
                        self.streamed.remove(&*id);
                    }
                }
                Ok(())
            })?;
            if self.streamed.is_empty() || (done && pause > 0) {
                let first = self.streamed.into_iter().min_by(|one, other| one.0.cmp(&other.0));
                return Ok(first.map(|(_, streamed)| Unconfirmed(streamed.text)));
            }
        }
        Ok(None)
    }
}

fn is(event: Json<'_>, event_type: &str) -> bool {
    event.get("type").is_some_and(|own| own.is(event_type))
}

/// What an event says about calls, which is alike in the stream and the store. Times and usage are not.
fn substance(event: Json<'_>) -> Option<Digest> {
    let (own, of_calls): (&[_], &[_]) = match &*event.text("type")? {
        "model.message" if event.list("tool_calls").next().is_some() => {
            (&[], &["/id", "/function/name", "/function/arguments"])
        }
        "tool.approval_required" => (&[], &["/id", "/source_event_id"]),
        "tool.response" => (&["/tool_call_id", "/content"], &[]),
        "user.tool_approval" => (&["/tool_call_id", "/approval/status"], &[]),
        _ => return None,
    };
    let own = ["/type", "/thread_id"].iter().chain(own).map(|pointer| event.pointer(pointer));
    let calls = event.list("tool_calls").flat_map(|call| of_calls.iter().map(move |pointer| call.pointer(pointer)));
    let texts = own.chain(calls).map(|value| value.and_then(Json::as_str).unwrap_or_default());
    Some(Digest::of(texts.flat_map(|text| Digest::of(&*text).0).collect::<Vec<_>>()))
}
