//! Reading and writing JSON, against `serde_json`, `serde_jcs` and the RFC 8785 vectors.

use crate::support;
use proofmark::internals::json::{self, Change, Doc, Problem};
use proptest::prelude::*;
use serde_json::Value;

fn rewritten(text: &str) -> String {
    let mut out = String::new();
    json::write_canonical(&mut out, Doc::parse(text).unwrap().root());
    out
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || "[ab\"\\\\/\u{0}\u{1f}\n\u{7f}é\u{2028}\u{e000}\u{ffff}😀]{0,20}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        (any::<i32>(), 0..20).prop_map(|(digits, places)| Value::from(f64::from(digits) / 10f64.powi(places))),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 6, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(support::seeded(2000))]

    #[test]
    fn canonical_means_what_serde_jcs_writes(value in any_value()) {
        let wanted = serde_jcs::to_string(&value).unwrap();
        for text in [value.to_string(), format!("{value:#}"), wanted.clone()] {
            let doc = Doc::parse(&text).unwrap();
            prop_assert_eq!(doc.root().is_canonical(), text == wanted);
            prop_assert_eq!(&rewritten(&text), &wanted);
            prop_assert_eq!(&json::canonical(&doc.root().to_value()).unwrap(), &wanted);
        }
    }

    #[test]
    fn the_grammar_is_that_of_json(pieces in prop::collection::vec(r#"[\[\]{},:"\\ \n01.eE+\-u]|"a"|true|null|\\u00e9"#, 0..10)) {
        let text = pieces.concat();
        prop_assert_eq!(Doc::parse(&text).is_ok(), serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok(), "{}", text);
    }

    #[test]
    fn a_number_is_canonical_only_in_its_one_spelling(literal in r"-?(0|[1-9][0-9]{0,17})(\.0{0,8}[0-9]{1,12})?([eE][+-]?[0-9]{1,2})?") {
        let value: f64 = literal.parse().unwrap();
        let safe = value.abs() < 2f64.powi(53) || literal.contains('e');
        let one_spelling = serde_jcs::to_string(&value).unwrap() == literal;
        prop_assert_eq!(Doc::parse(&literal).unwrap().root().is_canonical(), one_spelling && safe, "{}", literal);
    }
}

#[test]
fn what_rfc_8785_cannot_carry_is_marked_and_left_as_written() {
    let lossy = [
        r#""\ud83d""#,
        r#""\udc00\ud83d""#,
        r#"{"a":1,"a":2}"#,
        r#"{"a":1,"\u0061":2}"#,
        "9007199254740992",
        "1e20",
        "1e999",
        "-0",
        "0.1234567890123456789",
        "1e-999",
    ];
    for text in lossy {
        let wrapped = format!("[{text}]");
        let doc = Doc::parse(&wrapped).unwrap();
        assert!(doc.root().is_lossy() && !doc.root().is_canonical(), "{text}");
        assert_eq!(rewritten(&wrapped), wrapped);
    }
    let carried = [
        ("1.0", "1"),
        ("1E21", "1e+21"),
        ("0.00000010", "1e-7"),
        ("0e99", "0"),
        (r#""\ud83d\ude00\/\u001F\u000a""#, "\"😀/\\u001f\\n\""),
    ];
    for (text, wanted) in carried {
        assert!(!Doc::parse(text).unwrap().root().is_lossy(), "{text}");
        assert_eq!(rewritten(text), wanted);
    }
}

#[test]
fn values_are_read_as_javascript_reads_them() {
    let doc = Doc::parse(r#"{"n":1,"n":9007199254740993,"whole":1.0,"a/b":["\ud83d"]}"#).unwrap();
    assert_eq!(doc.root().to_value().to_string(), "{\"a/b\":[\"\u{fffd}\"],\"n\":9007199254740992,\"whole\":1}");
    let at = |pointer| doc.root().pointer(pointer).map(|value| value.raw());
    assert_eq!([at("/n"), at("/a~1b/0")], [Some("9007199254740993"), Some(r#""\ud83d""#)]);
    assert_eq!([at("n"), at("/a~1b/00"), at("/a~1b/1")], [None; 3]);
}

#[test]
fn differences_name_the_innermost_place() {
    let first = Doc::parse(r#"{"same":1.0,"gone":1,"list":[1,2],"big":9007199254740993,"lone":"\ud83d"}"#).unwrap();
    let second = Doc::parse(r#"{"list":[1,3,4],"same":1,"big":9007199254740992,"lone":"\ud83e"}"#).unwrap();
    let found: Vec<_> =
        json::differences(first.root(), second.root()).into_iter().map(|found| (found.pointer, found.change)).collect();
    let wanted = [
        ("/big", Change::Changed),
        ("/gone", Change::Removed),
        ("/list/1", Change::Changed),
        ("/list/2", Change::Added),
        ("/lone", Change::Changed),
    ];
    assert_eq!(found, wanted.map(|(pointer, change)| (pointer.to_owned(), change)));
}

#[test]
fn depth_and_count_are_limited() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Doc::parse(nested(proofmark::internals::limits::JSON_DEPTH)).is_ok());
    assert_eq!(Doc::parse(nested(proofmark::internals::limits::JSON_DEPTH + 1)).unwrap_err().problem, Problem::TooDeep);
    assert_eq!(
        Doc::parse(format!("[{}0]", "0,".repeat(proofmark::internals::limits::JSON_VALUES))).unwrap_err().problem,
        Problem::TooMany
    );
}

#[test]
#[ignore = "needs the RFC 8785 vectors"]
fn the_rfc_8785_vectors_pass() {
    let read = |path: &str| std::fs::read_to_string(support::shared(&format!("vectors/jcs/{path}"))).unwrap();
    for name in ["arrays", "french", "structures", "unicode", "values", "weird"] {
        let (input, output) = (read(&format!("input/{name}.json")), read(&format!("output/{name}.json")));
        let doc = Doc::parse(&input).unwrap();
        assert_eq!(json::canonical(&doc.root().to_value()).unwrap(), output);
        assert!(doc.root().is_lossy() || rewritten(&input) == output);
        assert!(Doc::parse(&output).unwrap().root().is_canonical(), "{name}");
    }
    let numbers = read("es6-numbers-10k.txt");
    assert_eq!(numbers.lines().count(), 10_000);
    for (bits, spelling) in numbers.lines().map(|line| line.split_once(',').unwrap()) {
        let value = f64::from_bits(u64::from_str_radix(bits, 16).unwrap());
        assert_eq!(json::canonical(&value).unwrap(), spelling);
        assert_eq!(rewritten(spelling), spelling);
    }
}
