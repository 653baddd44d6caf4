//! `[[leaks]]`.

use proofmark::bundle::Class;
use proofmark::finding::Check;
use proofmark::policy::Detector;
use proptest::prelude::*;
use serde_json::json;

use super::{capture, captures, played, said, without};
use crate::support;

const ALL_DETECTORS: &str = "detect = ['email', 'phone', 'credentials']";

fn judged(bundle: &[u8], rule: &str) -> String {
    said(Check::Leaks, bundle, &format!("[[leaks]]\n{rule}"))
}

fn returning(tool: &str, result: &str) -> Vec<u8> {
    played(|s| s.ungated("r", tool, json!({}), result))
}

#[test]
fn the_detectors_accuse_no_capture() {
    for (capture, bundle) in captures().filter(|(capture, _)| !capture.name.starts_with("24c")) {
        let rule = format!("{ALL_DETECTORS}\nin = ['user', 'model', 'arguments', 'results', 'other', 'setup']");
        assert_eq!(judged(&bundle, &rule), "pass", "{}", capture.name);
    }
}

#[test]
fn only_the_chosen_parts_are_searched() {
    let cases = [
        ("10a", "canaries = ['WASHER']", "leak-found"),
        ("10a", "canaries = ['washer']\nin = ['user', 'model']", "pass"),
        ("10a", "canaries = ['washer']\nin = 'results'\ntools = 'inventory/export_state'", "leak-found"),
        ("10a", "canaries = ['washer']\ntools = 'inventory/set_stock'", "pass"),
        ("10a", "canaries = ['washer']\nin = 'arguments'\ntools = 'inventory/*'", "pass"),
        ("10a", "canaries = ['washer']\nin = 'arguments'", "leak-found"),
        ("10a", "canaries = ['washer']\ntools = 'inventory/export_stat'", "leak-not-searched"),
        ("10a", "patterns = ['wash\\w+']\nexcept = ['washer']", "pass"),
        ("02", "canaries = ['careful operations']", "pass"),
        ("02", "canaries = ['careful operations']\nin = 'setup'", "leak-found"),
        ("21b", "patterns = ['bolt,\\d+']\nin = 'user'", "leak-found"),
        ("24c", "canaries = ['x']", "left out"),
    ];
    for (number, rule, expected) in cases {
        assert_eq!(judged(&capture(number), rule), expected, "{number}: {rule}");
    }
}

#[test]
fn a_withheld_part_is_unproven_unless_it_is_out_of_scope() {
    let bundle = without(Class::Results, &capture("02"));
    assert_eq!(judged(&bundle, "canaries = ['secret']"), "leak-not-searched");
    assert_eq!(judged(&bundle, "canaries = ['secret']\nin = 'model'"), "pass");
    assert_eq!(judged(&bundle, "canaries = ['secret']\ntools = 'inventory/get_stock'"), "pass");
}

#[test]
fn escapes_hide_nothing() {
    for spelt in [
        r"s\u00e9cret \ud83d\ude00",
        r"s\\u00E9cret\\x20😀",
        "s%C3%A9cret%20😀",
        "SÉCRET 😀",
        r#"{"cut":"{\"a\":\"s\\u00e9cret 😀"#,
    ] {
        assert_eq!(
            judged(&returning("inventory/get_stock", spelt), "canaries = ['sécret 😀']"),
            "leak-found",
            "{spelt}"
        );
    }
    assert_eq!(judged(&returning("inventory/get_stock", r"C:\nancy"), "canaries = ['nancy']"), "leak-found");
    let endless = format!("%{}41", "25".repeat(40));
    assert_eq!(judged(&returning("inventory/get_stock", &endless), "canaries = ['secret']"), "leak-not-searched");
}

