//! Bundles whose chain and seal are sound, but whose signer bent the format to mislead a reader.

use proofmark::internals::json;
use proofmark::internals::trust::Purpose;
use proofmark::{Digest, Verdict};
use serde_json::{Value, json};

use crate::support::session::{Session, denial, message};
use crate::support::{KEY, codes, verify};

/// Entry 5 is the wrapped call and entry 6 its response.
fn wrapped_write() -> Vec<u8> {
    let arguments = json!({"mcp_server": "inventory", "tool_name": "set_stock", "input": {}});
    Session::new().turn([message("Go.")]).ungated("1", "call_tool", arguments, "ok").done().bundle()
}

/// Edits the entry lines and the seal, and then makes every digest, link and signature right again.
pub fn resealed(bundle: &[u8], edit: impl FnOnce(&mut Vec<Value>), edit_seal: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut lines: Vec<Value> = serde_json::Deserializer::from_slice(bundle).into_iter().map(Result::unwrap).collect();
    let mut seal = lines.pop().unwrap()["seal"].take();
    edit(&mut lines);
    let digest = |value: &Value| json!(Digest::of(json::canonical(value).unwrap()));
    let mut head = Value::Null;
    for (seq, line) in lines.iter_mut().enumerate() {
        for (index, opening) in line["open"].clone().as_array().into_iter().flatten().enumerate() {
            if let Some(listed) = line["entry"]["parts"].get_mut(index).filter(|_| !opening.is_null()) {
                listed[1] = digest(opening);
            }
        }
        (line["entry"]["seq"], line["entry"]["prev"]) = (json!(seq), head);
        head = digest(&line["entry"]);
    }
    (seal["entries"], seal["head"]) = (json!(lines.len()), head);
    edit_seal(&mut seal);
    let signature = KEY.sign(Purpose::Seal, json::canonical(&seal).unwrap().as_bytes()).unwrap();
    lines.push(json!({"seal": seal, "signature": signature}));
    lines.iter().flat_map(|line| (json::canonical(line).unwrap() + "\n").into_bytes()).collect()
}

fn forged(edit: impl FnOnce(&mut Vec<Value>)) -> Vec<&'static str> {
    codes(&verify(&resealed(&wrapped_write(), edit, |_| {}), ""))
}

fn remove(object: &mut Value, key: &str) -> Value {
    object.as_object_mut().unwrap().remove(key).unwrap()
}

fn add_part(line: &mut Value, pointer: &str, value: Value) {
    line["entry"]["parts"].as_array_mut().unwrap().push(json!([pointer, ""]));
    line["open"].as_array_mut().unwrap().push(json!(["0".repeat(32), value]));
}

type Edit = fn(&mut Vec<Value>);

#[test]
fn a_later_release_may_make_bundles_in_new_ways() {
    let by_oracle = |lines: &mut Vec<Value>| lines[0]["entry"]["body"]["made_by"] = json!("oracle");
    let later = verify(&resealed(&Session::new().bundle(), by_oracle, |_| {}), "");
    assert_eq!((later.verdict(), codes(&later)), (Verdict::Unproven, vec!["made-by-unknown"]));
    assert_eq!(later.judgement.findings()[0].advice(), "Upgrade Proofmark.");
    // A new name spares a session none of its checks, and a witness's seal has its own namespace.
    assert_eq!(forged(by_oracle), ["made-by-unknown", "write-without-approval"]);
    assert_eq!(forged(|lines| lines[0]["entry"]["body"]["made_by"] = json!("witness")), ["seal-invalid"]);
}

#[test]
fn resealing_alone_changes_nothing() {
    assert_eq!(forged(|_| {}), ["write-without-approval"]);
}

#[test]
fn a_skeleton_that_disagrees_with_its_content_fails() {
    let edits: [Edit; 17] = [
        |lines| {
            lines[5]["open"][0] = Value::Null;
            lines[5]["entry"]["derived"]["calls"][0] = json!({});
        },
        |lines| lines[5]["entry"]["derived"]["calls"][0]["tool"] = json!("get_stock"),
        |lines| lines[5]["entry"]["derived"]["calls"][0]["malformed"] = json!(true),
        |lines| lines[5]["entry"]["derived"]["calls"][0]["extra"] = json!(1),
        |lines| _ = remove(&mut lines[5]["entry"], "derived"),
        |lines| (lines[5]["entry"]["parts"], lines[5]["open"]) = (json!([]), json!([])),
        |lines| {
            lines[5]["open"][0] = Value::Null;
            lines[5]["entry"]["body"]["tool_calls"][0]["tool_info"] =
                json!({"type": "mcp", "name": "x", "server_name": "y"});
        },
        |lines| lines[6]["entry"]["derived"] = json!({"reply": "error"}),
        |lines| lines[6]["entry"]["derived"] = json!({"reply": "fine"}),
        |lines| lines[6]["open"][0][1] = json!(denial()),
        |lines| lines[7]["entry"]["derived"] = json!({"reply": "error"}),
        |lines| lines[6]["entry"]["body"]["note"] = json!("outside the skeleton"),
        |lines| lines[6]["entry"]["body"]["thread_id"] = json!(7),
        |lines| add_part(&mut lines[6], "/content", json!("a second content")),
        |lines| add_part(&mut lines[6], "/type", json!("another.type")),
        |lines| add_part(&mut lines[6], "/*", json!({"tool_call_id": "2"})),
        |lines| add_part(&mut lines[6], "/*", json!({})),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        assert_eq!(forged(edit), ["skeleton-mismatch"], "edit {index}");
    }
}

