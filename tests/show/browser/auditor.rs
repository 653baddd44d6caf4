//! What an auditor must be able to learn from a session's page, in a real browser.

use serde_json::json;

use super::{assert_target_says, count};
use crate::show::driver::Browser;
use crate::show::{home_with, redact, sessions, show};
use crate::support;
use crate::support::home::Home;
use crate::support::session::{Session, message, tool_call};

/// The text that a reader sees in the first element that matches.
#[track_caller]
pub(super) fn text(browser: &Browser, selector: &str) -> String {
    let text = browser.eval(&format!("document.querySelector({}).innerText", json!(selector)));
    text.as_str().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub(super) fn assert_reads(browser: &Browser, selector: &str, phrases: &[&str]) {
    let text = text(browser, selector);
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no {phrase:?} in {text}"));
}

#[track_caller]
pub(super) fn click(browser: &Browser, selector: &str) {
    browser.eval(&format!("document.querySelector({}).click()", json!(selector)));
}

/// A policy that changes nothing in these sessions.
pub(super) const NO_RULES: &str = "[tools]\nwrite = [\"inventory/set_stock\"]\n";

/// Opens the page of `a.jsonl` under `policy`.
#[track_caller]
fn open(browser: &Browser, home: &Home, policy: &str, code: i32) {
    home.write("policy.toml", policy);
    show(home, &["--html", "a.html", "--force", "--policy", "policy.toml"]).exits(code);
    browser.open(&home.path("a.html"), "");
}

/// A call with no approval, to a tool of which nothing says whether it writes.
pub(super) fn undeclared() -> Session {
    let mut session = Session::new();
    session.tools.as_array_mut().unwrap().push(json!({"name": "memo"}));
    session.turn([message("Note it.")]).ungated("m", "inventory/memo", json!({"text": "hello"}), "noted").done();
    session
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_finding_says_what_is_not_known_and_whom_to_ask() {
    let (browser, home) = (Browser::start(), home_with(&undeclared().bundle()));
    open(&browser, &home, NO_RULES, 3);
    assert_reads(
        &browser,
        "#n1",
        &["Not known: Whether this tool changes anything.", "What to do: Ask the tool’s owner"],
    );
    assert_reads(&browser, "#n1 .technical", &["[tools]"]);

    let home = home_with(&sessions::approved().bundle());
    redact(&home);
    open(&browser, &home, sessions::STATE_POLICY, 3);
    assert_reads(&browser, "#n1", &["Ask the publisher for the withheld parts"]);
    let marks = count(&browser, ".timeline .withheld");
    assert!(marks > 1);
    assert_reads(&browser, ".verdict", &[&format!("marked so in {marks} rows of the timeline")]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_pass_says_what_it_takes_from_the_policy() {
    let (browser, home) = (Browser::start(), home_with(&undeclared().bundle()));
    let reads = "[tools]\nread = [\"inventory/memo\"]\n";
    let accepts = "[[accept]]\ncode = \"undeclared-tool\"\nreason = \"Harmless.\"\n";
    open(&browser, &home, reads, 0);
    assert_reads(&browser, ".verdict:not(.pass)", &["rests on the policy", "calls to inventory/memo change nothing"]);
    open(&browser, &home, accepts, 0);
    assert_reads(&browser, ".verdict:not(.pass)", &["rests on the policy", "1 finding as accepted"]);
    assert_eq!(count(&browser, "#unused"), 0);

    // This session needs neither.
    let home = home_with(&sessions::approved().bundle());
    open(&browser, &home, &format!("[tools]\nread = [\"inventory/state_hash\"]\n{accepts}"), 0);
    assert_eq!([count(&browser, ".verdict.pass"), count(&browser, ".assumptions")], [1, 0]);
    assert_reads(&browser, "#unused", &["undeclared-tool", "matched nothing"]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_forbidden_or_late_write_is_not_called_unapproved_and_a_signed_one_names_its_approver() {
    let (browser, home) = (Browser::start(), home_with(&sessions::approved().bundle()));
    open(&browser, &home, "[tools]\nforbid = [\"inventory/set_stock\"]\n", 1);
    assert_eq!(text(&browser, "h1"), "A tool that the policy forbids was used");
    open(&browser, &home, "[approvals]\nmax_age = \"1s\"\n", 1);
    assert_reads(&browser, "h1", &["too late"]);
    assert_reads(&browser, "#c1", &["Approved", "Finding 1"]);

    let [bundle, policy, keys] =
        ["evidence/signed-decisions.jsonl", "evidence/signed-decisions.toml", "docs/allowed_signers"]
            .map(|path| support::project(path).display().to_string());
    let terms = [bundle.as_str(), "--policy", &policy, "--trust", &keys];
    let listed = home.run(&[&["writes", "--format", "csv"], terms.as_slice()].concat()).exits(0).stdout;
    home.run(&[&["show", "--html", "b.html"], terms.as_slice()].concat()).exits(0);
    browser.open(&home.path("b.html"), "");
    let signed = text(&browser, "#c2 .approver strong");
    assert!(listed.contains(signed.strip_prefix("signed by ").unwrap()), "{signed} {listed}");
    assert_reads(&browser, ".rows .allow", &[&signed]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_finding_links_to_the_very_call_and_to_its_card() {
    let mut session = Session::new();
    let call = |id| tool_call(id, "inventory/set_stock", &json!({"sku": id}));
    let calls = [call("first"), call("second"), call("third")];
    let said = json!({"type": "model.message", "content": "A long story.\n".repeat(200), "tool_calls": calls});
    session
        .turn([message("Go.")])
        .event(said)
        .respond("first", "a")
        .respond("second", "b")
        .respond("third", "c")
        .done();
    let (browser, home) = (Browser::start(), home_with(&session.bundle()));
    open(&browser, &home, NO_RULES, 1);
    for (finding, sku) in [("#n1", "first"), ("#n2", "second"), ("#n3", "third")] {
        for link in [".to-row", ".to-card"] {
            click(&browser, &format!("{finding} {link}"));
            assert_target_says(&browser, sku);
            assert_eq!(browser.eval("document.querySelector(':target a.badge').hash"), finding);
        }
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_long_argument_hides_no_other_and_a_phone_has_dates_and_times() {
    let (mut session, long) = (Session::new(), "words ".repeat(5_000));
    let payment =
        json!({"a_memo": long, "lines": vec![7; 5_000], "payment": {"a_note": long, "to": "Mallory Ltd"}, "z": 12});
    session.turn([message("Pay.")]).approved("w", "inventory/set_stock", payment, "paid").done();
    let (browser, home) = (Browser::start(), home_with(&session.bundle()));
    browser.devtools(
        "Emulation.setDeviceMetricsOverride",
        json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false}),
    );
    open(&browser, &home, NO_RULES, 0);
    for place in ["#c1", ".rows .call"] {
        assert_reads(&browser, place, &["payment › to Mallory Ltd", "z 12", "Cut short here", "more values"]);
    }
    let card = text(&browser, "#c1");
    assert!(card.find("Mallory").unwrap() < card.find("words").unwrap());
    let began = text(&browser, ".turn .soft");
    assert_reads(&browser, "#c1 .top", &[began.split_once(',').unwrap().0]);
    assert_reads(&browser, ".rows .call", &["12:00:0"]);
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= innerWidth"), true);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn findings_and_their_writes_are_never_folded_and_the_rest_opens_and_prints() {
    let mut session = sessions::long(150);
    session.turn([message("More.")]);
    for index in 0..120 {
        session.ungated(&format!("u{index}"), "inventory/delete_item", json!({"sku": format!("item-{index}")}), "gone");
    }
    let (browser, home) = (Browser::start(), home_with(&session.done().bundle()));
    open(&browser, &home, NO_RULES, 1);
    assert_eq!([count(&browser, "#findings li"), count(&browser, ".change.fail")], [121, 121]);
    assert_eq!(count(&browser, "details .finding"), 0);
    assert_eq!([browser.eval("find('item-119')"), browser.eval("find('\"quantity\":149')")], [true, false]);

    browser.eval("void (window.print = () => {})");
    click(&browser, "#print-short");
    browser.devtools("Emulation.setEmulatedMedia", json!({"media": "print"}));
    assert_reads(&browser, "main", &["A short printout", "What the verdict rests on", "Finding 121", "Change 150 "]);
    assert!(!text(&browser, "main").contains("Count everything."));
    browser.eval("dispatchEvent(new Event('afterprint'))");
    assert_reads(&browser, "main", &["Count everything."]);

    browser.devtools("Emulation.setEmulatedMedia", json!({"media": "screen"}));
    click(&browser, "#open-all");
    assert_reads(&browser, ".timeline", &["\"quantity\":149"]);
    assert_eq!(browser.complaints(), json!([]));
}
