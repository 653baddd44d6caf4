//! `proofmark doctor`.

use serde_json::{Value, json};

use crate::recorder::site::{GATED, spec};
use crate::recorder::stand_in::StandIn;
use crate::support::home::Ran;
use crate::support::http::{Response, Stub};

fn statuses(ran: Ran) -> String {
    let words = |claim: &Value| format!("{} {}", claim["claim"], claim["status"]).replace('"', "");
    ran.json()["claims"].as_array().unwrap().iter().map(words).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_agent_is_held_to_its_gates() {
    let (server, site) = StandIn::start();
    let mut unlisted = spec(&GATED);
    unlisted["mcp_servers"][0]["name"] = "billing".into();
    for (name, spec) in [("careful", spec(&GATED)), ("loose", spec(&["@destructive"])), ("other", unlisted)] {
        server.forge().agents.insert(name.to_owned(), json!({"id": name, "name": name, "manifest": spec}));
    }
    server.forge().version = "0.2.1";
    site.run(&["doctor"])
        .exits(1)
        .says("loose: ungated writes: inventory/set_stock")
        .says("gates only destructive tools");
    assert_eq!(
        statuses(site.run(&["doctor", "--format", "json"])),
        "reachable pass, version pass, credentials pass, catalogs pass, model-provider pass, sandbox-provider fail, \
         agent pass, agent fail, agent unproven"
    );
    site.home.write("policy.toml", "[tools]\nread = ['inventory/set_stock']");
    site.run(&["doctor", "--policy", "policy.toml"]).exits(3).says("cannot list the tools of: billing");

    server.hook(|_, request| {
        request.target.ends_with("/tools").then(|| Response::Json(200, r#"{"data":[{"name":"tag"}]}"#.to_owned()))
    });
    let report = site.run(&["doctor", "--format", "json"]).exits(3).json();
    assert_eq!(report["claims"][6]["ungated_undeclared"], json!(["inventory/tag"]));
    assert_eq!(server.asked("GET"), server.forge().requests.len() - 2, "it wrote to the server");
}

#[test]
fn each_claim_can_fail_alone() {
    let (server, site) = StandIn::playing("0.3.0");
    site.run(&["doctor"]).exits(0).says("does not show that any works");
    let empty = r#"{"data":[]}"#;
    let cases = [
        ("/sessions", 401, "{}", 1, "credentials fail"),
        ("/sessions", 200, "<html>", 2, "reachable error"),
        ("/catalogs/skills", 200, empty, 1, "catalogs fail"),
        ("/settings/model", 200, empty, 1, "model-provider fail"),
        ("/settings/", 403, "{}", 0, "model-provider unproven"),
        ("/capabilities", 200, r#"{"data":{"sandbox":{"enabled":true}}}"#, 0, "sandbox-provider pass"),
        ("/healthz", 401, "{}", 0, "version unproven"),
        ("/agents", 200, "{}", 3, "agent unproven"),
    ];
    for (path, status, body, code, claim) in cases {
        server.hook(move |_, request| request.target.contains(path).then(|| Response::Json(status, body.to_owned())));
        let claims = statuses(site.run(&["doctor", "--format", "json"]).exits(code));
        assert!(claims.contains(claim), "{claims}");
    }
}

#[test]
fn it_says_which_connectors_are_witnessed_and_asks_for_a_preloaded_tool() {
    let (server, site) = StandIn::playing("0.3.0");
    let witness = Stub::start(|request| {
        assert!(request.target == "/healthz" && !request.headers.contains_key("authorization"));
        Response::bytes("HTTP/1.1 200 OK\r\nserver: proofmark-witness\r\ncontent-length: 0\r\n\r\n")
    });
    let other = Stub::start(|_| Response::Json(200, "{}".to_owned()));
    let at = |stub: &Stub, name: &str| json!({"name": name, "url": format!("{}/{name}", stub.url())});
    let connectors = json!({"data": [at(&witness, "inventory"), at(&other, "mail")]}).to_string();
    server.hook(move |_, request| {
        (request.target == "/api/v1/mcp-servers").then(|| Response::Json(200, connectors.clone()))
    });
    let save = |preloaded: Value| {
        let mut spec = spec(&GATED);
        (spec["mcp_servers"][0]["preload"], spec["mcp_servers"][0]["preload_tools"]) = (false.into(), preloaded);
        server.forge().agents.insert("clerk".to_owned(), json!({"id": "clerk", "name": "clerk", "manifest": spec}));
    };
    save(json!([]));
    site.run(&["doctor"]).says("witnessed: inventory; not mail").says("clerk: no tool of inventory is preloaded");
    save(json!(["get_stock"]));
    assert!(statuses(site.run(&["doctor", "--format", "json"])).ends_with("agent pass, witness pass"));
    site.home.write("policy.toml", "[witness]\nconnectors = ['inventory', 'mail']");
    site.run(&["doctor", "--policy", "policy.toml"]).says("none answers from here for mail");
}

#[test]
fn it_says_what_no_gate_can_cover() {
    let (server, site) = StandIn::start();
    let doctor = |version, preload: bool| {
        let mut spec = spec(&GATED);
        spec["mcp_servers"][0]["preload"] = preload.into();
        server.forge().agents.insert("a".to_owned(), json!({"id": "a", "name": "a", "manifest": spec}));
        server.forge().version = version;
        site.run(&["doctor"]).exits(0).stdout
    };
    for (said, expected) in [(doctor("0.185.1", false), true), (doctor("0.3.0", true), false)] {
        let lines = ["set preload on inventory", "memory_add and push_artifact"];
        assert_eq!(lines.map(|line| said.contains(line)), [expected; 2], "{said}");
    }
}
