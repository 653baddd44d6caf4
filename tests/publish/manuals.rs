//! Completions, manual pages and the pipeline examples.

use super::*;

#[test]
fn every_shell_gets_the_commands_and_their_options() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish", "PowerShell", "elvish"] {
        home.run(&["completions", shell]).exits(0).says("redact").says("allow-unsigned");
        home.run(&["completions", shell, "--verify-receipt"]).exits(0).says("verify-receipt").says("allow-unsigned");
    }
}

#[test]
fn every_command_has_a_manual_page() {
    let home = Home::new();
    home.run(&["man", "-o", "man1"]).exits(0);
    let help = home.run(&["--help"]).stdout;
    let commands = help.lines().filter_map(|line| line.strip_prefix("  ")?.split_once("  ")).map(|(name, _)| name);
    let commands: Vec<_> = commands.filter(|name| name.starts_with(char::is_alphabetic) && *name != "help").collect();
    assert_eq!(home.list("man1").len(), commands.len() + ["proofmark.1", "verify-receipt.1"].len());
    for command in commands {
        assert_eq!(home.run(&["man", command]).stdout, home.text(&format!("man1/proofmark-{command}.1")));
    }
    home.run(&["man", "seal"]).says(r"\-\-private").says("proofmark seal");
    home.run(&["man", "-o", "man1"]).exits(2).says("already exists");
    home.run(&["man", "nonesuch"]).exits(2).says("nonesuch");
}

/// The `verify` lines of an example, run as a pipeline would run them.
#[cfg(unix)]
#[test]
fn the_pipeline_examples_gate_on_the_verdict() {
    for (example, output) in [("github-actions.yml", "proofmark.sarif"), ("gitlab-ci.yml", "proofmark.xml")] {
        let yaml = std::fs::read_to_string(support::project("examples/pipelines").join(example)).unwrap();
        let script: Vec<_> =
            yaml.lines().filter_map(|line| line.find("proofmark verify ").map(|at| &line[at..])).collect();
        for (bundle, exit) in [(passing(), 0), (failing(), 1)] {
            let home = Home::with_key();
            home.write("set/a.jsonl", bundle);
            home.write("policy.toml", "[tools]");
            seal(&home).exits(0);
            home.shell("mv set evidence; mv key.pub allowed_signers").exits(0);
            home.shell(&script.join("\n")).exits(exit);
            let report = home.text(output);
            assert!(
                report.contains("proofmark") && (exit == 0 || report.contains("write-without-approval")),
                "{report}"
            );
        }
    }
}

#[test]
#[ignore = "needs actionlint and check-jsonschema"]
fn the_pipeline_examples_pass_their_linters() {
    let (home, examples) = (Home::new(), support::project("examples/pipelines"));
    home.shell(&format!("actionlint '{}/github-actions.yml'", examples.display())).exits(0);
    home.shell(&format!("check-jsonschema --builtin-schema vendor.gitlab-ci '{}/gitlab-ci.yml'", examples.display()))
        .exits(0);
}
