//! `--attest`.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use proofmark::Digest;

use super::*;

fn attest(home: &Home, args: &[&str]) -> Ran {
    verify(home, &[&["--attest", "verdict.json", "--key", "key"], args].concat())
}

/// The statement, once its signature has been checked as DSSE says.
fn statement(home: &Home) -> Value {
    let envelope = serde_json::from_slice::<Value>(&home.read("verdict.json")).unwrap()["dsseEnvelope"].take();
    let decode = |field: &Value| BASE64.decode(field.as_str().unwrap()).unwrap();
    let payload = String::from_utf8(decode(&envelope["payload"])).unwrap();
    let signed = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
    let signature = ed25519_dalek::Signature::from_slice(&decode(&envelope["signatures"][0]["sig"])).unwrap();
    let key = ed25519_dalek::VerifyingKey::from_bytes(support::KEY.public().ed25519().unwrap()).unwrap();
    key.verify_strict(signed.as_bytes(), &signature).unwrap();
    serde_json::from_str(&payload).unwrap()
}

fn subject(home: &Home, name: &str) -> Value {
    json!({"name": name, "digest": {"sha256": Digest::of(home.read(name))}})
}

#[test]
fn the_statement_binds_the_verdict_to_the_evidence_and_the_policy() {
    let home = with_set();
    home.write("loose.jsonl", passing());
    home.write("policy.toml", "[tools]\nwrite = [\"inventory/append_note\"]\n");
    attest(&home, &["set", "loose.jsonl", "--policy", "policy.toml"]).exits(0);
    let statement = statement(&home);
    let names = ["set/a.jsonl", "set/week 2/données 日本.jsonl", "set/SHA256SUMS", "loose.jsonl"];
    assert_eq!(statement["subject"], json!(names.map(|name| subject(&home, name))));
    assert_eq!(statement["predicateType"], "urn:proofmark:verdict:v1");
    assert_eq!(statement["predicate"]["verdict"], "pass");
    assert_eq!(statement["predicate"]["policy_sha256"], json!(Digest::of(home.read("policy.toml"))));
}

#[test]
fn a_fail_is_attested_as_a_fail_of_the_whole_file() {
    let home = Home::with_key();
    // Reading stops at the first line, long before the end.
    home.write("a.jsonl", format!("{{\"entry\":1}}\n{}", "x\n".repeat(1 << 20)));
    let mut command = home.command(&["verify", "-", "--attest", "verdict.json", "--key", "key"]);
    Ran::with_input(&mut command, &home.read("a.jsonl")).exits(1).says("entry-malformed");
    let statement = statement(&home);
    assert_eq!(statement["subject"][0]["digest"], subject(&home, "a.jsonl")["digest"]);
    assert_eq!(statement["predicate"]["verdict"], "fail");
    assert_eq!(statement["predicate"]["results"][0]["codes"], json!(["entry-malformed"]));
}

#[test]
fn a_waiver_is_part_of_what_is_signed() {
    let home = Home::with_key();
    home.write("a.jsonl", passing());
    home.run(&["verify", "a.jsonl", "--allow-unsigned", "--attest", "verdict.json", "--key", "key"]).exits(0);
    assert_eq!(statement(&home)["predicate"]["results"][0]["origin"]["rests_on"], "waived");
}

#[test]
fn an_attestation_that_cannot_be_written_is_an_error_unless_the_verdict_is_worse() {
    let home = with_set();
    attest(&home, &["absent"]).exits(2).says("cannot read absent");
    assert!(!home.path("verdict.json").exists());
    home.write("verdict.json", "earlier");
    home.write("bad.jsonl", failing());
    attest(&home, &["set"]).exits(2).says("already exists");
    attest(&home, &["bad.jsonl"]).exits(1).says("already exists");
    assert_eq!(home.text("verdict.json"), "earlier");
    attest(&home, &["set", "--force"]).exits(0);
    verify(&home, &["set", "--key", "key.pub"]).exits(2).says("only with --attest").says("with --trust");
}

#[test]
fn pubkey_reads_either_half_of_a_key() {
    let home = Home::with_key();
    let pem = home.run(&["pubkey", "--pem", "key"]).exits(0).stdout;
    assert_eq!(home.run(&["pubkey", "--pem", "key.pub"]).stdout, pem);
    assert_eq!(&BASE64.decode(pem.lines().nth(1).unwrap()).unwrap()[12..], support::KEY.public().ed25519().unwrap());
    assert_eq!(home.run(&["pubkey", "key"]).stdout.trim_end(), home.text("key.pub"));
    home.write("two.pub", format!("{0}\n{0}\n", home.text("key.pub")));
    home.run(&["pubkey", "two.pub"]).exits(2).says("is not one OpenSSH key");
    home.run(&["pubkey"]).exits(2).says("keygen");
}

#[test]
#[ignore = "needs cosign"]
fn cosign_accepts_it_and_refuses_anything_altered() {
    let home = with_set();
    attest(&home, &["set"]).exits(0);
    home.write("root.json", r#"{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#);
    home.shell("proofmark pubkey --pem key.pub > key.pem; proofmark keygen; proofmark pubkey --pem > other.pem")
        .exits(0);
    let cosign = |key: &str, bundle: &str, file: &str| {
        let options = "--insecure-ignore-tlog --trusted-root root.json --type urn:proofmark:verdict:v1";
        home.shell(&format!("cosign verify-blob-attestation {options} --key {key} --bundle {bundle} {file}"))
    };
    cosign("key.pem", "verdict.json", "set/a.jsonl").exits(0).says("Verified OK");
    cosign("key.pem", "verdict.json", "set/SHA256SUMS").exits(0);
    cosign("key.pem", "verdict.json", "set/README.txt").exits(1);
    cosign("other.pem", "verdict.json", "set/a.jsonl").exits(1);

    let (mut forged, mut statement) =
        (serde_json::from_slice::<Value>(&home.read("verdict.json")).unwrap(), statement(&home));
    statement["predicate"]["verdict"] = "fail".into();
    forged["dsseEnvelope"]["payload"] = BASE64.encode(statement.to_string()).into();
    home.write("forged.json", forged.to_string());
    cosign("key.pem", "forged.json", "set/a.jsonl").exits(1);
}
