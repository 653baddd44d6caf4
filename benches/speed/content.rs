//! Whether memory grows with content: the same commands on two sessions, one with ten times the results.

use serde_json::{Value, json};

use crate::measure::Row;
use crate::support::http::{Request, Response, Stub};
use crate::support::session::{SESSION, Session, message};
use crate::tables::{Bench, PROOFMARK};
use crate::upgrade::mcp_server;

const RESULT_BYTES: usize = 1_000_000;
const RESULTS_A_TURN: usize = 10;

/// `RESULTS=20,80` sets other sizes.
pub fn content(_: &Bench) {
    let sizes = std::env::var("RESULTS").unwrap_or("40,400".to_owned());
    let sizes: Vec<usize> = sizes.split(',').map(|size| size.parse().unwrap()).collect();
    let peaks: Vec<_> = sizes.iter().map(|results| peaks(*results)).collect();
    let heads: String = sizes.iter().map(|results| format!(" {results} results |")).collect();
    println!("\n### Peak MiB, with results of 1 MB\n\n| Command |{heads}\n|---|{}", "--:|".repeat(sizes.len()));
    for (row, (label, _)) in peaks[0].iter().enumerate() {
        println!("| {label} |{}", peaks.iter().map(|peaks| format!(" {:.0} |", peaks[row].1)).collect::<String>());
    }
}

fn peaks(results: usize) -> Vec<(&'static str, f64)> {
    let (trueforge, connector) = (trueforge(session(results)), mcp_server(|| (), result, || json!({})));
    let (server, mcp) = (format!("--server {}", trueforge.url()), connector.url());
    let peak = |line: &str, output: &str| Row::new("", PROOFMARK, line).writing(output).run()[2];
    let reading = |line: &str| peak(&format!("{line} --trust key.pub"), "page.html");
    let mut peaks = vec![
        ("`record`", peak(&format!("record {SESSION} {server} --key key -o work.jsonl"), "work.jsonl")),
        ("`verify`", reading("verify work.jsonl")),
        ("`verify --live`", reading(&format!("verify work.jsonl --live {server}"))),
        ("`show`", reading("show work.jsonl")),
        ("`show --html`", reading("show work.jsonl --html page.html")),
    ];
    for output in ["old.jsonl", "new.jsonl"] {
        let to = format!("--to {mcp}/mcp --probe stock={mcp}/state");
        peak(&format!("replay work.jsonl --trust key.pub --key key --yes {to} -o {output}"), output);
    }
    peaks.push(("`compare`, of two replays", reading("compare old.jsonl new.jsonl")));
    peaks
}

/// What the tool gives for these arguments.
fn result(arguments: &Value) -> String {
    json!({"item": arguments, "history": "counted again. ".repeat(RESULT_BYTES / 15)}).to_string()
}

fn session(results: usize) -> Session {
    let mut session = Session::new();
    for turn in 0..results.div_ceil(RESULTS_A_TURN) {
        session.turn([message("Read the ledger.")]);
        for number in (turn * RESULTS_A_TURN..results).take(RESULTS_A_TURN) {
            let arguments = json!({"sku": format!("sku-{number}")});
            let result = result(&arguments);
            session.ungated(&format!("r{number}"), "inventory/get_stock", arguments, &result);
        }
        session.say("Done.").done();
    }
    session
}

/// It gives pages of events of any size that is asked for, as TrueForge does.
fn trueforge(mut session: Session) -> Stub {
    let as_text = |(turn, events): &mut (Value, Vec<Value>)| {
        let path = format!("/turns/{}/events?", turn["id"].as_str().unwrap());
        (path, std::mem::take(events).iter().map(Value::to_string).collect::<Vec<_>>())
    };
    let events: Vec<_> = session.turns.iter_mut().map(as_text).collect();
    let routes = session.routes();
    Stub::start(move |request| match events.iter().find(|(path, _)| request.target.contains(path)) {
        Some((_, events)) => page(request, events),
        None => routes.answer(&request.target),
    })
}

fn page(request: &Request, rows: &[String]) -> Response {
    let number = |name| request.target.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.parse().ok());
    let (start, limit): (usize, usize) = (number("page_token=").unwrap_or(0), number("limit=").unwrap());
    let end = rows.len().min(start + limit);
    let pagination = json!({"limit": limit, "next_page_token": (end < rows.len()).then(|| end.to_string())});
    Response::Json(200, format!(r#"{{"data":[{}],"pagination":{pagination}}}"#, rows[start..end].join(",")))
}
