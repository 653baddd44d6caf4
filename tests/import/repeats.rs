//! What a log holds twice counts once, and never hides what it holds once.

use proofmark::Verdict;
use proofmark::internals::bundle::EntryKind;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use crate::import::shapes::{stored, streamed};
use crate::import::{clean, entries, events, import, json_lines, outcome};
use crate::support::session::{Session, message};
use crate::support::{codes, seeded};

/// As a server streams: only a message's first delta has a time, and two deltas can be alike.
fn stream(events: &[Value]) -> Vec<Value> {
    let mut all = Vec::<Value>::new();
    for mut event in streamed(events) {
        if let Some(stub) = all.last().filter(|last| last["type"] == "model.message") {
            event["created_at"] = stub["created_at"].clone();
        }
        match event.pointer("/tool_calls/0/function/arguments").and_then(Value::as_str).filter(|text| !text.is_empty())
        {
            Some(arguments) => all.extend(arguments.chars().map(|char| {
                let mut piece = event.clone();
                piece["tool_calls"][0]["function"]["arguments"] = char.to_string().into();
                piece
            })),
            None => all.push(event),
        }
    }
    all
}

#[track_caller]
fn reads_as_clean(log: &[Value]) {
    assert_eq!(import(json_lines(log)).1.gaps, [""; 0]);
    assert_eq!(stored(json_lines(log)), events(&clean()));
}

#[test]
fn a_log_with_every_line_twice_or_all_of_it_twice_reads_as_once() {
    for log in [events(&clean()), stream(&events(&clean()))] {
        reads_as_clean(&log.iter().flat_map(|line| [line.clone(), line.clone()]).collect::<Vec<_>>());
        reads_as_clean(&[log.clone(), log].concat());
    }
}

#[test]
fn a_stream_and_the_stored_events_of_one_session_count_once() {
    let whole = events(&clean());
    reads_as_clean(&[stream(&whole), whole.clone()].concat());
    reads_as_clean(&[whole.clone(), stream(&whole)].concat());
}

#[test]
fn an_event_that_a_script_quotes_in_another_layout_counts_once() {
    let whole = events(&clean());
    let log = format!("{}waiting on: {:#}\n{}", json_lines(&whole[..5]), whole[4], json_lines(&whole[5..]));
    assert_eq!((import(&log).1.repeats, stored(&log)), (1, whole));
}

#[test]
fn two_events_that_share_only_an_id_are_both_kept_and_reported() {
    let mut log = events(&clean());
    log.insert(3, log[2].clone());
    log[3]["content"] = "5".into();
    assert_eq!(codes(&outcome(json_lines(&log))), ["events-inconsistent"]);
}

/// An unapproved write through `call_tool`, whose arguments alone name the tool.
fn wrapped_write() -> Vec<Value> {
    let mut session = Session::new();
    let arguments = json!({"mcp_server": "inventory", "tool_name": "set_stock", "input": {"count": 100}});
    session.turn([message("Go.")]).ungated("c1", "call_tool", arguments, "ok").done();
    events(&session)
}

/// The opening message holds the call with these arguments, and the deltas hold it again.
fn announced_with(arguments: impl Fn(&str) -> String) -> String {
    let whole = wrapped_write();
    let mut log = stream(&whole);
    log[1]["tool_calls"] = whole[1]["tool_calls"].clone();
    let announced = &mut log[1]["tool_calls"][0]["function"]["arguments"];
    *announced = arguments(announced.as_str().unwrap()).into();
    json_lines(&log)
}

#[test]
fn a_call_in_both_a_message_and_its_deltas_is_one_call() {
    let respelt = |text: &str| format!("{:#}", serde_json::from_str::<Value>(text).unwrap());
    for log in [announced_with(str::to_owned), announced_with(|text| text[..9].to_owned()), announced_with(respelt)] {
        assert_eq!(stored(&log), wrapped_write());
        assert_eq!(codes(&outcome(&log)), ["write-without-approval"]);
    }
    let contradicted = announced_with(|text| text.replace("set_stock", "get_stock"));
    assert!(import(contradicted).1.gaps[0].contains("do not add up"));
}

#[test]
fn text_in_both_a_message_and_its_deltas_is_said_once() {
    let mut log = stream(&events(&clean()));
    let stub = log.iter().position(|event| event["content"] == "Done.").unwrap() - 1;
    log[stub]["content"] = "Done.".into();
    let said = entries(&import(json_lines(&log)).0, EntryKind::Event);
    assert!(said.iter().any(|event| event.contains(r#""content":"Done.""#)), "{said:?}");
}

#[test]
fn no_lost_or_doubled_delta_lets_a_write_pass() {
    let log = stream(&wrapped_write());
    let breaks_json =
        |event: &Value| matches!(event["tool_calls"][0]["function"]["arguments"].as_str(), Some("{" | "\"" | ":"));
    for at in (0..log.len()).filter(|at| breaks_json(&log[*at])) {
        for damaged in [[&log[..at], &log[at + 1..]].concat(), [&log[..=at], &log[at..]].concat()] {
            let gaps = import(json_lines(&damaged)).1.gaps;
            assert!(gaps.iter().any(|gap| gap.contains("deltas")), "delta {at}");
            assert_ne!(outcome(json_lines(&damaged)).verdict(), Verdict::Pass);
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    /// A stream resumes from the last whole event, or after it, or from the start of its turn.
    #[test]
    fn a_stream_that_was_resumed_anywhere_reads_as_an_unbroken_one(breaks in prop::collection::vec((any::<Index>(), 0..3), 1..4)) {
        let whole = stream(&events(&clean()));
        let (mut log, mut next) = (Vec::new(), 0);
        for (at, how) in breaks {
            let end = next + 1 + at.index(whole.len() - next);
            log.extend_from_slice(&whole[next..end]);
            let last = |wanted: fn(&Value) -> bool| whole[..end].iter().rposition(wanted).unwrap();
            next = match how {
                0 => last(|event| event["type"] == "turn.created"),
                _ => last(|event| event["type"] != "model.message.delta") + usize::from(how == 2),
            }
            .min(whole.len() - 1);
        }
        log.extend_from_slice(&whole[next..]);
        reads_as_clean(&log);
    }
}
