//! The sessions that are timed, each written both as a bundle and as a log.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use proofmark::internals::bundle::{Draft, EntryKind, Header, Writer};
use proofmark::{Digest, MadeBy};
use serde_json::{Value, json};

use crate::support::KEY;
use crate::support::session::{SESSION, Session, bundle_under, message};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// Pairs of turns with 78 events: reads, a state reading on each side of an approved write, and a recomputation.
    Typical,
    OneTurn,
    TinyTurns,
    /// Every turn of one long branch has a second child.
    DeepForks,
    Threads,
    /// Results of 10 MB.
    LargeResults,
    OneCallId,
}

/// Writes `{stem}.jsonl` and `{stem}.log`, and returns how many events they hold.
pub fn write(shape: Shape, at_least: usize, stem: &Path) -> usize {
    let create = |extension| BufWriter::new(File::create(stem.with_extension(extension)).unwrap());
    let mut bundle =
        Writer::start(create("jsonl"), &Header::new(MadeBy::Record, Some(SESSION.to_owned()), None)).unwrap();
    let mut log = create("log");
    let mut push = |kind, value: &Value| bundle.push(&Draft::of(kind, value, None).unwrap()).unwrap();
    let mut author = Author::new(shape);
    for (kind, value) in unedited(&author.session, SESSION) {
        push(kind, &value);
    }
    let (mut events, mut turns) = (0, 0);
    while events < at_least {
        author.episode(at_least);
        for (turn, own) in &mut author.session.turns[turns..] {
            push(EntryKind::Turn, turn);
            for event in std::mem::take(own) {
                push(EntryKind::Event, &event);
                writeln!(log, "{event}").unwrap();
                events += 1;
            }
            *turn = json!({"id": turn["id"]});
            turns += 1;
        }
    }
    bundle.seal(&KEY, jiff::Timestamp::now()).unwrap().flush().unwrap();
    log.flush().unwrap();
    events
}

/// The entries of a session with this id. It was never edited, so its spec was in force for every turn.
fn unedited(session: &Session, id: &str) -> Vec<(EntryKind, Value)> {
    let mut entries = session.entries();
    for (kind, value) in &mut entries {
        match kind {
            EntryKind::Session => (value["id"], value["updated_at"]) = (id.into(), value["created_at"].clone()),
            EntryKind::Turn => value["session_id"] = id.into(),
            _ => {}
        }
    }
    entries
}

pub fn bundle_unedited(session: &Session, id: &str) -> Vec<u8> {
    bundle_under(&Header::new(MadeBy::Record, Some(id.to_owned()), None), &unedited(session, id))
}

/// A session of this many short turns, for a server to hold.
pub fn chat(turns: usize) -> Session {
    let mut author = Author::new(Shape::OneTurn);
    (0..turns).for_each(|_| author.episode(6));
    author.session
}

/// A session of [`Shape::Typical`] episodes, which starts at this time and stores this MCP session id.
pub fn connected(start: jiff::Timestamp, mcp_session: &str, episodes: usize) -> Session {
    let mut author = Author::new(Shape::Typical);
    (author.session.now, author.count) = (start, start.as_millisecond().unsigned_abs());
    let connection =
        json!({"type": "mcp.initialize", "mcp_servers": [{"name": "inventory", "session_id": mcp_session}]});
    author.session.turn([message("Hello.")]).event(connection).say("Hello.").done();
    (0..episodes).for_each(|_| author.episode(0));
    author.session
}

struct Author {
    shape: Shape,
    session: Session,
    count: u64,
    state: String,
}

impl Author {
    fn new(shape: Shape) -> Self {
        Self { shape, session: Session::new(), count: 0, state: "empty".to_owned() }
    }

    /// Some whole turns.
    fn episode(&mut self, events: usize) {
        let request = message(&self.prose(200));
        if self.shape == Shape::DeepForks && !self.session.turns.is_empty() {
            let parent = self.session.turns.len() - 1;
            self.session.turn([request.clone()]).say("Another way.").done().turn_after(Some(parent), [request]);
        } else {
            self.session.turn([request]);
        }
        match self.shape {
            Shape::Typical | Shape::OneCallId => self.release(),
            Shape::OneTurn => (0..events / 2).for_each(|_| self.read(500)),
            Shape::TinyTurns => {}
            Shape::DeepForks => self.read(500),
            Shape::LargeResults => self.read(10_000_000),
            Shape::Threads => (0..1000).for_each(|_| {
                self.session.on_thread(&format!("thread-{}", self.count));
                self.read(500);
            }),
        }
        self.session.on_thread("main").say("Done.").done();
    }

    fn release(&mut self) {
        (0..32).for_each(|_| self.read(600));
        self.reading();
        let (id, arguments) = (self.call_id(), json!({"sku": "bolt", "quantity": self.count % 97}));
        self.session.approved(&id, "inventory/set_stock", arguments, r#"{"ok":true}"#);
        self.state = format!("bolt={}", self.count);
        self.reading();
        let (id, command) = (self.call_id(), format!("printf %s '{}' | sha256sum", self.state));
        let output = json!({"success": true, "response": {"exitCode": 0, "result": format!("{}  -\n", Digest::of(&self.state))}});
        self.session.ungated(&id, "exec", json!({"intent": "Recompute", "command": command}), &output.to_string());
    }

    fn reading(&mut self) {
        let (id, result) = (self.call_id(), json!({"sha256": Digest::of(&self.state)}));
        self.session.ungated(&id, "inventory/state_hash", json!({}), &result.to_string());
    }

    fn read(&mut self, bytes: usize) {
        let (id, thought, note) = (self.call_id(), self.prose(bytes.min(600)), self.prose(bytes + 150));
        let result =
            json!({"sku": "bolt", "quantity": self.count % 1000, "price": 0.25, "lot": Digest::of(&id), "note": note});
        self.session.call(&id, "inventory/get_stock", json!({"sku": "bolt"}));
        let said = self.session.turns.last_mut().unwrap().1.last_mut().unwrap();
        said["content"] = thought.into();
        said["usage"] = json!({"input_tokens": self.count, "output_tokens": 20, "input_tokens_breakdown": {"harness": 1843, "messages": 310}});
        self.session.respond(&id, &result.to_string());
    }

    fn call_id(&mut self) -> String {
        self.count += 1;
        if self.shape == Shape::OneCallId {
            "call_0".to_owned()
        } else {
            format!("call_{:.12}", Digest::of(self.count.to_le_bytes()))
        }
    }

    /// Words in no fixed order, with the quotes, line breaks and accents that JSON has to escape or carry.
    fn prose(&mut self, bytes: usize) -> String {
        const WORDS: &str = "the stock of bolts was counted again and it differs from what our ledger has for \"bay seven\" so \
                             we should check each lot before shipping café order today with care.\n then tell";
        let words: Vec<_> = WORDS.split(' ').collect();
        self.count += 1;
        let (mut text, mut random) = (String::new(), self.count);
        while text.len() < bytes {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            text.extend([words[(random >> 33) as usize % words.len()], " "]);
        }
        text
    }
}
