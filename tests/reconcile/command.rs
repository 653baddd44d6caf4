//! What a user types and sees.

use super::*;
use crate::support::KEY;
use crate::support::home::{Home, Ran};

/// A home with `session.jsonl`, the witness's folder `log`, the key that sealed both, and a policy.
fn home_with(scene: &Scene) -> Home {
    let home = Home::new();
    home.write("session.jsonl", scene.session.bundle());
    scene.log().iter().for_each(|(name, bytes)| home.write(&format!("log/{name}"), bytes));
    home.write("trusted", KEY.public_line().unwrap());
    home.write("policy.toml", DECLARED);
    home
}

fn run(home: &Home, line: &str) -> Ran {
    home.run_line(&format!("{line} --trust trusted --policy policy.toml"))
}

fn with_hidden_write() -> Scene {
    let mut scene = Scene::preloaded();
    scene.command(Scene::hidden_write).done();
    scene
}

#[test]
fn a_hidden_call_is_shown_under_its_command_in_every_view() {
    let home = home_with(&with_hidden_write());
    run(&home, "verify session.jsonl").exits(3).says("Pass its folder with --witness");
    let place = "witness-00000001.jsonl, entry 4";
    run(&home, "verify session.jsonl --witness log").exits(1).says("from a sandbox command").says(place);
    run(&home, "writes session.jsonl --witness log --format csv").exits(1).says(APPEND_NOTE).says(place);
    let timeline = run(&home, "show session.jsonl --witness log").exits(1).says("witness-write-unapproved").stdout;
    run(&home, "show session.jsonl --witness log --html page.html").exits(1).says("witness: fail");
    let page = home.text("page.html");
    assert!(page.contains("--witness log"));
    for view in [timeline, page] {
        let after_command = view.split_once("python job.py").unwrap().1;
        let after_label = after_command.split_once("Called from the sandbox").unwrap().1;
        assert!(after_label.split_once("from a script").unwrap().1.contains("Sandbox result"), "{view}");
    }
}

#[test]
fn a_hidden_call_has_a_json_line_of_its_own() {
    let home = home_with(&with_hidden_write());
    let lines = |options: &str| -> Vec<Value> {
        let printed = run(&home, &format!("show session.jsonl --witness log --format jsonl{options}"))
            .exits(1)
            .says("witness: fail")
            .stdout;
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let all = lines("");
    let [command, hidden] = all.array_windows().find(|[_, next]| next["kind"] == "witnessed").unwrap();
    assert_eq!((&command["tools"], &command["entry"]), (&json!(["exec"]), &hidden["entry"]));
    assert_eq!(hidden["tools"], json!([APPEND_NOTE]));
    let told = ["cause", "outcome", "arguments_excerpt", "place"].map(|key| hidden["witnessed"][key].as_str().unwrap());
    assert_eq!(told, ["command", "ran", r#"{"text":"from a script"}"#, "witness-00000001.jsonl, entry 4"]);
    assert_eq!(lines(" --tool inventory/append_note"), std::slice::from_ref(hidden));
}

#[test]
fn a_log_inside_a_set_is_used_only_under_a_trusted_key() {
    let (scene, home) = (with_hidden_write(), Home::new());
    home.write("set/session.jsonl", scene.session.bundle());
    scene.log().iter().for_each(|(name, bytes)| home.write(&format!("set/log/{name}"), bytes));
    home.write("policy.toml", DECLARED);
    home.run(&["keygen", "-o", "publisher"]).exits(0);
    home.run(&["seal", "set", "--key", "publisher"]).exits(0);
    home.write("trusted", home.read("publisher.pub"));
    run(&home, "verify set").exits(3).says("signer-untrusted").says("witness-does-not-cover");
    home.write("trusted", [home.read("publisher.pub"), KEY.public_line().unwrap().into()].concat());
    run(&home, "verify set").exits(1).says("witness-write-unapproved");
    run(&home, "verify set --witness set/log").exits(1).says("witness-write-unapproved");
}

#[test]
fn a_log_that_is_altered_or_absent_acquits_nobody() {
    let mut scene = Scene::preloaded();
    let home = home_with(scene.command(|scene| scene).done());
    run(&home, "verify session.jsonl --witness log").exits(0);
    run(&home, "verify session.jsonl --witness session.jsonl").exits(2).says("a witness's log is a folder");
    run(&home, "verify session.jsonl --witness nowhere").exits(2).says("cannot read nowhere");
    home.write("empty/notes.txt", "");
    run(&home, "verify session.jsonl --witness empty").exits(2).says("holds no witness's log");
    let segment = "log/witness-00000001.jsonl";
    home.write(segment, home.text(segment).replace("get_stock", "get_socks"));
    run(&home, "verify session.jsonl --witness log").exits(1).says("witness-does-not-cover");
    run(&home, "show session.jsonl --witness log").exits(1).says("witness-does-not-cover");
}

#[test]
fn an_attestation_names_the_segments_that_the_verdict_rests_on() {
    let mut scene = Scene::preloaded();
    let home = home_with(scene.write("a", 1).done());
    home.run(&["keygen", "-o", "verifier"]).exits(0);
    run(&home, "verify session.jsonl --witness log --attest verdict.json --key verifier").exits(0);
    let bundle: Value = serde_json::from_slice(&home.read("verdict.json")).unwrap();
    let payload = bundle["dsseEnvelope"]["payload"].as_str().unwrap();
    let payload = base64::Engine::decode(&base64::engine::general_purpose::STANDARD, payload).unwrap();
    let statement: Value = serde_json::from_slice(&payload).unwrap();
    let names: Vec<_> = statement["subject"].as_array().unwrap().iter().map(|subject| &subject["name"]).collect();
    assert_eq!(json!(names), json!(["log/witness-00000001.jsonl", "session.jsonl"]));
}
