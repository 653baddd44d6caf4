//! Made-up sessions in TrueForge's wire form, for what no capture shows.
//!
//! The agent has one connector, `inventory`: `get_stock`, `state_hash` and `export_state` read,
//! `set_stock` and `delete_item` write and are gated, and `append_note` has no annotations.

use jiff::{SignedDuration, Timestamp};
use proofmark::MadeBy;
use proofmark::internals::bundle::{Draft, EntryKind, Header, Writer};
use serde_json::{Value, json};

use super::KEY;
use super::http::Routes;

pub const SESSION: &str = "01session";

#[derive(Debug, Clone)]
pub struct Session {
    pub spec: Value,
    pub tools: Value,
    /// Each turn object with its events.
    pub turns: Vec<(Value, Vec<Value>)>,
    /// The thread of the events that follow.
    pub thread: String,
    /// The time of the latest event. Each is a second after the one before.
    pub now: Timestamp,
    events: usize,
    latest_message: String,
}

pub fn message(text: &str) -> Value {
    json!({"type": "user.message", "content": text})
}

pub fn decision(thread: &str, call: &str, status: &str) -> Value {
    json!({"type": "user.tool_approval", "thread_id": thread, "tool_call_id": call, "approval": {"status": status}})
}

pub fn allow(call: &str) -> Value {
    decision("main", call, "allow")
}

pub fn deny(call: &str) -> Value {
    decision("main", call, "deny")
}

/// A call to `server/tool`, or to a system tool by its bare name.
pub fn tool_call(id: &str, tool: &str, arguments: &Value) -> Value {
    let (name, info) = match tool.split_once('/') {
        Some((server, name)) => {
            (name, json!({"type": "mcp", "name": name, "server_id": server, "server_name": server}))
        }
        None => (tool, json!({"type": "truefoundry-system", "name": tool})),
    };
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}, "tool_info": info})
}

