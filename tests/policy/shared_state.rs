//! One `[[state]]` across the sessions that are verified together.

use jiff::{SignedDuration, Timestamp};
use proofmark::internals::bundle::{Class, Draft, EntryKind, Header, Writer};
use proofmark::{Check, MadeBy, Report, SigningKey, Verdict};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Inventory, STATE};
use crate::support::home::Home;
use crate::support::session::{SESSION, Session, message, refusal};
use crate::support::withhold::without;
use crate::support::{self, KEY};

pub const PROBED: &str = "[[state]]\nhash = { probe = 'db' }\nchanged_by = 'inventory/*'\n";

/// A session that is recorded as it goes. Each event takes a second.
pub struct Recording {
    pub session: Session,
    /// Each probe, with the number of entries before it.
    probes: Vec<(usize, Value, Timestamp)>,
    /// How far the recorder's clock is ahead of the server's, in seconds.
    skew: i64,
}

fn at(minute: i64) -> Timestamp {
    "2027-01-01T12:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minute)
}

impl Recording {
    pub fn new() -> Self {
        Self { session: Session::new(), probes: Vec::new(), skew: 0 }
    }

    pub fn skewed(skew: i64) -> Self {
        Self { skew, ..Self::new() }
    }

    pub fn turn(self, minute: i64, script: impl FnOnce(&mut Session) -> &mut Session) -> Self {
        self.turn_at(minute, 0, script)
    }

    pub fn turn_at(mut self, minute: i64, second: i64, script: impl FnOnce(&mut Session) -> &mut Session) -> Self {
        self.session.now = at(minute) + SignedDuration::from_secs(second);
        script(self.session.turn([message("Go.")])).done();
        self
    }

    pub fn chat(self, minute: i64) -> Self {
        self.turn(minute, |session| session)
    }

    /// A probe, a second after the latest event.
    pub fn probe(mut self, state: &str) -> Self {
        let time = self.session.now + SignedDuration::from_secs(1 + self.skew);
        self.probes.push((self.session.entries().len(), json!({"name": "db", "sha256": state, "started": time}), time));
        self
    }

    pub fn sealed(&self, id: &str, key: &SigningKey) -> Vec<u8> {
        let mut writer = Writer::start(Vec::new(), &Header::new(MadeBy::Record, Some(id.to_owned()), None)).unwrap();
        for (index, (kind, value)) in self.session.entries().into_iter().enumerate() {
            let value: Value = serde_json::from_str(&value.to_string().replace(SESSION, id)).unwrap();
            writer.push(&Draft::of(kind, &value, None).unwrap()).unwrap();
            for (_, probe, time) in self.probes.iter().filter(|(before, ..)| *before == index + 1) {
                writer.push(&Draft::of(EntryKind::Probe, probe, Some(*time)).unwrap()).unwrap();
            }
        }
        writer.seal(key, Timestamp::now()).unwrap()
    }
}

pub fn bundles(recordings: &[Recording]) -> Vec<Vec<u8>> {
    recordings.iter().enumerate().map(|(index, recording)| recording.sealed(&format!("s{index}"), &KEY)).collect()
}

pub fn report(bundles: &[Vec<u8>], policy: &str) -> Report {
    let home = Home::new();
    let save = |(index, bundle)| {
        home.write(&format!("s{index}"), bundle);
        home.path(&format!("s{index}"))
    };
    proofmark::verify_paths(&support::terms(policy), &bundles.iter().enumerate().map(save).collect::<Vec<_>>())
}

/// The findings on the state, each after its session or `set`.
pub fn found_in(bundles: &[Vec<u8>], policy: &str) -> Vec<String> {
    let mut found = Vec::new();
    for outcome in report(bundles, policy).results {
        let own = outcome.judgement.findings().iter().filter(|finding| finding.code.check == Check::State);
        found.extend(
            own.map(|finding| format!("{} {}", outcome.session.as_deref().unwrap_or("set"), finding.code.name)),
        );
    }
    found
}

pub fn found(recordings: &[Recording], policy: &str) -> Vec<String> {
    found_in(&bundles(recordings), policy)
}