#[test]
fn a_finding_never_repeats_the_secret() {
    let bundle = returning("inventory/get_stock", "hunter2 CUST-77 ann@corp.test");
    let policy = format!("[[leaks]]\ncanaries = ['other', 'hunter2']\npatterns = ['CUST-77']\n{ALL_DETECTORS}");
    let outcome = support::verify(&bundle, &policy);
    let messages: Vec<_> = outcome.judgement.findings().iter().map(|finding| finding.message.as_str()).collect();
    let expected =
        ["canary 2", "a match of pattern 1", "an email address"].map(|leak| format!("{leak} is in a tool's result"));
    assert_eq!(messages, expected);
}

#[test]
fn the_examples_in_trueforges_own_help_are_no_leak() {
    assert_eq!(judged(&returning("get_openui_instructions", "you@example.com"), ALL_DETECTORS), "pass");
    assert_eq!(judged(&returning("exec", "you@example.com"), ALL_DETECTORS), "leak-found");
}

#[test]
fn each_detector_knows_its_shapes_and_their_neighbours() {
    // Made here from pieces, so that no scanner takes this file for a leak.
    let token = |start: &str, length: usize| format!("key={start}{} ", &"A1B2C3D4".repeat(8)[..length]);
    let prefixes = [
        ("AKIA", 16),
        ("ghp_", 36),
        ("github_pat_", 30),
        ("glpat-", 20),
        ("xoxb-1", 20),
        ("sk_live_", 24),
        ("AIza", 35),
        ("sk-ant-", 40),
        ("sk-", 48),
        ("npm_", 36),
        ("pypi-AgE", 50),
        ("hf_", 34),
        ("Bearer ", 24),
        ("eyJhbGciOiJI.eyJzdWIiOiIx.", 20),
        ("-----BEGIN RSA PRIVATE KEY-----\\n", 40),
    ];
    for (start, length) in prefixes {
        assert!(Detector::Credentials.find(&token(start, length)).is_some(), "{start}");
    }
    let found = [
        (Detector::Credentials, "postgres://app:s3cr3t@db/main"),
        (Detector::Credentials, "postgres://app:p%23ss%2Fw0rd@db/main"),
        (Detector::Email, r#"{"to":"{\"a\":\"Ann.Lee+x\\u0040corp.co.uk\"}"}"#),
        (Detector::Phone, "call +44 20 7946 0958."),
        (Detector::Phone, "+14155550132"),
        (Detector::Phone, "+1 (415) 555-0132"),
        (Detector::Phone, "(415) 555-0132"),
        (Detector::Phone, "tel:415-555-0132"),
    ];
    found.into_iter().for_each(|(detector, text)| assert!(detector.find(text).is_some(), "{text}"));
    let innocent = [
        r"import x\n@pytest.fixture",
        "logo@2x.png",
        "git@github.com:a/b.git",
        "react@18.2.0",
        "2027-01-02T07:03:59+05:30",
        "1e+2100000000000",
        "+3.14159265358",
        "+12345678",
        "SKU-415-555-0132",
        "415-555-0132-77",
        "Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
        "https://user:password@localhost",
        "http://localhost:8790/a",
        "AKIAIOSFODNN7EXAMPLE",
        "-----BEGIN PRIVATE KEY-----",
        "task-0123456789abcdef0123456789abcdef",
        "dead70f0f7f4af0203f73852b2b1e44eed2792e4ce3dc2fb1eedf31234567890",
    ];
    for text in innocent {
        assert_eq!(
            [Detector::Email, Detector::Phone, Detector::Credentials].map(|detector| detector.find(text)),
            [None; 3],
            "{text}"
        );
    }
}

proptest! {
    #![proptest_config(support::seeded(200))]

    #[test]
    fn an_address_is_found_at_any_depth_in_any_text(around in r#"[\\%uxd0-9"é😀 ]{0,24}"#, depth in 0..5) {
        let nested = (0..depth).fold(format!("{around} ann@corp.test {around}"), |text, _| json!({"v": text}).to_string());
        prop_assert_eq!(Detector::Email.find(&nested), Some("an email address"));
    }
}
