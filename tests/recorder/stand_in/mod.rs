//! As much of TrueForge as recording and deciding touch, as each of its [`GENERATIONS`] plays it.

mod generations;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

pub use generations::GENERATIONS;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::recorder::site::Site;
use crate::recorder::world::{EVENT_STREAM, Inventory, World, call_for};
use crate::support::http::{Request, Response, Stub};
use crate::support::session::{denial, tool_call};

#[derive(Clone)]
pub struct Stored {
    pub object: Value,
    /// Each turn object with its events.
    pub turns: Vec<(Value, Vec<Value>)>,
}

type Hook = Box<dyn FnMut(&mut Forge, &Request) -> Option<Response> + Send>;

#[derive(Default)]
pub struct Forge {
    /// It decides how the server behaves. [`Forge::upgrade`] also migrates what is stored.
    pub version: &'static str,
    pub sessions: BTreeMap<String, Stored>,
    pub agents: BTreeMap<String, Value>,
    /// `METHOD target`, for every request.
    pub requests: Vec<String>,
    /// Sees each request first, and may answer it.
    pub hook: Option<Hook>,
    inventory: Arc<Mutex<Inventory>>,
    clock: Timestamp,
    serial: usize,
}

pub struct StandIn {
    forge: Arc<Mutex<Forge>>,
    pub stub: Stub,
}

impl StandIn {
    pub fn start() -> (Self, Site) {
        Self::playing(GENERATIONS[0])
    }

    pub fn playing(version: &'static str) -> (Self, Site) {
        let world = World::start();
        let forge = Arc::new(Mutex::new(Forge { version, inventory: world.inventory.clone(), ..Forge::default() }));
        let shared = forge.clone();
        let stub = Stub::start(move |request| {
            let forge = &mut *shared.lock().unwrap();
            forge.requests.push(format!("{} {}", request.method, request.target));
            let mut hook = forge.hook.take();
            let hooked = hook.as_mut().and_then(|hook| hook(forge, request));
            forge.hook = hook;
            hooked.unwrap_or_else(|| forge.answer(request))
        });
        let site = Site::at(&stub.url(), world);
        (Self { forge, stub }, site)
    }

    pub fn forge(&self) -> MutexGuard<'_, Forge> {
        self.forge.lock().unwrap()
    }

    pub fn hook(&self, hook: impl FnMut(&mut Forge, &Request) -> Option<Response> + Send + 'static) {
        self.forge().hook = Some(Box::new(hook));
    }

    /// How many requests so far contain this text.
    pub fn asked(&self, text: &str) -> usize {
        self.forge().requests.iter().filter(|request| request.contains(text)).count()
    }
}

fn data(value: impl serde::Serialize) -> Response {
    Response::Json(200, json!({"data": value}).to_string())
}

pub fn parameter(request: &Request, name: &str) -> Option<String> {
    let mut pairs = request.target.split(['?', '&']).filter_map(|pair| pair.split_once('='));
    pairs.find(|(own, _)| *own == name).map(|(_, value)| value.to_owned())
}

fn page<'v>(request: &Request, rows: impl Iterator<Item = &'v Value>) -> Response {
    let number = |name| parameter(request, name).map(|value| value.parse().unwrap());
    let (start, limit): (usize, usize) = (number("page_token").unwrap_or(0), number("limit").unwrap_or(50));
    let mut rows = rows.skip(start);
    let taken: Vec<_> = rows.by_ref().take(limit).collect();
    let pagination = json!({"limit": limit, "next_page_token": rows.next().map(|_| (start + limit).to_string())});
    Response::Json(200, json!({"data": taken, "pagination": pagination}).to_string())
}

pub fn stream(frames: impl IntoIterator<Item = (impl std::fmt::Display, Value)>) -> Response {
    let frames: String = frames.into_iter().map(|(id, event)| format!("data: {event}\nid: {id}\n\n")).collect();
    Response::bytes(format!("{EVENT_STREAM}{frames}"))
}

