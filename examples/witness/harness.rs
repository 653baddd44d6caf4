//! Plays TrueForge's part: it calls the connector, stores events, and gives the bundle that `record` would.

use jiff::Timestamp;
use proofmark::internals::bundle::{Draft, EntryKind, Header, Writer};
use proofmark::{MadeBy, SigningKey};
use serde_json::{Value, json};

use crate::common::Result;
use crate::forge::Forge;
use crate::inventory;

pub struct Session {
    id: String,
    client: reqwest::blocking::Client,
    forge: Forge,
    connector: String,
    mcp_session: Option<String>,
    /// Each turn with its events.
    turns: Vec<(Value, Vec<Value>)>,
    events: usize,
}

fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

impl Session {
    pub fn new(forge: &Forge, id: &str, connector: &str, request: &str) -> Result<Self> {
        let client =
            reqwest::blocking::ClientBuilder::from(proofmark::internals::trueforge::http_client(&connector.parse()?));
        let (id, forge, connector) = (id.to_owned(), forge.clone(), connector.to_owned());
        let mut session =
            Self { id, client: client.build()?, forge, connector, mcp_session: None, turns: Vec::new(), events: 0 };
        session.begin_turn(json!({"type": "user.message", "content": request}));
        Ok(session)
    }

    /// A preloaded connector is connected to as the turn starts.
    pub fn preload(&mut self) -> Result {
        self.connect()?;
        self.store_connection();
        Ok(())
    }

    /// A call from the sandbox leaves no event of its own.
    pub fn run_script(&mut self, tool: &str, arguments: &Value) -> Result {
        self.store_call("exec", &json!({"intent": "Check the stock", "command": "python check.py"}));
        self.post("tools/call", json!({"name": tool, "arguments": arguments}))?;
        self.store_response(&json!({"success": true, "response": {"exitCode": 0, "result": "ok\n"}}).to_string());
        Ok(())
    }

    /// The first use of a connector that is not preloaded.
    pub fn call_with_approval(&mut self, tool: &str, arguments: &Value) -> Result {
        let message =
            self.store_call("call_tool", &json!({"mcp_server": "inventory", "tool_name": tool, "input": arguments}));
        self.store(
            json!({"type": "tool.approval_required", "tool_calls": [{"id": "call", "source_event_id": message}]}),
        );
        self.end_turn();
        self.begin_turn(json!({"type": "user.tool_approval", "thread_id": "main", "tool_call_id": "call", "approval": {"status": "allow"}}));
        let mut send = || {
            self.connect()?;
            self.post("tools/call", json!({"name": tool, "arguments": arguments}))
        };
        let mut reply = send()?;
        // TrueForge takes any error that mentions a session for a lost connection, and tries once more.
        if reply["error"]["message"].as_str().is_some_and(|message| message.contains("session")) {
            reply = send()?;
        }
        self.store_connection();
        let content = &reply["result"]["content"];
        let text = content[0]["text"].as_str().ok_or("the call failed twice")?;
        let is_error = reply["result"]["isError"] == true;
        self.store_response(&if is_error { json!({"error": content}).to_string() } else { text.to_owned() });
        Ok(())
    }

    pub fn finish(mut self, key: &SigningKey) -> Result<Vec<u8>> {
        self.store(json!({"type": "model.message", "content": "Done.", "finish_reason": "stop"}));
        self.end_turn();
        let connector = json!({"name": "inventory", "require_approval_for_tools": ["@write", "@destructive"]});
        let spec = json!({"mcp_servers": [connector], "config": {"sandbox": {"enabled": true}}});
        let updated_at = self.turns.last().map(|(turn, _)| &turn["created_at"]);
        let session = json!({"id": self.id, "agent": {"type": "inline", "spec": spec}, "updated_at": updated_at});

        let header = Header::new(MadeBy::Record, Some(self.id.clone()), Some("0.1.4".to_owned()));
        let mut writer = Writer::start(Vec::new(), &header)?;
        let mut push = |kind, value: &Value| writer.push(&Draft::of(kind, value, Some(Timestamp::now()))?).map(drop);
        push(EntryKind::Session, &session)?;
        push(EntryKind::Tools, &json!({"server": "inventory", "tools": inventory::tools()}))?;
        for (turn, events) in &self.turns {
            push(EntryKind::Turn, turn)?;
            events.iter().try_for_each(|event| push(EntryKind::Event, event))?;
        }
        Ok(writer.seal(key, Timestamp::now())?)
    }

    fn connect(&mut self) -> Result {
        self.mcp_session = None;
        self.post("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}}))?;
        self.post("tools/list", json!({})).map(drop)
    }

    fn post(&mut self, method: &str, params: Value) -> Result<Value> {
        self.forge.show(&self.id, &self.turns);
        let request = self.client.post(&self.connector).header("content-type", "application/json");
        let request = self.mcp_session.iter().fold(request, |request, id| request.header("mcp-session-id", id));
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let response = request.body(body.to_string()).send()?.error_for_status()?;
        if let Some(id) = response.headers().get("mcp-session-id") {
            self.mcp_session = Some(id.to_str()?.to_owned());
        }
        let reply: Value = serde_json::from_str(&response.text()?)?;
        if let Some(error) =
            reply["result"]["content"][0]["text"].as_str().filter(|_| reply["result"]["isError"] == true)
        {
            println!("The session {} is told: {error}", self.id);
        }
        Ok(reply)
    }

    fn begin_turn(&mut self, input: Value) {
        let (id, previous) =
            (format!("turn-{}", self.turns.len() + 1), self.turns.last().map(|(turn, _)| turn["id"].clone()));
        let turn = json!({"id": id, "previous_turn_id": previous, "input": [input], "state": {"status": "running"}, "created_at": now()});
        self.turns.push((turn, Vec::new()));
        self.store(json!({"type": "turn.created", "turn_id": id, "previous_turn_id": previous, "input": [input]}));
    }

    fn end_turn(&mut self) {
        self.turns.last_mut().into_iter().for_each(|(turn, _)| turn["state"]["status"] = "done".into());
        self.store(json!({"type": "turn.done", "state": {"status": "done"}}));
    }

    fn store_connection(&mut self) {
        self.store(
            json!({"type": "mcp.initialize", "mcp_servers": [{"name": "inventory", "session_id": self.mcp_session}]}),
        );
    }

    /// A message that calls one of TrueForge's own tools.
    fn store_call(&mut self, tool: &str, arguments: &Value) -> String {
        let function = json!({"name": tool, "arguments": arguments.to_string()});
        let call =
            json!({"id": "call", "function": function, "tool_info": {"type": "truefoundry-system", "name": tool}});
        self.store(json!({"type": "model.message", "tool_calls": [call], "finish_reason": "tool_calls"}))
    }

    fn store_response(&mut self, content: &str) {
        self.store(json!({"type": "tool.response", "tool_call_id": "call", "content": content}));
    }

    /// Gives the event's id.
    fn store(&mut self, mut event: Value) -> String {
        self.events += 1;
        let id = format!("event-{}", self.events);
        (event["id"], event["created_at"], event["thread_id"]) = (id.as_str().into(), now().into(), "main".into());
        self.turns.last_mut().into_iter().for_each(|(_, events)| events.push(event.clone()));
        id
    }
}
