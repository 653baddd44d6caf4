//! Approvers by tool, quorums, and signatures that travel as files.

use std::sync::LazyLock;

use proofmark::internals::bundle::EntryKind;
use proofmark::internals::checks::{Decision, Statement};
use proofmark::{Policy, SigningKey};
use serde_json::{Value, json};

use crate::recorder::signatures::{bundle, session, statement};
use crate::support::session::bundle_of;
use crate::support::withhold::withhold_marked;
use crate::support::{self, KEY};

/// The last is a second key of Alice's.
static KEYS: LazyLock<[SigningKey; 4]> = LazyLock::new(|| [(); 4].map(|()| SigningKey::generate("unused").unwrap()));
const NAMES: [&str; 4] = ["alice", "bob", "carol", "alice,alice@example.com"];

const MISSING: &str = "approver-signature-missing";
const OVERRIDDEN: &str = "approver-overridden";

fn policy(more: &str) -> String {
    let keys: Vec<_> =
        NAMES.iter().zip(&*KEYS).map(|(name, key)| format!("{name} {}", key.public_line().unwrap())).collect();
    format!("[approvers]\nkeys = {keys:?}\n{more}")
}

fn by(who: usize, decision: Decision) -> Value {
    json!(Statement { decision, ..statement() }.sign(&KEYS[who]).unwrap())
}

fn found(bundle: &[u8], more: &str) -> String {
    support::found(bundle, &policy(more)).join(" ")
}

#[test]
fn a_tool_has_its_own_approvers_and_quorum() {
    let judge = |allowing: &[usize], denying: &[usize], rules: &str| {
        let words = allowing
            .iter()
            .map(|who| by(*who, Decision::Allow))
            .chain(denying.iter().map(|who| by(*who, Decision::Deny)));
        found(&bundle(&session(1), &words.map(|word| (1, word)).collect::<Vec<_>>()), &format!("rules = [{rules}]"))
    };
    let two = r#"{ tools = ["inventory/set_*"], quorum = 2 }"#;
    let bobs = r#"{ tools = ["inventory/*"], names = ["bob"] }"#;
    assert_eq!(judge(&[0, 1], &[], two), "");
    assert_eq!(judge(&[0], &[], two), MISSING);
    assert_eq!(judge(&[0, 0, 3], &[], two), MISSING);
    assert_eq!(judge(&[0], &[1], two), OVERRIDDEN);
    assert_eq!(judge(&[0, 1], &[1], two), OVERRIDDEN);
    assert_eq!(judge(&[1], &[], bobs), "");
    assert_eq!(judge(&[0], &[2], bobs), MISSING);
    assert_eq!(judge(&[0, 2], &[], &format!("{two}, {bobs}")), MISSING);
    assert_eq!(judge(&[1, 2], &[], &format!("{two}, {bobs}")), "");
    let elsewhere = r#"{ tools = ["inventory/delete_item"], quorum = 2 }"#;
    assert_eq!((judge(&[2], &[], elsewhere), judge(&[], &[], elsewhere)), (String::new(), MISSING.to_owned()));
}

#[test]
fn a_denial_that_other_approvers_outweigh_is_still_reported() {
    let outweighed = bundle(&session(1), &[(1, by(0, Decision::Deny)), (1, by(1, Decision::Allow))]);
    assert_eq!(found(&outweighed, ""), "");
    let notes = support::verify(&outweighed, &policy("")).judgement.notes().concat();
    assert!(notes.contains("signed the denial of inventory/set_stock") && notes.contains("all the same"), "{notes}");
}

#[test]
fn a_rule_that_nobody_could_meet_is_refused() {
    for (rule, why) in [
        (r#"tools = ["a/b"], names = ["alise"]"#, "no key is listed under the name alise"),
        (r#"tools = ["a/b"], quorum = 4"#, "has 3 to choose from"),
        (r#"tools = ["a/b"], names = []"#, "has 0 to choose from"),
        (r#"tools = ["a/b"], quorum = 0"#, "nonzero"),
        ("tools = []", "lists no tool"),
    ] {
        let error = Policy::parse(policy(&format!("rules = [{{ {rule} }}]")).as_bytes()).unwrap_err();
        assert!(error.message.contains(why), "{rule}: {error}");
    }
}

/// As a file that was signed so many seconds after the allow on the server.
fn delivered(key: &SigningKey, decision: Decision, seconds: i64) -> Value {
    let entries = session(1).entries();
    let (_, allow) =
        entries.iter().find(|(_, event)| event["type"] == "turn.created" && event["turn_id"] == "turn1").unwrap();
    let time = allow["created_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
        + jiff::SignedDuration::from_secs(seconds);
    let mut signed = json!(Statement { decision, time, state: Default::default(), ..statement() }.sign(key).unwrap());
    signed["delivered"] = true.into();
    signed
}

/// With these entries after all the turns.
fn late(branches: usize, files: &[Value]) -> Vec<u8> {
    let mut entries = session(branches).entries();
    entries.extend(files.iter().map(|file| (EntryKind::Approval, file.clone())));
    bundle_of(&entries)
}

#[test]
fn a_file_counts_only_if_something_shows_that_it_came_first() {
    let (before, after) = (delivered(&KEYS[0], Decision::Allow, -1), delivered(&KEYS[0], Decision::Allow, 1));
    let strict = "order = \"recorded\"";
    let arrived_late = late(1, std::slice::from_ref(&before));
    assert_eq!((found(&arrived_late, ""), found(&arrived_late, strict)), (String::new(), MISSING.to_owned()));
    assert!(support::verify(&arrived_late, &policy("")).judgement.notes().concat().contains("Only its own time"));
    assert_eq!(found(&late(1, std::slice::from_ref(&after)), ""), MISSING);
    assert_eq!(found(&bundle(&session(1), &[(1, after)]), strict), "");
    // One signature, however often it is handed in, serves one decision.
    assert_eq!(found(&late(2, &[before.clone(), before]), ""), MISSING);
}

#[test]
fn the_last_word_goes_by_when_it_was_signed_and_cannot_be_withheld() {
    let word = |decision, seconds| delivered(&KEYS[0], decision, seconds);
    assert_eq!(found(&late(1, &[word(Decision::Allow, -2), word(Decision::Deny, -5)]), ""), "");
    assert_eq!(found(&late(1, &[word(Decision::Allow, -2), word(Decision::Deny, -2)]), ""), MISSING);
    let taken_back = late(1, &[word(Decision::Deny, -2), word(Decision::Allow, -5)]);
    assert_eq!(found(&taken_back, ""), OVERRIDDEN);
    assert_eq!(found(&withhold_marked(&taken_back, r#""decision":"deny""#), ""), MISSING);
    // Regret after the fact accuses nobody.
    assert_eq!(found(&late(1, &[word(Decision::Allow, -5), word(Decision::Deny, 5)]), ""), "");
}

#[test]
fn a_file_for_other_arguments_accuses_only_if_an_approver_signed_it() {
    let other = |key| {
        let mut signed = json!(Statement { arguments: "other".to_owned(), ..statement() }.sign(key).unwrap());
        signed["delivered"] = true.into();
        late(1, &[delivered(&KEYS[0], Decision::Allow, -1), signed])
    };
    assert_eq!(found(&other(&KEY), ""), "");
    assert_eq!(found(&other(&KEYS[1]), ""), "approver-signed-other");
}
