//! `[[values]]`.

use proofmark::internals::bundle::Class;
use proofmark::{Check, Digest};
use serde_json::json;

use super::{Inventory, capture, played, said};
use crate::support;
use crate::support::captures::Capture;
use crate::support::home::Home;
use crate::support::session::{Session, message};
use crate::support::withhold::without;

fn judged(bundle: &[u8], value: &str, test: &str) -> String {
    said(Check::Values, bundle, &format!("[[values]]\nvalue = {value}\n{test}").replace('@', "tool = 'inventory/"))
}

#[test]
fn captures_are_held_to_their_values() {
    let closed = "schema = { type = 'object', required = ['changed', 'sha256'] }";
    let (digest, export) = ("{ @state_hash', at = '/sha256' }", "{ @export_state', at = '' }");
    let cases = [
        ("write-approved", "{ @set_stock', at = '/quantity' }", "equals = { @set_stock', arg = '/quantity' }", "pass"),
        (
            "write-approved",
            "{ @set_stock', at = '/quantity' }",
            "equals = { @set_stock', arg = '/sku' }",
            "value-differs",
        ),
        ("write-approved", "{ @set_stock', arg = '/quantity' }", "is = 55.0", "pass"),
        ("write-approved", "{ @set_stock', arg = '/quantity' }", "is = '55'", "value-differs"),
        ("write-approved", "{ @set_stock', arg = '/amount' }", "is = 55", "value-unavailable"),
        ("write-approved", "{ @get_stock', arg = '' }", "is = {}", "value-unavailable"),
        ("write-approved", "{ @get_stock', arg = '' }", "is = {}\noptional = true", "left out"),
        ("write-denied", "{ @delete_item', arg = '' }", "is = {}\noptional = true", "left out"),
        ("write-denied", "{ @delete_item', arg = '' }", "is = {}\nevery_call = true", "value-differs"),
        ("client-supplies-result-of-gated-call", "{ @state_hash', at = '' }", "schema = {}", "value-unavailable"),
        ("deferred-tool-loading", "{ @set_stock', arg = '' }", "is = { quantity = 55, sku = 'bolt' }", "pass"),
        ("sandbox-only-before-write", digest, &format!("sha256_of = {export}\nlast = true"), "value-digest-mismatch"),
        ("sandbox-recompute-after-write", digest, &format!("sha256_of = {export}"), "value-unavailable"),
        (
            "sandbox-recompute-after-write",
            export,
            "sha256 = 'dead70f0f7f4af0203f73852b2b1e44eed2792e4ce3dc2fb1eedf3b3595dd0db'",
            "pass",
        ),
        (
            "sandbox-only-before-write",
            export,
            "canonical_sha256 = 'dead70f0f7f4af0203f73852b2b1e44eed2792e4ce3dc2fb1eedf3b3595dd0db'",
            "value-digest-mismatch",
        ),
        ("json-schema-response", "{ answer = '' }", closed, "value-breaks-schema"),
        ("json-schema-response", "{ answer = '' }", "is = 'not JSON at all'\nlast = true", "pass"),
        ("json-schema-response", digest, "shown = true", "pass"),
        ("json-schema-response", "{ @set_stock', at = '' }", "shown = true", "value-not-shown"),
        ("awkward-text-and-numbers", "{ @set_stock', arg = '/sku' }", "equals = { @set_stock', at = '/sku' }", "pass"),
        ("image-and-file-input", "{ file = 'counts.csv' }", "is = \"sku,quantity\\nbolt,40\\n\"", "pass"),
    ];
    for (story, value, test, expected) in cases {
        assert_eq!(judged(&capture(story), value, test), expected, "{story}: {value} {test}");
    }
}

#[test]
fn a_withheld_value_or_a_preview_is_unproven() {
    let (value, test) = ("{ @set_stock', at = '/quantity' }", "equals = { @set_stock', arg = '/quantity' }");
    for class in [Class::Arguments, Class::Results] {
        assert_eq!(judged(&without(class, &capture("write-approved")), value, test), "value-unavailable");
    }
    assert_eq!(
        judged(&without(Class::Messages, &capture("json-schema-response")), value, "shown = true"),
        "value-unavailable"
    );
    assert_eq!(
        judged(&capture("large-response-no-sandbox"), "{ @*', at = '' }", "schema = { type = 'object' }"),
        "value-unavailable"
    );
}

