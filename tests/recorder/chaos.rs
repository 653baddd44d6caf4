//! Random recordings, kills, writers side by side and readers never give a false fail or a wrong pass.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::recorder::site::{GATED, Site, spec};
use crate::recorder::stand_in::{GENERATIONS, StandIn};
use crate::support::http::Response;
use crate::support::seeded;
use crate::support::session::message;

const SESSIONS: usize = 4;

#[derive(Debug, Clone)]
enum Step {
    /// A turn in that session. In the last one, it is a write that nobody approved.
    Turn(usize),
    /// From now on, the server refuses that session's events, or none.
    Refuse(Option<usize>),
    /// `record --all`, to its end.
    Record,
    StartRecorder,
    StartWriter(usize),
    /// Kills all that were started, after so many milliseconds.
    Kill(u64),
    Read,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (0..SESSIONS - 1).prop_map(Step::Turn),
        1 => Just(Step::Turn(SESSIONS - 1)),
        1 => proptest::option::of(0..SESSIONS).prop_map(Step::Refuse),
        2 => Just(Step::Record),
        3 => Just(Step::StartRecorder),
        3 => (0..SESSIONS).prop_map(Step::StartWriter),
        3 => (0..90_u64).prop_map(Step::Kill),
        4 => Just(Step::Read),
    ]
}

struct Trial {
    server: StandIn,
    site: Site,
    ids: Vec<String>,
    running: Vec<Child>,
    /// Each session's turns when `record --all` last ran to its end.
    owed: BTreeMap<String, usize>,
}

impl Trial {
    fn take(&mut self, step: &Step) {
        match *step {
            Step::Turn(index) => {
                let (mut forge, session) = (self.server.forge(), &self.ids[index]);
                if index + 1 == SESSIONS {
                    forge.turn(session, &json!({"input": [message("set bolt 1")]}));
                } else {
                    forge.begin(session, &json!({"input": [message("Hello.")]}));
                    forge.set_status(session, "turn.done", "done");
                }
            }
            Step::Refuse(index) => {
                let path = index.map(|index| format!("{}/turns/", self.ids[index]));
                let is_refused = move |target: &str| path.as_ref().is_some_and(|path| target.contains(path));
                self.server.hook(move |_, request| is_refused(&request.target).then(|| Response::error(403, "No")));
            }
            Step::Record => {
                let ran = self.site.run(&["record", "--all", "-o", "log"]);
                if !ran.stderr.contains("another recorder") {
                    assert!(ran.code == 0 || ran.stderr.contains("403"), "{ran:?}");
                    self.owed = self.turns();
                }
            }
            Step::StartRecorder => self.start(&["record", "--all", "--follow", "--interval", "0.02", "-o", "log"]),
            Step::StartWriter(index) => self.start(&["record", &self.ids[index].clone(), "--extend", "-o", "log"]),
            Step::Kill(millis) => {
                std::thread::sleep(Duration::from_millis(millis));
                self.kill();
                self.read();
            }
            Step::Read => self.read(),
        }
    }

    fn start(&mut self, args: &[&str]) {
        self.running.push(self.site.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    }

    fn kill(&mut self) {
        self.running.drain(..).for_each(|mut child| drop(child.kill().and_then(|()| child.wait())));
    }

    fn turns(&self) -> BTreeMap<String, usize> {
        self.server.forge().sessions.iter().map(|(id, stored)| (id.clone(), stored.turns.len())).collect()
    }

    /// The only fail is the real one, and a pass covers all that the last whole run was shown.
    fn read(&self) {
        let ran = self.site.run(&["verify", "log", "--format", "json"]);
        let report = ran.json();
        let results = report["results"].as_array().unwrap();
        let findings = results.iter().flat_map(crate::support::findings);
        let is_false = |finding: &&Value| finding["status"] == "fail" && finding["code"] != "write-without-approval";
        assert!(ran.code != 2 && findings.filter(is_false).count() == 0, "{report:#}");
        for (session, turns) in self.owed.iter().filter(|_| ran.code == 0) {
            let result = results.iter().find(|result| result["session"] == **session);
            let recorded = result.map_or(0, |result| result["bundle"]["turns"].as_u64().unwrap());
            assert!(recorded >= *turns as u64, "a pass lacks turns of {session}: {report:#}");
        }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.kill();
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { max_shrink_iters: 0, ..seeded(8) })]

    #[test]
    fn a_folder_stays_sound(generation in 0..GENERATIONS.len(), steps in proptest::collection::vec(step(), 15..30)) {
        let (server, site) = StandIn::playing(GENERATIONS[generation]);
        let gates = |index| if index + 1 == SESSIONS { &[][..] } else { &GATED };
        let ids = (0..SESSIONS).map(|index| server.forge().create(json!({"type": "inline", "spec": spec(gates(index))}))).collect();
        let mut trial = Trial { server, site, ids, running: Vec::new(), owed: BTreeMap::new() };
        let (start, end) = ([Step::Turn(0), Step::Record], [Step::Kill(0), Step::Refuse(None), Step::Record, Step::Read]);
        start.iter().chain(&steps).chain(&end).for_each(|step| trial.take(step));
        let writes = vec!["write-without-approval"; trial.turns()[&trial.ids[SESSIONS - 1]]];
        prop_assert_eq!(trial.site.codes(&["log", "--live"]), writes);
    }
}
