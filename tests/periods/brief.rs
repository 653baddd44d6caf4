//! The text report stays short however much there is, and leaves out no kind of finding.

use serde_json::json;

use crate::periods::bundle;
use crate::support::home::Home;
use crate::support::session::{Session, message};

/// One call to each of these tools, none approved.
fn calling(tools: impl Iterator<Item = String>) -> Session {
    let mut session = Session::new();
    session.turn([message("Go.")]);
    tools.enumerate().for_each(|(number, tool)| _ = session.ungated(&format!("c{number}"), &tool, json!({}), "{}"));
    session.done();
    session
}

#[test]
fn a_large_set_fits_a_screen_with_the_worst_first() {
    let home = Home::new();
    for number in 0..60 {
        let session = match number % 3 {
            0 => calling([format!("other/tool{number}")].into_iter()),
            _ => Session::with_one_write(number < 55),
        };
        home.write(&format!("ev/{number:02}.jsonl"), bundle(&session, &format!("s{number}"), None, "2026-05-01"));
    }
    home.run(&["seal", "ev", "--private"]).exits(0);
    let brief = home.run(&["verify", "ev"]).exits(1).stdout;
    let tally = "FAIL  36 of 60 pass, 4 fail, 20 unproven";
    assert_eq!([brief.lines().next(), brief.lines().last()], [Some(tally); 2]);
    let place = |text: &str| brief.find(text).unwrap_or_else(|| panic!("no {text:?} in {brief}"));
    assert!(place("Writes: 36 approved, ran; 24 no approval asked, ran") < place("fail write-without-approval"));
    assert!(place("inventory/set_stock: 4 findings in 4 files") < place("ev/55.jsonl"));
    assert!(place("ev/55.jsonl") < place("unproven undeclared-tool, 16 other tools: 16 findings in 16 files"));
    assert!(brief.lines().count() <= 55, "{brief}");

    let full = home.run(&["verify", "ev", "--details"]).exits(1).stdout;
    assert_eq!((full.matches(".jsonl").count(), full.matches("unproven undeclared-tool:").count()), (60, 20));
}

#[test]
fn what_repeats_in_one_session_is_grouped() {
    let home = Home::new();
    home.write("one.jsonl", calling((0..30).map(|_| "inventory/set_stock".to_owned())).bundle());
    let grouped = home.run(&["verify", "one.jsonl"]).exits(1).says("inventory/set_stock: 30 no approval asked, ran");
    let grouped =
        grouped.says("fail write-without-approval, inventory/set_stock: 30 findings").says("signer-untrusted");
    assert_eq!(grouped.stdout.matches("ran with no approval of its own").count(), 3);
    let full = home.run(&["verify", "one.jsonl", "--details"]).exits(1).stdout;
    assert_eq!(full.matches("ran with no approval of its own").count(), 30);
}

#[test]
fn files_that_cannot_be_judged_are_counted_and_named() {
    let ran = Home::new().run(&["verify", "a", "b", "c", "d"]).exits(2);
    ran.says("error: 4 files could not be judged").says("cannot read a");
}
