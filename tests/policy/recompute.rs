//! `[[recompute]]` and `[sandbox]`.

use base64::Engine;
use proofmark::internals::bundle::Class;
use proofmark::{Check, Digest, Verdict};
use serde_json::json;

use super::{Inventory, RECOMPUTE, STATE, capture, exited, played, said};
use crate::support;
use crate::support::session::{Session, allow, refusal, tool_call};
use crate::support::withhold::without;

const PRINTF: &str = "printf %s '{payload}' | sha256sum";

fn hash(data: &str) -> String {
    Digest::of(data).to_string()
}

fn pinning(command: &str) -> String {
    RECOMPUTE.replace(&format!("\"{PRINTF}\""), &json!(command).to_string())
}

/// After a write that leaves the state `data`, the sandbox runs `command` and prints `output`.
fn judged(pinned: &str, data: &str, command: &str, output: &str) -> String {
    said(Check::Recompute, &played(|s| s.writes().reads(&hash(data)).runs(command, 0, output)), &pinning(pinned))
}

#[test]
fn only_the_capture_that_recomputed_after_the_write_passes() {
    assert_eq!(support::verify(&capture("sandbox-recompute-after-write"), RECOMPUTE).verdict(), Verdict::Pass);
    for (story, expected) in [
        ("sandbox-recompute-after-write", "pass"),
        ("sandbox-exit-127", "recompute-not-run"),
        ("sandbox-only-before-write", "recompute-not-run"),
        ("write-denied", "left out"),
    ] {
        assert_eq!(said(Check::Recompute, &capture(story), RECOMPUTE), expected, "{story}");
    }
    assert_eq!(
        said(Check::Recompute, &capture("sandbox-exit-127"), &RECOMPUTE.replace("sha256sum", "sha256tool")),
        "recompute-failed"
    );
}

#[test]
fn what_cannot_be_seen_is_unproven() {
    for class in [Class::Arguments, Class::Results] {
        assert_eq!(
            said(Check::Recompute, &without(class, &capture("sandbox-recompute-after-write")), RECOMPUTE),
            "recompute-not-shown"
        );
    }
    assert_eq!(
        said(Check::Recompute, &Session::started().writes().reads("a").bundle(), RECOMPUTE),
        "recompute-not-shown"
    );
    let unread = played(|s| s.writes().runs("printf %s 'new' | sha256sum", 0, &hash("new")));
    assert_eq!(said(Check::Recompute, &unread, RECOMPUTE), "recompute-not-shown");
}

#[test]
fn an_echo_a_hidden_failure_and_a_stale_file_all_miss() {
    let (new, old) = (hash("new"), hash("old"));
    assert_eq!(judged(PRINTF, "new", &format!("echo {new}"), &new), "recompute-not-run");
    assert_eq!(judged("echo {payload}", "new", &format!("echo {new}"), &new), "recompute-mismatch");
    assert_eq!(judged(&format!("echo {new}"), "new", &format!("echo {new}"), &new), "recompute-mismatch");
    assert_eq!(judged(PRINTF, "new", "printf %s 'old' | sha256sum", &new), "recompute-mismatch");
    let piped = "cat state | sha256sum";
    assert_eq!(judged(piped, "new", piped, &format!("{new}  -\n")), "pass");
    assert_eq!(
        judged(piped, "new", piped, &format!("{}  -\ncat: state: No such file\n", hash(""))),
        "recompute-mismatch"
    );
    assert_eq!(judged(piped, "new", piped, &format!("{old}  -\n")), "recompute-mismatch");
    assert_eq!(judged(piped, "new", piped, &format!("{old}  -\n{new}  -\n")), "recompute-mismatch");
    assert_eq!(judged(piped, "new", piped, &format!("{new}00  -\n")), "recompute-mismatch");
}

