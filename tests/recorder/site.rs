//! A TrueForge server, real or not, as its users drive it, and `proofmark` pointed at it.

use std::fs::File;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

use crate::recorder::world::World;
use crate::support::home::{Home, Ran};
use crate::support::results;

pub const GATED: [&str; 2] = ["@write", "@destructive"];

pub struct Site {
    pub home: Home,
    pub world: World,
    /// What `proofmark` is given, which may lead through a gateway.
    pub environment: Vec<(&'static str, String)>,
    address: String,
    client: reqwest::blocking::Client,
}

impl Site {
    /// Registers the world's model and connector with the server.
    pub fn at(address: &str, world: World) -> Self {
        let builder = proofmark::internals::trueforge::http_client(&address.parse().unwrap()).pool_max_idle_per_host(0);
        let site = Self {
            home: Home::new(),
            world,
            environment: vec![("TRUEFORGE_BASE_URL", address.to_owned())],
            address: address.trim_end_matches('/').to_owned(),
            client: reqwest::blocking::ClientBuilder::from(builder).build().unwrap(),
        };
        let models = json!([{"model_id": "script", "name": "script", "properties": {}}]);
        let (base_url, auth) = (site.world.url("/v1"), json!({"api_key": "none"}));
        let provider =
            json!({"type": "custom", "name": "scripted", "base_url": base_url, "auth": auth, "models": models});
        site.send(Method::PUT, "settings/model-providers", json!({"manifest": provider}));
        let connector =
            json!({"type": "remote", "name": "inventory", "url": site.world.url("/mcp"), "description": "Stock"});
        site.send(Method::PUT, "settings/mcp-servers", json!({"manifest": connector}));
        site
    }

    /// Gives the reply's `data`.
    pub fn send(&self, method: Method, path: &str, body: Value) -> Value {
        let request = self.client.request(method, format!("{}/api/v1/{path}", self.address));
        let request = if body.is_null() {
            request
        } else {
            request.header("content-type", "application/json").body(body.to_string())
        };
        let response = request.send().unwrap();
        let (status, text) = (response.status(), response.text().unwrap());
        assert!(status.is_success(), "{path}: {status} {text}");
        serde_json::from_str::<Value>(&text).unwrap_or_default()["data"].take()
    }

    /// A new session whose connector gates what these selectors name.
    pub fn session(&self, gates: &[&str]) -> String {
        self.send(Method::POST, "sessions", json!({"agent": {"spec": spec(gates)}}))["id"].as_str().unwrap().to_owned()
    }

    pub fn regate(&self, session: &str, gates: &[&str]) {
        self.send(Method::PATCH, &format!("sessions/{session}"), json!({"agent": {"spec": spec(gates)}}));
    }

    pub fn delete(&self, session: &str) {
        self.send(Method::DELETE, &format!("sessions/{session}"), Value::Null);
    }

    /// Says something to the agent, and waits until it stops.
    pub fn ask(&self, session: &str, prompt: &str) {
        self.post(session, json!({"input": [{"type": "user.message", "content": prompt}], "stream": false}));
    }

    pub fn post(&self, session: &str, turn: Value) {
        let path = format!("sessions/{session}/turns");
        let turn = self.send(Method::POST, &path, turn);
        let path = format!("{path}/{}", turn["id"].as_str().unwrap());
        until("the turn to stop", || self.send(Method::GET, &path, Value::Null)["state"]["status"] != "running");
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.home.command(args);
        command.envs(self.environment.clone());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// The codes that `verify` finds, with these further arguments.
    pub fn codes(&self, args: &[&str]) -> Vec<String> {
        let ran = self.run(&[&["verify", "--format", "json"], args].concat());
        assert!(results(&ran.json()).iter().all(|result| result["verdict"] != "error"), "{}", ran.stdout);
        let mut codes = ran.codes();
        codes.sort();
        codes
    }

    /// Makes a key for `name`, and a policy `NAME.toml` that requires it and ends in `more`.
    pub fn approver(&self, name: &str, more: &str) {
        self.run(&["keygen", "-o", name]).exits(0);
        let key = self.text(&format!("{name}.pub"));
        self.home.write(&format!("{name}.toml"), format!("[approvers]\nkeys = [\"{name} {}\"]\n{more}", key.trim()));
    }

    pub fn probe(&self) -> String {
        format!("stock={}", self.world.url("/state"))
    }

    /// Empty for a file that is not there yet.
    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path(name)).unwrap_or_default()
    }

    /// Starts `record --follow` into the folder `log`. It prints to `found.txt` and `told.txt`.
    pub fn follow(&self, args: &[&str]) -> Follower {
        self.follow_every("0.05", args)
    }

    pub fn follow_every(&self, seconds: &str, args: &[&str]) -> Follower {
        let mut command =
            self.command(&[&["record", "--all", "--follow", "--interval", seconds, "-o", "log"], args].concat());
        let output = |name| File::create(self.home.path(name)).unwrap();
        let follower = Follower(command.stdout(output("found.txt")).stderr(output("told.txt")).spawn().unwrap());
        self.awaits("told.txt", "Following", 1);
        follower
    }

    /// Waits until a file has some text at least this many times.
    #[track_caller]
    pub fn awaits(&self, name: &str, text: &str, times: usize) {
        let start = Instant::now();
        while self.text(name).matches(text).count() < times {
            assert!(start.elapsed() < PATIENCE, "no {text:?} in {name}; the recorder said:\n{}", self.text("told.txt"));
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

pub fn spec(gates: &[&str]) -> Value {
    let connector = json!({"name": "inventory", "require_approval_for_tools": gates});
    json!({"model": {"name": "scripted/script"}, "mcp_servers": [connector], "config": {"sandbox": {"enabled": false}}})
}

/// Only a test that is already failing waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Killed when dropped.
pub struct Follower(pub Child);

impl Follower {
    #[track_caller]
    pub fn stops_cleanly(mut self) {
        assert!(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.0.id())]).status().unwrap().success());
        assert_eq!(self.0.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}
