//! What a real server sent, imported from its pages and its streams, beside the same session recorded.

use std::collections::HashMap;

use proofmark::Verdict;
use proofmark::internals::bundle::EntryKind;
use proofmark::internals::json::{Doc, differences};

use crate::import::{entries, import, verify};
use crate::support::captures::Capture;
use crate::support::codes;

/// Every tool of the captures' connectors.
const DECLARED: &str = r#"[tools]
read = ["*/get_*", "*/state_hash", "*/export_state", "*/broken_report", "*/dump_history", "*/echo", "*/odd_*"]
write = ["*/*_note", "*/*_item", "*/set_stock", "*/*add_stock", "*/*_write", "warehouse/call_tool", "*/stock.reset"]
"#;

/// The pages of the list at `path`, in the order of their tokens.
fn pages(capture: &Capture, path: &str, limit: usize) -> Vec<String> {
    let first = format!("/api/v1/sessions/{}/{path}?limit={limit}", capture.session);
    let page =
        |path: &str| capture.routes.0.get(path).filter(|(status, _)| *status == 200).map(|(_, body)| body.clone());
    let next = |body: &String| {
        let token = Doc::parse(body).unwrap().root().pointer("/pagination/next_page_token")?.as_str()?.into_owned();
        page(&format!("{first}&page_token={token}"))
    };
    std::iter::successors(page(&first), next).collect()
}

fn turns(capture: &Capture) -> Vec<String> {
    let ids = |page: &String| -> Vec<_> {
        Doc::parse(page).unwrap().root().list("data").map(|turn| turn.text("id").unwrap().into_owned()).collect()
    };
    pages(capture, "turns", 25).iter().flat_map(ids).collect()
}

fn turn_pages(capture: &Capture) -> Vec<String> {
    turns(capture).iter().flat_map(|turn| pages(capture, &format!("turns/{turn}/events"), 100)).collect()
}

fn streams(capture: &Capture) -> String {
    let mut files: Vec<_> = std::fs::read_dir(&capture.folder).unwrap().map(|file| file.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "sse"));
    files.sort();
    files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect()
}

/// Each capture whose log verifies otherwise than its recording, with both results.
fn exceptions(log_of: impl Fn(&Capture) -> String) -> Vec<String> {
    let differing = Capture::all().into_iter().filter_map(|capture| {
        let (recorded, log) = (capture.try_bundle().ok()?, log_of(&capture));
        if turns(&capture).is_empty() || log.is_empty() {
            return None;
        }
        let [recorded, imported] = [recorded, import(log).0].map(|bundle| {
            let outcome = verify(&bundle, DECLARED);
            format!("{} [{}]", outcome.verdict(), codes(&outcome).join(" "))
        });
        (recorded != imported).then(|| format!("{}: {imported}, recorded {recorded}", capture.name))
    });
    differing.collect()
}

/// A log cannot show that no later turn ran a call that was left waiting, and it has no spec.
const BEYOND_A_LOG: [&str; 2] = [
    "limit-leaves-call-unexecuted: unproven [write-may-have-run], recorded pass []",
    "sandbox-with-everything-gated: unproven [exec-may-have-written], recorded pass []",
];

#[test]
fn the_pages_of_each_turn_verify_as_recorded() {
    assert_eq!(exceptions(|capture| turn_pages(capture).join("\n")), BEYOND_A_LOG);
}

#[test]
fn the_sessions_pages_verify_as_recorded() {
    // The list holds one branch, and nothing in it shows that there are others.
    let other_root = "second-root-hides-a-write: pass [], recorded fail [write-without-approval]";
    assert_eq!(
        exceptions(|capture| pages(capture, "events", 100).concat()),
        [BEYOND_A_LOG[0], other_root, BEYOND_A_LOG[1]]
    );
}

#[test]
fn a_saved_list_of_turns_shows_that_a_branch_is_missing() {
    let gaps = |story| {
        let capture = Capture::load(story);
        import([pages(&capture, "turns", 25), pages(&capture, "events", 100)].concat().concat()).1.gaps
    };
    assert_eq!(gaps("long-session"), [""; 0]);
    assert_eq!(gaps("second-root-hides-a-write"), ["the log describes a turn but has none of its events (line 1)"]);
}

