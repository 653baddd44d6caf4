//! `--probe`.

use std::time::Duration;

use proofmark::Digest;
use proofmark::internals::probe::{CONTENT_BYTES, ProbeReading, Probes};
use serde_json::json;

use crate::recorder::site::GATED;
use crate::recorder::stand_in::StandIn;
use crate::support::home::Home;
use crate::support::http::{Response, Stub};

fn read(source: &str, timeout: u64) -> proofmark::Result<ProbeReading> {
    Ok(Probes::new(vec![format!("p={source}").parse()?], Duration::from_secs(timeout))?.read()?.remove(0))
}

#[test]
fn exact_bytes_are_hashed_and_short_text_is_kept() {
    let home = Home::new();
    let cases = [(b"\xEF\xBB\xBFa\r\n".to_vec(), true), (vec![0xFF], false), (vec![b'a'; CONTENT_BYTES + 9], false)];
    for (bytes, kept) in cases {
        home.write("the state", &bytes);
        let path = home.path("the state").display().to_string();
        for source in [format!("file:{path}"), format!("FILE://{path}"), format!("command:cat '{path}'")] {
            let reading = read(&source, 60).unwrap();
            assert_eq!(
                (reading.sha256, reading.content.map(String::into_bytes)),
                (Digest::of(&bytes), kept.then(|| bytes.clone()))
            );
        }
    }
}

#[test]
fn only_a_file_may_be_empty() {
    let (home, stub) = (Home::new(), Stub::start(|_| Response::Json(200, String::new())));
    for source in [&stub.url(), "command:false | sort", "command:echo"] {
        assert!(read(source, 60).unwrap_err().message.contains("gave nothing"), "{source}");
    }
    home.write("state", "");
    assert_eq!(read(&format!("file:{}", home.path("state").display()), 60).unwrap().sha256, Digest::of(""));
}

#[test]
fn a_failure_is_never_a_reading_and_shows_no_secret() {
    let stub = Stub::start(|request| match &request.target[..2] {
        "/e" => Response::Json(500, "{}".to_owned()),
        "/r" => Response::bytes("HTTP/1.1 302 Found\r\nlocation: /ok\r\ncontent-length: 0\r\n\r\n"),
        "/s" => Response::bytes("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{}"),
        _ => Response::Json(200, "{}".to_owned()),
    });
    assert!(read(&format!("{}/ok", stub.url()), 60).is_ok());
    let urls = ["error", "redirect", "short"].map(|path| format!("{}/{path}?key=hunter2", stub.url()));
    let others = [
        "file:hunter2",
        "command:echo hunter2; false",
        "command:exec sleep 60 # hunter2",
        "hunter2",
        "command:",
        "ftp://hunter2",
    ];
    for source in urls.iter().map(String::as_str).chain(others) {
        assert!(!read(source, 1).unwrap_err().message.contains("hunter2"), "{source}");
    }
}

#[test]
fn a_probe_gets_no_credentials_and_leaves_only_its_name() {
    let (server, mut site) = StandIn::start();
    site.environment.extend([("TRUEFORGE_TOKEN", "hunter2".to_owned()), ("TRUEFORGE_COOKIE", "a=hunter2".to_owned())]);
    site.environment.push(("PROOFMARK_MCP_TOKEN_MAIL", "hunter2".to_owned()));
    let echo = Stub::start(|request| Response::Json(200, json!(request.headers).to_string()));
    let (session, headers) = (site.session(&GATED), format!("headers={}/hunter2", echo.url()));
    let record = |probes: &[&str]| site.run(&[&["record", &session, "--extend", "-o", "s.jsonl"], probes].concat());
    record(&["--probe", &headers, "--probe", "env=command:env # hunter2"]).exits(0);
    let bundle = site.text("s.jsonl");
    assert!(bundle.contains("user-agent") && bundle.contains("HOME=") && !bundle.contains("hunter2"), "{bundle}");
    record(&["--probe", "a=file:x", "--probe", "a=file:y"]).exits(2).says("two probes are named a");

    server.forge().begin(&session, &json!({"input": []}));
    record(&["--probe", &headers]).exits(2).says("no probe was read");
    assert_eq!(site.text("s.jsonl").matches(r#""kind":"probe""#).count(), 2);
}
