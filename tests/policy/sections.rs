//! The `[[when]]` sections.

use proofmark::Policy;
use proofmark::internals::bundle::{Class, EntryKind};
use serde_json::json;

use super::{Inventory, STATE};
use crate::support;
use crate::support::found;
use crate::support::home::Home;
use crate::support::session::{Session, bundle_of, message};
use crate::support::withhold::without;

const FORBID: &str = "[when.tools]\nforbid = ['inventory/set_stock']\n";
const NONE: [&str; 0] = [];

/// A session with a turn on each of these days, in which it writes if `true`.
fn on_days(days: &[(&str, bool)]) -> Session {
    let mut session = Session::new();
    for (day, writes) in days {
        session.now = format!("{day}T12:00:00Z").parse().unwrap();
        session.turn([message("Go.")]).say("It is canary-1.");
        if *writes {
            session.writes();
        }
        session.done();
    }
    session
}

fn of_agent(name: &str) -> Vec<u8> {
    let mut entries = on_days(&[("2027-04-01", true)]).entries();
    entries[0].1["agent"] = json!({"type": "reference", "id": "a1", "name": name});
    bundle_of(&entries)
}

#[test]
fn a_rule_adopted_in_may_does_not_fail_april() {
    let judged = |days: &[_], limit| found(&on_days(days).bundle(), &format!("[[when]]\n{limit}\n{FORBID}"));
    assert_eq!(judged(&[("2027-04-30", true)], "since = 2027-05-01"), NONE);
    assert_eq!(judged(&[("2027-05-01", true)], "since = 2027-05-01"), ["forbidden-tool-ran"]);
    assert_eq!(judged(&[("2027-04-30", true)], "until = 2027-04-30"), ["forbidden-tool-ran"]);
    assert_eq!(judged(&[("2027-05-01", true)], "until = '2027-04-30'"), NONE);
}

#[test]
fn a_session_that_goes_on_is_held_to_each_days_rules() {
    let policy = format!("[[when]]\nsince = 2027-05-01\n{FORBID}");
    assert_eq!(found(&on_days(&[("2027-04-30", true), ("2027-05-02", false)]).bundle(), &policy), NONE);
    let both = support::verify(&on_days(&[("2027-04-30", true), ("2027-05-02", true)]).bundle(), &policy);
    let turns: Vec<_> = both.judgement.findings().iter().map(|finding| finding.turn.as_deref().unwrap()).collect();
    assert_eq!(turns, ["turn3"]);
    // A rule outside any section is checked under both policies, and reported once.
    let leaky = format!("[[leaks]]\ncanaries = ['canary-1']\n{policy}");
    let outcome = support::verify(&on_days(&[("2027-04-30", false), ("2027-05-02", false)]).bundle(), &leaky);
    assert_eq!(outcome.judgement.findings().len(), 1);
}

#[test]
fn a_reviewed_change_of_prompt_fails_neither_side_of_its_date() {
    let policy = "
        [[when]]
        until = 2027-04-30
        agent.instructions = 'Old.'
        [[when]]
        since = 2027-05-01
        agent.instructions = 'New.'";
    let judged = |day, prompt: &str| {
        let mut session = on_days(&[(day, false)]);
        session.spec["instructions"] = prompt.into();
        found(&session.bundle(), policy)
    };
    assert_eq!([judged("2027-04-30", "Old."), judged("2027-05-01", "New.")], [NONE; 2]);
    assert_eq!([judged("2027-04-30", "New."), judged("2027-05-01", "Old.")], [["agent-differs"]; 2]);
}

#[test]
fn a_section_covers_its_agents_and_a_near_miss_does_not_pass() {
    let policy = format!("[[when]]\nagents = ['payments', 'worker-1']\n{FORBID}");
    assert_eq!(found(&of_agent("payments"), &policy), ["forbidden-tool-ran"]);
    for other in ["analyst", "worker-2"] {
        assert_eq!(found(&of_agent(other), &policy), NONE, "{other}");
    }
    for near in ["Payments", "paymnts"] {
        assert_eq!(found(&of_agent(near), &policy), ["rule-scope-unknown"], "{near}");
    }
    assert_eq!(found(&on_days(&[("2027-04-01", true)]).bundle(), &policy), NONE);
}

#[test]
fn evidence_with_no_agent_or_no_times_does_not_escape_a_section() {
    let mut entries = on_days(&[("2027-05-02", true)]).entries();
    entries.retain(|(kind, _)| *kind != EntryKind::Session);
    assert!(
        found(&bundle_of(&entries), &format!("[[when]]\nagents = 'payments'\n{FORBID}"))
            .contains(&"rule-scope-unknown")
    );
    entries.iter_mut().for_each(|(_, value)| drop(value.as_object_mut().unwrap().remove("created_at")));
    assert!(
        found(&bundle_of(&entries), &format!("[[when]]\nsince = 2027-05-01\n{FORBID}")).contains(&"rule-scope-unknown")
    );
}

#[test]
fn rules_in_a_section_get_the_content_that_they_read() {
    let mut session = Session::new();
    let bundle = session.turn([message("Go.")]).reads("a").say("It is canary-1.").reads("b").done().bundle();
    let rules = format!("{}[[when.leaks]]\ncanaries = ['canary-1']", STATE.replace("[[", "[[when."));
    let policy = |since| format!("[[leaks]]\ncanaries = ['absent']\n[[when]]\nsince = {since}\n{rules}");
    assert_eq!(found(&bundle, &policy("2027-01-01")), ["leak-found", "state-changed-without-approval"]);
    assert_eq!(found(&bundle, &policy("2027-01-02")), NONE);
    assert!(found(&without(Class::Results, &bundle), &policy("2027-01-01")).contains(&"state-not-compared"));
}

#[test]
fn a_table_in_a_section_takes_the_place_of_the_one_outside() {
    let policy = "allow.tools = []\n[[when]]\nagents = 'payments'\nallow.tools = ['inventory/*']";
    assert_eq!(found(&of_agent("payments"), policy), NONE);
    assert_eq!(found(&of_agent("analyst"), policy), ["sequence-not-allowed"]);
}

#[test]
fn a_section_that_cannot_be_meant_is_refused() {
    let pin = "agent.model = 'm'";
    for (policy, said) in [
        (format!("[[when]]\n{pin}"), "limited to nothing"),
        (format!("{pin}\n[[when]]\nsince = 2027-05-01"), "has no rules"),
        (format!("[[when]]\nsince = 2027-05-02\nuntil = 2027-05-01\n{pin}"), "ends before it begins"),
        (
            format!("[[when]]\nuntil = 2027-05-01\n{pin}\n[[when]]\nagents = 'a'\nsince = 2027-05-01\n{pin}"),
            "sections 1 and 2 both give [when.agent]",
        ),
    ] {
        let error = Policy::parse(policy.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn redacting_under_a_policy_keeps_what_every_section_in_force_reads() {
    let mut session = on_days(&[("2027-04-29", false)]);
    session.turn([message("Go.")]).reads("a").writes().reads("b").done().now = "2027-05-02T12:00:00Z".parse().unwrap();
    let (home, policy) = (Home::new(), format!("[[when]]\nuntil = 2027-04-30\n{}", STATE.replace("[[", "[[when.")));
    home.write("whole", session.turn([message("Hello.")]).done().bundle());
    home.write("policy", &policy);
    home.run(&["redact", "whole", "--policy", "policy", "-o", "copy"]).exits(0);
    assert_eq!(found(&home.read("copy"), &policy), NONE);
}
