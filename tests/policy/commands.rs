//! `proofmark draft` and `proofmark canon`.

use proofmark::internals::bundle::{self, Class};
use proofmark::internals::policy;
use proofmark::internals::trail::{Builder, Keep};
use proofmark::{Check, Digest, Policy, Verdict};
use serde_json::json;

use super::{capture, played};
use crate::support;
use crate::support::captures::Capture;
use crate::support::home::{Home, Ran};
use crate::support::withhold::without;

fn draft(bundle: &[u8]) -> String {
    let mut builder = Builder::new(Keep::everything());
    bundle::read(bundle, |entry| builder.push(entry)).unwrap();
    policy::draft(&builder.finish())
}

#[test]
fn a_draft_is_a_commented_policy_that_its_session_meets() {
    let home = Home::new();
    home.write("bundle.jsonl", capture("sandbox-recompute-after-write"));
    let printed = home.run(&["draft", "bundle.jsonl"]).exits(0).stdout;
    home.run(&["draft", "bundle.jsonl", "-o", "policy.toml"]).exits(0);
    home.run(&["draft", "bundle.jsonl", "-o", "policy.toml"]).exits(2).says("--force");
    home.run(&["draft", "policy.toml"]).exits(2).says("policy.toml");
    assert_eq!(home.read("policy.toml"), printed.as_bytes());
    home.run(&["verify", "bundle.jsonl", "--allow-unsigned", "--policy", "policy.toml"])
        .exits(3)
        .says("exec-may-have-written");
    // Its guesses are right for this session, and catch one that recomputed too early.
    let starts =
        ["[[state]]", "hash = ", "changed_by = ", "[[recompute]]", "after = ", "command = ", "equals = { tool = \"inv"];
    let switched_on =
        starts.iter().fold(printed.clone(), |text, start| text.replace(&format!("\n# {start}"), &format!("\n{start}")));
    let verdicts = ["sandbox-recompute-after-write", "sandbox-only-before-write"]
        .map(|story| support::verify(&capture(story), &switched_on).verdict());
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Fail]);
    let starts = ["[witness]", "connectors = [\"inventory\"]", "[scope]", "required = ", "max_age = \"36h\""];
    let switched_on = starts
        .iter()
        .fold(printed.clone(), |text, start| text.replacen(&format!("\n# {start}"), &format!("\n{start}"), 1));
    home.write("policy.toml", switched_on);
    home.run_line("verify bundle.jsonl --allow-unsigned --policy policy.toml")
        .exits(3)
        .says("witness-does-not-cover")
        .says("scope-missing");
    insta::assert_snapshot!(printed);
}

#[test]
fn no_draft_changes_what_is_found_in_its_own_bundle() {
    for (capture, whole) in Capture::recorded() {
        for bundle in &[without(Class::Other, &whole), whole] {
            let [plain, drafted] = ["", &draft(bundle)].map(|policy| support::found(bundle, policy));
            assert_eq!(drafted, plain, "{}", capture.name);
        }
    }
}

#[test]
fn a_tools_name_cannot_write_a_drafts_rules() {
    let name = "inventory/x\"]\n[sandbox]\nallow = [\"rm\u{202E}*";
    let text = draft(&played(|s| s.ungated("c", name, json!({}), "")));
    assert!(!text.contains('\u{202E}'));
    assert_eq!(Policy::parse(text.as_bytes()).unwrap().session_checks(), [Check::Agent]);
}

fn canon(input: &str, options: &[&str]) -> Ran {
    let home = Home::new();
    Ran::with_input(&mut home.command(&[&["canon", "-"], options].concat()), input.as_bytes())
}

#[test]
fn canon_prints_exact_bytes_or_their_digest() {
    let (input, expected) =
        ("\u{FEFF}{\r\n\"b\": 1.0, \"a\": [1E21, \"\\u00e9\\u007f\"]}\r\n", "{\"a\":[1e+21,\"é\u{7f}\"],\"b\":1}");
    assert_eq!(canon(input, &[]).exits(0).stdout, expected);
    assert_eq!(canon(input, &["--digest"]).exits(0).stdout, format!("{}\n", Digest::of(expected)));
    assert_eq!(canon("9007199254740993", &[]).exits(0).says("rounded").stdout, "9007199254740992");
}

#[test]
fn canon_refuses_what_rfc_8785_does() {
    let refused = [
        (r#"[{"a":1,"\u0061":2}]"#, "same key twice"),
        (r#"{"\ud800":1}"#, "lone surrogate"),
        (r#"["\udc00"]"#, "lone surrogate"),
        ("[1e999]", "too large"),
        ("[\nNaN]", "line 2"),
        ("{} {}", "not valid JSON"),
        ("", "not valid JSON"),
    ];
    for (input, why) in refused {
        assert_eq!(canon(input, &[]).exits(2).says(why).stdout, "");
    }
}

#[test]
#[ignore = "needs the shared RFC 8785 vectors"]
fn canon_passes_the_published_vectors() {
    let read = |path: &str| std::fs::read_to_string(support::shared(&format!("vectors/jcs/{path}"))).unwrap();
    for name in ["arrays", "french", "structures", "unicode", "values", "weird"] {
        assert_eq!(
            canon(&read(&format!("input/{name}.json")), &[]).exits(0).stdout,
            read(&format!("output/{name}.json"))
        );
    }
    let numbers = read("es6-numbers-10k.txt");
    let respell =
        |(bits, expected)| (format!("{:e}", f64::from_bits(u64::from_str_radix(bits, 16).unwrap())), expected);
    let (inputs, expected): (Vec<_>, Vec<&str>) =
        numbers.lines().filter_map(|line| line.split_once(',')).map(respell).unzip();
    assert_eq!(expected.len(), 10_000);
    assert!(canon(&format!("[{}]", inputs.join(",")), &[]).exits(0).stdout == format!("[{}]", expected.join(",")));
}

#[test]
fn an_empty_policy_file_is_an_error() {
    let home = crate::support::home::Home::new();
    home.write("bundle.jsonl", crate::policy::capture("write-approved"));
    home.write("policy.toml", "\u{feff}\r\n");
    home.run(&["verify", "bundle.jsonl", "--allow-unsigned", "--policy", "policy.toml"]).exits(2).says("is empty");
}
