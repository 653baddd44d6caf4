//! Carrying on a folder that release 0.1.0 recorded: `released/` holds three captured sessions, one
//! of them unused and one recorded before its last turn, each with a probe's reading.

use serde_json::{Value, json};

use crate::support::captures::Capture;
use crate::support::home::{Home, Ran};
use crate::support::http::{Routes, Stub};
use crate::support::project;

struct Released {
    home: Home,
    /// Holds the sessions as they were later.
    server: Stub,
    /// The approved write, the one that has grown, and the unused one.
    ids: [String; 3],
}

impl Released {
    /// `log` is the folder, and `before` a copy of it. `both` has its key and this machine's.
    fn new() -> Self {
        let (home, captures) = (
            Home::new(),
            ["write-approved", "saved-agent-edited", "empty-session-and-session-list"].map(Capture::load),
        );
        let stored = |name: &str| std::fs::read(project("tests/recorder/released").join(name)).unwrap();
        let bundles = captures.iter().map(|capture| format!("{}.jsonl", capture.session));
        for name in bundles.chain(["SHA256SUMS", "SHA256SUMS.sig"].map(String::from)) {
            ["log", "before"].iter().for_each(|folder| home.write(&format!("{folder}/{name}"), stored(&name)));
        }
        home.write("log/.proofmark.lock", "");
        home.run(&["keygen"]).exits(0);
        home.write("both", [stored("recorder.pub"), home.run(&["pubkey"]).stdout.into()].concat());

        let mut routes = Routes(captures.iter().flat_map(|capture| capture.routes.0.clone()).collect());
        let object = |capture: &Capture| {
            let (_, body) = &capture.routes.0[&format!("/api/v1/sessions/{}", capture.session)];
            serde_json::from_str::<Value>(body).unwrap()["data"].take()
        };
        let list = json!({"data": captures.each_ref().map(object), "pagination": {}});
        routes.0.insert("/api/v1/sessions?limit=25".to_owned(), (200, list.to_string()));
        Self { home, server: routes.serve(), ids: captures.map(|capture| capture.session) }
    }

    fn record(&self, what: &[&str]) -> Ran {
        self.home.run(&[&["record", "--trust", "both", "--server", &self.server.url(), "-o", "log"], what].concat())
    }

    fn entries(&self, folder: &str, index: usize) -> String {
        let text = self.home.text(&format!("{folder}/{}.jsonl", self.ids[index]));
        text[..text.find(r#"{"seal""#).unwrap()].to_owned()
    }
}

#[test]
fn it_is_carried_on_without_loss() {
    // An extension with another key than the folder's waits for the recorder.
    for extends_first in [false, true] {
        let released = Released::new();
        let verified = released.home.run(&["verify", "log", "--trust", "both"]).exits(3);
        verified.says("no-turns").says("This is a selection");
        if extends_first {
            released.record(&[&released.ids[1], "--extend"]).exits(0).says("signed by another key");
        }
        released.record(&["--all"]).exits(0).says("3 bundles");
        assert_eq!(
            [0, 2].map(|index| released.entries("log", index)),
            [0, 2].map(|index| released.entries("before", index))
        );
        assert!(released.entries("log", 1).starts_with(&released.entries("before", 1)));

        let verified = released.home.run(&["verify", "log", "--trust", "both", "--previous", "before"]).exits(1);
        let verified = verified.says("write-without-approval").says("2 recorded, 1 empty").says("1 grew");
        let sound_set = "The set log: integrity pass, origin pass, completeness pass";
        assert!(!verified.stdout.contains("no-turns") && verified.stdout.contains(sound_set), "{verified:?}");
    }
}

#[test]
fn a_bundle_that_its_list_does_not_give_is_not_adopted() {
    let released = Released::new();
    let (session, url) = (&released.ids[0], released.server.url());
    released.home.run(&["record", session, "--server", &url, "-o", "other.jsonl"]).exits(0);
    released.home.write(&format!("log/{session}.jsonl"), released.home.read("other.jsonl"));
    released.record(&["--all"]).exits(2).says("not the bundle that SHA256SUMS gives");
    released.home.run(&["verify", "log"]).exits(1).says("file-altered");
}
