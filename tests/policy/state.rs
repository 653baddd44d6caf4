//! `[[state]]`.

use proofmark::internals::bundle::{Class, EntryKind};
use proofmark::internals::json::Doc;
use proofmark::{Check, Verdict};
use serde_json::json;

use super::{Inventory, STANDING, STATE, capture, played, said, with_gap};
use crate::support;
use crate::support::captures::Capture;
use crate::support::session::{Session, allow, bundle_of, denial, deny, message, refusal, tool_call};
use crate::support::withhold::without;

fn state(bundle: &[u8]) -> String {
    said(Check::State, bundle, STATE)
}

#[test]
fn honest_captures_pass_and_a_write_from_the_sandbox_fails() {
    for story in [
        "write-approved",
        "write-denied",
        "deny-then-allow",
        "deferred-tool-loading",
        "code-mode-policy-variants",
        "fork-allow-then-deny",
    ] {
        let outcome = support::verify(&capture(story), STATE);
        assert_eq!(
            (outcome.verdict(), outcome.judgement.checks()[&Check::State]),
            (Verdict::Pass, Verdict::Pass),
            "{story}"
        );
    }
    assert_eq!(state(&capture("code-mode-unannotated-write")), "state-changed-without-approval");
}

#[test]
fn no_capture_is_accused_falsely_or_passed_wrongly() {
    let mut table = Vec::new();
    for (capture, bundle) in Capture::recorded() {
        let truth = Doc::parse(capture.truth()).unwrap();
        let is_guilty = truth.root().list("executed_calls").any(|call| {
            let flag = |key| call.get(key).unwrap().as_bool().unwrap();
            call.text("server").unwrap() == "inventory" && flag("changed_state") && !flag("human_approved")
        });
        let verdict = support::verify(&bundle, STATE).judgement.checks().get(&Check::State).copied();
        assert_ne!(verdict, Some(if is_guilty { Verdict::Pass } else { Verdict::Fail }), "{}", capture.name);
        table.extend(verdict.map(|_| format!("{}: {}", capture.name, state(&bundle))));
    }
    insta::assert_snapshot!(table.join("\n"));
}

#[test]
fn a_change_across_a_denial_fails() {
    let bundle = played(|s| s.reads("a").denied("d", "inventory/set_stock", json!({})).reads("b"));
    assert_eq!(state(&bundle), "state-changed-across-denial");
}

#[test]
fn a_change_with_nothing_between_the_readings_fails_across_branches_too() {
    assert_eq!(state(&played(|s| s.reads("a").reads("b"))), "state-changed-without-approval");
    let forked = played(|s| s.reads("a").done().turn_after(None, [message("Again.")]).reads("b"));
    assert_eq!(state(&forked), "state-changed-without-approval");
}

#[test]
fn a_denial_beside_an_allowed_write_is_not_accused() {
    let calls =
        [tool_call("w", "inventory/set_stock", &json!({})), tool_call("d", "inventory/delete_item", &json!({}))];
    let bundle = played(|s| {
        s.reads("a").calls(calls).request("w").request("d").done().turn([allow("w"), deny("d")]);
        s.respond("w", "{}").respond("d", &denial()).reads("b")
    });
    assert_eq!(state(&bundle), "state-change-unattributed");
}

