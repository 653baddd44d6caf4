//! The report in each format.

use support::captures::Capture;

use super::*;

const MARKUP: &str = "<b>&\"]]>[a](b){0}\u{1B}[2J\u{9B}\u{7F}\u{202E}\u{FFFF}\nPASS";

/// A home with a set that has every verdict in it, and markup wherever the evidence chooses the text.
fn varied() -> Home {
    let (home, mut session) = (with_set(), Session::new());
    session.turn([message("Go.")]).ungated("c1", &format!("inventory/{MARKUP}"), json!({}), "ok").done();
    home.write("set/unproven & #1%.jsonl", session.bundle());
    home.write("set/fail.jsonl", failing());
    home.write("set/error.jsonl", String::from_utf8(passing()).unwrap().replace('\n', "\r\n"));
    seal(&home).exits(0);
    home.write("set/stray", "");
    home
}

fn report(home: &Home, format: &str) -> String {
    home.run(&["verify", "set", "absent", "--trust", "key.pub", "--format", format])
        .exits(1)
        .says("write-without-approval")
        .stdout
}

/// Forbids what the published schema merely leaves open for later releases.
fn close(schema: &mut Value) {
    if schema["type"] == "object" && schema["properties"].is_object() {
        schema["additionalProperties"] = false.into();
    }
    for (_, inner) in schema.as_object_mut().into_iter().flatten().filter(|(_, inner)| inner.is_object()) {
        close(inner);
    }
}

#[test]
fn the_json_report_is_exactly_as_its_schema_says() {
    let mut schema =
        serde_json::from_slice(&std::fs::read(support::project("schemas/report.schema.json")).unwrap()).unwrap();
    close(&mut schema);
    let schema = jsonschema::validator_for(&schema).unwrap();
    let home = varied();
    for capture in Capture::all() {
        capture.try_bundle().into_iter().for_each(|bundle| home.write(&format!("captures/{}", capture.name), bundle));
    }
    home.write("policy.toml", support::captures::WRITES_DECLARED);
    let waived = home.run(&["verify", "set", "--allow-unsigned", "--format", "json"]);
    for mut report in [verify(&home, &["set", "absent", "captures", "--policy", "policy.toml"]).json(), waived.json()] {
        let errors: Vec<_> =
            schema.iter_errors(&report).map(|error| format!("{}: {error}", error.instance_path())).collect();
        assert_eq!(errors, [""; 0]);
        report["results"][0]["novel"] = true.into();
        assert!(!schema.is_valid(&report));
    }
}

#[test]
fn the_evidence_controls_no_terminal_in_any_format() {
    let home = varied();
    home.write(&format!("set/{}", MARKUP.replace('/', "")), "");
    for format in ["text", "json", "junit", "sarif"] {
        let mut command = home.command(&["verify", "set", "--trust", "key.pub", "--format", format]);
        let report = Ran::of(command.env("CLICOLOR_FORCE", "1")).exits(1).says("write-without-approval").stdout;
        assert!(!report.contains(['\u{9B}', '\u{7F}', '\u{202E}']) && !report.contains("\u{1B}[2J"), "{format}");
        assert!(!report.contains("\nPASS"), "{format}");
    }
    assert!(report(&home, "json").contains(r"\u009b\u007f\u202e"));
    assert_eq!(verify(&home, &["set"]).json()["results"][3]["writes"][0]["tool"], format!("inventory/{MARKUP}"));
}

#[test]
fn junit_shows_nothing_but_a_pass_as_green() {
    let report = report(&varied(), "junit");
    for expected in [
        r#"<testsuites name="proofmark" tests="21" failures="3" errors="2">"#,
        r#"<testcase classname="set/a.jsonl" name="approvals"/>"#,
        r#"<failure type="fail" message="fail write-without-approval: inventory/set_stock "#,
        r#"<testsuite name="set/unproven &amp; #1%.jsonl" tests="4" failures="1" errors="0">"#,
        r#"<failure type="unproven" "#,
        r#"<error type="error" message="cannot read absent: "#,
        "inventory/&lt;b&gt;&amp;&quot;]]&gt;",
    ] {
        assert!(report.contains(expected), "no {expected} in {report}");
    }
}