/// It reads the state at minutes 0 and 20.
pub fn bystander(before: &str, after: &str) -> Recording {
    Recording::new().chat(0).probe(before).chat(20).probe(after)
}

pub fn writer(minute: i64) -> Recording {
    Recording::new().turn(minute, Inventory::writes)
}

const NONE: [&str; 0] = [];

#[test]
fn another_sessions_approved_write_explains_a_change_and_borrows_its_readings() {
    let both = [bystander("a", "b"), writer(10)];
    assert_eq!(report(&bundles(&both), PROBED).verdict(), Verdict::Pass);
    let apart = format!("{PROBED}shared = false");
    assert_eq!(found(&both, &apart), ["s0 state-changed-without-approval", "s1 state-not-read"]);
    assert_eq!(
        found(&[bystander("a", "b"), writer(30)], PROBED),
        ["s1 state-not-read", "set state-changed-without-approval"]
    );
}

#[test]
fn a_change_that_nothing_explains_is_reported_once_for_the_set() {
    let three = [bystander("a", "b"), bystander("a", "b"), bystander("a", "b")];
    assert_eq!(found(&three, PROBED), ["set state-changed-without-approval"]);
    assert_eq!(found(&three, &format!("{PROBED}others_write = true")), ["set state-change-unexplained"]);
    // No session alone can see this one.
    let apart = [Recording::new().chat(0).probe("a"), Recording::new().chat(5).probe("b")];
    let report = report(&bundles(&apart), PROBED);
    let message = &report.results[2].judgement.findings()[0].message;
    assert!(message.contains("2027-01-01T12:05:03Z (entry 6 of session s1)"), "{message}");
}

#[test]
fn one_write_explains_one_change() {
    let sessions = [bystander("a", "c"), writer(10).probe("b")];
    assert_eq!(found(&sessions, PROBED), ["set state-changed-without-approval"]);
}

#[test]
fn a_write_that_was_not_approved_is_its_own_sessions_finding() {
    let rogue = || Recording::new().turn(10, |s| s.ungated("w", "inventory/set_stock", json!({}), "{}"));
    assert_eq!(found(&[bystander("a", "b"), rogue()], PROBED), ["s1 state-changed-without-approval"]);
    assert_eq!(found(&[bystander("a", "b"), rogue(), writer(5)], PROBED), ["s1 state-change-unattributed"]);
}

#[test]
fn a_denial_or_a_command_between_other_sessions_readings_is_not_accused() {
    let denied = || Recording::new().turn(10, |s| s.denied("d", "inventory/set_stock", json!({})));
    assert_eq!(found(&[bystander("a", "a"), denied()], PROBED), NONE);
    assert_eq!(found(&[bystander("a", "b"), denied()], PROBED), ["set state-changed-across-denial"]);
    assert_eq!(found(&[bystander("a", "b"), denied(), writer(5)], PROBED), ["s1 state-change-unattributed"]);

    let command = |after| {
        let mut command = Recording::new().turn(10, |s| s.runs("ls", 0, ""));
        command.session.spec["mcp_servers"][0]["require_approval_for_tools"] = json!([]);
        let report = report(&bundles(&[bystander("a", after), command, writer(40)]), PROBED);
        support::codes(&report.results[1])
    };
    assert_eq!(command("a"), NONE);
    assert_eq!(command("b"), ["exec-may-have-written"]);
}

#[test]
fn evidence_that_nobody_vouches_for_explains_nothing() {
    let stranger = SigningKey::generate("").unwrap();
    let mut all = bundles(&[bystander("a", "b"), Recording::new().chat(1)]);
    all.push(writer(10).sealed("s2", &stranger));
    assert_eq!(found_in(&all, PROBED), ["s2 state-not-read", "set state-changed-without-approval"]);
}

