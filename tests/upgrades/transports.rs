//! How calls and answers travel: exactly, over resumed streams, in revision 2026-07-28, and to a command.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::http::{Request, Response, Stub};
use crate::support::session::{allow, tool_call};
use crate::upgrades::fixture::{Mcp, User, begun, events, reply, setting, text};

/// A server that leaves everything to `answer`, and the requests that it got.
fn scripted(answer: impl Fn(&Request, &Value) -> Response + Send + Sync + 'static) -> (Stub, Arc<Mutex<Vec<Request>>>) {
    let seen = Arc::<Mutex<Vec<_>>>::default();
    let shared = seen.clone();
    let stub = Stub::start(move |request| {
        shared.lock().unwrap().push(request.clone());
        answer(request, &serde_json::from_slice(&request.body).unwrap_or_default())
    });
    (stub, seen)
}

fn result(message: &Value, result: Value) -> Response {
    Response::Json(200, reply(message, json!({"result": result})))
}

#[test]
fn arguments_go_as_trueforge_sent_them() {
    let mut call = tool_call("a", "inventory/set_stock", &json!({}));
    call["function"]["arguments"] = json!(r#"{"z":1.0,"a":"\uD800","7":9007199254740993,"z":1e999}"#);
    let mut work = begun();
    work.calls([call]).request("a").done().turn([allow("a")]).respond("a", "{}").done();
    let (stub, seen) = scripted(|request, message| match message["method"].as_str() {
        Some("initialize") => result(message, json!({"protocolVersion": "2025-11-25"})),
        Some("tools/list") => result(message, json!({"tools": []})),
        _ => result(&json!({"id": 3}), json!({"content": [], "bytes": request.body.len()})),
    });
    User::with(&work).run(&format!("replay work.jsonl --to {} --yes -o out.jsonl", stub.url())).exits(0);
    let sent = String::from_utf8(seen.lock().unwrap()[3].body.clone()).unwrap();
    assert!(sent.contains(r#""arguments":{"7":9007199254740992,"z":null,"a":"\ud800"}"#), "{sent}");
}

#[test]
fn an_answer_is_stored_with_every_value_as_the_server_gave_it() {
    let answering = |big: &'static str| {
        Mcp::raw(move |request, held| {
            held.state["calls"] = held.calls.len().into();
            let content = r#"[{"type":"text","text":"\ud800","annotations":{"priority":0.8},"later":true}]"#;
            let result = format!(r#"{{"content":{content},"structuredContent":{{"n":{big}}}}}"#);
            Response::Json(200, format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request["id"]))
        })
    };
    let user = User::new().replay_both(&answering("123456789012345678901234"), &answering("123456789012345678901235"));
    for exact in [r#"priority\":0.8}"#, r"\\ud800", "later", "123456789012345678901234"] {
        assert!(user.0.text("old.jsonl").contains(exact), "{exact}");
    }
    assert_eq!(user.compare(""), "1 result-differs");
}

#[test]
fn a_closed_stream_is_resumed_and_the_call_is_not_sent_again() {
    let (stub, seen) =
        scripted(|request, message| match (request.headers.get("last-event-id"), message["method"].as_str()) {
            (Some(last), _) if last == "first" => {
                events("id: second\ndata: {\"jsonrpc\":\"2.0\",\"id\":\"p\",\"method\":\"ping\"}\n\n")
            }
            (Some(_), _) => events(&format!("id: third\ndata: {}\n\n", reply(&json!({"id": 3}), text("resumed")))),
            (_, Some("initialize")) => result(message, json!({"protocolVersion": "2025-11-25"})),
            (_, Some("tools/list")) => result(message, json!({"tools": []})),
            (_, Some("tools/call")) => events("id: first\nretry: 10\ndata:\n\ndata: {\"cut"),
            _ => Response::Json(202, String::new()),
        });
    let user = User::with(&setting(&[("bolt", 5)]));
    user.run(&format!("replay work.jsonl --to {} --yes -o out.jsonl", stub.url())).exits(0);
    assert!(user.0.text("out.jsonl").contains("resumed"));
    let bodies: Vec<_> =
        seen.lock().unwrap().iter().map(|request| String::from_utf8(request.body.clone()).unwrap()).collect();
    assert_eq!(bodies.iter().filter(|body| body.contains("tools/call")).count(), 1);
    assert!(bodies.contains(&r#"{"jsonrpc":"2.0","id":"p","result":{}}"#.to_owned()));
}

#[test]
fn a_server_without_initialize_is_spoken_to_in_the_stateless_revision() {
    let (stub, seen) = scripted(|_, message| match message["method"].as_str().unwrap() {
        "initialize" => {
            Response::Json(400, json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32020}}).to_string())
        }
        "server/discover" => {
            let about = json!({"io.modelcontextprotocol/serverInfo": {"name": "modern", "version": "2"}});
            result(message, json!({"supportedVersions": ["2026-07-28"], "_meta": about}))
        }
        "tools/list" if message["params"]["cursor"].is_null() => {
            result(message, json!({"tools": [], "nextCursor": "2"}))
        }
        "tools/list" => {
            let properties = json!({"sku": {"x-mcp-header": "Sku"}, "quantity": {"x-mcp-header": "N"}, "absent": {"x-mcp-header": "A"}});
            result(message, json!({"tools": [{"name": "set_stock", "inputSchema": {"properties": properties}}]}))
        }
        _ => result(message, json!({"resultType": "complete", "content": []})),
    });
    let user = User::with(&setting(&[("Hello, 世界", 5)]));
    user.run(&format!("replay work.jsonl --to {} --yes -o out.jsonl", stub.url())).exits(0);
    assert!(user.0.text("out.jsonl").contains("modern"));
    let call = seen.lock().unwrap()[4].clone();
    let headers = ["protocol-version", "method", "name", "param-sku", "param-n", "param-a"];
    assert_eq!(
        headers.map(|name| call.headers.get(&format!("mcp-{name}")).map_or("", String::as_str)),
        ["2026-07-28", "tools/call", "set_stock", "=?base64?SGVsbG8sIOS4lueVjA==?=", "5", ""]
    );
    let body: Value = serde_json::from_slice(&call.body).unwrap();
    assert_eq!(body["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"], "2026-07-28");
}

#[cfg(unix)]
#[test]
fn a_command_is_started_without_our_credentials_and_its_end_is_reported() {
    let user = User::with(&setting(&[("bolt", 5)]));
    let script = r#"
        say() { echo "{\"jsonrpc\":\"2.0\",\"id\":$1,\"result\":$2}"; }
        echo "Listening..."
        read line; say 1 '{"protocolVersion":"2025-06-18"}'
        read line; read line; say 2 '{"tools":[]}'
        read line; [ "$1" = crash ] && exit 7
        [ "$1" = hang ] && sleep 60
        say 3 "{\"content\":[],\"token\":\"<$PROOFMARK_MCP_TOKEN>\"}"
        read line; say 4 '{"tools":[]}'
        read line || echo closed > ended"#;
    user.0.write("server.sh", script);
    let replay = |to: &str| {
        let mut command = user.0.command(&[
            "replay",
            "work.jsonl",
            "--to",
            to,
            "--yes",
            "--force",
            "--timeout",
            "2",
            "-o",
            "out.jsonl",
        ]);
        crate::support::home::Ran::of(command.env("PROOFMARK_MCP_TOKEN", "mcp-secret-1"))
    };
    replay("command:A=b sh server.sh").exits(0);
    assert!(user.0.text("out.jsonl").contains("<>") && !user.0.text("out.jsonl").contains("server.sh"));
    assert_eq!(user.0.text("ended"), "closed\n");
    replay("inventory=command:sh server.sh crash")
        .exits(2)
        .says("got no answer and may have run: it ended with exit status: 7");
    replay("command:sh server.sh hang").exits(2).says("it took over 2 s");
    assert_eq!(user.judge("verify out.jsonl", ""), "3 replay-unfinished");
    replay("command:no-such-server").exits(2).says("cannot talk MCP").says("standard input and output");
}
