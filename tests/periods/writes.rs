//! `proofmark writes`.

use proofmark::Digest;
use serde_json::{Value, json};

use crate::periods::{bundle, quarter};
use crate::support::home::Home;
use crate::support::project;
use crate::support::session::{Session, allow, message, tool_call};

fn listed(home: &Home, options: &str) -> Value {
    home.run_line(&format!("writes --format json {options}")).json()
}

/// These members of each write.
fn columns(list: &Value, names: &str) -> Vec<String> {
    let row = |write: &Value| names.split(' ').map(|name| write[name].to_string().replace('"', "")).collect::<Vec<_>>();
    list["writes"].as_array().unwrap().iter().map(|write| row(write).join(" ")).collect()
}

const ASKED: &str = "time session agent tool decision delay_ms outcome verdict";

#[test]
fn every_write_is_listed_by_time_and_a_redacted_copy_lists_the_same() {
    let home = quarter();
    let expected = [
        "2026-04-30T12:00:02Z april clerk inventory/set_stock none null ran fail",
        "2026-05-01T12:00:05Z may clerk inventory/set_stock allow 2000 ran pass",
        "2026-05-02T12:00:05Z buyer buyer inventory/delete_item deny 2000 did-not-run pass",
        "2026-06-01T12:00:05Z inline null inventory/set_stock allow 2000 ran pass",
    ];
    let list = listed(&home, "ev");
    assert_eq!(columns(&list, ASKED), expected);
    assert_eq!(
        list["totals"]["by_agent"]["clerk"],
        json!({"writes": 2, "allowed": 1, "denied": 0, "ran": 2, "fail": 1, "unproven": 0})
    );
    let schema = serde_json::from_slice(&std::fs::read(project("schemas/writes.schema.json")).unwrap()).unwrap();
    jsonschema::validate(&schema, &listed(&home, "ev --sample 2 --since 2026-01-01")).unwrap();

    home.run(&["redact", "ev", "-o", "public/"]).exits(0);
    home.run(&["seal", "public"]).exits(0);
    assert_eq!(columns(&listed(&home, "public"), ASKED), expected);
    let report = home.run(&["verify", "ev/may.jsonl", "--format", "json"]).json();
    assert_eq!(columns(&report["results"][0], ASKED), expected[1..2]);
}

#[test]
fn the_text_says_what_the_list_rests_on_and_the_exit_code_is_that_of_verify() {
    let home = quarter();
    let ran = home.run(&["writes", "ev"]).exits(1).says("4 writes in the evidence").says("By approver");
    ran.says("listed in the folder ev").says("fail write-without-approval: 1").says("FAIL  3 of 4 pass, 1 fail");
    home.run(&["writes", "ev/may.jsonl"]).exits(0).says("Nothing shows that there were no other sessions");
}

#[test]
fn filters_narrow_the_list_to_the_write() {
    let home = quarter();
    assert_eq!(columns(&listed(&home, "ev --tool delete_item"), "session"), ["buyer"]);
    assert_eq!(columns(&listed(&home, "ev --tool inventory/set_* --agent clerk"), "session"), ["april", "may"]);
    // The session goes on past its write.
    let list = listed(&home, "ev --since 2026-04-30T12:00:03Z --until 2026-05-01");
    assert_eq!((columns(&list, "session"), &list["verdict"]), (vec!["may".to_owned()], &json!("fail")));
}

#[test]
fn a_write_takes_the_verdict_of_its_own_findings_and_of_those_on_all_the_evidence() {
    let (home, mut session) = (Home::new(), Session::new());
    let calls = ["c1", "c2"].map(|id| tool_call(id, "inventory/set_stock", &json!({})));
    session.turn([message("Go.")]).calls(calls).request("c1").done();
    session.turn([allow("c1")]).respond("c1", "{}").respond("c2", "{}").done();
    home.write("one.jsonl", session.bundle());
    let verdicts = |options| columns(&listed(&home, options), "decision verdict findings session_verdict");
    assert_eq!(
        verdicts("one.jsonl --allow-unsigned"),
        ["none fail [write-without-approval] fail", "allow pass [] fail"]
    );
    assert_eq!(verdicts("one.jsonl")[1], "allow unproven [] fail");
}

