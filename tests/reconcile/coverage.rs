//! When the witness acquits, and that less of its log never passes.

use proofmark::Verdict::{Fail, Pass, Unproven};

use super::*;
use crate::support::session::tool_call;
use crate::support::verify_witnessed;
use crate::support::withhold::withhold_all;

fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

/// A write that was sent twice, whose events are those of one that ran once. Each step has a segment of its own.
fn retried_unseen() -> Scene {
    let mut scene = Scene::deferred();
    let next_segment = |scene: &mut Scene| {
        let at = scene.tick();
        scene.wire.new_segment(at);
    };
    next_segment(scene.allowed("a", SET_STOCK, stock(1)));
    next_segment(scene.connect().arrives(SET_STOCK, stock(1), Answer::SessionLost));
    next_segment(scene.connect().arrives(SET_STOCK, stock(1), text("ok")));
    scene.store_id().respond("a", "ok").done();
    scene
}

#[test]
fn no_choice_of_segments_passes_where_the_whole_log_fails() {
    let scene = retried_unseen();
    let (bundle, log) = (scene.session.bundle(), scene.log());
    assert_eq!(support::verify(&bundle, "").verdict(), Pass);
    assert_found(&verify_witnessed(&bundle, &log, ""), Fail, &["witness-write-repeated"]);
    for kept in 1..1 << log.len() {
        let some: Files =
            (0..log.len()).filter(|index| kept & 1 << index != 0).map(|index| log[index].clone()).collect();
        assert_ne!(verify_witnessed(&bundle, &some, "").verdict(), Pass, "{kept:b}");
    }
}

#[test]
fn redacting_either_account_never_passes_and_still_counts_arrivals() {
    let mut clean = Scene::preloaded();
    clean.write("a", 1).done();
    let mut twice = Scene::preloaded();
    twice.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(1), Answer::SessionLost);
    twice.connect().arrives(SET_STOCK, stock(1), text("ok")).store_id().respond("a", "ok").done();
    let accepting = "[[accept]]\ncode = \"witness-content-withheld\"\nreason = \"It is private.\"";
    for (scene, verdict, expected) in [
        (clean, Unproven, &["witness-content-withheld"][..]),
        (twice, Fail, &["witness-content-withheld", "witness-write-repeated"]),
    ] {
        let (bundle, log) = (scene.session.bundle(), scene.log());
        let redacted_log: Files = log.iter().map(|(name, bytes)| (name.clone(), withhold_all(bytes))).collect();
        assert_found(&verify_witnessed(&withhold_all(&bundle), &log, accepting), verdict, expected);
        assert_found(&verify_witnessed(&bundle, &redacted_log, accepting), verdict, expected);
    }
}

#[test]
fn a_log_that_ends_early_acquits_nobody_and_still_accuses() {
    for (writes, verdict) in [(false, Unproven), (true, Fail)] {
        let mut scene = Scene::preloaded();
        scene.command(|scene| if writes { scene.hidden_write() } else { scene }).done();
        let log = scene.wire.files(&["inventory"], scene.began, scene.session.now - seconds(1));
        let outcome = verify_witnessed(&scene.session.bundle(), &log, DECLARED);
        assert_eq!(outcome.verdict(), verdict);
        assert!(codes(&outcome).starts_with(&["exec-may-have-written", "witness-does-not-cover"]));
    }
}

#[test]
fn a_restart_matters_only_during_a_turn() {
    let restarted = |between_turns: bool| {
        let mut scene = Scene::preloaded();
        scene.write("a", 1).done();
        if !between_turns {
            scene.session.turn([message("Again.")]);
        }
        scene.wire.down(scene.session.now + seconds(10), scene.session.now + seconds(20));
        scene.session.now += seconds(30);
        if between_turns {
            scene.session.turn([message("Again.")]);
        }
        scene.list_tools().command(|scene| scene).done().verify(DECLARED)
    };
    assert_acquitted(&restarted(true));
    assert_found(&restarted(false), Unproven, &["exec-may-have-written", "witness-does-not-cover"]);
}

#[test]
fn an_id_from_an_earlier_turn_does_not_show_where_the_connector_points_now() {
    let mut scene = Scene::preloaded();
    scene.done().session.now += seconds(10);
    scene.with(|session| session.turn([message("Again.")])).command(|scene| scene).done();
    assert_found(&scene.verify(DECLARED), Unproven, &["exec-may-have-written"]);
    assert_eq!(scene.verify(DECLARED).judgement.checks().get(&Check::Witness), None);
    assert_acquitted(&scene.verify(REQUIRED));
}

