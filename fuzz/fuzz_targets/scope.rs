//! Statements of scope: one that meets `[scope]` is by the bundles' own sealer, names just them, and admits no lack.
//!
//! The input is the `scope` object, which is signed here. One that starts as a whole file does is used as it is.
#![no_main]

use std::sync::LazyLock;

use proofmark::internals::bundle::{self, Writer};
use proofmark::internals::trust::Purpose;
use proofmark::{Check, Terms};
use proofmark_fuzz::{KEY, trusting_key};
use serde_json::{Value, json};

const BUNDLES: [&[u8]; 2] = [
    include_bytes!("../../tests/witnessed/sandboxes-deferred/sessions/01mbb89kryf4cr2hrzcw9dcx34.jsonl"),
    include_bytes!("../../tests/witnessed/sandboxes-deferred/sessions/01mbb89ksaz2gd7cbpamcpqzrv.jsonl"),
];

static TERMS: LazyLock<Terms> = LazyLock::new(|| trusting_key("scope.max_age = '36h'"));

/// The bundles under [`KEY`], each with its head, which a new seal does not change.
static RESEALED: LazyLock<[(Vec<u8>, Value); 2]> = LazyLock::new(|| {
    BUNDLES.map(|bundle| {
        let mut copy = Vec::new();
        let intact = bundle::read(bundle, |entry| entry.copy_to(&mut copy)).unwrap();
        (Writer::resume(copy, &intact).seal(&KEY, TERMS.now).unwrap(), json!(intact.head()))
    })
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let is_file = text.starts_with(r#"{"scope""#);
    let signature = || json!(KEY.sign(Purpose::Seal, text.as_bytes()).unwrap());
    let file = if is_file { text.to_owned() } else { format!("{{\"scope\":{text},\"signature\":{}}}\n", signature()) };
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("SCOPE"), file).unwrap();
    for ((bundle, _), name) in RESEALED.iter().zip(["a.jsonl", "b.jsonl"]) {
        std::fs::write(folder.path().join(name), bundle).unwrap();
    }
    let set = proofmark::verify_paths(&TERMS, &[folder.path().to_owned()]).results.pop().unwrap();
    let mut found = set.judgement.findings().iter().filter(|finding| finding.code.name != "list-missing");
    if set.error.is_none() && !found.any(|finding| finding.code.check <= Check::Completeness) {
        assert!(!is_file);
        assert_whole(&serde_json::from_str(text).unwrap());
    }
});

fn assert_whole(scope: &Value) {
    let until: jiff::Timestamp = scope["until"].as_str().unwrap().parse().unwrap();
    assert!(scope["format"] == 1 && TERMS.now.duration_since(until) <= jiff::SignedDuration::from_hours(36));
    let (sessions, heads) = (&scope["sessions"], RESEALED.each_ref().map(|(_, head)| head.to_string()));
    assert!(heads.iter().all(|head| sessions.to_string().to_lowercase().contains(head)));
    for line in sessions.as_object().unwrap().values() {
        assert!(line["state"].as_str().is_none_or(|state| matches!(state, "recorded" | "empty")));
        assert!(line["anew"] != true && (line["state"] != "recorded" || !line["bundle"].is_null()));
        let head = &line["bundle"]["head"];
        assert!(head.is_null() || heads.contains(&head.to_string().to_lowercase()));
    }
}