#[test]
fn an_altered_bundle_gives_no_writes() {
    let home = Home::new();
    home.write("one.jsonl", String::from_utf8(Session::with_one_write(true).bundle()).unwrap().replace("Go.", "No."));
    let list = listed(&home, "one.jsonl");
    assert_eq!((&list["verdict"], &list["population"]), (&json!("fail"), &json!(0)));
}

#[test]
fn a_sample_is_the_one_that_the_manual_says_and_its_seed_draws_it_again() {
    let home = quarter();
    let all = columns(&listed(&home, "ev"), "session entry");
    for seed in ["1", "2", "Q2"] {
        let mut ranked = all.clone();
        ranked.sort_by_key(|write| Digest::of(format!("{seed}\n{}\n0", write.replace(' ', "\n"))));
        let expected: Vec<_> = all.iter().filter(|write| ranked[..2].contains(write)).cloned().collect();
        let list = listed(&home, &format!("ev --sample 2 --seed {seed}"));
        assert_eq!((columns(&list, "session entry"), &list["population"]), (expected, &json!(4)));
    }
    let drawn = listed(&home, "ev --sample 3");
    assert_eq!(listed(&home, &format!("ev --sample 3 --seed {}", drawn["sample"]["seed"].as_str().unwrap())), drawn);
    assert_eq!(listed(&home, "ev --sample 9")["sample"]["size"], 4);
}

#[test]
fn no_cell_of_the_csv_is_a_formula_or_breaks_its_row() {
    let home = Home::new();
    let cells = [
        ("clerk", "clerk"),
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("a;-1", "\"a;'-1\""),
        ("a,\"b\"", "\"a,\"\"b\"\"\""),
        ("Zoë", "Zoë"),
    ];
    for (agent, cell) in cells {
        home.write("one.jsonl", bundle(&Session::with_one_write(true), "s1", Some(agent), "2026-05-01"));
        let ran = home.run(&["writes", "one.jsonl", "--allow-unsigned", "--format", "csv"]).exits(0).says("1 write in");
        let lines: Vec<_> = ran.stdout.split_terminator("\r\n").collect();
        let start = format!("1,2026-05-01T12:00:05.000Z,s1,{cell},inventory/set_stock,allow,2000,,ran,pass,");
        assert!(lines.len() == 2 && lines[1].starts_with(&start), "{lines:?}");
        assert_eq!(lines[0].starts_with('\u{FEFF}'), !agent.is_ascii());
    }
}

#[test]
fn a_write_in_several_copies_of_its_session_is_listed_once_with_its_worst_verdict() {
    let home = quarter();
    let once = columns(&listed(&home, "ev"), ASKED);
    home.run(&["redact", "ev", "-o", "public/"]).exits(0);
    home.run(&["seal", "public"]).exits(0);
    for paths in ["ev ev", "ev ev/may.jsonl", "public ev"] {
        assert_eq!(columns(&listed(&home, paths), ASKED), once, "{paths}");
    }
    home.write("unlisted.jsonl", home.read("ev/may.jsonl"));
    assert_eq!(columns(&listed(&home, "ev/may.jsonl unlisted.jsonl"), "file verdict"), ["unlisted.jsonl unproven"]);

    // Equal calls of one message are no copies of each other.
    let mut session = Session::new();
    let calls = ["c1", "c2"].map(|id| tool_call(id, "inventory/set_stock", &json!({})));
    session.turn([message("Go.")]).calls(calls).respond("c1", "{}").respond("c2", "{}").done();
    home.write("two.jsonl", session.bundle());
    assert_eq!(listed(&home, "two.jsonl two.jsonl")["population"], 2);
}

#[test]
fn a_call_is_listed_by_the_sections_of_its_own_time() {
    let (home, mut session) = (Home::new(), Session::new());
    for id in ["first", "second"] {
        session.turn([message("Go.")]).call(id, "inventory/get_stock", json!({})).respond(id, "{}").done();
        session.now += jiff::SignedDuration::from_hours(48);
    }
    home.write("one.jsonl", session.bundle());
    for (limit, day) in [("until", "2027-01-01"), ("since", "2027-01-03")] {
        home.write("policy.toml", format!("[[when]]\n{limit} = 2027-01-02\ntools.write = ['inventory/get_stock']"));
        let rows = columns(&listed(&home, "one.jsonl --allow-unsigned --policy policy.toml"), "verdict time");
        assert!(rows.len() == 1 && rows[0].starts_with(&format!("fail {day}")), "{limit}: {rows:?}");
    }
}
