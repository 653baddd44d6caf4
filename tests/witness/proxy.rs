//! What passes through the witness, and what it logs of that.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use proofmark::internals::bundle::Content;
use proofmark::internals::witness::{Ending, Position, Refusal, ToolCall, WitnessRecord};
use serde_json::json;

use super::rig::{Latch, Log, McpServer, Running, SERVER_SESSION, arguments, call, raw, reply, request, until};
use crate::support::home::Home;
use crate::support::http::Response;

const STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";

#[test]
fn bodies_pass_unchanged_and_calls_results_and_tools_are_logged() {
    const SENT: &str = r#"{ "jsonrpc":"2.0", "id":7, "method":"tools/call", "params":{"_meta":{"a":1},"name":"set_stock","arguments":{"n":9007199254740993}} }"#;
    const ANSWER: &str = r#"{ "result": {"content":[],"n":1.50}, "id":7, "jsonrpc":"2.0" }"#;
    let server =
        McpServer::with(|request, _| (request.body == SENT.as_bytes()).then(|| raw(200, "x-own: 1\r\n", ANSWER)));
    let home = Home::new();
    let witness = Running::start(&home, &server, &[]);
    let session = witness.connect();
    let response = witness.post(SENT).header("mcp-session-id", &session).send().unwrap();
    assert_eq!(response.headers()["x-own"], "1");
    assert_eq!(response.text().unwrap(), ANSWER);
    witness.call("get_stock", json!({}));
    witness.call("append_note", json!({}));
    witness.stop().exits(0).says("is sealed");

    let log = Log::of(&home);
    let write = ToolCall::new("inventory", Some(&session), "set_stock", r#"{"n":9007199254740993}"#, true);
    assert_eq!(*log.calls()[0], ToolCall { params: Content::Present(r#"{"_meta":{"a":1}}"#.into()), ..write });
    assert_eq!(log.calls().iter().map(|call| call.write).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(log.results()[0].call, Position { segment: 1, entry: 4 });
    assert_eq!(log.results()[0].reply, Content::Present(r#"{"content":[],"n":1.5}"#.into()));
    assert!(matches!(&log.records[0].record, WitnessRecord::Session(issued) if issued.session == session));
    assert!(matches!(&log.records[1].record, WitnessRecord::Tools(page) if page.session.as_ref() == Some(&session)));
    home.run(&["verify", "log"]).exits(0).says("3 calls in 1 segment").says("Then the witness stopped");
}

#[test]
fn session_ids_are_its_own_and_outlive_a_kill() {
    let (home, server) = (Home::new(), McpServer::start());
    let other = server.target().replace("inventory=", "other=");
    let session = Running::start(&home, &server, &[]).connect();
    let witness = Running::start(&home, &server, &["--to", &other]);
    let with_id = |url: &str, id: &str| {
        let post = witness.client.post(url).header("content-type", "application/json").header("mcp-session-id", id);
        reply(post.body(call("set_stock", json!({})))).0
    };
    assert_eq!(with_id(&witness.url, &session), 200);
    assert_eq!(server.requests().last().unwrap().headers["mcp-session-id"], SERVER_SESSION);
    // Neither the server's own id, nor an altered one, nor one for another connector gets through.
    assert_eq!(with_id(&witness.url, SERVER_SESSION), 404);
    assert_eq!(with_id(&witness.url, &format!("{session}AAAA")), 404);
    assert_eq!(with_id(&witness.at("other"), &session), 404);
    witness.stop().exits(0);

    assert_eq!(server.calls().len(), 1);
    let unknown = Some(Refusal::UnknownSession);
    assert_eq!(Log::of(&home).refusals(), [None, unknown, unknown, unknown]);
    assert!(!String::from_utf8_lossy(&home.read("log/witness-00000002.jsonl")).contains(SERVER_SESSION));
}

/// TrueForge would use a new id and never store it, so that nothing would tie its later calls to the session.
#[test]
fn a_caller_keeps_its_id_when_the_server_changes_its_own() {
    let server = McpServer::with(|_, body| {
        let list = r#"{"id":7,"result":{"tools":[]}}"#;
        (body["method"] == "tools/list").then(|| raw(200, "mcp-session-id: changed\r\n", list))
    });
    let home = Home::new();
    let witness = Running::start(&home, &server, &[]);
    let session = witness.connect();
    let listed = witness.post(request("tools/list")).header("mcp-session-id", &session).send().unwrap();
    assert_eq!(listed.headers()["mcp-session-id"], *session);
    assert_eq!(reply(witness.post(call("set_stock", json!({}))).header("mcp-session-id", &session)).0, 200);
    assert_eq!(server.requests().last().unwrap().headers["mcp-session-id"], "changed");
    witness.stop().exits(0);
    assert_eq!(Log::of(&home).calls()[0].session, Some(session));
}

#[test]
fn a_server_without_sessions_gets_no_id_but_its_callers_do() {
    let server =
        McpServer::with(|_, body| (body["method"] == "initialize").then(|| raw(200, "", r#"{"id":7,"result":{}}"#)));
    let home = Home::new();
    let witness = Running::start(&home, &server, &[]);
    assert_ne!(witness.connect(), witness.connect());
    assert!(server.requests().iter().all(|request| !request.headers.contains_key("mcp-session-id")));
}

#[test]
fn a_stream_is_not_held_back() {
    const PROGRESS: &str = r#"data: {"jsonrpc":"2.0","method":"notifications/progress"}"#;
    const REST: &str =
        "\ndata: {\"id\":7,\"method\":\"ping\"}\n\nevent: message\ndata: {\"id\":7,\"result\":{\"isError\":true}}\n\n";
    let latch = Latch::default();
    let held = latch.clone();
    let server = McpServer::with(move |_, _| {
        let held = held.clone();
        Some(Response::Raw(Box::new(move |stream| {
            write!(stream, "{STREAM}{PROGRESS}\n\n")?;
            held.wait();
            stream.write_all(REST.as_bytes())
        })))
    });
    let home = Home::new();
    let witness = Running::start(&home, &server, &[]);
    let mut response = BufReader::new(witness.post(call("set_stock", json!({}))).send().unwrap());
    let (mut first, mut rest) = (String::new(), String::new());
    response.read_line(&mut first).unwrap();
    assert_eq!(first.trim_end(), PROGRESS);
    latch.open();
    response.read_to_string(&mut rest).unwrap();
    assert_eq!(rest, format!("\n{REST}"));
    witness.stop().exits(0);
    assert_eq!(Log::of(&home).endings(), [Ending::ToolError]);
}

#[test]
fn each_way_for_a_call_to_end_is_logged() {
    let server = McpServer::with(|_, body| {
        Some(match body["params"]["name"].as_str()? {
            "rpc" => Response::Json(200, r#"{"id":7,"error":{"code":1,"message":"no"}}"#.into()),
            "http" => Response::Json(404, "gone".into()),
            "input" => Response::Json(200, r#"{"id":7,"result":{"resultType":"input_required"}}"#.into()),
            "twice" => Response::Json(200, r#"{"id":7,"result":{},"result":{"isError":true}}"#.into()),
            "another" => Response::Json(200, r#"{"id":8,"result":{}}"#.into()),
            "hang-up" => Response::bytes(""),
            "cut" => Response::bytes("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"),
            _ => raw(307, "location: /mcp/\r\n", ""),
        })
    });
    let cases = [
        ("rpc", 200, Ending::RpcError, None),
        ("http", 404, Ending::HttpError, Some(404)),
        ("input", 200, Ending::Unfinished, None),
        ("twice", 200, Ending::Unreadable, None),
        ("another", 200, Ending::Unanswered, None),
        ("hang-up", 502, Ending::Unanswered, None),
        ("cut", 502, Ending::Unanswered, None),
        ("redirect", 502, Ending::HttpError, Some(307)),
    ];
    let home = Home::new();
    let witness = Running::start(&home, &server, &[]);
    for (tool, status, ..) in cases {
        let (own, text) = witness.call(tool, json!({}));
        // TrueForge would send the call again on that word.
        assert_eq!((own, text.to_lowercase().contains("session")), (status, false), "{tool}: {text}");
    }
    witness.stop().exits(0).says("it redirects to /mcp/");
    let logged: Vec<_> = Log::of(&home).results().iter().map(|result| (result.ending, result.status)).collect();
    assert_eq!(logged, cases.map(|(_, _, ending, status)| (ending, status)));
    assert_eq!(server.calls().len(), cases.len());
}

#[test]
fn a_dead_server_is_shown_to_have_got_nothing() {
    // The port stays taken, and nothing listens on it.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (home, target) = (Home::new(), format!("inventory=http://{}/mcp", reserved.local_addr().unwrap()));
    let witness = Running::of(&mut home.command(&arguments(&target, &[])));
    let (status, text) = witness.call("set_stock", json!({}));
    assert!(status == 502 && text.contains("nothing was sent"), "{text}");
    witness.stop().exits(0).says("no answer from inventory");
    assert_eq!(Log::of(&home).endings(), [Ending::Unsent]);
}

/// A server whose tool `slow` answers once the latch is open.
pub fn slow_server() -> (McpServer, Latch) {
    let latch = Latch::default();
    let held = latch.clone();
    let server = McpServer::with(move |_, body| {
        if body["params"]["name"] == "slow" {
            held.wait();
        }
        None
    });
    (server, latch)
}

/// Sends a call, and does not read the response.
pub fn send_only(witness: &Running, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(witness.url.split('/').nth(2).unwrap()).unwrap();
    let head = "POST /inventory HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";
    write!(stream, "{head}content-length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream
}

#[test]
fn a_slow_call_times_out_and_holds_up_no_other() {
    let (home, (server, latch)) = (Home::new(), slow_server());
    let witness = Running::start(&home, &server, &["--call-timeout", "2"]);
    let mut slow = BufReader::new(send_only(&witness, &call("slow", json!({})))).lines();
    until(|| server.calls().len() == 1);
    assert_eq!(witness.call("set_stock", json!({})).0, 200);
    assert_eq!(slow.next().unwrap().unwrap(), "HTTP/1.1 504 Gateway Timeout");
    witness.stop().exits(0);
    latch.open();
    assert_eq!(Log::of(&home).endings(), [Ending::Result, Ending::Unanswered]);
}

#[test]
fn a_result_is_logged_though_its_caller_has_left_and_the_witness_is_stopping() {
    let (home, (server, latch)) = (Home::new(), slow_server());
    let witness = Running::start(&home, &server, &[]);
    let caller = send_only(&witness, &call("slow", json!({})));
    until(|| server.calls().len() == 1);
    drop(caller);
    let address = witness.url.split('/').nth(2).unwrap().to_owned();
    std::thread::scope(|scope| {
        scope.spawn(|| witness.stop().exits(0));
        until(|| TcpStream::connect(&address).is_err());
        latch.open();
    });
    assert_eq!(Log::of(&home).endings(), [Ending::Result]);
}

#[test]
fn a_stop_ends_the_streams_that_a_server_keeps_open() {
    let server = McpServer::with(|request, _| {
        let stay =
            |stream: &mut TcpStream| stream.write_all(STREAM.as_bytes()).and_then(|()| stream.read(&mut [0]).map(drop));
        (request.method == "GET").then(|| Response::Raw(Box::new(stay)))
    });
    let home = Home::new();
    let witness = Running::start(&home, &server, &[]);
    let stream = witness.client.get(&witness.url).header("mcp-session-id", witness.connect()).send().unwrap();
    witness.stop().exits(0);
    // A stream that was still open at the end of the grace period would have been broken off.
    assert_eq!(stream.text().unwrap(), "");
}

#[test]
fn a_tool_that_was_once_listed_as_a_write_stays_one_unless_the_policy_says() {
    let as_reads =
        json!({"id": 7, "result": {"tools": [{"name": "set_stock", "annotations": {"readOnlyHint": true}}]}});
    let server =
        McpServer::with(move |request, _| request.headers.get("x-later").map(|_| raw(200, "", &as_reads.to_string())));
    let home = Home::new();
    home.write("policy.toml", "[tools]\nread = ['inventory/append_note']\nwrite = ['inventory/get_stock']");
    let witness = Running::start(&home, &server, &["--policy", "policy.toml"]);
    witness.connect();
    reply(witness.post(request("tools/list")).header("x-later", "1"));
    for tool in ["set_stock", "append_note", "get_stock", "state_hash", "unlisted"] {
        witness.call(tool, json!({}));
    }
    witness.stop().exits(0);
    assert_eq!(
        Log::of(&home).calls().iter().map(|call| call.write).collect::<Vec<_>>(),
        [true, false, true, false, true]
    );
}

#[test]
fn credentials_are_passed_on_and_never_logged() {
    let server = McpServer::with(|request, _| {
        let said = json!({"id": 7, "error": {"message": format!("{:?}", request.headers.get("authorization"))}});
        Some(Response::Json(401, said.to_string()))
    });
    let home = Home::new();
    let witness = Running::start(&home, &server, &[]);
    let (status, text) = reply(witness.post(call("set_stock", json!({}))).bearer_auth("callers-secret"));
    assert!(status == 401 && text.contains("Bearer callers-secret"), "{text}");
    assert!(!witness.stop().exits(0).stderr.contains("callers-secret"));
    assert!(!String::from_utf8_lossy(&home.read("log/witness-00000001.jsonl")).contains("callers-secret"));
    assert_eq!(Log::of(&home).endings(), [Ending::Unreadable]);
}

#[test]
fn a_witness_that_holds_the_credential_demands_one() {
    let (home, server) = (Home::new(), McpServer::start());
    let target = server.target();
    let command = || {
        let mut command = home.command(&arguments(&target, &[]));
        command.env("PROOFMARK_MCP_TOKEN", "servers-secret");
        command
    };
    crate::support::home::Ran::of(&mut command()).exits(2).says("set PROOFMARK_WITNESS_TOKEN");
    let witness = Running::of(command().env("PROOFMARK_WITNESS_TOKEN", "witness-secret\n"));
    let post = || witness.post(call("set_stock", json!({})));
    assert_eq!([reply(post()).0, reply(post().bearer_auth("servers-secret")).0], [401, 401]);
    assert_eq!(server.requests().len(), 0);
    assert_eq!(reply(post().bearer_auth("witness-secret")).0, 200);
    assert_eq!(reply(post().header("x-proofmark-token", "witness-secret").bearer_auth("other")).0, 200);
    witness.stop().exits(0);

    for request in server.requests() {
        assert_eq!(request.headers["authorization"], "Bearer servers-secret");
        assert!(!request.headers.contains_key("x-proofmark-token"));
    }
    assert!(Log::of(&home).segments[0].opening.run.connectors[0].holds_credential);
    assert!(!String::from_utf8_lossy(&home.read("log/witness-00000001.jsonl")).contains("-secret"));
}