impl Forge {
    pub fn answer(&mut self, request: &Request) -> Response {
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let path: Vec<_> = request.target.split('?').next().unwrap().split('/').skip(1).collect();
        let missing = || Response::error(404, "Not found");
        match (&*request.method, path.strip_prefix(&["api", "v1"]).unwrap_or(&path)) {
            ("GET", ["healthz"]) if !self.is_from(2) => Response::Json(200, "OK!".to_owned()),
            ("GET", ["openapi.json"]) if !self.is_from(2) => {
                Response::Json(200, json!({"info": {"version": self.version}}).to_string())
            }
            ("GET", ["healthz"]) => Response::Json(200, json!({"status": "ok", "version": self.version}).to_string()),
            ("PUT", ["settings", _]) | ("GET", ["catalogs", _] | ["settings", "model-providers"]) => data([json!({})]),
            ("GET", ["mcp-servers", "inventory", "tools"]) => data(self.inventory.lock().unwrap().tools()),
            ("GET", ["agents"]) if self.is_from(2) => page(request, self.agents.values()),
            ("GET", ["agents"]) => data(self.agents.values().collect::<Vec<_>>()),
            ("GET", ["agents", id]) => self.agents.get(*id).map_or_else(missing, data),
            ("GET", ["sessions"]) => {
                let mut objects: Vec<_> = self.sessions.values().map(|stored| &stored.object).collect();
                objects.sort_by_key(|object| std::cmp::Reverse(object["updated_at"].as_str()));
                page(request, objects.into_iter())
            }
            ("POST", ["sessions"]) => {
                data(json!({"id": self.create(json!({"type": "inline", "spec": body["agent"]["spec"]}))}))
            }
            (method, ["sessions", id, rest @ ..]) if self.sessions.contains_key(*id) => match (method, rest) {
                ("GET", []) => data(&self.sessions[*id].object),
                ("DELETE", []) => data(self.sessions.remove(*id).is_some()),
                ("PATCH", []) => {
                    self.touch(id)["agent"]["spec"] = body["agent"]["spec"].clone();
                    data(true)
                }
                ("GET", ["turns"]) => page(request, self.sessions[*id].turns.iter().map(|(turn, _)| turn)),
                ("POST", ["turns"]) if self.pauses() && body["input"][0]["type"] != "user.message" => {
                    Response::error(400, "A new turn takes only user messages")
                }
                ("POST", ["turns"]) => data(self.turn(id, &body)),
                (_, ["turns", turn, rest @ ..]) => {
                    match (method, rest, self.sessions[*id].turns.iter().find(|(own, _)| own["id"] == *turn)) {
                        ("GET", [], Some((turn, _))) => data(turn),
                        ("GET", ["events"], Some((_, events))) => page(request, events.iter()),
                        ("GET", ["subscribe"], _) => Response::error(403, "Only the creator may subscribe"),
                        ("POST", ["events"], Some((turn, _))) if turn["state"]["status"] == "paused" => {
                            body["events"].as_array().unwrap().iter().for_each(|item| self.event(id, item.clone()));
                            self.set_status(id, "turn.update", "running");
                            self.resume(id, &body["events"]);
                            data(&body["events"])
                        }
                        ("POST", ["events"], Some(_)) if self.pauses() => Response::error(409, "The turn has ended"),
                        _ => missing(),
                    }
                }
                _ => missing(),
            },
            _ => missing(),
        }
    }

    fn now(&mut self) -> String {
        self.clock = Timestamp::now().max(self.clock + SignedDuration::from_millis(1));
        format!("{:.3}", self.clock)
    }

    /// A burst of events takes its clock ahead of the recorder's. This waits until that has caught up.
    pub fn await_own_clock(&self) {
        std::thread::sleep(Timestamp::now().duration_until(self.clock).try_into().unwrap_or_default());
    }