/// What TrueForge stores when it refuses a call.
pub fn refusal(why: &str) -> String {
    format!(r#"{{"error":[{{"type":"text","text":{}}}]}}"#, Value::from(json!({"error": why}).to_string()))
}

pub fn denial() -> String {
    refusal("User denied tool call: no reason provided")
}

impl Session {
    pub fn new() -> Self {
        let tool = |name: &str, annotations: Value| json!({"name": name, "description": name, "inputSchema": {"type": "object"}, "annotations": annotations});
        let read = |name| tool(name, json!({"readOnlyHint": true}));
        let write =
            |name, destructive: bool| tool(name, json!({"readOnlyHint": false, "destructiveHint": destructive}));
        let connector = json!({"name": "inventory", "enable_tools": ["@all"], "disable_tools": [], "require_approval_for_tools": ["@write", "@destructive"]});
        Self {
            spec: json!({"model": {"name": "scripted/script-1"}, "instructions": "Keep the stock right.", "mcp_servers": [connector], "config": {"sandbox": {"enabled": true}}}),
            tools: json!([
                read("get_stock"),
                read("state_hash"),
                read("export_state"),
                write("set_stock", false),
                write("delete_item", true),
                tool("append_note", json!({}))
            ]),
            turns: Vec::new(),
            thread: "main".to_owned(),
            now: "2027-01-01T12:00:00Z".parse().unwrap(),
            events: 0,
            latest_message: String::new(),
        }
    }

    /// A session in its first turn.
    pub fn started() -> Self {
        let mut session = Self::new();
        session.turn([message("Go.")]);
        session
    }

    /// A whole session that sets the stock once, with an allow or without.
    pub fn with_one_write(is_approved: bool) -> Self {
        let mut session = Self::started();
        let write = if is_approved { Self::approved } else { Self::ungated };
        write(&mut session, "c", "inventory/set_stock", json!({}), "{}").done();
        session
    }

    /// Starts a turn after the latest one.
    pub fn turn(&mut self, input: impl Into<Vec<Value>>) -> &mut Self {
        self.turn_after(self.turns.len().checked_sub(1), input)
    }

    /// Starts a turn after the one with this index, or another root.
    pub fn turn_after(&mut self, parent: Option<usize>, input: impl Into<Vec<Value>>) -> &mut Self {
        let (id, input, running) = (format!("turn{}", self.turns.len()), input.into(), json!({"status": "running"}));
        let parent = parent.map(|index| self.turns[index].0["id"].clone());
        let created_at = format!("{:.3}", self.now + SignedDuration::from_secs(1));
        let turn = json!({"id": id, "session_id": SESSION, "previous_turn_id": parent, "input": input, "state": running, "created_at": created_at});
        self.turns.push((turn, Vec::new()));
        self.event(json!({"type": "turn.created", "thread_id": null, "turn_id": id, "previous_turn_id": parent, "input": input, "state": running}))
    }

    /// Adds any event, giving it an id, a time and, unless it has one, the current thread.
    pub fn event(&mut self, mut event: Value) -> &mut Self {
        self.events += 1;
        self.now += SignedDuration::from_secs(1);
        event["id"] = format!("event{:021}", self.events).into();
        event["created_at"] = format!("{:.3}", self.now).into();
        event.as_object_mut().unwrap().entry("thread_id").or_insert(self.thread.clone().into());
        self.turns.last_mut().unwrap().1.push(event);
        self
    }

    pub fn on_thread(&mut self, thread: &str) -> &mut Self {
        thread.clone_into(&mut self.thread);
        self
    }

    pub fn say(&mut self, text: &str) -> &mut Self {
        self.event(json!({"type": "model.message", "content": text, "finish_reason": "stop"}))
    }

    /// One message with these [`tool_call`]s.
    pub fn calls(&mut self, calls: impl Into<Vec<Value>>) -> &mut Self {
        self.event(json!({"type": "model.message", "tool_calls": calls.into(), "finish_reason": "tool_calls"}));
        self.latest_message = format!("event{:021}", self.events);
        self
    }

    pub fn call(&mut self, id: &str, tool: &str, arguments: Value) -> &mut Self {
        self.calls([tool_call(id, tool, &arguments)])
    }

    /// Requests approval for a call in the latest message that had calls.
    pub fn request(&mut self, id: &str) -> &mut Self {
        self.event(json!({"type": "tool.approval_required", "tool_calls": [{"id": id, "source_event_id": self.latest_message}]}))
    }

    pub fn respond(&mut self, id: &str, content: &str) -> &mut Self {
        self.event(json!({"type": "tool.response", "tool_call_id": id, "content": content}))
    }

    /// A call that runs at once.
    pub fn ungated(&mut self, id: &str, tool: &str, arguments: Value, result: &str) -> &mut Self {
        self.call(id, tool, arguments).respond(id, result)
    }

    /// A call that is allowed in a new turn, and runs there.
    pub fn approved(&mut self, id: &str, tool: &str, arguments: Value, result: &str) -> &mut Self {
        let allow = decision(&self.thread, id, "allow");
        self.call(id, tool, arguments).request(id).done().turn([allow]).respond(id, result)
    }

    /// A call that is denied in a new turn.
    pub fn denied(&mut self, id: &str, tool: &str, arguments: Value) -> &mut Self {
        let deny = decision(&self.thread, id, "deny");
        self.call(id, tool, arguments).request(id).done().turn([deny]).respond(id, &denial())
    }

    pub fn done(&mut self) -> &mut Self {
        self.end("done")
    }

    pub fn end(&mut self, status: &str) -> &mut Self {
        self.turns.last_mut().unwrap().0["state"] = json!({"status": status});
        self.event(json!({"type": "turn.done", "thread_id": null, "state": {"status": status}}))
    }

    fn object(&self) -> Value {
        let updated_at = self.turns.last().map(|(turn, _)| &turn["created_at"]);
        json!({"id": SESSION, "agent": {"type": "inline", "spec": self.spec}, "created_at": "2027-01-01T12:00:00.000Z", "updated_at": updated_at})
    }

    /// What a recorder would write after the header.
    pub fn entries(&self) -> Vec<(EntryKind, Value)> {
        let setting = [
            (EntryKind::Session, self.object()),
            (EntryKind::Tools, json!({"server": "inventory", "tools": self.tools})),
        ];
        let turns = self.turns.iter().flat_map(|(turn, events)| {
            [(EntryKind::Turn, turn.clone())]
                .into_iter()
                .chain(events.iter().map(|event| (EntryKind::Event, event.clone())))
        });
        setting.into_iter().chain(turns).collect()
    }

    /// The bundle, sealed by [`KEY`], without a server in between.
    pub fn bundle(&self) -> Vec<u8> {
        bundle_of(&self.entries())
    }

    /// The bundle, as that of a session with another id.
    pub fn bundle_as(&self, id: &str) -> Vec<u8> {
        let renamed =
            |(kind, value): (_, Value)| (kind, serde_json::from_str(&value.to_string().replace(SESSION, id)).unwrap());
        let entries: Vec<_> = self.entries().into_iter().map(renamed).collect();
        bundle_under(&Header::new(MadeBy::Record, Some(id.to_owned()), None), &entries)
    }

    /// The replies of a server that holds this session.
    pub fn routes(&self) -> Routes {
        let mut routes = Routes::default();
        let base = format!("/api/v1/sessions/{SESSION}");
        routes.0.insert(base.clone(), (200, json!({"data": self.object()}).to_string()));
        routes
            .0
            .insert("/api/v1/mcp-servers/inventory/tools".to_owned(), (200, json!({"data": self.tools}).to_string()));
        add_pages(
            &mut routes,
            &format!("{base}/turns"),
            25,
            &self.turns.iter().map(|(turn, _)| turn.clone()).collect::<Vec<_>>(),
        );
        for (turn, events) in &self.turns {
            add_pages(&mut routes, &format!("{base}/turns/{}/events", turn["id"].as_str().unwrap()), 100, events);
        }
        routes
    }
}

pub fn bundle_of(entries: &[(EntryKind, Value)]) -> Vec<u8> {
    bundle_under(&Header::new(MadeBy::Record, Some(SESSION.to_owned()), None), entries)
}

pub fn bundle_under(header: &Header, entries: &[(EntryKind, Value)]) -> Vec<u8> {
    sealed(header, entries.iter().map(|(kind, value)| Draft::of(*kind, value, None).unwrap()))
}

/// A bundle from a server of this version. Each entry comes with the time that the recorder saw it.
pub fn bundle_from(version: Option<&str>, entries: &[(EntryKind, Value, Option<Timestamp>)]) -> Vec<u8> {
    let header = Header::new(MadeBy::Record, Some(SESSION.to_owned()), version.map(String::from));
    sealed(&header, entries.iter().map(|(kind, value, seen)| Draft::of(*kind, value, *seen).unwrap()))
}

fn sealed(header: &Header, drafts: impl Iterator<Item = Draft>) -> Vec<u8> {
    let mut writer = Writer::start(Vec::new(), header).unwrap();
    drafts.for_each(|draft| _ = writer.push(&draft).unwrap());
    writer.seal(&KEY, Timestamp::now()).unwrap()
}

fn add_pages(routes: &mut Routes, path: &str, limit: usize, rows: &[Value]) {
    for start in (0..rows.len().max(1)).step_by(limit) {
        let end = rows.len().min(start + limit);
        let token = if start == 0 { String::new() } else { format!("&page_token={start}") };
        let pagination = json!({"limit": limit, "next_page_token": (end < rows.len()).then(|| end.to_string())});
        routes.0.insert(
            format!("{path}?limit={limit}{token}"),
            (200, json!({"data": rows[start..end], "pagination": pagination}).to_string()),
        );
    }
}
