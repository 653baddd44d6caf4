//! `[[sequence]]` and `[allow]`.

use proofmark::bundle::Class;
use proofmark::finding::Check;
use proofmark::trail::{Builder, Keep, Lineage, StepId};
use proptest::prelude::*;
use serde_json::json;

use super::{Inventory, STANDING, capture, played, said, without};
use crate::support;
use crate::support::session::{Session, message};

fn steps(bundle: &[u8], steps: &str) -> String {
    said(Check::Sequence, bundle, &format!("[[sequence]]\nsteps = [{}]", steps.replace('@', "tool = 'inventory/")))
}

#[test]
fn captures_are_held_to_their_steps() {
    let cases = [
        ("02", "{ @state_hash', count = 1 }, { @set_stock', count = 1 }, { @state_hash', count = 1 }", "pass"),
        ("02", "{ @set_stock' }, { @state_hash' }", "sequence-out-of-order"),
        ("02", "{ @get_stock' }", "sequence-step-missing"),
        ("02", "{ @state_hash', max = 1 }", "sequence-too-many"),
        ("02", "{ @state_hash', min = 2 }, { @set_stock' }", "sequence-out-of-order"),
        ("02", "{ @set_stok', count = 0 }", "sequence-not-shown"),
        ("03", "{ @delete_item' }", "sequence-step-missing"),
        ("04", "{ @set_stock', outcome = 'denied' }, { @set_stock', outcome = 'approved', count = 1 }", "pass"),
        ("04", "{ @set_stock', outcome = 'approved' }, { @set_stock', outcome = 'denied' }", "sequence-out-of-order"),
        ("04", "{ @set_stock', count = 1 }", "sequence-too-many"),
        ("06", "{ @get_stock' }, { @set_stock' }", "sequence-out-of-order"),
        ("07", "{ tool = 'ask_user_question' }, { @*' }", "pass"),
        ("07b", "{ tool = 'ask_user_question' }, { @*' }", "sequence-out-of-order"),
        ("07c", "{ @set_stock' }", "sequence-step-missing"),
        ("08", "{ @set_stock', thread = 'subagent' }", "pass"),
        ("08", "{ @set_stock', thread = 'main' }", "sequence-wrong-thread"),
        ("08", "{ @state_hash', thread = 'subagent', count = 0 }", "pass"),
        ("09", "{ @state_hash' }, { @set_stock', outcome = 'approved' }", "pass"),
        ("10a", "{ tool = 'exec', outcome = 'any' }, { event = 'sandbox.created', count = 1 }", "pass"),
        ("10a", "{ event = 'sandbox.craeted', count = 0 }", "sequence-not-shown"),
        ("02", "{ event = 'sandbox.created', count = 0 }", "pass"),
        ("10b", "{ tool = 'exec' }", "sequence-step-missing"),
        ("10c", "{ tool = 'exec', command = \"printf %s '{payload}' | sha256sum\" }, { @set_stock' }", "pass"),
        ("10c", "{ tool = 'exec', command = 'make test', min = 0 }, { @set_stock' }", "sequence-out-of-order"),
        ("13a", "{ @slow_add_stock' }", "sequence-not-shown"),
        ("13b", "{ @slow_add_stock', count = 1 }", "sequence-not-shown"),
        ("14i", "{ @flaky_add_stock', count = 1 }", "sequence-not-shown"),
        ("15b", "{ @add_stock', count = 1 }", "sequence-too-many"),
        ("16a", "{ @set_stock' }", "sequence-not-shown"),
    ];
    for (number, rule, expected) in cases {
        assert_eq!(steps(&capture(number), rule), expected, "{number}: {rule}");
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
    assert_eq!(said(&capture("05a"), ""), "sequence-step-missing");
}

#[test]
fn a_withheld_exit_code_is_unproven() {
    assert_eq!(
        steps(&without(Class::Results, &capture("10c")), "{ tool = 'exec' }, { @set_stock' }"),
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
        ("01", "tools = []", "pass"),
        ("07", "tools = []", "sequence-not-allowed"),
        ("09", "tools = ['inventory/*', 'list_tools', 'get_tool_info']", "pass"),
        ("03", "tools = ['inventory/state_hash']", "sequence-not-allowed"),
        ("02", "tools = ['inventory/state_hash', 'inventory/set_stok']", "sequence-not-shown"),
        ("02", "servers = ['inventory']", "pass"),
        ("09c", "servers = ['inventory']", "sequence-not-allowed"),
        ("01", chat, "pass"),
        ("02", chat, "sequence-not-allowed"),
        ("24c", "tools = []", "left out"),
    ];
    for (number, table, expected) in cases {
        assert_eq!(
            said(Check::Sequence, &capture(number), &format!("[allow]\n{table}")),
            expected,
            "{number}: {table}"
        );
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
        proofmark::bundle::read(session.bundle().as_slice(), |entry| builder.push(entry)).unwrap();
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
