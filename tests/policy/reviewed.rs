//! `proofmark accept`, `[reviewers]` and `verify --accepted`.

use jiff::Timestamp;
use proofmark::SigningKey;
use proofmark::internals::bundle::{self, Class, Draft, EntryKind, Writer};
use proofmark::internals::checks::{Decision, Statement};
use proofmark::internals::trail::{Builder, Keep};
use serde_json::{Value, json};

use super::shared_state::{PROBED, Recording, bundles, bystander};
use super::{Inventory, played};
use crate::support::KEY;
use crate::support::home::{Home, Ran};
use crate::support::session::{Session, allow, bundle_of, message};
use crate::support::withhold::without;

const UNAPPROVED: &str = "--code write-without-approval";

fn unapproved(session: &mut Session) -> &mut Session {
    session.ungated("w", "inventory/set_stock", json!({}), "{}")
}

/// A folder with the bundle `b`, the key `dana`, and a policy `p` that has `rules` and names her.
fn desk(bundle: &[u8], rules: &str) -> Home {
    let home = Home::new();
    home.write("b", bundle);
    home.write("trusted", KEY.public_line().unwrap());
    home.run(&["keygen", "-o", "dana"]).exits(0);
    home.write("p", format!("{rules}\n[reviewers]\nkeys = ['dana {}']\n", dana(&home).public_line().unwrap().trim()));
    home
}

fn dana(home: &Home) -> SigningKey {
    SigningKey::from_openssh(str::from_utf8(&home.read("dana")).unwrap(), || unreachable!()).unwrap()
}

fn accept(home: &Home, what: &str) -> Ran {
    home.run_line(&format!("accept {what} --reason Undone. --key dana -o accepted/"))
}

fn verify(home: &Home, paths: &str) -> Ran {
    home.run_line(&format!("verify {paths} --trust trusted --policy p --accepted accepted"))
}

/// The bundle, carried on with what `session` has done since it had `known` entries.
fn extended(bundle: &[u8], session: &Session, known: usize) -> Vec<u8> {
    let mut copy = Vec::new();
    let intact = bundle::read(bundle, |entry| entry.copy_to(&mut copy)).unwrap();
    let mut writer = Writer::resume(copy, &intact);
    for (kind, value) in &session.entries()[known..] {
        writer.push(&Draft::of(*kind, value, None).unwrap()).unwrap();
    }
    writer.seal(&KEY, Timestamp::now()).unwrap()
}

#[test]
fn a_named_reviewer_can_accept_a_fail() {
    let home = desk(&played(unapproved), "");
    accept(&home, &format!("b {UNAPPROVED}")).exits(0).says("[reviewers]");
    let named = accept(&home, &format!("b {UNAPPROVED} --policy p --force")).exits(0).says("with --accepted");
    assert!(!named.stderr.contains("[reviewers]"), "{}", named.stderr);
    verify(&home, "b").exits(0).says("accepted write-without-approval").says("Accepted by dana: Undone.");
    let report = verify(&home, "b --format json").json();
    assert_eq!(
        report["results"][0]["findings"][0]["accepted"],
        json!({"reason": "Undone.", "reviewer": "dana", "until": null})
    );

    home.run_line("verify b --trust trusted --policy p").exits(1).says("fail write-without-approval");
    home.run_line("verify b --trust trusted --accepted accepted")
        .exits(1)
        .says("is not under [reviewers] in the policy");
    home.write("p", format!("[reviewers]\nkeys = ['{}']", KEY.public_line().unwrap().trim()));
    verify(&home, "b").exits(1).says("is not under [reviewers] in the policy");
}

#[test]
fn it_survives_extension_and_redaction_and_covers_nothing_later() {
    let mut session = Session::started();
    let (bundle, known) = (unapproved(&mut session).done().bundle(), session.entries().len());
    let home = desk(&bundle, "");
    accept(&home, &format!("b {UNAPPROVED}")).exits(0);

    home.write("longer", extended(&bundle, session.turn([message("More.")]).writes().done(), known));
    home.write("redacted", without(Class::Arguments, &home.read("longer")));
    verify(&home, "longer redacted").exits(0).says("2 findings accepted");

    home.write("again", extended(&bundle, unapproved(session.turn([message("Again.")])).done(), known));
    verify(&home, "again").exits(1).says("accepted write-without-approval").says("fail write-without-approval");
    // The same events, recorded anew, have other salts and so other hashes.
    home.write("other", played(unapproved));
    verify(&home, "other").exits(1).says("matched nothing");
}