#[test]
fn streams_verify_as_recorded() {
    // In each of these, one turn was posted with no stream. Only a later turn can show that it is missing.
    let lacking_a_turn = [
        "duplicate-approval-then-resume: unproven [events-missing], recorded unproven [write-may-have-repeated]",
        "user-message-interrupts-ungated-write: unproven [events-missing], recorded unproven [write-may-have-run]",
        "cancelled-during-write: unproven [events-missing], recorded pass []",
        "server-killed-mid-write: pass [], recorded unproven [turn-unfinished]",
        "server-killed-then-resumed: unproven [events-missing], recorded unproven [write-may-have-repeated]",
    ];
    assert_eq!(exceptions(streams), [&lacking_a_turn[..], &BEYOND_A_LOG].concat());
}

#[test]
fn pages_give_the_very_events_that_are_recorded() {
    for story in ["two-subagents-same-call-id", "long-session", "awkward-text-and-numbers", "image-and-file-input"] {
        let capture = Capture::load(story);
        let recorded = entries(&capture.bundle(), EntryKind::Event);
        for log in [pages(&capture, "events", 100).concat(), turn_pages(&capture).concat()] {
            assert_eq!(entries(&import(log).0, EntryKind::Event), recorded, "{story}");
        }
    }
}

#[test]
fn deltas_give_the_messages_that_the_server_stored() {
    let mut compared = 0;
    for capture in Capture::all().into_iter().filter(|capture| !streams(capture).is_empty()) {
        let Ok(recorded) = capture.try_bundle() else { continue };
        let messages = |bundle: &[u8]| -> HashMap<_, _> {
            let events = entries(bundle, EntryKind::Event).into_iter().map(|json| Doc::parse(json).unwrap());
            let messages = events.filter(|event| event.root().get("finish_reason").is_some());
            messages.map(|message| (message.root().text("id").unwrap().into_owned(), message)).collect()
        };
        let stored = messages(&recorded);
        for (id, streamed) in messages(&import(streams(&capture)).0) {
            let mut differing = differences(stored[&id].root(), streamed.root());
            differing.retain(|found| !["/created_at", "/reasoning_content"].contains(&found.pointer.as_str()));
            assert_eq!(differing, [], "{}", capture.name);
            compared += 1;
        }
    }
    assert!(compared > 200, "{compared}");
}

#[test]
fn a_missing_page_is_a_gap_wherever_it_was() {
    let capture = Capture::load("long-session");
    for (all, paged) in [(pages(&capture, "events", 100), 6), (turn_pages(&capture), 3)] {
        assert_eq!(import(all.concat()).1.gaps, [""; 0]);
        for missing in 0..paged {
            let (bundle, imported) = import([&all[..missing], &all[missing + 1..]].concat().concat());
            assert!(imported.gaps.iter().any(|gap| gap.contains("page")), "{missing}: {:?}", imported.gaps);
            assert_eq!(verify(&bundle, DECLARED).verdict(), Verdict::Unproven);
        }
    }
}

#[test]
fn a_missing_frame_is_unproven_wherever_it_was() {
    let log = streams(&Capture::load("write-approved"));
    assert_eq!(verify(&import(&log).0, DECLARED).verdict(), Verdict::Pass);
    let frames: Vec<_> = log.split_inclusive("\n\n").collect();
    for missing in 0..frames.len() {
        let log = [&frames[..missing], &frames[missing + 1..]].concat().concat();
        assert_eq!(verify(&import(log).0, DECLARED).verdict(), Verdict::Unproven, "{}", frames[missing]);
    }
}

#[test]
fn frames_sent_again_after_a_reconnection_count_once_unless_they_differ() {
    let log = streams(&Capture::load("sse-subscribe-and-resume"));
    let imported = import(&log).1;
    assert_eq!((imported.repeats, imported.gaps.len()), (19 + 9, 0));
    let (before, after) = log.rsplit_once(r#""status":"done""#).unwrap();
    let gaps = import(format!(r#"{before}"status":"error"{after}"#)).1.gaps;
    assert!(gaps[0].contains("sequence numbers"), "{gaps:?}");
}
