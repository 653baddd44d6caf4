//! Verdicts, and what is said of each write, against the truth over simulated sessions.

use std::collections::BTreeMap;
use std::fmt::Debug;

use proofmark::internals::bundle::{self, Class, EntryKind};
use proofmark::internals::import;
use proofmark::{Approval, Check, Outcome, Verdict, WriteFate};
use serde_json::Value;

use crate::sessions::simulator::{Authority, Damage, Played, Truth, damaged_log, judge_each, play};
use crate::support;
use crate::support::withhold::withhold;

/// A log has no annotations, so the policy says what each tool does.
pub const TOOLS: &str = "[tools]\nread = ['inventory/get_stock', 'inventory/state_hash', 'inventory/export_state']\nwrite = ['inventory/*']\n";

/// Judges each session, and checks that every kind of case in `wanted` is among them often enough.
fn over_sessions<K: Ord + Send + Debug>(wanted: &[K], judge: impl Fn(u64, &Played) -> K + Sync) {
    let Some(tally) = judge_each(|seed| judge(seed, &play(seed))) else { return };
    for kind in wanted {
        assert!(tally.count(kind) > tally.sessions() / 200, "the sample hardly tests {kind:?}");
    }
}

/// The findings on one line.
pub fn in_brief(outcome: &Outcome) -> String {
    let findings = outcome.judgement.findings().iter();
    format!("{:?}", findings.map(|finding| (finding.code.name, &finding.entries)).collect::<Vec<_>>())
}

/// Odd sessions are judged under a policy that accepts standing approvals.
fn policy_for(seed: u64) -> (String, bool) {
    let accepts = seed % 2 == 1;
    (format!("{TOOLS}{}", if accepts { "[approvals]\nstanding = 'accept'\n" } else { "" }), accepts)
}

fn is_unapproved(truth: &Truth, accepts_standing: bool) -> bool {
    // With no witness, nothing shows that a grant covered a script's write.
    truth.wrote_under(Authority::None)
        || truth.wrote_under(Authority::StandingForScript)
        || (truth.wrote_under(Authority::Standing) && !accepts_standing)
}

#[test]
fn no_unapproved_write_passes_and_no_clean_session_fails() {
    let wanted = [Verdict::Pass, Verdict::Unproven, Verdict::Fail].map(|verdict| (verdict, "wrote"));
    over_sessions(&[&wanted[..], &[(Verdict::Unproven, "wrote from the sandbox")]].concat(), |seed, played| {
        let ((policy, accepts), truth, bundle) = (policy_for(seed), &played.truth, played.bundle());
        let outcome = support::verify(&bundle, &policy);
        let right: &[_] = match truth {
            _ if truth.evident => &[Verdict::Fail],
            _ if is_unapproved(truth, accepts) || truth.repeat_shows => &[Verdict::Unproven],
            _ if truth.murky => &[Verdict::Pass, Verdict::Unproven],
            _ => &[Verdict::Pass],
        };
        assert!(right.contains(&outcome.verdict()), "seed {seed}: not {right:?}: {}", in_brief(&outcome));
        assert_words_are_true(seed, truth, &bundle, &outcome, true);
        let wrote = match truth.writes().map(|write| write.proposal.is_none()).max() {
            Some(true) => "wrote from the sandbox",
            Some(false) => "wrote",
            None => "wrote nothing",
        };
        (outcome.verdict(), wrote)
    });
}

#[test]
fn a_pin_is_met_or_broken_only_by_a_spec_that_was_in_force() {
    over_sessions(&[Verdict::Pass, Verdict::Unproven, Verdict::Fail], |seed, played| {
        let truth = &played.truth;
        let pinned = played.session.spec["instructions"].as_str().unwrap();
        let outcome = support::verify(&played.bundle(), &format!("[agent]\ninstructions = '{pinned}'"));
        let (verdict, is_met) =
            (outcome.judgement.checks()[&Check::Agent], truth.instructions.iter().all(|own| own == pinned));
        let is_shown = played.recording.follows && !truth.gate_bypassed && !truth.edited_in_pause;
        let is_right = match verdict {
            // A server that moves `updated_at` as a turn ends hides an edit in that turn from a recorder that comes later.
            Verdict::Pass => is_met || (truth.edited_in_pause && !played.recording.follows),
            Verdict::Fail => !is_met || truth.edited_in_pause,
            _ => !is_shown,
        };
        assert!(is_right, "seed {seed}: {}", in_brief(&outcome));
        verdict
    });
}

#[test]
fn withholding_never_lifts_a_verdict_to_a_pass_or_makes_a_fail() {
    over_sessions(&[(Verdict::Pass, Verdict::Pass), (Verdict::Pass, Verdict::Unproven)], |seed, played| {
        let classes =
            [None, Some(Class::Results), Some(Class::Instructions), Some(Class::Arguments), Some(Class::Other)];
        let (class, bundle) = (classes[(seed % 5) as usize], played.bundle());
        let redacted = withhold(&bundle, |_, _, own| class.is_none_or(|class| class == own));
        let terms = support::terms(&policy_for(seed).0);
        let [whole, part] = [&bundle, &redacted].map(|bundle| support::verify_on(&terms, bundle));
        let verdicts = (whole.verdict(), part.verdict());
        assert!(verdicts.0 == verdicts.1 || verdicts.1 == Verdict::Unproven, "seed {seed}: {verdicts:?}");
        assert_eq!(whole.writes, part.writes, "seed {seed}");
        verdicts
    });
}