#[test]
fn a_write_with_no_place_among_the_readings_may_still_explain_a_change() {
    let set_back = |minute| {
        Recording { skew: -300, ..Recording::new().chat(minute).probe("a") }
            .turn(minute + 1, Inventory::writes)
            .probe("b")
    };
    assert_eq!(found(&[bystander("a", "b"), set_back(10)], PROBED), ["set state-change-unattributed"]);
    assert_eq!(found(&[bystander("a", "b"), set_back(40)], PROBED), ["set state-changed-without-approval"]);

    let mut untimed = writer(40);
    let events = untimed.session.turns.iter_mut().flat_map(|(_, events)| events);
    events.for_each(|event| drop(event.as_object_mut().unwrap().remove("created_at")));
    assert_eq!(found(&[bystander("a", "b"), untimed], PROBED), ["s1 state-not-read", "set state-change-unattributed"]);
}

#[test]
fn a_withheld_grant_makes_no_fail_of_the_set_acceptable() {
    let connector = json!({"name": "inventory", "approval_policies": {"delete_item": {"type": "allow_session"}}});
    let rogue = Recording::new().turn(10, |s| {
        s.event(json!({"type": "mcp.initialize", "mcp_servers": [connector]}));
        s.ungated("w", "inventory/set_stock", json!({}), "{}")
    });
    let rule = PROBED.replace("[[", "[[when.");
    let policy = format!(
        "[[accept]]\ncode = 'state-change-unattributed'\nreason = 'Any.'\n[[when]]\nsince = 2027-01-01T12:15:00Z\n{rule}"
    );
    let mut all = bundles(&[bystander("a", "b"), rogue]);
    let of_set = |all: &[Vec<u8>]| report(all, &policy).results[2].verdict();
    assert_eq!(of_set(&all), Verdict::Fail);
    all[1] = without(Class::Other, &all[1]);
    assert_eq!(of_set(&all), Verdict::Unproven);
}

#[test]
fn a_write_that_was_recorded_between_two_probes_explains_their_change_whatever_the_clocks_say() {
    let ahead = Recording { skew: 90, ..Recording::new() }.chat(9).probe("a").turn(10, Inventory::writes).probe("b");
    assert_eq!(found(&[ahead, Recording::new().chat(0)], PROBED), NONE);
}

#[test]
fn only_a_session_with_a_part_in_the_state_has_its_check() {
    let denied = |tool: &'static str| Recording::new().turn(10, move |s| s.denied("d", tool, json!({})));
    let all = [bystander("a", "a"), denied("inventory/set_stock"), denied("mail/send"), Recording::new().chat(5)];
    let report = report(&bundles(&all), PROBED);
    let checks = report.results[..4].iter().map(|outcome| outcome.judgement.checks().get(&Check::State).copied());
    assert_eq!(Vec::from_iter(checks), [Some(Verdict::Pass), Some(Verdict::Pass), None, None]);
}

#[test]
fn a_reading_that_raced_another_sessions_write_shows_that_the_rule_reads_something() {
    let reader = Recording::new().turn(10, |s| s.reads("a").ungated("r", "inventory/state_hash", json!({}), "{}"));
    let rogue = Recording::new().turn(10, |s| s.ungated("w", "inventory/set_stock", json!({}), "{}"));
    assert_eq!(found(&[reader, rogue], STATE), ["s1 state-not-read"]);
}

#[test]
fn a_copy_of_a_session_changes_nothing() {
    let all = bundles(&[
        bystander("a", "b"),
        Recording::new().turn(10, |s| s.ungated("w", "inventory/set_stock", json!({}), "{}")),
    ]);
    assert_eq!(found_in(&[all.clone(), all].concat(), PROBED), ["s1 state-changed-without-approval"; 2]);
}

#[test]
fn a_withheld_reading_cannot_be_accepted_away() {
    let mut all = bundles(&[Recording::new().chat(0).probe("a"), Recording::new().chat(5).probe("b")]);
    all[1] = without(Class::Results, &all[1]);
    let policy = format!("{PROBED}[[accept]]\ncode = 'state-not-compared'\nreason = 'Any.'");
    assert_eq!(report(&all, &policy).verdict(), Verdict::Unproven);
}

