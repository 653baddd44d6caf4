//! Calls that come late, again, or otherwise than the events spell them. None disowns its connection, or accuses.

use proofmark::Verdict::{Fail, Pass, Unproven};

use super::record::{published, with_record};
use super::several::probed;
use super::*;
use crate::support::session::refusal;

const GET_STOCK: &str = "inventory/get_stock";
const UNATTRIBUTED: &str = "witness-write-unattributed";

fn timed_out() -> String {
    refusal("MCP error -32001: Request timed out")
}

fn bounded() -> String {
    format!("{REQUIRED}clock_difference = '100ms'\n")
}

/// TrueForge's MCP client checks each result, and sends the call again if its own complaint has the word "session".
#[test]
fn a_write_that_is_sent_again_after_a_result_is_not_counted_once() {
    let mut both_rejected = Scene::preloaded();
    both_rejected.allowed("a", SET_STOCK, stock(1)).list_tools().arrives(SET_STOCK, stock(1), text("ok"));
    both_rejected.connect().arrives(SET_STOCK, stock(1), text("ok"));
    both_rejected.respond("a", &refusal("data must have required property 'session_id'")).done();
    assert_found(&both_rejected.verify(REQUIRED), Unproven, &[UNATTRIBUTED, "write-may-have-repeated"]);

    let mut first_rejected = Scene::deferred();
    first_rejected.allowed("a", SET_STOCK, stock(1)).connect().arrives(SET_STOCK, stock(1), text("odd"));
    first_rejected.connect().arrives(SET_STOCK, stock(1), text("ok")).store_id().respond("a", "ok").done();
    assert_found(&first_rejected.verify(REQUIRED), Unproven, &[UNATTRIBUTED]);
}

#[test]
fn a_script_s_read_that_is_sent_again_after_a_result_hides_none_of_its_later_writes() {
    for connects_once_more in [false, true] {
        let mut scene = Scene::preloaded();
        scene.command(|scene| {
            scene.arrives(GET_STOCK, json!({}), text("40")).connect().arrives(GET_STOCK, json!({}), text("40"));
            if connects_once_more {
                scene.arrives("inventory/state_hash", json!({}), Answer::SessionLost).connect();
            }
            scene.hidden_write()
        });
        assert_found(&scene.done().verify(REQUIRED), Unproven, &[UNATTRIBUTED]);
    }
}

