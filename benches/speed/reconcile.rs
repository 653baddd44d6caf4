//! `verify --witness`, beside plain `verify` of the same sessions and the same log.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::measure::{Row, table};
use crate::sessions;
use crate::support::session::Session;
use crate::support::wire::{Wire, text};
use crate::tables::{Bench, PROOFMARK, sealing, trusting, verifying};

const CONNECTOR: &str = "inventory";

/// About as many as fill one of the witness's segments.
const CALLS_A_SEGMENT: usize = 4500;

/// A session takes 80 seconds, so 16 run at a time.
const BETWEEN_SESSIONS: SignedDuration = SignedDuration::from_secs(5);

/// The second table has ten times the sessions of the first, and should show ten times the time.
pub fn reconcile(_: &Bench) {
    for (sessions, episodes) in [(300, 1), (3000, 1), (1, 1500)] {
        let calls = write(sessions, episodes);
        // A log that is verified together with sessions is held against them, so these are two commands.
        let apart = ["sessions", "log"].map(|path| format!("'{PROOFMARK}' verify {path} {}\n", trusting()));
        std::fs::write("apart.sh", apart.concat()).unwrap();
        let rows = [
            Row::new("`verify` of the sessions, then of the log", "sh", "-e apart.sh"),
            verifying("`verify --witness`", "sessions --witness log"),
        ];
        let sizes = ["sessions", "log"].map(|folder| format!("{:.0} MB of {folder}", megabytes(folder))).join(" and ");
        table(&format!("{calls} calls, in {sessions} bundles: {sizes}"), 5, &rows);
        ["sessions", "log"].into_iter().for_each(|folder| std::fs::remove_dir_all(folder).unwrap());
    }
}

fn megabytes(folder: &str) -> f64 {
    std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len() as f64).sum::<f64>() / 1e6
}

/// Writes the sealed set `sessions` and the witness's folder `log`, and returns how many calls they hold.
fn write(sessions: i32, episodes: usize) -> usize {
    ["sessions", "log"].into_iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    let (mut traffic, first) = (Traffic::default(), Session::new().now);
    let mut last = first;
    for number in 0..sessions {
        let (id, mcp_session) = (format!("{number:026}"), format!("pmw-bench-{number:064}"));
        let session = sessions::connected(first + BETWEEN_SESSIONS * number, &mcp_session, episodes);
        std::fs::write(format!("sessions/{id}.jsonl"), sessions::bundle_unedited(&session, &id)).unwrap();
        traffic.add(&session, &mcp_session);
        last = session.now;
    }
    sealing("sessions").run();
    let margin = SignedDuration::from_mins(1);
    for (name, bytes) in traffic.wire.files(&[CONNECTOR], first - margin, last + margin) {
        std::fs::write(format!("log/{name}"), bytes).unwrap();
    }
    // By this `verify` knows a witness's own folder, which needs no list.
    std::fs::write("log/.proofmark.lock", "").unwrap();
    traffic.calls
}

#[derive(Default)]
struct Traffic {
    wire: Wire,
    calls: usize,
}

impl Traffic {
    /// Sends what the events say: a list of tools as each turn starts, and each call just before its response.
    fn add(&mut self, session: &Session, mcp_session: &str) {
        let mut latest_call = &Value::Null;
        let events = session.turns.iter().flat_map(|(_, events)| events);
        for event in events {
            let time: Timestamp = event["created_at"].as_str().unwrap().parse().unwrap();
            let moment = SignedDuration::from_millis(100);
            match event["type"].as_str().unwrap() {
                "mcp.initialize" => self.wire.issue(time - moment, CONNECTOR, mcp_session),
                "turn.created" => self.wire.list(time + moment * 9, CONNECTOR, mcp_session, &session.tools),
                "model.message" => latest_call = &event["tool_calls"][0],
                "tool.response" if latest_call["tool_info"]["type"] == "mcp" => {
                    let [tool, arguments] =
                        ["name", "arguments"].map(|key| latest_call["function"][key].as_str().unwrap());
                    let (at, answer) = (time - moment / 2, text(event["content"].as_str().unwrap()));
                    self.wire.call(at, mcp_session, &format!("{CONNECTOR}/{tool}"), arguments, answer);
                    self.calls += 1;
                    if self.calls.is_multiple_of(CALLS_A_SEGMENT) {
                        self.wire.new_segment(at);
                    }
                }
                _ => {}
            }
        }
    }
}
