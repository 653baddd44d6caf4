//! `verify-receipt` as Need-to-Know's pipelines run it.

mod edits;
mod live;
pub mod release;

use serde_json::Value;

use crate::receipts::{report, summary};
use crate::support::home::{Home, Ran};

const PASS: &str = "verify-receipt: PASS receipt=r-1 query=q-1\n";
const OFFLINE: &str = "verify-receipt: offline mode — checking the bundle's embedded events; \
    set TRUEFORGE_BASE_URL to authenticate against the live session\n";

fn piped(input: impl AsRef<[u8]>) -> Ran {
    Ran::with_input(&mut Home::new().receipt_command(&[]), input.as_ref())
}

pub fn assert_each_edit_gets_its_outcome(bundle: &Value) {
    let mut wrong = Vec::new();
    for (start, edits) in edits::EDITS {
        for (number, edit) in edits.iter().enumerate() {
            let mut edited = bundle.clone();
            edit(&mut edited);
            let ran = piped(edited.to_string());
            let line = ran.stdout.starts_with(&format!("verify-receipt: {start}")) && ran.stdout.lines().count() == 1;
            if !line || ran.code != i32::from(*start != "PASS") || ran.stderr != OFFLINE {
                wrong.push(format!("{start} #{number}: {ran:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_edit_gets_its_outcome() {
    assert_each_edit_gets_its_outcome(&release::bundle());
}

#[test]
fn a_file_and_standard_input_get_the_same_line() {
    let (home, text) = (Home::new(), format!("{:#}", release::bundle()));
    home.write("bundle.json", &text);
    let runs = [
        Ran::of(&mut home.receipt_command(&["bundle.json"])),
        Ran::of(home.receipt_command(&["bundle.json"]).env("TRUEFORGE_BASE_URL", "")),
        Ran::with_input(&mut home.receipt_command(&["-"]), text.as_bytes()),
        piped(format!("\u{FEFF}{}", text.replace('\n', "\r\n"))),
        piped(format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
        piped(text.replacen("\"evidence\"", &format!("{}\"evidence\"", " ".repeat(2 << 20)), 1)),
    ];
    for ran in runs {
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (0, PASS, OFFLINE));
    }
}

#[test]
fn input_that_cannot_be_judged_gets_no_line() {
    for text in ["", "not JSON", &release::bundle().to_string()[..5000]] {
        let ran = piped(text);
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (1, "", "verify-receipt: input is not valid JSON\n"));
    }
    let ran = Ran::of(&mut Home::new().receipt_command(&["absent.json"])).exits(2);
    assert!(
        ran.stdout.is_empty() && ran.stderr.starts_with("verify-receipt: could not read input: absent.json"),
        "{ran:?}"
    );
}

#[test]
fn a_duplicate_key_is_refused() {
    let text = release::bundle().to_string().replacen(r#""receiptId":"#, r#""receiptId":"r-0","receiptId":"#, 1);
    piped(text).exits(1).says("FAIL outcome=receipt_malformed detail=receipt-key-repeated");
}

#[test]
fn a_receipt_id_cannot_add_a_line() {
    let mut bundle = release::bundle();
    bundle["receipt"]["receiptId"] = "r\n1".into();
    crate::receipts::inside(&mut bundle["events"][20]["content"], |body| body["receipt"]["receiptId"] = "r\n1".into());
    let ran = piped(bundle.to_string().replace("r-1", "r 1")).exits(0);
    assert_eq!(ran.stdout, "verify-receipt: PASS receipt=r\\n1 query=q-1\n");
}

#[test]
fn every_file_given_is_verified() {
    let home = Home::new();
    home.write("good.json", release::bundle().to_string());
    home.write("bad.json", "{}");
    Ran::of(&mut home.receipt_command(&["good.json", "bad.json"])).exits(1).says(PASS).says("receipt_malformed");
}

#[test]
fn only_verify_receipt_without_trust_passes_it_unsigned() {
    let (home, text) = (Home::new(), release::bundle().to_string());
    home.write("set/bundle.json", &text);
    home.run(&["keygen"]).exits(0);
    let trusting = || Ran::of(&mut home.receipt_command(&["set/bundle.json", "--trust", ".config/proofmark/key.pub"]));
    assert_eq!(summary(&report(&home, &["set/bundle.json"])), "unproven unsigned");
    assert_eq!(report(&home, &["set/bundle.json", "--allow-unsigned"])["format"], "need-to-know");
    trusting().exits(3).says("FAIL outcome=receipt_unwitnessed detail=unsigned");
    home.run(&["seal", "set", "--private"]).exits(0);
    assert_eq!(trusting().exits(0).stdout, PASS);
    home.write("set/bundle.json", text + "\n");
    trusting().exits(1).says("FAIL");
    Ran::of(&mut home.receipt_command(&["set/bundle.json"])).exits(1).says("FAIL");
}

#[test]
fn the_callers_policy_applies_to_its_events() {
    let home = Home::new();
    home.write("bundle.json", release::bundle().to_string());
    home.write("policy.toml", "[tools]\nforbid = ['vault/describe_dataset']");
    Ran::of(&mut home.receipt_command(&["bundle.json", "--policy", "policy.toml"])).exits(1).says("forbidden-tool-ran");
}

#[test]
fn a_declared_group_size_does_not_excuse_a_small_or_repeated_group() {
    for (region, count, exit) in [("NA", 3, 0), ("NA", 1, 1), ("EU", 3, 1)] {
        let (sections, session) = release::release_of("ticket_count", [("EU", 7.into()), (region, count.into())]);
        let ran = piped(release::bundle_of(sections, &session).to_string()).exits(exit);
        assert_eq!(ran.stdout.contains("ntk-group-size-untrue"), exit == 1);
    }
}

#[test]
fn a_release_that_needed_no_question_passes() {
    let mut bundle = release::bundle();
    crate::receipts::list(&mut bundle["events"]).drain(2..4);
    bundle["events"][3]["input"] = serde_json::json!([crate::support::session::message("For support leadership.")]);
    piped(bundle.to_string()).exits(0);
}