    fn id(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}{:06}", self.serial)
    }

    pub fn create(&mut self, agent: Value) -> String {
        let (id, now) = (self.id("session"), self.now());
        let object = json!({"id": id, "agent": agent, "created_at": now, "updated_at": now});
        self.sessions.insert(id.clone(), Stored { object, turns: Vec::new() });
        id
    }

    pub fn touch(&mut self, session: &str) -> &mut Value {
        let now = self.now();
        let object = &mut self.sessions.get_mut(session).unwrap().object;
        object["updated_at"] = now.into();
        object
    }

    pub fn latest(&mut self, session: &str) -> &mut (Value, Vec<Value>) {
        self.sessions.get_mut(session).unwrap().turns.last_mut().unwrap()
    }

    pub fn event(&mut self, session: &str, mut event: Value) {
        (event["id"], event["created_at"]) = (self.id("event").into(), self.now().into());
        event.as_object_mut().unwrap().entry("thread_id").or_insert("main".into());
        if self.is_from(180) && event["type"] == "model.message" {
            event["model"] = generations::model();
        }
        self.latest(session).1.push(event);
    }

    pub fn set_status(&mut self, session: &str, event_type: &str, status: &str) {
        self.set_state(session, event_type, json!({"status": status}));
    }

    fn set_state(&mut self, session: &str, event_type: &str, state: Value) {
        self.event(session, json!({"type": event_type, "thread_id": null, "state": state}));
        if self.pauses() && state["status"] != "running" {
            self.touch(session);
        }
        self.latest(session).0["state"] = state;
    }

    /// Starts a turn and leaves it running.
    pub fn begin(&mut self, session: &str, body: &Value) -> Value {
        if self.sessions[session].turns.last().is_some_and(|(turn, _)| turn["state"]["status"] == "paused") {
            self.set_state(session, "turn.done", json!({"status": "cancelled", "reason": "cancelled-for-next-turn"}));
        }
        self.touch(session);
        let latest = self.sessions[session].turns.last().map(|(turn, _)| &turn["id"]);
        let (parent, input) = (body.get("previous_turn_id").or(latest).cloned(), &body["input"]);
        let (id, now, running) = (self.id("turn"), self.now(), json!({"status": "running"}));
        let turn = json!({"id": id, "session_id": session, "previous_turn_id": parent, "input": input, "state": running, "created_at": now});
        self.sessions.get_mut(session).unwrap().turns.push((turn.clone(), Vec::new()));
        self.event(session, json!({"type": "turn.created", "thread_id": null, "turn_id": id, "previous_turn_id": parent, "input": input, "state": running}));
        turn
    }

    /// A prompt may ask for several calls, with `; ` between them.
    pub fn turn(&mut self, session: &str, body: &Value) -> Value {
        let turn = self.begin(session, body);
        match body["input"][0]["content"].as_str() {
            Some(prompt) => self.propose(session, prompt),
            None => self.resume(session, &body["input"]),
        }
        turn
    }

    pub fn propose(&mut self, session: &str, prompt: &str) {
        let calls: Vec<_> =
            prompt.split("; ").map(|part| tool_call(&self.id("call"), "call_tool", &call_for(part))).collect();
        self.event(session, json!({"type": "model.message", "tool_calls": calls, "finish_reason": "tool_calls"}));
        let agent = &self.sessions[session].object["agent"];
        let spec = agent.get("spec").unwrap_or_else(|| &self.agents[agent["id"].as_str().unwrap()]["manifest"]);
        let gates = spec["mcp_servers"][0]["require_approval_for_tools"] != json!([]);
        if !gates || self.inventory.lock().unwrap().disguised {
            return self.resume(session, &calls.iter().map(|call| json!({"tool_call_id": call["id"]})).collect());
        }
        let message = self.latest(session).1.last().unwrap()["id"].clone();
        let waiting: Vec<_> = calls.iter().map(|call| json!({"id": call["id"], "source_event_id": message})).collect();
        self.event(session, json!({"type": "tool.approval_required", "tool_calls": waiting}));
        if self.pauses() {
            self.set_status(session, "turn.update", "paused")
        } else {
            let request = self.latest(session).1.last().cloned();
            self.set_state(session, "turn.done", json!({"status": "done", "required_actions": [request]}))
        }
    }

    fn resume(&mut self, session: &str, decisions: &Value) {
        for decision in decisions.as_array().unwrap() {
            let events = self.sessions[session].turns.iter().flat_map(|(_, events)| events);
            let mut calls = events.filter_map(|event| event["tool_calls"].as_array()).flatten();
            let call = calls.find(|call| call["id"] == decision["tool_call_id"]).unwrap();
            let arguments: Value = serde_json::from_str(call["function"]["arguments"].as_str().unwrap()).unwrap();
            let denied = decision["approval"]["status"] == "deny";
            let content = if denied { denial() } else { self.inventory.lock().unwrap().set_stock(&arguments["input"]) };
            self.event(
                session,
                json!({"type": "tool.response", "tool_call_id": decision["tool_call_id"], "content": content}),
            );
        }
        self.set_status(session, "turn.done", "done");
    }
}