#[test]
fn a_write_with_no_result_casts_doubt_for_an_hour() {
    let failed = || {
        Recording::new()
            .chat(0)
            .probe("a")
            .turn(1, |s| s.approved("w", "inventory/set_stock", json!({}), &refusal("timeout")))
            .probe("a")
    };
    let later = |minute| Recording::new().chat(minute).probe("a").chat(minute + 1).probe("b");
    assert_eq!(found(&[failed(), later(10)], PROBED), ["set state-change-unattributed"]);
    assert_eq!(found(&[failed(), later(100)], PROBED), ["set state-changed-without-approval"]);
}

#[test]
fn clocks_that_disagree_accuse_nobody() {
    for skew in [-50, -5, 5, 50] {
        let skewed = || Recording { skew, ..Recording::new() };
        let around = skewed().chat(9).probe("a").turn(10, Inventory::writes).probe("b");
        assert_eq!(found(&[skewed().chat(0).probe("a").chat(20).probe("b"), around], PROBED), NONE, "{skew}");
        let near = [skewed().chat(0).probe("a").chat(10).probe("a").chat(11).probe("b").chat(20).probe("b"), {
            let mut writer = Recording::new();
            writer.session.now = at(10) + SignedDuration::from_secs(20);
            writer.session.turn([message("Go.")]).writes().done();
            writer
        }];
        assert_ne!(report(&bundles(&near), PROBED).verdict(), Verdict::Fail, "{skew}");
    }
}

#[test]
fn readings_by_a_tool_are_shared_if_they_ask_the_same() {
    let reader = |minute, hash: &'static str| Recording::new().turn(minute, move |s| s.reads(hash));
    assert_eq!(found(&[reader(0, "a"), writer(5), reader(10, "b")], STATE), NONE);
    assert_eq!(found(&[reader(0, "a"), reader(10, "b")], STATE), ["set state-changed-without-approval"]);
    let other =
        Recording::new().turn(10, |s| s.ungated("r", "inventory/state_hash", json!({"of": 1}), r#"{"sha256":"b"}"#));
    assert_eq!(found(&[reader(0, "a"), other], STATE), NONE);
}

#[test]
fn an_expected_hash_is_held_against_the_last_reading_of_any_session() {
    let policy = format!("{STATE}expected = {{ tool = 'inventory/set_stock', arg = '/if' }}");
    let judged = |expects: &'static str| {
        let first =
            Recording::new().turn(0, |s| s.reads("a")).turn(10, |s| s.writes_with(json!({"if": expects})).reads("c"));
        found(&[first, Recording::new().turn(5, |s| s.writes_with(json!({"if": "a"})).reads("b"))], &policy)
    };
    assert_eq!(judged("b"), NONE);
    assert_eq!(judged("a"), ["s0 state-expectation-stale"]);
}

#[test]
fn a_dated_rule_does_not_fail_a_change_from_before_it() {
    let since = |time: &str| format!("[[when]]\nsince = {time}\n{}", PROBED.replace("[[", "[[when."));
    let sessions = [bystander("a", "b"), Recording::new().chat(40).probe("b")];
    assert_eq!(found(&sessions, &since("2027-01-01T12:30:00Z")), NONE);
    assert_eq!(found(&sessions, &since("2027-01-01T12:10:00Z")), ["set state-changed-without-approval"]);
}

proptest! {
    #![proptest_config(support::seeded(24))]

    /// Three sessions take turns, and each turn is probed. Between turns, someone else may write.
    #[test]
    fn the_set_has_one_fail_for_each_change_that_no_write_hides(
        steps in prop::collection::vec((0..3usize, any::<bool>(), prop::bool::weighted(0.2)), 1..8),
    ) {
        let mut sessions: Vec<_> = (0..3).map(|_| Recording::new().chat(0).probe("0")).collect();
        let (mut version, mut visible) = (0, 0);
        for (minute, (who, writes, is_rogue)) in (1..).zip(steps) {
            version += usize::from(writes) + usize::from(is_rogue);
            visible += usize::from(is_rogue && !writes);
            let session = std::mem::replace(&mut sessions[who], Recording::new());
            let session = if writes { session.turn(minute, Inventory::writes) } else { session.chat(minute) };
            sessions[who] = session.probe(&version.to_string());
        }
        prop_assert_eq!(found(&sessions, PROBED), vec!["set state-changed-without-approval"; visible]);
    }
}
