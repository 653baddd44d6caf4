//! What `replay` refuses to send, and what it leaves when it breaks.

use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::home::Ran;
use crate::support::http::Response;
use crate::support::session::allow;
use crate::upgrades::fixture::{Mcp, User, begun, events, faithfully, reply};

#[test]
fn denied_unapproved_undeclared_and_doubtful_writes_are_never_sent() {
    let mut work = begun();
    work.denied("a", "inventory/set_stock", json!({"sku": "denied"}))
        .ungated("b", "inventory/set_stock", json!({"sku": "unapproved"}), "{}")
        .ungated("c", "inventory/append_note", json!({"sku": "undeclared"}), "{}")
        .approved("d", "inventory/set_stock", json!({"sku": "approved"}), "{}")
        .approved("e", "inventory/delete_item", json!({"sku": "forbidden"}), "{}");
    work.call("f", "inventory/set_stock", json!({"sku": "unanswered"}))
        .request("f")
        .done()
        .turn([allow("f")])
        .end("cancelled");
    work.turn_after(None, [crate::support::session::message("More.")]);
    work.call("g", "inventory/set_stock", json!({"sku": "pending"})).request("g").done();
    let (user, server) = (User::with(&work), Mcp::faithful());
    user.0.write("policy.toml", "[tools]\nforbid = [\"inventory/delete_item\"]");
    let ran =
        user.replay(&server, "--policy policy.toml -o out.jsonl").exits(0).says("the verdict on work.jsonl is fail");
    assert_eq!(server.calls(), [r#"set_stock {"sku":"approved"}"#]);
    assert_eq!(ran.stderr.matches("not sending").count(), 4, "{}", ran.stderr);
}

#[test]
fn nothing_is_sent_from_a_bundle_that_cannot_be_relied_on() {
    let server = Mcp::faithful();
    let refused = |prepare: fn(&User), options: &str, why: &str| {
        let user = User::new();
        prepare(&user);
        user.replay(&server, &format!("{options} -o out.jsonl")).exits(2).says(why);
        assert!(!user.0.list("").iter().any(|name| name.starts_with("out")));
    };
    refused(|user| user.0.write("work.jsonl", user.0.text("work.jsonl").replace("nut", "NUT")), "", "altered content");
    refused(|user| drop(user.run("keygen -o other").exits(0)), "--trust other.pub", "it is signed by");
    refused(|user| user.withhold("work.jsonl", "/tool_calls/0/function/arguments"), "", "are withheld");
    refused(|user| user.0.write("again.jsonl", user.0.read("work.jsonl")), "again.jsonl", "same session");
    refused(|user| user.0.write("work.jsonl", begun().done().bundle()), "", "no MCP call");
    refused(|_| {}, "--allow-unsigned", "unexpected argument");
    refused(|_| {}, "--probe stock=file:missing", "probe stock");
    assert!(server.calls().is_empty());
}

#[test]
fn a_replay_is_not_a_source() {
    let (user, server) = (User::new(), Mcp::faithful());
    user.replay(&server, "-o out.jsonl").exits(0);
    user.run("replay out.jsonl --dry-run").exits(2).says("holds no approvals");
}

#[test]
fn writes_are_shown_and_need_a_yes() {
    let (user, server) = (User::new(), Mcp::faithful());
    let mut command = user.0.command(&["replay", "work.jsonl", "--to", &server.url(), "-o", "out.jsonl"]);
    Ran::with_input(&mut command, b"y\n").exits(2).says(r#"set_stock {"quantity":7,"sku":"nut"}"#).says("pass --yes");
    assert!(server.held.lock().unwrap().requests.is_empty());
}

#[test]
fn no_file_is_lost() {
    let (user, server) = (User::new(), Mcp::faithful());
    user.0.write("taken.jsonl", "mine");
    user.replay(&server, "-o taken.jsonl").exits(2).says("already exists");
    user.replay(&server, "-o ./work.jsonl --force").exits(2).says("being read");
    assert!(server.calls().is_empty());
}

#[test]
fn a_read_is_not_sent_to_a_server_on_which_it_writes() {
    let user = User::with(begun().ungated("a", "inventory/get_stock", json!({}), "1").done());
    let server = Mcp::faithful().with(|held| held.tools[0]["annotations"]["readOnlyHint"] = false.into());
    user.replay(&server, "-o out.jsonl").exits(2).says("this server says that it writes");
    assert!(server.calls().is_empty());
    user.0.write("policy.toml", "[tools]\nread = [\"inventory/get_stock\"]");
    user.replay(&server, "-o out.jsonl --policy policy.toml").exits(0);
}

#[test]
fn however_a_call_breaks_it_is_sent_once_and_the_replay_is_kept_as_unfinished() {
    type Answer = fn(&Value) -> Response;
    let breaks: [(&str, Answer); 9] = [
        ("a lost session", |_| Response::Json(404, String::new())),
        ("an overloaded server", |_| {
            Response::bytes("HTTP/1.1 503 Busy\r\nretry-after: 0\r\ncontent-length: 0\r\n\r\n")
        }),
        ("a redirect", |_| Response::bytes("HTTP/1.1 307 Again\r\nlocation: /mcp\r\ncontent-length: 0\r\n\r\n")),
        ("a closed connection", |_| Response::bytes("")),
        ("a cut stream", |_| events("")),
        ("a cut stream that could be resumed", |_| events("id: 1\nretry: 10\ndata:\n\n")),
        ("no JSON", |_| Response::Json(200, "<html>".to_owned())),
        ("no answer", |_| Response::Json(202, String::new())),
        ("a wish for more input", |request| {
            Response::Json(
                200,
                reply(request, json!({"result": {"resultType": "input_required", "requestState": "s"}})),
            )
        }),
    ];
    for (what, answer) in breaks {
        let (user, server) = (User::new(), Mcp::raw(move |request, _| answer(request)));
        let ran = user.replay(&server, "--timeout 3 -o out.jsonl");
        assert!(ran.code == 2 && ran.stderr.contains("call 1 of 2"), "{what}: {ran:?}");
        assert_eq!(server.calls().len(), 1, "{what}");
        assert!(
            user.0.text("out.jsonl").contains(r#""sku":"bolt""#) && !user.0.text("out.jsonl").contains("127.0.0.1"),
            "{what}"
        );
        assert_eq!(user.judge("verify out.jsonl", ""), "3 replay-unfinished", "{what}");
    }
}

#[test]
fn a_probe_that_fails_stops_the_replay_and_its_comparison_accuses_no_one() {
    let (user, old) = (User::new(), Mcp::faithful());
    let new = Mcp::answering(|call, held| (faithfully(call, held), held.state.take()).0);
    user.replay(&old, &format!("{} -o old.jsonl", old.probe())).exits(0);
    user.replay(&new, &format!("{} -o new.jsonl", new.probe())).exits(2).says("after call 1 of 2: probe stock");
    assert_eq!(new.calls().len(), 1);
    assert_eq!(user.compare(""), "3 call-not-comparable outcome-unobserved replay-unfinished");
}

/// Sends `signal` to a replay while its second call of three is under way.
#[cfg(unix)]
fn signalled(signal: &'static str) -> (User, Mcp) {
    let (tell_id, id) = mpsc::channel::<u32>();
    let id = std::sync::Mutex::new(id);
    let server = Mcp::answering(move |call, held| {
        if held.calls.len() == 2 {
            let line = format!("kill -{signal} {}", id.lock().unwrap().recv().unwrap());
            assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
        }
        faithfully(call, held)
    });
    let user = User::with(&crate::upgrades::fixture::setting(&[("bolt", 5), ("nut", 7), ("washer", 9)]));
    let mut replay = user.0.command(&["replay", "work.jsonl", "--to", &server.url(), "--yes", "-o", "out.jsonl"]);
    let mut child = replay.stderr(std::process::Stdio::null()).spawn().unwrap();
    tell_id.send(child.id()).unwrap();
    assert!(!child.wait().unwrap().success());
    assert_eq!(server.calls().len(), 2);
    (user, server)
}

#[cfg(unix)]
#[test]
fn an_interrupted_replay_records_the_call_under_way() {
    let (user, _) = signalled("TERM");
    user.run("verify out.jsonl").exits(3).says("interrupted after call 2 of 3");
}

#[cfg(unix)]
#[test]
fn a_killed_replay_leaves_what_it_sent_and_is_not_repeated_by_accident() {
    let (user, server) = signalled("KILL");
    assert!(user.0.text("out.jsonl.partial").contains(r#""sku":"bolt""#));
    assert_eq!(user.judge("verify out.jsonl.partial", ""), "1 seal-missing");
    user.replay(&server, "-o out.jsonl").exits(2).says("did not end");
    user.replay(&server, "-o out.jsonl --force").exits(0);
    assert!(!user.0.path("out.jsonl.partial").exists());
}
