//! Input that is far too large, or that never ends.

use std::io::Write as _;

use super::*;

/// A line of 4 GiB that starts with `start`, in a file that takes no room on disk.
fn huge(home: &Home, name: &str, start: &str) {
    home.write(name, "");
    let mut file = std::fs::File::create(home.path(name)).unwrap();
    file.write_all(start.as_bytes()).unwrap();
    file.set_len(4 << 30).unwrap();
}

/// Runs `script` with 1 GiB of memory, and ends it if it hangs.
fn capped(home: &Home, script: &str) -> Ran {
    home.write("script", script);
    home.shell("ulimit -d 1048576; timeout 120 sh script")
}

const STARTS: [&str; 5] = [
    "",
    r#"{"entry":{"body":{"a":""#,
    r#"{"receipt":{"receiptId":"r","contractHash":""#,
    r#"{"type":"model.message","content":""#,
    r#"data: {"type":"turn.created","id":""#,
];

#[test]
#[ignore = "needs sparse files, and timeout from coreutils"]
fn every_reader_refuses_a_line_of_4_gib_within_1_gib_of_memory() {
    let home = with_set();
    for start in STARTS {
        huge(&home, "huge", start);
        home.write("start", start);
        let endless = "{ cat start; tr '\\0' a </dev/zero; } |";
        for (before, input) in [("", "huge"), (endless, "-")] {
            for command in ["proofmark verify", "verify-receipt", "proofmark import --key key -o out"] {
                let ran = capped(&home, &format!("{before} {command} {input}")).exits(2);
                // Some inputs are refused by their start, before the limit is reached.
                let by_its_start = match start {
                    "" => ["nothing but zero bytes", "it has no events"].as_slice(),
                    _ if start.starts_with(r#"{"entry""#) => &["is already a bundle"],
                    _ => &[],
                };
                let said = format!("{}{}", ran.stdout, ran.stderr);
                let mut reasons = by_its_start.iter().chain(&["over the limit of 64 MiB"]);
                assert!(reasons.any(|reason| said.contains(reason)), "{command} {input}, from {start}: {said}");
            }
        }
        let reason = if start.starts_with(r#"{"entry""#) { "over the limit of 64 MiB" } else { "is not a bundle" };
        capped(&home, "proofmark redact huge -o out").exits(2).says(reason);
        assert!(!home.path("out").exists());
    }
    for command in ["verify set --trust", "verify set --policy", "redact set -o out --policy", "seal set --force --key"]
    {
        capped(&home, &format!("proofmark {command} huge")).exits(2).says("over the limit");
    }
    for name in ["set/SHA256SUMS", "set/SHA256SUMS.sig"] {
        huge(&home, name, "");
        capped(&home, "proofmark verify set --trust key.pub").exits(2).says("over the limit");
        capped(&home, "proofmark seal set --force --key key").exits(2).says("fails its own list");
        capped(&home, "proofmark seal set --force --accept-changes --key key").exits(0);
    }
}

#[test]
#[ignore = "needs sparse files, and timeout from coreutils"]
fn a_bundle_with_a_line_of_4_gib_is_not_sealed_and_does_not_pass_in_a_set() {
    let home = with_set();
    huge(&home, "set/a.jsonl", STARTS[1]);
    for audience in ["", "--private"] {
        capped(&home, &format!("proofmark seal set --force --key key {audience}")).exits(2).says("limit");
    }
    capped(&home, "proofmark verify set --trust key.pub").exits(1).says("file-altered");
}

#[test]
#[ignore = "needs mkfifo and timeout from coreutils"]
fn a_pipe_or_a_device_in_a_folder_hangs_nothing() {
    for make in ["mkfifo", "ln -s /dev/zero"] {
        for name in ["extra", "README.txt", "SHA256SUMS", "SHA256SUMS.sig", "judgment_run_artifact.json"] {
            let home = with_set();
            home.shell(&format!("rm -f set/{name}; {make} set/{name}")).exits(0);
            for command in ["proofmark verify set --trust key.pub", "verify-receipt set --trust key.pub"] {
                let ran = capped(&home, command);
                assert!((1..=3).contains(&ran.code), "{command}, with {name}: {ran:?}");
                ran.says("not a regular file");
            }
            capped(&home, "proofmark verify set/a.jsonl --trust key.pub").exits(0);
            capped(&home, "proofmark redact set -o out").exits(2).says("not a regular file");
            let (code, words) = if name.starts_with("SHA256SUMS") { (0, "Sealed") } else { (2, "not a regular file") };
            capped(&home, "proofmark seal set --key key --force --accept-changes").exits(code).says(words);
        }
    }
}
