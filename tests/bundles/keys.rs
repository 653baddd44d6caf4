//! Making and using keys, ours and OpenSSH's.

use proofmark::SigningKey;

use crate::support::KEY;
use crate::support::captures::Capture;
use crate::support::home::{Home, Ran};

fn record(home: &Home, options: &[&str]) -> Ran {
    let capture = Capture::load("write-approved");
    let server = capture.routes.serve();
    home.run(
        &[&["record", &capture.session, "--server", &server.url(), "-o", "bundle.jsonl", "--force"], options].concat(),
    )
}

#[test]
fn the_first_use_makes_a_key_that_this_machine_trusts() {
    let home = Home::new();
    record(&home, &[]).exits(0).says("Made a signing key");
    assert!(!record(&home, &[]).exits(0).stderr.contains("Made"));
    home.run(&["keygen"]).exits(2).says("already has a key").says("proofmark pubkey");
    home.run(&["verify", "bundle.jsonl"]).exits(0);
    home.write("other.pub", KEY.public_line().unwrap());
    home.run(&["verify", "bundle.jsonl", "--trust", "other.pub"]).exits(3).says("signer-untrusted");

    let elsewhere = Home::new();
    elsewhere.run(&["verify", home.path("bundle.jsonl").to_str().unwrap()]).exits(3).says("signer-untrusted");
    assert!(elsewhere.list("").is_empty(), "verifying must make no key");
    #[cfg(unix)]
    for private in ["bundle.jsonl", ".config/proofmark/key", ".config/proofmark"] {
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&home.path(private).metadata().unwrap()) & 0o077,
            0,
            "{private}"
        );
    }
}

#[test]
fn keygen_replaces_a_key_only_when_forced() {
    let home = Home::new();
    let made = home.run(&["keygen", "-o", "release", "--name", "release team"]).exits(0);
    assert_eq!(made.stdout.as_bytes(), home.read("release.pub"));
    let first = home.read("release");
    home.run(&["keygen", "-o", "release"]).exits(2).says("--force");
    assert_eq!(home.read("release"), first);
    record(&home, &["--key", "release"]).exits(0);
    home.run(&["verify", "bundle.jsonl", "--trust", "release.pub"]).exits(0).says("sealed by release team");
    home.run(&["keygen", "-o", "release", "--force"]).exits(0);
    home.run(&["verify", "bundle.jsonl", "--trust", "release.pub"]).exits(3).says("signer-untrusted");
    home.run(&["keygen", "-o", "two", "--name", "two\nlines"]).exits(2).says("--name must be one line");
}

#[test]
fn key_files_work_however_they_were_saved() {
    let home = Home::new();
    let resaved = |text: &str| format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n"));
    home.write("key", resaved(&KEY.to_openssh().unwrap()));
    home.write("key.pub", resaved(&KEY.public_line().unwrap()));
    record(&home, &["--key", "key"]).exits(0);
    home.run(&["verify", "bundle.jsonl", "--trust", "key.pub"]).exits(0);
    record(&home, &["--key", "key.pub"]).exits(2).says("this is a public key");
    home.run(&["verify", "bundle.jsonl", "--trust", "key"]).exits(2).says("this is a private key");
    record(&home, &["--key", "bundle.jsonl"]).exits(2).says("not an OpenSSH private key");
}

fn ssh_keygen(home: &Home, kind: &str, passphrase: &str) {
    Ran::of(&mut home.program("ssh-keygen", &["-q", "-a", "1", "-t", kind, "-N", passphrase, "-f", kind])).exits(0);
}

#[test]
#[ignore = "needs ssh-keygen and script"]
fn an_openssh_key_works_and_its_passphrase_is_asked_for() {
    let home = Home::new();
    ssh_keygen(&home, "ed25519", "open sesame");
    let text = home.text("ed25519");
    assert_eq!(SigningKey::from_openssh(&text, || Ok("wrong".into())).err().unwrap().message, "wrong passphrase");

    let capture = Capture::load("write-approved");
    let server = capture.routes.serve();
    let command = format!(
        "'{}' record {} --server {} --key ed25519 -o bundle.jsonl",
        env!("CARGO_BIN_EXE_proofmark"),
        capture.session,
        server.url()
    );
    Ran::with_input(&mut home.program("script", &["-qec", &command, "/dev/null"]), b"open sesame\n")
        .exits(0)
        .says("Passphrase for ed25519");
    ssh_keygen(&home, "ecdsa", "");
    home.write("both.pub", [home.read("ecdsa.pub"), home.read("ed25519.pub")].concat());
    home.run(&["verify", "bundle.jsonl", "--trust", "both.pub"]).exits(0);
    record(&home, &["--key", "ecdsa"]).exits(2).says("only Ed25519 keys sign bundles");
}

#[test]
#[ignore = "needs ssh-keygen and jq"]
fn the_format_pages_commands_check_a_seal() {
    let page = std::fs::read_to_string(crate::support::project("docs/format.md")).unwrap();
    let commands = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let home = Home::new();
    let bundle = String::from_utf8(Capture::load("write-approved").bundle()).unwrap();
    home.write("allowed_signers", format!("publisher {}", KEY.public_line().unwrap()));
    let altered = bundle.replace(r#"{"entries":"#, r#"{"entries":1"#);
    for (bundle, code, words) in [(bundle, 0, "Good"), (altered, 255, "incorrect signature")] {
        home.write("bundle.jsonl", bundle);
        home.shell(commands).exits(code).says(words);
    }
}
