//! Sets as other people publish them: other names, other namespaces, and files beside the list.

use ssh_key::{HashAlg, LineEnding, PrivateKey};

use super::*;

fn rename_list(home: &Home, name: &str) {
    for suffix in ["", ".sig"] {
        std::fs::rename(home.path(&format!("set/SHA256SUMS{suffix}")), home.path(&format!("set/{name}{suffix}")))
            .unwrap();
    }
}

#[test]
fn an_unlisted_file_fails_only_if_it_is_evidence() {
    let home = with_set();
    home.write("set/NOTES.md", "Added later.");
    assert_eq!(verify(&home, &["set"]).exits(3).says("NOTES.md").codes(), ["file-unvouched"]);
    home.run(&["verify", "set", "--allow-unsigned"]).exits(0).says("NOTES.md");
    home.run(&["redact", "set", "-o", "out"]).exits(0);

    for name in ["set/NOTES.md", "set/SHA256SUMS.asc"] {
        home.write(name, failing());
        home.run(&["verify", "set", "--allow-unsigned"]).exits(1).says("file-unlisted");
        home.remove(name);
    }
    home.write("set/more.jsonl.gz", b"\x1f\x8b\x08\0\0\0\0\0");
    home.run(&["verify", "set", "--allow-unsigned"]).exits(3).says("evidence-unreadable");
    home.run(&["redact", "set", "-o", "out2"]).exits(2).says("more.jsonl.gz");
}

#[test]
fn a_lists_own_signatures_and_certificates_are_not_unlisted() {
    let home = with_set();
    for suffix in [".asc", ".pem", ".minisig", ".sigstore.json", "-keyless.sig"] {
        home.write(&format!("set/SHA256SUMS{suffix}"), "{}");
    }
    home.write("set/SHA256SUMS.gpg", b"\x89\x02\x33\x04\0\x01");
    assert_eq!(verify(&home, &["set"]).exits(0).codes(), [""; 0]);
    home.write("set/README.txt.asc", "x");
    assert_eq!(verify(&home, &["set"]).exits(3).codes(), ["file-unvouched"]);
}

#[test]
fn a_list_is_found_under_its_usual_names_and_taken_under_any() {
    for (name, is_usual) in
        [("SHA256SUMS.txt", true), ("checksums.txt", true), ("app_1.2_Checksums.txt", true), ("MANIFEST", false)]
    {
        let (home, path) = (with_set(), format!("set/{name}"));
        rename_list(&home, name);
        let (exit, found): (_, &[&str]) = if is_usual { (0, &[]) } else { (3, &["list-missing"]) };
        assert_eq!(verify(&home, &["set"]).exits(exit).codes(), found, "{name}");
        assert_eq!(verify(&home, &[&path]).exits(0).json()["tally"]["pass"], 2, "{name}");

        home.remove("set/a.jsonl");
        assert_eq!(verify(&home, &[&path]).exits(1).codes(), ["file-missing"]);
        home.run(&["verify", &path, "--trust", "key.pub", "--format", "sarif"]).says(&format!("\"uri\": \"{path}\""));
        if is_usual {
            home.run(&["redact", "set", "-o", "out"]).exits(2).says("fails its own list");
            seal(&home).exits(2).says("a.jsonl is gone");
        }
    }
}

#[test]
fn a_file_alone_is_held_to_a_list_under_another_name() {
    let home = with_set();
    rename_list(&home, "checksums.txt");
    home.write("set/a.jsonl", passing());
    assert_eq!(verify(&home, &["set/a.jsonl"]).exits(1).says("but checksums.txt gives").codes(), ["file-altered"]);
}

#[test]
fn of_several_lists_the_signed_one_counts_or_the_caller_chooses() {
    let home = with_set();
    rename_list(&home, "checksums.txt");
    home.write("set/SHA256SUMS.txt", "not a list");
    assert_eq!(verify(&home, &["set"]).exits(3).codes(), ["file-unvouched"]);
    home.write("set/SHA256SUMS.txt.sig", "x");
    verify(&home, &["set"]).exits(2).says("several lists");
}

#[test]
fn a_list_may_be_signed_in_a_namespace_that_its_keys_line_names() {
    let home = with_set();
    let (private, key) = (PrivateKey::from_openssh(home.read("key")).unwrap(), home.text("key.pub"));
    let cases = [
        ("widget", "namespaces=\"git,widget\"", None),
        ("widget", "namespaces=\"wid*\"", None),
        ("widget", "", Some("signer-untrusted")),
        ("widget", "namespaces=\"*\"", Some("signer-untrusted")),
        ("widget", "namespaces=\"file\"", Some("signer-untrusted")),
        ("widget", "namespaces=\"w*,!widget\"", Some("signer-untrusted")),
        ("file", "namespaces=\"widget\"", Some("signer-untrusted")),
        ("proofmark-seal", "namespaces=\"proofmark-seal\"", Some("list-unsigned")),
    ];
    for (namespace, options, code) in cases {
        let signature = private.sign(namespace, HashAlg::Sha512, &home.read("set/SHA256SUMS")).unwrap();
        home.write("set/SHA256SUMS.sig", signature.to_pem(LineEnding::LF).unwrap());
        home.write("key.pub", format!("team {options} {key}\nteam namespaces=\"proofmark-seal\" {key}"));
        assert_eq!(verify(&home, &["set"]).codes(), Vec::from_iter(code), "{namespace} {options}");
    }
}
