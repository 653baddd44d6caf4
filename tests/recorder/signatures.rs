//! What a signature on a decision does and does not show.

use std::sync::LazyLock;

use proofmark::internals::bundle::EntryKind;
use proofmark::internals::checks::{Decision, Statement};
use proofmark::internals::trust::Purpose;
use proofmark::{Digest, Policy, SigningKey};
use serde_json::{Value, json};

use crate::support::session::{SESSION, Session, allow, bundle_of, message};
use crate::support::withhold::withhold_marked;
use crate::support::{self, KEY};

static ALICE: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::generate("unused").unwrap());

fn policy(options: &str, more: &str) -> String {
    format!("[approvers]\nkeys = ['alice {options} {}']\n{more}", ALICE.public_line().unwrap())
}

/// One write, allowed on this many branches.
pub fn session(branches: usize) -> Session {
    let mut session = Session::new();
    session.turn([message("Go.")]).call("c1", "inventory/set_stock", json!({"n": 1})).request("c1").done();
    for _ in 0..branches {
        session.turn_after(Some(0), [allow("c1")]).respond("c1", "ok").done();
    }
    session
}

pub fn statement() -> Statement {
    Statement {
        session: SESSION.to_owned(),
        turn: "turn0".to_owned(),
        thread: "main".to_owned(),
        message: format!("event{:021}", 2),
        call: "c1".to_owned(),
        tool: "inventory/set_stock".to_owned(),
        arguments: Digest::of(r#"{"n":1}"#).to_string(),
        state: [("stock".to_owned(), Digest::of("before").to_string())].into(),
        decision: Decision::Allow,
        time: "2027-01-01T12:00:05Z".parse().unwrap(),
    }
}

fn signed(statement: Statement) -> Value {
    json!(statement.sign(&ALICE).unwrap())
}

/// Each approval stands before the turn with that number, or at the end.
pub fn bundle(session: &Session, approvals: &[(usize, Value)]) -> Vec<u8> {
    let mut entries = session.entries();
    let place = |entries: &[(EntryKind, Value)], turn| {
        entries.iter().position(|(_, value)| value["id"] == format!("turn{turn}")).unwrap_or(entries.len())
    };
    entries.insert(place(&entries, 1), (EntryKind::Probe, json!({"name": "stock", "sha256": Digest::of("before")})));
    for (turn, approval) in approvals {
        entries.insert(place(&entries, *turn), (EntryKind::Approval, approval.clone()));
    }
    bundle_of(&entries)
}

fn codes(branches: usize, approvals: &[(usize, Value)], policy: &str) -> Vec<&'static str> {
    support::found(&bundle(&session(branches), approvals), policy)
}

const MISSING: [&str; 1] = ["approver-signature-missing"];

#[test]
fn an_approver_is_named_only_on_their_own_signature() {
    let names_alice = |approval: Value, policy: &str| {
        let outcome = support::verify(&bundle(&session(1), &[(1, approval)]), policy);
        (outcome.judgement.notes().concat().contains("alice"), support::codes(&outcome))
    };
    assert_eq!(names_alice(signed(statement()), &policy("", "")), (true, vec![]));
    assert_eq!(names_alice(signed(statement()), ""), (false, vec![]));
    assert_eq!(names_alice(json!(statement().sign(&KEY).unwrap()), &policy("", "")), (false, MISSING.into()));
    for options in ["valid-before=\"20200101\"", "namespaces=\"file\""] {
        assert_eq!(names_alice(signed(statement()), &policy(options, "")), (false, MISSING.into()));
    }
}

#[test]
fn a_write_names_who_signed_its_decision() {
    let approvers = |approvals: &[(usize, Value)], policy: &str| {
        support::verify(&bundle(&session(1), approvals), policy).writes[0].approvers.join(" ")
    };
    let sound = [(1, signed(statement()))];
    assert!(approvers(&sound, &policy("", "")).starts_with("alice"));
    let of_another = format!("[approvers]\nkeys = ['bob {}']", KEY.public_line().unwrap());
    assert_eq!(approvers(&sound, &of_another), ALICE.public().to_string());
    // With no such table the arguments are not kept, so the signature is not held against them.
    assert_eq!(approvers(&sound, ""), "");
    assert_eq!(approvers(&[], &policy("", "")), "");
    let for_another = [(1, signed(Statement { tool: "inventory/other".to_owned(), ..statement() }))];
    assert_eq!(approvers(&for_another, &policy("", "")), "");
}

