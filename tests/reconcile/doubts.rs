//! The edges of what a witness's log shows: where it must neither acquit nor accuse.

use proofmark::Verdict::{Pass, Unproven};
use proofmark::internals::bundle::Class;
use proofmark::internals::witness::MemoryLog;

use super::record::{PROBED, published, with_record, with_stranger};
use super::several::{beside, probed, verify_together};
use super::*;
use crate::support::home::Home;
use crate::support::session::{denial, deny, refusal};
use crate::support::withhold::{withhold_all, without};

fn all_codes(outcomes: &[Outcome]) -> Vec<&'static str> {
    outcomes.iter().flat_map(codes).collect()
}

/// Each finding on the published record, repeats included.
fn found_in_record(home: &Home, policy: &str) -> Vec<String> {
    published(home, policy);
    home.run_line("verify set --trust trusted --policy policy.toml --format json").codes()
}

/// A script writes over a connection whose id is not stored.
fn with_unstored_write(mut scene: Scene, answer: Answer) -> Scene {
    scene.command(|scene| scene.connect().arrives(APPEND_NOTE, json!({}), answer)).done();
    scene
}

fn denied(scene: &mut Scene) -> &mut Scene {
    scene.with(|session| session.call("a", SET_STOCK, stock(1)).request("a").done().turn([deny("a")]))
}

#[test]
fn a_log_that_did_not_watch_a_turn_clears_none_of_its_writes() {
    let mut interrupted = Scene::deferred();
    interrupted.with(|session| session.call("a", SET_STOCK, stock(1)).end("cancelled"));
    assert_found(&interrupted.verify(""), Unproven, &["write-may-have-run"]);

    let mut failed = Scene::deferred();
    failed.allowed("a", SET_STOCK, stock(1)).respond("a", &refusal("Out of stock")).done();
    assert_found(&failed.verify(""), Unproven, &["witness-call-unseen"]);
}

#[test]
fn a_session_without_times_is_not_covered() {
    let mut scene = Scene::preloaded();
    scene.write("a", 1).done().session.turns[1].1[1].as_object_mut().unwrap().remove("created_at");
    assert_found(&scene.verify(""), Unproven, &["witness-does-not-cover"]);
}

#[test]
fn a_connector_that_the_witness_does_not_serve_may_be_redacted() {
    let mut scene = Scene::preloaded();
    scene.with(|session| session.ungated("m", "mail/list", json!({}), "none")).done();
    let copy = withhold_all(&scene.session.bundle());
    assert_acquitted(&support::verify_witnessed(&copy, &scene.log(), "tools.read = ['mail/list']"));
}

#[test]
fn an_allow_whose_result_the_client_supplied_covers_no_arrival() {
    let mut scene = Scene::preloaded();
    let supplied = json!({"type": "user.tool_response", "thread_id": "main", "tool_call_id": "a", "content": "ok"});
    scene.with(|session| session.call("a", SET_STOCK, stock(1)).request("a").done().turn([allow("a"), supplied]));
    scene.pause = SignedDuration::from_millis(-400);
    assert_found(
        &scene.arrives(SET_STOCK, stock(1), text("ok")).done().verify(""),
        Unproven,
        &["witness-write-unclear"],
    );
}

#[test]
fn a_write_just_after_the_last_event_is_no_accusation_if_a_turn_was_open_or_a_call_waiting() {
    for is_waiting in [false, true] {
        let mut scene = Scene::preloaded();
        scene.write("a", 1).pause = SignedDuration::from_millis(-100);
        if is_waiting {
            scene.session.call("b", SET_STOCK, stock(2)).request("b").done();
        }
        let outcome = scene.arrives(SET_STOCK, stock(2), text("ok")).verify("");
        assert!(
            outcome.verdict() == Unproven && codes(&outcome).contains(&"witness-write-not-recorded"),
            "{outcome:#?}"
        );
    }
}

#[test]
fn a_denied_call_does_not_make_an_equal_one_from_elsewhere_its_own() {
    let mut scene = Scene::deferred();
    denied(&mut scene).connect().arrives(SET_STOCK, stock(1), text("ok")).respond("a", &denial());
    scene.with(|session| session.ungated("m", "mail/list", json!({}), "none")).done();
    assert_found(&scene.verify("tools.read = ['mail/list']"), Pass, &[]);
}

#[test]
fn only_a_write_that_was_stopped_is_said_to_have_been() {
    let is_said = |answer: Answer| {
        let mut scene = Scene::preloaded();
        let outcome = scene.command(|scene| scene.arrives(SET_STOCK, stock(1), answer)).done().verify("");
        outcome.judgement.notes().concat().contains("did not forward 1 call")
    };
    assert!(is_said(Answer::Refused) && !is_said(text("ok")));
}

#[test]
fn time_alone_accuses_once_and_only_within_a_record_whose_clock_is_bounded() {
    let bounded = format!("{REQUIRED}clock_difference = '10s'");
    let mut scene = with_unstored_write(Scene::deferred(), text("ok"));
    scene.with(|session| session.turn([message("Again.")])).command(|scene| scene).done();
    let log = scene.log();
    let home = with_record(&scene, &log, json!({}));
    assert_eq!(found_in_record(&home, &bounded), ["witness-write-not-recorded"]);
    assert_eq!(found_in_record(&home, REQUIRED), ["witness-write-unattributed"]);

    // The statement now ends before the session.
    scene.session.now -= SignedDuration::from_hours(1);
    assert_eq!(found_in_record(&with_record(&scene, &log, json!({})), &bounded), ["witness-write-unattributed"]);
}

