//! The command, as a user runs it.

use proofmark::Digest;

use crate::import::{POLICY, clean, events, json_lines};
use crate::support::home::{Home, Ran};

fn home() -> Home {
    let home = Home::new();
    home.write("run.log", format!("Starting.\n{}", json_lines(&events(&clean()))));
    home.write("policy.toml", POLICY);
    home
}

#[test]
fn import_then_verify_needs_no_set_up() {
    let home = home();
    let ran = home.run(&["import", "run.log", "-o", "run.jsonl"]).exits(0).says("Imported 2 turns and 10 events");
    let ran = ran.says("Skipped 1 line that is not an event").says(&Digest::of(home.read("run.log")).to_string());
    assert_eq!(ran.stdout, "run.jsonl\n");
    home.run(&["verify", "run.jsonl", "--policy", "policy.toml", "--allow-unsigned"]).exits(0).says("imported");
    home.run(&["verify", "run.jsonl"]).exits(3).says("inventory/get_stock");
}

#[test]
fn neither_a_seal_nor_ones_own_list_makes_a_log_whole() {
    let home = home();
    home.write("accept.toml", format!("{POLICY}\n[[accept]]\ncode = 'log-may-be-partial'\nreason = 'One script.'"));
    home.write("set/run.log", home.read("run.log"));
    home.run(&["import", "run.log", "-o", "run.jsonl"]).exits(0);
    home.run(&["seal", "set", "--private"]).exits(0);
    for path in ["run.jsonl", "set"] {
        home.run(&["verify", path, "--policy", "policy.toml"]).exits(3).says("log-may-be-partial");
        home.run(&["verify", path, "--policy", "accept.toml"]).exits(0).says("accepted");
    }
    home.write("publisher.pub", home.run(&["pubkey"]).stdout);
    let trusting = |path| home.run(&["verify", path, "--policy", "policy.toml", "--trust", "publisher.pub"]);
    trusting("set").exits(0).says("Only its publisher's word");
    trusting("run.jsonl").exits(3).says("log-may-be-partial");
}

#[test]
fn standard_input_is_read_and_the_session_can_be_given() {
    let home = home();
    let mut import = home.command(&["import", "-", "--session", "01abc", "-o", "run.jsonl"]);
    Ran::with_input(&mut import, &home.read("run.log")).exits(0);
    home.run(&["verify", "run.jsonl", "--policy", "policy.toml", "--allow-unsigned"]).exits(0).says("01abc");
}

#[test]
fn show_and_draft_take_a_log_and_redact_says_what_to_run() {
    let home = home();
    let show = ["show", "--allow-unsigned", "--policy", "policy.toml"];
    home.run(&[&show[..], &["run.log"]].concat()).exits(0).says("Set the bolts.");
    Ran::with_input(&mut home.command(&[&show[..], &["-"]].concat()), &home.read("run.log"))
        .exits(0)
        .says("Set the bolts.");
    home.run(&["draft", "run.log"]).exits(0).says("inventory/set_stock");
    home.run(&["redact", "run.log", "-o", "public.jsonl"]).exits(2).says("proofmark import run.log");
}

#[test]
fn a_gap_is_told_at_once() {
    let home = home();
    home.write("cut.log", [home.read("run.log"), b"{\"type\":\"tu".to_vec()].concat());
    home.run(&["import", "cut.log", "-o", "cut.jsonl"]).exits(0).says("warning").says("line 12");
    home.run(&["verify", "cut.jsonl", "--policy", "policy.toml"]).exits(3).says("line 12");
}

#[test]
fn a_refusal_writes_nothing_and_loses_nothing() {
    let home = home();
    home.run(&["import", "run.log", "-o", "run.jsonl"]).exits(0);
    let before = (home.list(""), home.read("run.jsonl"), home.read("run.log"));
    home.run(&["import", "run.log", "-o", "run.jsonl"]).exits(2).says("already exists");
    home.run(&["import", "policy.toml", "-o", "run.jsonl", "--force"]).exits(2).says("no events");
    home.run(&["import", "run.log", "-o", "./run.log", "--force"]).exits(2).says("being read");
    home.run(&["import", "run.jsonl", "-o", "new.jsonl"]).exits(2).says("already a bundle");
    Ran::with_input(&mut home.command(&["import", "-o", "new.jsonl"]), b"\x1F\x8B\x08").exits(2).says("gzip");
    home.run(&["import", "missing.log", "-o", "new.jsonl"]).exits(2).says("cannot read missing.log");
    assert_eq!((home.list(""), home.read("run.jsonl"), home.read("run.log")), before);
    home.run(&["import", "run.log", "-o", "run.jsonl", "--force"]).exits(0);
}
