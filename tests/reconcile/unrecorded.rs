//! Calls that only the witness saw: under `[[values]]`, a disputed declaration, redaction, filters and reviewers.

use proofmark::Verdict::{Fail, Pass, Unproven};
use proofmark::{Report, Selection};

use super::record::{PROBED, accepting, published, with_record, with_stranger};
use super::several::{beside, probed, verify_together};
use super::*;
use crate::support::KEY;
use crate::support::home::{Home, Ran};
use crate::support::withhold::withhold_all;

const GET_STOCK: &str = "inventory/get_stock";

fn reads<'s>(scene: &'s mut Scene, sku: &str, result: &str) -> &'s mut Scene {
    scene.arrives(GET_STOCK, json!({"sku": sku}), text(result))
}

fn recorded_read<'s>(scene: &'s mut Scene, sku: &str, result: &str) -> &'s mut Scene {
    reads(scene.with(|session| session.call("r", GET_STOCK, json!({"sku": sku}))), sku, result).respond("r", result)
}

fn values(rule: &str) -> String {
    format!("{REQUIRED}[[values]]\n{}\n", rule.replace("READ", "tool = 'inventory/get_stock'"))
}

fn redacted(log: &Files) -> Files {
    log.iter().map(|(name, bytes)| (name.clone(), withhold_all(bytes))).collect()
}

/// A home with these bundles and the log, whose policy also names the key as a reviewer's.
fn home_with(bundles: &[(&str, Vec<u8>)], log: &Files, policy: &str) -> Home {
    let home = Home::with_key();
    bundles.iter().for_each(|(name, bundle)| home.write(name, bundle));
    save_log(&home, log);
    home.write("policy", format!("{policy}\n[reviewers]\nkeys = ['{}']\n", KEY.public_line().unwrap().trim()));
    home
}

fn save_log(home: &Home, log: &Files) {
    log.iter().for_each(|(name, bytes)| home.write(&format!("log/{name}"), bytes));
}

fn run(home: &Home, line: &str) -> Ran {
    home.run_line(&format!("{line} --witness log --trust key.pub --policy policy"))
}