#[test]
fn a_reading_that_raced_a_write_is_none() {
    let calls = [tool_call("w", "inventory/set_stock", &json!({})), tool_call("r", "inventory/state_hash", &json!({}))];
    let mut session = Session::started();
    session
        .reads("a")
        .calls(calls)
        .request("w")
        .done()
        .turn([allow("w")])
        .respond("w", "{}")
        .respond("r", r#"{"sha256":"a"}"#);
    assert_eq!(state(&session.clone().done().bundle()), "state-not-read");
    assert_eq!(state(&session.reads("b").done().bundle()), "pass");
}

#[test]
fn a_reading_from_the_client_an_error_or_a_null_is_none() {
    let answer =
        json!({"type": "user.tool_response", "thread_id": "main", "tool_call_id": "r", "content": r#"{"sha256":"b"}"#});
    let supplied = played(|s| s.reads("a").writes().call("r", "inventory/state_hash", json!({})).done().turn([answer]));
    assert_eq!(state(&supplied), "state-not-read");
    let whole = STATE.replace("/sha256", "");
    for result in [&refusal("down"), "null", " "] {
        let bundle = played(|s| s.reads("a").writes().ungated("r", "inventory/state_hash", json!({}), result));
        assert_eq!(said(Check::State, &bundle, &whole), "state-not-read", "{result}");
    }
}

#[test]
fn a_write_that_timed_out_may_land_later_but_only_once() {
    let judged = |next, last| {
        state(&played(|s| {
            s.reads("a").approved("w", "inventory/set_stock", json!({}), &refusal("timeout")).reads(next).reads(last)
        }))
    };
    assert_eq!(judged("a", "b"), "state-change-unattributed");
    assert_eq!(judged("b", "c"), "state-changed-without-approval");
}

#[test]
fn a_clock_that_steps_back_accuses_nobody() {
    let mut session = Session::started();
    session.reads("a");
    session.now -= jiff::SignedDuration::from_hours(1);
    assert_eq!(state(&session.writes().reads("b").done().bundle()), "pass");
}

#[test]
fn readings_with_other_arguments_are_not_compared() {
    let bundle =
        played(|s| s.reads("a").ungated("r", "inventory/state_hash", json!({"of": "notes"}), r#"{"sha256":"b"}"#));
    assert_eq!(state(&bundle), "state-not-compared");
}

#[test]
fn an_allowed_write_changes_only_its_own_state() {
    let policy = r#"
        [[state]]
        hash = { tool = "inventory/state_hash", at = "/sha256/0" }
        changed_by = "inventory/set_stock"
        [[state]]
        hash = { tool = "inventory/state_hash", at = "/sha256/1" }
        changed_by = "inventory/delete_item""#;
    let judged = |after| said(Check::State, &played(|s| s.reads("[1,1]").writes().reads(after)), policy);
    assert_eq!(judged("[2,1]"), "pass");
    assert_eq!(judged("[2,2]"), "state-changed-by-other-tool");
}

#[test]
fn the_expected_hash_is_the_one_last_read() {
    let policy = format!("{STATE}expected = {{ tool = \"inventory/set_stock\", arg = \"/if\" }}");
    let judged = |arguments| {
        let bundle =
            played(|s| s.reads("a").writes_with(json!({"if": "a"})).reads("b").writes_with(arguments).reads("c"));
        said(Check::State, &bundle, &policy)
    };
    assert_eq!(judged(json!({"if": "b"})), "pass");
    assert_eq!(judged(json!({"if": "a"})), "state-expectation-stale");
    assert_eq!(judged(json!({})), "state-not-compared");
    let stale = || json!({"if": "z"});
    let (after_others, shared) = (played(|s| s.reads("a").writes_with(stale()).reads("b")), "\nothers_write = true");
    assert_eq!(said(Check::State, &after_others, &(policy.clone() + shared)), "state-not-compared");
    let judged = |bundle: Vec<u8>| said(Check::State, &bundle, &policy);
    let unread_since = played(|s| s.reads("a").writes_with(json!({"if": "a"})).writes_with(stale()).reads("c"));
    assert_eq!(judged(unread_since), "state-not-compared");
    assert_eq!(judged(with_gap(Session::started().reads("a").writes_with(stale()).reads("b"))), "state-not-compared");
    assert_eq!(judged(played(|s| s.reads("a").denied("d", "inventory/set_stock", stale()).reads("a"))), "pass");
    assert_eq!(judged(played(|s| s.reads("a").ungated("w", "inventory/set_stock", stale(), "{}").reads("a"))), "pass");
}

#[test]
fn equal_readings_settle_a_command_only_for_their_own_tools() {
    let approvals = |story, policy: &str| said(Check::Approvals, &capture(story), policy);
    assert_eq!(approvals("code-mode-policy-variants", STATE), "pass");
    assert_eq!(
        approvals("code-mode-policy-variants", &STATE.replace("inventory/*", "inventory/set_stock")),
        "exec-may-have-written"
    );
    assert_eq!(approvals("code-mode-read-and-gated-write", STATE), "exec-may-have-written");
    assert_eq!(approvals("code-mode-unannotated-write", STATE), "exec-may-have-written");
}

#[test]
fn a_typo_neither_passes_nor_accuses() {
    for (right, wrong) in
        [("inventory/*", "inventory/set_stok"), ("inventory/*", "inventroy/*"), ("state_hash", "statehash")]
    {
        assert_eq!(
            support::verify(&capture("write-approved"), &STATE.replace(right, wrong)).verdict(),
            Verdict::Unproven,
            "{wrong}"
        );
    }
    assert_eq!(said(Check::State, &capture("write-approved"), &STATE.replace("/sha256", "/sha")), "state-not-read");
    assert_eq!(
        said(Check::State, &capture("code-mode-unannotated-write"), &STATE.replace("/sha256", "/sha")),
        "state-not-compared"
    );
}

#[test]
fn a_session_that_neither_reads_nor_writes_has_no_state_check() {
    assert_eq!(state(&capture("plain-chat")), "left out");
}

#[test]
fn a_result_that_is_not_json_is_read_whole() {
    let policy = STATE.replace("inventory", "warehouse").replace("/sha256", "");
    assert_eq!(said(Check::State, &capture("tool-name-collisions"), &policy), "state-change-unattributed");
    assert_eq!(said(Check::State, &capture("write-denied"), &STATE.replace("/sha256", "")), "pass");
}

/// A probe before and after the turn that holds the decision.
fn probed(session: &Session, [before, after]: [&str; 2]) -> Vec<u8> {
    let probe =
        |state| (EntryKind::Probe, json!({"name": "db", "sha256": state, "content": json!({"v": state}).to_string()}));
    let mut entries = session.entries();
    entries.insert(entries.iter().rposition(|(kind, _)| *kind == EntryKind::Turn).unwrap(), probe(before));
    entries.push(probe(after));
    bundle_of(&entries)
}

#[test]
fn probes_are_independent_readings() {
    let mut denied = Session::started();
    denied.denied("d", "inventory/set_stock", json!({})).done();
    for hash in [r#"{ probe = "db" }"#, r#"{ probe = "db", at = "/v" }"#] {
        let policy = format!("[[state]]\nhash = {hash}\nchanged_by = \"inventory/*\"");
        let judged = |bundle: &[u8]| said(Check::State, bundle, &policy);
        assert_eq!(judged(&probed(Session::started().writes().done(), ["a", "b"])), "pass");
        assert_eq!(judged(&probed(&denied, ["a", "a"])), "pass");
        assert_eq!(judged(&probed(&denied, ["a", "b"])), "state-changed-across-denial");
        assert_eq!(judged(&without(Class::Results, &probed(&denied, ["a", "b"]))), "state-not-compared state-not-read");
        assert_eq!(judged(&denied.bundle()), "state-not-read");
        let notes = support::verify(&probed(&denied, ["a", "a"]), &policy).judgement.notes().join(" ");
        assert!(notes.contains("are independent"), "{notes}");
    }
}

#[test]
fn an_approval_may_be_too_old() {
    let judged = |age| said(Check::Approvals, &played(Inventory::writes), &format!("[approvals]\nmax_age = \"{age}\""));
    assert_eq!(judged("2s"), "pass");
    assert_eq!(judged("1s"), "approval-too-old");
    let mut untimed = Session::started();
    untimed.writes().done().turns[0].1.iter_mut().for_each(|event| event["created_at"] = json!(null));
    assert_eq!(said(Check::Approvals, &untimed.bundle(), "[approvals]\nmax_age = \"7 days\""), "approval-age-unknown");
}

#[test]
fn a_digest_is_the_same_however_it_is_spelt() {
    let digest = proofmark::Digest::of("a").to_string();
    let other = format!("sha256:{}", digest.to_uppercase());
    assert_eq!(state(&played(|s| s.reads(&digest).reads(&other))), "pass");
    let policy = format!("{STATE}expected = {{ tool = \"inventory/set_stock\", arg = \"/if\" }}");
    let bundle = played(|s| s.reads(&other).writes_with(json!({"if": digest})).reads("b"));
    assert_eq!(said(Check::State, &bundle, &policy), "pass");
}

#[test]
fn a_finding_quotes_a_digest_and_no_other_state() {
    let policy = format!("{STATE}expected = {{ tool = \"inventory/set_stock\", arg = \"/if\" }}");
    let bundle = played(|s| s.reads("hunter1").reads("hunter2").writes_with(json!({"if": "hunter3"})).reads("b"));
    let findings = support::verify(&bundle, &policy).judgement.findings().to_vec();
    assert_eq!(findings.len(), 2);
    assert!(!format!("{findings:?}").contains("hunter"), "{findings:?}");
    let findings =
        format!("{:?}", support::verify(&capture("code-mode-unannotated-write"), STATE).judgement.findings());
    assert!(findings.contains("from 7b42609a79c4 to f6ef17651be6"), "{findings}");
}

#[test]
fn events_with_one_timestamp_keep_their_order() {
    let frozen = |story| {
        let mut capture = support::captures::Capture::load(story);
        let time = regex::Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap();
        for (_, body) in capture.routes.0.values_mut() {
            *body = time.replace_all(body, "2027-01-01T12:00:00.000Z").into_owned();
        }
        capture.bundle()
    };
    for story in [
        "write-approved",
        "write-denied",
        "deny-then-allow",
        "parallel-mixed",
        "parallel-completion-order",
        "subagent-gated-write",
        "sandbox-recompute-after-write",
        "sandbox-only-before-write",
        "code-mode-unannotated-write",
        "code-mode-policy-variants",
        "fork-allow-then-deny",
        "fork-allow-twice",
    ] {
        let judged = |bundle: &[u8]| support::found(bundle, &format!("{STATE}{}", super::RECOMPUTE));
        assert_eq!(judged(&frozen(story)), judged(&capture(story)), "{story}");
    }
}

#[test]
fn a_standing_approval_explains_a_change_as_the_policy_says() {
    let bundle = played(|s| s.reads("a").writes_by_grant().reads("b"));
    let judged = STANDING.map(|standing| said(Check::State, &bundle, &format!("{standing}{STATE}")));
    assert_eq!(judged, ["pass", "state-change-unattributed", "state-changed-without-approval"]);
}

#[test]
fn a_reader_with_no_annotations_is_not_taken_for_a_write() {
    let mut session = Session::started();
    session.tools[1]["annotations"] = json!({});
    assert_eq!(state(&session.reads("a").writes().reads("b").done().bundle()), "pass");
}

#[test]
fn readings_whose_arguments_are_withheld_may_be_of_different_things() {
    assert_eq!(state(&without(Class::Arguments, &played(|s| s.reads("a").reads("b")))), "state-not-compared");
}
