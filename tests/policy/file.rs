//! Reading a policy file.

use proofmark::Policy;
use serde_json::Value;

use super::{STATE, capture};
use crate::support;
use crate::support::home::Home;

#[test]
fn each_mistake_has_a_place_and_a_fix() {
    let state = "[[state]]\nchanged_by = 'a/b'\nhash =";
    let value = "[[values]]\nvalue = { answer = '' }\n";
    let mistakes = [
        "[tools]\nwrites = []",
        "\n[rules]",
        "[tools]\nread = 'a/b'",
        "[tools]\nread = [a/b]",
        "[tools]\nread = [“a/b”]",
        "[tools]\nread = ['é/b', 'get_*']",
        "[tools]\nread = ['a/[b']",
        "[tools]\n[tools]",
        "[[tools]]\nread = []",
        "[state]\nchanged_by = 'a/b'",
        "{\"tools\": {}}",
        "[approvals]\nstanding = 'Accept'",
        "[approvals]\nmax_age = 15",
        "[approvals]\nmax_age = 'soon'",
        "[[state]]\nchanged_by = 'a/b'",
        "[[state]]\nchanged_by = []",
        &format!("{state} 'a/b'"),
        &format!("{state} {{ tool = 'a/b' }}"),
        &format!("{state} {{ tool = 'a/b', at = 'data.sha256' }}"),
        &format!("{state} {{ tool = 'a/b', arg = '' }}"),
        &format!("{state} {{ tool = 'a/b', at = '', probe = 'c' }}"),
        "[sandbox]\nallow = ['{payload}']",
        "[sandbox]\nallow = ['cmp {payload} {payload}']",
        "[sandbox.files]\nrun = 'abc'",
        "[[sequence]]\nsteps = ['a/b']",
        "[[sequence]]\nsteps = [{ tool = 'a/b' },\n  { tool = 'a/c', min = 2, max = 1 }]",
        &format!("{value}shown = true\n{value}"),
        &format!("{value}schema = 'answer.json'"),
        &format!("{value}schema = {{ type = 'text' }}"),
        &format!("{value}schema = {{ '$ref' = 'file:///answer.json' }}"),
        "[[leaks]]\nin = 'model'",
        "[[leaks]]\ndetect = ['emails']",
        "[[leaks]]\npatterns = [\"\\d\"]",
        "[[leaks]]\npatterns = ['(a']",
        "[[leaks]]\npatterns = ['a*']",
    ];
    let explain = |text: &str| {
        let error = Policy::parse(text.as_bytes()).unwrap_err();
        format!("{text}\n  => {error}\n  => {}\n", error.hint.as_ref().unwrap())
    };
    insta::assert_snapshot!(mistakes.map(explain).join("\n"));
}

#[test]
fn the_report_carries_the_digest_of_the_file_however_it_was_saved() {
    let home = Home::new();
    home.write("bundle.jsonl", capture("code-mode-unannotated-write"));
    let utf16 = format!("\u{FEFF}{STATE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [STATE.into(), format!("\u{FEFF}{}", STATE.replace('\n', "\r\n")).into_bytes(), utf16] {
        home.write("policy.toml", &saved);
        let ran =
            home.run(&["verify", "bundle.jsonl", "--allow-unsigned", "--policy", "policy.toml", "--format", "json"]);
        let report = ran.exits(1).says(&proofmark::Digest::of(&saved).to_string()).json();
        assert_eq!(report["results"][0]["checks"]["state"], "fail");
    }
}

#[test]
fn the_published_schema_is_current() {
    let (path, text) = (support::project("schemas/policy.schema.json"), format!("{:#}\n", Policy::schema()));
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "run this test with UPDATE_SCHEMAS=1");
}

#[test]
fn every_published_policy_parses_and_meets_the_schema() {
    let schema = jsonschema::validator_for(&Policy::schema()).unwrap();
    let meets = |text: &str| schema.is_valid(&toml::from_str::<Value>(text).unwrap());
    let read = |path| std::fs::read_to_string(path).unwrap();
    let examples =
        std::fs::read_dir(support::project("examples/policies")).unwrap().map(|file| read(file.unwrap().path()));
    let page = read(support::project("docs/policy.md"));
    let blocks = page.split("```toml").skip(1).map(|block| block.split("```").next().unwrap().to_owned());
    let policies: Vec<_> =
        examples.chain(blocks).chain([read(support::project("benches/speed/every-rule.toml"))]).collect();
    assert!(policies.len() > 12);
    for text in policies {
        assert_eq!(Policy::parse(text.as_bytes()).err(), None, "{text}");
        assert!(meets(&text), "{text}");
    }
    assert!(!meets(&STATE.replace("changed_by", "changes")));
}
