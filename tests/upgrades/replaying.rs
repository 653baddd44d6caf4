//! What `replay` sends, where to, and what it records.

use proofmark::MadeBy;
use proofmark::internals::bundle::{EntryKind, Header};
use serde_json::{Value, json};

use crate::support::captures::{Capture, WRITES_DECLARED};
use crate::support::home::{Ran, words};
use crate::support::session::{bundle_under, tool_call};
use crate::support::{self};
use crate::upgrades::fixture::{Mcp, User, begun, events, faithfully, reply, setting, text};

#[test]
fn calls_go_in_order_with_a_reading_at_the_start_after_each_write_and_at_the_end() {
    let mut work = begun();
    let wrapped =
        json!({"mcp_server": "inventory", "tool_name": "set_stock", "input": {"sku": "bolt", "quantity": 5.0}});
    work.ungated("a", "inventory/get_stock", json!({"sku": "bolt"}), "1")
        .approved("b", "call_tool", wrapped, "{}")
        .ungated("c", "get_current_datetime", json!({}), "noon")
        .ungated("d", "call_tool", json!({"mcp_server": "inventory", "tool_name": "state_hash"}), "x")
        .done();
    let (user, server) = (User::with(&work), Mcp::faithful());
    let ran = user.replay(&server, &format!("{} -o out.jsonl", server.probe())).exits(0);
    assert_eq!(ran.stdout, "out.jsonl\n");
    assert_eq!(
        server.calls(),
        [r#"get_stock {"sku":"bolt"}"#, r#"set_stock {"quantity":5,"sku":"bolt"}"#, "state_hash {}"]
    );

    let bundle = user.0.text("out.jsonl");
    let kind = |line: &str| {
        serde_json::from_str::<Value>(line).unwrap()["entry"]["kind"].as_str().unwrap_or("seal").to_owned()
    };
    let kinds: Vec<_> = bundle.lines().map(kind).collect();
    assert_eq!(kinds.join(" "), "header source tools probe call call probe call probe notice seal");
    assert!(bundle.contains(&proofmark::Digest::of(user.0.read("work.jsonl")).to_string()));
    assert!(!bundle.contains("127.0.0.1"));
    assert_eq!(user.judge("verify out.jsonl", ""), "0");
    let report = user.run("verify out.jsonl").says("Calls sent: 3, of which writes: 1.").stdout;
    assert!(!report.contains("not sent"), "{report}");
    assert_eq!(user.0.list(""), [".config", "out.jsonl", "policy.toml", "work.jsonl"]);
}

#[test]
fn a_call_that_waited_is_sent_where_it_ran() {
    let mut work = begun();
    work.on_thread("helper").call("late", "inventory/set_stock", json!({"sku": "nut"})).request("late");
    work.on_thread("other").ungated("early", "inventory/get_stock", json!({}), "1").done();
    work.turn([crate::support::session::decision("helper", "late", "allow")])
        .on_thread("helper")
        .respond("late", "{}")
        .done();
    let listed = User::with(&work).run("replay work.jsonl --dry-run").exits(0).stdout;
    assert_eq!(listed, "read   inventory/get_stock {}\nwrite  inventory/set_stock {\"sku\":\"nut\"}\n");
}

#[test]
fn no_captured_session_yields_a_call_that_its_server_did_not_run() {
    let policy = proofmark::Policy::parse(WRITES_DECLARED.as_bytes()).unwrap();
    let terms = proofmark::Terms { policy, ..crate::support::terms("") };
    let mut writes = 0;
    for capture in Capture::all() {
        // One session was deleted before it could be recorded.
        let Ok(bundle) = capture.try_bundle() else { continue };
        let mut plan = proofmark::internals::replay::Plan::default();
        plan.add(&terms, &capture.name, bundle.as_slice(), &[]).unwrap();
        let approved = crate::support::verify_on(&terms, &bundle).writes;
        let approved = approved.iter().filter(|write| write.approval == proofmark::Approval::Approved).count();
        let planned = plan.calls().iter().filter(|call| call.write).count();
        assert!(planned <= approved, "{}", capture.name);
        for call in plan.calls() {
            let name = format!("\"{}\"", call.sent.tool.name);
            let planned = plan.calls().iter().filter(|other| other.sent.tool == call.sent.tool).count();
            assert!(
                planned <= capture.truth().matches(&name).count(),
                "{} would send {}",
                capture.name,
                call.sent.tool
            );
        }
        writes += planned;
    }
    assert!(writes > 20, "only {writes} writes were planned");
}

#[test]
fn a_dry_run_contacts_nothing_and_writes_nothing() {
    let (user, server) = (User::new(), Mcp::faithful());
    user.replay(&server, &format!("{} --dry-run -o out.jsonl", server.probe()))
        .exits(0)
        .says(r#"write  inventory/set_stock {"quantity":7"#);
    assert!(server.held.lock().unwrap().requests.is_empty());
    assert_eq!(user.0.list(""), [".config", "work.jsonl"]);
}

#[test]
fn several_bundles_go_in_the_order_given() {
    let (user, server) = (User::with(&setting(&[("washer", 3)])), Mcp::faithful());
    user.0.write("first.jsonl", Capture::load("write-approved").bundle());
    user.run(&format!("replay first.jsonl work.jsonl --to {} --yes -o out.jsonl", server.url())).exits(0);
    assert!(server.calls().len() > 1 && server.calls().last().unwrap().contains("washer"), "{:?}", server.calls());
    assert_eq!(user.0.text("out.jsonl").matches(r#""kind":"source""#).count(), 2);
}

#[test]
fn each_connector_has_its_own_server_and_credentials() {
    let mut work = begun();
    work.approved("a", "inventory/set_stock", json!({"sku": "nut"}), "{}")
        .approved("b", "mail-out/send", json!({}), "{}")
        .done();
    let (user, stock, mail) = (User::with(&work), Mcp::faithful(), Mcp::faithful());
    user.replay(&stock, "-o out.jsonl").exits(2).says("the calls go to inventory, mail-out");
    let to_stock = format!("replay work.jsonl --yes --force -o out.jsonl --to inventory={}", stock.url());
    user.run(&to_stock).exits(2).says("mail-out has no server");
    user.run(&format!("{to_stock} --skip mial")).exits(2).says("--skip names mial");
    assert!(stock.calls().is_empty());

    let line = format!("{to_stock} --to mail-out={}", mail.url());
    let mut command = user.0.command(&words(&line));
    command.env("PROOFMARK_MCP_TOKEN", "for-one-server").env("PROOFMARK_MCP_HEADER_MAIL_OUT", "X-Api-Key: for-mail");
    Ran::of(&mut command).exits(0);
    assert_eq!((stock.calls().len(), mail.calls()), (1, vec!["send {}".to_owned()]));
    assert_eq!(
        [stock.header("authorization"), mail.header("authorization"), stock.header("x-api-key")],
        [None, None, None]
    );
    assert_eq!(mail.header("x-api-key").unwrap(), "for-mail");

    user.run(&format!("{to_stock} --skip mail-out")).exits(0);
    assert_eq!((stock.calls().len(), mail.calls().len()), (2, 1));
    user.run("verify out.jsonl").exits(0).says("were not sent: 1");
}

#[test]
fn only_the_mcp_token_is_sent_and_it_is_not_recorded() {
    let (user, server) = (User::new(), Mcp::saying(text("you are mcp-secret-1")));
    let mut command = user.0.command(&["replay", "work.jsonl", "--to", &server.url(), "--yes", "-o", "out.jsonl"]);
    command
        .env("PROOFMARK_MCP_TOKEN", "Bearer mcp-secret-1\r\n")
        .env("TRUEFORGE_TOKEN", "forge")
        .env("TRUEFORGE_COOKIE", "a=b");
    Ran::of(&mut command).exits(0);
    assert_eq!(
        (server.header("authorization").unwrap().as_str(), server.header("cookie")),
        ("Bearer mcp-secret-1", None)
    );
    assert!(user.0.text("out.jsonl").contains("you are ***") && !user.0.text("out.jsonl").contains("mcp-secret"));
}

#[test]
fn answers_may_come_as_event_streams() {
    let streaming = Mcp::raw(|request, held| {
        let progress =
            json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "…"}});
        events(&format!(
            "data: {progress}\n\nevent: message\ndata: {}\n\n",
            reply(request, faithfully(&request["params"], held))
        ))
    });
    assert_eq!(User::new().replay_both(&Mcp::faithful(), &streaming).compare(""), "0");
}

#[test]
fn parallel_calls_are_each_judged_on_their_own_approval() {
    let mut work = begun();
    let call = |id, sku| tool_call(id, "inventory/set_stock", &json!({"sku": sku}));
    work.calls([call("a", "bolt"), call("b", "nut")]).request("a").request("b").done();
    work.turn([crate::support::session::deny("a"), crate::support::session::allow("b")]);
    work.respond("a", &crate::support::session::denial()).respond("b", "{}").done();
    assert_eq!(
        User::with(&work).run("replay work.jsonl --dry-run").exits(0).stdout,
        "write  inventory/set_stock {\"sku\":\"nut\"}\n"
    );
}

#[test]
fn verify_holds_a_replay_to_what_it_can_of_a_policy_and_passes_nothing_else() {
    let user = User::new().replay_both(&Mcp::faithful(), &Mcp::faithful());
    let state = "[[state]]\nhash = { probe = \"stock\" }\nchanged_by = [\"inventory/*\"]\n";
    assert_eq!(user.judge("verify old.jsonl", state), "3 replay-rules-unchecked");
    assert_eq!(user.compare(state), "0");
    assert_eq!(user.judge("verify old.jsonl", "[tools]\nforbid = [\"inventory/set_stock\"]"), "1 forbidden-tool-ran");
}

#[test]
fn a_replay_that_sent_no_call_is_no_pass() {
    let finished = [(EntryKind::Notice, json!({"what": "replay-finished"}))];
    let outcome = support::verify(&bundle_under(&Header::new(MadeBy::Replay, None, None), &finished), "");
    assert_eq!(support::codes(&outcome), ["replay-unfinished"]);
    assert_eq!(outcome.judgement.findings()[0].message, "the replay sent no call");
}

#[test]
fn a_folder_is_refused_with_the_way_to_name_its_bundles() {
    User::new().run("replay .config --dry-run").exits(2).says("DIR/*.jsonl");
}