#[test]
fn a_signature_for_anything_else_fails() {
    let other = || "other".to_owned();
    let others = [
        Statement { session: other(), ..statement() },
        Statement { turn: other(), ..statement() },
        Statement { thread: other(), ..statement() },
        Statement { message: other(), ..statement() },
        Statement { call: other(), ..statement() },
        Statement { tool: other(), ..statement() },
        Statement { arguments: other(), ..statement() },
        Statement { state: [("stock".to_owned(), other())].into(), ..statement() },
        Statement { state: [(other(), other())].into(), ..statement() },
    ];
    for other in others {
        assert_eq!(codes(1, &[(1, signed(other))], &policy("", "")), [MISSING[0], "approver-signed-other"]);
    }
}

#[test]
fn an_altered_or_absent_signature_fails_under_any_policy() {
    let mut altered = signed(Statement { decision: Decision::Deny, ..statement() });
    altered["statement"]["decision"] = "allow".into();
    for approval in [altered, json!({"statement": statement()}), json!({})] {
        assert_eq!(codes(1, &[(1, approval)], ""), ["approver-signature-invalid"]);
    }
}

#[test]
fn one_signature_serves_one_decision_that_follows_it() {
    let (policy, first) = (policy("", ""), signed(statement()));
    let second = signed(Statement { time: jiff::Timestamp::UNIX_EPOCH, ..statement() });
    assert_eq!(codes(1, &[(2, first.clone())], &policy), MISSING);
    assert_eq!(codes(2, &[(1, first.clone())], &policy), MISSING);
    assert_eq!(codes(2, &[(1, first.clone()), (2, first.clone())], &policy), MISSING);
    assert_eq!(codes(2, &[(1, first), (2, second)], &policy), [""; 0]);
}

#[test]
fn an_approvers_last_word_counts() {
    let (allowed, denied) = (signed(statement()), signed(Statement { decision: Decision::Deny, ..statement() }));
    assert_eq!(codes(1, &[(1, allowed.clone()), (1, denied.clone())], &policy("", "")), ["approver-overridden"]);
    assert_eq!(codes(1, &[(1, denied), (1, allowed)], &policy("", "")), [""; 0]);
}

#[test]
fn the_policy_says_which_writes_need_a_signature() {
    assert_eq!(codes(1, &[], &policy("", "tools = ['inventory/delete_item']")), [""; 0]);
    assert_eq!(codes(1, &[], &policy("", "tools = ['inventory/*']")), MISSING);
    assert_eq!(codes(1, &[], &policy("", "tools = ['inventory/set_stok']")), ["policy-tool-unknown"]);
    assert_eq!(codes(0, &[], &policy("", "")), [""; 0]);
    let read =
        Session::new().turn([message("Go.")]).ungated("c1", "inventory/get_stock", json!({}), "1").done().bundle();
    assert_eq!(support::found(&read, &policy("", "tools = ['inventory/*']")), [""; 0]);
    assert_eq!(support::found(&read, &policy("", "tools = ['inventory/get_stock']")), MISSING);
    for table in
        ["[approvers]", "[approvers]\nkeys = []", "[approvers]\nkeys = ['alice']", "[approvers]\ntools = ['a/b']"]
    {
        assert!(Policy::parse(table.as_bytes()).is_err(), "{table}");
    }
}

#[test]
fn withholding_what_was_signed_is_no_pass() {
    let whole = bundle(&session(1), &[(1, signed(statement()))]);
    for marker in [r#""kind":"approval""#, r#""kind":"probe""#, r#""finish_reason":"tool_calls""#] {
        assert_eq!(support::found(&withhold_marked(&whole, marker), &policy("", "")), MISSING, "{marker}");
    }
}

