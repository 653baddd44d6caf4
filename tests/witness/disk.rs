//! The folder: while the witness runs, after a kill, and on a full disk.

use std::collections::BTreeSet;

use proofmark::internals::witness::{Ending, JOURNAL_FILE, RunEnd};
use serde_json::json;

use super::proxy::{send_only, slow_server};
use super::rig::{Log, McpServer, Running, arguments, call, until};
use crate::support::home::Home;

fn logged_arguments(home: &Home) -> BTreeSet<String> {
    Log::of(home).calls().iter().map(|call| call.arguments.clone().present().unwrap()).collect()
}

fn arrived_arguments(server: &McpServer) -> BTreeSet<String> {
    server.calls().iter().map(|call| call["arguments"].to_string()).collect()
}

#[test]
fn a_running_witness_keeps_its_folder_up_to_date_in_one_file() {
    let (home, server) = (Home::new(), McpServer::start());
    let witness = Running::start(&home, &server, &[]);
    witness.call("set_stock", json!({}));
    until(|| Log::of(&home).endings() == [Ending::Result]);
    let now = jiff::Timestamp::now();
    until(|| Log::of(&home).segments[0].until() > now);
    assert_eq!(Log::of(&home).segments.len(), 1);
    home.run(&["verify", "log"]).exits(0).says("still running");
}

#[test]
fn a_write_is_in_the_journal_before_the_server_gets_it_and_survives_a_kill() {
    let (home, (server, latch)) = (Home::new(), slow_server());
    let witness = Running::start(&home, &server, &[]);
    let _caller = send_only(&witness, &call("slow", json!({"marker": 1})));
    until(|| server.calls().len() == 1);
    assert!(String::from_utf8_lossy(&home.read(&format!("log/{JOURNAL_FILE}"))).contains("marker"));
    drop(witness);
    latch.open();
    let sealed = Log::of(&home).segments[0].sealed;

    Running::start(&home, &server, &[]).stop().exits(0).says("did not stop cleanly");
    let log = Log::of(&home);
    assert_eq!((log.calls().len(), log.endings()), (1, vec![]));
    assert_eq!(log.segments[0].stop, Some(RunEnd { killed: true, until: sealed }));
    home.run(&["verify", "log"]).exits(0).says("the witness was killed");
}

#[test]
fn kills_in_the_middle_of_parallel_writes_lose_none_that_arrived() {
    let (home, server) = (Home::new(), McpServer::start());
    for round in 0..5 {
        let witness = Running::start(&home, &server, &[]);
        let (url, client, before) = (witness.url.clone(), witness.client.clone(), server.requests().len());
        std::thread::scope(|scope| {
            for caller in 0..4 {
                let post = || client.post(&url).header("content-type", "application/json");
                let write = move |number| post().body(call("set_stock", json!([round, caller, number]))).send().is_ok();
                scope.spawn(move || (0..500).all(write));
            }
            until(|| server.requests().len() > before + 10 * round);
            drop(witness);
        });
    }
    Running::start(&home, &server, &[]).stop().exits(0);
    assert!(arrived_arguments(&server).len() > 100 && arrived_arguments(&server).is_subset(&logged_arguments(&home)));
    home.run(&["verify", "log"]).exits(0).says("in 6 segments");
}

