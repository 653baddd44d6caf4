//! Just enough WebDriver to read a page in Chromium as a person would.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::support::home::Home;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const RIGHT: &str = "\u{e014}";

pub struct Browser {
    driver: Child,
    client: Client,
    address: String,
    _profile: Home,
}

impl Browser {
    pub fn start() -> Self {
        let profile = Home::new();
        let mut command = profile.program("chromedriver", &["--port=0"]);
        let mut driver = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("needs chromedriver");
        let mut said = BufReader::new(driver.stdout.take().unwrap()).lines().map(Result::unwrap);
        let port =
            said.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        std::thread::spawn(move || said.count());
        let address = format!("http://127.0.0.1:{}/session", port.unwrap());

        let flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync";
        let mut args: Vec<_> = flags.split(' ').map(|flag| format!("--{flag}")).collect();
        args.push(format!("--user-data-dir={}", profile.path("profile").display()));
        // Chromium does not start as root with its sandbox on. Whoever owns a new folder is the one running.
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&profile.root().metadata().unwrap()) == 0 {
            args.push("--no-sandbox".to_owned());
        }
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(std::time::Duration::from_secs(300))
            .build()
            .unwrap();
        let mut browser = Self { driver, client, address, _profile: profile };
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.address += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let reply = self.client.post(format!("{}{path}", self.address)).body(body.to_string()).send().unwrap();
        let (status, text) = (reply.status(), reply.text().unwrap());
        assert!(status.is_success(), "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    pub fn open(&self, page: &Path, fragment: &str) {
        self.post("/url", json!({"url": "about:blank"}));
        self.post("/url", json!({"url": format!("file://{}{fragment}", page.display())}));
    }

    /// The value of a JavaScript expression, once it has settled.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// A command of the DevTools protocol.
    pub fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": params}))
    }

    pub fn press(&self, key: &str) {
        let strokes = json!([{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}]);
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}));
    }

    /// Presses Tab until the focus is on something that `selector` matches.
    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        let arrived = (0..40).any(|_| {
            self.press(TAB);
            self.eval(&format!("document.activeElement.matches({})", json!(selector))) == true
        });
        assert!(arrived, "Tab does not reach {selector}");
    }

    /// The errors and refusals logged since the last call.
    pub fn complaints(&self) -> Value {
        self.post("/se/log", json!({"type": "browser"}))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.client.delete(&self.address).send());
        drop(self.driver.kill().and_then(|()| self.driver.wait()));
    }
}
