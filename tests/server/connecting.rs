//! Addresses, credentials and output names.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::server::{BUNDLE, home, recording};
use crate::support::captures::Capture;
use crate::support::home::{Ran, words};
use crate::support::http::{Response, Stub};

#[test]
fn each_credential_reaches_the_server_and_nothing_else() {
    let capture = Capture::load("write-approved");
    let basic = "Basic bWU6czNjckB0";
    let cases: [(&str, &[(&str, &str)], _); 6] = [
        ("", &[("TRUEFORGE_TOKEN", "s3cr3t\r\n")], [Some("Bearer s3cr3t"), None]),
        ("", &[("TRUEFORGE_TOKEN", "bearer s3cr3t")], [Some("Bearer s3cr3t"), None]),
        ("", &[("TRUEFORGE_COOKIE", "id_token=s3cr3t"), ("TRUEFORGE_TOKEN", "")], [None, Some("id_token=s3cr3t")]),
        ("me:s3cr%40t@", &[], [Some(basic), None]),
        ("", &[("TRUEFORGE_BASIC_AUTH", "me:s3cr@t")], [Some(basic), None]),
        ("me:s3cr%40t@", &[("TRUEFORGE_TOKEN", "s3cr3t")], [Some(basic), Some("id_token=s3cr3t")]),
    ];
    let home = home();
    for (user, variables, wanted) in cases {
        let routes = capture.routes.clone();
        let gateway = Stub::start(move |request| {
            let sent = ["authorization", "cookie"].map(|name| request.headers.get(name).map(String::as_str));
            match request.target.strip_prefix("/agents/forge") {
                Some(target) if sent == wanted => routes.answer(target),
                _ => Response::error(401, &format!("refused {sent:?}")),
            }
        });
        let run = |prefix| {
            Ran::of(
                recording(&home, &capture, &format!("http://{user}{}{prefix}", gateway.address))
                    .envs(variables.iter().copied()),
            )
        };
        let (accepted, refused) =
            (run("/agents/forge/").exits(0), run("").exits(2).says("401").says("TRUEFORGE_TOKEN"));
        let everything = format!("{accepted:?}{refused:?}{}", home.text(BUNDLE));
        assert!(!everything.contains("s3cr") && !everything.contains("bWU6"), "{refused:?}");
    }
}

#[test]
fn neither_a_redirect_nor_a_proxy_takes_credentials_elsewhere() {
    let (capture, home) = (Capture::load("write-approved"), home());
    let visits = Arc::new(AtomicUsize::new(0));
    let counter = visits.clone();
    let elsewhere = Stub::start(move |_| Response::error(500, &counter.fetch_add(1, SeqCst).to_string()));
    let redirect = format!("HTTP/1.1 302 Found\r\nlocation: {}\r\ncontent-length: 0\r\n\r\n", elsewhere.url());
    let server = Stub::start(move |_| Response::bytes(&redirect));
    let mut command = recording(&home, &capture, &server.url());
    Ran::of(command.env("TRUEFORGE_TOKEN", "s3cr3t").env("http_proxy", elsewhere.url()))
        .exits(2)
        .says("redirects are not followed");
    assert_eq!(visits.load(SeqCst), 0);
}

#[test]
#[ignore = "needs IPv6 on loopback"]
fn localhost_may_answer_on_ipv6_alone() {
    let (capture, home) = (Capture::load("write-approved"), home());
    let routes = capture.routes.clone();
    let server = Stub::start_on("[::1]:0", move |request| routes.answer(&request.target));
    Ran::of(&mut recording(&home, &capture, &format!("http://localhost:{}", server.address.port()))).exits(0);
}

#[test]
#[ignore = "needs openssl and socat"]
fn tls_is_verified() {
    let (capture, home) = (Capture::load("write-approved"), home());
    let server = capture.routes.serve();
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout tls.key -out tls.pem \
                -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    Ran::of(&mut home.program("openssl", &words(make))).exits(0);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let listen = format!("OPENSSL-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,cert=tls.pem,key=tls.key,verify=0");
    let mut front =
        home.program("socat", &["-lf", "socat.log", &listen, &format!("TCP:{}", server.address)]).spawn().unwrap();
    (0..500)
        .take_while(|_| std::net::TcpStream::connect(("127.0.0.1", port)).is_err())
        .for_each(|_| std::thread::sleep(Duration::from_millis(20)));
    let url = format!("https://localhost:{port}");
    let (stranger, known) = (
        Ran::of(&mut recording(&home, &capture, &url)),
        Ran::of(recording(&home, &capture, &url).env("SSL_CERT_FILE", "tls.pem")),
    );
    front.kill().and_then(|()| front.wait()).unwrap();
    stranger.exits(2).says("SSL_CERT_FILE");
    known.exits(0);
}

#[test]
fn requests_overlap_within_a_bound() {
    let (capture, home) = (Capture::load("long-session"), home());
    let (routes, load) = (capture.routes.clone(), Arc::new(Mutex::new((0, 0))));
    let gauge = load.clone();
    let server = Stub::start(move |request| {
        let change = |by: i32| {
            let (now, most) = &mut *gauge.lock().unwrap();
            *now += by;
            *most = (*most).max(*now);
        };
        change(1);
        std::thread::sleep(Duration::from_millis(50));
        change(-1);
        routes.answer(&request.target)
    });
    Ran::of(&mut recording(&home, &capture, &server.url())).exits(0).says("55 turns");
    assert!((2..=40).contains(&load.lock().unwrap().1));
}

#[test]
fn the_version_comes_from_health_or_from_the_api_description() {
    let home = home();
    for (path, body) in [
        ("/healthz", r#"{"status":"ok","version":"0.185.1"}"#),
        ("/api/v1/openapi.json", r#"{"info":{"version":"0.185.1"}}"#),
    ] {
        let mut capture = Capture::load("plain-chat");
        capture.routes.0.insert(path.to_owned(), (200, body.to_owned()));
        Ran::of(&mut recording(&home, &capture, &capture.routes.serve().url())).exits(0);
        home.run(&["verify", BUNDLE]).exits(0).says("TrueForge 0.185.1");
    }
}

#[test]
fn bundles_are_named_after_their_sessions_and_never_replaced_unasked() {
    let (first, second, home) = (Capture::load("plain-chat"), Capture::load("write-approved"), home());
    let mut routes = first.routes.clone();
    routes.0.extend(second.routes.0.clone());
    let server = routes.serve();
    let run = |arguments: &[&str]| {
        Ran::of(home.command(&[&["record"], arguments].concat()).env("TRUEFORGE_BASE_URL", server.url()))
    };
    let absent = "01mbakcpnjhtfrxzcv42absent";
    run(&[&first.session, absent, "../escape", &second.session, "-o", "out"])
        .exits(2)
        .says(&format!("has no session {absent}"));
    assert_eq!(home.list("out"), [&first.session, &second.session].map(|session| format!("{session}.jsonl")));
    let name = format!("{}.jsonl", first.session);
    assert_eq!(run(&[&first.session]).exits(0).stdout.trim(), name);
    let earlier = home.read(&name);
    run(&[&first.session]).exits(2).says("--force");
    assert_eq!(home.read(&name), earlier);
    run(&[&first.session, "--server", "localhost:8790"]).exits(2).says("not an http or https URL");
}
