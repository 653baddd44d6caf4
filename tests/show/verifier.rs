//! The verifier page, which `web/build.sh` makes, held to the command in real browsers.

use std::path::{Path, PathBuf};

use super::driver::Browser;
use super::home_with_set;
use super::verifier_page::Verifier;
use crate::support::captures::{Capture, WRITES_DECLARED};
use crate::support::home::{Home, Ran};
use crate::support::http::{Response, Stub};
use crate::support::{KEY, project};

fn verdict_of_command(home: &Home, evidence: &Path, options: &[(&str, &Path)]) -> String {
    let mut command = home.command(&["verify", "--format", "json"]);
    options.iter().for_each(|(slot, path)| _ = command.arg(format!("--{slot}")).arg(path));
    Ran::of(command.arg(evidence)).json()["verdict"].as_str().unwrap().to_owned()
}

fn zip(home: &Home, folder: &Path, name: &str) -> PathBuf {
    let mut zip = home.program("zip", &["-qry"]);
    Ran::of(zip.arg(home.path(name)).arg(folder.file_name().unwrap()).current_dir(folder.parent().unwrap())).exits(0);
    home.path(name)
}

fn agrees_with_the_command(browser: Browser) {
    let (verifier, home) = (Verifier::open(browser), Home::new());
    let mut seen = std::collections::BTreeSet::new();
    let mut compare = |files: &[PathBuf], options: &[(&str, &Path)]| {
        options.iter().for_each(|(slot, path)| _ = verifier.choose(slot, path));
        for file in files {
            let answer = verifier.choose("evidence", file).verify();
            assert_eq!(answer.verdict, verdict_of_command(&home, file, options), "{}: {answer:?}", file.display());
            assert!(!answer.text.contains("could not be written"), "{}: {answer:?}", file.display());
            seen.insert(answer.verdict);
        }
    };
    let table = std::fs::read_to_string(project("tests/conformance/expected.tsv")).unwrap();
    let files = table.lines().skip(1).map(|row| project("tests/conformance").join(row.split('\t').next().unwrap()));
    compare(&files.collect::<Vec<_>>(), &[("trust", &project("tests/conformance/allowed_signers"))]);

    let save = |capture: &Capture| {
        let name = format!("{}.jsonl", capture.name);
        capture.try_bundle().ok().map(|bundle| home.write(&name, bundle)).map(|()| home.path(&name))
    };
    home.write("key.pub", KEY.public_line().unwrap());
    home.write("policy.toml", WRITES_DECLARED);
    let captures: Vec<_> = Capture::all().iter().filter_map(save).collect();
    compare(&captures, &[("trust", &home.path("key.pub")), ("policy", &home.path("policy.toml"))]);
    assert_eq!(Vec::from_iter(seen), ["error", "fail", "pass", "unproven"]);

    let verifier = Verifier::open(verifier.0);
    verifier.choose("trust", &project("docs/allowed_signers"));
    let answer = verifier.choose("evidence", &zip(&home, &project("evidence"), "evidence.zip")).verify();
    assert_eq!(answer.verdict, "pass", "{answer:?}");
    assert!(verifier.report().contains("proofmark verify evidence --trust allowed_signers"));
}

#[test]
#[ignore = "needs the verifier page, chromium, chromedriver and zip"]
fn its_verdicts_are_the_commands_in_chromium() {
    agrees_with_the_command(Browser::start());
}

#[test]
#[ignore = "needs the verifier page, firefox, geckodriver and zip"]
fn its_verdicts_are_the_commands_in_firefox() {
    agrees_with_the_command(Browser::firefox());
}

#[test]
#[ignore = "needs the verifier page, chromium, chromedriver and zip"]
fn a_folder_passes_only_whole_and_under_the_right_key() {
    let home = home_with_set(&[
        ("a.jsonl", Capture::load("write-approved").bundle()),
        ("b/c.jsonl", Capture::load("write-denied").bundle()),
    ]);
    let verifier = Verifier::open(Browser::start());
    assert_eq!(verifier.drop_on("evidence", &home.path("set")).verify().verdict, "unproven");

    verifier.choose("trust", &home.path("key.pub")).wait_for("document.querySelector('#keys pre')");
    assert!(verifier.text_of("#keys").contains(&KEY.public().to_string()));
    assert_eq!(verifier.0.eval("document.getElementById('verdict').hidden"), true, "a stale verdict stays");
    let answer = verifier.verify();
    assert!(answer.verdict == "pass" && answer.text.contains("2 of 2 pass"), "{answer:?}");
    assert!(verifier.report().contains("inventory/set_stock"));
    let follow = "(document.querySelector('nav a[href=\"#again\"]').click(), scrollY > 0)";
    assert_eq!(verifier.0.eval_in_frame(follow), true, "a link in the report leads nowhere");
    assert_eq!(verifier.0.complaints(), serde_json::json!([]));

    home.remove("set/b/c.jsonl");
    let answer = verifier.choose("evidence", &home.path("set")).verify();
    assert!(answer.verdict == "fail" && answer.text.contains("b/c.jsonl is listed, but absent"), "{answer:?}");
}