#[test]
fn a_write_of_one_of_two_sessions_fails_the_set_only_if_it_was_taken() {
    for (answer, fails) in [(text("ok"), true), (Answer::NotFound, false)] {
        let one = with_unstored_write(Scene::deferred(), answer);
        let other = beside(&one).command(|scene| scene).done().session.bundle_as("b");
        let facts = support::verify(&other, "").bundle.unwrap();
        let line = json!({"state": "recorded", "bundle": {"head": facts.head, "entries": facts.entries}});
        let home = with_record(&one, &one.log(), json!({"b": line}));
        home.write("set/b.jsonl", other);
        assert_eq!(found_in_record(&home, REQUIRED).contains(&"witness-write-owner-unknown".to_owned()), fails);
    }
}

#[test]
fn withholding_from_the_log_leaves_the_set_in_doubt_of_whose_write_it_was() {
    let of_set = |class: Class, last: &str| {
        let mut scene = Scene::deferred();
        scene.command(|scene| {
            scene.connect().arrives("inventory/get_stock", json!({}), text("1")).arrives(last, json!({}), text("ok"))
        });
        let log = scene.done().log().into_iter().map(|(name, bytes)| (name, without(class, &bytes))).collect();
        all_codes(&verify_together(&[&scene, Scene::deferred().done()], &log, REQUIRED)[2..])
    };
    for class in [Class::Arguments, Class::Results] {
        assert_eq!(of_set(class, APPEND_NOTE), ["witness-content-withheld"]);
        assert_eq!(of_set(class, "inventory/state_hash"), [""; 0]);
    }
}

#[test]
fn the_witness_s_readings_lie_around_the_arrival_that_was_sent_on() {
    let mut scene = Scene::preloaded();
    scene.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(1), Answer::Refused);
    scene.arrives("inventory/get_stock", json!({}), text("0"));
    probed(scene.arrives(SET_STOCK, stock(1), text("ok")), "zero", "one");
    scene.respond("a", "ok").done();
    let outcomes = verify_together(&[&scene], &scene.log(), PROBED);
    assert_eq!((all_codes(&outcomes), outcomes[0].judgement.checks()[&Check::State]), (vec![], Pass));
}

#[test]
fn a_denial_needs_no_readings_where_a_witness_would_have_seen_it_arrive() {
    let mut scene = Scene::preloaded();
    denied(&mut scene).respond("a", &denial()).done();
    assert_acquitted(&scene.verify(&[REQUIRED, PROBED].concat()));
    let found = |outcome: Outcome| codes(&outcome).contains(&"state-not-read");
    assert!(found(support::verify(&scene.session.bundle(), PROBED)));
    assert!(found(scene.verify(&format!("[tools]\nread = ['{SET_STOCK}']\n{PROBED}"))));
    scene.wire.down(scene.session.now - SignedDuration::from_secs(3), scene.session.now);
    assert!(found(scene.verify(&[REQUIRED, PROBED].concat())));

    let mut ignored = Scene::preloaded();
    probed(denied(&mut ignored).arrives(SET_STOCK, stock(1), text("ok")), "zero", "one");
    ignored.respond("a", &denial()).done();
    assert_eq!(all_codes(&verify_together(&[&ignored], &ignored.log(), PROBED)), ["witness-write-unapproved"]);
}

#[test]
fn a_write_of_no_session_may_change_a_state_under_any_of_its_patterns() {
    let (own, stranger) = with_stranger(10, SET_STOCK);
    let policy = PROBED.replace("['", "['inventory/delete_item', '");
    let policy = policy + "[[state]]\nhash = { probe = 'own' }\nchanged_by = 'inventory/delete_item'\nshared = false";
    assert_eq!(all_codes(&verify_together(&[&own], &stranger.log(), &policy)), ["state-change-unattributed"]);
}

#[test]
fn a_statement_covers_no_saved_log_beside_its_bundles() {
    let (own, _) = with_stranger(10, SET_STOCK);
    let home = with_record(&own, &own.log(), json!({}));
    let saved = Scene::deferred().done().session.turns[0].1.clone();
    home.write("set/saved.json", json!(saved).to_string());
    published(&home, "scope.required = true").exits(3).says("scope-missing").says("1 other file");
}

#[test]
fn a_segment_that_the_earlier_copy_had_may_not_be_dropped() {
    let (own, _) = with_stranger(10, SET_STOCK);
    let home = with_record(&own, &own.log(), json!({}));
    published(&home, "").exits(0);
    home.shell("cp -r set earlier && rm -r set/log").exits(0);
    published(&home, "").exits(0);
    assert_eq!(
        home.run_line("verify set --previous earlier --trust trusted --format json").codes(),
        ["record-dropped"]
    );
}

#[test]
fn a_segment_from_before_the_record_starts_may_be_dropped_and_not_cut_short() {
    let mut own = Scene::deferred();
    own.done();
    let sealed = own.began - SignedDuration::from_hours(1);
    let log = MemoryLog::start(&support::KEY, &["inventory"], sealed).unwrap();
    let shorter = log.files(sealed).unwrap();
    let home = with_record(&own, &log.stop(sealed).unwrap(), json!({}));
    published(&home, "");
    home.shell("cp -r set earlier && rm -r set/log").exits(0);
    let starting = |starts: Timestamp| {
        let mut statement = serde_json::from_str::<Value>(&home.text("set/SCOPE")).unwrap()["scope"].take();
        statement["starts"] = json!(starts);
        home.write("set/SCOPE", support::scope::signed(statement, &support::KEY));
        published(&home, "");
        home.run_line("verify set --previous earlier --trust trusted")
    };
    starting(sealed).exits(1).says("record-dropped");
    starting(own.began).exits(0).says("no longer has 1 segment");
    shorter.iter().for_each(|(name, bytes)| home.write(&format!("set/log/{name}"), bytes));
    starting(own.began).exits(1).says("record-dropped");
}