#[test]
fn a_malformed_entry_fails() {
    let edits: [Edit; 15] = [
        |lines| lines[0]["entry"]["new"] = json!(true),
        |lines| lines[6]["verdict"] = json!("pass"),
        |lines| lines[6]["entry"]["verdict"] = json!("pass"),
        |lines| lines[6]["entry"]["at"] = json!("20270101T12Z"),
        |lines| lines[6]["open"] = json!([]),
        |lines| lines[7]["open"] = json!({}),
        |lines| lines[6]["open"].as_array_mut().unwrap().push(Value::Null),
        |lines| lines[6]["open"][0][0] = json!("00"),
        |lines| lines[6]["open"][0][0] = json!("G".repeat(32)),
        |lines| lines[6]["open"][0] = json!(["0".repeat(32), "not JSON", "verbatim"]),
        |lines| lines[6]["open"][0] = json!(["0".repeat(32), "1", "other"]),
        |lines| (lines[6]["open"][0], lines[6]["entry"]["parts"][0][1]) = (Value::Null, json!("short")),
        |lines| lines.insert(1, lines[0].clone()),
        |lines| _ = lines.remove(0),
        |lines| lines[0]["entry"]["body"]["format"] = json!(0),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        assert_eq!(forged(edit), ["entry-malformed"], "edit {index}");
    }
}

#[test]
fn calls_moved_out_of_the_skeleton_do_not_pass() {
    let found = forged(|lines| {
        let calls = remove(&mut lines[5]["entry"]["body"], "tool_calls");
        remove(&mut lines[5]["entry"], "derived");
        (lines[5]["entry"]["parts"], lines[5]["open"]) = (json!([]), json!([]));
        add_part(&mut lines[5], "/tool_calls", calls);
        lines.remove(6);
    });
    assert_eq!(found, ["entry-illegible"]);
}

#[test]
fn an_unknown_kind_of_entry_is_unproven() {
    let bundle = Session::new().turn([message("Hello.")]).done().bundle();
    let add = |lines: &mut Vec<Value>| {
        lines.push(json!({"entry": {"kind": "later", "body": {"any": [1]}, "parts": []}, "open": []}))
    };
    let outcome = verify(&resealed(&bundle, add, |_| {}), "");
    assert_eq!((outcome.verdict(), codes(&outcome)), (Verdict::Unproven, vec!["entry-unknown"]));
}

#[test]
fn a_later_format_is_an_error_and_no_accusation() {
    let edits: [Edit; 2] = [|_| {}, |lines| lines[0]["entry"]["new"] = json!(true)];
    for also in edits {
        let edit = |lines: &mut Vec<Value>| {
            lines[0]["entry"]["body"]["format"] = json!(2);
            also(lines);
        };
        let outcome = verify(&resealed(&wrapped_write(), edit, |_| {}), "");
        assert_eq!(
            (outcome.verdict(), outcome.error.unwrap().hint.as_deref()),
            (Verdict::Error, Some("upgrade Proofmark"))
        );
    }
}

#[test]
fn a_seal_that_describes_something_else_fails() {
    for (key, value) in [
        ("session", json!("other")),
        ("format", json!(2)),
        ("entries", json!(3)),
        ("head", json!("0")),
        ("time", json!("2027-01-01 12:05+00[UTC]")),
        ("more", json!(1)),
    ] {
        assert_eq!(
            codes(&verify(&resealed(&wrapped_write(), |_| {}, |seal| seal[key] = value), "")),
            ["seal-invalid"],
            "{key}"
        );
    }
}

#[test]
fn another_spelling_of_the_same_line_fails() {
    let bundle = String::from_utf8(wrapped_write()).unwrap();
    let spellings = [
        (r#""open":[]"#, r#""open": []"#),
        (r#""open":[]"#, r#""open":[],"open":[]"#),
        (r#""open""#, r#""\u006fpen""#),
    ];
    for (from, to) in spellings {
        assert_eq!(codes(&verify(bundle.replacen(from, to, 1).as_bytes(), "")), ["entry-malformed"], "{to}");
    }
    assert_eq!(
        codes(&verify(bundle.replace(r#"-\n"}"#, r#"-\n","verdict":"pass"}"#).as_bytes(), "")),
        ["seal-invalid"]
    );
}

#[test]
fn a_session_that_calls_itself_a_replay_is_checked_all_the_same() {
    assert_eq!(forged(|lines| lines[0]["entry"]["body"]["made_by"] = json!("replay")), ["write-without-approval"]);
}

#[test]
fn a_count_in_a_skeleton_is_a_whole_number() {
    let source =
        |skipped: Value| json!({"entry": {"kind": "source", "body": {"skipped": skipped}, "parts": []}, "open": []});
    assert_eq!(forged(|lines| lines.push(source(json!(0)))), ["write-without-approval"]);
    assert_eq!(forged(|lines| lines.push(source(json!(-1)))), ["skeleton-mismatch"]);
}

#[test]
fn withheld_parts_are_counted() {
    let withhold = |lines: &mut Vec<Value>| [5, 6].into_iter().for_each(|entry| lines[entry]["open"][0] = Value::Null);
    assert_eq!(verify(&resealed(&wrapped_write(), withhold, |_| {}), "").bundle.unwrap().withheld, 2);
}
