//! A write on an MCP session that the server has ended.

use std::collections::HashSet;
use std::time::Duration;

use proofmark::internals::witness::Refusal;
use serde_json::{Value, json};

use super::rig::{Log, McpServer, Running, SERVER_SESSION, call, raw, reply};
use crate::support::home::Home;

/// Opens a session, and later calls a tool in it. The witness has then had no recent answer in that session.
fn call_later(witness: &Running, tool: &str) -> u16 {
    let session = witness.connect();
    std::thread::sleep(Duration::from_millis(50));
    reply(witness.post(call(tool, json!({}))).header("mcp-session-id", session).header("mcp-name", tool)).0
}

fn bodies(server: &McpServer) -> Vec<Value> {
    server.requests().iter().map(|request| serde_json::from_slice(&request.body).unwrap()).collect()
}

/// The requests of the test itself all have the id 7.
fn is_from_witness(body: &Value) -> bool {
    body["id"] != 7
}

#[test]
fn a_write_is_not_sent_into_a_session_that_has_ended() {
    for (status, text) in [(404, ""), (400, "Bad Request: No valid session ID provided")] {
        let server = McpServer::with(move |_, body| is_from_witness(body).then(|| raw(status, "", text)));
        let home = Home::new();
        let witness = Running::start(&home, &server, &[]);
        assert_eq!((call_later(&witness, "set_stock"), server.calls().len()), (404, 0));
        witness.stop().exits(0).says("Refused inventory/set_stock: unknown-session");
        assert_eq!(Log::of(&home).refusals(), [Some(Refusal::UnknownSession)]);
    }
}

#[test]
fn a_server_that_has_no_ping_gets_its_writes() {
    for (status, text) in [(404, ""), (400, "no such method"), (500, "session")] {
        let server = McpServer::with(move |_, body| (body["method"] == "ping").then(|| raw(status, "", text)));
        let home = Home::new();
        let witness = Running::start(&home, &server, &[]);
        assert_eq!((call_later(&witness, "set_stock"), server.calls().len()), (200, 1), "{status}");
    }
}

#[test]
fn only_writes_are_preceded_by_a_ping_and_each_has_an_id_of_its_own() {
    let (home, server) = (Home::new(), McpServer::start());
    let witness = Running::start(&home, &server, &[]);
    assert_eq!(["set_stock", "get_stock", "set_stock"].map(|tool| call_later(&witness, tool)), [200; 3]);
    let requests = server.requests().into_iter().zip(bodies(&server));
    let pings: Vec<_> = requests.filter(|(_, body)| is_from_witness(body)).collect();
    assert_eq!(pings.iter().map(|(_, body)| body["id"].to_string()).collect::<HashSet<_>>().len(), 2);
    for (request, body) in pings {
        assert_eq!((&body["method"], &*request.headers["mcp-session-id"]), (&json!("ping"), SERVER_SESSION));
        assert!(!request.headers.contains_key("mcp-name"));
    }
}
