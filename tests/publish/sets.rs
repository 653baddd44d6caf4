//! `seal`, and `verify` on a folder or on a file that a list covers.

use proofmark::SigningKey;
use proofmark::internals::trust::Purpose;

use super::*;

/// The session of [`passing`], sealed by a key that nobody trusts.
fn by_a_stranger() -> Vec<u8> {
    let mut entries = Vec::new();
    let intact = proofmark::internals::bundle::read(passing().as_slice(), |entry| entry.copy_to(&mut entries)).unwrap();
    let stranger = SigningKey::generate("stranger").unwrap();
    proofmark::internals::bundle::Writer::resume(entries, &intact).seal(&stranger, jiff::Timestamp::now()).unwrap()
}

#[test]
fn three_sessions_go_public_in_two_commands_and_verify_on_another_account() {
    let (team, auditor) = (Home::new(), Home::new());
    for capture in ["write-approved", "write-denied", "subagent-gated-write"].map(support::captures::Capture::load) {
        let server = capture.routes.serve();
        team.run(&["record", &capture.session, "--server", &server.url(), "-o", "recorded/"]).exits(0);
    }
    team.run(&["redact", "recorded", "-o", "public"]).exits(0);
    team.run(&["seal", "public"]).exits(0).says("Sealed 3 files");
    team.list("public").iter().for_each(|name| auditor.write(name, team.read(&format!("public/{name}"))));

    auditor.run(&["verify", "."]).exits(3).says("signer-untrusted").says("0 of 3 pass");
    team.write("team.pub", team.run(&["pubkey"]).exits(0).stdout);
    auditor.run(&["verify", ".", "--trust", team.path("team.pub").to_str().unwrap()]).exits(0).says("3 of 3 pass");
}

#[test]
fn the_tally_counts_evidence_and_the_set_stands_beside_it() {
    let home = with_set();
    home.write("set/b.jsonl", failing());
    seal(&home).exits(0);
    home.run(&["verify", "set", "--trust", "key.pub"])
        .exits(1)
        .says("2 of 3 pass, 1 fail; 1 other file checked by hash alone\n")
        .says("alone: README.txt");

    home.remove("set/b.jsonl");
    home.run(&["verify", "set", "--trust", "key.pub"])
        .exits(1)
        .says("FAIL  2 of 2 pass; 1 other file checked by hash alone; the set set fails");
    let ran = verify(&home, &["set/SHA256SUMS"]).exits(1);
    assert_eq!(ran.codes(), ["file-missing"]);
    assert_eq!(
        ran.json()["tally"],
        json!({"total": 2, "pass": 2, "fail": 0, "error": 0, "unproven": 0, "hashed_only": 1})
    );
}

#[test]
fn each_change_to_a_sealed_folder_fails_for_its_own_reason() {
    type Change = fn(&Home);
    let changes: [(&str, Change, &[&str]); 5] = [
        ("a text file changed", |home| home.write("set/README.txt", "Other."), &["file-altered"]),
        ("a sound bundle swapped in", |home| home.write("set/a.jsonl", passing()), &["file-altered", "file-altered"]),
        ("a bundle emptied", |home| home.write("set/a.jsonl", ""), &["file-altered"]),
        ("a bundle added", |home| home.write("set/.hidden/c.jsonl", passing()), &["file-unlisted"]),
        (
            "a bundle dropped with its line",
            |home| {
                home.remove("set/a.jsonl");
                let list = home.text("set/SHA256SUMS");
                home.write(
                    "set/SHA256SUMS",
                    list.split_inclusive('\n').filter(|line| !line.contains(" a.")).collect::<String>(),
                );
            },
            &["list-altered"],
        ),
    ];
    for (what, change, expected) in changes {
        let home = with_set();
        assert_eq!(verify(&home, &["set"]).exits(0).codes(), [""; 0]);
        change(&home);
        assert_eq!(verify(&home, &["set"]).exits(1).codes(), expected, "{what}");
        home.run(&["verify", "set", "--allow-unsigned"]).exits(1).says(expected[0]);
    }
}

#[test]
fn absence_is_never_a_pass() {
    let home = with_set();
    home.remove("set/SHA256SUMS.sig");
    assert_eq!(verify(&home, &["set"]).exits(3).codes(), ["list-unsigned"]);
    home.run(&["verify", "set", "--allow-unsigned"]).exits(0).says("waived");

    home.remove("set/SHA256SUMS");
    assert_eq!(verify(&home, &["set"]).exits(3).codes(), ["list-missing"]);
    home.run(&["verify", "set", "--allow-unsigned"]).exits(3).says("2 of 2 pass; the set set is unproven");

    home.remove("set/a.jsonl");
    home.remove("set/week 2/données 日本.jsonl");
    seal(&home).exits(0);
    assert_eq!(verify(&home, &["set"]).exits(3).codes(), ["no-evidence"]);
    home.run(&["verify", "set/week 2", "--allow-unsigned"]).exits(3).says("no-evidence");
    home.run(&["seal", "set/week 2"]).exits(2).says("holds no files");
}

