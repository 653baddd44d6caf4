//! One session, saved in every way that clients save them.

use proofmark::internals::bundle::EntryKind;
use proofmark::internals::import::frames;
use proofmark::{Digest, Verdict};
use serde_json::{Value, json};

use crate::import::{clean, entries, events, import, json_lines, outcome};
use crate::support::codes;
use crate::support::session::{Session, allow, message};

pub fn camel_case(value: &Value) -> Value {
    let rename = |key: &str| {
        let mut words = key.split('_');
        let first = words.next().unwrap().to_owned();
        words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
    };
    match value {
        Value::Object(members) => members.iter().map(|(key, value)| (rename(key), camel_case(value))).collect(),
        Value::Array(items) => items.iter().map(camel_case).collect(),
        other => other.clone(),
    }
}

fn items(session: &Session) -> Vec<Value> {
    let of_turn = |(turn, events): &(Value, Vec<Value>)| -> Vec<_> {
        events.iter().map(|event| json!({"turn_id": turn["id"], "event": event})).collect()
    };
    session.turns.iter().flat_map(of_turn).collect()
}

fn containers(values: &[Value]) -> Vec<String> {
    let each = |write: &dyn Fn(&Value) -> String| values.iter().map(write).collect::<String>();
    let (first, second) = values.split_at(4);
    let documents = [
        json!(values),
        json!({"data": values, "pagination": {"limit": 100}}),
        json!({"question": values[4], "events": values}),
        json!({"runs": {"first try": values}}),
        json!([{"data": first, "pagination": {"next_page_token": "?"}}, {"data": second, "pagination": {}}]),
    ];
    let by_line = [
        json_lines(values),
        each(&|value| value.to_string()),
        each(&|value| format!("{value:#}\n")),
        each(&|value| format!("\u{FEFF}  {value}\r\n\r\n")),
        each(&|value| format!("[turn1] event: {value}\nsome prose\n")),
        format!("[\n{}\n]", values.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n")),
    ];
    documents.iter().flat_map(|document| [document.to_string(), format!("{document:#}")]).chain(by_line).collect()
}

pub fn stored(log: impl AsRef<[u8]>) -> Vec<Value> {
    entries(&import(log).0, EntryKind::Event).iter().map(|json| serde_json::from_str(json).unwrap()).collect()
}

#[test]
fn every_container_spelling_and_order_gives_the_same_events() {
    let session = clean();
    let timed = events(&session).iter().map(|event| json!({"received_at": "noon", "event": event})).collect();
    for values in [events(&session), items(&session), timed] {
        for mut values in [values.iter().map(camel_case).collect(), values] {
            for _ in ["oldest first", "newest first"] {
                for log in containers(&values) {
                    assert_eq!(stored(&log), events(&session), "{log}");
                    assert_eq!(codes(&outcome(&log)), [""; 0], "{log}");
                }
                values.reverse();
            }
        }
    }
}

#[test]
fn every_layout_of_frames_gives_the_same_events() {
    let session = clean();
    let layouts: [fn(usize, &Value) -> String; 6] = [
        |id, event| format!("data: {event}\rid: {id}\r\r"),
        |id, event| format!(": ping\r\n\r\nevent: message\r\nid: {id}\r\ndata:{event}\r\n\r\n"),
        |id, event| format!("data: {event}\n\n\nid: {id}\n"),
        |id, event| format!("id: {id}\ndata: {}\n\n", format!("{event:#}").replace('\n', "\ndata: ")),
        |_, event| format!("data: {event}\nid: {}\n\n", event["id"].as_str().unwrap()),
        |_, event| format!("data: {event}\n\n"),
    ];
    for layout in layouts {
        let frames = session.turns.iter().flat_map(|(_, events)| (1..).zip(events));
        let log: String = frames.map(|(id, event)| layout(id, event)).collect();
        assert_eq!(stored(&log), events(&session), "{log}");
        assert_eq!((import(&log).1.skipped, outcome(&log).verdict()), (0, Verdict::Pass), "{log}");
    }
}

#[test]
fn utf16_is_decoded_and_the_digest_is_of_the_bytes_as_saved() {
    let text = format!("\u{FEFF}{}", json_lines(&events(&clean())));
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let log: Vec<u8> = text.encode_utf16().flat_map(to_bytes).collect();
        assert_eq!(stored(&log), events(&clean()));
        let source = json!({"gaps": [], "sha256": Digest::of(&log), "skipped": 0, "streamed": false});
        assert_eq!(entries(&import(&log).0, EntryKind::Source), [source.to_string()]);
    }
}

#[test]
fn a_long_log_is_turned_around_whole() {
    let mut session = Session::new();
    for _ in 0..300 {
        session.turn([message("Go on.")]).say(&"word ".repeat(4000)).done();
    }
    let log = json_lines(events(&session).iter().rev());
    assert!(log.len() > 5 << 20 && import(&log).1.newest_first);
    assert!(stored(&log) == events(&session));
}