#[test]
fn a_finding_about_the_whole_session_is_accepted_only_as_it_stood() {
    let mut session = Session::started();
    let (bundle, known) = (session.done().bundle(), session.entries().len());
    let home = desk(&bundle, "[[sequence]]\nsteps = [{ tool = 'inventory/get_stock' }]");
    accept(&home, "b --code sequence-step-missing").exits(2).says("--policy");
    accept(&home, "b --code sequence-step-missing --policy p").exits(0);
    verify(&home, "b").exits(0);
    home.write("longer", extended(&bundle, session.turn([message("More.")]).done(), known));
    verify(&home, "longer").exits(1).says("fail sequence-step-missing");
}

#[test]
fn it_is_for_one_finding_of_several() {
    let home = desk(&played(|session| unapproved(unapproved(session))), "");
    accept(&home, &format!("b {UNAPPROVED}")).exits(2).says("2 findings have that code").says("entry 8");
    accept(&home, &format!("b {UNAPPROVED} --entry 8")).exits(0);
    verify(&home, "b").exits(1).says("1 finding accepted");

    let home = desk(&played(|s| s.say("canary-1 canary-2")), "[[leaks]]\ncanaries = ['canary-1', 'canary-2']");
    accept(&home, "b --code leak-found --policy p --says 2").exits(0);
    verify(&home, "b").exits(1).says("accepted leak-found: canary 2").says("fail leak-found: canary 1");
}

