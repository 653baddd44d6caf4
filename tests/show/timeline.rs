//! The timeline in a terminal.

use proofmark::internals::bundle::EntryKind;
use serde_json::{Value, json};

use crate::show::sessions::{self, CONTROLS, STATE_POLICY};
use crate::show::{home_with, home_with_set, redact, show};
use crate::support;
use crate::support::captures::Capture;
use crate::support::home::Ran;
use crate::support::session::{Session, bundle_of, message};

/// The turns and their rows, without the verdict around them.
fn rows(ran: &Ran) -> Vec<&str> {
    let is_row = |line: &&str| {
        line.starts_with("Turn ") || line.starts_with(' ') && line.trim_start().starts_with(char::is_numeric)
    };
    ran.stdout.lines().filter(is_row).collect()
}

/// The entry that each row stands for.
fn entries(ran: &Ran) -> Vec<u32> {
    rows(ran).iter().filter_map(|row| row.split_whitespace().next()?.parse().ok()).collect()
}

#[test]
fn captured_sessions_read_as_they_happened() {
    let told = [
        "write-denied",
        "client-supplies-result-of-gated-call",
        "two-subagents-same-call-id",
        "deferred-tool-loading",
        "sandbox-exit-127",
        "duplicate-approval-then-resume",
        "tool-errors",
        "fork-allow-then-deny",
        "approval-pending",
        "call-id-reused-after-allow",
        "image-and-file-input",
    ]
    .map(|story| {
        let capture = Capture::load(story);
        format!("== {}\n{}", capture.name, rows(&show(&home_with(&capture.bundle()), &[])).join("\n"))
    });
    insta::assert_snapshot!(told.join("\n\n"));
}

#[test]
fn every_view_of_every_capture_exits_as_verify_does() {
    for capture in Capture::all() {
        let Ok(bundle) = capture.try_bundle() else { continue };
        let (home, code) = (home_with(&bundle), support::verify(&bundle, "").verdict().exit_code().into());
        for options in [&["--all"][..], &["--format", "jsonl"], &["--html", "a.html"]] {
            show(&home, options).exits(code).says("The evidence is verified: it is unaltered since tester sealed it.");
        }
    }
}

#[test]
fn an_altered_bundle_shows_none_of_its_entries() {
    let ran = show(&home_with(&sessions::altered()), &[]).exits(1).says("not verified: it was altered");
    assert!(!ran.stdout.to_lowercase().contains("bolts"), "{}", ran.stdout);
}

#[test]
fn a_sound_bundle_that_its_folder_does_not_list_so_is_altered() {
    let home = home_with_set(&[("a.jsonl", sessions::long(0).bundle())]);
    home.write("set/a.jsonl", sessions::approved().bundle());
    let ran = home.run(&["show", "set/a.jsonl", "--trust", "key.pub"]).exits(1).says("file-altered");
    assert_eq!(rows(&ran), Vec::<&str>::new());
}

#[test]
fn what_no_trusted_key_sealed_is_said_not_to_be_verified() {
    let home = home_with(&sessions::approved().bundle());
    home.run(&["show", "a.jsonl"]).exits(3).says("not verified: nothing that you trust").says("Set bolts to 55.");
    home.run(&["show", "a.jsonl", "--allow-unsigned"]).exits(0).says("not verified: the origin check was waived");
}

#[test]
fn standard_input_gives_the_same_rows() {
    let bundle = sessions::approved().bundle();
    let home = home_with(&bundle);
    let piped = |input| Ran::with_input(&mut home.command(&["show", "-", "--trust", "key.pub"]), input);
    assert_eq!(rows(&piped(&bundle).exits(0)), rows(&show(&home, &[])));
    piped(b"{}\n").exits(2).says("is not a bundle");
}

#[test]
fn what_has_no_timeline_is_an_error() {
    let home = home_with_set(&[("a.jsonl", sessions::approved().bundle())]);
    show(&home, &[]).exits(2).says("it is empty");
    home.run(&["show", "absent.jsonl"]).exits(2).says("absent.jsonl");
    home.run(&["show", "set"]).exits(2).says("--html");
}

#[test]
fn filters_choose_rows() {
    let home = home_with(&sessions::approved().bundle());
    home.write("policy.toml", STATE_POLICY);
    let chosen = |options: &[&str]| entries(&show(&home, options).exits(0));
    assert_eq!(chosen(&[]), [4, 5, 6, 7, 8, 11, 12, 13, 14, 15]);
    assert_eq!(chosen(&["--only", "messages"]), [4, 15]);
    assert_eq!(chosen(&["--only", "writes"]), [7, 8, 11, 12]);
    assert_eq!(chosen(&["--only", "Messages,decisions"]), [4, 8, 11, 15]);
    assert_eq!(chosen(&["--only", "readings", "--policy", "policy.toml"]), [6, 14]);
    assert_eq!(chosen(&["--tool", "state_hash"]), [5, 6, 13, 14]);
    assert_eq!(chosen(&["--tool", "inventory/s*", "--turn", "2"]), [11, 12, 13, 14]);
    assert_eq!(chosen(&["--turn", "turn0"]), [4, 5, 6, 7, 8]);
    show(&home, &["--only", "sandbox"]).exits(0).says("Nothing matches.");
    show(&home, &["--turn", "3"]).exits(2).says("no turn 3");
    show(&home, &["--thread", "updater"]).exits(2).says("no thread updater");
}

