//! Joining the files of one session, and splitting a file of several.

use proofmark::internals::import::{Imported, Logs};
use serde_json::{Value, json};

use crate::import::shapes::{stored, streamed};
use crate::import::{POLICY, clean, entries, events, json_lines, verify};
use crate::support::home::Home;
use crate::support::session::{Session, message};
use crate::support::{KEY, codes};

fn logs(files: &[String]) -> Logs {
    let mut logs = Logs::new(None);
    files.iter().for_each(|file| logs.add(file.as_bytes()).unwrap());
    logs
}

fn joined(files: &[String]) -> (Vec<Value>, Imported) {
    let (bundle, imported) = logs(files).join().unwrap().write(0, &KEY, Vec::new()).unwrap();
    let events = entries(&bundle, proofmark::internals::bundle::EntryKind::Event);
    (events.iter().map(|event| serde_json::from_str(event).unwrap()).collect(), imported)
}

/// Each bundle's name, with its finding codes.
fn split(files: &[String]) -> Vec<String> {
    let mut sessions = logs(files).split().unwrap();
    let describe = |(index, name)| {
        let (bundle, _) = sessions.write(index, &KEY, Vec::new()).unwrap();
        format!("{name} {}", codes(&verify(&bundle, POLICY)).join(" ")).trim().to_owned()
    };
    logs(files).split().unwrap().names().into_iter().enumerate().map(describe).collect()
}

/// A second session, with ids of its own and a write that nobody approved.
fn unapproved() -> Vec<Value> {
    let mut session = Session::new();
    session.turn([message("Go.")]).ungated("c1", "inventory/set_stock", json!({}), "ok").done();
    let text = json!(events(&session)).to_string().replace("\"event0", "\"event1").replace("\"turn0", "\"other0");
    serde_json::from_str(&text).unwrap()
}

#[test]
fn files_join_in_any_order_and_each_in_its_own_direction_and_shape() {
    let whole = events(&clean());
    for cut in 1..whole.len() {
        let (first, second) = whole.split_at(cut);
        let files = [json_lines(&streamed(first)), format!("{:#}", json!(second.iter().rev().collect::<Vec<_>>()))];
        for files in [files.clone(), [files[1].clone(), files[0].clone()]] {
            let (events, imported) = joined(&files);
            assert_eq!((events, imported.gaps), (whole.clone(), vec![]), "cut at {cut}");
        }
    }
}

#[test]
fn files_that_overlap_give_each_event_once() {
    let whole = events(&clean());
    let (events, imported) = joined(&[json_lines(&whole[..8]), json_lines(&whole), json_lines(&whole[6..])]);
    assert_eq!((events, imported.repeats, imported.gaps.len()), (stored(json_lines(&whole)), 12, 0));
}

#[test]
fn a_gap_names_its_file_and_its_line_there() {
    let whole = events(&clean());
    let (_, imported) =
        joined(&[json_lines(&whole[..6]), format!("Next.\n{{\"type\":\"tool.\n{}", json_lines(&whole[6..]))]);
    assert!(imported.gaps[0].ends_with("(file 2, line 2)"), "{:?}", imported.gaps);
}

#[test]
fn sessions_are_told_apart_however_the_log_names_them() {
    let sessions = [("a", events(&clean())), ("b", unapproved())];
    let reports = sessions.clone().map(|(id, events)| json!({"sessionId": id, "events": events}));
    let wrapped = |index| {
        sessions
            .iter()
            .filter_map(move |(id, events)| Some(json!({"session_id": id, "event": events.get::<usize>(index)?})))
    };
    let interleaved: Vec<_> = (0..20).flat_map(wrapped).collect();
    let listed = sessions.clone().map(|(id, events)| {
        let turn = json!({"id": events[0]["turn_id"], "session_id": id, "previous_turn_id": null, "state": {}});
        format!("{turn}\n{}", json_lines(&events))
    });
    for files in [
        vec![json!({"runs": reports}).to_string()],
        vec![json_lines(&interleaved)],
        vec![listed.concat()],
        listed.into(),
    ] {
        assert_eq!(split(&files), ["a", "b write-without-approval"], "{files:?}");
    }
}

#[test]
fn with_no_names_each_first_turn_starts_a_bundle() {
    let (one, other) = (events(&clean()), unapproved());
    let [one_id, other_id] = [&one, &other].map(|events| events[0]["turn_id"].as_str().unwrap());
    let log = json!({"approved": one, "ungated": other}).to_string();
    assert_eq!(split(&[log]), [format!("turn-{other_id} write-without-approval"), format!("turn-{one_id}")]);
}

#[test]
fn splitting_hides_no_gap() {
    let log = json!({"sessionId": "a", "events": events(&clean())}).to_string();
    let lost_turn =
        |session| json!({"id": "t9", "session_id": session, "previous_turn_id": null, "state": {}}).to_string();
    for damage in ["\0\0\0".to_owned(), lost_turn("a"), lost_turn("b")] {
        assert_eq!(split(&[format!("{log}\n{damage}")]), ["a events-missing"]);
    }
}

#[test]
fn the_command_joins_into_a_file_and_splits_into_a_folder() {
    let (home, whole) = (Home::new(), events(&clean()));
    home.write("1.log", json_lines(&whole[..6]));
    home.write("2.log", json_lines(&whole[6..]));
    home.run(&["import", "2.log", "1.log", "-o", "one.jsonl"]).exits(0).says("2 turns and 10 events");

    let reports = [("a", whole), ("b", unapproved())].map(|(id, events)| json!({"sessionId": id, "events": events}));
    home.write("both.log", json_lines(&reports));
    home.run(&["import", "both.log", "-o", "mixed.jsonl"]).exits(0).says("more than one session").says("-o DIR/");
    home.run(&["import", "both.log", "-o", "out/"]).exits(0);
    assert_eq!(home.list("out"), ["a.jsonl", "b.jsonl"]);
    home.remove("out/a.jsonl");
    home.run(&["import", "both.log", "-o", "out"]).exits(2).says("already exists");
    assert_eq!(home.list("out"), ["b.jsonl"]);
}