#[test]
fn a_full_segment_is_closed_and_a_kill_after_that_loses_nothing() {
    let (home, server) =
        (Home::new(), McpServer::with(|_, _| Some(super::rig::raw(200, "", r#"{"id":7,"result":{}}"#))));
    let witness = Running::start(&home, &server, &[]);
    for number in 0..3 {
        witness.call("set_stock", json!([number, "x".repeat(3 << 20)]));
    }
    // The journal now holds a short segment, written over the start of a long one.
    witness.call("set_stock", json!("last"));
    drop(witness);
    Running::start(&home, &server, &[]).stop().exits(0);
    assert!(logged_arguments(&home) == arrived_arguments(&server));
    home.run(&["verify", "log"]).exits(0).says("4 calls in 3 segments");
}

#[test]
fn a_journal_cannot_change_what_was_sealed() {
    let (home, server) = (Home::new(), McpServer::start());
    let witness = Running::start(&home, &server, &[]);
    witness.call("set_stock", json!("first"));
    until(|| Log::of(&home).calls().len() == 1);
    drop(witness);
    let journal = format!("log/{JOURNAL_FILE}");
    home.write(&journal, home.text(&journal).lines().take(2).collect::<Vec<_>>().join("\n"));
    Running::start(&home, &server, &[]).stop().exits(0);
    assert_eq!(logged_arguments(&home), arrived_arguments(&server));
}

/// A limit on the size of its files does to the witness what a full disk does, and can be lifted again.
#[cfg(target_os = "linux")]
#[test]
fn on_a_full_disk_no_call_is_forwarded_until_there_is_room() {
    use rustix::process::{Resource, Rlimit, prlimit};

    let (home, (server, latch)) = (Home::new(), slow_server());
    let target = server.target();
    let ignoring_the_signal = ["-c", r#"trap '' XFSZ; exec "$@""#, "sh", env!("CARGO_BIN_EXE_proofmark")];
    let witness = Running::of(&mut home.program("sh", &[&ignoring_the_signal[..], &arguments(&target, &[])].concat()));
    let limit = |current| prlimit(Some(witness.pid()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    let session = witness.connect();
    let _caller = send_only(&witness, &call("slow", json!("under way")));
    until(|| server.calls().len() == 1);

    limit(Some(20_000));
    let statuses: Vec<_> = (0..40).map(|number| witness.call("set_stock", json!(number)).0).collect();
    let forwarded = statuses.iter().take_while(|status| **status == 200).count();
    assert!((1..40).contains(&forwarded) && statuses[forwarded..].iter().all(|status| *status == 503), "{statuses:?}");
    until(|| witness.health() == 503);
    let read = witness.post(call("get_stock", json!("read"))).header("mcp-session-id", session).send().unwrap();
    assert_eq!((read.status().as_u16(), server.calls().len()), (503, forwarded + 1));
    latch.open();

    limit(None);
    until(|| witness.health() == 200);
    assert_eq!(witness.call("set_stock", json!("again")).0, 200);
    witness.stop().exits(0).says("No call is forwarded until").says("can be written again");
    assert_eq!(logged_arguments(&home), arrived_arguments(&server));
    assert_eq!(Log::of(&home).endings(), vec![Ending::Result; forwarded + 2]);
    home.run(&["verify", "log"]).exits(0);
}

#[test]
fn it_carries_on_only_its_own_whole_log_and_alone() {
    let (home, server) = (Home::new(), McpServer::start());
    let target = server.target();
    let witness = Running::start(&home, &server, &[]);
    home.run(&arguments(&target, &[])).exits(2).says("is already using log");
    witness.stop().exits(0);
    assert_eq!(home.list("log"), [".proofmark.lock", "witness-00000001.jsonl"]);

    home.run(&["keygen", "-o", "other"]).exits(0);
    home.run(&arguments(&target, &["--key", "other"])).exits(2).says("a log has one key");
    let segment = home.read("log/witness-00000001.jsonl");
    home.write("log/witness-00000001.jsonl", &segment[..segment.len() - 9]);
    home.run(&arguments(&target, &[])).exits(2).says("cannot carry on from").says("not intact");
}

#[test]
fn a_log_can_be_shown_redacted_and_sealed_while_the_witness_runs() {
    let (home, server) = (Home::new(), McpServer::start());
    let witness = Running::start(&home, &server, &[]);
    witness.connect();
    witness.call("set_stock", json!({"sku": "private-bolt"}));
    until(|| Log::of(&home).endings().len() == 1);

    home.run(&["show", "log"]).exits(0).says("inventory/set_stock [write]").says("private-bolt").says("It covers");
    let lines =
        home.run(&["show", "log/witness-00000001.jsonl", "--only", "writes", "--format", "jsonl"]).exits(0).stdout;
    let kind = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["kind"].clone();
    assert_eq!(lines.lines().map(kind).collect::<Vec<_>>(), ["witness.call", "witness.result"]);
    home.run(&["show", "log", "--html", "page.html"]).exits(0);
    home.run(&["seal", "log"]).exits(2).says("seal a copy");
    home.run(&["redact", "log", "-o", "public"]).exits(0);
    home.run(&["seal", "public"]).exits(0);
    home.run(&["verify", "public"]).exits(0).says("1 call in 1 segment");
    assert!(!home.run(&["show", "public"]).exits(0).says("inventory/set_stock").stdout.contains("private-bolt"));
    witness.stop().exits(0);

    home.run(&["seal", "log"]).exits(0);
    home.run(&["verify", "log"]).exits(0);
    home.run(&arguments(&server.target(), &[])).exits(2).says("has a SHA256SUMS");
}
