//! A folder's sightings of a saved agent, and the bundles that they are carried into.

use serde_json::{Value, json};

use crate::recorder::following::all;
use crate::recorder::site::{GATED, Site, spec};
use crate::recorder::stand_in::StandIn;

fn set_instructions(server: &StandIn, instructions: &str) {
    let mut manifest = spec(&GATED);
    manifest["instructions"] = instructions.into();
    server.forge().agents.insert("a1".to_owned(), json!({"id": "a1", "name": "clerk", "manifest": manifest}));
}

fn clerk_session(server: &StandIn, site: &Site) -> String {
    let session = server.forge().create(json!({"type": "reference", "id": "a1", "name": "clerk"}));
    site.ask(&session, "set bolt 1");
    session
}

fn pinned_to_a(site: &Site, session: &str) -> Vec<String> {
    site.home.write("pin.toml", "[agent]\ninstructions = \"a\"\n");
    site.codes(&[&format!("log/{session}.jsonl"), "--policy", "pin.toml"])
}

fn agent_entries(site: &Site, session: &str) -> Vec<Value> {
    let text = site.text(&format!("log/{session}.jsonl"));
    let entries = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["entry"].take());
    entries.filter(|entry| entry["kind"] == "agent").collect()
}

#[test]
fn a_spec_counts_if_the_folder_saw_it_before_and_after_and_no_other() {
    // Each letter is a step: give the agent those instructions, record, or run the session's turn.
    let cases = [
        ("atr", false),
        ("artr", true),
        ("brartr", true),
        ("artrbr", true),
        ("artbr", false),
        ("brtar", false),
        ("arbratr", false),
        ("arbrartr", true),
    ];
    for (steps, is_shown) in cases {
        let (server, site) = StandIn::start();
        let mut session = String::new();
        for step in steps.chars() {
            match step {
                'r' => drop(all(&site, &[]).exits(0)),
                't' => session = clerk_session(&server, &site),
                instructions => set_instructions(&server, &instructions.to_string()),
            }
        }
        let codes = pinned_to_a(&site, &session);
        assert_eq!(codes.last().map(String::as_str), (!is_shown).then_some("spec-not-shown"), "{steps}");
    }
}

#[test]
fn an_edit_rewrites_no_ended_session_and_still_shows_when_one_goes_on() {
    let (server, site) = StandIn::start();
    set_instructions(&server, "a");
    all(&site, &[]).exits(0);
    let session = clerk_session(&server, &site);
    all(&site, &[]).exits(0);
    set_instructions(&server, "b");
    assert_eq!(all(&site, &["--recheck"]).exits(0).says("the saved agent clerk changed").stdout, "");
    assert_eq!(pinned_to_a(&site, &session), [""; 0]);

    site.ask(&session, "set nut 2");
    set_instructions(&server, "a");
    all(&site, &[]).exits(0);
    assert!(pinned_to_a(&site, &session).contains(&"spec-not-shown".to_owned()));
}

#[test]
fn a_sighting_keeps_its_time_and_its_salts() {
    let (server, site) = StandIn::start();
    set_instructions(&server, "a");
    let first = clerk_session(&server, &site);
    all(&site, &[]).exits(0);
    site.home.remove("log/.proofmark/memory");
    let second = clerk_session(&server, &site);
    all(&site, &[]).exits(0);
    let (earlier, later) = (agent_entries(&site, &first), agent_entries(&site, &second));
    assert_eq!((earlier.len(), later.len()), (1, 2));
    assert_eq!(later[0]["at"], earlier[0]["at"]);
    assert_eq!(later[0]["parts"], later[1]["parts"], "a redacted copy could not show them to be the same");
}

#[test]
fn no_sighting_is_taken_from_what_a_stranger_signed() {
    let (server, site) = StandIn::start();
    set_instructions(&server, "a");
    site.run(&["keygen", "-o", "stranger"]).exits(0);
    let earlier = clerk_session(&server, &site);
    site.run(&["record", "--all", "--key", "stranger", "-o", "theirs"]).exits(0);
    for name in [".proofmark/memory", &format!("{earlier}.jsonl")] {
        site.home.write(&format!("log/{name}"), site.text(&format!("theirs/{name}")));
    }
    let session = clerk_session(&server, &site);
    all(&site, &[]).exits(2).says("not among the trusted");
    assert_eq!(pinned_to_a(&site, &session), ["spec-not-shown"]);
}
