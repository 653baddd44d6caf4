//! The recorder, `decide` and `--live` on each generation of the server, and across its upgrades.

use serde_json::json;

use crate::recorder::flows;
use crate::recorder::following::{all, sessions};
use crate::recorder::site::{GATED, Site};
use crate::recorder::stand_in::{GENERATIONS, StandIn};
use crate::support::session::{allow, message};

const PAUSING: &str = GENERATIONS[3];

#[test]
fn each_generation_is_recorded_decided_on_and_compared() {
    for version in GENERATIONS {
        let (_server, site) = StandIn::playing(version);
        flows::deny_then_allow(&site);
        all(&site, &[]).exits(0);
        site.run(&["verify", "log", "--live"]).exits(0).says("1 recorded");
        assert!(site.text("s.jsonl").contains(&format!(r#""server_version":"{version}""#)));
        assert_eq!(all(&site, &["--recheck"]).exits(0).stdout, "", "{version}");
    }
}

#[test]
fn a_record_passes_through_every_upgrade() {
    let (server, site) = StandIn::start();
    let session = site.session(&GATED);
    for version in GENERATIONS {
        server.forge().upgrade(version);
        site.ask(&session, "set bolt 1");
        site.run(&["decide", &session, "--allow", "-o", "log"]).exits(0).says("signed, ran");
        assert!(!all(&site, &["--recheck"]).exits(0).stderr.contains("changed"), "{version}");
        assert_eq!(site.codes(&["log", "--live"]), [""; 0], "{version}");
    }
}

/// A recorded session whose turn ended waiting before the server was upgraded.
fn reopened() -> (StandIn, Site, String) {
    let (server, site) = StandIn::start();
    let session = sessions(&server, 1).remove(0);
    all(&site, &[]).exits(0);
    server.forge().upgrade(PAUSING);
    (server, site, session)
}

fn allow_elsewhere(server: &StandIn, site: &Site, session: &str) {
    let (turn, events) = server.forge().latest(session).clone();
    let answer = allow(events[1]["tool_calls"][0]["id"].as_str().unwrap());
    let path = format!("sessions/{session}/turns/{}/events", turn["id"].as_str().unwrap());
    site.send(reqwest::Method::POST, &path, json!({"events": [answer]}));
}

#[test]
fn a_turn_that_the_upgrade_reopens_is_followed_to_its_end() {
    for (looks_while_paused, time_moves) in [(true, true), (false, true), (false, false)] {
        let (server, site, session) = reopened();
        assert_eq!(site.codes(&["log", "--live"]), ["live-grown"]);
        if looks_while_paused {
            all(&site, &[]).exits(0);
            assert_eq!(site.codes(&["log", "--live"]), ["turn-unfinished"]);
        }
        let object = server.forge().sessions[&session].object.clone();
        allow_elsewhere(&server, &site, &session);
        if !time_moves {
            server.forge().sessions.get_mut(&session).unwrap().object = object;
        }
        assert!(site.codes(&["log", "--live"]).contains(&"live-grown".to_owned()));
        for options in [&[][..], &["--recheck"]] {
            all(&site, options).exits(0);
            site.run(&["verify", &format!("log/{session}.jsonl"), "--live"]).exits(0).says("set_stock: approved");
        }
    }
}

#[test]
fn decide_sees_a_reopened_call_run_and_a_new_message_cancel_it() {
    let (_server, site, session) = reopened();
    let decided = site.run(&["decide", &session, "--allow", "-o", "log"]).exits(0).says("allowed, signed, ran");
    assert!(!decided.stderr.contains("Now waiting"));
    assert_eq!(site.codes(&["log", "--live"]), [""; 0]);

    let (_server, site, session) = reopened();
    site.ask(&session, "set nut 2");
    site.run(&["decide", &session, "--deny", "-o", "log"]).exits(0);
    assert_eq!((site.codes(&["log", "--live"]), site.world.writes()), (Vec::new(), 0));
}

#[test]
fn only_that_migration_excuses_a_change_to_a_waiting_turn() {
    type Turn = (serde_json::Value, Vec<serde_json::Value>);
    let edits: [(_, fn(&mut Turn)); 3] = [
        (false, |turn| turn.0["state"] = json!({"status": "done"})),
        (true, |turn| turn.1[1]["tool_calls"][0]["function"]["arguments"] = "{}".into()),
        (true, |turn| turn.1.insert(1, json!({"type": "note", "id": "early", "thread_id": "main"}))),
    ];
    for (is_reopened, edit) in edits {
        let (server, site) = StandIn::start();
        let session = sessions(&server, 1).remove(0);
        all(&site, &[]).exits(0);
        server.forge().upgrade(if is_reopened { PAUSING } else { GENERATIONS[0] });
        edit(server.forge().latest(&session));
        let live = site.codes(&["log", "--live"]);
        assert!(live.iter().any(|code| code == "live-altered" || code == "live-missing"), "{live:?}");
        all(&site, &["--recheck"]).exits(0);
        assert!(site.codes(&["log"]).iter().any(|code| code.starts_with("history-")));
    }
}

#[test]
fn large_pages_are_asked_for_in_smaller_ones() {
    let (server, site) = StandIn::start();
    let session = site.session(&GATED);
    for filling in ["a", "b", "c"] {
        let forge = &mut server.forge();
        forge.begin(&session, &json!({"input": [message("Go.")]}));
        forge.set_status(&session, "turn.done", "done");
        // More than the turn list may hold, so that the last object is fetched alone.
        forge.latest(&session).0["note"] = filling.repeat(3 << 20).into();
    }
    site.run(&["record", &session, "-o", "s.jsonl"]).exits(0).says("3 turns and 6 events");
    assert!(server.asked("/turns?limit=1&page_token=2") > 0);
    assert!(site.text("s.jsonl").contains(&"c".repeat(3 << 20)));
}
