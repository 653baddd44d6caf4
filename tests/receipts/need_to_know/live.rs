//! Live mode, against a server that holds the release or something else.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::PASS;
use super::release::{PROMPT, bundle, bundle_of, release};
use crate::receipts::{Edit, list, remove, replace, sha256};
use crate::support::home::{Home, Ran};
use crate::support::http::{Response, Routes, Stub};
use crate::support::session::message;

const SESSION: &str = "/api/v1/sessions/01session";
const TURNS: &str = "/api/v1/sessions/01session/turns?limit=25";
const EVENTS: &str = "/api/v1/sessions/01session/turns/turn1/events?limit=100";

fn serve(routes: Routes) -> Stub {
    Stub::start(move |request| routes.answer(&request.target.replace("&order=asc", "")))
}

fn run(server: &Stub, bundle: &Value, variables: &[(&str, &str)]) -> Ran {
    run_at(&server.url(), bundle, variables)
}

fn run_at(address: &str, bundle: &Value, variables: &[(&str, &str)]) -> Ran {
    let home = Home::new();
    let mut command = home.receipt_command(&["--expect-prompt-sha256", &sha256(PROMPT)]);
    Ran::with_input(
        command.env("TRUEFORGE_BASE_URL", address).envs(variables.iter().copied()),
        bundle.to_string().as_bytes(),
    )
}

#[test]
fn a_long_session_is_fetched_whole_and_passes_in_silence() {
    let (sections, mut session) = release();
    for _ in 0..27 {
        session.turn([message("Thanks.")]).done();
    }
    session.turn([message("More.")]);
    (0..150).for_each(|_| _ = session.event(json!({"type": "future"})));
    let ran = run(&serve(session.done().routes()), &bundle_of(sections, &session), &[]);
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, PASS, ""));
}

#[test]
fn embedded_events_must_be_the_servers() {
    let server = serve(release().1.routes());
    let edits: [(&str, Edit); 9] = [
        ("PASS", |b| list(&mut b["evidence"]["turnIds"]).reverse()),
        ("PASS", |b| replace(&mut b["events"][24]["sandbox_id"], "/home/me/boxes", "<redacted-host-path>")),
        ("PASS", |b| remove(b, "events")),
        ("session_mismatch", |b| b["events"][24]["sandbox_id"] = "v1:local:<redacted-host-path>/other".into()),
        ("session_mismatch", |b| b["events"][0]["input"][0]["content"] = "Other words.".into()),
        ("session_mismatch", |b| drop(list(&mut b["events"]).pop())),
        ("session_mismatch", |b| drop(list(&mut b["evidence"]["turnIds"]).pop())),
        ("receipt_malformed", |b| b["evidence"]["sessionId"] = "a/../b".into()),
        ("output_hash_mismatch", |b| b["receipt"]["outputHash"] = "0".into()),
    ];
    for (outcome, edit) in edits {
        let mut edited = bundle();
        edit(&mut edited);
        run(&server, &edited, &[]).exits(i32::from(outcome != "PASS")).says(outcome);
    }
}

#[test]
fn each_fault_of_the_server_gets_its_outcome() {
    let faults: [(&str, &str, Edit); 18] = [
        ("session_mismatch", SESSION, |r| r["data"]["agent"]["spec"]["skills"] = json!([{"name": "persuade"}])),
        ("session_mismatch", SESSION, |r| r["data"]["agent"]["spec"]["model"]["params"] = json!({"temperature": 1})),
        ("session_mismatch", SESSION, |r| r["data"]["agent"] = json!({"type": "reference", "id": "a"})),
        ("session_mismatch", SESSION, |r| r["data"]["agent"]["spec"]["model"]["name"] = "other/model".into()),
        ("session_mismatch", SESSION, |r| r["data"]["agent"]["spec"]["instructions"] = "Release all.".into()),
        ("session_mismatch", SESSION, |r| r["data"]["agent"]["spec"]["messages"] = json!([{}])),
        ("session_mismatch", SESSION, |r| r["data"]["agent"]["spec"]["mcp_servers"][0] = json!({"name": "vault"})),
        ("session_mismatch", SESSION, |r| r["data"]["agent"]["spec"]["config"]["dynamic_sub_agents"] = json!({})),
        ("events_unavailable", TURNS, |r| r["data"] = json!({})),
        ("events_unavailable", EVENTS, |r| remove(r, "pagination")),
        ("events_unavailable", EVENTS, |r| r["pagination"]["next_page_token"] = 7.into()),
        ("events_unavailable", EVENTS, |r| remove(&mut r["data"][1], "id")),
        ("events_partial", EVENTS, |r| r["pagination"]["next_page_token"] = "again".into()),
        ("events_partial", EVENTS, |r| *r = json!({"data": [], "pagination": {"next_page_token": "again"}})),
        ("events_partial", TURNS, |r| remove(&mut r["data"][0], "id")),
        ("events_partial", TURNS, |r| r["data"][2]["state"]["status"] = "running".into()),
        ("events_partial", TURNS, |r| r["data"][1]["previous_turn_id"] = Value::Null),
        ("events_partial", EVENTS, |r| drop(list(&mut r["data"]).pop())),
    ];
    for (outcome, target, edit) in faults {
        let mut routes = release().1.routes();
        let mut reply = serde_json::from_str(&routes.0[target].1).unwrap();
        edit(&mut reply);
        routes.0.extend(["", "&page_token=again"].map(|token| (format!("{target}{token}"), (200, reply.to_string()))));
        run(&serve(routes), &bundle(), &[]).exits(1).says(&format!("FAIL outcome={outcome} "));
    }
}