#[test]
fn nothing_in_the_folder_supplies_the_terms() {
    let home = Home::with_key();
    home.write("set/a.jsonl", failing());
    for name in ["allowed_signers", "key.pub", ".config/proofmark/key.pub"] {
        home.write(&format!("set/{name}"), home.read("key.pub"));
    }
    home.write("set/policy.toml", "[tools]\nread = [\"inventory/*\"]\n");
    seal(&home).exits(0);
    let ran = Ran::of(home.command(&["verify", ".", "--format", "json"]).current_dir(home.path("set"))).exits(1);
    assert_eq!(ran.codes(), ["signer-untrusted", "write-without-approval", "signer-untrusted"]);
}

#[test]
fn a_signature_counts_only_for_its_purpose_and_within_its_terms() {
    let home = with_set();
    let key = home.text("key.pub");
    for options in ["namespaces=\"proofmark-seal\"", "valid-before=\"20200101\""] {
        home.write("key.pub", format!("team {options} {key}"));
        let report = verify(&home, &["set"]).exits(3).json();
        assert_eq!(results(&report)[2]["findings"][0]["code"], "signer-untrusted", "{options}");
    }
    home.write("key.pub", key);
    let for_a_seal = support::KEY.sign(Purpose::Seal, &home.read("set/SHA256SUMS")).unwrap();
    for signature in [for_a_seal.as_bytes(), b"\x89\x02\x33 not SSHSIG", b""] {
        home.write("set/SHA256SUMS.sig", signature);
        assert_eq!(verify(&home, &["set"]).exits(3).codes(), ["list-unsigned"]);
    }
}

#[test]
fn a_resaved_list_is_an_error_and_no_accusation() {
    let home = with_set();
    home.write("set/SHA256SUMS.sig", format!("\u{FEFF}{}\r\n", home.text("set/SHA256SUMS.sig").replace('\n', "\r\n")));
    verify(&home, &["set"]).exits(0);
    home.write("set/SHA256SUMS", home.text("set/SHA256SUMS").replace('\n', "\r\n"));
    assert_eq!(verify(&home, &["set"]).exits(2).says("line endings").codes(), [""; 0]);
}

#[test]
fn a_trusted_list_beside_or_above_a_file_gives_it_an_origin() {
    let home = Home::with_key();
    home.write("set/deep/er/a.jsonl", by_a_stranger());
    let alone = || verify(&home, &["set/deep/er/a.jsonl"]);
    alone().exits(3).says("signer-untrusted");
    seal(&home).exits(0);
    assert_eq!(results(&alone().exits(0).json())[0]["origin"]["rests_on"], "sha256sums");

    // A nearer list by someone else hides nothing and vouches for nothing.
    home.run(&["seal", "set/deep"]).exits(0);
    alone().exits(0);
    home.write("set/deep/er/b.jsonl", home.read("set/deep/er/a.jsonl"));
    verify(&home, &["set/deep/er/b.jsonl"]).exits(3).says("SHA256SUMS was not used");

    home.write("set/deep/er/a.jsonl", by_a_stranger());
    let ran = alone().exits(1);
    assert_eq!(ran.codes(), ["signer-untrusted", "file-altered"]);
    assert_eq!(results(&ran.json())[0]["origin"], Value::Null);
}

#[test]
fn what_desktops_and_git_leave_behind_accuses_no_one() {
    let home = with_set();
    home.write("set/.DS_Store", "x");
    home.write("set/.git/HEAD", "x");
    std::fs::rename(home.path("set/week 2/données 日本.jsonl"), home.path("set/week 2/donne\u{301}es 日本.jsonl"))
        .unwrap();
    verify(&home, &["set"]).exits(0).says("ignored: .DS_Store");
    seal(&home).exits(0).says("Sealed 3 files");
}

#[test]
fn a_folder_cannot_hide_its_bundles_by_posing_as_a_run_directory() {
    let home = Home::with_key();
    home.write("run/judgment_run_artifact.json", "{}");
    assert_eq!(results(&verify(&home, &["run"]).json())[0]["path"], "run/judgment_run_artifact.json");
    home.write("run/a.jsonl", failing());
    assert_eq!(verify(&home, &["run"]).exits(1).codes(), ["write-without-approval", "list-missing"]);
}

