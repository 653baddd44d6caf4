//! Whatever goes wrong, `record` gives a clear error or a whole bundle, and damages nothing.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use crate::server::{BUNDLE, home, recording};
use crate::support::captures::Capture;
use crate::support::home::Ran;
use crate::support::http::{Response, Routes, Stub};
use crate::support::session::{SESSION, Session, message};

const EARLIER: &[u8] = b"an earlier bundle";

/// Serves capture 02, but lets `fault` answer for its events. It is told how often it has been asked.
fn faulty(fault: impl Fn(usize) -> Option<Response> + Send + Sync + 'static) -> (Capture, Stub) {
    let capture = Capture::load("write-approved");
    let (routes, asked) = (capture.routes.clone(), AtomicUsize::new(0));
    let server = Stub::start(move |request| {
        let instead = request.target.contains("/events").then(|| fault(asked.fetch_add(1, SeqCst)));
        instead.flatten().unwrap_or_else(|| routes.answer(&request.target))
    });
    (capture, server)
}

#[track_caller]
fn refuses(words: &str, options: &[&str], fault: impl Fn(usize) -> Response + Send + Sync + 'static) {
    let ((capture, server), home) = (faulty(move |asked| Some(fault(asked))), home());
    home.write(BUNDLE, EARLIER);
    Ran::of(recording(&home, &capture, &server.url()).args(options)).exits(2).says(words);
    assert_eq!((home.list("out"), home.read(BUNDLE)), (vec!["bundle.jsonl".to_owned()], EARLIER.to_vec()));
}

fn page(rows: serde_json::Value, token: serde_json::Value) -> Response {
    Response::Json(200, json!({"data": rows, "pagination": {"next_page_token": token}}).to_string())
}

fn short_body() -> Response {
    Response::bytes("HTTP/1.1 200 OK\r\ncontent-length: 500\r\n\r\n{\"data\":[],\"pagination\":{}}")
}

#[test]
fn passing_faults_are_retried() {
    let (capture, server) = faulty(|asked| match asked {
        0 => Some(Response::bytes("HTTP/1.1 429 Slow down\r\nretry-after: 1\r\ncontent-length: 0\r\n\r\n")),
        1 => Some(Response::error(503, "starting")),
        2 => Some(Response::bytes("")),
        3 => Some(short_body()),
        _ => None,
    });
    let home = home();
    Ran::of(&mut recording(&home, &capture, &server.url())).exits(0);
    home.run(&["verify", BUNDLE, "--live", "--server", &server.url()]).exits(0);
}

#[test]
fn lasting_faults_are_errors() {
    std::thread::scope(|scope| {
        scope.spawn(|| refuses("cannot reach", &[], |_| Response::bytes("")));
        scope.spawn(|| refuses("cannot read the reply", &[], |_| short_body()));
        scope.spawn(|| refuses("502 Bad Gateway", &[], |_| Response::Json(502, "<html>down</html>".to_owned())));
    });
    refuses("429", &[], |_| Response::bytes("HTTP/1.1 429 No\r\nretry-after: 3600\r\ncontent-length: 0\r\n\r\n"));
    refuses("an HTML page", &[], |_| Response::Json(200, "<html>Sign in</html>".to_owned()));
    refuses("not valid JSON", &[], |_| Response::Json(200, "{\"data\":[".to_owned()));
    refuses("has no session", &[], |_| Response::error(404, "Session not found"));
}

#[test]
fn a_list_must_be_whole_and_must_end() {
    refuses("not a page", &[], |_| Response::Json(200, json!({"data": []}).to_string()));
    refuses("malformed page token", &[], |_| page(json!([]), json!(7)));
    refuses("never ends", &[], |asked| page(json!([{"id": asked}]), json!("again")));
    refuses("never ends", &[], |asked| page(json!([{"id": "same"}]), json!(asked.to_string())));
}

#[test]
#[ignore = "fetches tens of thousands of pages"]
fn a_list_that_is_always_new_meets_the_page_limit() {
    refuses("over the limit of 10000 pages", &[], |asked| page(json!([{"id": asked}]), json!(asked.to_string())));
}

#[test]
fn a_reply_may_neither_stall_nor_drip_nor_flood() {
    let sending = |piece: Vec<u8>, pause| {
        Response::Raw(Box::new(move |stream| {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            (0..600)
                .try_for_each(|_| stream.write_all(&piece).map(|()| std::thread::sleep(Duration::from_millis(pause))))
        }))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| refuses("timed out", &["--timeout", "2"], move |_| sending(Vec::new(), 50)));
        scope.spawn(|| refuses("timed out", &["--timeout", "2"], move |_| sending(vec![b' '], 50)));
    });
    refuses("over the limit of 128 MiB", &[], move |_| sending(vec![b' '; 1 << 20], 0));
}

