//! What may and may not turn a shared state's fail into a doubt: clocks, copies, and sessions that are apart or missing.

use proofmark::Verdict;
use serde_json::{Value, json};

use super::shared_state::{PROBED, Recording, bundles, bystander, found, found_in, report, writer};
use super::{Inventory, STATE};
use crate::support::home::Home;
use crate::support::session::refusal;
use crate::support::{self, KEY, scope};

const EXPECTED: &str = "expected = { tool = 'inventory/set_stock', arg = '/if' }";
const NONE: [&str; 0] = [];
const UNATTRIBUTED: &str = "state-change-unattributed";
const UNAPPROVED: &str = "state-changed-without-approval";
/// Between a bystander's two readings.
const DURING: &str = "2027-01-01T12:15:00Z";
const LONG_BEFORE: &str = "2027-01-01T10:00:00Z";

#[test]
fn writes_that_the_clocks_crowd_between_two_probes_accuse_nobody() {
    let in_turn = |skew, writers: i64| {
        let wrote = |n: i64| Recording::skewed(skew).turn_at(10, 20 * n, Inventory::writes).probe(&n.to_string());
        Vec::from_iter((0..writers).map(wrote).chain([Recording::skewed(skew).chat(0).probe("start")]))
    };
    assert_eq!(found(&in_turn(0, 3), PROBED), NONE);
    for writers in [2, 3] {
        assert_eq!(found(&in_turn(20, writers), PROBED), ["set state-change-unattributed"]);
    }
    // Each write is needed for a change of its own, so none is left for this one.
    let mut one_more = in_turn(0, 2);
    one_more.push(Recording::new().turn_at(9, 40, |s| s).probe("other"));
    assert_eq!(found(&one_more, PROBED), ["set state-changed-without-approval"]);
}

#[test]
fn an_expected_hash_is_not_stale_on_the_word_of_the_clocks() {
    let policy = format!("{PROBED}{EXPECTED}");
    let write = |second, hash: &str| Recording::new().turn_at(10, second, |s| s.writes_with(json!({"if": hash})));
    let probe = |skew, second, state| Recording::skewed(skew).turn_at(10, second, |s| s).probe(state);
    let verdict = |all: &[Recording]| report(&bundles(all), &policy).verdict();
    // A probe that came after the write seems to come before it.
    let early = |skew| [bystander("a", "b"), write(0, "a"), probe(skew, 20, "b")];
    assert_eq!((verdict(&early(0)), verdict(&early(-30))), (Verdict::Pass, Verdict::Unproven));
    // One that came before another session's write seems to come after it.
    let late = |skew| [bystander("a", "c"), probe(skew, 0, "a"), write(10, "a"), write(110, "b")];
    assert_eq!((verdict(&late(0)), verdict(&late(30))), (Verdict::Unproven, Verdict::Unproven));
    assert_eq!(found(&[bystander("a", "b"), write(0, "z")], &policy), ["s1 state-expectation-stale"]);
}

#[test]
fn an_earlier_copy_of_a_session_is_no_other_writer() {
    let with_copy = |session: &dyn Fn() -> Recording| {
        let later = session().turn(15, |s| s.reads("c"));
        vec![session().sealed("s0", &KEY), later.sealed("s0", &KEY)]
    };
    let stale = || Recording::new().turn(0, |s| s.reads("a").writes_with(json!({"if": "z"})).reads("c"));
    assert_eq!(found_in(&with_copy(&stale), &format!("{STATE}{EXPECTED}")), ["s0 state-expectation-stale"; 2]);

    let landed = || {
        let failed = refusal("timeout");
        Recording::new().turn(0, |s| s.reads("a").approved("w", "inventory/set_stock", json!({}), &failed).reads("b"))
    };
    assert_eq!(found_in(&with_copy(&landed), STATE), ["set state-changed-without-approval"]);
}

