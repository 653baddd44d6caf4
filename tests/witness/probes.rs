//! Reading the state around each write.

use std::time::Duration;

use proofmark::internals::bundle::Content;
use proofmark::internals::witness::{Refusal, StateReading};
use serde_json::json;

use super::proxy::{send_only, slow_server};
use super::rig::{Log, McpServer, Running, call, reply, until};
use crate::support::home::Home;

fn states(readings: &[StateReading]) -> Vec<(&str, Content<String>)> {
    readings.iter().map(|reading| (reading.name.as_str(), reading.content.clone())).collect()
}

#[test]
fn parallel_writes_give_an_unbroken_history() {
    let home = Home::new();
    home.write("state", "0");
    let state = home.path("state");
    // Two of these at once would lose a count.
    let server = McpServer::with(move |_, body| {
        if body["params"]["name"] == "set_stock" {
            let count: u32 = std::fs::read_to_string(&state).unwrap().parse().unwrap();
            std::thread::sleep(Duration::from_millis(5));
            std::fs::write(&state, (count + 1).to_string()).unwrap();
        }
        None
    });
    let witness = Running::start(&home, &server, &["--probe", "stock=file:state"]);
    witness.connect();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(witness.call("set_stock", json!({})).0, 200));
        }
    });
    witness.call("get_stock", json!({}));
    witness.stop().exits(0);

    let log = Log::of(&home);
    let reading = |count: usize| vec![("stock", Content::Present(count.to_string()))];
    for count in 0..6 {
        assert_eq!(states(&log.calls()[count].before), reading(count));
        assert_eq!(states(&log.results()[count].after), reading(count + 1));
    }
    assert!(log.calls()[6].before.is_empty() && log.results()[6].after.is_empty());
}

#[test]
fn a_probe_that_fails_stops_the_writes_of_its_own_connector() {
    let (home, server) = (Home::new(), McpServer::start());
    let other = server.target().replace("inventory=", "other=");
    let witness = Running::start(&home, &server, &["--to", &other, "--probe", "inventory=file:absent"]);
    assert!(witness.call("set_stock", json!(1)).1.contains("The state could not be read"));
    reply(
        witness
            .client
            .post(witness.at("other"))
            .header("content-type", "application/json")
            .body(call("set_stock", json!(2))),
    );
    witness.stop().exits(0).says("probe inventory");
    assert_eq!(Log::of(&home).refusals(), [Some(Refusal::ProbeFailed), None]);
    assert_eq!(server.calls(), [json!({"name": "set_stock", "arguments": 2})]);
}

#[test]
fn a_write_that_waits_its_turn_is_covered_by_no_seal_and_goes_if_its_caller_does() {
    let (home, (server, latch)) = (Home::new(), slow_server());
    home.write("state", "0");
    let witness = Running::start(&home, &server, &["--probe", "stock=file:state"]);
    let _first = send_only(&witness, &call("slow", json!({})));
    until(|| server.calls().len() == 1);
    witness.connect();
    let second = send_only(&witness, &call("set_stock", json!({})));
    // Reads go on meanwhile. Once this one is in a seal, the second write has long been waiting.
    std::thread::sleep(Duration::from_millis(500));
    witness.call("get_stock", json!({}));
    until(|| Log::of(&home).endings().len() == 1);
    let log = Log::of(&home);
    assert!(log.segments[0].until() < log.records.last().unwrap().at - Duration::from_millis(100));

    drop(second);
    until(|| Log::of(&home).refusals().contains(&Some(Refusal::Abandoned)));
    latch.open();
    witness.stop().exits(0);
    assert_eq!(server.calls().len(), 2);
}
