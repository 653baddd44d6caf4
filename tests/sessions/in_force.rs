//! Which recorded spec counts for a turn.

use jiff::{SignedDuration, Timestamp};
use proofmark::MadeBy;
use proofmark::internals::bundle::{Draft, EntryKind, Header, Writer};
use serde_json::{Value, json};

use crate::sessions::{PASS, SET, update};
use crate::support::session::{SESSION, Session, allow, bundle_from, message};
use crate::support::withhold::withhold_all;
use crate::support::{KEY, codes, verify};

const PIN: &str = "[agent]\ninstructions = 'Keep the stock right.'";
const DOUBT: [&str; 1] = ["exec-may-have-written"];
const NOT_SHOWN: [&str; 1] = ["spec-not-shown"];
const LATE: Option<&str> = Some("0.185.1");

type Entries = Vec<(EntryKind, Value, Option<Timestamp>)>;

/// A command, under a spec that gates everything.
fn guarded() -> Session {
    let mut session = Session::started();
    session.spec["mcp_servers"][0]["require_approval_for_tools"] = json!(["@all"]);
    session.ungated("x", "exec", json!({"command": "ls"}), "{}");
    session
}

fn unseen(session: &Session) -> Entries {
    session.entries().into_iter().map(|(kind, value)| (kind, value, None)).collect()
}

fn at(seconds: i64) -> Option<Timestamp> {
    Some(Session::new().now + SignedDuration::from_secs(seconds))
}

fn judged(version: Option<&str>, entries: &Entries, policy: &str) -> Vec<&'static str> {
    codes(&verify(&bundle_from(version, entries), policy))
}

/// The session with a saved agent, whose instructions were seen to be these at these seconds. Its turn runs from 1 to 4.
fn saved(sightings: &[(i64, &str)]) -> Entries {
    let mut session = guarded();
    let mut entries = unseen(session.done());
    entries[0].1["agent"] = json!({"type": "reference", "id": "a1", "name": "clerk"});
    let sighting = |(seconds, instructions): &(i64, &str)| {
        let mut manifest = session.spec.clone();
        manifest["instructions"] = (*instructions).into();
        (EntryKind::Agent, json!({"id": "a1", "name": "clerk", "manifest": manifest}), at(*seconds))
    };
    entries.splice(1..1, sightings.iter().map(sighting));
    entries
}

#[test]
fn a_saved_agent_counts_only_if_it_was_seen_the_same_before_and_after() {
    let (pinned, other) = ("Keep the stock right.", "Other.");
    let both = ["exec-may-have-written", "spec-not-shown"];
    let cases: [(&[_], &[&str]); 9] = [
        (&[(0, pinned), (9, pinned)], &PASS),
        (&[(-5, other), (0, pinned), (9, pinned), (10, other)], &PASS),
        (&[(0, other), (9, other), (10, pinned)], &["agent-differs"]),
        (&[(9, pinned)], &both),
        (&[(0, pinned)], &both),
        (&[(2, pinned), (9, pinned)], &both),
        (&[(0, other), (9, pinned)], &both),
        (&[(0, pinned), (2, other), (9, pinned)], &both),
        (&[(9, other)], &["agent-changed", "exec-may-have-written", "spec-not-shown"]),
    ];
    for (sightings, wanted) in cases {
        assert_eq!(judged(None, &saved(sightings), PIN), wanted, "{sightings:?}");
    }
}

#[test]
fn what_an_upgrade_adds_to_a_spec_is_no_edit() {
    let mut entries = saved(&[(0, "Same."), (9, "Same.")]);
    entries[2].1["manifest"]["model"]["type"] = "named".into();
    assert_eq!(judged(None, &entries, ""), PASS);
    entries[1].1["manifest"]["model"]["type"] = "auto".into();
    assert_eq!(judged(None, &entries, ""), DOUBT);
}

#[test]
fn withholding_cannot_hide_an_edit() {
    let entries = saved(&[(0, "Old."), (9, "New.")]);
    let accepted = "[[accept]]\ncode = 'exec-may-have-written'\nreason = 'Read.'";
    let outcome = verify(&withhold_all(&bundle_from(None, &entries)), accepted);
    assert_eq!((outcome.verdict().name(), codes(&outcome)), ("unproven", DOUBT.to_vec()));

    // Two entries with the same salts show that they hold the same spec without showing it.
    let entries = saved(&[(0, "Same.")]);
    let mut writer = Writer::start(Vec::new(), &Header::new(MadeBy::Record, Some(SESSION.to_owned()), None)).unwrap();
    let drafts: Vec<_> = entries.iter().map(|(kind, value, seen)| Draft::of(*kind, value, *seen).unwrap()).collect();
    drafts.iter().chain([&drafts[1]]).for_each(|draft| _ = writer.push(draft).unwrap());
    let bundle = writer.seal(&KEY, Timestamp::now()).unwrap();
    assert_eq!(codes(&verify(&withhold_all(&bundle), "")), PASS);
}

