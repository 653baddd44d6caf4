//! Pins with several values, and drafting from a folder.

use proofmark::internals::bundle::EntryKind;
use proofmark::{Check, Digest};
use serde_json::json;

use super::{Inventory, said};
use crate::support::captures::Capture;
use crate::support::home::Home;
use crate::support::session::{Session, bundle_from};
use crate::support::{self};

#[test]
fn a_pin_may_list_several_values() {
    let (own, other) = (Digest::of("Keep the stock right."), Digest::of(""));
    for (pins, expected) in [
        ("model = ['other/model', 'scripted/script-1']".to_owned(), "pass"),
        ("model = ['other/model', 'third/model']".to_owned(), "agent-differs"),
        (format!("instructions_sha256 = ['{other}', '{own}']"), "pass"),
        (format!("instructions_sha256 = ['{other}', '{other}']"), "agent-differs"),
        ("one_of = { '/config/sandbox/enabled' = [false, true] }".to_owned(), "pass"),
        ("one_of = { '/config/sandbox/enabled' = [false, 1] }".to_owned(), "agent-differs"),
    ] {
        assert_eq!(
            said(Check::Agent, &Session::started().done().bundle(), &format!("[agent]\n{pins}")),
            expected,
            "{pins}"
        );
    }
    assert!(proofmark::Policy::parse(b"agent.model = []").is_err());
}

/// A session of a saved agent whose spec the recorder saw before and after it.
fn of_saved_agent(name: &str, prompt: &str) -> Vec<u8> {
    let mut session = Session::started();
    session.writes().done().spec["instructions"] = prompt.into();
    let mut entries = session.entries();
    entries[0].1["agent"] = json!({"type": "reference", "id": name, "name": name});
    let agent = json!({"id": name, "name": name, "manifest": session.spec});
    let [before, after] = ["2027-01-01T11:00:00Z", "2027-01-01T13:00:00Z"].map(|time| time.parse().ok());
    let mut seen = vec![(EntryKind::Agent, agent.clone(), before)];
    seen.extend(entries.into_iter().map(|(kind, value)| (kind, value, after)));
    seen.push((EntryKind::Agent, agent, after));
    bundle_from(None, &seen)
}

#[test]
fn a_folders_draft_pins_each_agent_to_the_specs_that_it_had() {
    let home = Home::new();
    let seen = [("clerk", "Old."), ("clerk", "New."), ("payer", "Pay.")];
    for (number, (name, prompt)) in seen.iter().enumerate() {
        home.write(&format!("ev/{number}.jsonl"), of_saved_agent(name, prompt));
    }
    home.write("ev/README.md", "Notes.");
    let draft =
        home.run(&["draft", "ev"]).exits(0).says("from 3 sessions").says("# [witness]").says("# [scope]").stdout;
    for (name, prompt) in seen {
        assert_eq!(said(Check::Agent, &of_saved_agent(name, prompt), &draft), "pass", "{draft}");
    }
    assert_eq!(said(Check::Agent, &of_saved_agent("clerk", "Pay."), &draft), "agent-differs", "{draft}");
    assert_eq!(said(Check::Agent, &of_saved_agent("analyst", "Read."), &draft), "left out");
    let only_these = format!("agent.name = ['clerk', 'payer']\n{draft}");
    assert_eq!(said(Check::Agent, &of_saved_agent("analyst", "Read."), &only_these), "agent-differs");
    assert_eq!(said(Check::Agent, &of_saved_agent("payer", "Pay."), &only_these), "pass");

    home.write("empty/README.md", "Notes.");
    home.run(&["draft", "empty"]).exits(2).says("holds no session");
}

#[test]
fn a_folders_draft_changes_no_sessions_findings() {
    let home = Home::new();
    let all: Vec<_> = Capture::recorded().collect();
    all.iter().for_each(|(capture, bundle)| home.write(&format!("ev/{}.jsonl", capture.name), bundle));
    let terms = support::terms(&home.run(&["draft", "ev"]).exits(0).says("[[when]]").stdout);
    for (capture, bundle) in &all {
        let [with, without] = [support::verify_on(&terms, bundle), support::verify(bundle, "")];
        assert_eq!(support::codes(&with), support::codes(&without), "{}", capture.name);
    }
}