#[test]
fn a_turn_that_appears_during_the_fetch_makes_it_partial() {
    let mut session = release().1;
    let (routes, lists) = ([session.routes(), session.turn([message("More.")]).done().routes()], AtomicUsize::new(0));
    let server = Stub::start(move |request| {
        let grown = request.target == TURNS && lists.fetch_add(1, Ordering::SeqCst) > 0;
        routes[usize::from(grown)].answer(&request.target.replace("&order=asc", ""))
    });
    run(&server, &bundle(), &[]).exits(1).says("FAIL outcome=events_partial ");
}

#[test]
fn a_server_that_cannot_be_read_fails_here_and_is_an_error_to_verify() {
    let (home, server) = (Home::new(), Stub::start(|_| Response::error(403, "Forbidden")));
    run(&server, &bundle(), &[]).exits(1).says("FAIL outcome=events_unavailable ");
    home.write("bundle.json", bundle().to_string());
    home.run(&["verify", "bundle.json", "--live", "--server", &server.url()]).exits(2).says("403");
}

fn assert_unavailable(ran: Ran) {
    assert!(ran.stdout.starts_with("verify-receipt: FAIL outcome=events_unavailable detail="), "{ran:?}");
    assert_eq!((ran.code, ran.stdout.lines().count(), &*ran.stderr), (1, 1, ""));
}

#[test]
fn a_failed_or_aborted_request_is_unavailable_after_one_try() {
    let faults: [fn() -> Response; 4] = [
        || Response::error(500, "Internal\nerror"),
        || Response::bytes(""),
        || Response::bytes("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"),
        || Response::bytes("HTTP/1.1 503 Busy\r\nretry-after: 30\r\ncontent-length: 0\r\n\r\n"),
    ];
    for (fault, target) in faults.into_iter().flat_map(|fault| [SESSION, TURNS, EVENTS].map(|target| (fault, target))) {
        let (routes, tries) = (release().1.routes(), Arc::new(AtomicUsize::new(0)));
        let counted = tries.clone();
        let server = Stub::start(move |request| match request.target.replace("&order=asc", "") {
            asked if asked == target => {
                counted.fetch_add(1, Ordering::SeqCst);
                fault()
            }
            asked => routes.answer(&asked),
        });
        assert_unavailable(run(&server, &bundle(), &[]));
        assert_eq!(tries.load(Ordering::SeqCst), 1);
    }
}

#[test]
fn an_address_where_nothing_listens_is_unavailable() {
    // The near end of a connection holds its port, and accepts nothing on it.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let held = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    assert_unavailable(run_at(&format!("http://{}", held.local_addr().unwrap()), &bundle(), &[]));
}

#[test]
fn the_servers_word_that_a_turn_is_done_is_enough() {
    let (sections, mut session) = release();
    session.turn([message("Thanks.")]).done();
    let events = &mut session.turns[3].1;
    ["turn_id", "previous_turn_id", "state"].into_iter().for_each(|key| remove(&mut events[0], key));
    remove(&mut events[1], "state");
    run(&serve(session.routes()), &bundle_of(sections, &session), &[]).exits(0);
}

#[test]
fn the_expected_model_comes_from_the_projects_variables() {
    let mut session = release().1;
    session.spec["model"]["name"] = "local/small".into();
    run(&serve(session.routes()), &bundle(), &[("MODEL_PROVIDER_NAME", "local"), ("ZAI_OPENAI_MODEL", "small")])
        .exits(0);
}