#[test]
fn keys_that_are_not_trueforges_keep_their_spelling() {
    let own = json!({"threadId": 1, "toolCalls": [{"createdAt": 2}]});
    let log = [
        json!({"type": "mcp.initialize", "id": "1", "threadId": "main", "metadata": own,
            "mcpServers": [{"name": "a", "approvalPolicies": {"topK": {"expireAt": "soon"}}}]}),
        json!({"type": "tool.response", "id": "2", "toolCallId": "c", "content": own}),
        json!({"type": "host.note", "id": "3", "threadId": null, "state": own}),
    ];
    let expected = [
        json!({"type": "mcp.initialize", "id": "1", "thread_id": "main", "metadata": own,
            "mcp_servers": [{"name": "a", "approval_policies": {"topK": {"expire_at": "soon"}}}]}),
        json!({"type": "tool.response", "id": "2", "tool_call_id": "c", "content": own}),
        json!({"type": "host.note", "id": "3", "thread_id": null, "state": own}),
    ];
    assert_eq!(stored(json_lines(&log)), expected);
}

#[test]
fn lone_surrogates_and_big_numbers_survive_and_a_split_pair_heals() {
    let log = r#"{"type":"model.message","id":"m","threadId":"main","big":9007199254740993}
{"type":"model.message.delta","id":"m","threadId":"main","content":"\ud83d","reasoningContent":"\ud83d"}
{"type":"model.message.delta","id":"m","threadId":"main","content":"\ude00","finishReason":"stop"}"#;
    let [message] = &entries(&import(log).0, EntryKind::Event)[..] else { panic!() };
    for kept in [r#""content":"😀""#, r#""reasoning_content":"\ud83d""#, r#""big":9007199254740993"#] {
        assert!(message.contains(kept), "{message}");
    }
}

/// The events as a client's stream gives them: each message is an empty one and its deltas.
pub fn streamed(events: &[Value]) -> Vec<Value> {
    let expand = |event: &Value| {
        if event["type"] != "model.message" {
            return vec![event.clone()];
        }
        let (id, thread) = (&event["id"], &event["thread_id"]);
        let delta =
            |key: &str, value: Value| json!({"type": "model.message.delta", "id": id, "thread_id": thread, key: value});
        let mut all =
            vec![json!({"type": "model.message", "id": id, "thread_id": thread, "created_at": event["created_at"]})];
        all.extend(event.get("content").map(|text| delta("content", text.clone())));
        for (index, call) in event["tool_calls"].as_array().into_iter().flatten().enumerate() {
            let mut start = call.clone();
            let arguments = std::mem::replace(&mut start["function"]["arguments"], "".into());
            start["index"] = index.into();
            let rest = json!({"index": index, "function": {"arguments": arguments}});
            all.extend([start, rest].map(|piece| delta("tool_calls", json!([piece]))));
        }
        all.push(delta("finish_reason", event["finish_reason"].clone()));
        all
    };
    events.iter().flat_map(expand).collect()
}

#[test]
fn calls_that_exist_only_in_deltas_are_judged() {
    let mut log = streamed(&events(&clean()));
    for _ in ["oldest first", "newest first"] {
        assert_eq!(stored(json_lines(&log)), events(&clean()));
        log.reverse();
    }
    let mut session = Session::new();
    session.turn([message("Go.")]).ungated("c1", "inventory/set_stock", json!({}), "ok").done();
    assert_eq!(codes(&outcome(json_lines(&streamed(&events(&session))))), ["write-without-approval"]);
}

#[test]
fn a_message_logged_whole_beside_its_deltas_counts_once() {
    let whole = events(&clean());
    let after = |event: &Value| {
        let mut all = streamed(std::slice::from_ref(event));
        all.extend((all.len() > 1).then(|| event.clone()));
        all
    };
    let before =
        |event: &Value| [event.clone()].into_iter().chain(streamed(std::slice::from_ref(event)).split_off(1)).collect();
    for expand in [after as fn(&Value) -> Vec<Value>, before] {
        assert_eq!(stored(json_lines(&whole.iter().flat_map(expand).collect::<Vec<_>>())), whole);
    }
}

#[test]
fn a_decision_counts_as_an_event_but_not_as_something_the_client_sent() {
    let session = |decided: bool| {
        let mut session = Session::new();
        session.turn([message("Go.")]).call("c1", "inventory/set_stock", json!({})).request("c1");
        if decided {
            session.event(allow("c1"));
        }
        session.respond("c1", "ok").done();
        events(&session)
    };
    assert_eq!(outcome(json_lines(&session(true))).verdict(), Verdict::Pass);
    let mut log = session(false);
    log.splice(3..3, [allow("c1"), json!({"turn": 2, "input": [allow("c1")]}), json!({"events": [allow("c1")]})]);
    assert_eq!(import(json_lines(&log)).1.skipped, 3);
    assert_eq!(codes(&outcome(json_lines(&log))), ["approval-not-in-log"]);
}

#[test]
fn the_session_is_the_one_that_the_log_names() {
    let log = |session: &str| json!({"sessionId": session, "events": events(&clean())}).to_string();
    assert_eq!(outcome(log("01abc")).session.as_deref(), Some("01abc"));
    assert_eq!(outcome(log("<session>")).session, None);
    assert_eq!(import(log("01abc") + &log("01xyz")).1.gaps.iter().filter(|gap| gap.contains("session")).count(), 1);
}

#[test]
fn a_live_stream_gives_only_whole_frames() {
    let stream = ": ping\n\ndata: one\r\ndata:two\r\nid: 7\r\n\r\ndata: three\n\ndata: cut\n";
    let frames: Vec<_> = frames(stream.as_bytes()).map(Result::unwrap).map(|frame| (frame.data, frame.id)).collect();
    assert_eq!(frames, [("one\ntwo".to_owned(), Some("7".to_owned())), ("three".to_owned(), None)]);
}
