//! Content that is too large to stay in memory.

use serde_json::json;

use super::{home_with, show};
use crate::support::home::Ran;
use crate::support::session::Session;

/// More than waits in memory, with a text of each sort both before and after the bulk of it.
fn large() -> Vec<u8> {
    let mut session = Session::started();
    for name in ["first", "last"] {
        let long = |what: &str| format!("{name} {what} {} end of {name} {what}", "é".repeat(200));
        let output = json!({"success": true, "response": {"exitCode": 0, "result": long("output")}});
        session.approved("w", "inventory/set_stock", json!({"note": long("note")}), &long("result"));
        session.ungated("x", "exec", json!({"command": long("command")}), &output.to_string()).say(&long("answer"));
        session.ungated("r", "inventory/get_stock", json!({}), &"0".repeat(2_200_000));
    }
    session.say(&"said again ".repeat(20)).done().bundle()
}

#[test]
fn each_text_comes_back_whole_from_a_file_and_from_a_stream() {
    let (bundle, home) = (large(), home_with(b""));
    home.write("a.jsonl", &bundle);
    let piped = Ran::with_input(&mut home.command(&["show", "-", "--all", "--trust", "key.pub"]), &bundle);
    show(&home, &["--html", "a.html"]).says("Wrote a.html");
    for view in [piped.stdout, home.text("a.html")] {
        for name in ["first", "last"] {
            for what in ["note", "result", "command", "output", "answer"] {
                let whole = format!("{name} {what} {} end of {name} {what}", "é".repeat(200));
                assert!(view.contains(&whole), "{name} {what}");
            }
        }
        assert!(view.contains("said again said again"));
    }
}

#[test]
#[cfg(unix)]
fn with_nowhere_to_put_it_nothing_is_shown_or_compared() {
    let home = home_with(&large());
    home.write("small.jsonl", Session::with_one_write(true).bundle());
    let run =
        |args: &[&str]| Ran::of(home.command(args).args(["--trust", "key.pub"]).env("TMPDIR", home.path("absent")));
    run(&["show", "small.jsonl"]).exits(0);
    let refused = run(&["show", "a.jsonl"]).exits(2).says("cannot write a temporary file").says("TMPDIR");
    assert_eq!(refused.stdout, "");
    let refused = run(&["compare", "small.jsonl", "a.jsonl"]).exits(2).says("cannot write a temporary file");
    assert!(!refused.stdout.contains("protocol"), "{}", refused.stdout);
}