#[test]
fn sarif_points_at_the_line_of_the_call() {
    let home = varied();
    let log: Value = serde_json::from_str(&report(&home, "sarif")).unwrap();
    let run = &log["runs"][0];
    let place = |result: &Value| result["locations"][0]["physicalLocation"].clone();
    let found: Vec<_> =
        results(run).iter().map(|result| json!([result["level"], place(result)["artifactLocation"]["uri"]])).collect();
    assert_eq!(
        json!(found),
        json!([
            ["error", "set/error.jsonl"],
            ["error", "set/fail.jsonl"],
            ["warning", "set/unproven%20%26%20%231%25.jsonl"],
            ["warning", "set/SHA256SUMS"],
            ["error", "absent"]
        ])
    );
    let line = place(&results(run)[1])["region"]["startLine"].as_u64().unwrap() as usize;
    assert!(home.text("set/fail.jsonl").lines().nth(line - 1).unwrap().contains("model.message"));
    assert!(results(run)[2]["message"]["text"].as_str().unwrap().contains(r"\[a\](b){{0}}"));
    for result in results(run) {
        assert!(run["tool"]["driver"]["rules"].as_array().unwrap().iter().any(|rule| rule["id"] == result["ruleId"]));
    }
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    let unread = results(run).last().unwrap();
    assert_eq!(unread["ruleId"], "not-judged");
    assert!(unread["message"]["text"].as_str().unwrap().starts_with("cannot read absent"));
}

#[test]
fn sarif_keeps_the_worst_of_too_many_results_and_says_so() {
    let home = Home::with_key();
    home.write("z.jsonl", failing());
    let absent: Vec<_> = (0..5_001).map(|number| number.to_string()).collect();
    let sarif = |absent: &[String]| {
        let mut command = home.command(&["verify", "--trust", "key.pub", "--format", "sarif"]);
        Ran::of(command.args(absent).arg("z.jsonl")).exits(1).says("write-without-approval").json()["runs"][0].take()
    };
    let (full, over) = (sarif(&absent[2..]), sarif(&absent));
    assert_eq!([results(&full).len(), results(&over).len()], [5_000; 2]);
    assert_eq!([&full["properties"]["results_left_out"], &over["properties"]["results_left_out"]], [0, 3]);
    assert_eq!(results(&over)[0]["ruleId"], "write-without-approval");
    assert!(results(&over)[4_999]["message"]["text"].as_str().unwrap().starts_with("3 more results"));
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let home = varied();
    for format in ["text", "json", "junit", "sarif"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Ran::of(home.command(&["verify", "set", "--trust", "key.pub", "--format", format]).stdout(writer)).exits(1);
    }
}

#[test]
#[ignore = "needs xmllint, check-jsonschema, and the paths of their schemas in JUNIT_SCHEMA and SARIF_SCHEMA"]
fn junit_and_sarif_meet_their_schemas() {
    let home = varied();
    for (format, variable, checker) in [
        ("junit", "JUNIT_SCHEMA", "xmllint --noout --schema"),
        ("sarif", "SARIF_SCHEMA", "check-jsonschema --regex-variant nonunicode --schemafile"),
    ] {
        let check = format!("{checker} '{}' report", std::env::var(variable).expect(variable));
        let waived = home.run(&["verify", "set/a.jsonl", "--allow-unsigned", "--format", format]).exits(0).stdout;
        for report in [report(&home, format), waived] {
            home.write("report", &report);
            home.shell(&check).exits(0);
            home.write("report", report.replace("tests=", "texts=").replace("\"driver\"", "\"diver\""));
            assert_ne!(home.shell(&check).code, 0);
        }
    }
}
