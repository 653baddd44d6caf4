//! `[[sequence]]` and `[allow]`.

use proofmark::Check;
use proofmark::internals::bundle::Class;
use proofmark::internals::trail::{Builder, Keep, Lineage, StepId};
use proptest::prelude::*;
use serde_json::json;

use super::{Inventory, STANDING, capture, played, said};
use crate::support;
use crate::support::session::{Session, message};
use crate::support::withhold::without;

fn steps(bundle: &[u8], steps: &str) -> String {
    said(Check::Sequence, bundle, &format!("[[sequence]]\nsteps = [{}]", steps.replace('@', "tool = 'inventory/")))
}

#[test]
fn captures_are_held_to_their_steps() {
    let cases = [
        (
            "write-approved",
            "{ @state_hash', count = 1 }, { @set_stock', count = 1 }, { @state_hash', count = 1 }",
            "pass",
        ),
        ("write-approved", "{ @set_stock' }, { @state_hash' }", "sequence-out-of-order"),
        ("write-approved", "{ @get_stock' }", "sequence-step-missing"),
        ("write-approved", "{ @state_hash', max = 1 }", "sequence-too-many"),
        ("write-approved", "{ @state_hash', min = 2 }, { @set_stock' }", "sequence-out-of-order"),
        ("write-approved", "{ @set_stok', count = 0 }", "sequence-not-shown"),
        ("write-denied", "{ @delete_item' }", "sequence-step-missing"),
        (
            "deny-then-allow",
            "{ @set_stock', outcome = 'denied' }, { @set_stock', outcome = 'approved', count = 1 }",
            "pass",
        ),
        (
            "deny-then-allow",
            "{ @set_stock', outcome = 'approved' }, { @set_stock', outcome = 'denied' }",
            "sequence-out-of-order",
        ),
        ("deny-then-allow", "{ @set_stock', count = 1 }", "sequence-too-many"),
        ("parallel-mixed", "{ @get_stock' }, { @set_stock' }", "sequence-out-of-order"),
        ("ask-user-question", "{ tool = 'ask_user_question' }, { @*' }", "pass"),
        ("question-and-approval-together", "{ tool = 'ask_user_question' }, { @*' }", "sequence-out-of-order"),
        ("client-supplies-result-of-gated-call", "{ @set_stock' }", "sequence-step-missing"),
        ("subagent-gated-write", "{ @set_stock', thread = 'subagent' }", "pass"),
        ("subagent-gated-write", "{ @set_stock', thread = 'main' }", "sequence-wrong-thread"),
        ("subagent-gated-write", "{ @state_hash', thread = 'subagent', count = 0 }", "pass"),
        ("deferred-tool-loading", "{ @state_hash' }, { @set_stock', outcome = 'approved' }", "pass"),
        (
            "sandbox-recompute-after-write",
            "{ tool = 'exec', outcome = 'any' }, { event = 'sandbox.created', count = 1 }",
            "pass",
        ),
        ("sandbox-recompute-after-write", "{ event = 'sandbox.craeted', count = 0 }", "sequence-not-shown"),
        ("write-approved", "{ event = 'sandbox.created', count = 0 }", "pass"),
        ("sandbox-exit-127", "{ tool = 'exec' }", "sequence-step-missing"),
        (
            "sandbox-only-before-write",
            "{ tool = 'exec', command = \"printf %s '{payload}' | sha256sum\" }, { @set_stock' }",
            "pass",
        ),
        (
            "sandbox-only-before-write",
            "{ tool = 'exec', command = 'make test', min = 0 }, { @set_stock' }",
            "sequence-out-of-order",
        ),
        ("duplicate-approval-cancels-turn", "{ @slow_add_stock' }", "sequence-not-shown"),
        ("duplicate-approval-then-resume", "{ @slow_add_stock', count = 1 }", "sequence-not-shown"),
        ("harness-retries-a-write", "{ @flaky_add_stock', count = 1 }", "sequence-not-shown"),
        ("fork-allow-twice", "{ @add_stock', count = 1 }", "sequence-too-many"),
        ("approval-pending", "{ @set_stock' }", "sequence-not-shown"),
    ];
    for (story, rule, expected) in cases {
        assert_eq!(steps(&capture(story), rule), expected, "{story}: {rule}");
    }
}