#[test]
fn a_filter_changes_no_verdict() {
    let home = home_with(&sessions::long(1).bundle());
    show(&home, &["--only", "messages"]).exits(1).says("FAIL  a.jsonl  (approvals: fail)");
    let cited = show(&home, &["--only", "findings"]).exits(1).says("[fail: write-without-approval]");
    assert_eq!(entries(&cited), [11, 12]);
}

#[test]
fn a_branch_and_a_subagent_can_be_followed_alone() {
    let branch = show(&home_with(&Capture::load("fork-allow-then-deny").bundle()), &["--branch", "3"])
        .says("branches off after turn 1");
    assert!(branch.stdout.contains("Turn 1") && !branch.stdout.contains("Turn 2"), "{}", branch.stdout);
    let subagent = show(&home_with(&Capture::load("subagent-gated-write").bundle()), &["--thread", "updater"]);
    assert_eq!(entries(&subagent), [9, 10, 11, 12, 13, 16, 17, 18, 20]);
}

#[test]
fn a_finding_marks_its_own_call_and_not_the_one_beside_it() {
    let ran = show(&home_with(&Capture::load("parallel-ungated-write-rides-along").bundle()), &["--only", "findings"]);
    assert!(!rows(&ran).is_empty());
    assert!(rows(&ran).iter().all(|row| row.starts_with("Turn") || row.contains("append_note")), "{}", ran.stdout);
}

/// A session with one turn for each of these: the metrics at a pause, and those at its end.
fn usage(turns: &[(Value, Value)]) -> Ran {
    let mut session = Session::new();
    for (paused, ended) in turns {
        session
            .turn([message("Go on.")])
            .event(json!({"type": "turn.update", "state": {"status": "paused", "metrics": paused}}));
        let mut state = json!({"status": "done"});
        if !ended.is_null() {
            state["metrics"] = ended.clone();
        }
        session.event(json!({"type": "turn.done", "state": state}));
        session.turns.last_mut().unwrap().0["state"] = state;
    }
    show(&home_with(&session.bundle()), &[])
}

#[test]
fn usage_is_counted_once_and_what_is_not_stated_is_unknown() {
    let used = |tokens: u32, dollars: f64| json!({"total_tokens": tokens, "total_cost_in_usd": dollars});
    let whole = (used(900, 0.25), used(1500, 0.75));
    usage(&[whole.clone(), whole.clone()]).says("Usage: 3,000 tokens, $1.50\n");
    usage(&[whole.clone(), (json!({}), json!({"total_tokens": 7}))]).says("Usage: 1,507 tokens, at least $0.7500\n");
    usage(&[whole, (used(900, 0.25), Value::Null)]).says("Usage: at least 2,400 tokens, at least $1.00\n");
    usage(&[(json!({}), json!({}))]).says("Usage: tokens unknown, cost unknown\n");
}

#[test]
fn withheld_content_is_marked_and_the_approval_still_shows() {
    let home = home_with(&Capture::load("subagent-gated-write").bundle());
    redact(&home);
    let ran = show(&home, &["--all"]).exits(0).says("inventory/set_stock [write] [withheld]").says("│ #1 │ Approved");
    assert!(!ran.stdout.contains("bolt") && !ran.stdout.contains("updater"), "{}", ran.stdout);
}

#[test]
fn long_text_is_cut_short_unless_all_is_asked_for() {
    let home = home_with(&Session::new().turn([message(&format!("{}the end", "é".repeat(200)))]).done().bundle());
    assert!(!show(&home, &[]).says("é…").stdout.contains("the end"));
    show(&home, &["--all"]).says("éthe end");
}

#[test]
fn arguments_are_shown_as_the_tool_got_them() {
    let mut session = Session::new();
    session.turn([message("Go.")]).approved("w", "inventory/set_stock", json!({}), "stored").done();
    session.turns[0].1[1]["tool_calls"][0]["function"]["arguments"] =
        r#"{"quantity":1,"quantity":9007199254740993}"#.into();
    show(&home_with(&session.bundle()), &[]).says(r#"“{"quantity":9007199254740992}”"#);
}

#[test]
fn entries_that_are_not_events_have_their_rows() {
    let mut entries = sessions::approved().entries();
    entries.extend([
        (EntryKind::Probe, json!({"name": "stock", "sha256": "abc"})),
        (EntryKind::Notice, json!({"what": "session-gone", "entries": []})),
        (EntryKind::Call, json!({"server": "v2", "tool": "get", "arguments": "{}", "error": {"code": -32602}})),
    ]);
    let home = home_with(&bundle_of(&entries));
    assert_eq!(self::entries(&show(&home, &["--tool", "v2/*"])), [19, 19]);
    let ran = show(&home, &[]).says("(stock) “abc”").says("the session vanished from the server");
    ran.says("Replayed call").says("-32602");
}

#[test]
fn nothing_in_a_session_can_drive_the_terminal() {
    let home = home_with(&sessions::everywhere(CONTROLS, 0));
    for options in [&["--all"][..], &["--all", "--format", "jsonl"]] {
        let args = [&["show", "a.jsonl", "--trust", "key.pub"], options].concat();
        let ran = Ran::of(home.command(&args).env("CLICOLOR_FORCE", "1")).exits(1).says("approvals: fail");
        let output = ran.stdout + &ran.stderr;
        assert!(output.matches("[2J").count() > 20, "{output}");
        for raw in ["\u{1b}[2J", "\u{9b}", "\r", "\nPASS", "\u{202e}", "\u{7f}"] {
            assert!(!output.contains(raw), "{raw:?} in {output}");
        }
    }
}
