//! Working the verifier page as a person would.

use std::path::Path;

use super::driver::Browser;

pub struct Verifier(pub Browser);

/// What the page says once it has finished.
#[derive(Debug)]
pub struct Answer {
    pub verdict: String,
    pub text: String,
}

impl Verifier {
    pub fn open(browser: Browser) -> Self {
        let page = std::env::var_os("VERIFIER_PAGE").expect("needs the path of the page in VERIFIER_PAGE");
        browser.open(Path::new(&page), "");
        Self(browser)
    }

    pub fn choose(&self, slot: &str, path: &Path) -> &Self {
        let kind = if path.is_dir() { "[webkitdirectory]" } else { ":not([webkitdirectory])" };
        self.0.eval(&format!("document.querySelector('[data-slot={slot}] .chosen').replaceChildren()"));
        self.0.eval("more.open = true");
        self.0.pick(&format!("[data-slot={slot}] input{kind}"), path);
        self.wait_for(&format!("document.querySelector('[data-slot={slot}] .chosen bdi')"));
        self
    }

    /// Drags a file or a folder onto a slot, in Chromium.
    pub fn drop_on(&self, slot: &str, path: &Path) -> &Self {
        let corner = self.0.eval(&format!("document.querySelector('[data-slot={slot}]').getBoundingClientRect()"));
        let [x, y] = ["x", "y"].map(|axis| corner[axis].as_f64().unwrap() + 20.0);
        let data = serde_json::json!({"items": [], "files": [path], "dragOperationsMask": 1});
        for step in ["dragEnter", "dragOver", "drop"] {
            self.0.devtools("Input.dispatchDragEvent", serde_json::json!({"type": step, "x": x, "y": y, "data": data}));
        }
        self.wait_for(&format!("document.querySelector('[data-slot={slot}] .chosen').textContent"));
        self
    }

    pub fn wait_for(&self, condition: &str) {
        self.0.eval(&format!(
            "new Promise(done => (function look() {{ {condition} ? done(true) : setTimeout(look, 5) }})())"
        ));
    }

    pub fn text_of(&self, selector: &str) -> String {
        self.0.eval(&format!("document.querySelector('{selector}').innerText")).as_str().unwrap().to_owned()
    }

    pub fn verify(&self) -> Answer {
        self.press_verify();
        self.answer()
    }

    pub fn press_verify(&self) {
        self.0.eval("document.getElementById('verify').click()");
    }

    /// Waits for the page to finish.
    pub fn answer(&self) -> Answer {
        self.wait_for("document.getElementById('working').hidden");
        Answer { verdict: self.text_of("#verdict .word").to_lowercase(), text: self.text_of("#verdict") }
    }

    /// The text of the report, folded parts too.
    pub fn report(&self) -> String {
        let loaded = "document.readyState == 'complete' && document.querySelector('main')";
        while self.0.eval_in_frame(&format!("Boolean({loaded})")) != true {}
        self.0.eval_in_frame("document.body.textContent").as_str().unwrap().to_owned()
    }
}