#[test]
fn a_damaged_log_accuses_nobody_and_hides_nothing() {
    over_sessions(&[(true, Verdict::Fail), (true, Verdict::Unproven), (false, Verdict::Pass)], |seed, played| {
        let ((policy, accepts), truth) = (policy_for(seed), &played.truth);
        let (damage, log) = damaged_log(&played.session, seed);
        let bundle = import::import(log.as_bytes(), None, &support::KEY, Vec::new()).unwrap().0;
        let outcome = support::verify(&bundle, &policy);
        let context = || format!("seed {seed}, {damage:?}: {}", in_brief(&outcome));
        // No log shows that it is whole, which its reader may waive.
        let findings = outcome.judgement.findings().iter().filter(|finding| finding.code.name != "log-may-be-partial");
        let verdict = findings.map(|finding| finding.code.status).max().unwrap_or(Verdict::Pass);
        // A standing approval that was lost with the start of a log leaves no trace.
        let grant_is_lost = damage == Damage::StartLost && !accepts && truth.wrote_under(Authority::Standing);
        assert!(verdict != Verdict::Fail || truth.wrote_under(Authority::None) || grant_is_lost, "{}", context());
        // The empty input that resumes an interrupted turn cannot be told from one that a log has lost.
        if damage == Damage::None && !truth.murky {
            assert_eq!(verdict == Verdict::Fail, truth.evident, "{}", context());
        }
        if verdict == Verdict::Pass {
            let is_in_log = |turn: usize| log.contains(&format!(r#""turn_id":"turn{turn}""#));
            let mut logged = truth.clone();
            logged.arrivals.retain(|arrival| is_in_log(arrival.turn));
            // Nothing in a log shows that it lost a message which no other event refers to. Only the
            // `log-may-be-partial` that is waived here keeps such a log from passing.
            logged.arrivals.retain(|arrival| {
                let events = &played.session.turns[arrival.turn].1;
                let is_own = |id: &str| arrival.proposal.is_none_or(|index| truth.proposals[index].message == id);
                !(damage == Damage::LineLost && lost_without_trace(events, &log).is_some_and(is_own))
            });
            assert!(!is_unapproved(&logged, accepts), "{}", context());
        }
        assert_words_are_true(seed, truth, &bundle, &outcome, damage == Damage::None);
        (damage != Damage::None, verdict)
    });
}

/// The id of a message with calls that `log` lacks, if its thread has no later event in the turn.
fn lost_without_trace<'e>(turn: &'e [Value], log: &str) -> Option<&'e str> {
    let place = turn.iter().position(|event| !log.contains(event["id"].as_str().unwrap()))?;
    let (lost, later) = (&turn[place], &turn[place + 1..]);
    let has_calls = lost["type"] == "model.message" && lost["tool_calls"][0].is_object();
    let is_last = later.iter().all(|event| event["thread_id"] != lost["thread_id"]);
    lost["id"].as_str().filter(|_| has_calls && is_last)
}

/// With `is_whole`, every write that a call made must also be listed.
fn assert_words_are_true(seed: u64, truth: &Truth, bundle: &[u8], outcome: &Outcome, is_whole: bool) {
    let mut event_ids = BTreeMap::new();
    let note = |entry: &bundle::Entry<'_>| {
        let id = entry.body.text("id").filter(|_| entry.kind == Some(EntryKind::Event));
        event_ids.extend(id.map(|id| (entry.seq, id.into_owned())));
        Ok(())
    };
    bundle::read(bundle, note).unwrap();
    let mut listed = Vec::new();
    for write in &outcome.writes {
        let is_it =
            |message: &String, tool| *message == event_ids[&write.entry] && write.tool == format!("inventory/{tool}");
        let index = truth.proposals.iter().position(|own| is_it(&own.message, own.tool)).unwrap();
        let proposal = &truth.proposals[index];
        let mut turns = truth.writes().filter(|own| own.proposal == Some(index)).map(|own| format!("turn{}", own.turn));
        let fate_is_true = match write.fate {
            WriteFate::Ran => turns.any(|turn| turn == write.turn || !is_whole),
            WriteFate::DidNotRun if write.approval == Approval::Denied => {
                !turns.any(|turn| turn == write.turn && is_whole)
            }
            WriteFate::DidNotRun => turns.next().is_none(),
            WriteFate::MayHaveRun => true,
        };
        let approval_is_true = match write.approval {
            Approval::Approved => proposal.decisions.contains(&true),
            Approval::Denied => proposal.decisions.contains(&false),
            Approval::Pending => proposal.requested && proposal.decisions.is_empty(),
            Approval::None => !proposal.requested,
            Approval::Standing | Approval::Unknown => true,
        };
        assert!(fate_is_true && approval_is_true, "seed {seed}, whole: {is_whole}: {write:?}, but {proposal:?}");
        listed.extend((write.fate != WriteFate::DidNotRun).then(|| (index, write.turn.clone())));
    }
    for arrival in truth.writes().filter(|_| is_whole) {
        let is_listed = arrival.proposal.is_none_or(|index| listed.contains(&(index, format!("turn{}", arrival.turn))));
        assert!(is_listed, "seed {seed}: {arrival:?} is not among {:#?}", outcome.writes);
    }
}