#[test]
fn a_kill_leaves_nothing_behind() {
    let (reached, wait) = mpsc::channel();
    let (capture, server) = faulty(move |_| {
        reached.send(()).ok();
        std::thread::sleep(Duration::from_secs(20));
        None
    });
    let home = home();
    home.write(BUNDLE, EARLIER);
    let mut recorder = recording(&home, &capture, &server.url()).spawn().unwrap();
    wait.recv().unwrap();
    recorder.kill().and_then(|()| recorder.wait()).unwrap();
    assert_eq!((home.list("out").len(), home.read(BUNDLE)), (1, EARLIER.to_vec()));
}

/// A cap on file size fails each write past it, as a full disk does.
#[test]
#[cfg(unix)]
fn a_disk_that_fills_at_any_point_damages_nothing() {
    let (capture, home) = (Capture::load("long-session"), home());
    let server = capture.routes.serve();
    Ran::of(&mut recording(&home, &capture, &server.url())).exits(0);
    let earlier = home.read(BUNDLE);
    for blocks in [0, 1, 513, (earlier.len() - 8) / 512] {
        let script = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" record {} --server {} -o {BUNDLE} --force",
            capture.session,
            server.url()
        );
        Ran::of(&mut home.program("sh", &["-c", &script, env!("CARGO_BIN_EXE_proofmark")]))
            .exits(2)
            .says("cannot write");
        assert!(home.list("out").len() == 1 && home.read(BUNDLE) == earlier);
    }
}

/// A server whose session gains a turn each time its turn list is read, up to `most` turns.
fn growing(most: usize) -> Stub {
    let mut session = Session::new();
    let versions: Vec<Routes> = (0..most).map(|_| session.turn([message("More.")]).done().routes()).collect();
    let reads = AtomicUsize::new(0);
    Stub::start(move |request| {
        let reads = reads.fetch_add(usize::from(request.target.contains("/turns?")), SeqCst);
        versions[reads.min(most - 1)].answer(&request.target)
    })
}

#[test]
fn a_session_that_moves_is_read_again() {
    let home = home();
    let record = |server: Stub| home.run(&["record", SESSION, "--server", &server.url(), "-o", BUNDLE]);
    record(growing(20)).exits(2).says("changed during each of");
    assert!(home.list("out").is_empty());
    record(growing(3)).exits(0).says("3 turns");
    home.run(&["verify", BUNDLE]).exits(0);
}

#[test]
fn pages_that_overlap_or_run_backwards_give_the_same_record() {
    let mut session = Session::new();
    session.turn([message("Go.")]).approved("1", "inventory/set_stock", json!({}), "ok").done();
    let (mut routes, (first, second)) = (session.routes(), (&session.turns[0], &session.turns[1]));
    let mut put = |path: &str, rows: serde_json::Value, token: Option<&str>| {
        let body = json!({"data": rows, "pagination": {"next_page_token": token}});
        routes.0.insert(format!("/api/v1/sessions/{SESSION}/turns{path}"), (200, body.to_string()));
    };
    put("?limit=25", json!([second.0, first.0]), None);
    put("/turn1/events?limit=100", json!(second.1[..2]), Some("a+b="));
    put("/turn1/events?limit=100&page_token=a%2Bb%3D", json!(second.1[1..]), None);
    let home = home();
    home.run(&["record", SESSION, "--server", &routes.serve().url(), "-o", BUNDLE]).exits(0).says("7 events");
    home.run(&["verify", BUNDLE]).exits(0);
}

#[test]
fn a_connector_that_is_down_leaves_its_tools_undeclared() {
    let (mut capture, home) = (Capture::load("write-approved"), home());
    capture.routes.0.remove("/api/v1/mcp-servers/inventory/tools");
    Ran::of(&mut recording(&home, &capture, &capture.routes.serve().url()))
        .exits(0)
        .says("cannot read the tools of inventory");
    home.run(&["verify", BUNDLE]).exits(3).says("undeclared-tool");
}

#[test]
fn retry_after_may_be_a_date_by_the_servers_own_clock() {
    let slow_down = |until: &str| {
        let dates = format!("date: Sun, 06 Nov 1994 08:49:37 GMT\r\nretry-after: Sun, 06 Nov 1994 {until} GMT");
        Response::bytes(format!("HTTP/1.1 429 Slow down\r\n{dates}\r\ncontent-length: 0\r\n\r\n"))
    };
    // One that is too far off is not waited for, where no date at all would be tried again.
    for (until, code, words) in [("08:49:38", 0, BUNDLE), ("09:49:38", 2, "429")] {
        let (capture, server) = faulty(move |asked| (asked == 0).then(|| slow_down(until)));
        Ran::of(&mut recording(&home(), &capture, &server.url())).exits(code).says(words);
    }
}