#[test]
fn an_edited_or_expired_acceptance_counts_for_nothing() {
    let home = desk(&played(unapproved), "");
    accept(&home, &format!("b {UNAPPROVED} --until 2020-01-01")).exits(2).says("that time has passed");
    accept(&home, &format!("b {UNAPPROVED} --until 30d")).exits(0);
    let name = format!("accepted/{}", home.list("accepted")[0]);
    let text = home.text(&name);

    let mut later =
        crate::support::terms(str::from_utf8(&home.read("p")).unwrap()).with_accepted(&home.path(&name)).unwrap();
    later.now += jiff::SignedDuration::from_hours(31 * 24);
    let report = proofmark::verify_paths(&later, &[home.path("b")]);
    assert_eq!(report.verdict(), proofmark::Verdict::Fail);
    assert!(report.unused_acceptances[0].why.starts_with("expired on"));

    home.write(&name, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    verify(&home, "b").exits(0);
    let mut edited: Value = serde_json::from_str(&text).unwrap();
    edited["acceptance"]["until"] = Value::Null;
    home.write(&name, edited.to_string());
    verify(&home, "b").exits(1).says("has a bad signature");
    home.write(&name, "{}");
    verify(&home, "b").exits(2).says("it is not an acceptance");
}

#[test]
fn what_nobody_can_accept_is_refused() {
    let bundle = played(|session| unapproved(session).say("canary-1"));
    let home = desk(&bundle, "[[leaks]]\ncanaries = ['canary-1']");
    accept(&home, "b --code signer-untrusted").exits(2).says("nothing under origin can be accepted");
    home.write("redacted", without(Class::Messages, &bundle));
    accept(&home, "redacted --code leak-not-searched --policy p").exits(2).says("may come from a withheld part");
    home.write("altered", String::from_utf8(bundle).unwrap().replace("canary-1", "canary-2"));
    accept(&home, &format!("altered {UNAPPROVED}")).exits(2).says("was altered");
    assert!(!home.path("accepted").exists());
}

#[test]
fn a_change_that_is_reported_for_a_set_can_be_accepted() {
    let all =
        bundles(&[bystander("a", "b"), Recording::new().chat(30).probe("b"), Recording::new().chat(40).probe("c")]);
    let home = desk(&all[0], PROBED);
    home.write("c", &all[1]);
    home.write("d", &all[2]);
    accept(&home, "b c --trust trusted --policy p --code state-changed-without-approval").exits(0);
    verify(&home, "b c").exits(0).says("accepted state-changed-without-approval");
    verify(&home, "b c d").exits(1).says("fail state-changed-without-approval").says("1 finding accepted");
}

/// A session whose one write was allowed under the signature of `approver`, if any.
fn signed_by(words: &[(&SigningKey, Decision)]) -> Vec<u8> {
    let mut session = Session::started();
    session.call("w", "inventory/set_stock", json!({})).request("w").done();
    let (waiting, mut builder) = (session.entries().len(), Builder::new(Keep::everything()));
    bundle::read(session.bundle().as_slice(), |entry| builder.push(entry)).unwrap();
    let trail = builder.finish();
    let mut entries = session.turn([allow("w")]).respond("w", "{}").done().entries();
    for (key, decision) in words {
        let signed = Statement::on(&trail, &trail.attempts[0], *decision, Timestamp::now()).sign(key).unwrap();
        entries.insert(waiting, (EntryKind::Approval, serde_json::to_value(signed).unwrap()));
    }
    bundle_of(&entries)
}

#[test]
fn an_independent_reviewer_must_be_shown_to_differ_from_the_approver() {
    let home = desk(b"", "");
    let (dana, [alice, retired, spare]) = (dana(&home), [(); 3].map(|()| SigningKey::generate("").unwrap()));
    let line = |name: &str, key: &SigningKey| format!("'{name} {}'", key.public_line().unwrap().trim());
    let (of_dana, of_alice) = (line("dana", &dana), line("alice", &alice));
    let her_others = [line(r#"dana valid-before="20200101Z""#, &retired), line("ops,dana", &spare)].join(", ");
    home.write(
        "p",
        format!(
            "tools.forbid = ['inventory/set_stock']\napprovers.keys = [{of_dana}, {of_alice}, {her_others}]\n\
             [reviewers]\nkeys = [{of_dana}]\nindependent = true"
        ),
    );
    let judged = |words: &[_]| {
        home.write("b", signed_by(words));
        accept(&home, "b --code forbidden-tool-ran --policy p").exits(0);
        verify(&home, "b")
    };
    judged(&[(&alice, Decision::Allow)]).exits(0).says("Accepted by dana");
    judged(&[]).exits(1).says("no named approver signed the decision");
    // Whoever allowed the call over Alice's denial signed nothing.
    judged(&[(&alice, Decision::Deny)]).exits(1).says("no named approver signed the decision");
    for hers in [&dana, &retired, &spare] {
        judged(&[(hers, Decision::Allow), (&alice, Decision::Allow)]).exits(1).says("dana decided on that call");
    }
}

#[test]
fn independence_is_not_assumed_for_a_decision_that_a_sets_finding_is_about() {
    let denied = Recording::new().turn(10, |s| s.denied("d", "inventory/set_stock", json!({})));
    let all = bundles(&[bystander("a", "b"), denied]);
    let home = desk(&all[0], PROBED);
    home.write("c", &all[1]);
    accept(&home, "b c --trust trusted --policy p --code state-changed-across-denial").exits(0);
    verify(&home, "b c").exits(0);
    home.write("p", [home.read("p"), b"independent = true".to_vec()].concat());
    verify(&home, "b c").exits(1).says("may have been dana's");
}

#[test]
fn independence_holds_for_a_finding_about_a_result_and_for_calls_past_those_that_it_names() {
    let mut session = Session::started();
    (0..20).for_each(|_| _ = session.reads("a"));
    let cases = [
        ("value-differs", "[[values]]\nvalue = { tool = 'inventory/set_stock', at = '' }\nis = 1"),
        ("sequence-not-allowed", "allow.servers = []"),
    ];
    let bundle = session.writes().done().bundle();
    for (code, rule) in cases {
        let home = desk(&bundle, rule);
        accept(&home, &format!("b --code {code} --policy p")).exits(0);
        verify(&home, "b").exits(0);
        home.write("p", home.text("p") + "independent = true");
        verify(&home, "b").exits(1).says("may have been dana's");
    }
}

#[test]
fn one_command_accepts_each_finding_on_a_call() {
    let home = desk(&played(unapproved), "[tools]\nforbid = ['inventory/set_stock']\n[agent]\nmodel = 'other/model'");
    let codes = home.run_line("verify b --trust trusted --policy p --format json").exits(1).codes();
    assert!(codes.len() > 1, "{codes:?}");
    let all = format!("b --trust trusted --policy p --code {}", codes.join(","));
    home.run_line(&format!("accept {all} --reason Undone. --key dana -o one.json")).exits(2).says("give -o a folder");
    accept(&home, &format!("{all},turn-unfinished")).exits(2).says("turn-unfinished");
    assert!(!home.path("accepted").exists());
    accept(&home, &all).exits(0);
    verify(&home, "b").exits(0).says(&format!("{} findings accepted", codes.len()));
}