#[test]
fn a_connector_that_the_witness_does_not_serve_leaves_a_command_in_doubt() {
    let mut scene = Scene::preloaded();
    scene.session.spec["mcp_servers"].as_array_mut().unwrap().push(json!({"name": "mail"}));
    scene.command(|scene| scene).done();
    assert_found(&scene.verify(DECLARED), Unproven, &["exec-may-have-written"]);
    assert_acquitted(&scene.verify(REQUIRED));

    scene.with(|session| session.turn([message("Mail it.")]).approved("m", "mail/send", json!({}), "sent")).done();
    let policy = REQUIRED.replace("write = [", "write = [\"mail/send\", ");
    assert!(codes(&scene.verify(&policy)).contains(&"witness-call-unseen"));
}

#[test]
fn a_call_that_went_round_the_witness_is_unproven() {
    let mut scene = Scene::deferred();
    scene.id = "from-the-server-itself".to_owned();
    scene.store_id().allowed("a", SET_STOCK, stock(1)).respond("a", "ok").done();
    assert_found(&scene.verify(""), Unproven, &["witness-call-unseen"]);
    assert_found(&scene.verify(REQUIRED), Unproven, &["witness-call-unseen", "witness-does-not-cover"]);

    // A session from before the log began keeps its own verdict, unless the policy requires a witness.
    let later = scene.wire.files(&["inventory"], scene.session.now + seconds(9), scene.session.now + seconds(99));
    let outcome = verify_witnessed(&scene.session.bundle(), &later, "");
    assert_eq!((outcome.verdict(), outcome.judgement.checks().get(&Check::Witness)), (Pass, None));
    assert_found(&verify_witnessed(&scene.session.bundle(), &later, REQUIRED), Unproven, &["witness-does-not-cover"]);
}

#[test]
fn a_policy_that_requires_a_witness_is_unproven_without_one() {
    let mut scene = Scene::preloaded();
    scene.write("a", 1).done();
    assert_found(&support::verify(&scene.session.bundle(), REQUIRED), Unproven, &["witness-does-not-cover"]);
}

#[test]
fn with_no_call_to_bound_the_clocks_the_log_must_reach_well_past_the_session() {
    let mut scene = Scene::deferred();
    scene.command(|scene| scene).done();
    assert_acquitted(&scene.verify(REQUIRED));
    let short = scene.wire.files(&["inventory"], scene.began - seconds(5), scene.session.now + seconds(5));
    let verify = |policy: &str| verify_witnessed(&scene.session.bundle(), &short, policy);
    assert_found(&verify(REQUIRED), Unproven, &["exec-may-have-written", "witness-does-not-cover"]);
    assert_acquitted(&verify(&format!("{REQUIRED}clock_difference = \"2s\"")));
}

#[test]
fn a_write_after_the_recording_is_no_accusation() {
    let mut scene = Scene::preloaded();
    scene.with(|session| session.call("a", SET_STOCK, stock(1)).request("a").done());
    let early = scene.session.bundle();
    scene.with(|session| session.turn([allow("a")])).arrives(SET_STOCK, stock(1), text("ok")).respond("a", "ok").done();
    assert_found(&verify_witnessed(&early, &scene.log(), ""), Unproven, &["witness-write-not-recorded"]);
    assert_acquitted(&scene.verify(""));
}

#[test]
fn a_write_just_around_the_last_event_is_no_accusation_if_a_waiting_call_could_explain_it() {
    let ending_with = |neighbour: &str, quantities: &[u32]| {
        let mut scene = Scene::preloaded();
        let calls = [tool_call("a", SET_STOCK, &stock(1)), tool_call("b", neighbour, &json!({}))];
        scene.with(|session| session.calls(calls).request("a").done()).pause = SignedDuration::from_millis(-500);
        quantities.iter().for_each(|&quantity| _ = scene.arrives(SET_STOCK, stock(quantity), text("ok")));
        scene.verify("")
    };
    let (read, not_recorded) = ("inventory/get_stock", ["witness-write-not-recorded"]);
    assert_found(&ending_with(read, &[2]), Verdict::Fail, &["witness-write-unapproved"]);
    assert_found(&ending_with(read, &[1]), Unproven, &not_recorded);
    assert_found(&ending_with(read, &[1, 2]), Unproven, &not_recorded);
    assert_found(&ending_with("exec", &[2]), Unproven, &not_recorded);
}

#[test]
fn a_clock_that_is_set_during_a_session_accuses_nobody() {
    let mut scene = Scene::preloaded();
    scene.write("a", 1).allowed("b", SET_STOCK, stock(2)).pause = seconds(3);
    scene.arrives(SET_STOCK, stock(2), text("ok")).respond("b", "ok").command(|scene| scene).done();
    assert_eq!(scene.verify(DECLARED).verdict(), Unproven);
    assert!(codes(&scene.verify(DECLARED)).contains(&"witness-write-unclear"));
}