#[test]
fn withholding_an_approvers_last_word_is_no_pass() {
    let (allowed, denied) = (signed(statement()), signed(Statement { decision: Decision::Deny, ..statement() }));
    let without_denial = |approvals: &[(usize, Value)]| {
        let redacted = withhold_marked(&bundle(&session(1), approvals), r#""decision":"deny""#);
        support::found(&redacted, &policy("", ""))
    };
    assert_eq!(without_denial(&[(1, allowed.clone()), (1, denied.clone())]), MISSING);
    assert_eq!(without_denial(&[(1, denied.clone()), (1, allowed.clone())]), [""; 0]);
    assert_eq!(without_denial(&[(1, allowed), (2, denied)]), [""; 0]);
}

#[test]
fn redact_makes_no_copy_that_hides_a_bad_signature() {
    let home = support::home::Home::new();
    let redact = |approval: Value, options: &str| {
        home.write("whole", bundle(&session(1), &[(1, approval)]));
        home.run_line(&format!("redact whole -o copy --force {options}"))
    };
    let for_another = signed(Statement { state: [("stock".to_owned(), "other".to_owned())].into(), ..statement() });
    for (bad, kept, code) in [
        (json!({"statement": statement()}), "--keep other", "approver-signature-invalid"),
        (for_another, "--keep other,arguments,results", "approver-signed-other"),
    ] {
        redact(bad.clone(), "").exits(2).says(code).says(kept);
        assert_eq!(home.list(""), ["whole"]);
        redact(bad, kept).exits(0);
        assert_eq!(support::found(&home.read("copy"), ""), [code]);
        home.remove("copy");
    }
    redact(signed(statement()), "").exits(0);
    assert_eq!(support::found(&home.read("copy"), ""), [""; 0]);
}

#[test]
fn a_withheld_signature_is_mentioned_under_any_policy() {
    let copy = withhold_marked(&bundle(&session(1), &[(1, json!({"statement": statement()}))]), r#""kind":"approval""#);
    let outcome = support::verify(&copy, &policy("", "tools = ['inventory/delete_item']"));
    assert!(outcome.judgement.notes().concat().contains("were not checked"));
}

#[test]
fn only_a_verified_signature_is_said_to_be_there() {
    let notes = |bundle: &[u8]| support::verify(bundle, "").judgement.notes().concat();
    let sound = bundle(&session(1), &[(1, signed(statement()))]);
    assert!(notes(&sound).contains("are signed") && !notes(&sound).contains("withheld"));
    let redacted = notes(&withhold_marked(&sound, r#""kind":"approval""#));
    assert!(!redacted.contains("are signed") && redacted.contains("were not checked"), "{redacted}");
    assert!(!notes(&bundle(&session(1), &[(1, json!({"statement": statement()}))])).contains("are signed"));
}

#[test]
#[ignore = "needs ssh-keygen"]
fn ssh_keygen_verifies_a_signed_decision() {
    let (home, approval) = (support::home::Home::new(), signed(statement()));
    home.write("signers", format!("alice {}\n", ALICE.public_line().unwrap()));
    home.write("decision.sig", approval["signature"].as_str().unwrap());
    let arguments = ["-Y", "verify", "-f", "signers", "-I", "alice", "-n", "proofmark-approval", "-s", "decision.sig"];
    let statement = proofmark::internals::json::canonical(&approval["statement"]).unwrap();
    support::home::Ran::with_input(&mut home.program("ssh-keygen", &arguments), statement.as_bytes()).exits(0);
}

#[test]
fn a_missing_signature_is_explained() {
    let why = |bundle: &[u8]| support::verify(bundle, &policy("", "")).judgement.findings()[0].message.clone();
    let sound = bundle(&session(1), &[(1, signed(statement()))]);
    let cases = [
        (bundle(&session(1), &[]), "and has none"),
        (bundle(&session(1), &[(1, json!(statement().sign(&KEY).unwrap()))]), "not among the trusted"),
        (withhold_marked(&sound, r#""kind":"approval""#), "those in the bundle are withheld"),
        (withhold_marked(&sound, r#""kind":"probe""#), "its prior state"),
    ];
    for (bundle, words) in cases {
        assert!(why(&bundle).contains(words), "{}", why(&bundle));
    }
}

#[test]
fn a_statement_from_a_later_release_is_unproven_and_may_be_the_last_word() {
    let with = |member: &str, value: Value| {
        let mut later = json!(statement());
        later[member] = value;
        let text = proofmark::internals::json::canonical(&later).unwrap();
        json!({"statement": later, "signature": ALICE.sign(Purpose::Approval, text.as_bytes()).unwrap()})
    };
    let unknown = "approver-statement-unknown";
    for later in [with("expires", json!("2028")), with("version", json!(2)), with("decision", json!("allow-once"))] {
        assert_eq!(codes(1, &[(1, later.clone())], ""), [unknown]);
        let mut found = codes(1, &[(1, signed(statement())), (1, later.clone())], &policy("", ""));
        found.sort_unstable();
        assert_eq!(found, [MISSING[0], unknown]);
        let mut forged = later;
        forged["statement"]["call"] = json!("c2");
        assert_eq!(codes(1, &[(1, forged)], ""), ["approver-signature-invalid"]);
    }
    assert_eq!(codes(1, &[(1, with("version", json!(1)))], &policy("", "")), [""; 0]);
    assert_eq!(codes(1, &[(1, with("time", json!(5)))], ""), ["approver-signature-invalid"]);
}