#[test]
fn a_later_turn_hides_an_edit_to_an_inline_spec() {
    let mut session = guarded();
    let first = unseen(session.done())[0].clone();
    assert_eq!(judged(None, &unseen(&session), PIN), PASS);
    let mut entries = unseen(session.turn([message("Thanks.")]).done());
    assert_eq!(judged(None, &entries, ""), DOUBT);
    assert_eq!(judged(None, &entries, "[agent]\nmodel = 'other'"), ["agent-differs", DOUBT[0], NOT_SHOWN[0]]);
    // A recorder that looked between the turns saw it unedited.
    let last = std::mem::replace(&mut entries[0], (first.0, first.1, at(5)));
    entries.push(last);
    assert_eq!(judged(None, &entries, PIN), PASS);
}

#[test]
fn a_recorder_whose_clock_is_ahead_does_not_vouch_for_later_turns() {
    let mut session = guarded();
    let (_, first, _) = unseen(session.done())[0].clone();
    session.turn([message("Again.")]).ungated("y", "exec", json!({}), "{}").done().turn([message("Thanks.")]).done();
    let mut entries = unseen(&session);
    let mut last = std::mem::replace(&mut entries[0], (EntryKind::Session, first, at(3600)));
    last.1["agent"]["spec"]["instructions"] = "Edited.".into();
    entries.push(last);
    let outcome = verify(&bundle_from(None, &entries), "");
    let turns: Vec<_> = outcome.judgement.findings().iter().map(|finding| finding.turn.as_deref()).collect();
    assert_eq!(turns, [Some("turn1")]);
}

fn updated(session: &Session, millis_after_end: i64) -> Entries {
    let mut entries = unseen(session);
    entries[0].1["updated_at"] = json!(session.now + SignedDuration::from_millis(millis_after_end));
    entries
}

#[test]
fn a_finished_turn_moves_the_time_only_on_later_servers() {
    let mut session = guarded();
    session.done();
    let both = [DOUBT[0], NOT_SHOWN[0]];
    assert_eq!(judged(LATE, &updated(&session, 3), PIN), PASS);
    assert_eq!(judged(Some("0.1.4"), &updated(&session, 3), PIN), both);
    assert_eq!(judged(LATE, &updated(&session, 2000), PIN), both);
    assert_eq!(judged(LATE, &updated(&session, -1500), PIN), both);
}

#[test]
fn a_pause_hides_an_edit_from_the_commands_before_it() {
    let pause = |session: &mut Session| {
        session.call("w", SET, json!({})).request("w").event(update("paused"));
        session.event(allow("w")).event(update("running")).respond("w", "ok");
    };
    let mut before = guarded();
    pause(&mut before);
    assert_eq!(judged(LATE, &updated(before.done(), 0), ""), DOUBT);
    let mut after = Session::started();
    after.spec = before.spec;
    pause(&mut after);
    after.ungated("x", "exec", json!({}), "{}").done();
    assert_eq!(judged(LATE, &updated(&after, 0), PIN), PASS);
}

#[test]
fn a_connector_mounted_outside_the_spec_is_open_to_commands_and_breaks_no_pin() {
    let mut session = guarded();
    session.event(json!({"type": "mcp.initialize", "mcp_servers": [{"name": "trueforge"}]})).done();
    let entries = unseen(&session);
    assert_eq!(judged(LATE, &entries, PIN), DOUBT);
    assert_eq!(judged(LATE, &entries, "[agent]\nconnectors = ['inventory']"), ["agent-not-shown", DOUBT[0]]);
    assert_eq!(judged(Some("0.1.4"), &entries, PIN), [DOUBT[0], NOT_SHOWN[0]]);
}

#[test]
fn a_spec_saved_in_a_log_may_be_older_than_its_turn() {
    let mut session = guarded();
    let mut entries = unseen(session.done());
    entries.push((EntryKind::Source, json!({"gaps": []}), None));
    assert_eq!(judged(None, &entries, ""), PASS);
    entries[0].1["updated_at"] = json!(at(0));
    assert_eq!(judged(None, &entries, ""), DOUBT);
}
