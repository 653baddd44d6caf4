//! Just enough WebDriver to read a page in Chromium or Firefox as a person would.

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
        let flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync";
        let mut args: Vec<_> = flags.split(' ').map(|flag| format!("--{flag}")).collect();
        args.push(format!("--user-data-dir={}", profile.path("profile").display()));
        // Chromium does not start as root with its sandbox on. Whoever owns a new folder is the one running.
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&profile.root().metadata().unwrap()) == 0 {
            args.push("--no-sandbox".to_owned());
        }
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        Self::driven_by("chromedriver", "successfully on port ", wanted, profile)
    }

    /// It has no [`Browser::devtools`] and no [`Browser::complaints`].
    pub fn firefox() -> Self {
        let wanted = json!({"moz:firefoxOptions": {"args": ["-headless"]}});
        Self::driven_by("geckodriver", "Listening on 127.0.0.1:", wanted, Home::new())
    }

    /// `announcement` is what the driver prints just before its port.
    fn driven_by(program: &str, announcement: &str, wanted: Value, profile: Home) -> Self {
        let mut command = profile.program(program, &["--port=0"]);
        let spawned = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut driver = spawned.unwrap_or_else(|_| panic!("needs {program}"));
        let mut said = BufReader::new(driver.stdout.take().unwrap()).lines().map(Result::unwrap);
        let port = said.find_map(|line| Some(line.split_once(announcement)?.1.trim_end_matches('.').to_owned()));
        std::thread::spawn(move || said.count());
        let address = format!("http://127.0.0.1:{}/session", port.unwrap());
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(std::time::Duration::from_secs(300))
            .build()
            .unwrap();
        let mut browser = Self { driver, client, address, _profile: profile };
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.address += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.post("/timeouts", json!({"script": 240_000}));
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let request = self.client.post(format!("{}{path}", self.address)).header("content-type", "application/json");
        let reply = request.body(body.to_string()).send().unwrap();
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

    /// Picks a file or a folder for the file input that `selector` matches.
    #[track_caller]
    pub fn pick(&self, selector: &str, path: &Path) {
        let element = self.post("/element", json!({"using": "css selector", "value": selector}));
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/value"), json!({"text": path}));
    }

    /// The value of a JavaScript expression inside the page's one frame.
    #[track_caller]
    pub fn eval_in_frame(&self, expression: &str) -> Value {
        self.post("/frame", json!({"id": 0}));
        let value = self.eval(expression);
        self.post("/frame/parent", json!({}));
        value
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
