//! What `seal` refuses to publish.

use base64::Engine as _;

use super::*;

/// Put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("ghp_{}", "a1B2c3".repeat(6))
}

fn seal_file(content: impl AsRef<[u8]>) -> Ran {
    let home = publisher();
    home.write("set/file", content);
    let ran = seal(&home);
    assert_eq!(home.list("set").len(), if ran.code == 0 { 3 } else { 1 });
    assert!(!ran.stderr.contains(&token()) && !ran.stderr.contains("alice"), "{}", ran.stderr);
    ran
}

#[cfg(unix)]
#[test]
fn the_command_that_it_names_fixes_the_leak_and_loses_nothing() {
    for (folder, twin) in [("it's $HOME/", "it's $HOME-public"), ("-x", "./-x-public"), ("taken", "taken-public-2")] {
        let (home, bundle) = (publisher(), approved(&json!({"token": token()}).to_string()).bundle());
        home.write("taken-public/other", "");
        home.write(&format!("{folder}/a.jsonl"), &bundle);
        let ran = home.run(&["seal", "--key", "key", "--", folder]).exits(2).says("a GitHub token in line 11.");
        shell(&home, ran.stderr.split('`').nth(1).unwrap()).exits(0);
        home.run(&["seal", "--key", "key", twin]).exits(0);
        verify(&home, &[twin]).exits(0);
        assert_eq!(home.read(&format!("{folder}/a.jsonl")), bundle);
        home.run(&["seal", "--key", "key", "--private", "--", folder]).exits(0);
    }
}

#[test]
fn it_promises_no_redaction_that_would_not_help() {
    let mut session = Session::new();
    session.turn([message("Go.")]).ungated(&token(), "inventory/get_stock", json!({}), "ok").done();
    let cut_short = approved(&token()).bundle().strip_suffix(b"\n").unwrap().to_vec();
    let log = json!({"type": "sandbox.created", "sandbox_id": "v1:local:/home/alice/box"}).to_string().into_bytes();
    for (content, why) in [(session.bundle(), "skeleton"), (cut_short, "not an intact"), (log, "not an intact")] {
        assert!(!seal_file(content).exits(2).says(why).stderr.contains("proofmark redact"));
    }
}

#[test]
fn the_signing_key_is_not_published_by_mistake() {
    seal_file(format!("one\n{}", *support::KEY.to_openssh().unwrap())).exits(2).says("a private key in line 2.");
}

#[test]
fn home_paths_are_found_however_they_are_spelt() {
    for path in [
        "/home/alice",
        "cwd=/Users/alice/work",
        "/root/.config",
        r#""\/home\/alice""#,
        r#""one\n/home/alice""#,
        "file:///home/alice",
        "?dir=%2Fhome%2Falice",
        r"C:\Users\alice",
        r#""c:\\\\Users\\\\alice""#,
        "/mnt/c/Users/alice",
        "/var/home/alice",
        "/home/élise",
        "v1:local:/var/lib/alice/.local/share/trueforge/sandboxes/1",
    ] {
        seal_file(format!("first\n{path}\n")).exits(2).says("a home path in line 2.");
    }
}

#[test]
fn what_only_resembles_a_home_path_is_sealed() {
    seal_file(
        r#"https://example.com/home/page GET /scim/v2/Users/7 /home/<user>/x /home/$USER src/home/view.rs ./root/a
        {base}/home/feed "at home\nnext" "\/api\/home\/feed" chroot/bin ~/x ~/.local/share/x
        "v1:local:/srv/trueforge/1" "v1:local:<redacted-host-path>/1""#,
    )
    .exits(0);
}

#[test]
fn a_credential_is_found_in_uploads_and_in_utf16() {
    let upload = base64::engine::general_purpose::STANDARD.encode(format!("TOKEN={}\n", token()));
    seal_file(approved(&format!("data:text/plain;base64,{upload}")).bundle()).exits(2).says("proofmark redact");
    let wide: Vec<u8> = format!("\u{FEFF}{}", token()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    seal_file(wide).exits(2).says("a GitHub token");
    seal_file(b"\x89PNG\0\0").exits(0).says("Only text is searched");
}

#[test]
fn a_credential_is_found_however_it_is_spelt_and_however_long() {
    let (tail, long) = (&token()[1..], "a1".repeat(600));
    for credential in [
        format!(r"\u0067{tail}"),
        format!(r"\\\\u0067{tail}"),
        format!(r"\x67{tail}"),
        format!("%2567{tail}"),
        format!(r#"\"one\\n{}\""#, token()),
        format!("Bearer {long}"),
        format!("eyJ{long}.eyJ{long}.{long}"),
        format!(r"postgres:\/\/app:{}@db", "hunter2"),
        format!("postgres://app:{}@db", "p%23ss%2Fw0rd"),
    ] {
        for filler in ["word ", "https://example.com/a "] {
            let filler = filler.repeat(300);
            seal_file(format!("{filler}\n{filler}{credential} {filler}")).exits(2).says("in line 2.");
        }
    }
}

#[test]
fn a_credential_is_found_across_the_edge_of_a_read() {
    for before in ((128 << 10) - 45..=128 << 10).step_by(15).chain([(256 << 10) - 20]) {
        for filler in ["\n", "."] {
            let line = if filler == "\n" { before + 1 } else { 1 };
            let content = format!("{}{}{}", filler.repeat(before), token(), filler.repeat(200_000));
            seal_file(content).exits(2).says(&format!("in line {line}."));
        }
    }
}
