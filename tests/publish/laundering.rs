//! Neither `redact` nor `seal` makes a sound set of one that fails its own list.

use super::*;

type Change = fn(&Home);

/// With what `redact` and `seal` each say of it.
const CHANGES: [(Change, &str, &str); 4] = [
    (|home| home.remove("top/set/b.jsonl"), "b.jsonl is listed, but absent", "b.jsonl is gone"),
    (|home| home.write("top/set/b.jsonl", passing()), "b.jsonl has the digest", "b.jsonl has changed"),
    (|home| home.write("top/set/b.jsonl", ""), "b.jsonl has the digest", "b.jsonl has changed"),
    (drop_with_its_line, "does not match", "does not match"),
];

fn drop_with_its_line(home: &Home) {
    home.remove("top/set/b.jsonl");
    home.write("top/set/SHA256SUMS", home.text("top/set/SHA256SUMS").lines().next().unwrap().to_owned() + "\n");
}

fn with_failing_set() -> Home {
    let home = Home::with_key();
    home.write("top/set/a.jsonl", passing());
    home.write("top/set/b.jsonl", failing());
    home.run(&["seal", "top/set", "--key", "key"]).exits(0);
    home
}

#[test]
fn a_broken_set_is_refused_even_inside_another_folder() {
    for (change, redact_says, seal_says) in CHANGES {
        let home = with_failing_set();
        change(&home);
        for folder in ["top/set", "top"] {
            home.run(&["redact", folder, "-o", "out"]).exits(2).says("nothing was copied").says(redact_says);
            home.run(&["seal", folder, "--key", "key", "--force"]).exits(2).says("nothing was sealed").says(seal_says);
        }
        assert!(!home.path("out").exists() && !home.path("top/SHA256SUMS").exists());
        home.run(&["seal", "top/set", "--key", "key", "--accept-changes"]).exits(0);
    }
}

#[test]
fn redact_refuses_a_bundle_that_was_slipped_in_or_altered() {
    let home = with_failing_set();
    home.write("top/set/c.jsonl", passing());
    home.run(&["redact", "top/set", "-o", "out"]).exits(2).says("c.jsonl is not in SHA256SUMS");
    home.write("in/good.jsonl", passing());
    home.write("in/bad.jsonl", String::from_utf8(passing()).unwrap().replace("stock is 55", "stock is 99"));
    home.run(&["redact", "in", "-o", "out"]).exits(2).says("bad.jsonl is not intact");
    assert!(!home.path("out").exists());
}

#[test]
fn redact_drops_no_evidence_that_is_not_a_bundle() {
    let home = with_set();
    let event = json!({"type": "turn.created", "id": "e", "turn_id": "t", "thread_id": null, "created_at": "2027-01-01T00:00:00Z"});
    home.write("set/run.log", format!("{event}\n"));
    seal(&home).exits(0);
    home.run(&["redact", "set", "-o", "out"]).exits(2).says("proofmark import set/run.log");
    assert!(!home.path("out").exists());
}

#[test]
fn a_growing_record_can_be_published_again() {
    let home = with_set();
    for _ in 0..2 {
        home.write("in/a.jsonl", passing());
        home.write("set/README.txt", "Reworded.");
        home.run(&["seal", "set", "--key", "key", "--force"]).exits(0);
        home.run(&["redact", "in", "-o", "set", "--force"]).exits(0).says("seal it again");
        home.run(&["seal", "set", "--key", "key", "--force"]).exits(0);
        verify(&home, &["set"]).exits(0);
    }
    // New copies excuse no loss that came before them.
    home.remove("set/week 2/données 日本.jsonl");
    home.run(&["redact", "in", "-o", "set", "--force"]).exits(0);
    home.run(&["seal", "set", "--key", "key", "--force"]).exits(2).says("日本.jsonl is gone");
}