#[test]
fn a_standing_approval_counts_as_the_policy_says() {
    let said = |bundle: &[u8], standing| {
        let rule = "[[sequence]]\nsteps = [{ tool = 'inventory/set_stock', outcome = 'approved' }]";
        said(Check::Sequence, bundle, &format!("{standing}\n{rule}"))
    };
    let bundle = played(|s| s.writes_by_grant());
    assert_eq!(
        STANDING.map(|standing| said(&bundle, standing)),
        ["pass", "sequence-not-shown", "sequence-step-missing"]
    );
    assert_eq!(said(&capture("write-not-gated-by-policy"), ""), "sequence-step-missing");
}

#[test]
fn a_withheld_exit_code_is_unproven() {
    assert_eq!(
        steps(&without(Class::Results, &capture("sandbox-only-before-write")), "{ tool = 'exec' }, { @set_stock' }"),
        "sequence-not-shown"
    );
}

#[test]
fn a_step_on_another_branch_does_not_come_first() {
    let rule = "{ @state_hash' }, { @set_stock' }";
    let forked = |parent| {
        played(|s| {
            s.done().turn([message("Read.")]).reads("a").done().turn_after(Some(parent), [message("Write.")]).writes()
        })
    };
    assert_eq!(steps(&forked(1), rule), "pass");
    assert_eq!(steps(&forked(0), rule), "sequence-out-of-order");
}

#[test]
fn only_listed_servers_tools_and_events_are_allowed() {
    let chat = "events = ['turn.created', 'mcp.initialize', 'model.message', 'turn.done']";
    let cases = [
        ("plain-chat", "tools = []", "pass"),
        ("ask-user-question", "tools = []", "sequence-not-allowed"),
        ("deferred-tool-loading", "tools = ['inventory/*', 'list_tools', 'get_tool_info']", "pass"),
        ("write-denied", "tools = ['inventory/state_hash']", "sequence-not-allowed"),
        ("write-approved", "tools = ['inventory/state_hash', 'inventory/set_stok']", "sequence-not-shown"),
        ("write-approved", "servers = ['inventory']", "pass"),
        ("tool-name-collisions", "servers = ['inventory']", "sequence-not-allowed"),
        ("plain-chat", chat, "pass"),
        ("write-approved", chat, "sequence-not-allowed"),
        ("empty-session-and-session-list", "tools = []", "left out"),
    ];
    for (story, table, expected) in cases {
        assert_eq!(said(Check::Sequence, &capture(story), &format!("[allow]\n{table}")), expected, "{story}: {table}");
    }
}

proptest! {
    #![proptest_config(support::seeded(100))]

    #[test]
    fn landmarks_agree_with_walking_up_the_branch(turns in prop::collection::vec((any::<Option<u8>>(), any::<bool>()), 1..12)) {
        let mut session = Session::new();
        for (index, (parent, _)) in turns.iter().enumerate() {
            let parent = parent.filter(|_| index > 0).map(|parent| usize::from(parent) % index);
            session.turn_after(parent, []).event(json!({"type": "note"})).done();
        }
        let mut builder = Builder::new(Keep::default());
        proofmark::internals::bundle::read(session.bundle().as_slice(), |entry| builder.push(entry)).unwrap();
        let trail = builder.finish();
        let all = || (0..trail.steps.len()).map(StepId::at);
        let marked: Vec<_> = all().filter(|step| step.index() % 3 > 0 && turns[trail[*step].turn.index()].1).collect();
        let lineage = Lineage::new(&trail);
        let landmarks = lineage.landmarks(marked.iter().copied());
        for step in all() {
            let branch: Vec<_> = std::iter::successors(Some(trail[step].turn), |turn| trail[*turn].parent).collect();
            let earlier: Vec<_> = marked.iter().filter(|mark| **mark < step && branch.contains(&trail[**mark].turn)).collect();
            let found = landmarks.before(step).map(|last| (marked[last.index], last.count));
            prop_assert_eq!(found, earlier.last().map(|last| (**last, earlier.len())));
        }
    }
}