#[test]
fn a_digest_is_of_the_text_or_of_its_canonical_form() {
    let text = r#"{"b": 1.0, "a": "é"}"#;
    for (digest, key) in [(text, "sha256_of"), (r#"{"a":"é","b":1}"#, "canonical_sha256_of")] {
        let bundle = played(|s| {
            s.ungated("e", "inventory/export_state", json!({}), text).reads(&Digest::of(digest).to_string())
        });
        for test in ["sha256_of", "canonical_sha256_of"] {
            let said =
                judged(&bundle, "{ @state_hash', at = '/sha256' }", &format!("{test} = {{ @export_state', at = '' }}"));
            assert_eq!(said, if test == key { "pass" } else { "value-digest-mismatch" });
        }
    }
}

#[test]
fn integers_that_a_double_confuses_are_neither_equal_nor_different() {
    let pair =
        |other| played(|s| s.ungated("e", "inventory/get_stock", json!({}), &format!("[9007199254740993,{other}]")));
    let said = |other| judged(&pair(other), "{ @get_stock', at = '/0' }", "equals = { @get_stock', at = '/1' }");
    assert_eq!(["9007199254740993", "9007199254740992", "1"].map(said), ["pass", "value-unavailable", "value-differs"]);
}

#[test]
fn the_other_value_is_the_latest_on_the_same_branch() {
    let bundle = |used: &str| {
        played(|s| {
            s.reads("old").reads("own").done().turn([message("A.")]).reads("other").done();
            s.turn_after(Some(0), [message("B.")]).writes_with(json!({"hash": used}))
        })
    };
    let said =
        |used| judged(&bundle(used), "{ @set_stock', arg = '/hash' }", "equals = { @state_hash', at = '/sha256' }");
    assert_eq!(["own", "old", "other"].map(said), ["pass", "value-differs", "value-differs"]);
}

#[test]
fn a_text_is_shown_only_by_a_later_message_to_the_person() {
    let said = |bundle: Vec<u8>| judged(&bundle, "{ @state_hash', at = '/sha256' }", "shown = true");
    assert_eq!(said(played(|s| s.reads("a card").say("Wait.").say("Here is a card."))), "pass");
    let parts =
        json!({"type": "model.message", "content": [{"type": "text", "text": "a "}, {"type": "text", "text": "card"}]});
    assert_eq!(said(played(|s| s.reads("a card").event(parts))), "pass");
    assert_eq!(said(played(|s| s.reads("a card").say("a  card"))), "value-not-shown");
    assert_ne!(said(played(|s| s.reads("").say("Any message holds the empty text."))), "pass");
    assert_eq!(said(played(|s| s.say("a card").reads("a card"))), "value-not-shown");
    assert_eq!(said(played(|s| s.reads("a card").on_thread("sub").say("a card"))), "value-not-shown");
    assert_eq!(
        said(played(|s| s.reads("a card").done().turn_after(None, [message("B.")]).say("a card"))),
        "value-not-shown"
    );
}

#[test]
fn each_quote_occurs_once_in_a_file_that_the_policy_binds() {
    let home = Home::new();
    home.write("rules/corpus.txt", "one two two aaa");
    let source = format!("{{ path = 'corpus.txt', sha256 = '{}' }}", Digest::of("one two two aaa"));
    home.write(
        "rules/policy.toml",
        format!("[[values]]\nvalue = {{ answer = '/*/quote' }}\noccurs_once_in = {source}"),
    );
    let verify = |second: &str| {
        home.write("bundle.jsonl", played(|s| s.say(&json!([{"quote": "one"}, {"quote": second}]).to_string())));
        home.run(&["verify", "bundle.jsonl", "--allow-unsigned", "--policy", "rules/policy.toml"])
    };
    verify("o t").exits(0);
    verify("two").exits(1).says("more than once");
    verify("aa").exits(1).says("more than once");
    verify("three").exits(1).says("does not occur");
    home.write("rules/corpus.txt", "one three");
    verify("three").exits(2).says("has the SHA-256");
}

#[test]
fn no_finding_quotes_a_value() {
    let bundle = Capture::load("write-approved").edited("bolt", "hunter2").bundle();
    let policy =
        "[[values]]\nvalue = { tool = 'inventory/set_stock', arg = '/sku' }\nis = 'x'\nschema = { maxLength = 1 }";
    let findings = support::verify(&bundle, policy).judgement.findings().to_vec();
    assert_eq!(findings.len(), 2);
    assert!(!format!("{findings:?}").contains("hunter2"));
}

#[test]
fn no_finding_quotes_a_key_that_the_schema_does_not_name() {
    let bundle = played(|s| s.writes_with(json!({"rows": [{"hunter2": 1, "4111111111111111": 1}]})));
    for row in [
        "additionalProperties = false, properties.a = {}",
        "additionalProperties.type = 'string'",
        "propertyNames.maxLength = 1",
        "unevaluatedProperties = false",
    ] {
        let policy = format!(
            "[[values]]\nvalue = {{ tool = 'inventory/set_stock', arg = '' }}\nschema.properties.rows.items = {{ {row} }}"
        );
        let findings = format!("{:?}", support::verify(&bundle, &policy).judgement.findings());
        assert!(findings.contains("at /rows/0") && !findings.contains("hunter2"), "{findings}");
        assert!(!findings.contains("41111"), "{findings}");
    }
}

#[test]
fn a_pointer_goes_into_strings_only_so_deep() {
    let said = |levels| {
        let text = (0..levels).fold(r#"{"a":1}"#.to_owned(), |text, _| json!(text).to_string());
        judged(
            &played(|s| s.ungated("e", "inventory/get_stock", json!({}), &text)),
            "{ @get_stock', at = '/a' }",
            "is = 1",
        )
    };
    assert_eq!([4, 5].map(said), ["pass", "value-unavailable"]);
}

#[test]
fn a_card_can_be_required_before_the_approval() {
    let said =
        |bundle: &[u8]| judged(bundle, "{ @state_hash', at = '/sha256' }", "shown_before = 'inventory/set_stock'");
    let in_time = played(|s| s.reads("draft").reads("card").say("Wait.").say("A card.").say("Well?").writes());
    assert_eq!(said(&in_time), "pass");
    assert_eq!(said(&without(Class::Messages, &in_time)), "value-unavailable");
    assert_eq!(said(&played(|s| s.reads("card").writes().say("A card."))), "value-not-shown");
    assert_eq!(said(&played(|s| s.say("A card.").reads("card").writes())), "value-not-shown");
    assert_eq!(said(&played(|s| s.reads("old").say("old").writes().reads("new").writes())), "value-not-shown");
    assert_eq!(said(&played(|s| s.writes().reads("card").say("A card."))), "value-not-shown");
    assert_eq!(said(&played(|s| s.reads("card").denied("d", "inventory/set_stock", json!({})))), "pass");
    let forked = |parent| {
        played(|s| {
            s.reads("card").done().turn([message("Show.")]).say("A card.").done();
            s.turn_after(Some(parent), [message("Write.")]).writes()
        })
    };
    assert_eq!([said(&forked(1)), said(&forked(0))], ["pass", "value-not-shown"]);
    let mut beside = Session::started();
    beside.reads("card").writes().done();
    let asks = beside.turns[0].1.iter_mut().rfind(|event| event["type"] == "model.message").unwrap();
    asks["content"] = "A card.".into();
    assert_eq!(said(&beside.bundle()), "pass");
}

#[test]
fn an_attached_file_counts_from_the_turn_that_brought_it() {
    let attach = |base64: &str| {
        let file = json!({"type": "file", "name": "a.txt", "data": format!("data:text/plain;base64,{base64}")});
        [json!({"type": "user.message", "content": [file]})]
    };
    let bundle = played(|s| s.done().turn(attach("b25l")).say("one").done().turn(attach("dHdv")).say("two"));
    assert_eq!(judged(&bundle, "{ answer = '' }", "equals = { file = 'a.txt' }"), "pass");
    let outcome = support::verify(&bundle, "[[values]]\nvalue = { file = 'a.txt' }\nis = 'one'");
    let [finding] = outcome.judgement.findings() else { panic!("only the second file differs") };
    let line = String::from_utf8_lossy(&bundle).lines().nth(finding.entries[0] as usize).unwrap().to_owned();
    assert!(line.contains("turn.created") && line.contains("dHdv"), "{line}");
}

#[test]
fn an_empty_card_is_not_shown_in_time_by_just_any_message() {
    let bundle = played(|s| s.reads("").say("Any message holds the empty text.").writes());
    assert_ne!(judged(&bundle, "{ @state_hash', at = '/sha256' }", "shown_before = 'inventory/set_stock'"), "pass");
}

#[test]
fn a_persons_answer_is_the_result_of_the_question() {
    let bundle = played(|s| {
        let asked = json!({"type": "tool.response_required", "tool_calls": [{"id": "q"}]});
        let answer = json!({"type": "user.tool_response", "thread_id": "main", "tool_call_id": "q", "content": "Stop"});
        s.call("q", "ask_user_question", json!({})).event(asked).done().turn([answer])
    });
    let is = |text| judged(&bundle, "{ tool = 'ask_user_question', at = '' }", &format!("is = '{text}'"));
    assert_eq!([is("Stop"), is("Go")], ["pass", "value-differs"]);
}