#[test]
#[ignore = "needs the verifier page, chromium, chromedriver and zip"]
fn a_witness_settles_what_it_does_for_the_command() {
    let (verifier, folder) = (Verifier::open(Browser::start()), project("evidence/witnessed"));
    verifier.choose("trust", &project("docs/allowed_signers"));
    assert_eq!(verifier.choose("evidence", &folder.join("script-reads.jsonl")).verify().verdict, "unproven");
    assert_eq!(verifier.choose("witness", &folder.join("log")).verify().verdict, "pass");
}

#[cfg(unix)]
#[test]
#[ignore = "needs the verifier page, chromium, chromedriver and zip"]
fn what_it_cannot_check_is_named_and_is_no_pass() {
    let home = home_with_set(&[("a.jsonl", Capture::load("write-approved").bundle())]);
    let verifier = Verifier::open(Browser::start());
    verifier.choose("trust", &home.path("key.pub"));
    let refuses = |evidence: &Path, why: &str| {
        let answer = verifier.choose("evidence", evidence).verify();
        assert!(answer.verdict == "error" && answer.text.contains(why), "{answer:?}");
    };
    let whole = std::fs::read(zip(&home, &home.path("set"), "whole.zip")).unwrap();
    home.write("cut.zip", &whole[..whole.len() / 2]);
    refuses(&home.path("cut.zip"), "cut.zip cannot be unpacked");
    std::os::unix::fs::symlink("a.jsonl", home.path("set/link")).unwrap();
    refuses(&zip(&home, &home.path("set"), "linked.zip"), "set/link is a link");

    let pinned = format!("{{ path = 'expected.json', sha256 = '{}' }}", "0".repeat(64));
    home.write("policy.toml", format!("[[values]]\nvalue = {{ answer = '' }}\nequals = {pinned}"));
    verifier.choose("policy", &home.path("policy.toml"));
    refuses(&home.path("whole.zip"), "expected.json");
}

#[test]
#[ignore = "needs the verifier page, chromium and chromedriver"]
fn nothing_can_leave_the_page_and_it_is_small() {
    let (sender, asked) = std::sync::mpsc::channel();
    let server = Stub::start(move |request| {
        sender.send(request.target.clone()).unwrap();
        Response::Json(200, "{}".to_owned())
    });
    let (verifier, url) = (Verifier::open(Browser::start()), server.url());
    let fetching = format!("fetch('{url}', {{mode: 'no-cors'}}).then(() => 'sent', () => 'refused')");
    let in_worker = serde_json::json!(format!("{fetching}.then(postMessage)"));
    let tries = [
        fetching,
        format!(
            "new Promise(done => new Worker(URL.createObjectURL(new Blob([{in_worker}]))).onmessage = got => done(got.data))"
        ),
        format!("new Promise(done => Object.assign(new Image(), {{onerror: () => done('refused'), src: '{url}'}}))"),
    ];
    tries.iter().for_each(|attempt| assert_eq!(verifier.0.eval(attempt), "refused", "{attempt}"));
    assert_eq!(asked.try_iter().collect::<Vec<_>>(), [""; 0]);
    assert!(std::fs::metadata(std::env::var_os("VERIFIER_PAGE").unwrap()).unwrap().len() < 5_000_000);
}

#[test]
#[ignore = "needs the page that web/build.sh makes"]
fn the_page_can_be_sealed_into_a_release() {
    let home = Home::with_key();
    home.write("dist/proofmark-verifier.html", std::fs::read(std::env::var_os("VERIFIER_PAGE").unwrap()).unwrap());
    home.run_line("seal dist --key key").exits(0).says("1 file");
}
