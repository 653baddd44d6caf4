//! `[[leaks]]`.

use proofmark::Check;
use proofmark::internals::bundle::Class;
use proofmark::internals::policy::Detector;
use proptest::prelude::*;
use serde_json::json;

use super::{capture, played, said};
use crate::support;
use crate::support::captures::Capture;
use crate::support::withhold::without;

const ALL_DETECTORS: &str = "detect = ['email', 'phone', 'credentials']";

fn judged(bundle: &[u8], rule: &str) -> String {
    said(Check::Leaks, bundle, &format!("[[leaks]]\n{rule}"))
}

fn returning(tool: &str, result: &str) -> Vec<u8> {
    played(|s| s.ungated("r", tool, json!({}), result))
}

#[test]
fn the_detectors_accuse_no_capture() {
    for (capture, bundle) in Capture::recorded().filter(|(capture, _)| capture.name != "empty-session-and-session-list")
    {
        let rule = format!("{ALL_DETECTORS}\nin = ['user', 'model', 'arguments', 'results', 'other', 'setup']");
        let is_cut = str::from_utf8(&bundle).unwrap().contains("\"Content too ");
        let has_picture = capture.name == "image-and-file-input";
        assert_eq!(
            judged(&bundle, &rule),
            if is_cut || has_picture { "leak-not-searched" } else { "pass" },
            "{}",
            capture.name
        );
    }
}

#[test]
fn only_the_chosen_parts_are_searched() {
    let cases = [
        ("sandbox-recompute-after-write", "canaries = ['WASHER']", "leak-found"),
        ("sandbox-recompute-after-write", "canaries = ['washer']\nin = ['user', 'model']", "pass"),
        (
            "sandbox-recompute-after-write",
            "canaries = ['washer']\nin = 'results'\ntools = 'inventory/export_state'",
            "leak-found",
        ),
        ("sandbox-recompute-after-write", "canaries = ['washer']\ntools = 'inventory/set_stock'", "pass"),
        ("sandbox-recompute-after-write", "canaries = ['washer']\nin = 'arguments'\ntools = 'inventory/*'", "pass"),
        ("sandbox-recompute-after-write", "canaries = ['washer']\nin = 'arguments'", "leak-found"),
        (
            "sandbox-recompute-after-write",
            "canaries = ['washer']\ntools = 'inventory/export_stat'",
            "leak-not-searched",
        ),
        ("sandbox-recompute-after-write", "patterns = ['wash\\w+']\nexcept = ['washer']", "pass"),
        ("write-approved", "canaries = ['careful operations']", "pass"),
        ("write-approved", "canaries = ['careful operations']\nin = 'setup'", "leak-found"),
        ("image-and-file-input", "patterns = ['bolt,\\d+']\nin = 'user'", "leak-found leak-not-searched"),
        ("empty-session-and-session-list", "canaries = ['x']", "left out"),
    ];
    for (story, rule, expected) in cases {
        assert_eq!(judged(&capture(story), rule), expected, "{story}: {rule}");
    }
}

#[test]
fn a_withheld_part_is_unproven_unless_it_is_out_of_scope() {
    let bundle = without(Class::Results, &capture("write-approved"));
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

fn attaching(bytes: &[u8]) -> Vec<u8> {
    use base64::Engine as _;
    let data = format!("data:text/csv;base64,{}", base64::prelude::BASE64_STANDARD.encode(bytes));
    let sent = json!({"type": "user.message", "content": [{"type": "file", "name": "a.csv", "data": data}]});
    support::session::Session::new().turn([sent]).done().bundle()
}

#[test]
fn an_attachment_is_searched_in_any_encoding() {
    let encodings = |text: &str| -> [Vec<u8>; 6] {
        let units =
            |mark: &str, spell: fn(u16) -> [u8; 2]| format!("{mark}{text}").encode_utf16().flat_map(spell).collect();
        [
            text.chars().map(|char| char as u8).collect(),
            units("", u16::to_le_bytes),
            units("", u16::to_be_bytes),
            units("\u{feff}", u16::to_le_bytes),
            units("\u{feff}", u16::to_be_bytes),
            format!("\u{feff}{text}").chars().flat_map(|char| u32::from(char).to_le_bytes()).collect(),
        ]
    };
    for bytes in encodings("Ren\u{e9},canary-7f3a,rene@corp.io\r\n") {
        for rule in ["canaries = ['canary-7f3a']", "canaries = ['ren\u{e9}']", "detect = ['email']"] {
            assert!(judged(&attaching(&bytes), rule).starts_with("leak-found"), "{rule} in {bytes:?}");
        }
        assert_eq!(judged(&attaching(&bytes), "canaries = ['canary-0000']"), "pass", "{bytes:?}");
    }
    // In Windows-1251, these bytes spell the canary.
    assert_eq!(judged(&attaching(b"\xf2\xe0\xe9\xed\xe0"), "canaries = ['тайна']"), "leak-not-searched");
}

#[test]
fn a_binary_attachment_never_passes_and_is_accused_only_of_a_canary() {
    let rule = "canaries = ['canary-7f3a']\ndetect = ['email']";
    for bytes in [b"PK\x03\x04\xff a@corp.io".as_slice(), b"%PDF-1.4 stream 9jqo^BlbD"] {
        assert_eq!(judged(&attaching(bytes), rule), "leak-not-searched");
    }
    assert_eq!(judged(&attaching(b"\x89PNG\x01canary-7f3a"), rule), "leak-found leak-not-searched");
}

#[test]
fn a_result_that_was_cut_short_is_searched_as_far_as_it_goes() {
    let rule = "canaries = ['canary-7f3a']";
    assert_eq!(judged(&capture("large-response-no-sandbox"), rule), "leak-not-searched");
    assert_eq!(judged(&capture("large-response-no-sandbox"), &format!("{rule}\nin = ['model']")), "pass");
    assert_eq!(
        judged(&capture("large-response-no-sandbox"), &format!("{rule}\ntools = 'inventory/set_stock'")),
        "pass"
    );
    let cut = returning("inventory/get_stock", "Content too big. Preview: canary-7f3a");
    assert_eq!(judged(&cut, rule), "leak-found leak-not-searched");
}