#[test]
fn a_payload_cannot_leave_its_quotes() {
    let double = "printf %s \"{payload}\" | sha256sum";
    let nested = "sh -c \"printf %s '{payload}' | sha256sum\"";
    let cases = [
        (PRINTF, r"it'\''s $(so)", Some("it's $(so)")),
        (PRINTF, "a'; mcp-client call-tool; printf %s 'a", None),
        (PRINTF, r"a'\'''; id; '", None),
        (double, r#"{\"a\":\"\$\"}"#, Some(r#"{"a":"$"}"#)),
        (double, "$(id)", None),
        (double, "`id`", None),
        (double, r"a\", None),
        (nested, "plain", Some("plain")),
        (nested, "$(id)", None),
        ("printf %s {payload} | sha256sum", "a;id", None),
    ];
    for (pinned, written, data) in cases {
        let state = data.unwrap_or(written);
        let said = judged(pinned, state, &pinned.replace("{payload}", written), &hash(state));
        assert_eq!(said, if data.is_some() { "pass" } else { "recompute-not-run" }, "{written}");
    }
}

#[test]
fn a_payload_may_be_base64() {
    let pinned = "printf '%s' '{payload}' | base64 --decode | sha256sum";
    let command = |data| pinned.replace("{payload}", &base64::prelude::BASE64_STANDARD.encode(data));
    assert_eq!(judged(pinned, "new", &command("new"), &hash("new")), "pass");
    assert_eq!(judged(pinned, "new", &command("old"), &hash("new")), "recompute-mismatch");
}

#[test]
fn an_environment_makes_it_another_command() {
    let arguments = json!({"command": "printf %s 'new' | sha256sum", "env": {"PATH": "/tmp"}});
    let bundle = played(|s| s.writes().reads(&hash("new")).ungated("x", "exec", arguments, &exited(0, &hash("new"))));
    assert_eq!(support::found(&bundle, RECOMPUTE), ["exec-may-have-written", "recompute-not-run"]);
}

#[test]
fn each_write_needs_its_own_digest_and_a_retry_counts() {
    let run = |data: &str| PRINTF.replace("{payload}", data);
    let mut session = Session::started();
    session.writes().reads(&hash("one")).runs(&run("one"), 1, "").runs(&run("one"), 0, &hash("one"));
    assert_eq!(said(Check::Recompute, &session.clone().done().bundle(), RECOMPUTE), "pass");
    session.writes().reads(&hash("two")).runs(&run("one"), 0, &hash("one"));
    assert_eq!(said(Check::Recompute, &session.done().bundle(), RECOMPUTE), "recompute-mismatch");
}

#[test]
fn the_digest_may_come_from_the_write_itself() {
    let result = json!({"sha256": format!("sha256:{}", hash("new").to_uppercase())}).to_string();
    let bundle = played(|s| {
        s.approved("w", "inventory/set_stock", json!({}), &result).runs("printf %s 'new' | sha256sum", 0, &hash("new"))
    });
    assert_eq!(said(Check::Recompute, &bundle, &RECOMPUTE.replace("state_hash", "set_stock")), "pass");
}

#[test]
fn the_sandbox_runs_only_listed_commands() {
    let policy = format!("{RECOMPUTE}[sandbox]\nallow = []");
    assert_eq!(said(Check::Recompute, &capture("sandbox-recompute-after-write"), &policy), "pass");
    assert_eq!(said(Check::Recompute, &capture("code-mode-unannotated-write"), &policy), "sandbox-command-not-allowed");
    assert_eq!(
        said(Check::Recompute, &without(Class::Arguments, &capture("code-mode-unannotated-write")), &policy),
        "sandbox-not-shown"
    );
    assert_eq!(support::verify(&played(|s| s.runs("ls", 0, "")), "sandbox.allow = [\"ls\"]").verdict(), Verdict::Pass);
}

#[test]
fn a_command_of_several_lines_matches_however_the_policy_was_saved() {
    let policy = "[sandbox]\r\nallow = ['''\r\ncd data\r\nls\r\n''']\r\n";
    assert_eq!(said(Check::Recompute, &played(|s| s.runs("cd data\nls", 0, "")), policy), "pass");
}

#[test]
fn the_sandbox_can_be_forbidden_before_the_write() {
    let judged = |story| said(Check::Recompute, &capture(story), "sandbox.before_write = \"forbid\"");
    assert_eq!(
        ["sandbox-recompute-after-write", "sandbox-only-before-write", "sandbox-result-shapes"].map(judged),
        ["pass", "sandbox-before-write", "sandbox-before-write"]
    );
}

#[test]
fn attached_files_are_the_pinned_ones() {
    let png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let image = Digest::of(base64::prelude::BASE64_STANDARD.decode(png).unwrap());
    let policy =
        format!("[sandbox.files]\n\"dot.png\" = \"{image}\"\n\"counts.csv\" = \"{}\"", hash("sku,quantity\nbolt,40\n"));
    let bundle = capture("image-and-file-input");
    assert_eq!(said(Check::Recompute, &bundle, &policy), "pass");
    for wrong in [
        policy.replace(&image.to_string(), &hash("")),
        format!("{policy}\nmore = \"{image}\""),
        "sandbox.files = {}".into(),
    ] {
        assert_eq!(said(Check::Recompute, &bundle, &wrong), "sandbox-file-mismatch", "{wrong}");
    }
    assert_eq!(said(Check::Recompute, &without(Class::Messages, &bundle), &policy), "sandbox-not-shown");
}

#[test]
fn a_write_that_may_not_have_happened_accuses_nobody() {
    let refused = played(|s| s.approved("w", "inventory/set_stock", json!({}), &refusal("no such item")));
    assert_eq!(said(Check::Recompute, &refused, RECOMPUTE), "recompute-not-shown");
    for story in ["duplicate-approval-cancels-turn", "call-id-reused-after-deny", "policy-tightened-while-pending"] {
        let policy = RECOMPUTE.replace("set_stock", "{set_stock,slow_add_stock}");
        assert_eq!(said(Check::Recompute, &capture(story), &policy), "recompute-not-shown", "{story}");
    }
}

#[test]
fn a_missing_or_late_reading_accuses_nobody() {
    let run = PRINTF.replace("{payload}", "new");
    let said = |bundle: Vec<u8>| said(Check::Recompute, &bundle, RECOMPUTE);
    assert_eq!(said(played(|s| s.writes().writes().reads(&hash("new")).runs(&run, 0, &hash("new")))), "pass");
    assert_eq!(said(played(|s| s.writes().writes().runs(&run, 0, &hash("new")))), "recompute-not-shown");
    let then = |tool| {
        said(played(|s| {
            s.writes().runs(&run, 0, &hash("new")).approved("d", tool, json!({}), "{}").reads(&hash("newer"))
        }))
    };
    assert_eq!(then("inventory/delete_item"), "recompute-not-shown");
    assert_eq!(then("inventory/get_stock"), "recompute-mismatch");
}

#[test]
fn base64_is_decoded_however_the_command_says_so() {
    for pinned in [
        "base64 -d <<< '{payload}' | sha256sum",
        "echo {payload} | /usr/bin/base64 -di | sha256sum",
        "python3 -c \"import base64, hashlib; print(hashlib.sha256(base64.b64decode('{payload}')).hexdigest())\"",
    ] {
        let said = |payload| judged(pinned, "newer", &pinned.replace("{payload}", payload), &hash("newer"));
        assert_eq!(["bmV3ZXI=", "bmV3ZXI", "newer"].map(said), ["pass", "pass", "recompute-mismatch"], "{pinned}");
    }
}

#[test]
fn a_payload_that_would_run_as_code_cannot_be_pinned() {
    let parses = |command: &str| proofmark::Policy::parse(pinning(command).as_bytes()).is_ok();
    for command in [
        "{payload}",
        "./{payload}",
        "sh -c '{payload}'",
        "cd /work && /bin/bash -lc \"{payload}\"",
        "timeout 5 python3 -c '{payload}'",
        "node -e '{payload}'",
        "eval '{payload}'",
        "cd /work; {payload} | sha256sum",
        "bash <<< '{payload}'",
        "printf %s '{payload}' | sh",
        "echo {payload} | base64 -d | python3 - | sha256sum",
    ] {
        assert!(!parses(command), "{command}");
    }
    for command in [
        "echo -e '{payload}' | sha256sum",
        "python3 verify.py \\\n  '{payload}'",
        "data='{payload}'; printf %s \"$data\" | sha256sum",
        "python3 verify.py -c '{payload}'",
        "python3 -c 'import sys; print(sys.argv[1])' '{payload}'",
        "python3 -c \"import json; print({payload})\"",
        "printf %s '{payload}' | python3 verify.py",
    ] {
        assert!(parses(command), "{command}");
    }
}

#[test]
fn of_two_commands_in_one_call_the_last_is_the_one_that_ran() {
    let pinned = "printf %s 'new' | sha256sum";
    let said = |first: &str, last: &str| {
        let mut call = tool_call("x", "exec", &json!({}));
        call["function"]["arguments"] = format!(r#"{{"command":"{first}","command":"{last}"}}"#).into();
        let bundle = played(|s| s.writes().reads(&hash("new")).calls([call]).respond("x", &exited(0, &hash("new"))));
        said(Check::Recompute, &bundle, RECOMPUTE)
    };
    assert_eq!([said("id", pinned), said(pinned, "id")], ["pass", "recompute-not-run"]);
}

#[test]
fn a_rule_does_not_lapse_when_its_connector_has_another_name() {
    for policy in [RECOMPUTE, STATE].map(|policy| policy.replace("inventory", "stock-prod")) {
        assert_eq!(support::verify(&capture("write-approved"), &policy).verdict(), Verdict::Unproven, "{policy}");
        let both = format!("{STATE}{policy}{RECOMPUTE}");
        assert_eq!(
            support::verify(&capture("sandbox-recompute-after-write"), &both).verdict(),
            Verdict::Pass,
            "{policy}"
        );
    }
    let elsewhere = STATE.replace("inventory", "mail").replace("state_hash", "outbox_hash");
    assert_eq!(support::verify(&capture("write-approved"), &elsewhere).verdict(), Verdict::Pass);
}

#[test]
fn a_reading_that_raced_the_next_write_accuses_nobody() {
    let calls = [tool_call("w", "inventory/set_stock", &json!({})), tool_call("r", "inventory/state_hash", &json!({}))];
    let bundle = played(|s| {
        s.writes().calls(calls).request("w").done().turn([allow("w")]).respond("w", "{}");
        s.respond("r", &json!({"sha256": hash("one")}).to_string()).reads(&hash("two"));
        s.runs(&PRINTF.replace("{payload}", "two"), 0, &hash("two"))
    });
    assert_eq!(said(Check::Recompute, &bundle, RECOMPUTE), "recompute-not-shown");
}

#[test]
fn a_file_that_cannot_be_decoded_is_unproven() {
    let file = json!({"type": "file", "name": "a.txt", "data": "https://files.test/a.txt"});
    let bundle = played(|s| s.done().turn([json!({"type": "user.message", "content": [file]})]));
    assert_eq!(
        said(Check::Recompute, &bundle, &format!("sandbox.files.'a.txt' = '{}'", hash(""))),
        "sandbox-not-shown"
    );
}
