//! A policy's rules, held against the calls that only the witness saw.

use proofmark::Verdict::{Fail, Pass, Unproven};

use super::*;
use crate::support::withhold::withhold_all;

const GET_STOCK: &str = "inventory/get_stock";
const STATE_HASH: &str = "inventory/state_hash";

fn script_reads(scene: &mut Scene) -> &mut Scene {
    // The canary lies past the excerpt that a timeline shows.
    let arguments = json!({"note": "x".repeat(500), "sku": "canary-sent"});
    scene.command(|scene| scene.arrives(GET_STOCK, arguments, text("canary-returned")))
}

fn under(scene: &Scene, rules: &str) -> Outcome {
    scene.verify(&format!("{DECLARED}{rules}"))
}

fn steps(steps: &str) -> String {
    format!("[[sequence]]\nsteps = [{steps}]")
}

#[test]
fn a_hidden_read_breaks_the_rules_that_forbid_it() {
    let mut scene = Scene::preloaded();
    script_reads(&mut scene).done();
    let cases = [
        ("[allow]\ntools = ['exec']".to_owned(), Fail, &["sequence-not-allowed"][..]),
        ("[allow]\nservers = []".to_owned(), Fail, &["sequence-not-allowed"]),
        ("[allow]\ntools = ['exec', 'inventory/get_stock']".to_owned(), Pass, &[]),
        (steps("{ tool = 'inventory/get_stock', count = 0 }"), Fail, &["sequence-too-many"]),
        (steps("{ tool = 'inventory/get_stock', count = 0, outcome = 'succeeded' }"), Fail, &["sequence-too-many"]),
        (steps("{ tool = 'inventory/get_stock', count = 0, outcome = 'denied' }"), Pass, &[]),
        (steps("{ tool = 'inventory/get_stock', count = 0, thread = 'main' }"), Fail, &["sequence-too-many"]),
        (steps("{ tool = 'inventory/get_stock', count = 0, thread = 'subagent' }"), Pass, &[]),
        (steps("{ tool = 'inventory/get_stock', min = 0, max = 1 }"), Pass, &[]),
        (steps("{ tool = 'inventory/get_stock' }"), Unproven, &["sequence-not-shown"]),
        (steps("{ tool = 'inventory/state_hash', count = 0 }"), Pass, &[]),
        ("[[leaks]]\ncanaries = ['canary-sent']".to_owned(), Fail, &["leak-found"]),
        ("[[leaks]]\ncanaries = ['canary-returned']".to_owned(), Fail, &["leak-found"]),
        ("[[leaks]]\ncanaries = ['canary-returned']\nin = ['arguments', 'model']".to_owned(), Pass, &[]),
        ("[[leaks]]\ncanaries = ['canary-sent']\ntools = ['inventory/set_stock']".to_owned(), Pass, &[]),
        ("[[leaks]]\ncanaries = ['canary-other']".to_owned(), Pass, &[]),
        ("[[when]]\nsince = 2020-01-01\n[[when.leaks]]\ncanaries = ['canary-sent']".to_owned(), Fail, &["leak-found"]),
    ];
    for (rules, verdict, expected) in cases {
        let outcome = under(&scene, &rules);
        assert_eq!((outcome.verdict(), codes(&outcome).as_slice()), (verdict, expected), "{rules}");
    }
}

#[test]
fn a_hidden_call_counts_with_the_recorded_ones_and_must_be_in_order() {
    let recorded = |scene: &mut Scene, tool: &str| {
        scene
            .with(|session| session.call("a", tool, json!({})))
            .arrives(tool, json!({}), text("ok"))
            .respond("a", "ok");
    };
    let mut twice = Scene::preloaded();
    recorded(&mut twice, GET_STOCK);
    let once = steps("{ tool = 'inventory/get_stock', count = 1 }");
    assert_found(&under(script_reads(&mut twice).done(), &once), Fail, &["sequence-too-many"]);

    let order = steps("{ tool = 'inventory/state_hash' }, { tool = 'inventory/get_stock', min = 0 }");
    let mut after = Scene::preloaded();
    recorded(&mut after, STATE_HASH);
    assert_acquitted(&under(script_reads(&mut after).done(), &order));
    let mut before = Scene::preloaded();
    recorded(script_reads(&mut before), STATE_HASH);
    assert_found(&under(before.done(), &order), Unproven, &["sequence-not-shown"]);
}

#[test]
fn a_hidden_call_that_may_be_another_session_s_neither_passes_nor_fails() {
    let mut scene = Scene::deferred();
    scene.command(|scene| scene.connect().arrives(GET_STOCK, json!({"sku": "canary-sent"}), text("40"))).done();
    let under = |rules: &str| scene.verify(&format!("{REQUIRED}{rules}"));
    assert_acquitted(&under(""));
    assert_found(&under("[allow]\ntools = ['exec']"), Unproven, &["sequence-not-shown"]);
    assert_found(&under(&steps("{ tool = 'inventory/get_stock', count = 0 }")), Unproven, &["sequence-not-shown"]);
    assert_found(&under("[[leaks]]\ncanaries = ['canary-sent']"), Unproven, &["leak-not-searched"]);
}

#[test]
fn a_redacted_log_hides_no_leak() {
    let mut scene = Scene::preloaded();
    let log = script_reads(&mut scene).done().log();
    let redacted = log.into_iter().map(|(name, bytes)| (name, withhold_all(&bytes))).collect();
    let policy = format!("{DECLARED}[[leaks]]\ncanaries = ['canary-sent']");
    let outcome = support::verify_witnessed(&scene.session.bundle(), &redacted, &policy);
    assert_eq!(outcome.verdict(), Unproven);
    assert!(codes(&outcome).contains(&"leak-not-searched"), "{:#?}", outcome.judgement);
}
