//! The manual says what the code does. `UPDATE_SCHEMAS=1 cargo test` rewrites the generated page.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::support;
use crate::support::home::words;
use crate::support::project;

#[test]
fn the_findings_page_lists_every_code() {
    let mut by_check = BTreeMap::<_, String>::new();
    let mut names = BTreeSet::new();
    for code in proofmark::codes() {
        assert!(names.insert(code.name), "{} is declared twice", code.name);
        let cell = |text: &str| text.replace('|', "\\|").replace('<', "\\<");
        let row = format!("| `{}` | {} | {} | {} |\n", code.name, code.status, cell(code.meaning), cell(code.advice));
        by_check.entry(code.check).or_default().push_str(&row);
    }
    let mut page =
        "# Findings\n\nEvery finding has one of these codes, which do not change between releases.\n".to_owned();
    for (check, rows) in by_check {
        page += &format!("\n## {check}\n\n| Code | Status | Meaning | What to do |\n|---|---|---|---|\n{rows}");
    }
    let path = project("docs/findings.md");
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "docs/findings.md is out of date");
}

fn pages() -> Vec<PathBuf> {
    let docs = std::fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "CHANGELOG.md", "evidence/README.md"].map(project);
    docs.filter(|path| path.extension().is_some_and(|extension| extension == "md")).chain(others).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor_of = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|char: char| !char.is_alphanumeric() && !"-_".contains(char), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |anchor: &str| {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            if !target.exists() || found.get(2).is_some_and(|anchor| !has_heading(anchor.as_str())) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, Vec::<String>::new());
}

/// Those that read `evidence/`, which every clone has.
#[test]
fn the_published_commands_work_as_written() {
    let home = support::home::Home::new();
    let text = ["README.md", "evidence/README.md"].map(|page| std::fs::read_to_string(project(page)).unwrap()).concat();
    let commands =
        text.lines().filter_map(|line| line.strip_prefix("cargo run -- ").or(line.strip_prefix("proofmark ")));
    let mut outputs = Vec::new();
    for command in commands.filter(|command| command.contains(" evidence")) {
        let (command, code) =
            command.split_once("# exits ").map_or((command, 0), |(command, code)| (command, code.parse().unwrap()));
        let mut run = home.command(&words(command));
        outputs.push(support::home::Ran::of(run.current_dir(project(""))).exits(code).stdout);
    }
    assert!(outputs.len() > 3 && text.contains(&outputs[0]), "the README shows other output than\n{}", outputs[0]);
}
