//! Whatever a server sends goes into a bundle and comes out again unchanged.

use proofmark::MadeBy;
use proofmark::internals::bundle::{self, Draft, EntryKind, Header, Writer};
use proofmark::internals::json::{Doc, differences};
use proptest::prelude::*;
use proptest::sample::select;

use crate::support::captures::Capture;
use crate::support::{self, KEY};

/// JSON text in which the skeletons' own names hold values of every sort, awkward ones included.
fn any_text() -> impl Strategy<Value = String> {
    let leaves = vec![
        "null",
        "true",
        "7",
        "1.0",
        "-0",
        "1e21",
        "9007199254740993",
        r#""text""#,
        r#""\ud83d""#,
        r#""\u00e9\/""#,
        r#""{\"error\":1}""#,
        r#""User denied tool call""#,
        r#"{"name":"call_tool","type":"truefoundry-system"}"#,
        r#"{"arguments":"{"}"#,
        r#"{"arguments":"{\"mcp_server\":\"a\\ud83d\",\"tool_name\":\"b\"}"}"#,
        r#"[{"function":{"arguments":"["},"tool_info":{}}]"#,
        r#"[{"function":{"arguments":"{}"},"tool_info":{"name":"call_tool","type":"truefoundry-system"},"id":1,"id":2}]"#,
    ];
    select(leaves).prop_map(String::from).prop_recursive(4, 30, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(", "))),
            members(inner).prop_map(|members| format!("{{{members}}}"))
        ]
    })
}

fn members(values: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let keys = vec![
        "id",
        "type",
        "content",
        "tool_calls",
        "function",
        "arguments",
        "tool_info",
        "name",
        "input",
        "state",
        "other",
        "*",
        r"\u0069d",
        r"\ud83d",
    ];
    prop::collection::vec((select(keys), values), 1..5).prop_map(|members| {
        members.iter().map(|(key, value)| format!("\"{key}\": {value}")).collect::<Vec<_>>().join(",")
    })
}

fn any_event() -> impl Strategy<Value = String> {
    let types = select(vec!["model.message", "tool.response", "turn.created", "turn.done", "some.other"]);
    prop_oneof![1 => any_text(), 9 => (types, members(any_text())).prop_map(|(name, members)| format!(r#"{{"type":"{name}",{members}}}"#))]
}

fn bundle_with(event: &str) -> Vec<u8> {
    let mut writer = Writer::start(Vec::new(), &Header::new(MadeBy::Record, None, None)).unwrap();
    writer.push(&Draft::new(EntryKind::Event, Doc::parse(event).unwrap().root(), None)).unwrap();
    writer.seal(&KEY, jiff::Timestamp::now()).unwrap()
}

fn last_value(bundle: &[u8]) -> String {
    let mut last = String::new();
    let keep = |entry: &bundle::Entry<'_>| {
        last = entry.rebuild().json;
        Ok(())
    };
    bundle::read(bundle, keep).unwrap();
    last
}

proptest! {
    #![proptest_config(support::seeded(1500))]

    #[test]
    fn any_event_is_rebuilt_and_never_passes_alone(event in any_event()) {
        let bundle = bundle_with(&event);
        let (sent, rebuilt) = (Doc::parse(&event).unwrap(), Doc::parse(last_value(&bundle)).unwrap());
        prop_assert_eq!(differences(sent.root(), rebuilt.root()), []);
        prop_assert_eq!(support::verify(&bundle, "").verdict(), proofmark::Verdict::Unproven);
    }
}

#[test]
fn a_value_at_the_depth_limit_can_be_read_back() {
    let depth = proofmark::internals::limits::JSON_DEPTH;
    let deepest = "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(last_value(&bundle_with(&deepest)), deepest);
}

#[test]
fn equal_content_has_unrelated_digests() {
    let digest = || {
        let bundle = bundle_with(r#"{"type":"tool.response","content":"yes"}"#);
        let line: serde_json::Value =
            serde_json::from_slice(bundle.split(|&byte| byte == b'\n').nth(1).unwrap()).unwrap();
        line["entry"]["parts"][0][1].as_str().unwrap().to_owned()
    };
    assert_ne!(digest(), digest());
}

#[test]
fn every_line_of_every_capture_meets_the_schema() {
    let schema = std::fs::read(support::project("schemas/bundle.schema.json")).unwrap();
    let schema = jsonschema::validator_for(&serde_json::from_slice(&schema).unwrap()).unwrap();
    for bundle in Capture::all().iter().filter_map(|capture| capture.try_bundle().ok()) {
        for mut line in
            serde_json::Deserializer::from_slice(&bundle).into_iter::<serde_json::Value>().map(Result::unwrap)
        {
            schema.validate(&line).unwrap();
            line["entry"]["body"]["stray"] = true.into();
            assert!(!schema.is_valid(&line));
        }
    }
}

#[test]
fn awkward_corners_are_rebuilt() {
    let wrapper = r#""tool_info":{"name":"call_tool","type":"truefoundry-system"}"#;
    let calls = |calls: &str| format!(r#"{{"type":"model.message","tool_calls":{calls}}}"#);
    let events = [
        r#"{"type":"tool.response","content":"{\u0022error\u0022:[]}"}"#.to_owned(),
        calls("null"),
        calls(&format!(r#"[{{"function":{{"arguments":"{{}}"}},{wrapper},"id":1,"id":2}}]"#)),
        calls(&format!(r#"[{{"function":{{"arguments":"{{}}","name":1,"name":2}},{wrapper}}}]"#)),
        calls(&format!(r#"[{{"function":{{}},{wrapper}}},{{"function":{{"arguments":"{{}}"}},{wrapper}}}]"#)),
        calls(r#"[{"tool_info":{},"type":1}]"#),
        r#"{"type":"model.message","tool_calls":[{"function":{}}],"usage":1}"#.to_owned(),
    ];
    for event in events {
        let (sent, rebuilt) = (Doc::parse(&event).unwrap(), Doc::parse(last_value(&bundle_with(&event))).unwrap());
        assert_eq!(differences(sent.root(), rebuilt.root()), [], "{event}");
    }
}