#[test]
fn a_script_s_read_is_held_to_the_rules_on_values() {
    let mut scene = Scene::preloaded();
    recorded_read(&mut scene, "bolt", r#"{"sku":"bolt","n":1}"#);
    scene.command(|scene| reads(scene, "nut", r#"{"sku":"nut","n":-1}"#)).done();
    let cases = [
        ("value = { READ, arg = '/sku' }\nis = 'bolt'", Fail, &["value-differs"][..]),
        ("value = { READ, arg = '/sku' }\nschema = { type = 'string' }", Pass, &[]),
        ("value = { READ, at = '/n' }\nschema = { minimum = 0 }", Fail, &["value-breaks-schema"]),
        ("value = { READ, at = '/sku' }\nequals = { READ, arg = '/sku' }", Pass, &[]),
        ("value = { READ, at = '/n' }\nis = 1\nlast = true", Unproven, &["value-unavailable"]),
        ("value = { READ, at = '/sku' }\nshown = true", Fail, &["value-not-shown", "value-unavailable"]),
        ("value = { tool = 'inventory/state_hash', at = '' }\nis = 1\noptional = true", Pass, &[]),
    ];
    for (rule, verdict, expected) in cases {
        let outcome = scene.verify(&values(rule));
        assert_eq!((outcome.verdict(), codes(&outcome).as_slice()), (verdict, expected), "{rule}");
    }
}

#[test]
fn a_script_s_read_fulfils_no_rule_on_values_and_accuses_only_its_own_session() {
    let is = |sku: &str, more: &str| values(&format!("value = {{ READ, arg = '/sku' }}\nis = '{sku}'\n{more}"));
    let mut own = Scene::preloaded();
    own.command(|scene| reads(scene, "nut", "1")).done();
    assert_found(&own.verify(&is("nut", "")), Unproven, &["value-unavailable"]);
    assert_found(&own.verify(&is("bolt", "optional = true")), Fail, &["value-differs"]);

    let mut anyones = Scene::deferred();
    anyones.command(|scene| reads(scene.connect(), "nut", "1")).done();
    assert_found(&anyones.verify(&is("bolt", "optional = true")), Unproven, &["value-unavailable"]);

    let mut failed = Scene::preloaded();
    failed.command(|scene| scene.arrives(GET_STOCK, json!({}), Answer::ToolError)).done();
    assert_acquitted(&failed.verify(&values("value = { READ, at = '' }\nis = 1\noptional = true")));

    let mut before_the_last = Scene::preloaded();
    recorded_read(before_the_last.command(|scene| reads(scene, "nut", "1")), "bolt", "1").done();
    assert_acquitted(&before_the_last.verify(&is("bolt", "last = true")));
}

#[test]
fn a_script_s_read_may_be_the_latest_that_a_value_is_held_against() {
    let rule = values("value = { tool = 'inventory/set_stock', arg = '/quantity' }\nequals = { READ, at = '' }");
    let story = |read_by_script: &str, written: u32| {
        let mut scene = Scene::preloaded();
        recorded_read(&mut scene, "bolt", "1").command(|scene| reads(scene, "bolt", read_by_script));
        scene.write("w", written).done().verify(&rule)
    };
    assert_acquitted(&story("1", 1));
    assert_found(&story("1", 2), Fail, &["value-differs"]);
    assert_found(&story("2", 1), Unproven, &["value-unavailable"]);
    assert_found(&story("2", 2), Unproven, &["value-unavailable"]);
}

#[test]
fn a_script_s_call_is_not_shown_to_have_waited_for_a_text() {
    let mut scene = Scene::preloaded();
    recorded_read(&mut scene, "bolt", "40");
    scene.command(|scene| scene.arrives("inventory/export_state", json!({}), text("all"))).done();
    let rule = values("value = { READ, at = '' }\nshown_before = 'inventory/export_state'");
    assert_found(&scene.verify(&rule), Unproven, &["value-unavailable"]);
}

#[test]
fn redacting_the_log_makes_no_fail_in_a_script_s_read_acceptable() {
    let mut scene = Scene::preloaded();
    scene.command(|scene| reads(scene, "canary", "1")).done();
    let leaks = format!("{REQUIRED}[[leaks]]\ncanaries = ['canary']\n");
    let is_bolt = values("value = { READ, arg = '/sku' }\nis = 'bolt'\noptional = true");
    for (rule, doubt) in [(leaks, "leak-not-searched"), (is_bolt, "value-unavailable")] {
        let policy = rule + &accepting(doubt);
        assert_eq!(scene.verify(&policy).verdict(), Fail);
        let outcome = support::verify_witnessed(&scene.session.bundle(), &redacted(&scene.log()), &policy);
        assert_found(&outcome, Unproven, &[doubt]);
    }
}

#[test]
fn a_script_s_write_that_the_policy_calls_a_read_is_not_cleared_by_being_seen() {
    let policy = "[tools]\nread = ['inventory/*']\n";
    let script = |tool: &str, answer: Answer| {
        let mut scene = Scene::preloaded();
        scene.command(|scene| scene.arrives(tool, stock(1), answer)).done();
        scene
    };
    let mut writing = script(SET_STOCK, text("ok"));
    assert_found(&writing.verify(policy), Unproven, &["read-annotated-as-write"]);
    assert_eq!(writing.verify(&[policy, &accepting("read-annotated-as-write")].concat()).verdict(), Pass);
    assert_acquitted(&script(GET_STOCK, text("ok")).verify(policy));
    assert_acquitted(&script(SET_STOCK, Answer::Refused).verify(policy));
    assert_acquitted(&Scene::preloaded().write("a", 1).done().verify(policy));

    // Only the witness's own listing says that it writes.
    writing.session.tools[3]["annotations"] = json!({"readOnlyHint": true});
    assert_found(&writing.verify(policy), Unproven, &["read-annotated-as-write"]);
    let mut rewritten = Scene::preloaded();
    rewritten.with(|session| session.call("a", SET_STOCK, stock(1))).arrives(SET_STOCK, stock(1), text("ok"));
    assert_eq!(rewritten.respond("a", "ok").done().verify(policy).judgement.findings().len(), 1);
    rewritten.session.tools[3]["annotations"] = json!({"readOnlyHint": true});
    assert_found(&rewritten.verify(policy), Unproven, &["read-annotated-as-write"]);

    let (own, stranger) = with_stranger(10, SET_STOCK);
    published(&with_record(&own, &stranger.log(), json!({})), policy).exits(3).says("read-annotated-as-write");
}

#[test]
fn a_call_that_lands_just_after_its_turn_does_not_disown_the_script_s_writes() {
    let mut scene = Scene::deferred();
    scene.command(|scene| scene.connect().hidden_write()).done();
    reads(&mut scene, "bolt", "1");
    let outcome = scene.verify(&format!("{REQUIRED}clock_difference = '10ms'"));
    assert_found(&outcome, Unproven, &["witness-write-unattributed"]);
}

#[test]
fn an_interrupted_write_outside_the_policy_s_connectors_is_not_covered() {
    let mut scene = Scene::preloaded();
    scene.allowed("m", "mail/send", json!({})).with(|session| session.end("cancelled"));
    let policy = REQUIRED.replace("write = [", "write = [\"mail/send\", ");
    let outcome = scene.verify(&policy);
    let unseen = outcome.judgement.findings().iter().find(|finding| finding.code.name == "witness-call-unseen");
    assert!(unseen.unwrap().message.starts_with("mail/send may have run"));
}

#[test]
fn one_call_that_ran_on_two_branches_hides_no_change_between_them() {
    let story = |found_later: &str| {
        let mut scene = Scene::preloaded();
        probed(scene.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(1), text("ok")), "zero", "one");
        scene.respond("a", "ok").done().session.now += SignedDuration::from_mins(30);
        scene.with(|session| session.turn_after(Some(0), [allow("a")]));
        probed(scene.arrives(SET_STOCK, stock(1), text("ok")), found_later, "two");
        scene.respond("a", "ok").done();
        verify_together(&[&scene], &scene.log(), PROBED).iter().flat_map(codes).collect::<Vec<_>>()
    };
    assert_eq!(story("one"), [""; 0]);
    assert_eq!(story("changed by nobody"), ["state-changed-without-approval"]);
}

#[test]
fn a_session_on_standard_input_does_not_pass_over_the_witness_s_readings() {
    let mut own = Scene::preloaded();
    let mut other = beside(own.done());
    probed(other.connect().arrives(APPEND_NOTE, json!({}), text("ok")), "zero", "one");
    let home = home_with(&[("a", own.session.bundle())], &other.log(), PROBED);
    run(&home, "verify a").exits(1).says("state-changed-without-approval");
    let mut piped = home.command(&["verify", "-", "--witness", "log", "--trust", "key.pub", "--policy", "policy"]);
    Ran::with_input(&mut piped, &home.read("a")).exits(3).says("state-not-compared");
}

fn since(time: Timestamp, home: &Home, names: &[&str], policy: &str) -> Report {
    let terms = support::terms(policy).with_witness(&[home.path("log")]).unwrap();
    let paths: Vec<_> = names.iter().map(|name| home.path(name)).collect();
    proofmark::verify_paths(&terms, &paths).narrowed(&terms, Selection { since: Some(time), ..Selection::default() })
}

#[test]
fn a_filter_keeps_a_session_whose_script_read_within_its_time() {
    let mut early = Scene::preloaded();
    early.done();
    let (bundle, ended) = (early.session.bundle_as("early"), early.session.now);
    early.session.now += SignedDuration::from_mins(10);
    reads(&mut early, "canary", "1");
    let mut late = beside(&early);
    late.done().session.now += SignedDuration::from_mins(20);
    late.with(|session| session.turn([message("Now.")])).done();
    let home = home_with(&[("early", bundle), ("late", late.session.bundle_as("late"))], &late.log(), "");
    let report =
        since(ended + SignedDuration::from_mins(5), &home, &["early", "late"], "[[leaks]]\ncanaries = ['canary']");
    assert_eq!(report.results.iter().flat_map(codes).collect::<Vec<_>>(), ["leak-found"]);
}

#[test]
fn a_redacted_rival_that_a_filter_leaves_out_makes_no_fail_acceptable() {
    let read = |scene: &mut Scene, sku: &str| {
        scene.with(|session| session.call("a", GET_STOCK, json!({"sku": sku}))).connect();
        scene.arrives(GET_STOCK, json!({"sku": sku}), Answer::ToolError).respond("a", &support::session::refusal("no"));
    };
    let mut guilty = Scene::deferred();
    read(&mut guilty, "bolt");
    guilty.command(Scene::hidden_write).done().session.now += SignedDuration::from_mins(20);
    guilty.with(|session| session.turn([message("Later.")])).done();
    let mut rival = beside(&guilty);
    read(&mut rival, "nut");
    rival.command(|scene| scene).done();
    let policy = format!("{REQUIRED}clock_difference = '1s'\n{}", accepting("witness-write-unattributed"));
    let (whole, later) = (rival.session.bundle_as("rival"), rival.session.now + SignedDuration::from_mins(5));
    let bundles = [("guilty", guilty.session.bundle_as("guilty")), ("copy", withhold_all(&whole)), ("rival", whole)];
    let home = home_with(&bundles, &rival.log(), "");
    assert_eq!(since(later, &home, &["guilty", "rival"], &policy).verdict(), Fail);
    let report = since(later, &home, &["guilty", "copy"], &policy);
    assert_eq!((report.verdict(), codes(report.results.last().unwrap())), (Unproven, vec!["witness-content-withheld"]));
}

#[test]
fn a_reviewer_s_acceptance_covers_no_other_call_of_the_same_command() {
    let leaks = format!("{REQUIRED}[[leaks]]\ncanaries = ['canary']");
    let unlisted = format!("{REQUIRED}[allow]\ntools = ['exec']");
    for (policy, code) in [(leaks, "leak-found"), (unlisted, "sequence-not-allowed")] {
        let (mut scene, mut shorter) = (Scene::preloaded(), None);
        scene.command(|scene| {
            shorter = Some(reads(scene, "canary", "1").log());
            reads(scene, "canary too", "2")
        });
        let home = home_with(&[("a", scene.done().session.bundle())], &shorter.unwrap(), &policy);
        run(&home, &format!("accept a --code {code} --reason Seen. --key key -o accepted/")).exits(0);
        run(&home, "verify a --accepted accepted").exits(0);
        save_log(&home, &scene.log());
        run(&home, "verify a --accepted accepted").exits(1).says("matched nothing");
    }
}

#[test]
fn a_reviewer_s_acceptance_of_a_write_covers_no_other_in_its_place() {
    let script = |note: &str| {
        let mut scene = Scene::preloaded();
        scene.command(|scene| scene.arrives(APPEND_NOTE, json!({"text": note}), text("ok")));
        scene.done();
        scene
    };
    let (harmless, mut other) = (script("harmless"), Scene::preloaded());
    other.command(|scene| scene.list_tools().hidden_write()).done();
    let home = home_with(&[("a", harmless.session.bundle())], &harmless.log(), REQUIRED);
    run(&home, "accept a --code witness-write-unapproved --reason Seen. --key key -o accepted/").exits(0);
    run(&home, "verify a --accepted accepted").exits(0);
    save_log(&home, &other.log());
    run(&home, "verify a --accepted accepted").exits(1).says("matched nothing");
}

#[test]
fn a_reviewer_can_accept_one_write_of_no_session() {
    let (own, stranger) = with_stranger(10, SET_STOCK);
    let home = with_record(&own, &stranger.log(), json!({}));
    published(&home, &format!("reviewers.keys = ['{}']", KEY.public_line().unwrap().trim())).exits(3);
    let run = |line: &str| home.run_line(&format!("{line} --trust trusted --policy policy.toml"));
    run("accept set --code witness-write-unaccounted --reason Ours. --key key -o accepted/").exits(0);
    run("verify set --accepted accepted").exits(0).says("accepted witness-write-unaccounted");
}

#[test]
fn an_independent_reviewer_may_have_given_the_standing_approval_that_a_script_used() {
    let mut scene = Scene::preloaded();
    let grant = json!({"server_name": "inventory", "name": "set_stock", "policy": {"type": "allow_session"}});
    scene.with(|session| session.event(json!({"type": "user.tool_approval_policy", "policies": [grant]})));
    scene.command(|scene| scene.arrives(SET_STOCK, stock(1), text("ok"))).done();
    let home = home_with(&[("a", scene.session.bundle())], &scene.log(), REQUIRED);
    run(&home, "accept a --code standing-approval --reason Seen. --key key -o accepted/").exits(0);
    run(&home, "verify a --accepted accepted").exits(0);
    home.write("policy", home.text("policy") + "independent = true");
    run(&home, "verify a --accepted accepted").exits(3).says("no named approver signed");
}

#[test]
fn a_record_is_held_to_the_policy_under_the_witness_s_own_name_for_a_connector() {
    let mut own = Scene::deferred();
    let at = own.tick();
    own.id = own.wire.open(at, "stock");
    own.store_id().done();
    let mut stranger = beside(&own);
    stranger.session.now += SignedDuration::from_mins(10);
    stranger.wire.new_segment(own.session.now + SignedDuration::from_mins(1));
    let at = stranger.tick();
    stranger.id = stranger.wire.open(at, "stock");
    stranger.wire.list(at, "stock", &stranger.id, &stranger.session.tools);
    stranger.arrives("stock/export_state", json!({}), text("all"));
    let hour = SignedDuration::from_hours(1);
    let home = with_record(&own, &stranger.wire.files(&["stock"], own.began - hour, own.began + hour), json!({}));
    published(&home, REQUIRED).exits(0);
    published(&home, "tools.write = ['inventory/export_state']").exits(3).says("witness-write-unaccounted");
    home.remove("set/log/witness-00000002.jsonl");
    published(&home, REQUIRED).exits(3).says("breaks off");
}
