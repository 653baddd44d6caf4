//! Writes under a standing approval.

use proofmark::Approval;
use proofmark::Verdict::{Fail, Unproven};

use super::*;
use crate::support::session::tool_call;

const ACCEPT: &str = "[approvals]\nstanding = 'accept'\n";

/// Gives a standing approval for `set_stock`, which lasts this many milliseconds from its event.
fn grant(scene: &mut Scene, lasts: Option<i64>) -> &mut Scene {
    let ends = lasts.map(|millis| scene.session.now + SignedDuration::from_millis(1000 + millis));
    let terms = json!({"type": "allow_session", "expire_at": ends});
    let policy = json!({"server_name": "inventory", "name": "set_stock", "policy": terms});
    scene.with(|session| session.event(json!({"type": "user.tool_approval_policy", "policies": [policy]})))
}

fn script_writes(scene: &mut Scene) -> &mut Scene {
    scene.command(|scene| scene.arrives(SET_STOCK, stock(1), text("ok"))).done()
}

fn under(scene: &Scene, rules: &str) -> Outcome {
    scene.verify(&format!("{DECLARED}{rules}"))
}

#[track_caller]
fn assert_has(outcome: &Outcome, verdict: Verdict, code: &str) {
    assert!(outcome.verdict() == verdict && codes(outcome).contains(&code), "{:#?}", outcome.judgement);
}

#[test]
fn a_script_s_write_under_a_standing_approval_is_judged_as_the_policy_says() {
    let mut scene = Scene::preloaded();
    script_writes(grant(&mut scene, Some(60_000)));
    let accepted = under(&scene, ACCEPT);
    assert_acquitted(&accepted);
    assert_eq!(accepted.writes[0].approval, Approval::Standing);
    assert_has(&under(&scene, ""), Unproven, "standing-approval");
    assert_has(&under(&scene, "[approvals]\nstanding = 'refuse'"), Fail, "standing-approval-refused");
    assert_has(&under(&scene, &format!("{ACCEPT}max_age = '1h'")), Unproven, "witness-write-unclear");
    let values = "[[values]]\nvalue = { tool = 'inventory/set_stock', arg = '/quantity' }\nis = 1\noptional = true";
    assert_has(&under(&scene, &format!("{ACCEPT}{values}")), Unproven, "witness-write-unclear");
    assert_has(&under(&scene, &format!("{ACCEPT}{}", values.replace("= 1", "= 2"))), Fail, "value-differs");
    let forbidden = format!("forbid = ['inventory/set_stock']\n{ACCEPT}");
    assert_has(&under(&scene, &forbidden), Fail, "witness-write-unapproved");
}

#[test]
fn a_script_is_covered_only_by_the_latest_grant_on_its_branch_and_until_that_expires() {
    let mut at_expiry = Scene::preloaded();
    script_writes(grant(&mut at_expiry, Some(1400)));
    assert_has(&under(&at_expiry, ACCEPT), Unproven, "witness-write-unclear");

    let mut replaced = Scene::preloaded();
    script_writes(grant(grant(&mut replaced, None), Some(-5000)));
    assert_has(&under(&replaced, ACCEPT), Fail, "witness-write-unapproved");

    let mut forked = Scene::preloaded();
    forked.done().with(|session| session.turn([message("Grant it.")]));
    grant(&mut forked, None).done().with(|session| session.turn_after(Some(0), [message("Go.")]));
    assert_has(&under(script_writes(&mut forked), ACCEPT), Fail, "witness-write-unapproved");
}

#[test]
fn a_script_s_write_that_may_have_been_retried_does_not_pass() {
    let mut scene = Scene::preloaded();
    grant(&mut scene, None).command(|scene| {
        scene.arrives(SET_STOCK, stock(1), Answer::SessionLost).arrives(SET_STOCK, stock(1), text("ok"))
    });
    assert_has(&under(scene.done(), ACCEPT), Unproven, "witness-write-unclear");
}

#[test]
fn only_a_call_that_was_waiting_for_the_grant_may_arrive_after_it_expires() {
    let late = |was_waiting: bool| {
        let mut scene = Scene::preloaded();
        scene.with(|session| session.call("a", SET_STOCK, stock(1)));
        if was_waiting {
            scene.session.request("a");
        }
        grant(&mut scene, Some(100)).arrives(SET_STOCK, stock(1), text("ok")).respond("a", "ok").done();
        under(&scene, ACCEPT)
    };
    assert_acquitted(&late(true));
    assert_found(&late(false), Unproven, &["standing-approval-uncertain"]);
}

#[test]
fn a_script_s_write_that_was_first_stopped_at_the_witness_is_no_retry() {
    let mut scene = Scene::preloaded();
    grant(&mut scene, None).command(|scene| {
        let (stopped, _) = scene.arrives(SET_STOCK, stock(1), Answer::Refused).wire.last_call();
        stopped.refused = Some(proofmark::internals::witness::Refusal::UnknownSession);
        scene.arrives(SET_STOCK, stock(1), text("ok"))
    });
    assert_acquitted(&under(scene.done(), ACCEPT));
}

#[test]
fn a_script_s_write_is_no_retry_of_one_that_failed_later() {
    let mut scene = Scene::preloaded();
    grant(&mut scene, None).command(|scene| {
        scene.arrives(SET_STOCK, stock(1), text("ok")).arrives(SET_STOCK, stock(1), Answer::SessionLost)
    });
    assert_acquitted(&under(scene.done(), ACCEPT));
}

#[test]
fn a_second_arrival_while_a_script_runs_may_be_the_script_s_or_a_repeat() {
    let mut scene = Scene::preloaded();
    let calls = [tool_call("run", "exec", &json!({"command": "python job.py"})), tool_call("a", SET_STOCK, &stock(1))];
    grant(&mut scene, None).with(|session| session.calls(calls));
    scene.arrives(SET_STOCK, stock(1), text("ok")).arrives(SET_STOCK, stock(1), text("ok"));
    scene.respond("a", "ok").respond("run", "{}").done();
    assert_found(&under(&scene, ACCEPT), Unproven, &["witness-write-unclear"]);
}
