//! Sessions that several of these tests look at.

use proofmark::internals::bundle::EntryKind;
use serde_json::json;

use crate::support::session::{Session, bundle_of, denial, message};

pub const STATE_POLICY: &str =
    "[[state]]\nhash = { tool = \"inventory/state_hash\", at = \"/sha256\" }\nchanged_by = [\"inventory/*\"]\n";

/// It closes every context that a page has, and then tries to act.
pub const MARKUP: &str = r#"'"></title></noscript></pre></svg></script>--><img src=x onerror=alert(1)><script>alert(1)</script><i class=injected>&amp;"#;

/// It would clear a terminal, start a line of its own, and reverse what follows.
pub const CONTROLS: &str = "\u{1b}[2J\u{9b}31m\r\nPASS\u{202e}\u{7f}";

/// One approved write between two readings of the state.
pub fn approved() -> Session {
    let hash = |digit: &str| json!({"sha256": digit.repeat(64)}).to_string();
    let mut session = Session::new();
    session.turn([message("Set bolts to 55.")]).ungated("r1", "inventory/state_hash", json!({}), &hash("a"));
    session.approved("w1", "inventory/set_stock", json!({"sku": "bolt", "quantity": 55}), "stored");
    session.ungated("r2", "inventory/state_hash", json!({}), &hash("b")).say("Bolts are at 55.").done();
    session
}

/// `writes` approved writes, and last one that nobody approved.
pub fn long(writes: usize) -> Session {
    let mut session = Session::new();
    session.turn([message("Count everything.")]);
    for index in 0..writes {
        session.approved(&format!("w{index}"), "inventory/set_stock", json!({"quantity": index}), "stored");
    }
    session.ungated("last", "inventory/delete_item", json!({"sku": "the last one"}), "gone").done();
    session
}

/// `text` in every place where a session can have text, also after `filler` approved writes.
pub fn everywhere(text: &str, filler: usize) -> Vec<u8> {
    let (tool, mut session) = (format!("inventory/{text}"), long(filler));
    session.tools.as_array_mut().unwrap().push(json!({"name": text, "annotations": {"readOnlyHint": false}}));
    let upload = json!({"type": "user.message", "content": [{"type": "file", "name": text, "data": "data:,"}]});
    session.turn([message(text), upload]).say(text);
    session.approved(text, &tool, json!({text: text, "nested": [text]}), text);
    let printed = json!({"success": true, "response": {"exitCode": 0, "result": text}}).to_string();
    session.ungated("x", "exec", json!({"intent": text, "command": text}), &printed);
    session.ungated("h", "inventory/state_hash", json!({}), &json!({"sha256": text}).to_string());
    session.on_thread(text).event(json!({"type": "thread.created", "title": text})).ungated(
        "u",
        &tool,
        json!([text]),
        text,
    );
    session.on_thread("main").call("d", &tool, json!({})).request("d").done();
    let refusal = json!({"status": "deny", "reason": text});
    session
        .turn([json!({"type": "user.tool_approval", "thread_id": "main", "tool_call_id": "d", "approval": refusal})]);
    session.respond("d", &denial()).respond(&format!("stray {text}"), text).event(json!({"type": text}));
    let grant = json!({"server_name": text, "name": text, "policy": {"type": "allow_session"}});
    session.event(json!({"type": "user.tool_approval_policy", "policies": [grant]}));
    session.event(json!({"type": "turn.done", "state": {"status": "error", "message": text}}));

    let mut entries = session.entries();
    (entries[0].1["title"], entries[0].1["agent"]["name"]) = (text.into(), text.into());
    entries.extend([
        (EntryKind::Turn, json!({"id": text, "previous_turn_id": "turn0"})),
        (EntryKind::Probe, json!({"name": text, "sha256": text})),
        (EntryKind::Notice, json!({"what": text, "detail": text})),
        (EntryKind::Approval, json!({"statement": {"decision": text, "call": text}, "signature": text})),
        (EntryKind::Call, json!({"server": text, "tool": text, "arguments": text, "result": text})),
    ]);
    bundle_of(&entries)
}

/// The same bundle with one result changed.
pub fn altered() -> Vec<u8> {
    String::from_utf8(approved().bundle()).unwrap().replace("Bolts are at 55.", "Bolts are at 99.").into_bytes()
}
