//! The pages of a comparison and of a set, in a real browser, and the commands on them.

use regex::Regex;
use serde_json::json;

use super::auditor::{NO_RULES, assert_reads, click, text, undeclared};
use super::{assert_target_says, count};
use crate::show::driver::Browser;
use crate::show::{home_with, home_with_set, sessions};
use crate::support;
use crate::support::home::{Home, Ran};
use crate::support::session::{Session, bundle_of, message};

/// Two writes with equal replies, each followed by a read. `stored` is what the second really stored.
fn run(home: &Home, name: &str, stored: u32) {
    let mut session = Session::new();
    let read = |session: &mut Session, id, state: u32| {
        session.ungated(id, "inventory/state_hash", json!({}), &json!({"sha256": state.to_string()}).to_string());
    };
    read(session.turn([message(name)]), "r0", 0);
    read(session.approved("w1", "inventory/set_stock", json!({"sku": "nut"}), "ok"), "r1", 1);
    let arguments = json!({"a_memo": "words ".repeat(500), "sku": "bolt"});
    read(session.approved("w2", "inventory/set_stock", arguments, "ok"), "r2", stored);
    read(&mut session, "r3", stored);
    home.write(name, session.done().bundle());
}

/// Runs the command that `a.html` gives.
fn repeat(home: &Home) -> Ran {
    let page = home.text("a.html");
    assert!(!page.contains(home.root().to_str().unwrap()), "it holds an absolute path");
    let words = Regex::new("class=\"command\">proofmark (.*)</pre>").unwrap().captures(&page).unwrap()[1].to_owned();
    home.run_line(&words)
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_comparison_leads_with_the_write_after_which_the_servers_differ() {
    let (browser, home) = (Browser::start(), home_with(b""));
    run(&home, "v1/run.jsonl", 2);
    run(&home, "v2/run.jsonl", 3);
    let [old, new] = ["v1/run.jsonl", "v2/run.jsonl"].map(|name| home.path(name).display().to_string());
    // The difference shows in a reading of the state, or else only in a read.
    for policy in [sessions::STATE_POLICY, NO_RULES] {
        home.write("p.toml", policy);
        home.run(&["compare", &old, &new, "--trust", "key.pub", "--policy", "p.toml", "--html", "a.html", "--force"])
            .exits(1);
        browser.open(&home.path("a.html"), "");
        assert_eq!(text(&browser, "h2"), "The first call after which the servers differ");
        assert_reads(&browser, "#first", &["Call 4, inventory/set_stock sku bolt", "Old New"]);
        assert_reads(
            &browser,
            "#protocol",
            &["call 4, inventory/set_stock same reply, but", "only echo the first difference: 2"],
        );
        assert_reads(&browser, "#protocol > .soft", &["That counts 1 change after which the servers differ."]);
        click(&browser, "#open-all");
        let agreeing = text(&browser, "#protocol .agreeing");
        assert!(agreeing.contains("call 2,") && !agreeing.contains("call 4,"), "{agreeing}");
        assert_reads(&browser, ".command", &["compare v1/run.jsonl v2/run.jsonl"]);
        repeat(&home).exits(1).says("result-differs");
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_unsigned_comparison_or_one_that_ignores_differences_is_no_plain_pass() {
    let (browser, home) = (Browser::start(), Home::new());
    let file = |name: &str| support::project(name).display().to_string();
    let compare = |new: &str, options: &[&str]| {
        let [old, new] = ["v1", new].map(|name| file(&format!("evidence/upgrade/{name}.jsonl")));
        // Apart from their folder, whose signed list would vouch for them.
        home.write("old.jsonl", std::fs::read(old).unwrap());
        home.write("new.jsonl", std::fs::read(new).unwrap());
        let common = ["compare", "old.jsonl", "new.jsonl", "--policy", "p.toml", "--html", "a.html", "--force"];
        home.run(&[&common, options].concat()).exits(0);
        browser.open(&home.path("a.html"), "");
        assert_eq!(count(&browser, ".verdict.pass"), 0);
    };
    home.write("p.toml", std::fs::read(file("evidence/upgrade/compare.toml")).unwrap());
    compare("v2-repaired", &["--allow-unsigned"]);
    assert_reads(&browser, ".verdict", &["anyone could have made them"]);
    compare("v2-repaired", &["--trust", &file("docs/allowed_signers")]);
    assert_reads(&browser, ".verdict", &["rests on the policy", "It ignores"]);
}

/// `session`, with this title and saved agent.
fn named(session: &Session, title: &str, agent: &str) -> Vec<u8> {
    let mut entries = session.entries();
    entries[0].1["title"] = title.into();
    entries[0].1["agent"] = json!({"type": "reference", "id": agent, "name": agent});
    bundle_of(&entries)
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_set_s_page_sums_up_its_period_and_its_sessions_can_be_searched() {
    let home = home_with_set(&[
        ("a.jsonl", named(&sessions::approved(), "Restock bolts", "buyer")),
        ("b.jsonl", named(&sessions::long(150), "Stocktaking", "counter")),
        ("c.jsonl", named(&undeclared(), "A memo", "counter")),
    ]);
    home.write("p.toml", "[[accept]]\ncode = \"undeclared-tool\"\nreason = \"Memos are harmless.\"\n");
    home.run(&["show", "set", "--trust", "key.pub", "--policy", "p.toml", "--html", "a.html"])
        .exits(1)
        .says("write-without-approval");
    let browser = Browser::start();
    browser.open(&home.path("a.html"), "");
    assert_reads(
        &browser,
        "#scope",
        &["Sessions 3", "Changes asked for 153", "No stamp was checked", "This is a selection"],
    );
    let heights = "[...document.querySelectorAll('.chart')].map(chart => [...chart.querySelectorAll('rect')].reduce((sum, bar) => sum + bar.getBBox().height, 0))";
    assert_eq!(browser.eval(heights), json!([3, 153]));
    assert_reads(
        &browser,
        ".totals",
        &["inventory/set_stock 151 151 0 151 0 0", "No signed decision 153", "buyer 1 1"],
    );
    assert_reads(&browser, "#found", &["write-without-approval", "b.jsonl", "sku: the last one", "Ask the team"]);
    assert_reads(&browser, "#acceptances", &["c.jsonl", "Memos are harmless."]);
    assert_reads(&browser, "#f1 > summary", &["Fail Stocktaking b.jsonl", &text(&browser, "#scope dd"), "counter"]);

    browser.eval("document.getElementById('search').focus()");
    "BUYER bolts".chars().for_each(|key| browser.press(&key.to_string()));
    assert_eq!(text(&browser, "#matches"), "1 of 3");
    assert!(text(&browser, ".members").contains("Restock") && !text(&browser, ".members").contains("Stocktaking"));
    click(&browser, "#found .to-card");
    assert_target_says(&browser, "the last one");
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
fn the_command_on_a_page_repeats_its_verdict_and_no_path_is_absolute() {
    let home = home_with_set(&[("a.jsonl", sessions::approved().bundle())]);
    home.write("before/a.jsonl", sessions::long(1).bundle());
    home.run(&["seal", "before"]).exits(0);
    std::fs::create_dir(home.path("decisions")).unwrap();
    let [set, bundle, key, before, decisions] =
        ["set", "set/a.jsonl", "key.pub", "before", "decisions"].map(|name| home.path(name).display().to_string());
    let common = ["--trust", &key, "--decisions", &decisions, "--html", "a.html", "--force"];

    home.run(&[&["show", &bundle], common.as_slice()].concat()).exits(0);
    repeat(&home).exits(0);
    assert!(home.text("a.html").contains("--decisions decisions"));
    home.run(&[&["show", &set, "--previous", &before], common.as_slice()].concat()).exits(1);
    repeat(&home).exits(1).says("record-rewritten");
    home.write("set/a.jsonl", sessions::altered());
    for evidence in [&set, &bundle] {
        home.run(&[&["show", evidence], common.as_slice()].concat()).exits(1);
        repeat(&home).exits(1).says("file-altered");
    }
}

#[test]
fn a_set_s_page_has_its_stamped_time_and_its_command_asks_for_the_stamp() {
    let (home, stamped) = (Home::new(), support::project("tests/publish/stamped/."));
    Ran::of(&mut home.program("cp", &["-r", stamped.to_str().unwrap(), "."])).exits(0);
    let terms = ["set", "--trust", "key.pub", "--tsa", "root.pem"];
    let report = home.run(&[&["verify", "--format", "json"], terms.as_slice()].concat()).exits(0).json();
    let time: jiff::Timestamp = report["results"][1]["stamped_at"].as_str().unwrap().parse().unwrap();
    home.run(&[&["show", "--html", "a.html"], terms.as_slice()].concat()).exits(0);
    let expected = format!("Time-stamped</dt><dd>{}", time.strftime("%-d %B %Y, %H:%M:%S UTC"));
    assert!(home.text("a.html").contains(&expected));
    home.remove("set/SHA256SUMS.sig.tsr");
    repeat(&home).exits(3).says("stamp-missing");
    home.run(&["show", "-", "--tsa", "root.pem"]).exits(2).says("not a stream");
}