#[test]
fn a_session_that_is_judged_apart_is_not_failed_for_anothers_approved_write() {
    let asks_two_things = || {
        Recording::new()
            .turn(0, |s| s.reads("a"))
            .turn(10, |s| s.reads("b").ungated("r", "inventory/state_hash", json!({"of": 1}), r#"{"sha256":"b"}"#))
    };
    assert_eq!(found(&[asks_two_things(), writer(5)], STATE)[0], "s0 state-change-unattributed");
    assert_eq!(found(&[asks_two_things(), writer(40)], STATE)[0], "s0 state-changed-without-approval");

    let set_back = || Recording::new().chat(10).probe("a").chat(0).probe("b");
    assert_eq!(found(&[set_back(), writer(5)], PROBED)[0], "s0 state-change-unattributed");
    assert_eq!(found(&[set_back(), writer(40)], PROBED)[0], "s0 state-changed-without-approval");
}

/// The codes on the state, for a folder of `sessions` whose statement has `members` in place of its plain ones.
fn stated(sessions: &[Recording], members: &Value) -> Vec<&'static str> {
    let home = Home::new();
    bundles(sessions).iter().enumerate().for_each(|(index, own)| home.write(&format!("log/s{index}.jsonl"), own));
    under_statement(&home, members)
}

fn under_statement(home: &Home, members: &Value) -> Vec<&'static str> {
    let mut statement =
        json!({"format": 1, "number": 1, "filter": {}, "until": "2027-01-02T00:00:00Z", "sessions": {}});
    members.as_object().unwrap().iter().for_each(|(name, value)| statement[name] = value.clone());
    home.write("log/SCOPE", scope::signed(statement, &KEY));
    let report = proofmark::verify_paths(&support::terms(PROBED), &[home.path("log")]);
    Vec::from_iter(report.results.iter().flat_map(support::codes).filter(|code| code.starts_with("state")))
}

#[test]
fn a_change_that_a_pruned_session_may_have_made_is_no_fail() {
    for sessions in [&[bystander("a", "b")][..], &[bystander("a", "b"), Recording::new().chat(30)]] {
        for (time, code) in [(DURING, UNATTRIBUTED), (LONG_BEFORE, UNAPPROVED)] {
            assert_eq!(stated(sessions, &json!({"starts": time})), [code]);
            assert_eq!(stated(sessions, &json!({"filter": {"since": time}})), [code]);
        }
    }
}

#[test]
fn a_change_that_a_missing_session_may_have_made_is_no_fail() {
    let judged = |members| stated(&[bystander("a", "b")], &members);
    let head = json!({"head": "0".repeat(64), "entries": 9});
    for (state, bundle) in [("unreadable", &Value::Null), ("deleted", &Value::Null), ("recorded", &head)] {
        for (active, code) in [(Some(DURING), UNATTRIBUTED), (None, UNATTRIBUTED), (Some(LONG_BEFORE), UNAPPROVED)] {
            let line = json!({"state": state, "active": active, "bundle": bundle});
            assert_eq!(judged(json!({"sessions": {"other": line}})), [code], "{line}");
        }
    }
    assert_eq!(judged(json!({"sessions": {"other": {"state": "empty", "active": DURING}}})), [UNAPPROVED]);
    for filter in ["agent", "schedule"] {
        assert_eq!(judged(json!({"filter": {filter: "clerk"}})), [UNATTRIBUTED]);
    }
}

#[test]
fn a_session_that_is_behind_may_have_written_since_its_last_event() {
    let judged = |state: &str, last_turn| {
        let (home, bundle) = (Home::new(), Recording::new().chat(last_turn).sealed("s1", &KEY));
        let seal: Value = serde_json::from_str(str::from_utf8(&bundle).unwrap().lines().last().unwrap()).unwrap();
        let head = json!({"head": seal["seal"]["head"], "entries": seal["seal"]["entries"]});
        home.write("log/s0.jsonl", bystander("a", "b").sealed("s0", &KEY));
        home.write("log/s1.jsonl", &bundle);
        let line = json!({"state": state, "active": "2027-01-01T13:00:00Z", "bundle": head});
        under_statement(&home, &json!({"sessions": {"s1": line}}))
    };
    assert_eq!(judged("not-reached", 10), [UNATTRIBUTED]);
    assert_eq!(judged("not-reached", 30), [UNAPPROVED]);
    assert_eq!(judged("recorded", 10), [UNAPPROVED]);
}

#[test]
fn a_change_between_two_probes_of_the_last_round_waits_for_the_next() {
    let two = [Recording::new().chat(0).probe("a"), Recording::new().chat(20).probe("b")];
    for sessions in [&two[..], &[bystander("a", "b")]] {
        assert_eq!(stated(sessions, &json!({"until": LONG_BEFORE})), [UNATTRIBUTED]);
        assert_eq!(stated(sessions, &json!({"until": DURING})), [UNAPPROVED]);
    }
}