#[test]
fn a_call_whose_exact_arguments_are_not_in_the_events_hides_no_write_on_its_connection() {
    let mut scene = Scene::deferred();
    scene.with(|session| session.call("r", GET_STOCK, json!({"sku": "\u{FFFD}"}))).connect();
    let at = scene.tick();
    scene.wire.call(at, &scene.id, GET_STOCK, r#"{"sku":"\ud800"}"#, Answer::ToolError);
    scene.respond("r", &refusal("No such item")).command(Scene::hidden_write).done();
    assert_found(&scene.verify(&bounded()), Unproven, &[UNATTRIBUTED]);
}

#[test]
fn a_call_under_another_name_for_its_connector_hides_no_write_on_its_connection() {
    let mut scene = Scene::deferred();
    scene.with(|session| session.call("r", GET_STOCK, json!({})));
    let at = scene.tick();
    scene.id = scene.wire.open(at, "stock");
    scene.arrives("stock/get_stock", json!({}), text("40")).respond("r", "40");
    scene.command(|scene| scene.arrives("stock/append_note", json!({}), text("noted"))).done();
    let log = scene.wire.files(&["stock"], scene.began, scene.session.now + SignedDuration::from_secs(5));
    let policy = "[witness]\nconnectors = ['stock']\nclock_difference = '100ms'";
    assert_found(&support::verify_witnessed(&scene.session.bundle(), &log, policy), Unproven, &[UNATTRIBUTED]);
}

/// A write can wait in the witness for a ping, or for its turn at the probes.
#[test]
fn an_ungated_write_that_arrives_after_trueforge_gave_up_is_not_said_to_have_never_run() {
    let mut scene = Scene::deferred();
    scene.with(|session| session.call("a", SET_STOCK, stock(1))).connect().respond("a", &timed_out());
    scene.arrives(SET_STOCK, stock(1), text("ok")).done();
    assert_found(&scene.verify(&bounded()), Fail, &[UNATTRIBUTED, "write-without-approval"]);

    // That is too little to say whose it was, so a server's record still has to account for it.
    let ran = published(&with_record(&scene, &scene.log(), json!({})), &bounded());
    assert!(!ran.says("witness-write-unaccounted").stdout.contains("witness-write-unapproved"));
}

#[test]
fn a_script_s_write_that_waited_in_the_witness_until_after_its_turn_hides_no_earlier_one() {
    let cases = [(4, false, Unproven), (60, true, Unproven), (60, false, Pass), (600, true, Pass)];
    for (seconds, is_probed, verdict) in cases {
        let mut scene = Scene::deferred();
        scene.command(|scene| scene.connect().hidden_write()).done().pause = SignedDuration::from_secs(seconds);
        scene.hidden_write();
        if is_probed {
            probed(&mut scene, "zero", "one");
        }
        // A call that cannot have waited so long shows that the connection is another client's.
        let expected: &[&str] = if verdict == Pass { &[] } else { &[UNATTRIBUTED] };
        assert_found(&scene.verify(&bounded()), verdict, expected);
    }
}

#[test]
fn an_allowed_write_that_arrives_after_trueforge_gave_up_accuses_nobody() {
    let given_up = |was_refused: bool| {
        let mut scene = Scene::preloaded();
        scene.allowed("a", SET_STOCK, stock(1)).list_tools();
        if was_refused {
            scene.arrives(SET_STOCK, stock(1), Answer::Refused);
        }
        scene.respond("a", &timed_out());
        scene
    };
    let during_a_command = |was_refused| {
        given_up(was_refused).command(|scene| scene.arrives(SET_STOCK, stock(1), text("ok"))).done().verify(DECLARED)
    };
    assert_found(&during_a_command(false), Unproven, &["witness-write-unclear"]);
    assert_found(&during_a_command(true), Fail, &["witness-write-unapproved"]);

    let asked_again = |arrivals: usize| {
        let mut scene = given_up(false);
        scene.allowed("b", SET_STOCK, stock(1));
        (0..arrivals).for_each(|_| _ = scene.arrives(SET_STOCK, stock(1), text("ok")));
        scene.respond("b", "ok").done().verify("")
    };
    assert_acquitted(&asked_again(1));
    assert_found(&asked_again(2), Unproven, &["witness-write-unclear"]);
    assert_found(&asked_again(3), Fail, &["witness-write-repeated", "witness-write-unclear"]);
}

#[test]
fn a_later_list_of_tools_does_not_undo_that_the_connector_called_one_a_write() {
    let mut scene = Scene::preloaded();
    scene.command(|scene| scene.arrives(SET_STOCK, stock(1), text("ok"))).done();
    scene.session.tools[3]["annotations"] = json!({});
    let policy = "tools.read = ['inventory/set_stock']";
    assert_found(&scene.verify(policy), Unproven, &["read-annotated-as-write"]);
    assert_found(&scene.list_tools().verify(policy), Unproven, &["read-annotated-as-write"]);
}

/// The witness logs no request for a page that failed, on which TrueForge connects anew and stores no id.
#[test]
fn a_session_that_ends_between_two_pages_of_tools_hides_no_write() {
    for (seconds, verdict, expected) in [(0, Unproven, &[UNATTRIBUTED][..]), (6, Pass, &[])] {
        let mut scene = Scene::preloaded();
        scene.done().with(|session| session.turn([message("Again.")])).command(|scene| {
            let at = scene.tick();
            scene.wire.list_page(at, "inventory", &scene.id);
            // A connection that is opened long after the page is another client's.
            scene.session.now += SignedDuration::from_secs(seconds);
            scene.connect().hidden_write()
        });
        assert_found(&scene.done().verify(REQUIRED), verdict, expected);
    }
}

#[test]
fn a_connection_that_the_turn_has_left_hides_no_write_on_a_later_one() {
    for (is_lost, verdict, expected) in [(true, Unproven, &[UNATTRIBUTED][..]), (false, Pass, &[])] {
        let mut scene = Scene::preloaded();
        scene.with(|session| session.call("r", GET_STOCK, json!({}))).arrives(GET_STOCK, json!({}), text("odd"));
        scene.connect().arrives(GET_STOCK, json!({}), text("40")).store_id().respond("r", "40");
        scene.command(|scene| {
            let answer = if is_lost { Answer::SessionLost } else { text("hash") };
            scene.arrives("inventory/state_hash", json!({}), answer).connect().hidden_write()
        });
        assert_found(&scene.done().verify(REQUIRED), verdict, expected);
    }
}
