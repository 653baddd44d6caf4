//! Replaying to servers that are built on the official MCP SDKs, which `.ci/tools.sh` installs.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::home::Ran;
use crate::upgrades::fixture::{User, begun};
use crate::upgrades::generated::DECLARED;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

/// Replays to a new server, whose orders are `factor` times as large as was asked.
fn replay(user: &User, program: &str, script: &str, mode: &str, factor: &str, output: &str) {
    let (script, book) =
        (format!("{}/tests/upgrades/sdk/{script}", env!("CARGO_MANIFEST_DIR")), user.0.path("book.json"));
    let mut running = None;
    let to = if mode.starts_with("stdio") {
        format!("command:'{program}' '{script}' {mode} book.json {factor}")
    } else {
        let server = Command::new(program).args([&script, mode]).arg(&book).arg(factor).stdout(Stdio::piped()).spawn();
        let (server, mut port) = (running.insert(Running(server.unwrap())), String::new());
        BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut port).unwrap();
        format!("http://127.0.0.1:{}/mcp", port.trim())
    };
    let options = ["--probe", "book=file:book.json", "--policy", "carry.toml", "--yes", "--force", "-o", output];
    let mut command = user.0.command(&[&["replay", "work.jsonl", "--to", &to], &options[..]].concat());
    Ran::of(command.env("MCP_SDK_NODE", installed("MCP_SDK_NODE"))).exits(0).says("Sent 2 calls; 0 errors");
}

fn installed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: source .ci/tools.sh"))
}

fn agrees_in_every_mode_and_catches_a_change(program: &str, script: &str, modes: &[&str]) {
    let (mut work, id) = (begun(), "0c1d6a52-7f3e-4b19-9a40-5be2d8c7f013");
    work.approved("a", "inventory/create_order", json!({}), &json!({"id": id}).to_string());
    work.approved("b", "inventory/update_order", json!({"id": id, "quantity": 3}), r#"{"ok":true}"#).done();
    let user = User::with(&work);
    user.0.write("carry.toml", DECLARED);
    replay(&user, program, script, modes[0], "1", "old.jsonl");
    for mode in modes {
        replay(&user, program, script, mode, "1", "new.jsonl");
        assert_eq!(user.compare(DECLARED), "0", "{mode}");
    }
    replay(&user, program, script, modes[0], "10", "new.jsonl");
    assert_eq!(user.compare(DECLARED), "1 state-differs");
}

#[test]
#[ignore = "needs Node and the TypeScript SDK"]
fn the_typescript_sdk() {
    agrees_in_every_mode_and_catches_a_change("node", "orders.mjs", &["http", "http-2026", "stdio", "stdio-2026"]);
    agrees_in_every_mode_and_catches_a_change("node", "orders.mjs", &["http-sdk1"]);
}

#[test]
#[ignore = "needs the Python SDK"]
fn the_python_sdk() {
    let modes = ["stdio", "http", "http-json", "http-resumed"];
    agrees_in_every_mode_and_catches_a_change(&installed("MCP_SDK_PYTHON"), "orders.py", &modes);
}
