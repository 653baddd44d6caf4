//! Subscribing to running turns.

use std::sync::{Arc, Mutex};

use proofmark::internals::trueforge::Subscription;
use serde_json::{Value, json};

use crate::recorder::site::until;
use crate::recorder::stand_in::{StandIn, parameter, stream};
use crate::recorder::world::EVENT_STREAM;
use crate::support::captures::Capture;
use crate::support::http::{Response, Routes, Stub};
use crate::support::session::message;

/// Serves a captured stream in connections of `share` frames. After the first, each also repeats
/// the frame at its cursor, and every other one skips a frame. Says whether the stored turn bears it out.
fn confirms(capture: &Capture, stored: Routes, sse: &str, share: usize) -> bool {
    let frames: Vec<_> = sse.split_inclusive("\n\n").map(String::from).collect();
    let turn = sse.split("\"turn_id\":\"").nth(1).unwrap().split('"').next().unwrap();
    let connections = Mutex::new(0);
    let stub = Stub::start(move |request| {
        if !request.target.contains("/subscribe") {
            return stored.answer(&request.target);
        }
        let cursor: usize = parameter(request, "after_sequence_number").map_or(0, |cursor| cursor.parse().unwrap());
        let connections = &mut *connections.lock().unwrap();
        *connections += 1;
        let start = if *connections % 2 == 0 { cursor + 1 } else { cursor.saturating_sub(1) };
        Response::bytes(EVENT_STREAM.to_owned() + &frames.iter().skip(start).take(share).cloned().collect::<String>())
    });
    let server = stub.client();
    let mut subscription = Subscription::new(&server, &capture.session, turn);
    assert!(subscription.listen(|| {}), "{}", capture.name);
    subscription.confirm().unwrap().is_none()
}

#[test]
fn every_real_stream_is_borne_out_by_its_stored_turn() {
    let mut streams = 0;
    for capture in Capture::all().into_iter().filter(|capture| capture.name != "deleted-session") {
        let paths = capture.folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| path.to_string_lossy().ends_with(".create.sse")) {
            assert!(
                confirms(&capture, capture.routes.clone(), &std::fs::read_to_string(&path).unwrap(), usize::MAX),
                "{path:?}"
            );
            streams += 1;
        }
    }
    assert!(streams > 100);
}

#[test]
fn a_dropped_stream_is_resumed_with_no_gap_or_repeat() {
    let capture = Capture::load("write-not-gated-by-policy");
    let sse = std::fs::read_to_string(capture.folder.join("turn-01.create.sse")).unwrap();
    assert!(confirms(&capture, capture.routes.clone(), &sse, 4));
    assert!(!confirms(&capture, capture.edited(r#"\"sku\""#, r#"\"skew\""#).routes, &sse, 4));
}

#[test]
fn a_followed_turn_is_held_to_its_stream() {
    for (forged, expected) in
        [(false, &["write-without-approval"][..]), (true, &["stream-differs", "write-without-approval"])]
    {
        let (server, site) = StandIn::start();
        let (session, cursors) = (site.session(&[]), Arc::new(Mutex::new(Vec::new())));
        let (id, seen) = (session.clone(), cursors.clone());
        // As from 0.185, it resumes by event id. Each connection drops after one event.
        server.hook(move |forge, request| {
            let cursor = request.target.contains("/subscribe").then(|| parameter(request, "after_event_id"))?;
            let name = |event: &Value| event["id"].as_str().unwrap().to_owned();
            let mut next = forge.latest(&id).1.iter().find(|event| Some(name(event)) > cursor).cloned();
            next.iter_mut()
                .filter(|event| forged && event["type"] == "tool.response")
                .for_each(|event| event["content"] = "other".into());
            seen.lock().unwrap().extend(next.iter().map(name));
            Some(stream(next.map(|event| (name(&event), event))))
        });
        server.forge().begin(&session, &json!({"input": [message("set bolt 1")]}));
        let follower = site.follow(&[]);
        until("the subscription", || server.asked("after_event_id") > 0);
        assert_eq!(site.text("found.txt"), "", "a turn under way was reported as unfinished");
        server.forge().propose(&session, "set bolt 1");
        until("the stream's end", || cursors.lock().unwrap().len() == 4);
        site.awaits("found.txt", "\n", expected.len());
        follower.stops_cleanly();
        assert_eq!(site.codes(&["log"]), expected);
        assert!(cursors.lock().unwrap().is_sorted_by(|one, next| one < next));
    }
}

#[test]
fn what_a_resumed_stream_repeats_is_not_held_against_the_stored_turn() {
    for repeats_opening in [false, true] {
        let (server, site) = StandIn::playing("0.185.1");
        let session = site.session(&[]);
        site.ask(&session, "set bolt 1");
        let (turn, events) = server.forge().latest(&session).clone();
        let (id, mut call) = (&events[1]["id"], events[1]["tool_calls"][0].clone());
        call["index"] = 0.into();
        let opening = json!({"type": "model.message", "id": id, "thread_id": "main"});
        let delta = json!({"type": "model.message.delta", "id": id, "tool_calls": [call]});
        let end = json!({"type": "model.message.delta", "id": id, "finish_reason": "tool_calls"});
        let first = [events[0].clone(), opening.clone(), delta.clone()];
        let again = [events[0].clone()].into_iter().chain(repeats_opening.then_some(opening));
        let rest = [delta.clone(), end.clone(), events[2].clone(), delta, end, events[3].clone()];
        let mut connections = [first.to_vec(), again.chain(rest).collect()].into_iter();
        server.hook(move |_, request| {
            let frames = request.target.contains("/subscribe").then(|| connections.next())??;
            let text: String = frames.iter().map(|frame| format!("data: {frame}\n\n")).collect();
            Some(Response::bytes(EVENT_STREAM.to_owned() + &text))
        });
        let (client, whole) = (server.stub.client(), std::cell::Cell::new(0));
        let mut subscription = Subscription::new(&client, &session, turn["id"].as_str().unwrap());
        assert!(subscription.listen(|| whole.set(whole.get() + 1)));
        assert_eq!(whole.get(), events.len());
        assert!(subscription.confirm().unwrap().is_none());
    }
}
