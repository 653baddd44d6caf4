//! Replaying a witness's log.

use proofmark::internals::witness::{CallResult, Ending, LoggedAllow, MemoryLog, Refusal, ToolCall, WitnessRecord};

use crate::support::KEY;
use crate::upgrades::fixture::{Mcp, User, setting};

fn set(sku: &str) -> ToolCall {
    ToolCall::new("inventory", None, "set_stock", &format!(r#"{{"sku":"{sku}","quantity":5}}"#), true)
}

/// `work.jsonl` has one approved write, of `bolt`. The log is in `log`, one segment to a call.
fn user() -> User {
    let allow = LoggedAllow { session: "s".to_owned(), event: "e".to_owned(), call: "c".to_owned(), standing: false };
    let calls = [
        (ToolCall::new("inventory", None, "get_stock", "{}", false), Some(Ending::Result)),
        (set("bolt"), Some(Ending::Result)),
        (set("bolt"), Some(Ending::Result)),
        (set("hidden"), Some(Ending::Result)),
        (ToolCall { allow: Some(allow), ..set("enforced") }, Some(Ending::Result)),
        (ToolCall { refused: Some(Refusal::NotApproved), ..set("refused") }, None),
        (set("unsent"), Some(Ending::Unsent)),
        (set("lost"), Some(Ending::Unanswered)),
    ];
    let (user, at) = (User::with(&setting(&[("bolt", 5)])), jiff::Timestamp::from_second(1_800_000_000).unwrap());
    let mut log = MemoryLog::start(&KEY, &["inventory"], at).unwrap();
    for (call, ending) in calls {
        let position = log.push(at, &WitnessRecord::Call(call)).unwrap();
        log.rotate(at).unwrap();
        if let Some(ending) = ending {
            let reply = (ending == Ending::Result).then_some(r#"{"content":[]}"#);
            log.push(at, &WitnessRecord::Result(CallResult::new(position, ending, reply))).unwrap();
        }
    }
    log.stop(at).unwrap().into_iter().for_each(|(name, bytes)| user.0.write(&format!("log/{name}"), bytes));
    user
}

#[test]
fn a_write_in_the_log_is_sent_once_on_an_approval_or_when_the_operator_says_so() {
    let user = user();
    let sent = |sources: &str| {
        let server = Mcp::faithful();
        user.run(&format!("replay {sources} --to {} --yes --force -o out.jsonl", server.url())).exits(0);
        assert_eq!(user.judge("verify out.jsonl", ""), "0");
        let calls = server.held.lock().unwrap().calls.clone();
        calls.iter().map(|call| call["arguments"]["sku"].as_str().unwrap_or("read")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(sent("log"), "read enforced");
    assert_eq!(sent("work.jsonl --witness log"), "read bolt enforced");
    assert_eq!(sent("--witness log --unapproved"), "read bolt bolt hidden enforced");
    user.run("replay log --dry-run").exits(0).says("give its session's bundle too").says("does not show that it ran");
    user.0.write("forbid.toml", "[tools]\nforbid = [\"inventory/set_stock\"]");
    assert_eq!(sent("log --unapproved --policy forbid.toml"), "read");
}

#[test]
fn nothing_is_sent_from_a_log_that_cannot_be_relied_on() {
    let user = user();
    user.run("keygen -o other").exits(0);
    user.run("replay log --dry-run --trust other.pub").exits(2).says("it is signed by");
    user.run("replay log --witness log --dry-run").exits(2).says("not one log");
    user.run("replay work.jsonl --unapproved --dry-run").exits(2).says("only for a witness's log");
    let second = "log/witness-00000002.jsonl";
    user.withhold(second, "/arguments");
    user.run("replay log --dry-run").exits(2).says("are withheld");
    user.0.write(second, user.0.text(second).replace("set_stock", "get_stock"));
    user.run("replay log --dry-run").exits(2).says("so nothing is sent");
}
