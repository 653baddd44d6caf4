//! Requests and options that the witness turns away.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use super::rig::{McpServer, Running, arguments, call, raw, reply, request};
use crate::support::home::Home;

#[test]
fn a_body_that_could_be_read_in_two_ways_is_not_forwarded() {
    let (home, server) = (Home::new(), McpServer::start());
    let witness = Running::start(&home, &server, &[]);
    let with_params = |params: &str| format!(r#"{{"id":1,"method":"tools/call","params":{params}}}"#);
    let cases = [
        (format!("[{}]", call("set_stock", json!({}))), "a batch"),
        (r#"{"id":1,"method":"tools/call","method":"ping"}"#.into(), "repeats a key"),
        (with_params(r#"{"name":"a","arguments":{"n":1,"\u006e":2}}"#), "repeats a key"),
        (r#"{"id":1,"method":"ping","Method":"tools/call"}"#.into(), "a member that JSON-RPC does not"),
        (with_params(r#"{"name":"get_stock","NAME":"set_stock"}"#), "could be taken for"),
        (with_params(r#"{"name":"a","argumentſ":{}}"#), "could be taken for"),
        (with_params(r#"["set_stock",{}]"#), "does not name a tool"),
        (with_params(r#"{"name":"get_\ud800"}"#), "does not name a tool"),
        (r#"{"id":1,"method":"Tools/Call ","params":{"name":"a"}}"#.into(), "exactly tools/call"),
        (r#"{"method":"tools/call","params":{"name":"a"}}"#.into(), "with an id"),
        (r#"{"id":1,"method":["tools/call"]}"#.into(), "not a string"),
        (request("ping") + &call("set_stock", json!({})), "the body is"),
        (format!("\u{feff}{}", call("set_stock", json!({}))), "the body is"),
        (String::new(), "the body is"),
    ];
    for (body, why) in cases {
        let (status, text) = reply(witness.post(body.clone()));
        assert!(status == 400 && text.contains(why), "{body}: {status} {text}");
    }
    assert!(reply(witness.post(b"{\"method\":\"\xff\"}".to_vec())).1.contains("not UTF-8"));
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn headers_must_agree_with_the_body() {
    let (home, server) = (Home::new(), McpServer::start());
    let witness = Running::start(&home, &server, &[]);
    let body = || call("set_stock", json!({"sku": "bolt", "place": {"shelf": 4}}));
    let with = |name: &str, value: &str| reply(witness.post(body()).header(name, value));
    for (name, value) in [("mcp-method", "ping"), ("mcp-name", "get_stock"), ("mcp-param-sku", "nut")] {
        let (status, text) = with(name, value);
        assert!(status == 400 && text.contains("-32020") && text.contains(r#""id":7"#), "{name}: {text}");
    }
    assert_eq!([with("content-encoding", "gzip").0, with("content-type", "text/plain").0], [415, 415]);
    let typed =
        |content_type| reply(witness.client.post(&witness.url).header("content-type", content_type).body(body())).0;
    assert_eq!([typed("application/json; charset=utf-16"), typed("text/plain")], [415, 415]);
    assert_eq!(server.requests().len(), 0);

    assert_eq!(typed("Application/JSON; charset=UTF-8"), 200);
    for (name, value) in
        [("mcp-method", "tools/call"), ("mcp-name", "=?base64?c2V0X3N0b2Nr?="), ("mcp-param-shelf", "4")]
    {
        assert_eq!(with(name, value).0, 200, "{name}");
    }
}

#[test]
fn only_its_routes_verbs_and_sizes_are_served() {
    let (home, server) = (Home::new(), McpServer::start());
    let witness = Running::start(&home, &server, &[]);
    let post = |path| {
        reply(witness.client.post(witness.at(path)).header("content-type", "application/json").body(request("ping")))
    };
    assert!(post("mcp").1.contains("it serves /inventory"));
    assert_eq!([post("inventory/admin").0, post("inventory?tenant=2").0], [404, 400]);
    assert_eq!(reply(witness.client.put(&witness.url).body(request("ping"))).0, 405);
    assert_eq!(reply(witness.client.delete(&witness.url).body(call("set_stock", json!({})))).0, 405);

    let mut stream = std::net::TcpStream::connect(witness.url.split('/').nth(2).unwrap()).unwrap();
    write!(stream, "POST /inventory HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", (16 << 20) + 1)
        .unwrap();
    assert_eq!(BufReader::new(stream).lines().next().unwrap().unwrap(), "HTTP/1.1 413 Payload Too Large");
    assert_eq!(server.requests().len(), 0);
    assert_eq!([post("inventory/").0, witness.health()], [200, 200]);
}

#[test]
fn a_web_page_may_call_only_from_loopback_or_an_origin_that_was_named() {
    let (home, server) = (Home::new(), McpServer::start());
    let witness = Running::start(&home, &server, &["--allow-origin", "https://Console.example/"]);
    let from = |origin| reply(witness.post(request("ping")).header("origin", origin)).0;
    assert_eq!(
        ["https://other.example", "http://localhost.example", "http://console.example", "null"].map(from),
        [403; 4]
    );
    assert_eq!(server.requests().len(), 0);
    assert_eq!(["http://localhost:3000", "http://[::1]", "https://console.example"].map(from), [200; 3]);
}

#[test]
fn an_oauth_or_legacy_connector_is_told_the_cause() {
    let (home, server) = (Home::new(), McpServer::with(|_, _| Some(raw(405, "", ""))));
    let witness = Running::start(&home, &server, &[]);
    assert_eq!(reply(witness.post(request("initialize"))).0, 405);
    assert!(reply(witness.client.get(&witness.url)).1.contains("legacy HTTP+SSE"));
    assert!(
        reply(witness.client.get(witness.at(".well-known/oauth-protected-resource/inventory"))).1.contains("OAuth")
    );
    witness.stop().exits(0).says("inventory answered 405 Method Not Allowed: it may speak only legacy").says("OAuth");
}

#[test]
fn a_mistake_in_the_options_is_named_and_starts_no_log() {
    let (home, server) = (Home::new(), McpServer::start());
    let (target, taken) = (server.target(), server.stub.address.to_string());
    let refuses = |target: &str, more: &[&str], why: &str| {
        let ran = home.run(&arguments(target, more)).exits(2).says(why);
        assert!(!home.path("log").exists() && !ran.stderr.contains("hunter2"), "{why}");
    };
    refuses("http://user:hunter2@localhost/mcp?a=b", &[], "--to needs a name");
    refuses("inventory=localhost:9000", &[], "not an http or https URL");
    refuses("inventory=command:true", &[], "speaks Streamable HTTP");
    refuses(&target.replace("inventory", "healthz"), &[], "the witness's own route");
    refuses(&target.replace("//", "//user:hunter2@"), &[], "PROOFMARK_WITNESS_TOKEN");
    refuses(&target, &["--to", &target], "the same name");
    refuses(&target, &["--server", &server.stub.url()], "only asked under --enforce");
    refuses(&target, &["--allow-origin", "console"], "not a web origin");
    home.run(&["witness", "--to", &target, "-o", "log", "--listen", &taken]).exits(2).says("cannot listen on");
}
