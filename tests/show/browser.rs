//! Pages in a real browser.

mod auditor;
mod summaries;

use serde_json::{Value, json};

use crate::show::driver::{Browser, ENTER, RIGHT};
use crate::show::sessions::{self, MARKUP, STATE_POLICY};
use crate::show::{home_with, home_with_set, show};
use crate::support::home::Home;
use crate::support::http::{Response, Stub};

fn opened(bundle: &[u8]) -> (Home, Browser) {
    let (home, browser) = (home_with(bundle), Browser::start());
    home.write("policy.toml", STATE_POLICY);
    show(&home, &["--html", "a.html", "--policy", "policy.toml"]);
    browser.open(&home.path("a.html"), "");
    (home, browser)
}

fn unfold(browser: &Browser) {
    browser.eval("document.getElementById('open-all').click()");
    assert_eq!(count(browser, "noscript"), 0);
}

fn count(browser: &Browser, selector: &str) -> u64 {
    browser.eval(&format!("document.querySelectorAll({}).length", json!(selector))).as_u64().unwrap()
}

/// The text of what the address points at, if that is on the screen.
fn target(browser: &Browser) -> Value {
    browser.eval("(target => { const box = target.getBoundingClientRect(); return box.height && box.top >= 0 && box.top < innerHeight && target.innerText })(document.querySelector(':target'))")
}

#[track_caller]
fn assert_target_says(browser: &Browser, text: &str) {
    let target = target(browser);
    assert!(target.as_str().is_some_and(|shown| shown.contains(text)), "{target}");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn markup_in_every_field_stays_text() {
    let (name, browser) = (MARKUP.replace('/', ""), Browser::start());
    let home =
        home_with_set(&[(&name, sessions::everywhere(MARKUP, 0)), ("long.jsonl", sessions::everywhere(MARKUP, 150))]);
    home.write(&name, home.read("key.pub"));
    home.write("policy.toml", STATE_POLICY);
    for path in [&format!("set/{name}"), "set/long.jsonl", "set"] {
        home.run(&["show", path, "--trust", &name, "--policy", "policy.toml", "--html", "a.html", "--force"]).exits(1);
        assert!(home.text("a.html").contains("write-without-approval"), "{path}");
        browser.open(&home.path("a.html"), "");
        unfold(&browser);
        assert_eq!(count(&browser, "img, .injected, body script, [onerror]"), 0);
        let times = browser.eval(&format!("document.body.innerText.split({}).length", json!(MARKUP)));
        assert!(times.as_u64().unwrap() > 30, "{times}");
        assert_eq!(browser.eval("performance.getEntriesByType('resource')"), json!([]));
        assert_eq!(browser.complaints(), json!([]));
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn markup_that_did_get_in_could_neither_run_nor_load() {
    let (home, browser) = opened(&sessions::approved().bundle());
    let (asked, requests) = std::sync::mpsc::channel();
    let stub = Stub::start(move |_| {
        asked.send(()).unwrap();
        Response::bytes("")
    });
    let smuggled = format!(
        "<main><script>window.ran = true</script><img src='{0}/a'><link rel=stylesheet href='{0}/b'>",
        stub.url()
    );
    let page = home.text("a.html").replace("<main>", &smuggled);
    for (page, is_guarded) in [(page.clone(), true), (page.replace("Content-Security-Policy", "none"), false)] {
        home.write("a.html", page);
        browser.open(&home.path("a.html"), "");
        assert_eq!(browser.eval("!window.ran"), is_guarded);
        assert_eq!(requests.try_iter().count() == 0, is_guarded);
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_long_page_draws_little_and_the_keyboard_still_reaches_its_last_event() {
    // Five events for each write.
    let (home, browser) = (home_with(&sessions::long(20_000).bundle()), Browser::start());
    show(&home, &["--html", "a.html"]).exits(1).says("approvals: fail");
    browser.open(&home.path("a.html"), "");
    assert!(count(&browser, "*") < 15_000, "{}", count(&browser, "*"));
    browser.tab_to("#n1 a.to-row");
    let fragment = browser.eval("document.activeElement.hash");
    browser.press(ENTER);
    assert_target_says(&browser, "the last one");
    browser.open(&home.path("a.html"), fragment.as_str().unwrap());
    assert_target_says(&browser, "the last one");
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_keyboard_filters_the_timeline_and_opens_a_file_of_a_set() {
    let home = home_with_set(&[("a.jsonl", sessions::approved().bundle()), ("b.jsonl", sessions::long(150).bundle())]);
    home.run(&["show", "set", "--trust", "key.pub", "--html", "a.html"]).exits(1).says("write-without-approval");
    let browser = Browser::start();
    browser.open(&home.path("a.html"), "");
    let says = |text: &str| browser.eval(&format!("document.body.innerText.includes({})", json!(text))) == true;
    assert!(!says("Bolts are at 55."));
    assert!(count(&browser, "*") < 700, "{}", count(&browser, "*"));
    browser.tab_to("#f2 > summary");
    browser.press(ENTER);
    browser.tab_to("#f2 input");
    assert!(says("Bolts are at 55."));
    browser.press(RIGHT);
    assert!(!says("Bolts are at 55.") && says("stored"));
    browser.open(&home.path("a.html"), "#f2-e15");
    assert_target_says(&browser, "Bolts are at 55.");
    browser.open(&home.path("a.html"), "#f1-e4");
    assert_target_says(&browser, "Count everything.");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn without_scripts_the_page_is_still_whole() {
    let (home, browser) = opened(&sessions::long(150).bundle());
    let drawn_at_first = count(&browser, "li");
    unfold(&browser);
    let whole = count(&browser, "li");
    assert!(drawn_at_first < whole);
    browser.devtools("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.open(&home.path("a.html"), "");
    assert_eq!(count(&browser, "li"), whole);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn it_is_dark_on_a_dark_screen_light_on_paper_and_fits_a_phone() {
    let (_home, browser) = opened(&sessions::everywhere(&"wide".repeat(100), 0));
    let background = |media, scheme| {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.devtools("Emulation.setEmulatedMedia", json!({"media": media, "features": features}));
        browser.eval("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)").as_u64().unwrap()
    };
    assert_eq!(background("print", "dark"), 255);
    assert!(background("screen", "dark") < 40 && background("screen", "light") > 230);
    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", phone);
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= innerWidth && innerWidth"), 360);
}