#[test]
fn seal_replaces_nothing_unasked() {
    let home = with_set();
    let before = home.read("set/SHA256SUMS");
    home.write("set/c.jsonl", passing());
    home.run(&["seal", "set", "--key", "key"]).exits(2).says("--force");
    assert_eq!(home.read("set/SHA256SUMS"), before);
    home.run(&["seal", "set/c.jsonl", "--key", "key"]).exits(2).says("not a folder");
}

#[cfg(unix)]
#[test]
fn no_link_is_followed() {
    use std::os::unix::fs::symlink;
    let home = with_set();
    std::fs::rename(home.path("set/a.jsonl"), home.path("outside.jsonl")).unwrap();
    symlink("../outside.jsonl", home.path("set/a.jsonl")).unwrap();
    assert_eq!(verify(&home, &["set"]).exits(3).codes(), ["file-not-regular"]);
    seal(&home).exits(2).says("not a regular file");

    std::fs::rename(home.path("set/week 2"), home.path("elsewhere")).unwrap();
    symlink("../elsewhere", home.path("set/week 2")).unwrap();
    assert_eq!(
        verify(&home, &["set"]).exits(1).codes(),
        ["file-not-regular", "file-not-regular", "file-missing", "no-evidence"]
    );

    std::fs::rename(home.path("set/SHA256SUMS"), home.path("list")).unwrap();
    symlink("../list", home.path("set/SHA256SUMS")).unwrap();
    verify(&home, &["set"]).exits(2).says("not a regular file");
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_cannot_pose_as_a_listed_one() {
    let home = with_set();
    home.write("set/\u{FFFD}", "same");
    seal(&home).exits(0);
    let odd: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"\xFF");
    std::fs::rename(home.path("set/\u{FFFD}"), home.path("set").join(odd)).unwrap();
    assert_eq!(verify(&home, &["set"]).exits(1).codes(), ["file-unvouched", "file-missing"]);
    seal(&home).exits(2).says("not UTF-8");
}

#[test]
#[ignore = "needs sha256sum, shasum and ssh-keygen"]
fn stock_tools_accept_our_sets_and_we_theirs() {
    let home = with_set();
    for name in ["back\\slash", "line\nbreak", " leading", "*star", "-", "#hash", "a (1) = b"] {
        home.write(&format!("set/{name}"), name);
    }
    seal(&home).exits(0);
    home.write("allowed_signers", format!("team {}\n", home.text("key.pub")));
    let stock = "cd set
        ssh-keygen -Y verify -f ../allowed_signers -I team -n file -s SHA256SUMS.sig < SHA256SUMS
        sha256sum --strict -c SHA256SUMS
        shasum -a 256 --strict -c SHA256SUMS";
    home.shell(stock).exits(0);
    home.write("set/-", "other");
    home.shell(stock).exits(1).says("FAILED");

    for (lister, hash) in [("sha256sum", "sha512"), ("sha256sum --tag", "sha512"), ("shasum -a 256 -b", "sha256")] {
        let script = format!(
            "chmod 600 key; cd set; rm SHA256SUMS*
            find . -type f -exec {lister} {{}} + > ../list; mv ../list SHA256SUMS
            ssh-keygen -Y sign -f ../key -n file -O hashalg={hash} SHA256SUMS"
        );
        home.shell(&script).exits(0);
        assert_eq!(verify(&home, &["set"]).exits(0).json()["tally"]["pass"], 2, "{lister}");
    }
}

#[test]
fn a_bundle_with_a_damaged_start_is_not_taken_for_another_file() {
    let bundle = String::from_utf8(failing()).unwrap();
    for hidden in [bundle.replacen("entry", "entrx", 1), format!("# A note\n{bundle}")] {
        let home = with_set();
        home.write("set/hidden.jsonl", hidden);
        seal(&home).exits(0);
        assert_eq!(verify(&home, &["set"]).exits(1).codes(), ["entry-malformed"]);
    }
}

#[test]
fn not_even_force_replaces_the_evidence_that_is_being_read() {
    let home = with_set();
    for command in [
        "redact set/a.jsonl -o set/./a.jsonl",
        "redact set -o set",
        "verify set --trust key.pub --key key --attest set/a.jsonl",
        "verify set --trust key.pub --key key --attest set/SHA256SUMS",
    ] {
        home.shell(&format!("proofmark {command} --force")).exits(2).says("being read");
    }
    verify(&home, &["set"]).exits(0);
}
